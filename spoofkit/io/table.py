"""Reading a list into NumPy columns, one block at a time. The caller determines what the columns mean."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.columns import Column
from spoofkit.io.decimals import parse_decimals
from spoofkit.io.text import read_blocks
from spoofkit.io.tokeniser import (
    EMPTY_CELL,
    MAX_CELL_BYTES,
    TAB,
    WHITESPACE,
    TokenisedBlock,
    is_comment,
    needs_line_parsing,
    split_line,
    unfold_quoted_cells,
)
from spoofkit.threads import map_in_threads

_SUMMARY_CAPTIONS = ("total", "grand total", "sum", "count", "mean", "average")


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, or None if it is not a number. A decimal comma and U+2212 for minus are accepted."""
    if "_" in cell:  # `float` would read the id `1_2` as 12.
        return None
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a list.

    Attributes
    ----------
    separator
        `WHITESPACE` or one of `DELIMITERS`.
    names
        The name of each column. A column with an empty name is not read.
    preamble_line_count
        The number of lines before the first row.
    header_line
        The text of the header, which is skipped where concatenated files repeat it.
    required_names
        The columns in which an empty cell is an error.
    numeric_names
        The columns to parse as numbers.
    has_free_text
        Whether the last column may be absent or contain the separator.
    parse_cell
        The parser for numeric cells that are not plain decimals.
    """

    separator: str
    names: Sequence[str]
    preamble_line_count: int = 0
    header_line: str | None = None
    required_names: Sequence[str] = ()
    numeric_names: Sequence[str] = ()
    has_free_text: bool = False
    parse_cell: Callable[[str], float | None] = parse_number


class Table[LayoutT: Layout](NamedTuple):
    """The columns of a list by name, and each row's line number. All arrays have shape (row_count,)."""

    layout: LayoutT
    text_columns: dict[str, Column]
    numeric_columns: dict[str, FloatArray]
    line_numbers: IndexArray


def read_table[LayoutT: Layout](path: StrPath, detect_layout: Callable[[str], LayoutT]) -> Table[LayoutT]:
    """Read `path` with the layout that `detect_layout` returns for its first block of text."""
    with closing(read_blocks(path)) as blocks:
        first_block = unfold_quoted_cells(next(blocks, ""))
        layout = detect_layout(first_block)
        first_block = first_block.split("\n", layout.preamble_line_count)[-1]
        all_blocks = itertools.chain([first_block], map(unfold_quoted_cells, blocks))
        numbered_blocks = _number_blocks(all_blocks, layout.preamble_line_count + 1)
        parts = list(map_in_threads(lambda item: _parse_block(*item, layout, path), numbered_blocks))
    return Table(
        layout,
        {
            name: Column.concatenate([part.text_columns.pop(name) for part in parts])
            for name in list(parts[0].text_columns)
        },
        {name: np.concatenate([part.numeric_columns[name] for part in parts]) for name in parts[0].numeric_columns},
        np.concatenate([part.line_numbers for part in parts]),
    )


def _number_blocks(blocks: Iterable[str], line_number: int) -> Iterator[tuple[str, int]]:
    """Yield each of `blocks` with the number of its first line, counted from `line_number`."""
    for block in blocks:
        yield block, line_number
        line_number += block.count("\n")


def _parse_block[LayoutT: Layout](block: str, first_line_number: int, layout: LayoutT, path: StrPath) -> Table[LayoutT]:
    tokens = _tokenise_block(block, layout, path, first_line_number)
    line_numbers = (np.flatnonzero(tokens.cell_counts) + first_line_number).astype(np.int32)
    table = Table(layout, {}, {}, line_numbers)
    for column_index, name in enumerate(layout.names):
        if not name:
            continue
        if column_index == tokens.column_count:
            table.text_columns[name] = Column(np.zeros(len(line_numbers), np.int32), np.array([EMPTY_CELL], bytes))
            continue
        offsets, lengths = tokens.locate_cells(column_index)
        if lengths.max(initial=0) > MAX_CELL_BYTES:
            location = f"{path}, line {line_numbers[lengths.argmax()]}"
            raise DataError(f"{location}: a cell exceeds the limit of {MAX_CELL_BYTES:,} bytes; shorten it")
        cells = tokens.extract_cells(offsets, lengths)
        if name in layout.numeric_names:
            table.numeric_columns[name] = _parse_numeric_cells(cells, layout, path, line_numbers)
        else:
            table.text_columns[name] = Column.from_bytes(cells)
    return table


