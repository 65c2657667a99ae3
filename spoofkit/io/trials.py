"""Reading and writing keys, score files and trial lists. This module also exports their type and their joins."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.column_detection import detect_layout
from spoofkit.io.column_profiles import ColumnChoices
from spoofkit.io.column_roles import ListRequest, ListType
from spoofkit.io.columns import Column
from spoofkit.io.mappings import find_list_file
from spoofkit.io.table import Layout, read_table
from spoofkit.io.text import BLOCK_CHARACTERS
from spoofkit.io.tokeniser import EMPTY_CELL, TAB, WHITESPACE, choose_separator, quote_cell
from spoofkit.io.trial_joins import join_scores, match_rows
from spoofkit.io.trial_labels import has_speaker_labels, resolve_labels
from spoofkit.io.trial_table import MAX_EXAMPLE_ROWS, Trials, check_two_classes, check_unique_ids

__all__ = [
    "ColumnChoices",
    "Trials",
    "are_columns_equal",
    "check_two_classes",
    "join_scores",
    "match_rows",
    "read_key",
    "read_labels",
    "read_scores",
    "read_trial_list",
    "write_scores",
]

_ROWS_PER_WRITE = 1 << 16
_TWO_COLUMN_LAYOUT = Layout(separator=WHITESPACE, names=("utt", "value"), required_names=("utt", "value"))


def read_key(
    path: StrPath,
    choices: ColumnChoices | None = None,
    allow_repeated_ids: bool = False,
    select_columns: Callable[[list[str]], Iterable[str]] = list,
) -> Trials:
    """Read a list of labels, with `choices` resolving any ambiguity.

    `path` may be a data directory. Its `utt2label` is then the key, and the other `utt2*` lists beside a `utt2label`
    become columns; `select_columns` takes their names and returns those to read. An id that repeats is an error, unless
    `allow_repeated_ids` is true.
    """
    if os.path.isdir(path):
        directory = path
        path = find_list_file(directory, "utt2label")
        if not os.path.exists(path):
            raise DataError(f"{directory}: has no utt2label; add one with `utt label` lines, or give a key file")
    key = _read_trials(path, ListRequest(ListType.KEY, choices or ColumnChoices()), allow_repeated_ids)
    if os.path.basename(path).removesuffix(".gz") == "utt2label":
        from spoofkit.io.datadir import list_column_names

        directory = os.path.dirname(path) or "."
        list_names = {
            "speaker" if name == "spk" else name: name for name in list_column_names(directory) if name != "label"
        }
        for name in select_columns(list(list_names)):
            key.columns[name] = _read_aligned_column(directory, list_names[name], key.columns["utt"])
    return key


def are_columns_equal(first: Column, second: Column) -> bool:
    """Return whether two columns have the same values in the same rows."""
    return np.array_equal(first.codes, second.codes) and np.array_equal(first.names, second.names)


def _read_aligned_column(directory: StrPath, column_name: str, utterances: Column) -> Column:
    """Return the value of each of `utterances` in the list `utt2COLUMN_NAME` of `directory`, or `-` if it has none.

    A list of two words per line, in the order of `utterances`, is read into arrays, at a tenth of the cost of a dict.
    """
    from spoofkit.io.datadir import read_column

    with suppress(DataError):
        table = read_table(find_list_file(directory, f"utt2{column_name}"), lambda _block: _TWO_COLUMN_LAYOUT)
        if are_columns_equal(table.text_columns["utt"], utterances):
            return table.text_columns["value"]
    mapping = read_column(directory, column_name)
    return Column.from_text(mapping.get(utterance_id, EMPTY_CELL) for utterance_id in utterances.list_texts())


def read_labels(
    path: StrPath,
    utterance_ids: Sequence[str],
    key_path: StrPath,
    allow_extra_rows: bool = False,
    choices: ColumnChoices | None = None,
) -> Trials:
    """Return the row of a key for each utterance.

    Parameters
    ----------
    path
        The origin of the utterances, which messages name.
    utterance_ids
        The utterances, in the order of the result. Each must be in the key.
    key_path, choices
        The arguments of `read_key`.
    allow_extra_rows
        Whether to omit the warning that counts the unused rows of the key.
    """
    utterances = Trials(path, {"utt": Column.from_text(utterance_ids)}, np.arange(1, len(utterance_ids) + 1), False)
    key = read_key(key_path, choices)
    return key.select_rows(match_rows(utterances, key, "label", allow_extra_rows))


def read_trial_list(path: StrPath) -> Trials:
    """Read a list of verification trials, which need not have labels."""
    trials = _read_trials(path, ListRequest(ListType.TRIALS, paired=True))
    if not trials.paired:
        raise DataError(f"{path}: names utterances, not trials; give `enrol test` lines, with or without a label")
    return trials


def read_scores(
    path: StrPath, paired: bool = False, choices: ColumnChoices | None = None, allow_repeated_ids: bool = False
) -> Trials:
    """Read a score file, with `choices` resolving any ambiguity. `paired` says that verification trials are expected.

    Labels that cannot be interpreted are not an error here, since a key may replace them; see `Trials.label_error`.
    An id that repeats is an error, unless `allow_repeated_ids` is true.
    """
    trials = _read_trials(path, ListRequest(ListType.SCORES, choices or ColumnChoices(), paired), allow_repeated_ids)
    for values in trials.scores.values():
        invalid_rows = np.flatnonzero(~np.isfinite(values))
        if len(invalid_rows):
            examples = [
                f"{trials.format_id(row)} (line {trials.lines[row]})" for row in invalid_rows[:MAX_EXAMPLE_ROWS]
            ]
            raise DataError(
                f"{path}: NaN or infinity in {format_count(len(invalid_rows), 'score')}: "
                f"{format_truncated_list(examples, len(invalid_rows))}; score them again"
            )
    return trials


def write_scores(path: StrPath, id_columns: Sequence[Column], scores: FloatArray) -> None:
    """Write `utt score` lines for one of `id_columns`, or `enrol test score` lines for two, at full precision.

    A header is written only if `read_scores` would otherwise take the ids for labels or scores.
    """
    separator = choose_separator(name for column in id_columns for name in column.list_distinct())
    names = ["speaker", "utt", "score"][-len(id_columns) - 1 :]
    with create_text_file(path) as stream:
        for index, text in enumerate(_format_score_lines(id_columns, scores, separator)):
            if index == 0 and not _is_detected_as(text, names, separator):
                stream.write(separator.join(names) + "\n")
            stream.write(text)


def _format_score_lines(id_columns: Sequence[Column], scores: FloatArray, separator: str) -> Iterator[str]:
    """Yield the text of each `_ROWS_PER_WRITE` rows."""
    format_cell = quote_cell if separator == TAB else str
    cells_by_code = [np.array(list(map(format_cell, column.list_distinct())), object) for column in id_columns]
    for start in range(0, len(scores), _ROWS_PER_WRITE):
        rows = slice(start, start + _ROWS_PER_WRITE)
        id_cells = [cells[column.codes[rows]] for cells, column in zip(cells_by_code, id_columns, strict=True)]
        score_cells = map(repr, scores[rows].tolist())
        yield "\n".join(map(separator.join, zip(*id_cells, score_cells, strict=True))) + "\n"


def _is_detected_as(text: str, names: Sequence[str], separator: str) -> bool:
    """Return whether the score lines `text` are read from their first line on with `separator`, as columns `names`."""
    first_block = text[: text.find("\n", BLOCK_CHARACTERS) + 1] or text
    try:
        layout = detect_layout(first_block, "", ListRequest(ListType.SCORES))
    except DataError:
        return False
    return layout.names == names and layout.separator == separator and layout.preamble_line_count == 0


def _read_trials(path: StrPath, request: ListRequest, allow_repeated_ids: bool = False) -> Trials:
    table = read_table(path, partial(detect_layout, path=path, request=request))
    columns = table.text_columns
    trials = Trials(path, columns, table.line_numbers, False, scores=table.numeric_columns)
    try:
        if table.layout.roles.label_error:
            raise DataError(f"{path}: {table.layout.roles.label_error}")
        if "label" in columns:
            columns["label"], trials.classes = resolve_labels(trials, table.layout, request.choices)
    except DataError as error:
        if request.list_type is ListType.KEY:
            raise
        trials.label_error = str(error)
        columns.pop("label", None)
    may_be_trials = "label" not in columns or has_speaker_labels(columns["label"])
    trials.paired = may_be_trials and "speaker" in columns and "utt" in columns
    if "attack" in columns and columns["attack"].names.tolist() == [EMPTY_CELL.encode()]:
        del columns["attack"]
    if not allow_repeated_ids:
        check_unique_ids(trials, trials.id_names, "keep one")
    return trials
