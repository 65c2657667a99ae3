"""The NetworkSpec interface and the registry of networks. Importing this module does not import torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.errors import DataError
from spoofkit.neural.options import EmbeddingOptions, FrontendOptions, PretrainedSettings, Task, TrainingDefaults
from spoofkit.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor, nn

    from spoofkit.neural.downloads import PublishedWeights

type Weights = Mapping[str, Tensor]
"""A state dict."""
type NetworkModule = nn.Module
"""The type of a network, for annotations in packages that must not import torch."""


class NetworkSpec[ModuleT: nn.Module = nn.Module](ABC):
    """Everything that spoofkit knows about one network. A subclass sets `name` and defines `create_module`.

    The module's `forward` maps a batch of front-end outputs, shape (batch_size, row_count, dimension), to embeddings,
    shape (batch_size, embedding_dimension). A countermeasure's module also has an attribute `out_layer`, which is an
    `nn.Linear` from the embedding to two logits: spoof, then bona fide.

    Attributes
    ----------
    name : str
        The name in `NETWORKS` and in files.
    task : Task
        What the network is trained for.
    frontend_name : str
        The feature type of its input. A row of "waveform" is one sample.
    frontend_options : mapping
        The options of that front-end that differ from their defaults.
    min_row_count : int
        The length of the shortest input that it accepts.
    window_length : int, optional
        The number of rows that a countermeasure with a fixed input length takes. A shorter utterance is repeated, and a
        longer one gets the score of its least bona fide window.
    option_names : tuple of str
        The attributes of `EmbeddingOptions` that `compute_embeddings` reads.
    published_weights : mapping of str to PublishedWeights
        The weights that can be downloaded, by the lower-case name that commands accept.
    supports_float16 : bool
        True if inference under float16 autocast keeps the embeddings close to those in float32.
    is_trainable : bool
        False if `train-nnet --init` must refuse it.
    training_defaults : TrainingDefaults
        The defaults of `train-nnet`.
    """

    name: ClassVar[str]
    task: ClassVar[Task] = Task.COUNTERMEASURE
    frontend_name: ClassVar[str] = "waveform"
    frontend_options: ClassVar[FrontendOptions] = {}
    min_row_count: ClassVar[int] = 1
    window_length: ClassVar[int | None] = None
    option_names: ClassVar[tuple[str, ...]] = ()
    published_weights: ClassVar[Mapping[str, PublishedWeights]] = {}
    supports_float16: ClassVar[bool] = False
    is_trainable: ClassVar[bool] = True
    training_defaults: ClassVar[TrainingDefaults] = TrainingDefaults()

    @abstractmethod
    def create_module(self, architecture: str) -> ModuleT:
        """Return a module with random weights. `architecture` is one of `list_architectures()`."""

    def list_architectures(self) -> Sequence[str]:
        """Return the values of `train-nnet --architecture` that select this network, one per size."""
        return [self.name]

    def check_input(self, features: FeatureMatrix) -> None:
        """Raise `DataError` if one utterance's `features`, shape (row_count, dimension), cannot be embedded."""
        if len(features) < self.min_row_count:
            unit = "samples" if features.shape[1] == 1 else "frames"
            raise DataError(f"too short: {len(features)} {unit}, and the network needs {self.min_row_count}")
        if self.task is Task.SPEAKER_VERIFICATION:
            from spoofkit.numerics.map_adaptation import check_frames_vary

            check_frames_vary(features)

    def list_signature_names(self) -> Sequence[str]:
        """Return the names of the weights that identify a checkpoint of this network. The default is all parameters."""
        module = self.create_module(self.list_architectures()[0])
        return [name for name, _ in module.named_parameters()]

    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        """Return the settings in the files that accompany `weights_path`, the checkpoint that holds `weights`.

        Raises
        ------
        DataError
            If a setting changes the embedding and cannot be applied. The message names the setting.
        """
        return PretrainedSettings()

    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> ModuleT:
        """Return a module that holds `weights`. `config` is that of `read_pretrained_settings`.

        The default takes the architecture whose names and shapes match best.
        """
        from spoofkit.neural.state_dicts import assign_weights, list_mismatches

        modules = map(self.create_module, self.list_architectures())
        module = min(modules, key=lambda candidate: len(list_mismatches(candidate, weights)))
        assign_weights(module, weights, self.name)
        return module

    def prepare_inference(self, module: ModuleT) -> None:
        """Put `module` in evaluation mode. An override may optimise it in place; it is then not trained or saved."""
        module.eval()

    def run_module(self, module: ModuleT, features: Tensor) -> Tensor:
        """Return the embeddings of `features`, shape (batch_size, row_count, dimension), in training and inference."""
        embeddings: Tensor = module(features)
        return embeddings

    def compute_embeddings(
        self, module: ModuleT, utterances: Sequence[FeatureMatrix], batch_size: int, options: EmbeddingOptions
    ) -> FeatureMatrix:
        """Return the embeddings of `utterances`, shape (utterance_count, embedding_dimension).

        `batch_size` may change only the rounding. Without `window_length`, the default runs each utterance whole.
        """
        from spoofkit.neural.inference import embed_segments, embed_windows

        window_length = self.get_window_length(module)
        if window_length:
            return embed_windows(self, module, utterances, window_length, batch_size, options.first_window)
        return embed_segments(self, module, utterances, self.get_max_segment_length(module))

    def get_window_length(self, module: ModuleT) -> int | None:
        """Return the fixed number of rows that `module` takes, if any. The default is `window_length`."""
        return self.window_length

    def get_max_segment_length(self, module: ModuleT) -> int | None:
        """Return the most rows per forward pass, if any. A longer utterance gets the mean embedding of its segments."""
        return None

    def read_score_head(self, module: ModuleT) -> tuple[FloatArray, FloatArray]:
        """Return the weights, shape (1, embedding_dimension), and offset, shape (1,), of a countermeasure's score.

        The default score is the bona fide logit minus the spoof logit.
        """
        from spoofkit.neural.losses import BONAFIDE_CLASS, SPOOF_CLASS, read_output_layer

        weights, offsets = read_output_layer(module)
        return weights[[BONAFIDE_CLASS]] - weights[SPOOF_CLASS], offsets[[BONAFIDE_CLASS]] - offsets[SPOOF_CLASS]

    def create_loss(self, class_sizes: Sequence[int], embedding_dimension: int) -> nn.Module:
        """Return the training loss for classes of `class_sizes` utterances; `spoofkit.neural.losses` has its call."""
        from spoofkit.neural.losses import AngularMarginLoss, BalancedCrossEntropy

        if self.task is Task.COUNTERMEASURE:
            return BalancedCrossEntropy(class_sizes)
        return AngularMarginLoss(len(class_sizes), embedding_dimension)

    def augment_batch(self, features: Tensor) -> Tensor:
        """Return a randomly altered training batch, shape (batch_size, row_count, dimension). The default is none."""
        return features


