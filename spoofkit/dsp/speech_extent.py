"""Locating the leading and trailing silence of a recording, to the sample.

No step uses a frame grid, so padding a recording moves both ends of the result by exactly the padding's length.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray, Samples

_DIFFERENCE_LAG_SECONDS = 0.0005  # x[n] - x[n - lag] removes a DC offset and attenuates rumble and mains hum
_PEAK_SECONDS = 0.01  # the reference level is exceeded for this long in total, so that a click does not set it
_THRESHOLD_RATIO = 10 ** (-32 / 20)
_SOUND_WINDOW_SECONDS = 0.03
_MIN_SOUND_FRACTION = 0.4  # of the samples in such a window that exceed the threshold
_MIN_EXTENT_SECONDS = 0.25  # every front-end and network accepts this length

_MAX_NATURAL_SILENCE_SECONDS = 0.8
_EDGE_SECONDS = 0.02
_MAX_DITHER_STANDARD_DEVIATION = 1.5 / 32768
_VARIANCE_FLOOR = 1e-16
_MIN_CHANGE_POINT_GAIN = 0.1  # per sample that is kept


class Extent(NamedTuple):
    """The samples from index `start` up to, but excluding, index `stop`."""

    start: int
    stop: int


def find_speech_extent(blocks: Iterable[Samples], rate: int) -> Extent:
    """Return the part of a recording that lies between its leading and its trailing silence.

    Let `d[n] = |x[n] - x[n - lag]|` with a lag of 0.5 ms. The threshold is 32 dB below the level that `d` exceeds for
    10 ms in total. The extent runs from the first to the last 30 ms in which 40 % of `d` exceeds the threshold.

    Parameters
    ----------
    blocks : iterable of ndarray
        The samples. They are iterated twice.
    rate : int
        Their sample rate in Hz.

    Returns
    -------
    Extent
        At least 0.25 s, if the recording is that long. The whole recording if it has no sustained sound.
    """
    lag = max(1, round(rate * _DIFFERENCE_LAG_SECONDS))
    peak_count = max(1, round(rate * _PEAK_SECONDS))
    peaks = np.zeros(peak_count, np.float32)
    sample_count = -lag
    for differences in _compute_differences(blocks, lag):
        peaks = np.partition(np.concatenate((peaks, differences)), -peak_count)[-peak_count:]
        sample_count += len(differences)

    sound = _find_sustained_sound(_compute_differences(blocks, lag), float(peaks.min()) * _THRESHOLD_RATIO, rate)
    if sound is None:
        return Extent(0, sample_count)
    min_length = round(rate * _MIN_EXTENT_SECONDS)
    stop = min(max(sound.stop - lag, sound.start + min_length), sample_count)
    return Extent(max(0, min(sound.start, stop - min_length)), stop)


def find_unpadded_extent(blocks: Iterable[Samples], rate: int) -> Extent:
    """Return the recording without its padding, but with the short silences that speech recordings have.

    An end is padded if its silence lasts more than 0.8 s, or if its outermost 20 ms are digital silence or dither.
    It is then cut where the variance of the silence changes, or at the speech if the variance does not change.

    `blocks` are iterated several times, and `rate` is their sample rate in Hz.
    """
    speech = find_speech_extent(blocks, rate)
    limit = round(rate * _MAX_NATURAL_SILENCE_SECONDS)
    search_length = 2 * limit
    leading = _read_extent(blocks, Extent(max(0, speech.start - search_length), speech.start))
    trailing = _read_extent(blocks, Extent(speech.stop, speech.stop + search_length))
    leading_count = _count_natural_samples(leading[::-1], limit, rate)
    trailing_count = _count_natural_samples(trailing, limit, rate)
    return Extent(speech.start - leading_count, speech.stop + trailing_count)


def slice_blocks(blocks: Iterable[Samples], start: int, stop: int) -> Iterator[Samples]:
    """Yield the samples of `blocks` from index `start` up to `stop`. Later blocks are not read."""
    offset = 0
    for block in blocks:
        selection = block[max(0, start - offset) : stop - offset]
        if len(selection):
            yield selection
        offset += len(block)
        if offset >= stop:
            return


def _read_extent(blocks: Iterable[Samples], extent: Extent) -> Samples:
    return np.concatenate([np.zeros(0, np.float32), *slice_blocks(blocks, *extent)])


def _compute_differences(blocks: Iterable[Samples], lag: int) -> Iterator[Samples]:
    """Yield `|x[n] - x[n - lag]|`, with zeros outside the signal: `lag` more values than there are samples."""
    history = np.zeros(lag, np.float32)
    for block in blocks:
        samples = np.concatenate((history, block))
        history = samples[-lag:]
        yield np.abs(samples[lag:] - samples[:-lag])
    yield np.abs(history)


def _find_sustained_sound(difference_blocks: Iterable[Samples], threshold: float, rate: int) -> Extent | None:
    window_length = round(rate * _SOUND_WINDOW_SECONDS)
    run_length = max(1, round(window_length * _MIN_SOUND_FRACTION))
    extent = None
    indices = np.zeros(0, np.intp)
    offset = 0
    for differences in difference_blocks:
        indices = np.concatenate((indices[-run_length:], offset + np.flatnonzero(differences > threshold)))
        offset += len(differences)
        is_dense = indices[run_length:] - indices[:-run_length] < window_length
        if is_dense.any():
            start = extent.start if extent else int(indices[is_dense.argmax()])
            extent = Extent(start, int(indices[-1 - is_dense[::-1].argmax()]) + 1)
    return extent


def _count_natural_samples(silence: Samples, limit: int, rate: int) -> int:
    """Return how much of `silence`, which starts at the speech and runs outward, belongs to the recording."""
    edge_length = max(2, round(rate * _EDGE_SECONDS))
    if len(silence) < edge_length:
        return len(silence)
    ends_in_dither = silence[-edge_length:].std() < _MAX_DITHER_STANDARD_DEVIATION
    if len(silence) <= limit and not ends_in_dither:
        return len(silence)
    return _find_change_point(silence, limit)


def _find_change_point(samples: Samples, max_index: int) -> int:
    """Return the maximum-likelihood index, up to `max_index`, at which the level or the spectral tilt changes.

    The gains of the samples and of their first difference add. The result is 0 if no change is significant.
    """
    indices = np.arange(1, min(len(samples) - 1, max_index + 1))
    if not len(indices):
        return 0
    signal = samples.astype(np.float64)
    gains = _compute_split_gains(signal, indices) + _compute_split_gains(np.diff(signal, append=signal[-1]), indices)
    best_index = int(indices[gains.argmax()])
    return best_index if gains.max() > _MIN_CHANGE_POINT_GAIN * best_index else 0


def _compute_split_gains(signal: FloatArray, indices: IndexArray) -> FloatArray:
    """Return `n ln v(0, n) - k ln v(0, k) - (n - k) ln v(k, n)` for each `k` of `indices`; `v` is the mean square."""
    energies = np.cumsum(np.square(signal))
    count = len(signal)
    inner_energies = energies[indices - 1]
    inner_costs = indices * np.log(inner_energies / indices + _VARIANCE_FLOOR)
    outer_costs = (count - indices) * np.log((energies[-1] - inner_energies) / (count - indices) + _VARIANCE_FLOOR)
    gains: FloatArray = count * np.log(energies[-1] / count + _VARIANCE_FLOOR) - inner_costs - outer_costs
    return gains
