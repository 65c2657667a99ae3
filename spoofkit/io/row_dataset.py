"""HDF5 datasets that grow by rows of 32-bit values, with a checksum per block of rows.

A block's checksum is the bitwise complement of the sum, modulo 2**32, of its 32-bit words. A sum runs at memory speed,
where a CRC would multiply the time of reading. The complement gives a zeroed block a checksum other than zero.
"""

import array
from functools import cached_property

import h5py
import numpy as np
from numpy.typing import NDArray

from spoofkit.io.checksums import ChecksumError
from spoofkit.io.container import Container

_CHECKSUMS_SUFFIX = "_checksums"
_BLOCK_ROWS_ATTRIBUTE = "block_rows"
_BLOCK_BYTES = 1 << 12
_MIN_CHUNK_BYTES = 1 << 16
_MAX_CHUNK_BYTES = 1 << 20
_CHUNKS_PER_BUFFER = 4  # large chunks are read faster, but the unused part of the last one takes disk space
_WORD_MASK = 0xFFFFFFFF


def _sum_blocks(rows: NDArray[np.generic], block_row_count: int) -> NDArray[np.uint32]:
    """Return the sum of the words in each block of the C-contiguous `rows`. The last block may be shorter."""
    words = rows.reshape(-1).view(np.uint32)
    block_starts = np.arange(0, len(words), block_row_count * (len(words) // len(rows)))
    return np.add.reduceat(words, block_starts, dtype=np.uint32)


class RowReader[T: np.generic]:
    """Reads the dataset `name` of `container`, and verifies its checksums if it has any.

    Rows with checksums are read from their chunks directly, which saves about the time that verifying them takes.
    """

    def __init__(self, container: Container, name: str) -> None:
        self._container = container
        self._name = name
        self._dataset = container.file[name]
        self._dtype = self._dataset.dtype
        self.shape: tuple[int, ...] = self._dataset.shape
        # A dataset that another program has replaced or compressed is left to HDF5, unchecked.
        is_raw = self._dataset.chunks and self._dataset.chunks[1:] == self.shape[1:]
        is_raw = is_raw and not self._dataset.id.get_create_plist().get_nfilters()
        self._block_row_count = int(self._dataset.attrs.get(_BLOCK_ROWS_ATTRIBUTE, 0)) if is_raw else 0

    def read_rows(self, start: int, stop: int) -> NDArray[T]:
        """Return the rows from `start` up to `stop`, or raise `ChecksumError`."""
        block_row_count = self._block_row_count
        rows: NDArray[T]
        if not block_row_count or start == stop:
            rows = self._dataset[start:stop]
            return rows
        first_block, skipped_row_count = divmod(start, block_row_count)
        stop_block = (stop + block_row_count - 1) // block_row_count
        blocks = self._read_chunks(start - skipped_row_count, min(stop_block * block_row_count, self.shape[0]))
        if _sum_blocks(blocks, block_row_count).tobytes() != self._block_sums[first_block:stop_block].tobytes():
            raise ChecksumError(f"the array {self._name}, in rows {start:,} to {stop:,},")
        rows = blocks[skipped_row_count : skipped_row_count + stop - start]
        return rows.copy() if len(rows) < block_row_count else rows  # a view would keep the whole block in memory

    @cached_property
    def _block_sums(self) -> NDArray[np.uint32]:
        checksums: NDArray[np.uint32] = self._container.file[self._name + _CHECKSUMS_SUFFIX][()]
        return ~checksums

    @cached_property
    def _chunk_layout(self) -> tuple[int, dict[int, int]]:
        """The row count of a chunk, and each chunk's file offset by its first row."""
        offsets: dict[int, int] = {}
        self._dataset.id.chunk_iter(lambda chunk: offsets.update({chunk.chunk_offset[0]: chunk.byte_offset}))
        return self._dataset.chunks[0], offsets

    def _read_chunks(self, start: int, stop: int) -> NDArray[T]:
        rows = np.empty((stop - start, *self.shape[1:]), self._dtype)
        row_bytes = rows.strides[0]
        remaining_bytes = rows.data.cast("B")
        chunk_row_count, chunk_offsets = self._chunk_layout
        while remaining_bytes:
            skipped_row_count = start % chunk_row_count
            row_count = chunk_row_count - skipped_row_count
            file_offset = chunk_offsets[start - skipped_row_count] + skipped_row_count * row_bytes
            self._container.reader.read_at(remaining_bytes[: row_count * row_bytes], file_offset)
            remaining_bytes = remaining_bytes[row_count * row_bytes :]
            start += row_count
        return rows


class RowWriter:
    """Creates the dataset `name` in `file`, for rows of the shape and type of `first_rows`, without writing them."""

    def __init__(self, file: h5py.File, name: str, first_rows: NDArray[np.generic]) -> None:
        example_row = first_rows[0]
        chunk_bytes = min(max(first_rows.nbytes // _CHUNKS_PER_BUFFER, _MIN_CHUNK_BYTES), _MAX_CHUNK_BYTES)
        self._name = name
        self._dataset = file.create_dataset(
            name,
            (0, *example_row.shape),
            example_row.dtype,
            maxshape=(None, *example_row.shape),
            chunks=(max(1, chunk_bytes // example_row.nbytes), *example_row.shape),
        )
        self._block_row_count = max(1, _BLOCK_BYTES // example_row.nbytes)
        self._block_sums = array.array("I")
        self._row_count = 0

    def append_rows(self, rows: NDArray[np.generic]) -> None:
        """Append `rows`, which are C-contiguous."""
        missing_row_count = -self._row_count % self._block_row_count  # of the last block
        if missing_row_count:
            (block_sum,) = _sum_blocks(rows[:missing_row_count], self._block_row_count).tolist()
            self._block_sums[-1] = (self._block_sums[-1] + block_sum) & _WORD_MASK
        if len(rows) > missing_row_count:
            self._block_sums.frombytes(_sum_blocks(rows[missing_row_count:], self._block_row_count).tobytes())
        self._dataset.resize(self._row_count + len(rows), axis=0)
        self._dataset[self._row_count :] = rows
        self._row_count += len(rows)

    def write_checksums(self) -> None:
        """Store the checksums, after the last rows."""
        self._dataset.parent[self._name + _CHECKSUMS_SUFFIX] = ~np.frombuffer(self._block_sums, np.uint32)
        self._dataset.attrs[_BLOCK_ROWS_ATTRIBUTE] = self._block_row_count
