"""XLS-R with an AASIST back-end (Tak et al., Odyssey 2022)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, override

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError
from spoofkit.neural.fairseq_weights import convert_encoder_weights, infer_encoder_config, list_encoder_signature
from spoofkit.neural.network_spec import NetworkSpec, Weights
from spoofkit.neural.networks.aasist import AasistSpec, drop_unused_norms
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings, TrainingDefaults

if TYPE_CHECKING:
    from spoofkit.neural.modules.xlsr_aasist import XlsrAasist

_ENCODER_PREFIX = "ssl_model.model."


class XlsrAasistSpec(NetworkSpec["XlsrAasist"]):
    """As for AASIST, the score of an utterance is the bona fide logit of its least bona fide window."""

    name = "xlsr-aasist"
    min_row_count = AasistSpec.min_row_count
    window_length = AasistSpec.window_length
    option_names = ("first_window",)
    training_defaults = TrainingDefaults(batch_size=14, fine_tuning_rate=1e-6, uses_mixed_precision=True)

    @override
    def list_architectures(self) -> Sequence[str]:
        return []

    @override
    def create_module(self, architecture: str) -> XlsrAasist:
        raise DataError("XLS-R + AASIST cannot be trained from random weights; give a checkpoint")

    @override
    def list_signature_names(self) -> Sequence[str]:
        return [*AasistSpec().list_signature_names(), "LL.weight", *list_encoder_signature(_ENCODER_PREFIX)]

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        return PretrainedSettings(config={"model": infer_encoder_config(weights, _ENCODER_PREFIX), "normalises": False})

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> XlsrAasist:
        from spoofkit.neural.modules.xlsr_aasist import XlsrAasist
        from spoofkit.neural.state_dicts import assign_weights

        module = XlsrAasist(config)
        weights = convert_encoder_weights(drop_unused_norms(weights), _ENCODER_PREFIX, _ENCODER_PREFIX)
        assign_weights(module, weights, self.name)
        return module

    @override
    def prepare_inference(self, module: XlsrAasist) -> None:
        module.eval().fold_batch_norms()
        module.ssl_model.freeze_layers()

    @override
    def read_score_head(self, module: XlsrAasist) -> tuple[FloatArray, FloatArray]:
        from spoofkit.neural.losses import read_bonafide_logit

        return read_bonafide_logit(module)
