"""Suppression of stationary noise by power spectral subtraction (Berouti, Schwartz and Makhoul, 1979)."""

from collections.abc import Iterable, Iterator

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.fir import split_into_spans
from spoofkit.dsp.framing import Framing
from spoofkit.dsp.stft import OVERLAP_FACTOR, compute_stft, invert_stft

_HOP_SECONDS = 0.008
_HOPS_PER_SPAN = 1024
_NOISE_FRAME_FRACTION = 0.1
_OVERSUBTRACTION = 4
_MIN_LEVEL_DB = -200  # a frame below this level is digital silence
_LEVEL_COUNT = 256  # histogram bins of 1 dB
_MIN_POWER = 1e-30


def _create_framing(rate: int) -> Framing:
    hop = max(1, round(_HOP_SECONDS * rate))
    return Framing(OVERLAP_FACTOR * hop, hop)


def estimate_noise_spectrum(blocks: Iterable[Samples], rate: int) -> FloatArray:
    """Return the mean power spectrum, shape (bin_count,), of the quietest tenth of the frames of `blocks`.

    Spectra are summed in a histogram of frame levels, which bounds the memory. Digital silence is left out. The result
    is zero if no frame remains.
    """
    framing = _create_framing(rate)
    power_sums = np.zeros((_LEVEL_COUNT, framing.length // 2 + 1))
    frame_counts = np.zeros(_LEVEL_COUNT, np.int64)
    padded_count = OVERLAP_FACTOR // 2  # `compute_stft` pads this many frames at each end
    for span in framing.iterate_spans(blocks, _HOPS_PER_SPAN):
        powers = np.square(np.abs(compute_stft(span, framing.length)[padded_count:-padded_count]), dtype=np.float64)
        levels_db = 10 * np.log10(powers.sum(axis=1) + _MIN_POWER)
        level_indices = np.minimum(np.floor(levels_db - _MIN_LEVEL_DB), _LEVEL_COUNT - 1).astype(int)
        for level_index in np.unique(level_indices[level_indices >= 0]):
            level_powers = powers[level_indices == level_index]
            power_sums[level_index] += level_powers.sum(axis=0)
            frame_counts[level_index] += len(level_powers)
    level_count = np.searchsorted(frame_counts.cumsum(), _NOISE_FRAME_FRACTION * frame_counts.sum()) + 1
    noise_spectrum: FloatArray = power_sums[:level_count].sum(axis=0) / max(1, int(frame_counts[:level_count].sum()))
    return noise_spectrum


def subtract_spectrum(
    blocks: Iterable[Samples], rate: int, noise_spectrum: FloatArray, max_reduction_db: float
) -> Iterator[Samples]:
    """Yield `blocks` with the power gain max(1 - 4 N / P, 10^(-max_reduction_db / 10)) in each time-frequency bin.

    Parameters
    ----------
    blocks : iterable of ndarray
        The signal, whose power in a bin is P. Frames are Hann windows of 32 ms, every 8 ms.
    rate : int
        Sample rate in Hz.
    noise_spectrum : ndarray, shape (bin_count,)
        N, from `estimate_noise_spectrum`.
    max_reduction_db : float
        The largest attenuation of a bin.
    """
    framing = _create_framing(rate)
    for span, sample_count, _ in split_into_spans(blocks, framing.shift, _HOPS_PER_SPAN, framing.length):
        spectra = compute_stft(span, framing.length)
        powers = np.square(np.abs(spectra)) + _MIN_POWER
        power_gains = np.maximum(1 - _OVERSUBTRACTION * noise_spectrum / powers, 10 ** (-max_reduction_db / 10))
        spectra *= np.sqrt(power_gains)
        yield invert_stft(spectra, len(span))[framing.length :][:sample_count]
