"""Detection of the header line of any list, given the schema of its type."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from spoofkit.io.schemas import FLAG_VALUES, Schema
from spoofkit.io.table import parse_number
from spoofkit.io.tokeniser import DELIMITERS, WHITESPACE, is_comment, split_line
from spoofkit.labels import LABELS, SPEAKER_LABELS, normalise_label

HEAD_LINE_COUNT = 40
"""The number of lines at the start of a list in which a header is sought."""

_CONTEXT_LINE_COUNT = 5  # A candidate header is compared with this many lines below it.
_MAX_HEADER_CHARACTERS = 1 << 16
_INTEGER = re.compile(r"[-+\N{MINUS SIGN}]?[0-9]+")
_SEPARATOR_DIRECTIVE = re.compile(r'"?sep=."?[,;\t]*')  # Excel reads this line to choose the delimiter.
_PATH_OR_COMMAND = re.compile(r"[/|]|\.\w")
_ID_CHARACTER = re.compile(r"[\d_/]")

type Rows = Sequence[Sequence[str]]


class CellType(Enum):
    """What a cell can be, judged by its text alone."""

    LABEL = auto()
    INTEGER = auto()
    FLOAT = auto()
    TEXT = auto()


NUMERIC_TYPES = (CellType.INTEGER, CellType.FLOAT)


class Header(NamedTuple):
    """A header line.

    Attributes
    ----------
    line_index
        The index of the line, from 0. The lines above it are titles or comments.
    separator
        The separator of the header and of the rows.
    names
        The normalised name of each column.
    column_indices
        The index of each of the schema's columns that the header names, in the order of the schema.
    """

    line_index: int
    separator: str
    names: Sequence[str]
    column_indices: Sequence[int]


def find_header(lines: Sequence[str], schema: Schema, allow_partial: bool = False) -> Header | None:
    """Return the header among the first `lines` of a list, or None if it has none.

    A header names every column of `schema`, or at least one if `allow_partial` is true. Titles stand above a header
    and may contain column names too, so the last of the lines that name the most columns is chosen.
    """
    headers = [
        header
        for header in _list_candidates(lines, schema)
        if (allow_partial or len(header.column_indices) == len(schema)) and _is_plausible(header, lines)
    ]
    best_header = max(headers, key=lambda header: (len(header.column_indices), header.line_index), default=None)
    return best_header and _add_row_index_column(best_header, lines)


def find_named_column(names: Sequence[str], aliases: Sequence[str], excluded: Collection[int] = ()) -> int | None:
    """Return the index in `names` of the first of `aliases` that occurs outside the indices `excluded`."""
    rank_by_alias = _rank_aliases(tuple(aliases))
    ranks = {index: rank_by_alias.get(name.replace("_", "")) for index, name in enumerate(names)}
    matches = [(rank, index) for index, rank in ranks.items() if rank is not None and index not in excluded]
    return min(matches)[1] if matches else None


def normalise_header_name(cell: str) -> str:
    """Return `cell` in lower case with an underscore for each run of punctuation, so `CM-Score` gives `cm_score`."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


@functools.lru_cache(maxsize=4096)
def classify_cell(cell: str) -> CellType:
    """Return the type of `cell`."""
    if normalise_label(cell) in LABELS:
        return CellType.LABEL
    if _INTEGER.fullmatch(cell):
        return CellType.INTEGER
    return CellType.TEXT if parse_number(cell) is None else CellType.FLOAT


def is_separator_directive(line: str) -> bool:
    """Return whether `line` is like `sep=;`."""
    return _SEPARATOR_DIRECTIVE.fullmatch(line) is not None


