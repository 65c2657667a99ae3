"""The syntax that all lists share: separators, quoting and comments.

`split_line` defines the syntax. `TokenisedBlock` gives the same cells for a regular block of lines through NumPy. It
exists because a list of 10,000,000 trials cannot afford the Python object per cell that the `csv` module creates, and
because pyarrow or pandas would add its size to the installation and its import time to every command that reads a list.
"""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import IndexArray

WHITESPACE = " "
"""The separator that stands for any run of spaces and tabs."""

TAB = "\t"
DELIMITERS = (TAB, ";", ",", "|")
"""The separators of which each occurrence ends a cell, so that cells may be empty or contain spaces."""

EMPTY_CELL = "-"
MAX_CELL_BYTES = 1024

_BLANKS = " \t\N{NO-BREAK SPACE}"
_QUOTED_TEXT = r'"((?:[^"]++|"")*+)"'
_WHITESPACE_CELL = re.compile(f"{_QUOTED_TEXT}(?![^{_BLANKS}])|([^{_BLANKS}]+)")
_QUOTED_CELL = re.compile(rf"(?<![^\n,;\t]){_QUOTED_TEXT}(?=[\n,;\t])")
_UNFOLDED_LINE = re.compile(r"\0.*")
_NEEDS_TAB = re.compile(r'[\s,;|"]|^#$')
_NEEDS_QUOTES = re.compile(r'^[\s"]|^#(\s|$)|\s$|\t|[,;]"')
_WORD_BYTES = 8
_PADDING = bytes(MAX_CELL_BYTES + _WORD_BYTES)  # This allows a fixed-length read of the last cell.
_NEWLINE_BYTE = ord("\n")
_SPACE_BYTE = ord(" ")


