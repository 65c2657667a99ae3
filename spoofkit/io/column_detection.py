"""Detection of the layout of a key, score file or trial list from its first block of text."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spoofkit.errors import DataError, prefix_errors
from spoofkit.io.atomic import StrPath
from spoofkit.io.column_profiles import ColumnProfile, profile_columns
from spoofkit.io.column_roles import ColumnRoles, ListRequest, ListType
from spoofkit.io.headers import (
    HEAD_LINE_COUNT,
    CellType,
    Header,
    classify_cell,
    find_header,
    find_modal_cell_count,
    find_named_column,
    is_separator_directive,
    normalise_header_name,
    split_rows,
)
from spoofkit.io.named_columns import assign_named_roles
from spoofkit.io.positional_columns import assign_positional_roles
from spoofkit.io.schemas import LABEL_NAMES, SCORE_NAMES, TRIAL_SCHEMA
from spoofkit.io.table import Layout, parse_number
from spoofkit.io.tokeniser import DELIMITERS, TAB, WHITESPACE, is_comment, split_line
from spoofkit.labels import LABELS

_SAMPLE_LINE_COUNT = 200
_MAX_QUOTED_CHARACTERS = 100
_SCORE_ROLES = ("score", "cm_score", "asv_score")
_LOGIT_PAIR = re.compile(r"\[\s*([^\s,]+)\s*,\s*([^\s,]+)\s*\]")
_EXPECTED_LAYOUTS = {
    ListType.KEY: (
        "`utt label`, a challenge's layout, or a header that names `utt` and `label`, "
        f"with labels among {', '.join(LABELS)}; for other labels, give --positive-label"
    ),
    ListType.SCORES: (
        "`utt score`, `enrol test score`, a challenge's layout, or a header that names `utt` and `score`; "
        "for another name, give --score-column"
    ),
    ListType.TRIALS: "`enrol test`, a challenge's layout, or a header that names `enrol` and `test`",
}


class UnknownLayoutError(DataError):
    """The list fits no layout of the requested type."""


@dataclass(frozen=True, kw_only=True)
class TrialLayout(Layout):
    """A layout with the `roles` of its columns and their sampled profiles, `columns`."""

    roles: ColumnRoles
    columns: Sequence[ColumnProfile]

    def get_title(self, name: str) -> str:
        """Return how a message refers to the column that is read as `name`."""
        return self.columns[self.names.index(name)].title


def detect_layout(text: str, path: StrPath, request: ListRequest) -> TrialLayout:
    """Return the layout of the list `path`, of which `text` is the first block, as the type in `request`."""
    head = _split_head(text)
    sampled_lines = _sample_lines(text, sum(map(len, head)) + len(head))
    choices = (request.choices.label_column, request.choices.score_column)
    chosen_names = [[normalise_header_name(choice)] for choice in choices if isinstance(choice, str)]
    header = find_header(head, [*TRIAL_SCHEMA, *chosen_names], allow_partial=True)
    with prefix_errors(path):
        if header is None:
            layout = _detect_headerless_layout(head, sampled_lines, request)
        else:
            layout = _detect_headed_layout(head, sampled_lines, header, request)
    if layout is not None:
        return layout
    line_index = header.line_index if header else _count_preamble_lines(head, WHITESPACE)
    if line_index == len(head):
        raise UnknownLayoutError(f"{path}: the list is empty")
    line = head[line_index].strip()[:_MAX_QUOTED_CHARACTERS]
    raise UnknownLayoutError(
        f"{path}, line {line_index + 1}: cannot identify the columns of {line!r}; "
        f"expected {_EXPECTED_LAYOUTS[request.list_type]}"
    )


def _split_head(text: str) -> list[str]:
    """Return the leading blank lines of `text` and the `HEAD_LINE_COUNT` lines after them."""
    blank_line_count = text.count("\n", 0, len(text) - len(text.lstrip(" \t\n,;")))
    return [match[1] for match in itertools.islice(re.finditer("(.*)\n", text), blank_line_count + HEAD_LINE_COUNT)]


def _sample_lines(text: str, start_offset: int) -> list[str]:
    """Return evenly spaced lines of `text[start_offset:]`, since a list is often sorted by class."""
    step = max(1, (len(text) - start_offset) // _SAMPLE_LINE_COUNT)
    line_offsets = sorted({text.rfind("\n", 0, offset) + 1 for offset in range(start_offset, len(text), step)})
    return [text[offset : text.index("\n", offset)] for offset in line_offsets]


def _detect_headed_layout(
    head: Sequence[str], sampled_lines: Sequence[str], header: Header, request: ListRequest
) -> TrialLayout | None:
    header_line = head[header.line_index]
    preamble_line_count = header.line_index + 1
    lines = [line for line in (*head[preamble_line_count:], *sampled_lines) if line != header_line]
    rows = split_rows(lines, header.separator)
    if not rows:
        raise DataError("the list has a header and no rows")
    columns = profile_columns(rows, header.names)
    roles = assign_named_roles(columns, request)
    if roles is None:
        empty_columns = [column for column in columns if column.name and not column.cells]
        has_too_few_columns = len(columns) - len(empty_columns) < 2
        empty_names = [column.name for column in empty_columns]
        is_required_column_empty = find_named_column(empty_names, (*LABEL_NAMES, *SCORE_NAMES)) is not None
        if empty_columns and (has_too_few_columns or is_required_column_empty):
            titles = " and ".join(column.title for column in empty_columns)
            raise UnknownLayoutError(f"column {titles} has no values; fill it in")
        return None
    names = [roles.names.get(column.index, "") for column in columns]
    has_free_text = names[-1] not in ("utt", "speaker", "label", *_SCORE_ROLES)
    return _create_layout(header.separator, preamble_line_count, header_line, columns, roles, has_free_text)


def _detect_headerless_layout(
    head: Sequence[str], sampled_lines: Sequence[str], request: ListRequest
) -> TrialLayout | None:
    for separator in _list_separators([*head, *sampled_lines]):
        preamble_line_count = _count_preamble_lines(head, separator)
        rows = split_rows([*head[preamble_line_count:], *sampled_lines], separator)
        if not rows:
            continue
        column_count = find_modal_cell_count(rows)
        columns = profile_columns(rows, [""] * column_count)
        roles = assign_positional_roles([column for column in columns if column.cells], request)
        if roles is None or (separator == TAB and _has_spaces_as_separators(columns, roles, request)):
            continue
        # In `utt label attack`, the attack may be absent or consist of several words.
        leading_names = list(roles.names.values())[:2]
        has_free_text = request.list_type is not ListType.SCORES and leading_names == ["utt", "label"]
        if has_free_text:
            attack_index = list(roles.names)[1] + 1
            roles.names = {index: name for index, name in roles.names.items() if index < attack_index}
            roles.names[attack_index] = "attack"
            columns = profile_columns(rows, [""] * (attack_index + 1))
        return _create_layout(separator, preamble_line_count, None, columns, roles, has_free_text)
    return None


def _list_separators(lines: Sequence[str]) -> Iterator[str]:
    """Yield the separators that occur in most of `lines`, in the order in which they are tried."""
    lines = [line.strip() for line in lines if line.strip(" \t,;") and not is_comment(line, WHITESPACE)]
    delimiters = [mark for mark in DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines)]
    word_counts = {len(split_line(line, WHITESPACE)) for line in lines}
    has_spaces = any(WHITESPACE in line for line in lines)
    is_tab_aligned = len(word_counts) == 1 and not has_spaces and any(2 * TAB in line for line in lines)
    if TAB in delimiters and not is_tab_aligned:
        yield TAB
    # A decimal comma never borders a space, and it leaves every line with a space as well.
    has_padded_delimiter = any(re.search(r"[,;|]\s|\s[,;|]", line) for line in lines)
    punctuation = [mark for mark in delimiters if mark != TAB]
    if has_padded_delimiter or 1 in word_counts:
        yield from [*punctuation, WHITESPACE]
    else:
        yield from [WHITESPACE, *punctuation]


def _count_preamble_lines(head: Sequence[str], separator: str) -> int:
    """Return the number of blank lines, comments and separator directives before the first row."""
    last_row_types = [classify_cell(cell) for row in split_rows(head, separator)[-1:] for cell in row]

    def is_preamble(line: str) -> bool:
        cells = split_line(line, separator)
        is_unlike_rows = [classify_cell(cell) is CellType.TEXT for cell in cells[1:]] != [
            cell_type is CellType.TEXT for cell_type in last_row_types[1:]
        ]
        is_remark = is_comment(line, separator) or (line.startswith("#") and is_unlike_rows)
        return not cells or is_remark or is_separator_directive(line)

    return sum(1 for _ in itertools.takewhile(is_preamble, head))


def _has_spaces_as_separators(columns: Sequence[ColumnProfile], roles: ColumnRoles, request: ListRequest) -> bool:
    """Return whether the tab-separated id is several columns, as in the output of `paste trials scores`."""
    column_by_name = {name: columns[index] for index, name in roles.names.items()}
    if "utt" not in column_by_name:
        return False
    id_words = [cell.split() for cell in column_by_name["utt"].cells]
    word_counts = set(map(len, id_words))
    if len(word_counts) > 1 or word_counts == {1}:
        return False
    label_column = column_by_name.get("label")
    if label_column is None and min(word_counts) > 2:
        has_label_word = (any(classify_cell(word) is CellType.LABEL for word in words) for words in id_words)
        if all(has_label_word):
            return True
    expects_pairs = request.paired or (label_column is not None and label_column.has_speaker_labels)
    return expects_pairs and "speaker" not in column_by_name


def _create_layout(
    separator: str,
    preamble_line_count: int,
    header_line: str | None,
    columns: Sequence[ColumnProfile],
    roles: ColumnRoles,
    has_free_text: bool,
) -> TrialLayout:
    return TrialLayout(
        separator=separator,
        names=[roles.names.get(column.index, "") for column in columns],
        preamble_line_count=preamble_line_count,
        header_line=header_line,
        required_names=("utt", "label", "score"),
        numeric_names=_SCORE_ROLES,
        has_free_text=has_free_text,
        parse_cell=_parse_logit_pair if roles.has_logit_pairs else parse_number,
        roles=roles,
        columns=columns,
    )


def _parse_logit_pair(cell: str) -> float | None:
    """Return the log-odds of bona fide speech from `[spoof_logit, bonafide_logit]`; it ranks as the softmax does."""
    match = _LOGIT_PAIR.fullmatch(cell)
    if match is None:
        return None
    spoof_logit, bonafide_logit = map(parse_number, match.groups())
    return None if spoof_logit is None or bonafide_logit is None else bonafide_logit - spoof_logit
