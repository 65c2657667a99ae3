"""Dictionary-encoded text columns, which hold millions of rows as integer codes."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, IndexArray

NO_MATCH = -1
"""The code or row index that stands for an absent value."""

_WORD_BYTES = 8
_TABLE_BITS = 16  # The table stays in the CPU cache. It would miss most repeats of a longer column than twice its size.
_MIN_TABLE_ROWS = 1024
_GOLDEN_RATIO_MULTIPLIER = 0x9E3779B97F4A7C15
_MIXING_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


class Column(NamedTuple):
    """A text column in which row `i` holds `names[codes[i]]`.

    Attributes
    ----------
    codes
        An index into `names` for each row, shape (row_count,).
    names
        The distinct values as UTF-8 byte strings. Their order depends on their content, not on the order of the rows.
    """

    codes: IndexArray
    names: NDArray[np.bytes_]

    @staticmethod
    def from_bytes(values: NDArray[np.bytes_]) -> Column:
        """Encode byte strings of shape (row_count,).

        Sorting 64-bit hashes is much faster than sorting strings. After a hash collision the strings are sorted.
        """
        hashes = _compute_hashes(values)
        kept_rows, kept_indices = _drop_repeats(hashes)
        sorted_indices, sorted_hashes = _sort_hashes(hashes[kept_rows])
        del hashes
        starts_group = np.ones(len(sorted_hashes), bool)
        np.not_equal(sorted_hashes[1:], sorted_hashes[:-1], out=starts_group[1:])
        del sorted_hashes
        codes: IndexArray = np.empty(len(sorted_indices), np.int32)
        codes[sorted_indices] = np.cumsum(starts_group, dtype=np.int32) - 1
        codes = codes[kept_indices]
        names = values[kept_rows].take(sorted_indices[starts_group])
        has_repeats = len(names) < len(values)
        if has_repeats and not np.array_equal(_view_words(names.take(codes)), _view_words(values)):
            names, codes = np.unique(values, return_inverse=True)
        return Column(codes, names)

    @staticmethod
    def from_text(values: Iterable[str]) -> Column:
        """Encode one string per row."""
        return Column.from_bytes(np.array([value.encode() for value in values], bytes))

    @staticmethod
    def concatenate(parts: list[Column]) -> Column:
        """Return the rows of all `parts` in order. The list is emptied, which frees each part's memory early."""
        if len(parts) == 1:
            return parts.pop()
        merged = Column.from_bytes(np.concatenate([part.names for part in parts]))
        codes = np.empty(sum(len(part.codes) for part in parts), np.int32)
        row_offset = len(codes)
        name_offset = len(merged.codes)
        while parts:
            part = parts.pop()
            row_offset -= len(part.codes)
            name_offset -= len(part.names)
            part_codes = codes[row_offset : row_offset + len(part.codes)]
            merged.codes[name_offset:].take(part.codes, out=part_codes, mode="clip")
        return Column(codes, merged.names)

    def get_text(self, row: int) -> str:
        """Return the value at index `row`."""
        name: bytes = self.names[self.codes[row]]
        return name.decode()

    def list_texts(self) -> list[str]:
        """Return the value of every row."""
        distinct_values = self.list_distinct()
        return [distinct_values[code] for code in self.codes.tolist()]

    def list_distinct(self) -> list[str]:
        """Return the distinct values in the order of their codes."""
        return [name.decode() for name in self.names.tolist()]

    def rename_values(self, names: Sequence[str]) -> Column:
        """Return the column with the value of code `i` replaced by `names[i]`. Equal names merge."""
        merged = Column.from_text(names)
        return Column(merged.codes[self.codes], merged.names)

    def match_values(self, values: Collection[str]) -> BoolArray:
        """Return whether each row holds one of `values`, shape (row_count,)."""
        return np.array([name in values for name in self.list_distinct()], bool)[self.codes]

    def select_rows(self, rows: IndexArray) -> Column:
        """Return the column of the indices `rows`, without the values that they do not use."""
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.names)) > 0
        return Column((np.cumsum(is_used, dtype=np.int32) - 1)[codes], self.names[is_used])

    def find_codes(self, names: NDArray[np.bytes_]) -> IndexArray:
        """Return the code of each of the byte strings `names`, or `NO_MATCH`, shape (name_count,)."""
        stored_hashes = _compute_hashes(self.names)
        query_hashes = _compute_hashes(names)
        sorted_codes = np.argsort(stored_hashes, kind="stable").astype(np.int32)
        codes = sorted_codes.take(np.searchsorted(stored_hashes[sorted_codes], query_hashes), mode="clip")
        has_equal_hash = stored_hashes[codes] == query_hashes
        codes[self.names[codes] != names] = NO_MATCH
        for collision_index in np.flatnonzero(has_equal_hash & (codes == NO_MATCH)):
            codes[collision_index] = next(iter(np.flatnonzero(self.names == names[collision_index])), NO_MATCH)
        return codes


def _drop_repeats(hashes: NDArray[np.uint64]) -> tuple[IndexArray | slice, IndexArray | slice]:
    """Return rows among which every one of `hashes` occurs, and for each hash the index of such a row among them.

    One pass through a direct-mapped table finds most repeats, and costs less than sorting them.
    """
    if not _MIN_TABLE_ROWS <= len(hashes) <= 2 << _TABLE_BITS:
        return slice(None), slice(None)
    rows = np.arange(len(hashes))
    slots = (hashes >> np.uint64(64 - _TABLE_BITS)).view(np.int64)
    table = np.empty(1 << _TABLE_BITS, np.int64)
    table[slots] = rows
    representatives = table.take(slots)
    np.copyto(representatives, rows, where=hashes.take(representatives) != hashes)
    kept_rows = np.flatnonzero(representatives == rows)
    rows[kept_rows] = np.arange(len(kept_rows))
    return kept_rows, rows.take(representatives)


def _sort_hashes(hashes: NDArray[np.uint64]) -> tuple[IndexArray, NDArray[np.uint64]]:
    """Return the indices that sort `hashes`, and the sorted hashes.

    A plain sort with the row index packed into the low bits is faster than an argsort.
    """
    index_mask = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~index_mask
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    sorted_rows = np.bitwise_and(packed, index_mask, out=packed).view(np.int64)
    sorted_hashes = hashes.take(sorted_rows)
    if (sorted_hashes[1:] < sorted_hashes[:-1]).any():  # Some hashes differ only in the masked bits.
        sorted_rows = sorted_rows[np.argsort(sorted_hashes, kind="stable")]
        sorted_hashes = hashes.take(sorted_rows)
    return sorted_rows, sorted_hashes


def _view_words(values: NDArray[np.bytes_]) -> NDArray[np.uint64]:
    """Return the zero-padded strings as 64-bit words, shape (row_count, word_count)."""
    word_count = -(-values.itemsize // _WORD_BYTES)
    return values.astype(f"S{_WORD_BYTES * word_count}", copy=False).view("<u8").reshape(len(values), word_count)


def _compute_hashes(values: NDArray[np.bytes_]) -> NDArray[np.uint64]:
    """Return the sum of a multiply-xorshift hash of each word. A zero word adds 0, so padding has no effect."""
    hashes = np.zeros(len(values), np.uint64)
    for word_index, words in enumerate(_view_words(values).T):
        mixed = words * np.uint64((2 * word_index + 1) * _GOLDEN_RATIO_MULTIPLIER % 2**64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= _MIXING_MULTIPLIER
        mixed ^= mixed >> np.uint64(29)
        hashes += mixed
    return hashes
