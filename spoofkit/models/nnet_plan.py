"""The options of `train-nnet`, and their resolution to a network, its input and its settings."""

from dataclasses import dataclass

from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.embedder import create_network_input, describe_embeddings, is_network_kind, select_signal
from spoofkit.extraction.feature_spec import EmbeddingSpec, FrontendSpec
from spoofkit.neural.network_spec import NetworkSpec, get_architecture_spec, get_network_spec
from spoofkit.neural.networks.ssl import SelfSupervisedSpec, count_encoder_blocks
from spoofkit.neural.networks.ssl_pooling import PooledEncoderSpec
from spoofkit.neural.options import Task
from spoofkit.neural.pretrained_weights import resolve_model_path
from spoofkit.transforms.channel_spec import ChannelSpec


@dataclass(frozen=True)
class NetworkTrainingOptions:
    """The options of `train-nnet`. One of `architecture` and `init_name` is required.

    Attributes
    ----------
    architecture : str, optional
        The network to train from random weights.
    init_name : str, optional
        The model to fine-tune: a model file, a checkpoint, a model directory or a published name.
    key_path : str, optional
        The labels, and any speakers. The default is the tables of the data directory.
    signal : str, optional
        The source signal that the network gets.
    epoch_count : int
        Passes over the data, each with one crop per utterance.
    crop_seconds, batch_size, learning_rate : optional
        Overrides of the network's `TrainingDefaults`. The batch is divided among the processes of torchrun.
    seed : int
        Seed of the weights, the crops, their order and their augmentation.
    layer_count : int, optional
        The number of transformer blocks to keep of a self-supervised model. The default is all.
    channels : tuple of ChannelSpec
        The augmentations, of which a crop gets one with the probability `channel_probability`.
    dev_path, dev_key_path : str, optional
        The audio and labels on which each epoch is validated. The epoch with the lowest EER is kept.
    early_stopping_epochs : int, optional
        Stop after this many epochs without a lower EER. It needs `dev_path`.
    precision : str, optional
        "float32", or "bfloat16" for mixed precision. The default depends on the network and the device.
    """

    architecture: str | None = None
    init_name: str | None = None
    key_path: str | None = None
    signal: str | None = None
    epoch_count: int = 10
    crop_seconds: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    layer_count: int | None = None
    channels: tuple[ChannelSpec, ...] = ()
    channel_probability: float = 0.5
    dev_path: str | None = None
    dev_key_path: str | None = None
    early_stopping_epochs: int | None = None
    precision: str | None = None


@dataclass(frozen=True)
class TrainingPlan:
    """The `options` with the network, its input, the initial model and the defaults resolved."""

    options: NetworkTrainingOptions
    network: NetworkSpec
    input_spec: FrontendSpec
    init_spec: EmbeddingSpec | None
    crop_seconds: float
    batch_size: int
    learning_rate: float
    uses_mixed_precision: bool

    def to_dict(self) -> dict[str, object]:
        """Return the settings that the model file records."""
        options = self.options
        settings = {
            "architecture": options.architecture,
            "init": options.init_name,
            "layers": options.layer_count,
            "signal": options.signal,
            "epochs": options.epoch_count,
            "seconds": self.crop_seconds,
            "batch_size": self.batch_size,
            "learning_rate": self.learning_rate,
            "seed": options.seed,
            "through": [channel.format_label() for channel in options.channels] or None,
            "through_probability": options.channel_probability if options.channels else None,
            "early_stopping": options.early_stopping_epochs,
            "precision": "bfloat16" if self.uses_mixed_precision else None,
        }
        return {key: value for key, value in settings.items() if value is not None}


def create_training_plan(options: NetworkTrainingOptions, device: str) -> TrainingPlan:
    """Resolve `options` for the torch device `device`, or raise `DataError` if the network cannot be trained."""
    from spoofkit.neural.training import supports_mixed_precision

    if not options.dev_path and (options.early_stopping_epochs or options.dev_key_path):
        raise DataError("--early-stopping and --dev-key need the development data; give --dev")
    init_spec = _describe_initial_model(options)
    if init_spec is None:
        network = get_architecture_spec(str(options.architecture))
        with prefix_errors(options.architecture):
            input_spec = select_signal(create_network_input(network), options.signal)
    elif is_network_kind(init_spec.kind):
        is_encoder = init_spec.kind == SelfSupervisedSpec.name
        network = get_network_spec(PooledEncoderSpec.name if is_encoder else init_spec.kind)
        input_spec = init_spec.input_spec
    else:
        raise DataError(f"{options.init_name}: is of kind {init_spec.kind}; --init needs a network")
    if network.task is Task.REPRESENTATION or not network.is_trainable or not isinstance(input_spec, FrontendSpec):
        raise DataError(
            f"{options.init_name or options.architecture}: is of kind {network.name}, which train-nnet cannot train; "
            "give its module as a plug-in, or train a back-end on its embeddings with `spoofkit train-backend`"
        )
    defaults = network.training_defaults
    default_rate = defaults.fine_tuning_rate if init_spec else defaults.learning_rate
    is_mixed_by_default = defaults.uses_mixed_precision and supports_mixed_precision(device)
    return TrainingPlan(
        options,
        network,
        input_spec,
        init_spec,
        options.crop_seconds or _get_default_crop_seconds(network, input_spec),
        options.batch_size or defaults.batch_size,
        options.learning_rate or default_rate,
        options.precision == "bfloat16" if options.precision else is_mixed_by_default,
    )


def _describe_initial_model(options: NetworkTrainingOptions) -> EmbeddingSpec | None:
    if not options.init_name:
        if options.layer_count:
            raise DataError("--layers is for a self-supervised model of --init; omit it")
        return None
    layer_count = options.layer_count or count_encoder_blocks(resolve_model_path(options.init_name))
    return describe_embeddings(options.init_name, options.signal, [layer_count] if layer_count else ())


def _get_default_crop_seconds(network: NetworkSpec, input_spec: FrontendSpec) -> float:
    if not network.window_length:
        return network.training_defaults.crop_seconds
    framing = input_spec.frontend.framing
    sample_count = network.window_length * framing.shift
    if framing.snip_edges:
        sample_count = framing.compute_span_length(network.window_length)
    return sample_count / input_spec.frontend.sample_frequency
