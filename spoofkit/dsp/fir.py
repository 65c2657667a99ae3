"""FIR filtering of a stream of blocks by the overlap-save method, with FFTs that are small enough for the CPU cache."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.framing import Framing
from spoofkit.threads import map_in_threads

_TARGET_BLOCK_SIZE = 1 << 16  # a later white noise is seeded by the offsets of the output blocks
_BLOCKS_PER_SPAN = 4  # shorter spans would make threads wait for the GIL
_MIN_FFT_SIZE_PER_DELAY = 8  # the overlap of two delays then wastes at most a quarter of each FFT


class Fir:
    """A FIR filter whose delay is compensated: y[n] = sum_k taps[k] x[n + delay - k], with zeros outside x.

    Parameters
    ----------
    taps : ndarray, shape (2 * delay + 1,)
        The impulse response.
    """

    def __init__(self, taps: FloatArray) -> None:
        self._taps = taps
        self._delay = len(taps) // 2
        self._fft_size = 1 << (_MIN_FFT_SIZE_PER_DELAY * self._delay - 1).bit_length()
        self._framing = Framing(self._fft_size, self._fft_size - 2 * self._delay)

    @cached_property
    def _frequency_response(self) -> NDArray[np.complex64]:
        # The factor undoes norm="forward", with which NumPy keeps a float32 FFT in single precision.
        return (np.fft.rfft(self._taps, self._fft_size) * self._fft_size).astype(np.complex64)

    def __call__(self, blocks: Iterable[Samples]) -> Iterator[tuple[Samples, Samples]]:
        """Yield aligned blocks of the input and of the output. They do not depend on where `blocks` are cut."""
        hop = self._framing.shift
        hops_per_block = max(1, _TARGET_BLOCK_SIZE // hop)
        spans = split_into_spans(blocks, hop, _BLOCKS_PER_SPAN * hops_per_block, self._delay)
        for inputs, outputs in map_in_threads(self._filter_span, spans):
            offsets = range(hops_per_block * hop, len(inputs), hops_per_block * hop)
            yield from zip(np.split(inputs, offsets), np.split(outputs, offsets), strict=True)

    def _filter_span(self, item: tuple[Samples, int, int]) -> tuple[Samples, Samples]:
        span, sample_count, _ = item
        spectra = np.fft.rfft(self._framing.split_frames(span), norm="forward") * self._frequency_response
        return span[self._delay :][:sample_count], np.fft.irfft(spectra)[:, 2 * self._delay :].ravel()[:sample_count]


def split_into_spans(
    blocks: Iterable[Samples], step: int, steps_per_span: int, margin: int
) -> Iterator[tuple[Samples, int, int]]:
    """Cut a stream into spans of whole steps, with margins. The signal is padded with zeros at both ends.

    Parameters
    ----------
    blocks : iterable of ndarray
        The signal.
    step : int
        Length of a step in samples.
    steps_per_span : int
        Maximum number of steps in a span.
    margin : int
        Samples of context before and after the steps.

    Yields
    ------
    span : ndarray, shape (margin + step_count * step + margin,)
        Contiguous samples.
    sample_count : int
        How many samples of the steps are signal and not padding.
    margin_count : int
        How many samples of the trailing margin are signal.
    """
    pending_count = 0

    def pad_to_whole_steps() -> Iterator[Samples]:
        nonlocal pending_count
        for block in blocks:
            pending_count += len(block)
            yield block
        yield np.zeros(-pending_count % step, np.float32)

    for span in Framing(step, step).iterate_spans(pad_to_whole_steps(), steps_per_span, margin):
        sample_count = min(pending_count, len(span) - 2 * margin)
        pending_count -= sample_count
        yield np.ascontiguousarray(span, np.float32), sample_count, min(pending_count, margin)