NETWORKS = Registry[NetworkSpec](NetworkSpec, "network", "spoofkit.neural.networks", "spoofkit.networks")


def get_network_spec(name: str, plugin_name: str | None = None) -> NetworkSpec:
    """Return the network `name`, or raise `DataError` that names `plugin_name`, the provider that a file records."""
    return NETWORKS.get_class(name, plugin_name)()


def list_network_specs() -> list[NetworkSpec]:
    """Return the built-in networks and those of plug-ins, sorted by name."""
    return list(map(get_network_spec, NETWORKS.list_names()))


def list_architectures() -> list[str]:
    """Return the values of `train-nnet --architecture`."""
    return [architecture for spec in list_network_specs() for architecture in spec.list_architectures()]


def get_architecture_spec(architecture: str) -> NetworkSpec:
    """Return the network that has `architecture`, or raise `DataError` unless exactly one has."""
    specs = [spec for spec in list_network_specs() if architecture in spec.list_architectures()]
    if not specs:
        raise DataError(f"unknown architecture {architecture!r}; choose from {', '.join(list_architectures())}")
    if len(specs) > 1:
        names = " and ".join(spec.name for spec in specs)
        raise DataError(f"the networks {names} both have the architecture {architecture!r}; rename the plug-in's")
    return specs[0]
