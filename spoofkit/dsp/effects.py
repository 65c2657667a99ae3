"""Effects that keep the length. Those on a stream of blocks use bounded memory, and ignore where it is cut."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.framing import Framing
from spoofkit.dsp.noise import compute_energy

_MIN_SPAN_SIZE = 1 << 17


class SignalLevel(NamedTuple):
    """The length of a signal in samples, its sum of squares, and its largest magnitude."""

    sample_count: int
    energy: float
    peak: float


def measure_level(blocks: Iterable[Samples]) -> SignalLevel:
    """Return the level of `blocks`, in one pass."""
    sample_count = 0
    energy = 0.0
    peak = 0.0
    for block in blocks:
        sample_count += len(block)
        energy += compute_energy(block)
        peak = max(peak, float(np.abs(block).max(initial=0)))
    return SignalLevel(sample_count, energy, peak)


def scale_blocks(blocks: Iterable[Samples], gain: float) -> Iterable[Samples]:
    """Return `blocks` multiplied by `gain`, for one iteration."""
    return blocks if gain == 1 else (block * np.float32(gain) for block in blocks)


def fit_length(blocks: Iterable[Samples], sample_count: int) -> Iterator[Samples]:
    """Yield `blocks`, truncated or padded with zeros to `sample_count` samples."""
    remaining_count = sample_count
    for block in blocks:
        yield block[:remaining_count]
        remaining_count = max(0, remaining_count - len(block))
    yield np.zeros(remaining_count, np.float32)


def _iterate_spans(blocks: Iterable[Samples], margin: int) -> Iterator[Samples]:
    """Yield consecutive parts of `blocks` with `margin` samples of context on both sides, and zeros outside them."""
    return Framing(1, 1).iterate_spans(blocks, max(_MIN_SPAN_SIZE, 2 * margin), margin)


def convolve_response(blocks: Iterable[Samples], response: Samples) -> Iterator[Samples]:
    """Yield y[n] = sum_k response[k] x[n + d - k] by the overlap-save method, where d indexes the response's peak."""
    from scipy import fft

    peak_index = int(np.abs(response).argmax())
    overlap = len(response) - 1
    for span in _iterate_spans(blocks, overlap):
        samples = span[peak_index : len(span) - overlap + peak_index]
        fft_size = fft.next_fast_len(len(samples), real=True)
        spectrum = fft.rfft(samples, fft_size) * fft.rfft(response, fft_size)
        yield fft.irfft(spectrum, fft_size)[overlap : len(samples)]


def add_echo(blocks: Iterable[Samples], delay: int, gain: float) -> Iterator[Samples]:
    """Yield y[n] = x[n] + gain x[n - delay], for a `delay` of at least one sample."""
    for span in _iterate_spans(blocks, delay):
        yield span[delay:-delay] + np.float32(gain) * span[: -2 * delay]


def compress_dynamics(
    blocks: Iterable[Samples], half_window: int, threshold_power: float, ratio: float
) -> Iterator[Samples]:
    """Yield y[n] = x[n] max(1, P[n] / threshold_power)^((1 / ratio - 1) / 2), a downward compression.

    Parameters
    ----------
    blocks : iterable of ndarray
        The signal x.
    half_window : int
        P[n] is the mean square from `half_window` samples before n to as many after it. It is at least 1.
    threshold_power : float
        The positive power above which the gain falls.
    ratio : float
        Above the threshold, the dB of input that raise the output by 1 dB.
    """
    window_size = 2 * half_window + 1
    for span in _iterate_spans(blocks, half_window):
        energies = np.cumulative_sum(np.square(span, dtype=np.float64), include_initial=True)
        powers = (energies[window_size:] - energies[:-window_size]) / window_size
        gains = np.maximum(1, powers / threshold_power) ** ((1 / ratio - 1) / 2)
        yield span[half_window:-half_window] * gains.astype(np.float32)


def apply_equaliser(samples: Samples, gains_db: FloatArray) -> Samples:
    """Return `samples` after a zero-phase filter. `gains_db` are its gains, evenly spaced from 0 Hz to Nyquist."""
    from scipy import fft

    fft_size = fft.next_fast_len(len(samples), real=True)
    spectrum = fft.rfft(samples, fft_size)
    bin_gains_db = np.interp(np.linspace(0, 1, len(spectrum)), np.linspace(0, 1, len(gains_db)), gains_db)
    spectrum *= 10 ** (bin_gains_db.astype(np.float32) / 20)
    return np.asarray(fft.irfft(spectrum, fft_size)[: len(samples)])
