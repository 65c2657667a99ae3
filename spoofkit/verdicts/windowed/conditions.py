"""The classes of duration and bandwidth for which a windowed system has separate calibrations and error rates."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.numerics.calibration import Calibration
from spoofkit.verdicts.abstention import AbstentionRule
from spoofkit.verdicts.error_rates import ErrorRates

_MIN_SECONDS_BY_CLASS = (0, 1.25, 2.5, 4)
MIN_WIDEBAND_HZ = 4400


class Condition(NamedTuple):
    """Recordings with at least `min_seconds` of speech, up to the next class, that are or are not narrowband."""

    min_seconds: float
    is_narrowband: bool

    @classmethod
    def from_quality(cls, quality: SignalQuality) -> Self:
        """Return the condition of a recording of `quality`."""
        class_index = bisect_right(_MIN_SECONDS_BY_CLASS, quality.seconds) - 1
        return cls(_MIN_SECONDS_BY_CLASS[class_index], quality.bandwidth < MIN_WIDEBAND_HZ)

    def format_name(self) -> str:
        """Return a phrase such as `2.5 to 4 s of wideband speech`."""
        max_seconds = next((seconds for seconds in _MIN_SECONDS_BY_CLASS if seconds > self.min_seconds), None)
        if max_seconds is None:
            duration = f"{self.min_seconds:g} s or more"
        else:
            duration = f"{self.min_seconds:g} to {max_seconds:g} s" if self.min_seconds else f"under {max_seconds:g} s"
        return f"{duration} of {'telephone-band' if self.is_narrowband else 'wideband'} speech"


@dataclass(frozen=True)
class ConditionCalibration:
    """The `calibration` of the recordings in `condition`, their neutral band `rule`, and the `error_rates` on them."""

    condition: Condition
    calibration: Calibration
    rule: AbstentionRule
    error_rates: Sequence[ErrorRates] = ()

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        return {
            "min_seconds": self.condition.min_seconds,
            "narrowband": self.condition.is_narrowband,
            "calibration": self.calibration.to_dict(),
            "neutral_llrs": [self.rule.negative_threshold, self.rule.positive_threshold],
            "error_rates": [rates.to_dict() for rates in self.error_rates],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        negative_threshold, positive_threshold = content["neutral_llrs"]
        return cls(
            Condition(content["min_seconds"], content["narrowband"]),
            Calibration.from_dict(content["calibration"]),
            AbstentionRule(negative_threshold, positive_threshold, None, None),
            list(map(ErrorRates.from_dict, content["error_rates"])),
        )


def select_calibration(calibrations: Sequence[ConditionCalibration], condition: Condition) -> ConditionCalibration:
    """Return the entry for `condition` or, lacking that, the nearest in bandwidth and then in duration.

    A shorter duration is preferred to a longer one, because its ratios are the more cautious.
    """
    return min(
        calibrations,
        key=lambda entry: (
            entry.condition.is_narrowband != condition.is_narrowband,
            entry.condition.min_seconds > condition.min_seconds,
            abs(entry.condition.min_seconds - condition.min_seconds),
        ),
    )
