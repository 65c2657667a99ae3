"""The file object through which HDF5 reads. It takes no lock, and keeps damaged global heaps from the library.

Global heaps hold variable-length strings. Unlike HDF5's other metadata they have no checksum, and the library loops
forever on one that holds a zeroed object header. The layout is that of the HDF5 File Format Specification, section
"Global Heap".
"""

import io
import os
import struct
from collections.abc import Buffer
from typing import override

_HEAP_SIGNATURE = b"GCOL\x01\0\0\0"
_WORD_BYTES = 8
_HEADER_WORDS = 2  # of a heap and of each object in it; the second word is the size in bytes
_OBJECT_INDEX_MASK = 0xFFFF  # index 0 marks the free space at the end of a heap


class Hdf5Reader(io.RawIOBase):
    """A read-only view of the file `path`. It keeps its own position, so forked processes do not disturb each other."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._byte_count = os.fstat(self._file.fileno()).st_size
        self._position = 0

    @override
    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    @override
    def tell(self) -> int:
        return self._position

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_END:
            offset += self._byte_count
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = offset
        return offset

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        self.read_at(view, self._position)
        if view[:_WORD_BYTES] == _HEAP_SIGNATURE:
            self._check_heap(*struct.unpack_from("<Q", view, _WORD_BYTES))
        self._position += len(view)
        return len(view)

    def read_at(self, view: memoryview, offset: int) -> None:
        """Fill the bytes of `view` from the file `offset`. Threads may call it concurrently."""
        while view:  # the kernel returns at most 2 GiB per call
            byte_count = os.preadv(self._file.fileno(), [view], offset)
            if not byte_count:
                raise OSError("truncated file")
            view = view[byte_count:]
            offset += byte_count

    def _check_heap(self, byte_count: int) -> None:
        """Raise `ValueError` unless the objects of the heap at the current position fill its `byte_count` bytes."""
        if byte_count % _WORD_BYTES or self._position + byte_count > self._byte_count:
            raise ValueError("the size of a global heap is invalid")
        words = memoryview(os.pread(self._file.fileno(), byte_count, self._position)).cast("Q")
        last_header_index = len(words) - _HEADER_WORDS
        index = _HEADER_WORDS
        while index <= last_header_index and words[index] & _OBJECT_INDEX_MASK:
            index += _HEADER_WORDS + (words[index + 1] + _WORD_BYTES - 1) // _WORD_BYTES
        has_free_space = index <= last_header_index
        if index > len(words) or (has_free_space and words[index + 1] != byte_count - index * _WORD_BYTES):
            raise ValueError("the objects of a global heap do not fill it")
