"""ClassifierSpec: a countermeasure whose module is an ordinary classifier, from audio or features to logits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, override

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.features import create_frontend
from spoofkit.neural.class_labels import parse_class_labels, reduce_logits
from spoofkit.neural.network_spec import NetworkSpec

if TYPE_CHECKING:
    from torch import Tensor, nn

MAX_SEGMENT_SECONDS = 30
"""The longest input of one forward pass. It bounds memory, and the quadratic cost of attention."""


class ClassifierSpec[ModuleT: nn.Module = nn.Module](NetworkSpec[ModuleT]):
    """A subclass sets `name` and `labels`, and defines `create_module`. The module needs no spoofkit code.

    Its `forward` takes waveforms, shape (batch_size, sample_count), or the features of another `frontend_name`, shape
    (batch_size, frame_count, dimension). It returns logits, shape (batch_size, label_count). The embedding is the spoof
    logit and the bona fide logit, and the score is their difference. `NetworkSpec` lists the optional attributes.

    Attributes
    ----------
    labels : sequence of str
        The class of each logit, such as `("spoof", "bonafide")`. It has no default. A single logit has one label: the
        class that higher values mean. Several logits of one class are combined by log-sum-exp.
    """

    labels: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.window_length:
            cls.option_names = ("first_window",)

    def list_bonafide_flags(self, module: ModuleT) -> Sequence[bool]:
        """Return whether each logit of `module` is bona fide, or raise `DataError` if `labels` does not say."""
        return parse_class_labels(self.labels, f"{type(self).__name__}.labels")

    @override
    def run_module(self, module: ModuleT, features: Tensor) -> Tensor:
        is_waveform = self.frontend_name == "waveform"
        logits = module(features[..., 0] if is_waveform else features)
        return reduce_logits(logits, self.list_bonafide_flags(module), len(features))

    @override
    def get_max_segment_length(self, module: ModuleT) -> int | None:
        frontend = create_frontend(self.frontend_name, **self.frontend_options)
        return MAX_SEGMENT_SECONDS * frontend.sample_frequency // frontend.framing.shift

    @override
    def read_score_head(self, module: ModuleT) -> tuple[FloatArray, FloatArray]:
        self.list_bonafide_flags(module)  # Invalid labels are reported before any audio is read.
        return np.array([[-1, 1]], np.float32), np.zeros(1, np.float32)

    @override
    def create_loss(self, class_sizes: Sequence[int], embedding_dimension: int) -> nn.Module:
        from spoofkit.neural.losses import BalancedCrossEntropy

        return BalancedCrossEntropy(class_sizes, takes_logits=True)
