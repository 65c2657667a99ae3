"""The pitch shift of a recording with its interval, and the rule that a verdict must agree with that interval."""

import math
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.verdicts.finding_status import FindingStatus, InconclusiveReason

COVERAGE = 0.95
_MIN_SHIFT_WITHOUT_INTERVAL = 1.0  # semitones


class ShiftEstimate(NamedTuple):
    """A shift in `semitones`, and the `radius` of its 95 % interval; None if the system has no `shift_error_factor`."""

    semitones: float
    radius: float | None

    @classmethod
    def from_scale(cls, semitones: float, scale: float, error_factor: float | None) -> Self:
        """Combine the result of `Regressor.estimate_with_scale` with that of `fit_error_factor`."""
        return cls(semitones, None if error_factor is None else error_factor * scale)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The bounds in semitones, rounded outwards to 0.1, so that the printed interval decides the verdict."""
        if self.radius is None:
            return None
        return math.floor(10 * (self.semitones - self.radius)) / 10, math.ceil(10 * (self.semitones + self.radius)) / 10

    @property
    def excludes_zero(self) -> bool:
        """True if the interval excludes 0 or, without an interval, if the shift is at least one semitone."""
        if self.interval is None:
            return abs(self.semitones) >= _MIN_SHIFT_WITHOUT_INTERVAL
        low, high = self.interval
        return low > 0 or high < 0

    def format_shift(self) -> str:
        """Return a phrase such as `about +4.0 semitones (95 % interval +3.2 to +4.8)`."""
        text = f"about {self.semitones:+z.1f} semitones"
        if self.interval is None:
            return text
        low, high = self.interval
        return f"{text} ({100 * COVERAGE:.0f} % interval {low:+.1f} to {high:+.1f})"

    def list_conflicts(self, llr: float) -> list[InconclusiveReason]:
        """Return a reason to give no verdict if the estimate contradicts `llr`, which is negative for a disguise."""
        if llr < 0 and not self.excludes_zero:
            clause = f"it scores as disguised, but its pitch shift, {self.format_shift()}, may be 0"
        elif llr > 0 and self.excludes_zero and self.interval:
            clause = f"it scores as undisguised, but its pitch shift is {self.format_shift()}"
        else:
            return []
        return [InconclusiveReason(FindingStatus.CONFLICTING_SHIFT, clause)]


def fit_error_factor(estimates: FloatArray, true_semitones: FloatArray) -> float | None:
    """Return the factor from a regressor's scale to the radius of an interval, by split conformal prediction.

    Shifted and unshifted recordings each get `COVERAGE`, because the larger of their two factors is returned.

    Parameters
    ----------
    estimates : ndarray, shape (recording_count, 2)
        The results of `Regressor.estimate_with_scale` for recordings that did not train it.
    true_semitones : ndarray, shape (recording_count,)
        Their shifts; NaN where unknown. If all are unknown, the result is None.
    """
    semitones, scales = estimates.T
    errors = np.abs(semitones - true_semitones) / scales
    factors = []
    for is_selected in (true_semitones == 0, np.abs(true_semitones) > 0):
        count = int(is_selected.sum())
        if count:
            rank = min(count, math.ceil(COVERAGE * (count + 1)))
            factors.append(float(np.sort(errors[is_selected])[rank - 1]))
    return max(factors, default=None)
