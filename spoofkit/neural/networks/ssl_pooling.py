"""Countermeasures that are a self-supervised encoder, a mean over time and a linear layer."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, override

from spoofkit.arrays import FeatureMatrix
from spoofkit.errors import DataError
from spoofkit.neural.fairseq_weights import convert_encoder_weights, infer_encoder_config, list_encoder_signature
from spoofkit.neural.network_spec import NetworkSpec, Weights
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings, TrainingDefaults

if TYPE_CHECKING:
    from spoofkit.neural.modules.ssl_pooling import PooledEncoder

_ENCODER_PREFIX = "m_ssl.model."
_LAYER_NORM_EPSILON = 1e-5


class PooledEncoderSpec(NetworkSpec["PooledEncoder"]):
    """What `train-nnet --init` makes of a self-supervised model."""

    name = "ssl-pooling"
    min_row_count = 720
    training_defaults = TrainingDefaults(
        crop_seconds=4.0, batch_size=16, fine_tuning_rate=1e-5, head_rate_factor=100, uses_mixed_precision=True
    )

    @override
    def list_architectures(self) -> Sequence[str]:
        return []

    @override
    def create_module(self, architecture: str) -> PooledEncoder:
        raise DataError("a self-supervised model cannot be trained from random weights; give a pretrained one")

    @override
    def list_signature_names(self) -> Sequence[str]:
        return []  # It exists only as a model file.

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> PooledEncoder:
        from spoofkit.neural.modules.ssl_pooling import PooledEncoder
        from spoofkit.neural.state_dicts import assign_weights

        module = PooledEncoder(config)
        assign_weights(module, weights, self.name)
        return module

    @override
    def prepare_inference(self, module: PooledEncoder) -> None:
        module.eval().freeze_layers()

    @override
    def compute_embeddings(
        self, module: PooledEncoder, utterances: Sequence[FeatureMatrix], batch_size: int, options: EmbeddingOptions
    ) -> FeatureMatrix:
        return module.compute_mean_outputs(utterances, batch_size)


class AntiDeepfakeSpec(PooledEncoderSpec):
    """The AntiDeepfake models (Ge et al., 2025). Logit 0 is fake, and logit 1 is real."""

    name = "antideepfake"
    training_defaults = TrainingDefaults(
        crop_seconds=4.0, batch_size=16, fine_tuning_rate=1e-6, uses_mixed_precision=True
    )

    @override
    def list_signature_names(self) -> Sequence[str]:
        return ["proj_fc.weight", "proj_fc.bias", *list_encoder_signature(_ENCODER_PREFIX)]

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        model_config = infer_encoder_config(weights, _ENCODER_PREFIX)
        return PretrainedSettings(config={"model": model_config, "normalises": True, "epsilon": _LAYER_NORM_EPSILON})

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> PooledEncoder:
        weights = convert_encoder_weights(weights, _ENCODER_PREFIX, "model.")
        return super().restore_module(
            {name.replace("proj_fc.", "out_layer."): weights[name] for name in weights}, config
        )
