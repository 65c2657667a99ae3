"""Decoded audio with exact random access, and the limits that every decoder applies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import override

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import MAX_FLOAT_PEAK
from spoofkit.errors import DataError
from spoofkit.io.byte_range import ByteRange
from spoofkit.io.temporary_files import create_temporary_descriptor, write_temporary_bytes

type MultichannelBlock = NDArray[np.float32]
"""Audio with full scale at 1, shape (sample_count, channel_count)."""

MAX_HOURS = 24
BLOCK_VALUES = 1 << 20
"""The largest number of values, over all channels, in one block."""

_SECONDS_PER_HOUR = 3600
_VALUE_BYTES = np.dtype(np.float32).itemsize


class Track(ABC):
    """One audio track of a recording. Several threads may read it at once.

    Attributes
    ----------
    rate : int
        Sample rate in Hz.
    channel_count, sample_count : int
        The shape of the track; `sample_count` is per channel.
    temporary_bytes : int
        The space that the samples occupy in the temporary directory.
    gap_seconds : float
        Total duration of the timestamp gaps that were filled with zeros.
    """

    rate: int
    channel_count: int
    sample_count: int
    temporary_bytes: int = 0
    gap_seconds: float = 0.0

    @abstractmethod
    def read_block(self, start: int, stop: int) -> MultichannelBlock:
        """Return the samples with indices from `start` up to `stop`, which is at most `sample_count`."""

    def read_blocks(self, start: int = 0, stop: int | None = None) -> Iterator[MultichannelBlock]:
        """Like `read_block`, in blocks of bounded size. An empty range yields one empty block."""
        stop = self.sample_count if stop is None else stop
        check_duration_limit(stop - start, self.rate)
        block_length = BLOCK_VALUES // self.channel_count
        for block_start in range(start, max(stop, start + 1), block_length):
            yield self.read_block(block_start, min(block_start + block_length, stop))


class MemoryTrack(Track):
    """A copy of all of `track` in memory."""

    def __init__(self, track: Track) -> None:
        self.rate = track.rate
        self.channel_count = track.channel_count
        self.sample_count = track.sample_count
        self._samples = track.read_block(0, track.sample_count)

    @override
    def read_block(self, start: int, stop: int) -> MultichannelBlock:
        return self._samples[start:stop]


class SpooledTrack(Track):
    """A track that a decoder appends to a temporary file. It starts empty, at `rate` Hz and with `channel_count`."""

    def __init__(self, rate: int, channel_count: int) -> None:
        self.rate = rate
        self.channel_count = channel_count
        self.sample_count = 0
        self._descriptor = create_temporary_descriptor()
        self._row_bytes = channel_count * _VALUE_BYTES

    def check_format(self, rate: int, channel_count: int) -> None:
        """Raise `DataError` unless audio at `rate` Hz with `channel_count` channels can be appended."""
        if (rate, channel_count) != (self.rate, self.channel_count):
            raise DataError(
                f"joins recordings that differ in rate or channels ({self.channel_count} x {self.rate} Hz and "
                f"{channel_count} x {rate} Hz); give the parts as separate files, or convert the file to one WAV"
            )

    def append_block(self, block: MultichannelBlock) -> None:
        """Append the samples of `block`."""
        check_duration_limit(self.sample_count + len(block), self.rate)
        check_float_range(block)
        write_temporary_bytes(self._descriptor.fileno, block.tobytes(), self.sample_count * self._row_bytes)
        self.sample_count += len(block)
        self.temporary_bytes += block.nbytes

    def append_gap(self, sample_count: int) -> None:
        """Append `sample_count` zeros as a hole in the file. `append_block` must follow."""
        self.sample_count += sample_count
        self.gap_seconds += sample_count / self.rate

    def append_track(self, track: Track) -> None:
        """Append all of `track`."""
        self.check_format(track.rate, track.channel_count)
        for block in track.read_blocks():
            self.append_block(block)
        self.gap_seconds += track.gap_seconds

    @override
    def read_block(self, start: int, stop: int) -> MultichannelBlock:
        content = ByteRange.from_descriptor(self._descriptor)
        data = bytearray(content.read_bytes(start * self._row_bytes, (stop - start) * self._row_bytes))
        return np.frombuffer(data, np.float32).reshape(-1, self.channel_count)


def check_duration_limit(sample_count: int, rate: int) -> None:
    """Raise `DataError` if `sample_count` samples at `rate` Hz last longer than `MAX_HOURS`."""
    hours = sample_count / rate / _SECONDS_PER_HOUR
    if hours > MAX_HOURS:
        raise DataError(f"{hours:,.0f} hours is past the limit of {MAX_HOURS} hours; split the recording")


def check_declared_duration(actual_seconds: float, declared_seconds: float, tolerance_seconds: float = 0.0) -> None:
    """Raise `DataError` if `actual_seconds` is more than `tolerance_seconds` below `declared_seconds`."""
    if actual_seconds < declared_seconds - tolerance_seconds:
        raise DataError(
            f"the file is cut or damaged: its header declares {declared_seconds:.2f} s, and {actual_seconds:.2f} s "
            "can be decoded; copy or export it again"
        )


def check_float_range(block: MultichannelBlock) -> None:
    """Raise `DataError` if `block` holds a value that is not finite or is far beyond full scale."""
    peak = np.maximum(block.max(initial=0), -block.min(initial=0))
    if not np.isfinite(peak):
        raise DataError("holds NaN or infinite samples; export the audio again")
    if peak > MAX_FLOAT_PEAK:
        raise DataError(
            f"holds float samples that reach {peak:,.0f}, but full scale is 1; they appear to be on the scale of "
            "integers, so divide them by 32768 (for 16 bits) or save them as integers"
        )
