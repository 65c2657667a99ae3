"""The conditions of the speech in a recording, on which a verifier's calibration depends."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.dsp.bandwidth import measure_bandwidth
from spoofkit.dsp.signal_quality import measure_signal_quality
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.verification.speech_frames import (
    BIN_FREQUENCIES,
    FRAME_SECONDS,
    SAMPLE_RATE,
    detect_speech_frames,
    iterate_spectra,
)

MIN_WIDEBAND_HZ = 5800
MIN_SNR_DB = 15
CHANNELS = ("wideband", "mixed", "narrowband")
"""The channel of a trial, indexed by its number of narrowband sides."""

_CLEAN_SNR_DB = 32
_DEGRADED_SNR_DB = 30
_DEGRADED_LOW_BAND_DB = -20
_INTACT_LOW_BAND_DB = -14
_ABSENT_LOW_BAND_DB = -22
_LOW_BINS = (BIN_FREQUENCIES >= 60) & (BIN_FREQUENCIES <= 220)
_REFERENCE_BINS = (BIN_FREQUENCIES >= 300) & (BIN_FREQUENCIES <= 1000)
_POWER_FLOOR = 1e-12


class SpeechConditions(NamedTuple):
    """The measurements of one recording, or of a speaker's recordings together.

    Attributes
    ----------
    seconds, speech_seconds : float
        The duration, with and without pauses.
    bandwidth : float
        The highest frequency in Hz whose mean power is within 60 dB of the strongest.
    snr : float
        The 95th minus the 5th percentile of the frame levels, in dB.
    has_speech : bool
        See `SignalQuality`.
    low_band_db : float
        The power from 60 to 220 Hz relative to that from 300 to 1,000 Hz, in dB. A telephone line removes that band.
    """

    seconds: float = 0.0
    speech_seconds: float = 0.0
    bandwidth: float = 0.0
    snr: float = 0.0
    has_speech: bool = False
    low_band_db: float = 0.0

    @property
    def is_narrowband(self) -> bool:
        """Whether the bandwidth is below `MIN_WIDEBAND_HZ`, as that of a telephone is."""
        return self.bandwidth < MIN_WIDEBAND_HZ

    @property
    def degradations(self) -> tuple[float, float]:
        """The degrees of noise and of the low-band loss of a telephone line, each from 0 (none) to 1."""
        noise = (_CLEAN_SNR_DB - self.snr) / (_CLEAN_SNR_DB - MIN_SNR_DB)
        low_band_loss = (_INTACT_LOW_BAND_DB - self.low_band_db) / (_INTACT_LOW_BAND_DB - _ABSENT_LOW_BAND_DB)
        return min(max(noise, 0), 1), min(max(low_band_loss, 0), 1) * self.is_narrowband

    @property
    def is_degraded(self) -> bool:
        """Whether the recording is noisier than nearly all clean speech, or is narrowband and lacks the low band."""
        return self.snr < _DEGRADED_SNR_DB or (self.is_narrowband and self.low_band_db < _DEGRADED_LOW_BAND_DB)

    @classmethod
    def from_array(cls, values: FloatArray) -> Self:
        """Invert `np.array(conditions)`."""
        seconds, speech_seconds, bandwidth, snr, has_speech, low_band_db = values.tolist()
        return cls(seconds, speech_seconds, bandwidth, snr, bool(has_speech), low_band_db)

    def to_dict(self) -> dict[str, float | bool]:
        """Return the JSON form."""
        return {
            "seconds": self.seconds,
            "speech_seconds": self.speech_seconds,
            "bandwidth": self.bandwidth,
            "snr": self.snr,
            "has_speech": self.has_speech,
            "low_band_db": self.low_band_db,
        }


def measure_conditions(read_samples: SampleReader) -> SpeechConditions:
    """Return the conditions of the recording that `read_samples` gives."""
    quality = measure_signal_quality(read_samples(SAMPLE_RATE))
    speech_seconds = float(detect_speech_frames(read_samples(SAMPLE_RATE)).sum() * FRAME_SECONDS)
    bandwidth = measure_bandwidth(read_samples(SAMPLE_RATE), SAMPLE_RATE)
    spectrum = np.full(len(BIN_FREQUENCIES), _POWER_FLOOR)
    for spectra in iterate_spectra(read_samples(SAMPLE_RATE)):
        spectrum += spectra.sum(axis=0)
    low_band_db = float(10 * np.log10(spectrum[_LOW_BINS].sum() / spectrum[_REFERENCE_BINS].sum()))
    return SpeechConditions(quality.seconds, speech_seconds, bandwidth, quality.snr, quality.has_speech, low_band_db)


def pool_conditions(recordings: Sequence[SpeechConditions]) -> SpeechConditions:
    """Return the total durations of one or more `recordings`, with their lowest bandwidth and mean levels."""
    seconds, speech_seconds, bandwidths, snrs, has_speech, low_band_levels = np.array(recordings).T
    return SpeechConditions(
        float(seconds.sum()),
        float(speech_seconds.sum()),
        float(bandwidths.min()),
        float(snrs.mean()),
        bool(has_speech.any()),
        float(low_band_levels.mean()),
    )


def get_channel(known: SpeechConditions, questioned: SpeechConditions) -> str:
    """Return the entry of `CHANNELS` for a trial of `known` against `questioned`."""
    return CHANNELS[known.is_narrowband + questioned.is_narrowband]
