"""Read-only views of an open file that threads can share, because no view uses the file position."""

import io
import os
import re
from collections.abc import Buffer
from typing import NamedTuple, Self, override

_SEARCH_BLOCK_BYTES = 1 << 16
_MAX_MATCH_BYTES = 256


class FileDescriptor:
    """Owns the descriptor `fileno`, and closes it when the last reference to this object is dropped."""

    def __init__(self, fileno: int) -> None:
        self.fileno = fileno
        self._close = os.close  # The `os` module may be gone when the interpreter finalises this object.

    def __del__(self) -> None:
        self._close(self.fileno)


class ByteRange(NamedTuple):
    """The `size` bytes of a file from byte `start`. The offsets that methods take and return are relative to it."""

    descriptor: FileDescriptor
    start: int
    size: int

    @classmethod
    def from_descriptor(cls, descriptor: FileDescriptor) -> Self:
        """Return the range that covers the whole file."""
        return cls(descriptor, 0, os.fstat(descriptor.fileno).st_size)

    @property
    def covers_file(self) -> bool:
        """Whether the range is the entire file."""
        return self.size == os.fstat(self.descriptor.fileno).st_size

    def read_bytes(self, offset: int, byte_count: int) -> bytes:
        """Return `byte_count` bytes from `offset`, or fewer at the end of the range."""
        available_count = min(byte_count, self.size - offset)
        return os.pread(self.descriptor.fileno, available_count, self.start + offset) if available_count > 0 else b""

    def select_range(self, start: int, stop: int | None = None) -> ByteRange:
        """Return the bytes from offset `start` up to `stop`, which defaults to the end."""
        clipped_stop = self.size if stop is None else min(stop, self.size)
        return ByteRange(self.descriptor, self.start + start, max(clipped_stop - start, 0))

    def is_all_zeros(self) -> bool:
        """Return whether every byte of the range is 0."""
        return self.find_pattern(rb"[^\0]", 0) == self.size

    def find_pattern(self, pattern: bytes, start: int) -> int:
        """Return the first offset from `start` at which the regular expression `pattern` matches, or else `size`."""
        expression = re.compile(pattern, re.DOTALL)
        for offset in range(start, self.size, _SEARCH_BLOCK_BYTES):
            match = expression.search(self.read_bytes(offset, _SEARCH_BLOCK_BYTES + _MAX_MATCH_BYTES))
            if match and match.start() < _SEARCH_BLOCK_BYTES:
                return offset + match.start()
        return self.size


class ByteRangeReader(io.RawIOBase):
    """A seekable file object over `byte_range`, with a position that no other reader shares."""

    def __init__(self, byte_range: ByteRange) -> None:
        self._content = byte_range
        self._position = 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._content.size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    @override
    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        data = self._content.read_bytes(self._position, len(view))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
