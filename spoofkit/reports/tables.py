"""Tables of results, and their layout as aligned text."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

DEFAULT_LINE_LENGTH = 100

_COLUMN_SEPARATOR = "  "
_MAX_COLUMN_COUNT = 8
_MIN_CELL_LENGTH = 8


class Cell(NamedTuple):
    """A formatted value.

    Attributes
    ----------
    text : str
        The value, or `-` if there is none.
    bounds : (str, str), optional
        Its confidence interval.
    is_best : bool
        True if no other system has a better value, and some system has a worse one.
    marks : str
        Symbols that the table's notes explain.
    """

    text: str = "-"
    bounds: tuple[str, str] | None = None
    is_best: bool = False
    marks: str = ""

    @property
    def interval_text(self) -> str:
        """`[low, high]`, or an empty string."""
        return f"[{', '.join(self.bounds)}]" if self.bounds else ""

    @property
    def full_text(self) -> str:
        """The value, its marks and its interval on one line."""
        return f"{self.text}{self.marks} {self.interval_text}".rstrip()


class Row(NamedTuple):
    """The `names` that identify a row, and its `cells`."""

    names: Sequence[str]
    cells: Sequence[Cell]


class Table(NamedTuple):
    """A table that is independent of its output format.

    Attributes
    ----------
    title : str
        What the cells hold.
    name_headings, cell_headings : sequence of str
        The headings of each row's names and cells.
    rows : sequence of Row
        The body.
    notes : sequence of str
        Sentences that explain the intervals and marks.
    is_transposable : bool
        True if each row has one name, and the table may be displayed with rows and columns exchanged.
    """

    title: str
    name_headings: Sequence[str]
    cell_headings: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    is_transposable: bool = False

    def orient_for_display(self) -> Table:
        """Return the table, transposed if that is allowed and it has too many columns for a page."""
        if not self.is_transposable or len(self.cell_headings) <= max(_MAX_COLUMN_COUNT, len(self.rows)):
            return self
        rows = [
            Row([heading], [row.cells[index] for row in self.rows]) for index, heading in enumerate(self.cell_headings)
        ]
        return self._replace(name_headings=[""], cell_headings=[row.names[0] for row in self.rows], rows=rows)


def escape_control_characters(text: str) -> str:
    """Return `text` with escape sequences in place of the characters that a terminal would interpret."""
    return text if text.isprintable() else repr(text)[1:-1]


def get_line_length() -> int:
    """Return the width of the terminal or the value of `COLUMNS`, but at least `DEFAULT_LINE_LENGTH`."""
    return max(DEFAULT_LINE_LENGTH, shutil.get_terminal_size().columns)


def format_table(table: Sequence[Sequence[str]], text_columns: int) -> str:
    """Return the rows of `table` as lines. The first `text_columns` columns are left-aligned, and the others right."""
    rows = [list(map(escape_control_characters, row)) for row in table]
    column_lengths = _measure_columns(rows)
    lines = []
    for row in rows:
        cells = (
            cell.ljust(length) if index < text_columns else cell.rjust(length)
            for index, (cell, length) in enumerate(zip(row, column_lengths, strict=True))
        )
        lines.append(_COLUMN_SEPARATOR.join(cells).rstrip())
    return "\n".join(lines)


def format_wrapped_table(table: Sequence[Sequence[str]], text_columns: int) -> str:
    """Like `format_table`, but within the line length.

    Columns that do not fit continue in further blocks, each of which repeats the first `text_columns` columns. A cell
    that is too long even then continues on the next line.
    """
    rows = [list(map(escape_control_characters, row)) for row in table]
    line_length = get_line_length()
    lengths = _measure_columns(rows)
    name_indices = list(range(text_columns))
    while True:
        longest_value_index = max(range(text_columns, len(lengths)), key=lengths.__getitem__)
        required_indices = [*name_indices, longest_value_index]
        longest_index = max(required_indices, key=lengths.__getitem__)
        if _measure_line(lengths, required_indices) <= line_length or lengths[longest_index] <= _MIN_CELL_LENGTH:
            break
        lengths[longest_index] -= 1
    blocks = [list(name_indices)]
    for index in range(text_columns, len(lengths)):
        if len(blocks[-1]) > text_columns and _measure_line(lengths, [*blocks[-1], index]) > line_length:
            blocks.append(list(name_indices))
        blocks[-1].append(index)
    return "\n\n".join(format_table(list(_wrap_cells(rows, lengths, block)), text_columns) for block in blocks)


def format_text_table(table: Table) -> str:
    """Return the header and the rows of `table`, within the line length."""
    return format_wrapped_table(_list_inline_rows(table), len(table.name_headings))


def format_titled_table(table: Table) -> str:
    """Return `table` with its title and notes. Intervals go below their values if the rows are too long otherwise."""
    table = table.orient_for_display()
    line_length = get_line_length()
    rows = _list_inline_rows(table)
    if _measure_line(_measure_columns(rows), range(len(rows[0]))) > line_length:
        del rows[1:]
        for names, cells in table.rows:
            rows.append([*names, *(cell.text + cell.marks for cell in cells)])
            if any(cell.bounds for cell in cells):
                rows.append([""] * len(names) + [cell.interval_text for cell in cells])
    title, *notes = (
        textwrap.fill(escape_control_characters(text), line_length) for text in (table.title, *table.notes)
    )
    return "\n".join([title, format_wrapped_table(rows, len(table.name_headings)), *notes])


def _list_inline_rows(table: Table) -> list[list[str]]:
    header = [*table.name_headings, *table.cell_headings]
    return [header, *([*names, *(cell.full_text for cell in cells)] for names, cells in table.rows)]


def _measure_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _measure_line(column_lengths: Sequence[int], column_indices: Sequence[int]) -> int:
    separator_length = len(_COLUMN_SEPARATOR) * (len(column_indices) - 1)
    return sum(column_lengths[index] for index in column_indices) + separator_length


def _wrap_cells(
    rows: Sequence[Sequence[str]], column_lengths: Sequence[int], column_indices: Sequence[int]
) -> Iterator[Sequence[str]]:
    """Yield the columns `column_indices` of each row, on as many lines as the `column_lengths` require."""
    for row in rows:
        cell_lines = [
            textwrap.wrap(row[index], column_lengths[index])
            if len(row[index]) > column_lengths[index]
            else [row[index]]
            for index in column_indices
        ]
        yield from zip_longest(*cell_lines, fillvalue="")
