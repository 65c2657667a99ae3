"""Lists with a row per time range: `utt start end value`, or RTTM."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.headers import HEAD_LINE_COUNT, find_header
from spoofkit.io.schemas import LABEL_NAMES, SCORE_NAMES, UTTERANCE_NAMES
from spoofkit.io.table import Layout, Table, parse_number, read_table
from spoofkit.io.tokeniser import TAB, WHITESPACE, is_comment, split_line

_TIME_SCHEMA = (("start", "start_time", "begin", "onset"), ("end", "end_time", "stop", "offset"))
_VALUE_NAMES = {"label": LABEL_NAMES, "score": SCORE_NAMES}
_RTTM_NAMES = ("", "utt", "", "start", "duration", "", "", "label", "", "")
_NUMERIC_NAMES = ("start", "end", "duration", "score")


def read_timed_table(path: StrPath, value_name: str, remedy: str) -> Table[Layout]:
    """Return the columns `utt`, `start`, `end` and `value_name`, which is `label` or `score`. Times are in seconds.

    `remedy` ends the message for a file that has another layout.
    """
    table = read_table(path, partial(_detect_layout, path=path, value_name=value_name, remedy=remedy))
    numbers = table.numeric_columns
    if "duration" in numbers:
        numbers["end"] = numbers["start"] + numbers.pop("duration")
    is_valid = (numbers["start"] >= 0) & (numbers["start"] <= numbers["end"])
    is_valid &= np.logical_and.reduce([np.isfinite(values) for values in numbers.values()])
    if not is_valid.all():
        location = f"{path}, line {table.line_numbers[is_valid.argmin()]}"
        raise DataError(f"{location}: expected finite numbers with 0 <= start <= end; {remedy}")
    return table


def _detect_layout(block: str, path: StrPath, value_name: str, remedy: str) -> Layout:
    lines = block.split("\n", HEAD_LINE_COUNT)[:-1]
    roles = ("utt", "start", "end", value_name)
    header = find_header(lines, (UTTERANCE_NAMES, *_TIME_SCHEMA, _VALUE_NAMES[value_name]))
    if header:
        role_by_index = dict(zip(header.column_indices, roles, strict=True))
        names = [role_by_index.get(index, "") for index in range(len(header.names))]
        return _create_layout(header.separator, names, header.line_index + 1, lines[header.line_index])
    first_line = next((line for line in lines if line.strip() and not is_comment(line, WHITESPACE)), "")
    if value_name == "label" and first_line.startswith("SPEAKER ") and len(first_line.split()) == len(_RTTM_NAMES):
        return _create_layout(WHITESPACE, _RTTM_NAMES)
    for separator in (TAB, ";", WHITESPACE, ","):
        cells = split_line(first_line, separator)
        if len(cells) == len(roles) and None not in map(parse_number, cells[1:3]):
            return _create_layout(separator, roles)
    raise DataError(f"{path}: expected `utt start end {value_name}` lines, found {first_line[:80]!r}; {remedy}")


def _create_layout(
    separator: str, names: Sequence[str], preamble_line_count: int = 0, header_line: str | None = None
) -> Layout:
    return Layout(
        separator=separator,
        names=names,
        preamble_line_count=preamble_line_count,
        header_line=header_line,
        required_names=list(filter(None, names)),
        numeric_names=_NUMERIC_NAMES,
    )
