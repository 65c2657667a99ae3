"""Selecting what counts in a list: the official subset, a subsystem's scores, and trials that were not skipped."""

import os
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.columns import Column
from spoofkit.io.text import read_numbered_lines
from spoofkit.io.trials import ColumnChoices, Trials, match_rows

type RowFilter = Mapping[str, Sequence[str]]
"""The values that a trial may have, by key column."""

SUBSET_COLUMN = "subset"
OFFICIAL_SUBSET = "eval"

_UNOFFICIAL_SUBSET_PREFIXES = ("progress", "hidden")


def get_score_file_choices(choices: ColumnChoices, has_key: bool) -> ColumnChoices:
    """Return the `choices` that apply to a score file. If there is a key, those about labels describe the key."""
    return ColumnChoices(score_column=choices.score_column) if has_key else choices


def get_subsystem_scores(trials: Trials, column_name: str) -> FloatArray:
    """Return the column "asv_score" or "cm_score" of an ASVspoof 5 track 2 file, or else the file's only scores."""
    return trials.scores.get(column_name, trials.scores["score"])


def find_official_subset(key: Trials, explicit_columns: Collection[str]) -> str | None:
    """Return the subset to select by default, if `key` holds several subsets of ASVspoof 2021.

    There is no default if the subset column is among `explicit_columns`, by which the user filters or breaks down.

    Raises
    ------
    DataError
        If `key` holds several of those subsets but not the official one.
    """
    if SUBSET_COLUMN in explicit_columns or SUBSET_COLUMN not in key.columns:
        return None
    subset_names = sorted(key.columns[SUBSET_COLUMN].list_distinct())
    unofficial_names = [name for name in subset_names if name.startswith(_UNOFFICIAL_SUBSET_PREFIXES)]
    if unofficial_names and OFFICIAL_SUBSET in subset_names:
        return OFFICIAL_SUBSET
    if len(unofficial_names) > 1:
        raise DataError(
            f"{key.path}: holds the subsets {', '.join(subset_names)}, which ASVspoof 2021 scores separately; "
            f"select one with --where {SUBSET_COLUMN}=NAME"
        )
    return None


def read_skip_reasons(scores_path: StrPath) -> dict[str, str]:
    """Return the reason by utterance id from the list that `--skip-bad` wrote beside a score file, if there is one."""
    list_path = f"{os.path.normpath(scores_path)}.skipped"
    if not os.path.isfile(list_path):
        return {}
    entries = (line.partition("\t") for _, line in read_numbered_lines(list_path))
    return {utterance_id: reason for utterance_id, _, reason in entries}


def remove_skipped_trials(trials: Trials, scores: Trials, skip_reasons: Mapping[str, str] | None = None) -> Trials:
    """Return `trials` without those that lack a row in `scores` because `--skip-bad` skipped their test utterance.

    A trial that lacks a score for any other reason stays, so that joining it to `scores` raises an error.
    `skip_reasons` has the skipped utterance ids as keys; by default it is read from beside `scores`.
    """
    skipped_ids = list(read_skip_reasons(scores.path) if skip_reasons is None else skip_reasons)
    if not skipped_ids:
        return trials
    unscored_rows = np.flatnonzero(match_rows(trials, scores, allow_extra_rows=True, allow_missing=True) < 0)
    if not len(unscored_rows):
        return trials
    skip_list = Trials(scores.path, {"utt": Column.from_text(skipped_ids)}, np.arange(len(skipped_ids)) + 1, False)
    try:
        list_rows = match_rows(trials.select_rows(unscored_rows), skip_list, allow_extra_rows=True, allow_missing=True)
    except DataError:  # The list names none of the unscored trials.
        return trials
    return trials.select_rows(np.delete(np.arange(len(trials)), unscored_rows[list_rows >= 0]))
