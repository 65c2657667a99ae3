"""Reading ranges of samples from a stream of blocks, in bounded memory."""

from collections.abc import Iterable

import numpy as np

from spoofkit.arrays import Samples


class SampleBuffer:
    """A sliding buffer over `blocks`. Each read discards the samples before its start, so starts must not decrease."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks = iter(blocks)
        self._samples: Samples = np.empty(0, np.float32)
        self._offset = 0

    def fill_to(self, stop: int) -> int:
        """Buffer the stream up to the offset `stop`. Return the buffer's end, which is less only if the stream is."""
        while self._offset + len(self._samples) < stop and (block := next(self._blocks, None)) is not None:
            self._samples = np.concatenate((self._samples, block))
        return self._offset + len(self._samples)

    def read_range(self, start: int, stop: int) -> Samples:
        """Return a copy of the samples from `start` to `stop`, with zeros outside the stream."""
        self.fill_to(stop)
        discarded_count = min(max(start - self._offset, 0), len(self._samples))
        self._samples = self._samples[discarded_count:]
        self._offset += discarded_count
        padding = max(0, self._offset - start)
        available_samples = self._samples[: max(0, stop - start - padding)]
        result = np.zeros(stop - start, np.float32)
        result[padding : padding + len(available_samples)] = available_samples
        return result
