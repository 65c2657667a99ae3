"""Cutting the speech of a recording into the windows that a windowed detector scores.

Silence and long pauses are dropped, and each window is low-passed and normalised in level. Neither the silence, the
loudness nor the original sample rate of a recording therefore reaches the detector.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.dsp.framing import Framing

RATE = 16000
FRAME_SIZE = 320
"""Samples per frame of the activity detector: 20 ms."""
WINDOW_FRAMES = 75
MIN_WINDOW_FRAMES = 20

_FRAMING = Framing(FRAME_SIZE, FRAME_SIZE)
_FRAMES_PER_SPAN = 1024
_SILENCE_DB = -85  # of full scale
_LOCAL_RANGE_DB = 32
_GLOBAL_RANGE_DB = 50
_PEAK_RADIUS_FRAMES = 500
_HANGOVER_FRAMES = 4
_CUTOFF_HERTZ = 7200  # resamplers differ above it
_LOW_PASS_TAPS = 65


@dataclass(frozen=True)
class SpeechWindow:
    """About 1.5 s of speech.

    Attributes
    ----------
    samples : ndarray, shape (frame_count * FRAME_SIZE,)
        The audio at `RATE`, with zero mean and unit variance.
    frame_indices : ndarray, shape (frame_count,)
        The position of each of its frames in the recording.
    """

    samples: Samples
    frame_indices: IndexArray


def find_speech_frames(blocks: Iterable[Samples]) -> IndexArray:
    """Return the indices of the active frames of the recording `blocks`, which is at `RATE`.

    A frame is active if its level is within 32 dB of the loudest frame within 10 s, and within 50 dB of the loudest of
    all. Activity extends 80 ms to each side, which also bridges short pauses.
    """
    variances = [frames.var(axis=1) for frames in _split_frames(blocks)]
    if not variances:
        return np.zeros(0, np.intp)
    levels_db = 10 * np.log10(np.concatenate(variances) + 1e-20)
    local_peaks_db = _compute_running_maximum(levels_db, _PEAK_RADIUS_FRAMES)
    thresholds_db = np.maximum(local_peaks_db - _LOCAL_RANGE_DB, max(levels_db.max() - _GLOBAL_RANGE_DB, _SILENCE_DB))
    is_loud = levels_db > thresholds_db
    is_active = _compute_running_maximum(is_loud.astype(np.float32), _HANGOVER_FRAMES) > 0
    loud_indices = np.flatnonzero(is_loud)
    if len(loud_indices) == 0:
        return loud_indices
    active_indices = np.flatnonzero(is_active & (levels_db > _SILENCE_DB))
    # Nothing before the first or after the last loud frame is kept, so that padding cannot change a window.
    return np.asarray(active_indices[(active_indices >= loud_indices[0]) & (active_indices <= loud_indices[-1])])


def iterate_speech_windows(blocks: Iterable[Samples], speech_frames: IndexArray) -> Iterator[SpeechWindow]:
    """Yield the `speech_frames` of the recording `blocks` in equal windows, as near to `WINDOW_FRAMES` as possible.

    Memory does not grow with the recording. Less than 0.4 s of speech gives no window.
    """
    if len(speech_frames) < MIN_WINDOW_FRAMES:
        return
    speech_blocks = select_frames(blocks, speech_frames)
    buffer = np.zeros((0, FRAME_SIZE), np.float32)
    for frame_indices in np.array_split(speech_frames, max(1, round(len(speech_frames) / WINDOW_FRAMES))):
        while len(buffer) < len(frame_indices):
            buffer = np.concatenate((buffer, next(speech_blocks)))
        frames, buffer = np.split(buffer, [len(frame_indices)])
        yield SpeechWindow(_standardise_window(_apply_low_pass(frames.ravel())), frame_indices)


def select_frames(blocks: Iterable[Samples], frame_indices: IndexArray) -> Iterator[Samples]:
    """Yield the frames of `blocks` at the sorted `frame_indices`, in blocks of shape (frame_count, FRAME_SIZE)."""
    first_index = 0
    for frames in _split_frames(blocks):
        start, stop = np.searchsorted(frame_indices, (first_index, first_index + len(frames)))
        yield frames[frame_indices[start:stop] - first_index]
        first_index += len(frames)


def _apply_low_pass(samples: Samples) -> Samples:
    """Return `samples`, which are at `RATE`, without the band above 7.2 kHz."""
    return np.convolve(samples, _design_low_pass(), "same")


def _standardise_window(samples: Samples) -> Samples:
    """Return `samples` with zero mean and unit variance along the last axis."""
    centred = samples - samples.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (centred.std(axis=-1, keepdims=True) + np.float32(1e-12)))


@cache
def _design_low_pass() -> Samples:
    cutoff = 2 * _CUTOFF_HERTZ / RATE
    offsets = np.arange(_LOW_PASS_TAPS) - _LOW_PASS_TAPS // 2
    return np.asarray(cutoff * np.sinc(cutoff * offsets) * np.kaiser(_LOW_PASS_TAPS, 8), np.float32)


def _split_frames(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield whole frames, shape (frame_count, FRAME_SIZE). A final partial frame is dropped."""
    return map(_FRAMING.split_frames, _FRAMING.iterate_spans(blocks, _FRAMES_PER_SPAN))


def _compute_running_maximum(values: FloatArray, radius: int) -> FloatArray:
    return np.asarray(sliding_window_view(np.pad(values, radius, mode="edge"), 2 * radius + 1).max(axis=1))