def split_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Return the cells of the `lines` that are neither blank nor comments."""
    rows = (split_line(line, separator) for line in lines if not is_comment(line, separator))
    return [row for row in rows if row]


def find_modal_cell_count(rows: Rows) -> int:
    """Return the most frequent length among `rows`, or the earliest of equally frequent ones."""
    return Counter(map(len, rows)).most_common(1)[0][0]


@functools.lru_cache(maxsize=256)
def _rank_aliases(aliases: tuple[str, ...]) -> dict[str, int]:
    """Return the first index of each alias, without its underscores."""
    return {alias.replace("_", ""): rank for rank, alias in reversed(list(enumerate(aliases)))}


def _list_candidates(lines: Sequence[str], schema: Schema) -> Iterator[Header]:
    """Yield each reading of a line, without numbers, that names a column of `schema`."""
    for line_index, line in enumerate(lines):
        if len(line) > _MAX_HEADER_CHARACTERS or lines.index(line) < line_index:
            continue
        for separator in (*DELIMITERS, WHITESPACE):
            if separator not in line or (separator == WHITESPACE and _PATH_OR_COMMAND.search(line)):
                continue
            cells = split_line(line.lstrip("# ") if separator == WHITESPACE else line, separator)
            if len(cells) < 2 or any(classify_cell(cell) in NUMERIC_TYPES for cell in cells):
                continue
            names = list(map(normalise_header_name, cells))
            column_indices = _match_schema(
                ["" if "/" in cell else name for cell, name in zip(cells, names, strict=True)], schema
            )
            if column_indices:
                yield Header(line_index, separator, names, column_indices)


def _match_schema(names: Sequence[str], schema: Schema) -> list[int]:
    """Return the indices of the schema's columns that occur in `names`. No name serves two columns."""
    column_indices: list[int] = []
    used_indices: list[int] = []
    for aliases in reversed(schema):  # `file` names the id only if another name is available for the path.
        column_index = find_named_column(names, aliases, used_indices)
        if column_index is not None:
            column_indices.insert(0, column_index)
            used_indices += [index for index, name in enumerate(names) if name == names[column_index]]
    return column_indices


def _is_plausible(header: Header, lines: Sequence[str]) -> bool:
    """Return whether the surrounding lines show that `header` is not a row, a title or a comment."""
    later_lines = (line for line in lines[header.line_index + 1 :] if split_line(line, header.separator))
    rows = split_rows(list(itertools.islice(later_lines, _CONTEXT_LINE_COUNT)), header.separator)
    if not rows:
        is_only_row = not split_rows(lines[: header.line_index], header.separator)
        return is_only_row and all(classify_cell(name) is CellType.TEXT for name in header.names)
    cell_counts = [len(row) for row in rows]
    if max(cell_counts) < 2:
        return False
    if header.separator == WHITESPACE:
        is_commented = lines[header.line_index].startswith("#")
        max_name_count = find_modal_cell_count(rows) if is_commented else max(cell_counts) + 1
        if len(header.names) > max_name_count:
            return False
    row_types = _classify_row(rows[0])
    is_all_text = set(row_types) == {CellType.TEXT}
    if is_all_text and len(header.column_indices) < 2 and not _has_typed_cells(rows):
        return False
    for earlier_row in split_rows(lines[: header.line_index], header.separator):
        could_be_title = is_all_text and not _resembles_id(earlier_row[0], header.separator)
        if _classify_row(earlier_row) == row_types and not could_be_title:
            return False
    return not _contains_label_value(header, rows)


def _resembles_id(cell: str, separator: str) -> bool:
    """Return whether `cell` is more likely an id than the first word of a title, which is capitalised."""
    return _ID_CHARACTER.search(cell) is not None or (separator == WHITESPACE and cell.islower())


def _classify_row(row: Sequence[str]) -> list[CellType]:
    return [classify_cell(cell) for cell in row]


def _has_typed_cells(rows: Rows) -> bool:
    """Return whether a cell is a number, a label or a bracketed list, any of which tells a row from a header."""
    return any(classify_cell(cell) is not CellType.TEXT or cell.startswith("[") for row in rows for cell in row)


def _contains_label_value(header: Header, rows: Rows) -> bool:
    """Return whether a label word in `header` is a value. `fake` can also name a column of Booleans or scores."""
    for index, name in enumerate(header.names):
        if classify_cell(name) is not CellType.LABEL:
            continue
        cells = [row[index] for row in rows if index < len(row)]
        if name == "target":
            has_speaker_labels = any(normalise_label(cell) in SPEAKER_LABELS for cell in cells)
            is_value = len(header.column_indices) < 2 and (has_speaker_labels or not cells)
        else:
            is_value = not any(cell.lower() in FLAG_VALUES or classify_cell(cell) is CellType.FLOAT for cell in cells)
        if is_value:
            return True
    return False


def _add_row_index_column(header: Header, lines: Sequence[str]) -> Header:
    """Return `header` with an unnamed first column if the rows start with an index that it omits, as R writes them."""
    rows = split_rows(lines[header.line_index + 1 :], header.separator)
    if len(rows) < 2 or any(len(row) != len(header.names) + 1 for row in rows):
        return header
    first_cells = [row[0] for row in rows]
    if not any(first_cells == [str(start + offset) for offset in range(len(rows))] for start in (0, 1)):
        return header
    shifted_indices = [index + 1 for index in header.column_indices]
    return Header(header.line_index, header.separator, ["", *header.names], shifted_indices)
