"""The features of a window of speech, and of all windows of a recording."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.dsp.signal_quality import SignalQuality, measure_signal_quality
from spoofkit.dsp.speech_extent import slice_blocks
from spoofkit.dsp.speech_windows import FRAME_SIZE, RATE, find_speech_frames, iterate_speech_windows, select_frames
from spoofkit.dsp.texture import compute_texture
from spoofkit.dsp.voice_source import compute_source_statistics
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.threads import map_in_threads

FRAME_SECONDS = FRAME_SIZE / RATE

_MIN_DEVIATION = 1e-3


class WindowFeatures(NamedTuple):
    """The feature groups of one window, each a float16 vector.

    Attributes
    ----------
    layer_means, layer_changes : ndarray
        For each layer of the encoder, the mean of its output, and the log standard deviation of its time differences.
    hidden_means : ndarray
        The mean of each layer's feed-forward activations.
    low_texture, high_texture, pulses, harmonics : ndarray
        The results of `compute_texture` and `compute_source_statistics`.
    """

    layer_means: FloatArray
    layer_changes: FloatArray
    hidden_means: FloatArray
    low_texture: FloatArray
    high_texture: FloatArray
    pulses: FloatArray
    harmonics: FloatArray


def compute_window_features(samples: Samples, encoder: PinnedEncoder) -> WindowFeatures:
    """Return the features of a window's standardised `samples`."""
    output = encoder.encode_window(samples)
    groups = (
        output.layers.mean(axis=1),
        np.log(np.diff(output.layers, axis=1).std(axis=1) + _MIN_DEVIATION),
        output.hidden,
        *compute_texture(samples),
        *compute_source_statistics(samples),
    )
    return WindowFeatures(*(group.ravel().astype(np.float16) for group in groups))


class ActiveFrames:
    """The frames of a recording that are not silence. `read_blocks` returns the recording at `RATE`, on each call.

    Frames are counted from the first sample that is not zero, so that padding does not move them.

    Attributes
    ----------
    indices : ndarray
        The index of each active frame.
    """

    def __init__(self, read_blocks: Callable[[], Iterable[Samples]]) -> None:
        self._read_padded_blocks = read_blocks
        self._offset = _count_leading_zeros(read_blocks())
        self.indices = find_speech_frames(self._read_blocks())

    def iterate_features(self, encoder: PinnedEncoder) -> Iterator[tuple[IndexArray, WindowFeatures]]:
        """Yield the frame indices and the features of each window."""
        windows = iterate_speech_windows(self._read_blocks(), self.indices)
        return map_in_threads(
            lambda window: (window.frame_indices, compute_window_features(window.samples, encoder)), windows
        )

    def measure_quality(self, indices: IndexArray) -> SignalQuality:
        """Return the conditions of the frames at `indices` alone, so that silence changes none of them."""
        return measure_signal_quality(frames.ravel() for frames in select_frames(self._read_blocks(), indices))

    def convert_to_seconds(self, indices: IndexArray) -> FloatArray:
        """Return the time at which each of the frames at `indices` starts."""
        return np.asarray(self._offset / RATE + indices * FRAME_SECONDS)

    def _read_blocks(self) -> Iterable[Samples]:
        return slice_blocks(self._read_padded_blocks(), self._offset, np.iinfo(np.int64).max)


def _count_leading_zeros(blocks: Iterable[Samples]) -> int:
    zero_count = 0
    for block in blocks:
        if block.any():
            return zero_count + int(np.argmax(block != 0))
        zero_count += len(block)
    return zero_count
