"""The conditions of a recording that a system is validated for: duration, bandwidth, noise, and presence of speech."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, Samples
from spoofkit.dsp.bandwidth import FIRST_AC_BIN, compute_bandwidth, compute_power_spectra, create_spectrum_framing
from spoofkit.dsp.excitation import estimate_pitch

SAMPLE_RATE = 16000

_FRAMING = create_spectrum_framing(SAMPLE_RATE)
_FRAMES_PER_SPAN = 256
_POWER_FLOOR = 1e-14
_SPEECH_BINS = slice(FIRST_AC_BIN, None)
_HISS_BINS = slice(256, 448)  # 4 to 7 kHz
_NOISE_PERCENTILE = 5
_SPEECH_PERCENTILE = 95
_MAX_SPECTROGRAM_ROWS = 1200

_PITCH_RANGE_HZ = (60, 500)
_MIN_SPEECH_LEVEL_DB = -70
_MIN_PITCH_STRENGTH = 0.4
_VOICED_RANGE_DB = 25
_MODULATION_RANGE_DB = 30
_MODULATION_LAG_FRAMES = 5
_MODULATION_PERCENTILE = 90
_MIN_MODULATION_DB = 5
_GLIDE_LAG_FRAMES = 2
_MIN_GLIDE = 0.008  # a smaller change of log pitch is a sustained note
_MAX_GLIDE = 0.15  # a larger one is a jump to another note
_MIN_VOICED_PAIRS = 4
_MIN_GLIDE_FRACTION = 0.3


class SignalQuality(NamedTuple):
    """The measured conditions of one recording.

    Attributes
    ----------
    seconds : float
        The duration.
    bandwidth : float
        The highest frequency in Hz whose mean power is within 60 dB of the strongest.
    snr : float
        The 95th minus the 5th percentile of the frame levels, in dB.
    hiss_snr : float
        That 95th percentile minus the 5th percentile of the frame levels from 4 to 7 kHz, in dB.
    has_speech : bool
        True if the level is modulated as by syllables, and the pitch glides as in speech.
    """

    seconds: float
    bandwidth: float = 0.0
    snr: float = 0.0
    hiss_snr: float = 0.0
    has_speech: bool = False

    def to_dict(self) -> dict[str, float | bool]:
        """Return the `measured` entry of `check --json`."""
        return {
            "seconds": self.seconds,
            "bandwidth": self.bandwidth,
            "snr": self.snr,
            "hiss_snr": self.hiss_snr,
            "has_speech": self.has_speech,
        }


@dataclass
class _SampleCounter:
    blocks: Iterable[Samples]
    sample_count: int = 0

    def __iter__(self) -> Iterator[Samples]:
        for block in self.blocks:
            self.sample_count += len(block)
            yield block


def measure_signal_quality(blocks: Iterable[Samples]) -> SignalQuality:
    """Measure a recording at `SAMPLE_RATE`, in Blackman frames of 64 ms with a shift of 16 ms."""
    counter = _SampleCounter(blocks)
    total_spectrum = np.zeros(_FRAMING.length // 2 + 1)
    span_measures = []
    for span in _FRAMING.iterate_spans(counter, _FRAMES_PER_SPAN):
        spectra = compute_power_spectra(span, _FRAMING)
        total_spectrum += spectra.sum(axis=0)
        band_powers = [spectra[:, bins].sum(axis=1) for bins in (_SPEECH_BINS, _HISS_BINS)]
        span_measures.append(np.stack((*band_powers, *estimate_pitch(spectra, SAMPLE_RATE, *_PITCH_RANGE_HZ))))
    seconds = counter.sample_count / SAMPLE_RATE
    if not span_measures:
        return SignalQuality(seconds)
    powers, hiss_powers, pitches, pitch_strengths = np.hstack(span_measures)
    is_nonzero = powers > _POWER_FLOOR  # digital silence is no evidence of a low noise floor
    if not is_nonzero.any():
        return SignalQuality(seconds)

    levels = _convert_to_db(powers)
    noise_level = _compute_percentile(levels[is_nonzero], _NOISE_PERCENTILE)
    speech_level = _compute_percentile(levels[is_nonzero], _SPEECH_PERCENTILE)
    hiss_level = _compute_percentile(_convert_to_db(hiss_powers[is_nonzero]), _NOISE_PERCENTILE)
    is_voiced = (pitch_strengths > _MIN_PITCH_STRENGTH) & (levels > speech_level - _VOICED_RANGE_DB)
    has_speech = (
        speech_level > _MIN_SPEECH_LEVEL_DB
        and _has_pitch_glides(pitches, is_voiced)
        and _has_syllabic_modulation(np.maximum(levels, speech_level - _MODULATION_RANGE_DB))
    )
    bandwidth = compute_bandwidth(total_spectrum, SAMPLE_RATE)
    return SignalQuality(seconds, bandwidth, speech_level - noise_level, speech_level - hiss_level, has_speech)


def compute_spectrogram(blocks: Iterable[Samples], seconds: float) -> FloatArray:
    """Return the levels in dB of a recording of `seconds` at `SAMPLE_RATE`, shape (row_count, 512).

    Frames are averaged so that there are fewer than 2,400 rows. The columns span 0 to 8 kHz.
    """
    frames_per_row = max(1, int(seconds * SAMPLE_RATE / _FRAMING.shift / _MAX_SPECTROGRAM_ROWS))
    rows: list[FloatArray] = [np.zeros((0, _FRAMING.length // 2), np.float32)]
    for span in _FRAMING.iterate_spans(blocks, frames_per_row * max(1, _FRAMES_PER_SPAN // frames_per_row)):
        spectra = compute_power_spectra(span, _FRAMING)[:, 1:]
        rows.append(np.add.reduceat(spectra, np.arange(0, len(spectra), frames_per_row)) / frames_per_row)
    return _convert_to_db(np.concatenate(rows)).astype(np.float16)


def _convert_to_db(powers: FloatArray) -> FloatArray:
    return 10 * np.log10(powers + _POWER_FLOOR)


def _compute_percentile(values: FloatArray, percentile: float) -> float:
    """Return `np.percentile(values, percentile)`, without its overhead, which dominates for a few hundred frames."""
    return float(np.interp(percentile / 100 * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _has_pitch_glides(pitches: FloatArray, is_voiced: BoolArray) -> bool:
    lag = _GLIDE_LAG_FRAMES
    changes = np.abs(np.log(pitches[lag:] / pitches[:-lag]))
    changes = changes[is_voiced[lag:] & is_voiced[:-lag] & (changes < _MAX_GLIDE)]
    return len(changes) >= _MIN_VOICED_PAIRS and bool(np.mean(changes > _MIN_GLIDE) > _MIN_GLIDE_FRACTION)


def _has_syllabic_modulation(levels: FloatArray) -> bool:
    changes = np.abs(levels[_MODULATION_LAG_FRAMES:] - levels[:-_MODULATION_LAG_FRAMES])
    return _compute_percentile(changes, _MODULATION_PERCENTILE) > _MIN_MODULATION_DB