def _tokenise_block(block: str, layout: Layout, path: StrPath, first_line_number: int) -> TokenisedBlock:
    """Return the tokens of `block`, in which every row has one cell per column, or all lack the free text."""
    column_count = len(layout.names)
    repeats_header = layout.header_line is not None and layout.header_line in block
    if not repeats_header and not needs_line_parsing(block):
        first_cell_count = len(split_line(block[: block.find("\n")], layout.separator))
        lacks_free_text = layout.has_free_text and first_cell_count == column_count - 1
        tokens = TokenisedBlock(block, layout.separator, first_cell_count if lacks_free_text else column_count)
        if tokens.is_regular():
            return tokens
    required_indices = [index for index, name in enumerate(layout.names) if name in layout.required_names]
    rows = []
    for line_number, line in enumerate(block.split("\n")[:-1], first_line_number):
        is_skipped = line == layout.header_line or is_comment(line, layout.separator)
        cells = [] if is_skipped else split_line(line, layout.separator)
        if _is_summary_row(cells, column_count):
            cells = []
        if cells and len(cells) != column_count:
            cells = _fit_row(line, cells, layout, f"{path}, line {line_number}")
        if "" in cells and not all(cells[index] for index in required_indices):
            name = next(layout.names[index] for index in required_indices if not cells[index])
            raise DataError(f"{path}, line {line_number}: the {name} cell is empty; fill it in or remove the line")
        rows.append(cells)
    return TokenisedBlock.from_rows(rows, column_count)


def _is_summary_row(cells: Sequence[str], column_count: int) -> bool:
    """Return whether `cells` are a spreadsheet's footer, such as `Total,,8`: a caption, numbers and empty cells."""
    is_incomplete = len(cells) < column_count or "" in cells
    if not is_incomplete:
        return False
    text_cells = [cell for cell in cells if cell and parse_number(cell) is None]
    return len(text_cells) == 1 and text_cells[0].lower().rstrip(":") in _SUMMARY_CAPTIONS


def _fit_row(line: str, cells: list[str], layout: Layout, location: str) -> list[str]:
    """Return one cell per column for a `line` that has another number of `cells`."""
    column_count = len(layout.names)
    if layout.separator in (TAB, WHITESPACE):
        # A file that was merged from shards has tabs only in the shards whose ids contain spaces.
        alternative_cells = split_line(line, TAB if TAB in line else WHITESPACE)
        if len(alternative_cells) == column_count:
            return alternative_cells
    missing_count = column_count - len(cells)
    if missing_count < 0 and layout.has_free_text:
        return [*cells[: column_count - 1], layout.separator.join(cells[column_count - 1 :])]
    lacks_only_free_text = missing_count == 1 and layout.has_free_text
    if missing_count > 0 and (layout.separator != WHITESPACE or lacks_only_free_text):
        return cells + [""] * missing_count
    remedy = "fill in the missing cells" if missing_count > 0 else "use tabs or quotes if a cell contains the separator"
    raise DataError(f"{location}: has {format_count(len(cells), 'column')}, but the list has {column_count}; {remedy}")


def _parse_numeric_cells(
    cells: NDArray[np.bytes_], layout: Layout, path: StrPath, line_numbers: IndexArray
) -> FloatArray:
    numbers = parse_decimals(cells)
    unparsed_rows = np.flatnonzero(np.isnan(numbers))
    values = [layout.parse_cell(cell.decode()) for cell in cells[unparsed_rows].tolist()]
    if None in values:
        invalid_cells = [
            f"{cells[row].decode()!r} (line {line_numbers[row]})"
            for row, value in zip(unparsed_rows, values, strict=True)
            if value is None
        ]
        raise DataError(
            f"{path}: {format_count(len(invalid_cells), 'score')} cannot be read as a number: "
            f"{format_truncated_list(invalid_cells)}; correct or remove those lines"
        )
    numbers[unparsed_rows] = values
    return numbers