def split_line(line: str, separator: str, max_cell_count: int | None = None) -> list[str]:
    """Return the cells of `line`, without padding and without the empty cells at its end.

    A cell that is wholly enclosed in double quotes is unquoted as in CSV; other quotes are literal. With the separator
    `WHITESPACE`, cell number `max_cell_count` holds the rest of the line.
    """
    if separator == WHITESPACE:
        return _split_at_whitespace(line.strip(_BLANKS), max_cell_count)
    if '"' in line:
        matches = _compile_delimited_cell(separator).finditer(separator + line)
        cells = [_unquote_cell(match) for match in matches]
    else:
        cells = [cell.strip(_BLANKS) for cell in line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def unfold_quoted_cells(block: str) -> str:
    """Return `block` with a space for each line break inside a quoted cell, as a spreadsheet's notes may contain.

    Blank lines follow such a row, so the line numbers of the other rows do not change.
    """
    if '"' not in block:
        return block
    block = _QUOTED_CELL.sub(lambda match: match[0].replace("\n", "\0"), block)
    return _UNFOLDED_LINE.sub(lambda match: match[0].replace("\0", " ") + "\n" * match[0].count("\0"), block)


def needs_line_parsing(block: str) -> bool:
    """Return whether `block` has quotes, comments or no-break spaces, which `TokenisedBlock` does not interpret."""
    has_comment = "#" in block and (block.startswith("#") or "\n#" in block)
    return has_comment or '"' in block or "\N{NO-BREAK SPACE}" in block


def is_comment(line: str, separator: str) -> bool:
    """Return whether `line` is `#` or starts with `# `. A line that contains its delimiter is a row, not a comment."""
    if not line.startswith("#") or line[1:2].strip():
        return False
    return TAB not in line and (separator == WHITESPACE or len(split_line(line, separator)) == 1)


def choose_separator(cells: Iterable[str]) -> str:
    """Return the separator for writing `cells`: a space, as in Kaldi, or a tab if a cell could otherwise be split."""
    return TAB if any(map(_NEEDS_TAB.search, cells)) else WHITESPACE


def quote_cell(cell: str) -> str:
    """Return `cell` as it is written between tabs: in quotes if it would otherwise be altered or start a comment."""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _split_at_whitespace(line: str, max_cell_count: int | None) -> list[str]:
    if line.isascii() and '"' not in line:
        return line.split(None, max_cell_count - 1 if max_cell_count else -1)
    matches = list(_WHITESPACE_CELL.finditer(line))
    cells = [_unquote_cell(match) for match in matches]
    if max_cell_count and len(cells) > max_cell_count:
        cells[max_cell_count - 1 :] = [line[matches[max_cell_count - 1].start() :]]
    return cells


@functools.cache
def _compile_delimited_cell(delimiter: str) -> re.Pattern[str]:
    escaped = re.escape(delimiter)
    return re.compile(f"{escaped}(?: *+{_QUOTED_TEXT} *+(?={escaped}|$)|([^{escaped}]*))")


def _unquote_cell(match: re.Match[str]) -> str:
    quoted_text, bare_text = match.groups()
    return bare_text.strip(_BLANKS) if quoted_text is None else quoted_text.replace('""', '"')


class TokenisedBlock:
    """The cells of a block of lines, as byte offsets into its UTF-8 text.

    Parameters
    ----------
    block
        Lines that each end in a newline.
    separator
        `WHITESPACE` or a single-byte delimiter.
    column_count
        The number of cells that a row is expected to have.

    Attributes
    ----------
    cell_counts
        The number of non-empty cells in each line, shape (line_count,).
    """

    def __init__(self, block: str, separator: str, column_count: int) -> None:
        self._buffer = b"".join((b"\n", block.encode(), _PADDING))
        self._bytes = np.frombuffer(self._buffer, np.uint8, len(self._buffer) - len(_PADDING))
        self._separator = separator
        self.column_count = column_count
        if separator == WHITESPACE:
            is_gap = self._bytes <= _SPACE_BYTE
        else:
            is_gap = (self._bytes == _NEWLINE_BYTE) | (self._bytes == ord(separator))
        gap_offsets = np.flatnonzero(is_gap)
        self._starts = gap_offsets[:-1] + 1
        self._ends = gap_offsets[1:]
        is_cell = self._starts < self._ends
        if not is_cell.all():
            self._starts = self._starts[is_cell]
            self._ends = self._ends[is_cell]
        newline_offsets = gap_offsets.compress(self._bytes.take(gap_offsets) == _NEWLINE_BYTE)
        self.cell_counts = np.diff(self._find_first_cells(newline_offsets))

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[str]], column_count: int) -> TokenisedBlock:
        """Return the block with one line per row of cells. An empty cell becomes `EMPTY_CELL`."""
        lines = ["\0".join([cell or EMPTY_CELL for cell in row]) + "\n" for row in rows]
        return cls("".join(lines), "\0", column_count)

    def is_regular(self) -> bool:
        """Return whether every line is blank or has the expected number of cells, none of them empty or padded."""
        row_count = np.count_nonzero(self.cell_counts)
        if np.count_nonzero(self.cell_counts == self.column_count) != row_count:
            return False
        if self._separator == WHITESPACE:
            return True
        has_empty_cell = np.count_nonzero(self._bytes == ord(self._separator)) != len(self._starts) - row_count
        return not has_empty_cell and not self._has_padded_cell()

    def locate_cells(self, column_index: int) -> tuple[IndexArray, IndexArray]:
        """Return the offset and the length in bytes of the cell `column_index` in each row of a regular block."""
        column_cells = slice(column_index, None, self.column_count)
        offsets = self._starts[column_cells]
        return offsets, self._ends[column_cells] - offsets

    def extract_cells(self, offsets: IndexArray, lengths: IndexArray) -> NDArray[np.bytes_]:
        """Return cells of at most `MAX_CELL_BYTES` as byte strings whose item size is a multiple of 8."""
        word_count = -(-int(lengths.max(initial=1)) // _WORD_BYTES)
        item_size = _WORD_BYTES * word_count
        sliding_windows = np.ndarray((len(self._bytes),), f"S{item_size}", self._buffer, strides=(1,))
        cells: NDArray[np.bytes_] = sliding_windows[offsets]
        # Row n of the masks keeps the first n bytes, which clears the text that follows a cell of length n.
        masks = np.tri(item_size + 1, item_size, -1, np.uint8) * np.uint8(0xFF)
        words = cells.view(np.uint64).reshape(-1, word_count)
        words &= masks.view(np.uint64).take(lengths, axis=0)
        return cells

    def _has_padded_cell(self) -> bool:
        if not any(blank.encode() in self._buffer for blank in (WHITESPACE, TAB) if blank != self._separator):
            return False
        edge_bytes = self._bytes[np.concatenate([self._starts, self._ends - 1])]
        return bool((edge_bytes <= _SPACE_BYTE).any())

    def _find_first_cells(self, newline_offsets: IndexArray) -> IndexArray:
        """Return the index of each line's first cell, followed by the cell count, shape (line_count + 1,)."""
        first_cells = np.arange(len(newline_offsets)) * self.column_count
        has_expected_total = len(self._starts) == first_cells[-1]
        if has_expected_total and np.array_equal(self._ends[first_cells[1:] - 1], newline_offsets[1:]):
            return first_cells
        return np.searchsorted(self._starts, newline_offsets)
