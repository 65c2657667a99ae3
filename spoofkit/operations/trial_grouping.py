"""Dividing trials into the subsets of a breakdown, and into the groups that the bootstrap resamples."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.errors import DataError
from spoofkit.evaluation.bootstrap import MAX_GROUP_COUNT
from spoofkit.evaluation.speaker_inference import (
    MIN_SPEAKER_COUNT,
    IdComponent,
    find_first_varying_directory,
    find_speaker_directory,
    find_trial_speaker_component,
    has_directory,
)
from spoofkit.io.columns import Column
from spoofkit.io.file_types import has_audio_extension
from spoofkit.io.trials import Trials
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF

MAX_SUBSET_COUNT = 10_000
CROSS_SEPARATOR = ":"
"""Joins the names of crossed columns, as in `attack:codec`, and their values."""

_SAMPLED_TRIALS_PER_CLASS = 500
_UNKNOWN_SPEAKER = "-"


class Condition(NamedTuple):
    """A value of a key column.

    Attributes
    ----------
    column_name, value : str
        The column and its value.
    common_classes : tuple of int
        The classes that the value does not describe, and all of whose trials therefore meet the condition.
    """

    column_name: str
    value: str
    common_classes: tuple[int, ...]


class Subset(NamedTuple):
    """The indices `rows` of the trials that meet all of `conditions`."""

    conditions: tuple[Condition, ...]
    rows: IndexArray

    @property
    def name(self) -> str:
        """The values of the conditions, as in `A07:alaw`."""
        return CROSS_SEPARATOR.join(condition.value for condition in self.conditions)


def split_subsets(trials: Trials, classes: IndexArray, breakdown_name: str) -> Iterator[Subset]:
    """Yield a subset for each value of a column, or each combination of values of `A:B`, in natural sort order.

    As in the ASVspoof scorers, a value that describes spoofs only, such as an attack, is evaluated against all bona
    fide trials, and a value that describes bona fide speech only is evaluated against all spoofs.
    """
    column_names = [breakdown_name] if breakdown_name in trials.columns else breakdown_name.split(CROSS_SEPARATOR)
    value_count = math.prod(len(trials.get_column(name).names) for name in column_names)
    if value_count > MAX_SUBSET_COUNT:
        raise DataError(
            f"{trials.path}: the column {breakdown_name} has {value_count:,} values, which exceeds the limit of "
            f"{MAX_SUBSET_COUNT:,}; choose another column for --by"
        )
    factors = [(trials.columns[name], _list_conditions(trials.columns[name], name, classes)) for name in column_names]
    if len(column_names) == 2 and column_names[0] == column_names[1]:
        # ASVspoof 2021 PA pairs each distance of a talker with each distance of a loudspeaker, from one column.
        factors = [
            (
                column,
                {code: condition for code, condition in conditions.items() if common_class in condition.common_classes},
            )
            for (column, conditions), common_class in zip(factors, (SPOOF, POSITIVE), strict=True)
        ]
    return _cross_factors(factors, (), np.flatnonzero(classes != SPOOF), np.flatnonzero(classes == SPOOF))


def _list_conditions(column: Column, column_name: str, classes: IndexArray) -> dict[int, Condition]:
    """Return the conditions of `column` by the codes of their values, in natural sort order."""
    values = column.list_distinct()
    is_spoof = classes == SPOOF
    has_spoofs = np.bincount(column.codes[is_spoof], minlength=len(values)) > 0
    has_bonafide = np.bincount(column.codes[~is_spoof], minlength=len(values)) > 0
    has_placeholder_for_bonafide = has_bonafide.sum() == 1 and len(values) > 1
    describes_spoofs_only = has_spoofs.any() and (column_name == "attack" or has_placeholder_for_bonafide)
    has_disjoint_values = has_spoofs.any() and not (has_spoofs & has_bonafide).any()
    conditions = {}
    for code in sorted(range(len(values)), key=lambda code: _get_natural_sort_key(values[code])):
        if has_spoofs[code] and (describes_spoofs_only or has_disjoint_values):
            conditions[code] = Condition(column_name, values[code], (POSITIVE, NONTARGET))
        elif not describes_spoofs_only and (has_spoofs[code] or has_bonafide[code]):
            conditions[code] = Condition(column_name, values[code], (SPOOF,) if has_disjoint_values else ())
    return conditions


def _cross_factors(
    factors: Sequence[tuple[Column, dict[int, Condition]]],
    conditions: tuple[Condition, ...],
    bonafide_rows: IndexArray,
    spoof_rows: IndexArray,
) -> Iterator[Subset]:
    """Divide the rows that meet `conditions` by each of `factors` in turn."""
    if not factors:
        yield Subset(conditions, np.concatenate((bonafide_rows, spoof_rows)))
        return
    (column, conditions_by_code), *other_factors = factors
    bonafide_groups = _group_rows(column, bonafide_rows)
    spoof_groups = _group_rows(column, spoof_rows)
    for code, condition in conditions_by_code.items():
        yield from _cross_factors(
            other_factors,
            (*conditions, condition),
            bonafide_rows if POSITIVE in condition.common_classes else bonafide_groups[code],
            spoof_rows if SPOOF in condition.common_classes else spoof_groups[code],
        )


def _group_rows(column: Column, rows: IndexArray) -> list[IndexArray]:
    """Return, for each code of `column`, those of `rows` that have it."""
    codes = column.codes[rows].astype(np.int16)  # NumPy's stable sort is a radix sort for 16-bit integers.
    end_indices = np.cumsum(np.bincount(codes, minlength=len(column.names)))
    return np.split(rows[np.argsort(codes, kind="stable")], end_indices[:-1])


def _get_natural_sort_key(name: str) -> list[tuple[str, float]]:
    """Return a sort key that compares signed integers by value: `A2` before `A10`, and `sox-4` before `sox+1`."""
    parts = re.findall(r"(.*?)(?:([+-]?[0-9]+)|$)", name)
    return [(text, float(number) if number else -math.inf) for text, number in parts]


def assign_bootstrap_groups(trials: Trials, classes: IndexArray, seed: int) -> tuple[str, IndexArray]:
    """Return the sampling unit, and each trial's group index, shape (trial_count,).

    The unit is "speakers" if enough speakers are known, "speakers and recordings" if some utterances have no speaker,
    or else "utterances", or "trials" for a list without ids. The groups do not depend on the order of the list.
    """
    speakers = _find_speakers(trials, classes)
    if speakers is not None and MIN_SPEAKER_COUNT <= len(speakers.names) < len(trials):
        is_unknown = speakers.match_values([_UNKNOWN_SPEAKER])
        sampling_unit = "speakers" if _are_speakers_complete(trials, speakers) else "speakers and recordings"
        codes = speakers.codes
        if is_unknown.any() and "utt" in trials.columns:
            codes = np.where(is_unknown, trials.columns["utt"].codes + len(speakers.names), codes)
    elif "utt" in trials.columns:
        sampling_unit = "utterances"
        codes = trials.columns["utt"].codes
    else:
        from spoofkit.seeding import create_rng

        sampling_unit = "trials"
        codes = np.empty(len(trials), np.int32)
        codes[np.lexsort((classes, trials.scores["score"]))] = create_rng(seed, "groups").permutation(len(trials))
    return sampling_unit, (codes % MAX_GROUP_COUNT).astype(np.int32)


def _are_speakers_complete(trials: Trials, speakers: Column) -> bool:
    """Return False if any speaker is `-`, or is a recording's id, as in Kaldi's `utt2spk` and in derived copies."""
    if _UNKNOWN_SPEAKER in speakers.list_distinct():
        return False
    if "pseudospk" in trials.columns and trials.columns["pseudospk"].list_distinct() != [_UNKNOWN_SPEAKER]:
        return False
    utterances = trials.columns.get("utt")
    if trials.paired or utterances is None:
        return True
    single_utterance_rows = np.flatnonzero(np.bincount(speakers.codes)[speakers.codes] == 1).tolist()
    return all(speakers.get_text(row) != utterances.get_text(row) for row in single_utterance_rows)


def _find_speakers(trials: Trials, classes: IndexArray) -> Column | None:
    if trials.paired:
        return _find_enrolled_speakers(trials, classes)
    speakers = trials.columns.get("speaker")
    if speakers is not None and 1 < len(speakers.names) < len(trials):
        from spoofkit.io.provenance import normalise_speaker  # Only a bootstrap pays for this import.

        normalised_names = list(map(normalise_speaker, speakers.list_distinct()))
        has_variant_spellings = len(set(normalised_names)) < len(normalised_names)
        return speakers.rename_values(normalised_names) if has_variant_spellings else speakers
    utterances = trials.columns.get("utt")
    if utterances is None or not has_directory(utterances.get_text(0)):
        return None
    rows = _sample_rows(utterances, classes, (POSITIVE, NONTARGET, SPOOF))
    component = find_speaker_directory([utterances.get_text(row) for row in rows], classes[rows] == POSITIVE)
    return _extract_component(utterances, component) if component else None


def _find_enrolled_speakers(trials: Trials, classes: IndexArray) -> Column | None:
    """Return the speaker of each trial's enrolment id, which names either a speaker or a recording."""
    enrolments = trials.columns["speaker"]
    utterances = trials.columns["utt"]
    if "transmission" in trials.columns:  # ASVspoof 2021 LA appends `-codec-transmission` to each speaker id.
        return _extract_component(enrolments, IdComponent("-", 0))
    rows = _sample_rows(utterances, classes, (POSITIVE, NONTARGET))
    enrolment_ids = [enrolments.get_text(row) for row in rows]
    test_ids = [utterances.get_text(row) for row in rows]
    component = find_trial_speaker_component(enrolment_ids, test_ids, classes[rows] == POSITIVE)
    if component is None:
        component = find_first_varying_directory(enrolment_ids)
    if component:
        return _extract_component(enrolments, component)
    is_path = has_audio_extension(enrolment_ids[0]) or has_directory(enrolment_ids[0])
    are_recordings = is_path or not set(enrolment_ids).isdisjoint(test_ids)
    return None if are_recordings else enrolments


def _sample_rows(utterances: Column, classes: IndexArray, class_indices: tuple[int, ...]) -> list[int]:
    """Return some rows of each class. They are selected by the hash of the utterance id, and not by list order."""
    sampled_rows = []
    for class_index in class_indices:
        rows = np.flatnonzero(classes == class_index)
        if len(rows) > _SAMPLED_TRIALS_PER_CLASS:
            codes = utterances.codes[rows]
            rows = rows[codes <= np.partition(codes, _SAMPLED_TRIALS_PER_CLASS)[_SAMPLED_TRIALS_PER_CLASS]]
        sampled_rows += rows.tolist()
    return sampled_rows


def _extract_component(ids: Column, component: IdComponent) -> Column:
    return ids.rename_values(component.extract_values(ids.list_distinct()))
