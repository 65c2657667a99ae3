"""Conversion of a list's label column to classes."""

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.column_detection import TrialLayout
from spoofkit.io.column_profiles import ColumnChoices, format_ambiguity
from spoofkit.io.column_roles import COUNTERMEASURE_FLAG_LABELS, VERIFICATION_FLAG_LABELS
from spoofkit.io.columns import Column
from spoofkit.io.headers import find_named_column
from spoofkit.io.schemas import FLAG_COLUMN_NAMES, FLAG_VALUES, PREDICTION_NAME
from spoofkit.io.trial_table import MAX_EXAMPLE_ROWS, Trials
from spoofkit.labels import LABELS, POSITIVE, SPEAKER_LABELS, normalise_label

_UNKNOWN_CLASS = -1


def resolve_labels(trials: Trials, layout: TrialLayout, choices: ColumnChoices) -> tuple[Column, IndexArray]:
    """Return the `label` column of `trials` as label words, and the class of each row, shape (row_count,).

    It is a `DataError` if a label is unknown, if Boolean labels have no stated meaning, or if another column of labels
    contradicts this one and `choices` does not select between them.
    """
    if choices.label_column is None:
        _check_no_rival_flags(trials, layout)
    labels = _translate_labels(trials, layout, choices.positive_label)
    classes = _compute_classes(labels)
    unknown_rows = np.flatnonzero(classes == _UNKNOWN_CLASS)
    if len(unknown_rows):
        examples = [f"{labels.get_text(row)!r} (line {trials.lines[row]})" for row in unknown_rows[:MAX_EXAMPLE_ROWS]]
        raise DataError(
            f"{trials.path}: unknown label {format_truncated_list(examples, len(unknown_rows))}; "
            f"use {', '.join(LABELS)}, or give --positive-label"
        )
    if choices.label_column is None:
        _check_no_rival_column(trials, layout, labels, classes)
    return labels, classes


def has_speaker_labels(labels: Column) -> bool:
    """Return whether the column `labels` has a word such as `target`."""
    return any(normalise_label(name) in SPEAKER_LABELS for name in labels.list_distinct())


def _compute_classes(labels: Column) -> IndexArray:
    class_by_code = [LABELS.get(normalise_label(name), _UNKNOWN_CLASS) for name in labels.list_distinct()]
    return np.array(class_by_code, np.int8)[labels.codes]


def _translate_labels(trials: Trials, layout: TrialLayout, positive_label: str | None) -> Column:
    """Return the label column with Boolean or user-defined values replaced by label words."""
    labels = trials.columns["label"]
    values = [name.lower() for name in labels.list_distinct()]
    if all(normalise_label(value) in LABELS for value in values):
        return labels
    flag_labels = layout.roles.flag_labels
    if positive_label is not None:
        words = VERIFICATION_FLAG_LABELS if layout.roles.names_trials else COUNTERMEASURE_FLAG_LABELS
        return _apply_positive_label(trials, str(positive_label).lower(), words)
    if flag_labels is not None:
        true_label, false_label = flag_labels
        word_by_value = {value: true_label if flag else false_label for value, flag in FLAG_VALUES.items()}
        return labels.rename_values([word_by_value.get(value, value) for value in values])
    if FLAG_VALUES.keys() >= set(values):
        raise DataError(
            f"{trials.path}: column {layout.get_title('label')} has the labels {' and '.join(sorted(values))}, whose "
            "meaning differs between corpora; give the value that means bona fide or target with --positive-label, "
            "or add a header that names the column is_real, is_fake or is_target"
        )
    return labels


def _apply_positive_label(trials: Trials, positive_label: str, words: tuple[str, str]) -> Column:
    """Return the labels with `positive_label` as `words[0]` and the one other unknown value as `words[1]`."""
    labels = trials.columns["label"]
    values = [name.lower() for name in labels.list_distinct()]
    if positive_label in FLAG_VALUES and positive_label not in values:  # pandas may write the label 1 as `1.0`.
        spellings = (value for value in values if FLAG_VALUES.get(value) == FLAG_VALUES[positive_label])
        positive_label = next(spellings, positive_label)
    unknown_values = {value for value in values if normalise_label(value) not in LABELS} - {positive_label}
    is_negative_word = LABELS.get(normalise_label(positive_label), POSITIVE) != POSITIVE
    if positive_label not in values or len(unknown_values) > 1 or is_negative_word:
        raise DataError(
            f"{trials.path}: --positive-label {positive_label} must be the bona fide or target one of two labels, "
            f"but the labels are {format_truncated_list(sorted(set(values)))}"
        )
    word_by_value = {positive_label: words[0], **dict.fromkeys(unknown_values, words[1])}
    return labels.rename_values([word_by_value.get(value, value) for value in values])


def _check_no_rival_column(trials: Trials, layout: TrialLayout, labels: Column, classes: IndexArray) -> None:
    """Raise a `DataError` if another column has only label words of the same task, and assigns other classes."""
    has_header = layout.header_line is not None
    for name, column in trials.columns.items():
        has_other_role = name in ("label", "utt", "speaker") or (name == "attack" and has_header)
        if has_other_role or PREDICTION_NAME.search(name) or not 1 < len(column.names) <= len(LABELS):
            continue
        rival_classes = _compute_classes(column)
        is_label_column = rival_classes.min() == POSITIVE and rival_classes.max() > POSITIVE
        is_same_task = has_speaker_labels(column) == has_speaker_labels(labels)
        if is_label_column and is_same_task and not np.array_equal(rival_classes, classes):
            raise _create_rival_error(trials, layout, name)


def _check_no_rival_flags(trials: Trials, layout: TrialLayout) -> None:
    """Raise a `DataError` if a Boolean column is named like a label, and differs between rows with the same label."""
    label_codes = trials.columns["label"].codes
    for name, profile in zip(layout.names, layout.columns, strict=True):
        is_other_column = name != "label" and name in trials.columns
        if not is_other_column or not profile.is_flag or find_named_column([profile.name], FLAG_COLUMN_NAMES) is None:
            continue
        column = trials.columns[name]
        flags = np.array([FLAG_VALUES.get(value.lower(), False) for value in column.list_distinct()])[column.codes]
        if np.isin(label_codes[flags], label_codes[~flags]).any():
            raise _create_rival_error(trials, layout, name)


def _create_rival_error(trials: Trials, layout: TrialLayout, rival_name: str) -> DataError:
    titles = [layout.get_title(name) for name in layout.names if name in ("label", rival_name)]
    return DataError(f"{trials.path}: {format_ambiguity(titles, 'label')}")
