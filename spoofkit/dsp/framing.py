"""Framing of a stream of sample blocks, and window functions. Both follow Kaldi's conventions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import override

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples

WINDOW_TYPES = ("hamming", "hanning", "povey", "rectangular", "sine", "blackman")
_HAMMING_PEDESTAL = 0.08
_HAMMING_HANN_WEIGHT = 0.92
_POVEY_EXPONENT = 0.85


@dataclass(frozen=True)
class Framing:
    """The layout of overlapping frames in a signal. A span is the contiguous samples of consecutive frames.

    Attributes
    ----------
    length, shift : int
        Frame length and frame shift in samples.
    snip_edges : bool
        If true, every frame is inside the signal. Otherwise frame t is centred on sample (t + 1/2) * shift, and the
        signal is reflected at both ends.
    """

    length: int
    shift: int
    snip_edges: bool = True

    @property
    def first_frame_offset(self) -> int:
        """The sample offset at which frame 0 starts. It is negative if that frame includes padding."""
        return 0 if self.snip_edges else self.shift // 2 - self.length // 2

    def count_frames(self, sample_count: int) -> int:
        """Return the number of frames in a signal of `sample_count` samples."""
        if self.snip_edges:
            return max(0, 1 + (sample_count - self.length) // self.shift)
        return (sample_count + self.shift // 2) // self.shift

    def compute_span_length(self, frame_count: int) -> int:
        """Return the number of samples that `frame_count` consecutive frames cover."""
        return (frame_count - 1) * self.shift + self.length

    def split_frames[T: np.floating](self, span: NDArray[T]) -> NDArray[T]:
        """Return a view of `span`, which must be contiguous, with shape (frame_count, length)."""
        shape = (1 + (len(span) - self.length) // self.shift, self.length)
        return np.ndarray(shape, span.dtype, span, 0, (self.shift * span.itemsize, span.itemsize))

    def iterate_spans(self, blocks: Iterable[Samples], frames_per_span: int, margin: int = 0) -> Iterator[Samples]:
        """Yield the spans of a signal. Their boundaries depend on frame indices only, and not on the block sizes.

        Parameters
        ----------
        blocks : iterable of ndarray
            The signal.
        frames_per_span : int
            Number of frames in each span. The last span may have fewer.
        margin : int
            Samples of context on each side. Outside the signal they are zeros, or reflected without `snip_edges`.
        """
        buffer: Samples = np.empty(0, np.float32)
        buffer_offset = 0
        next_frame = 0
        required_length = self.compute_span_length(frames_per_span) + margin + self.shift
        for block in blocks:
            buffer = np.concatenate((buffer, block)) if len(buffer) else block
            while (start := self._compute_frame_start(next_frame) - buffer_offset) + required_length <= len(buffer):
                yield self._extract_span(buffer, start, frames_per_span, margin)
                next_frame += frames_per_span
            # One more frame length stays in the buffer, for the reflection at the end of the signal.
            discarded_count = min(len(buffer), max(0, start - margin - self.length))
            buffer = buffer[discarded_count:]
            buffer_offset += discarded_count
        frame_count = self.count_frames(buffer_offset + len(buffer))
        for first_frame in range(next_frame, frame_count, frames_per_span):
            start = self._compute_frame_start(first_frame) - buffer_offset
            yield self._extract_span(buffer, start, min(frames_per_span, frame_count - first_frame), margin)

    def _compute_frame_start(self, frame_index: int) -> int:
        return self.first_frame_offset + frame_index * self.shift

    def _extract_span(self, samples: Samples, frame_start: int, frame_count: int, margin: int) -> Samples:
        start = frame_start - margin
        stop = frame_start + self.compute_span_length(frame_count) + margin
        left_padding = max(0, -start)
        right_padding = max(0, stop - len(samples))
        if left_padding == 0 and right_padding == 0:
            return samples[start:stop]
        if not self.snip_edges:
            padded_samples = np.pad(samples, (left_padding, right_padding), "symmetric")
            return padded_samples[start + left_padding : stop + left_padding]
        span = np.zeros(stop - start, samples.dtype)
        span[left_padding : len(span) - right_padding] = samples[start + left_padding : stop - right_padding]
        return span


class CentredFraming(Framing):
    """Frame t is centred on sample t * shift, with zeros outside the signal, as in `torch.stft`."""

    @property
    @override
    def first_frame_offset(self) -> int:
        return -(self.length // 2)

    @override
    def count_frames(self, sample_count: int) -> int:
        return 1 + sample_count // self.shift if sample_count >= self.length else 0


@cache
def create_window(window_type: str, length: int, blackman_coeff: float = 0.42) -> FloatArray:
    """Return one of Kaldi's symmetric windows, shape (length,). The array is cached, so it must not be modified.

    Parameters
    ----------
    window_type : str
        One of `WINDOW_TYPES`.
    length : int
        Length in samples.
    blackman_coeff : float
        The constant term of the generalised Blackman window.
    """
    angles = np.linspace(0, 2 * np.pi, length)
    hann_window = 0.5 - 0.5 * np.cos(angles)
    windows: dict[str, FloatArray] = {
        "hamming": _HAMMING_PEDESTAL + _HAMMING_HANN_WEIGHT * hann_window,
        "hanning": hann_window,
        "povey": hann_window**_POVEY_EXPONENT,
        "rectangular": np.ones(length),
        "sine": np.sin(angles / 2),
        "blackman": blackman_coeff - 0.5 * np.cos(angles) + (0.5 - blackman_coeff) * np.cos(2 * angles),
    }
    return windows[window_type]
