"""The result of comparing a known speaker with a questioned recording, and its verbal scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from spoofkit.verification.conditions import SpeechConditions, get_channel
from spoofkit.verification.validation import ValidationResult

VERBAL_SCALE = (
    (2, "no support"),
    (10, "weak support"),
    (100, "moderate support"),
    (1000, "moderately strong support"),
    (10000, "strong support"),
    (1000000, "very strong support"),
    (math.inf, "extremely strong support"),
)
"""The upper end of each range of likelihood ratios, with its words in the ENFSI guideline for evaluative reporting."""


def describe_strength(llr: float) -> str:
    """Return the verbal equivalent of `llr`, in nats, such as `moderate support for the same speaker`."""
    limit, words = next(row for row in VERBAL_SCALE if abs(llr) < math.log(row[0]))
    if limit == VERBAL_SCALE[0][0]:
        return f"{words} for either proposition"
    return f"{words} for {'the same speaker' if llr > 0 else 'different speakers'}"


@dataclass(frozen=True)
class Comparison:
    """The weight of the evidence for the same speaker against different speakers.

    Attributes
    ----------
    known_conditions, questioned_conditions : SpeechConditions
        The measurements. Those of the known recordings that were used are pooled.
    unused_known_indices : sequence of int
        The known recordings without usable speech.
    reason : str, optional
        Why there is no ratio, as a clause in lower case.
    llr : float, optional
        The calibrated natural-log likelihood ratio; None if there is a `reason`.
    min_llr, max_llr : float
        Its bounds; 0 if there is a `reason`.
    validation : ValidationResult, optional
        The error rates for the same channel and the nearest duration, if any were measured.
    """

    known_conditions: SpeechConditions
    questioned_conditions: SpeechConditions
    unused_known_indices: Sequence[int] = ()
    reason: str | None = None
    llr: float | None = None
    min_llr: float = 0.0
    max_llr: float = 0.0
    validation: ValidationResult | None = None

    @property
    def channel(self) -> str:
        """The entry of `conditions.CHANNELS`."""
        return get_channel(self.known_conditions, self.questioned_conditions)

    @property
    def is_at_bound(self) -> bool:
        """Whether `llr` was limited to `min_llr` or `max_llr`."""
        return self.llr in (self.min_llr, self.max_llr)

    @property
    def verbal_scale(self) -> str | None:
        """The result of `describe_strength`, or None without a ratio."""
        return None if self.llr is None else describe_strength(self.llr)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form."""
        return {
            "log_likelihood_ratio": self.llr,
            "bounds": None if self.llr is None else [self.min_llr, self.max_llr],
            "at_bound": self.is_at_bound,
            "verbal_scale": self.verbal_scale,
            "reason": self.reason,
            "channel": self.channel,
            "known": self.known_conditions.to_dict(),
            "questioned": self.questioned_conditions.to_dict(),
            "validation": self.validation.to_dict() if self.validation else None,
        }
