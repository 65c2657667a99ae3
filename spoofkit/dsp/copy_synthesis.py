"""Copy synthesis: speech with the words, speaker and room of its source, and only a vocoder's artefacts added."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp import excitation, synthesis
from spoofkit.dsp.sample_buffer import SampleBuffer
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.dsp.stft import OVERLAP_FACTOR, compute_stft
from spoofkit.errors import DataError

VOCODER_RATE = synthesis.SAMPLE_RATE
_MAX_CHUNK_SIZE = 30 * VOCODER_RATE
_PITCH_FFT_SIZE = 1024
_PITCH_HOP = _PITCH_FFT_SIZE // OVERLAP_FACTOR
_PITCH_RANGE_HZ = (60, 400)
_MIN_VOICED_STRENGTH = 0.35
_SHIFT_RANGE_SEMITONES = (0.5, 3)
_LEVEL_FLOOR = 1e-12


def _analyse_speech(samples: Samples) -> synthesis.Speech:
    power_spectra = np.abs(compute_stft(samples, _PITCH_FFT_SIZE)) ** 2
    pitch, strength = excitation.estimate_pitch(power_spectra, VOCODER_RATE, *_PITCH_RANGE_HZ)
    frame_indices = np.arange(len(samples) // synthesis.HOP_SIZE + 1) * synthesis.HOP_SIZE // _PITCH_HOP
    return synthesis.Speech(samples, pitch[frame_indices], strength[frame_indices] > _MIN_VOICED_STRENGTH)


def _run_pulse_vocoder(samples: Samples, rng: np.random.Generator) -> FloatArray:
    return synthesis.run_pulse_vocoder(_analyse_speech(samples), rng)


def _run_griffin_lim(samples: Samples, rng: np.random.Generator) -> FloatArray:
    return synthesis.run_griffin_lim(_analyse_speech(samples), rng)


def _run_phase_vocoder(samples: Samples, rng: np.random.Generator) -> FloatArray:
    shifter = PitchShifter("vocoder").randomise_settings(rng)
    semitones = rng.uniform(*_SHIFT_RANGE_SEMITONES) * rng.choice((-1, 1))
    return np.concatenate(list(shifter([samples], len(samples), VOCODER_RATE, semitones)))


VOCODERS: Mapping[str, Callable[[Samples, np.random.Generator], FloatArray]] = {
    "pulses": _run_pulse_vocoder,
    "griffin-lim": _run_griffin_lim,
    "phase-vocoder": _run_phase_vocoder,
}


def resynthesise_speech(
    blocks: Iterable[Samples], sample_count: int, vocoder: str, rng: np.random.Generator
) -> Iterator[Samples]:
    """Yield a vocoder's copy of speech, in nearly equal chunks of at most 30 s.

    Each chunk has the length and the standard deviation of its source, so that neither distinguishes the two.

    Parameters
    ----------
    blocks : iterable of ndarray
        The speech at `VOCODER_RATE`.
    sample_count : int
        Its total length.
    vocoder : str
        A key of `VOCODERS`.
    rng : Generator
        The random stream of the vocoder's settings and excitation.
    """
    if vocoder not in VOCODERS:
        raise DataError(f"unknown vocoder {vocoder!r}; choose from {', '.join(VOCODERS)}")
    source = SampleBuffer(blocks)
    chunk_count = math.ceil(sample_count / _MAX_CHUNK_SIZE)
    for index in range(chunk_count):
        chunk = source.read_range(index * sample_count // chunk_count, (index + 1) * sample_count // chunk_count)
        copy = VOCODERS[vocoder](chunk, rng)
        yield (copy * (chunk.std() / (copy.std() + _LEVEL_FLOOR))).astype(np.float32)
