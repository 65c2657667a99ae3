"""Calibrating a detector on scored copies of recordings that did not train it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.errors import DataError
from spoofkit.numerics.calibration import fit_calibration
from spoofkit.transforms.detector_copies import CODED_COPIES, DEGRADED_COPIES, UNALTERED_COPIES
from spoofkit.verdicts.abstention import AbstentionRule
from spoofkit.verdicts.windowed.band_classifiers import BandOutput
from spoofkit.verdicts.windowed.conditions import Condition, ConditionCalibration, select_calibration

MIN_COPIES_PER_CLASS = 10
# The highest fractions of bona fide and of synthetic copies that the thresholds may give a wrong verdict.
_MAX_UNALTERED_ERROR_RATES = (0.008, 0.032)
_MAX_DEGRADED_ERROR_RATES = (0.015, 0.065)  # a single treatment can triple the false alarms of the mixture
_MIN_THRESHOLD_MAGNITUDE = math.log(2.5)
_THRESHOLD_MARGIN = 1e-6  # at a bound, the ranked LLR of `score` then falls on the same side as that of `check`
_NO_NEUTRAL_BAND = AbstentionRule(0, 0, None, None)
_MAX_LLR_MAGNITUDE = math.log(500)  # a few dozen sources cannot support more, however many recordings they have


class ScoredCopy(NamedTuple):
    """The copy `name` of a recording: the `window_scores` of its speech, and the mean `summary` of those windows."""

    name: str
    quality: SignalQuality
    window_scores: FloatArray
    summary: FloatArray

    @classmethod
    def from_output(cls, name: str, quality: SignalQuality, output: BandOutput) -> Self:
        """Keep the windows of speech in the classifier's `output`, as `score_speech` does."""
        if not output.is_speech.any():
            return cls(name, quality._replace(has_speech=False), np.zeros(0), np.zeros(0))
        quality = quality._replace(seconds=quality.seconds * float(output.is_speech.mean()))
        speech_output = output.select_windows(output.is_speech)
        return cls(name, quality, speech_output.get_scores(quality), speech_output.summaries.mean(axis=0))

    @property
    def score(self) -> float:
        """The mean of `window_scores`; 0 without any."""
        return float(self.window_scores.mean()) if len(self.window_scores) else 0.0


class LabelledRecording(NamedTuple):
    """A recording's label and its scored `copies`.

    Attributes
    ----------
    source_index : int
        Its group of related recordings, which is left out and resampled as a whole.
    fold : int
        Its cross-validation fold.
    kind : str
        The kind of fake; empty if it is bona fide or of unknown kind.
    is_fittable : bool
        False if its terms allow measurements only.
    """

    utterance_id: str
    is_bonafide: bool
    source_index: int
    fold: int
    kind: str
    is_fittable: bool
    copies: Sequence[ScoredCopy]


@dataclass(frozen=True)
class CopyTable:
    """The copies of `LabelledRecording`s, with one row for each in every attribute."""

    copies: Sequence[ScoredCopy]
    recordings: Sequence[LabelledRecording]
    conditions: Sequence[Condition]
    scores: FloatArray
    is_bonafide: BoolArray
    source_indices: IndexArray
    folds: IndexArray
    is_fittable: BoolArray

    @classmethod
    def from_recordings(cls, recordings: Sequence[LabelledRecording]) -> Self:
        """Flatten `recordings`."""
        row_recordings = [recording for recording in recordings for _ in recording.copies]
        copies = [copy for recording in recordings for copy in recording.copies]
        return cls(
            copies=copies,
            recordings=row_recordings,
            conditions=[Condition.from_quality(copy.quality) for copy in copies],
            scores=np.array([[copy.score] for copy in copies]),
            is_bonafide=np.array([recording.is_bonafide for recording in row_recordings]),
            source_indices=np.array([recording.source_index for recording in row_recordings]),
            folds=np.array([recording.fold for recording in row_recordings]),
            is_fittable=np.array([recording.is_fittable for recording in row_recordings]),
        )

    def match_copies(self, *names: str) -> BoolArray:
        """Return whether each row is a copy with one of `names`."""
        return np.array([copy.name in names for copy in self.copies])

    def match_condition(self, condition: Condition) -> BoolArray:
        """Return whether each row is in `condition`."""
        return np.array([row_condition == condition for row_condition in self.conditions])

    def keep_first_copies(self, is_selected: BoolArray) -> BoolArray:
        """Return `is_selected` with only the first selected copy of each recording, so that none counts twice."""
        first_rows = {id(self.recordings[row]): row for row in np.flatnonzero(is_selected)[::-1].tolist()}
        return np.isin(np.arange(len(is_selected)), list(first_rows.values()))

    def has_both_classes(self, is_selected: BoolArray) -> bool:
        """Return whether the selected rows include `MIN_COPIES_PER_CLASS` of each class."""
        return bool(np.bincount(self.is_bonafide[is_selected], minlength=2).min() >= MIN_COPIES_PER_CLASS)


