"""Sample rate conversion of a stream of blocks, by libsoxr."""

from collections.abc import Iterable, Iterator

import numpy as np

from spoofkit.arrays import Samples

_MAX_OUTPUT_BLOCK_SIZE = 1 << 21


class StreamResampler:
    """Resamples mono blocks as they arrive. The result does not depend on where the blocks are cut.

    Parameters
    ----------
    input_rate, output_rate : float
        Sample rates in Hz.
    quality : str
        A libsoxr preset, from "QQ" (cubic interpolation) to "VHQ".
    """

    def __init__(self, input_rate: float, output_rate: float, quality: str = "HQ") -> None:
        import soxr

        self._resampler = soxr.ResampleStream(input_rate, output_rate, 1, quality=quality)
        self._max_input_size = max(1, int(_MAX_OUTPUT_BLOCK_SIZE * input_rate / output_rate))

    def resample_block(self, block: Samples) -> Iterator[Samples]:
        """Yield the output that `block`, shape (sample_count,), completes, in blocks of bounded size."""
        for start in range(0, len(block), self._max_input_size):
            yield self._resampler.resample_chunk(block[start : start + self._max_input_size])

    def flush_output(self) -> Samples:
        """End the stream, and return the output that the filter delay has held back."""
        samples: Samples = self._resampler.resample_chunk(np.empty(0, np.float32), last=True)
        return samples


def resample_blocks(
    blocks: Iterable[Samples], input_rate: float, output_rate: float, quality: str = "HQ"
) -> Iterator[Samples]:
    """Yield `blocks` at `output_rate`. Some of the yielded blocks may be empty. See `StreamResampler`."""
    resampler = StreamResampler(input_rate, output_rate, quality)
    for block in blocks:
        yield from resampler.resample_block(block)
    yield resampler.flush_output()
