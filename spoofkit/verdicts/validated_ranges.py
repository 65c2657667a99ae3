"""The ranges of duration, bandwidth and noise that a system's calibration data covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.verdicts.finding_status import FindingStatus, InconclusiveReason

_PERCENTILES = (1, 99)
_DURATION_MARGIN_FACTORS = (1 / 1.5, 1.1)
_BANDWIDTH_MARGIN_FACTORS = (0.95, 1.25)
_SNR_MARGIN_DB = 1
_MIN_BANDWIDTH_FOR_HISS = 5000  # Hz; below it, the band in which hiss is measured is nearly empty
_NO_SPEECH_REASON = InconclusiveReason(
    FindingStatus.NO_SPEECH,
    "no speech was found in it: it is silence, noise, music, or speech masked by noise or music",
)


@dataclass(frozen=True)
class ValidatedRanges:
    """The limits of each `SignalQuality` measure, in its unit. `min_hiss_snr` is None for a narrowband system."""

    min_seconds: float
    max_seconds: float
    min_bandwidth: float
    max_bandwidth: float
    min_snr: float
    min_hiss_snr: float | None

    @classmethod
    def from_measurements(cls, qualities: Sequence[SignalQuality]) -> Self:
        """Return the 1st to the 99th percentile of the calibration recordings' `qualities`, widened by margins."""
        rows = [(quality.seconds, quality.bandwidth, quality.snr, quality.hiss_snr) for quality in qualities]
        low, high = (SignalQuality(*row) for row in np.percentile(rows, _PERCENTILES, axis=0).tolist())
        is_wideband = low.bandwidth > _MIN_BANDWIDTH_FOR_HISS
        return cls(
            min_seconds=round(low.seconds * _DURATION_MARGIN_FACTORS[0], 1),
            max_seconds=round(high.seconds * _DURATION_MARGIN_FACTORS[1], 1),
            min_bandwidth=round(low.bandwidth * _BANDWIDTH_MARGIN_FACTORS[0], -1),
            max_bandwidth=round(high.bandwidth * _BANDWIDTH_MARGIN_FACTORS[1], -1),
            min_snr=round(low.snr - _SNR_MARGIN_DB, 1),
            min_hiss_snr=round(low.hiss_snr - _SNR_MARGIN_DB, 1) if is_wideband else None,
        )

    def to_dict(self) -> dict[str, list[float | None]]:
        """Return `[minimum, maximum]` for each measure, as a system file and `check --json` hold them."""
        content: dict[str, list[float | None]] = {
            "seconds": [self.min_seconds, self.max_seconds],
            "bandwidth": [self.min_bandwidth, self.max_bandwidth],
            "snr": [self.min_snr, None],
        }
        if self.min_hiss_snr is not None:
            content["hiss_snr"] = [self.min_hiss_snr, None]
        return content

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        min_seconds, max_seconds = content["seconds"]
        min_bandwidth, max_bandwidth = content["bandwidth"]
        min_hiss_snr = content["hiss_snr"][0] if "hiss_snr" in content else None
        return cls(min_seconds, max_seconds, min_bandwidth, max_bandwidth, content["snr"][0], min_hiss_snr)

    def list_violations(self, quality: SignalQuality) -> list[InconclusiveReason]:
        """Return each reason why the system's error rates do not apply to a recording of `quality`."""
        if not quality.has_speech:
            return [_NO_SPEECH_REASON, *self._list_duration_violations(quality)]
        return [*self._list_duration_violations(quality), *self._list_channel_violations(quality)]

    def covers_windows(self, quality: SignalQuality) -> bool:
        """Return whether a recording of `quality` is within every range but that of duration, as a timeline needs."""
        return quality.has_speech and not self._list_channel_violations(quality)

    def _list_duration_violations(self, quality: SignalQuality) -> list[InconclusiveReason]:
        if self.min_seconds <= quality.seconds <= self.max_seconds:
            return []
        validated_range = f"{self.min_seconds:g} to {self.max_seconds:g} s"
        status = FindingStatus.TOO_SHORT if quality.seconds < self.min_seconds else FindingStatus.TOO_LONG
        clause = f"it lasts {quality.seconds:,.1f} s, and the system was validated on {validated_range}"
        return [InconclusiveReason(status, clause)]

    def _list_channel_violations(self, quality: SignalQuality) -> list[InconclusiveReason]:
        violations = []
        if quality.bandwidth < self.min_bandwidth:
            clause = (
                f"its bandwidth is {quality.bandwidth:,.0f} Hz, as through a phone, "
                f"and the system was validated from {self.min_bandwidth:,.0f} Hz up"
            )
            violations.append(InconclusiveReason(FindingStatus.BANDWIDTH_TOO_LOW, clause))
        if quality.bandwidth > self.max_bandwidth:
            clause = (
                f"its bandwidth is {quality.bandwidth:,.0f} Hz, "
                f"and the system was validated up to {self.max_bandwidth:,.0f} Hz"
            )
            violations.append(InconclusiveReason(FindingStatus.BANDWIDTH_TOO_HIGH, clause))
        if quality.snr < self.min_snr:
            clause = (
                f"it is too noisy: its SNR is {quality.snr:.1f} dB, "
                f"and the system was validated from {self.min_snr:g} dB up"
            )
            violations.append(InconclusiveReason(FindingStatus.TOO_NOISY, clause))
        if self.min_hiss_snr is not None and quality.hiss_snr < self.min_hiss_snr:
            clause = (
                f"it has too much hiss: its SNR against noise from 4 to 7 kHz is {quality.hiss_snr:.1f} dB, "
                f"and the system was validated from {self.min_hiss_snr:g} dB up"
            )
            violations.append(InconclusiveReason(FindingStatus.TOO_MUCH_HISS, clause))
        return violations
