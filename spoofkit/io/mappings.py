"""Lists that map an id to a value, such as wav.scp: in Kaldi's column order, or in any order under a header."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.headers import (
    HEAD_LINE_COUNT,
    Header,
    find_header,
    find_named_column,
    is_separator_directive,
    normalise_header_name,
)
from spoofkit.io.schemas import EXPLICIT_UTTERANCE_NAMES, MAPPING_SCHEMA, UTTERANCE_NAMES, Schema
from spoofkit.io.text import read_blocks, split_blocks
from spoofkit.io.tokeniser import (
    TAB,
    WHITESPACE,
    choose_separator,
    is_comment,
    quote_cell,
    split_line,
    unfold_quoted_cells,
)

_EXPLICIT_HEADER = "id\tvalue"  # After this first line, every line is a row, whatever words it contains.
_DELIMITER_AFTER_ID = re.compile(r'\s*(?:"[^"]*"|[^\s,;]*) ?([,;])')
_AUDIO_SOURCE = re.compile(r"/[^\t\r\n]*\S|[\w.][^\t\r\n]*\|")
_UTTERANCE_TABLE_NAME = re.compile(r"utt2(\w+)(\.gz)?")
_MAX_QUOTED_CHARACTERS = 80


class MappingRows(NamedTuple):
    """The rows of a mapping.

    Attributes
    ----------
    rows
        For each row, its line number, the separator of its line, and its cells with the id first. Where the separator
        is `WHITESPACE` and no header selects columns, the second cell is the rest of the line.
    has_header
        Whether a header names the columns.
    """

    rows: Iterator[tuple[int, str, list[str]]]
    has_header: bool


def read_mapping(path: StrPath, default: str | None = None, columns: Schema = ()) -> dict[str, str]:
    """Return the value of each id in `path`, in the order of the file.

    Parameters
    ----------
    path
        The list. A value is the rest of its line; the cells of a value with several columns are joined by tabs.
    default
        The value of an id that has none. Without it, a missing value is an error.
    columns
        The schema by which a header is read, with the id first. That of `utt2NAME` defaults to `utt` and `NAME`.
    """
    return collect_mapping(path, read_mapping_rows(path, columns).rows, default)


def read_mapping_rows(path: StrPath, schema: Schema = ()) -> MappingRows:
    """Return the rows of `path`, with the columns of `schema` in its order if a header names them."""
    lines = split_blocks(map(unfold_quoted_cells, read_blocks(path)))
    head = list(itertools.islice(lines, HEAD_LINE_COUNT))
    numbered_lines = enumerate(itertools.chain(head, lines), 1)
    if head[:1] == [_EXPLICIT_HEADER]:
        return MappingRows(_split_positional_rows(itertools.islice(numbered_lines, 1, None), TAB), False)
    schema = schema or _infer_schema(path)
    header = find_header(head, schema) or _find_generic_header(head)
    if header is None:
        data_lines = itertools.dropwhile(lambda item: is_separator_directive(item[1]), numbered_lines)
        return MappingRows(_split_positional_rows(data_lines, _detect_separator(head)), False)
    header_line = head[header.line_index]
    lines_below = itertools.islice(numbered_lines, header.line_index + 1, None)
    data_lines_below = ((number, line) for number, line in lines_below if line != header_line)
    is_id_and_value = len(header.names) == 2 and list(header.column_indices) == [0, 1]
    if is_id_and_value or len(header.column_indices) < len(schema):
        return MappingRows(_split_positional_rows(data_lines_below, header.separator), True)
    return MappingRows(_split_named_rows(data_lines_below, header, path), True)


def collect_mapping(
    path: StrPath, rows: Iterable[tuple[int, str, list[str]]], default: str | None = None
) -> dict[str, str]:
    """Return the mapping of `MappingRows.rows` from `path`, with `default` for missing values. Ids must be distinct."""
    mapping: dict[str, str] = {}
    line_numbers: list[int] = []
    for line_number, _, (row_id, *value_cells) in rows:
        value = TAB.join(value_cells) or default
        if value is None or not row_id:
            text = (row_id or TAB.join(value_cells))[:_MAX_QUOTED_CHARACTERS]
            raise DataError(f"{path}, line {line_number}: expected an id and a value, found only {text!r}")
        if row_id in mapping:
            first_line_number = line_numbers[list(mapping).index(row_id)]
            raise DataError(
                f"{path}, lines {first_line_number} and {line_number}: the id {row_id} appears twice; keep one"
            )
        mapping[row_id] = value
        line_numbers.append(line_number)
    return mapping


def format_mapping_lines(mapping: Mapping[str, str | Sequence[str]]) -> list[str]:
    """Return the lines, each with its newline, from which `read_mapping` restores `mapping` in the same order.

    A sequence value is written as several cells. The lines are Kaldi's unless an id or a value requires tabs, quotes
    or, where a row could be taken for one, a header.
    """
    rows = [[row_id, value] if isinstance(value, str) else [row_id, *value] for row_id, value in mapping.items()]
    needs_header = any(map(_resembles_header, rows[:HEAD_LINE_COUNT]))
    cells = (cell for row in rows for cell in (row[:1] if _has_audio_source(row) else row))
    if not needs_header and choose_separator(cells) == WHITESPACE:
        return [WHITESPACE.join(row) + "\n" for row in rows]
    lines = [TAB.join(map(quote_cell, row)) + "\n" for row in rows]
    for line in lines:
        if "\n" in line[:-1] or "\r" in line:
            raise DataError(f"{line[:-1]!r}: a list cannot hold an id or a value with a line break; rename it")
    return [_EXPLICIT_HEADER + "\n", *lines] if needs_header else lines


def find_list_file(directory: StrPath, name: str) -> str:
    """Return the path of the list `name` in `directory`, with `.gz` appended if only that file exists."""
    path = os.path.join(directory, name)
    return path + ".gz" if not os.path.exists(path) and os.path.exists(path + ".gz") else path


def resolve_list_path(path: StrPath, name: str) -> StrPath:
    """Return the path of the list `name` if `path` is a data directory, and otherwise `path` itself."""
    return find_list_file(path, name) if os.path.isdir(path) else path


def _infer_schema(path: StrPath) -> Schema:
    match = _UTTERANCE_TABLE_NAME.fullmatch(os.path.basename(path))
    return (UTTERANCE_NAMES, (match[1].lower() if match else "value",))


def _find_generic_header(head: Sequence[str]) -> Header | None:
    """Return a header whose first two columns have common names for an id and a value."""
    header = find_header(head, MAPPING_SCHEMA) or find_header(head, [EXPLICIT_UTTERANCE_NAMES])
    if header is None or sorted(header.column_indices) not in ([0], [0, 1]):
        return None
    starts_with_id = find_named_column(header.names[:1], MAPPING_SCHEMA[0]) is not None
    return Header(header.line_index, header.separator, header.names, [0, 1] if starts_with_id else [1, 0])


def _has_audio_source(row: Sequence[str]) -> bool:
    """Return whether the value is an absolute path or a command, which Kaldi writes after a space as it is."""
    return len(row) == 2 and _AUDIO_SOURCE.fullmatch(row[1]) is not None


def _resembles_header(row: Sequence[str]) -> bool:
    """Return whether the words of `row` include two different column names, or one such as `utt`."""
    words = {word for cell in row[:HEAD_LINE_COUNT] for word in (cell, *re.split(r"[\s,;|]+", cell))}
    names = {normalise_header_name(word) for word in words if "/" not in word}
    name_count = sum(find_named_column([name], MAPPING_SCHEMA[1]) is not None for name in names)
    return name_count >= 2 or find_named_column(list(names), EXPLICIT_UTTERANCE_NAMES) is not None


def _detect_separator(head: Sequence[str]) -> str:
    """Return the separator of a list without a header. A value may contain commas, so a delimiter must follow an id."""
    lines = [line for line in head if line.strip() and not is_comment(line, WHITESPACE)]
    lines = [line for line in lines if not is_separator_directive(line)]
    if any(TAB in line.strip() for line in lines):
        return TAB
    for match in filter(None, map(_DELIMITER_AFTER_ID.match, lines)):
        if all(match[1] in line or len(line.split()) == 1 for line in lines):
            return match[1]
    return WHITESPACE


def _split_positional_rows(
    numbered_lines: Iterable[tuple[int, str]], separator: str
) -> Iterator[tuple[int, str, list[str]]]:
    allows_both_blanks = separator in (TAB, WHITESPACE)
    for line_number, line in numbered_lines:
        line_separator = separator
        if allows_both_blanks:  # Edited and merged lists have tabs in some lines and spaces in others.
            has_tab = TAB in (line if separator == TAB else line.strip())
            line_separator = TAB if has_tab else WHITESPACE
        cells = split_line(line, line_separator, 2)
        if any(cells) and not is_comment(line, line_separator):
            yield line_number, line_separator, [cell for cell in cells if cell] if allows_both_blanks else cells


def _split_named_rows(
    numbered_lines: Iterable[tuple[int, str]], header: Header, path: StrPath
) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the cells of the schema's columns. The header's last column includes any further cells."""
    column_count = len(header.names)
    for line_number, line in numbered_lines:
        cells = split_line(line, header.separator, column_count)
        if not cells or is_comment(line, header.separator):
            continue
        cells += [""] * (column_count - len(cells))
        cells[column_count - 1 :] = [TAB.join(cells[column_count - 1 :])]
        selected_cells = [cells[index] for index in header.column_indices]
        has_gap = "" in selected_cells if len(selected_cells) > 2 else not selected_cells[0]
        if has_gap:
            name = header.names[header.column_indices[selected_cells.index("")]]
            raise DataError(f"{path}, line {line_number}: the {name} cell is empty; fill it in or remove the line")
        yield line_number, header.separator, selected_cells