def fit_conditions(table: CopyTable, is_fitted: BoolArray) -> list[ConditionCalibration]:
    """Return a calibration and a neutral band for each condition, from the rows of `table` that are `is_fitted`.

    Raises
    ------
    DataError
        If no condition has enough copies of both classes.
    """
    is_fitted = is_fitted & table.match_copies(*UNALTERED_COPIES, *DEGRADED_COPIES, *CODED_COPIES)
    calibrations = []
    for condition in sorted(set(table.conditions)):
        is_selected = is_fitted & table.match_condition(condition)
        if table.has_both_classes(is_selected):
            calibration = fit_calibration(table.scores[is_selected], table.is_bonafide[is_selected])
            min_llr = max(calibration.min_llr, -_MAX_LLR_MAGNITUDE)
            max_llr = min(calibration.max_llr, _MAX_LLR_MAGNITUDE)
            calibration = replace(calibration, min_llr=min_llr, max_llr=max_llr)
            calibrations.append(ConditionCalibration(condition, calibration, _NO_NEUTRAL_BAND))
    if not calibrations:
        raise DataError(
            f"calibration needs at least {2 * MIN_COPIES_PER_CLASS} recordings of each class with speech of similar "
            "duration and bandwidth, and hundreds are better"
        )

    llrs, _ = apply_conditions(table, calibrations)
    is_narrowband = np.array([condition.is_narrowband for condition in table.conditions])
    rules = {band: _fit_neutral_band(table, llrs, is_fitted & (is_narrowband == band), band) for band in (False, True)}
    return [replace(entry, rule=rules[entry.condition.is_narrowband]) for entry in calibrations]


def apply_conditions(table: CopyTable, calibrations: Sequence[ConditionCalibration]) -> tuple[FloatArray, BoolArray]:
    """Return the LLR of each row of `table` by the calibration of its condition, and whether that is neutral."""
    llrs = np.zeros(len(table.scores))
    is_neutral = np.zeros(len(table.scores), bool)
    for condition in set(table.conditions):
        is_selected = table.match_condition(condition)
        entry = select_calibration(calibrations, condition)
        llrs[is_selected] = entry.calibration.compute_ranked_llrs(table.scores[is_selected])
        is_neutral[is_selected] = entry.rule.find_neutral_llrs(llrs[is_selected])
    return llrs, is_neutral


def _fit_neutral_band(table: CopyTable, llrs: FloatArray, is_fitted: BoolArray, is_narrowband: bool) -> AbstentionRule:
    """Return the narrowest band, from a ratio of 2.5 outwards, that keeps each kind of copy within its error rates.

    The telephone band is itself a degradation, so its copies are pooled, and have the rates of degraded ones.
    """
    limits = [(is_fitted, _MAX_DEGRADED_ERROR_RATES)]
    if not is_narrowband:
        limits = [(table.match_copies(name), _MAX_UNALTERED_ERROR_RATES) for name in UNALTERED_COPIES]
        limits += [(table.match_copies(name), _MAX_DEGRADED_ERROR_RATES) for name in (*DEGRADED_COPIES, *CODED_COPIES)]
    negative_threshold = -_MIN_THRESHOLD_MAGNITUDE
    positive_threshold = _MIN_THRESHOLD_MAGNITUDE
    for is_member, (max_false_alarm_rate, max_miss_rate) in limits:
        is_selected = is_fitted & is_member
        if table.has_both_classes(is_selected):
            low_llr = np.quantile(llrs[is_selected & table.is_bonafide], max_false_alarm_rate)
            high_llr = np.quantile(llrs[is_selected & ~table.is_bonafide], 1 - max_miss_rate)
            negative_threshold = min(negative_threshold, float(low_llr) - _THRESHOLD_MARGIN)
            positive_threshold = max(positive_threshold, float(high_llr) + _THRESHOLD_MARGIN)
    return AbstentionRule(negative_threshold, positive_threshold, None, None)
