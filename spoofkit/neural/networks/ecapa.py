"""ECAPA-TDNN (Desplanques, Thienpondt and Demuynck, Interspeech 2020): speaker embeddings, as in SpeechBrain."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, override

from spoofkit.arrays import FeatureMatrix
from spoofkit.errors import DataError
from spoofkit.neural.downloads import HubModel, PublishedWeights
from spoofkit.neural.model_directory import SPEECHBRAIN_SETTINGS_FILE, find_hyperparams_file
from spoofkit.neural.network_spec import NetworkSpec, Weights
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings, Task, TrainingDefaults

if TYPE_CHECKING:
    from torch import Tensor

    from spoofkit.neural.modules.ecapa import Ecapa


class EcapaSpec(NetworkSpec["Ecapa"]):
    """The layer sizes are read from the checkpoint, and the front-end from SpeechBrain's `hyperparams.yaml`."""

    name = "ecapa"
    task = Task.SPEAKER_VERIFICATION
    frontend_name = "ecapa-fbank"
    published_weights: ClassVar[Mapping[str, PublishedWeights]] = {
        "ecapa": HubModel("speechbrain/spkrec-ecapa-voxceleb", has_default_settings=True)
    }
    training_defaults = TrainingDefaults(crop_seconds=2.0, batch_size=32, learning_rate=2e-3, fine_tuning_rate=1e-4)

    @override
    def list_architectures(self) -> Sequence[str]:
        return ["ecapa", "ecapa-narrow"]

    @override
    def create_module(self, architecture: str) -> Ecapa:
        from spoofkit.neural.modules.ecapa import SIZES, Ecapa

        return Ecapa(SIZES[architecture])

    @override
    def list_signature_names(self) -> Sequence[str]:
        return ["mfa.conv.conv.weight"]

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        from spoofkit.neural.modules.ecapa import EcapaSize
        from spoofkit.neural.speechbrain_hyperparams import read_frontend_options

        hyperparams_path = find_hyperparams_file(weights_path)
        frontend_options = read_frontend_options(hyperparams_path) if hyperparams_path else {}
        band_count = frontend_options.get("num_mel_bins", EcapaSize().band_count)
        expected_band_count = EcapaSize.from_weights(weights).band_count
        if band_count != expected_band_count:
            raise DataError(
                f"the weights take {expected_band_count} mel bands, but n_mels is {band_count}; "
                f"put the model's {SPEECHBRAIN_SETTINGS_FILE} beside the checkpoint"
            )
        return PretrainedSettings(frontend_options)

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> Ecapa:
        import torch

        from spoofkit.neural.modules.ecapa import Ecapa, EcapaSize
        from spoofkit.neural.state_dicts import assign_weights

        with torch.device("meta"):  # Initialising 20 million weights would take longer than reading them.
            module = Ecapa(EcapaSize.from_weights(weights))
        assign_weights(module, weights, self.name)
        return module

    @override
    def compute_embeddings(
        self, module: Ecapa, utterances: Sequence[FeatureMatrix], batch_size: int, options: EmbeddingOptions
    ) -> FeatureMatrix:
        return module.compute_embeddings(utterances, batch_size)

    @override
    def augment_batch(self, features: Tensor) -> Tensor:
        from spoofkit.neural.training import apply_spec_augment

        return apply_spec_augment(features)
