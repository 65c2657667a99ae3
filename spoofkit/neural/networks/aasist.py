"""AASIST and AASIST-L (Jung et al., ICASSP 2022): countermeasures on the waveform."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, override

from spoofkit.arrays import FloatArray
from spoofkit.neural.downloads import PinnedFile, PublishedWeights
from spoofkit.neural.network_spec import NetworkSpec, Weights
from spoofkit.neural.options import TrainingDefaults

if TYPE_CHECKING:
    from spoofkit.neural.modules.aasist import Aasist

SAMPLE_RATE = 16000
WINDOW_SAMPLES = 64600

_WEIGHTS_URL = (
    "https://raw.githubusercontent.com/clovaai/aasist/a04c9863f63d44471dde8a6abcb3b082b07cd1d1/models/weights"
)


class AasistSpec(NetworkSpec["Aasist"]):
    """The score of an utterance is the bona fide logit of its least bona fide window."""

    name = "aasist"
    min_row_count = 720
    window_length = WINDOW_SAMPLES
    option_names = ("first_window",)
    supports_float16 = True
    published_weights: ClassVar[Mapping[str, PublishedWeights]] = {
        "aasist": PinnedFile(
            _WEIGHTS_URL, "AASIST.pth", "51d2d9cf0738172f61e2a384ec50a54a55363240f67c971ed55a92435bc1a1c0"
        ),
        "aasist-l": PinnedFile(
            _WEIGHTS_URL, "AASIST-L.pth", "814331d088032bb4c3fa61cc014789eadeed464209dd094ab3a2dd6ffbdce27a"
        ),
    }
    training_defaults = TrainingDefaults(
        batch_size=24, learning_rate=1e-4, fine_tuning_rate=2e-5, uses_mixed_precision=True
    )

    @override
    def list_architectures(self) -> Sequence[str]:
        return ["aasist", "aasist-l"]

    @override
    def create_module(self, architecture: str) -> Aasist:
        from spoofkit.neural.modules.aasist import SIZES, Aasist

        return Aasist(SIZES[architecture])

    @override
    def list_signature_names(self) -> Sequence[str]:
        return ["pos_S", "encoder.0.0.conv1.weight"]

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> Aasist:
        return super().restore_module(drop_unused_norms(weights), config)

    @override
    def prepare_inference(self, module: Aasist) -> None:
        module.eval().fold_batch_norms()

    @override
    def read_score_head(self, module: Aasist) -> tuple[FloatArray, FloatArray]:
        from spoofkit.neural.losses import read_bonafide_logit

        return read_bonafide_logit(module)


def drop_unused_norms(weights: Weights) -> Weights:
    """Return `weights` without each block's `bn1`, whose result the published code computes and discards."""
    return {name: tensor for name, tensor in weights.items() if ".bn1." not in name}
