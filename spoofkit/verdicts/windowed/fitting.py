"""Assembling a windowed system from a classifier and the scores of recordings that did not train it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.models.base import ModelMetadata
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.numerics.calibration import fit_calibration
from spoofkit.numerics.outlier_detection import OutlierDetector, fit_outlier_detector
from spoofkit.transforms.detector_copies import DEGRADED_COPIES, UNALTERED, UNALTERED_COPIES
from spoofkit.verdicts.abstention import AbstentionRule
from spoofkit.verdicts.error_rates import DataRole, ErrorCounts, ErrorRates
from spoofkit.verdicts.timeline import WindowCalibration
from spoofkit.verdicts.validated_ranges import ValidatedRanges
from spoofkit.verdicts.windowed.band_classifiers import BandClassifiers
from spoofkit.verdicts.windowed.calibration import CopyTable, LabelledRecording, fit_conditions
from spoofkit.verdicts.windowed.conditions import MIN_WIDEBAND_HZ, Condition, ConditionCalibration
from spoofkit.verdicts.windowed.speech_scores import MIN_SPEECH_SECONDS
from spoofkit.verdicts.windowed.system import WindowedSystem
from spoofkit.verdicts.windowed.validation import CrossValidation

log = logging.getLogger(__name__)

_MAX_SECONDS = 24 * 3600
_MIN_NARROWBAND_HZ = 2000  # the measure is relative to the spectral peak, so a muffled call has less than 3.4 kHz
_MAX_BANDWIDTH_HZ = 8000
_MIN_SNR_DB = 12  # the babble of a crowd has less, and 0.1 % of the field set
_MIN_OUTLIER_REFERENCES = 500
_MAX_OUTLIER_REFERENCES = 4000
_OUTLIER_QUANTILE = 0.995
_WINDOW_FALSE_ALARM_RATE = 0.01
_MAX_WINDOW_THRESHOLD = -math.log(10)
_MIN_WINDOWS_FOR_DEVIATION = 3
_DEFAULT_WINDOW_DEVIATION = 1.0


def fit_windowed_system(
    metadata: ModelMetadata,
    encoder: PinnedEncoder,
    classifier: BandClassifiers,
    recordings: Sequence[LabelledRecording],
    data_name: str,
    role: DataRole,
) -> tuple[WindowedSystem, CrossValidation]:
    """Return the calibrated system, and the cross-validation that gave its error rates.

    Parameters
    ----------
    metadata : ModelMetadata
        The system's training settings and provenance.
    encoder, classifier
        What scores a window.
    recordings : sequence of LabelledRecording
        Each was scored by `classifier`, or by one with the same recipe, that was not trained on it.
    data_name : str
        What `check` calls the recordings.
    role : DataRole
        `TEST` if their folds are whole sources, so that the cross-validated error rates are held out.
    """
    table = CopyTable.from_recordings(recordings)
    ranges = ValidatedRanges(MIN_SPEECH_SECONDS, _MAX_SECONDS, _MIN_NARROWBAND_HZ, _MAX_BANDWIDTH_HZ, _MIN_SNR_DB, None)
    is_accepted = np.array([not ranges.list_violations(copy.quality) for copy in table.copies], bool)
    outlier_detector, is_outlier = _fit_outliers(table, is_accepted)
    is_accepted &= ~is_outlier
    calibrations = fit_conditions(table, is_accepted & table.is_fittable)
    validation = CrossValidation.from_table(table, is_accepted)
    shortest_seconds = min(entry.condition.min_seconds for entry in calibrations)
    ranges = replace(ranges, min_seconds=max(MIN_SPEECH_SECONDS, shortest_seconds))
    _warn_of_unreachable_verdicts(calibrations)
    if not any(entry.condition.is_narrowband for entry in calibrations):
        ranges = replace(ranges, min_bandwidth=MIN_WIDEBAND_HZ)
    if all(entry.condition.is_narrowband for entry in calibrations):
        ranges = replace(ranges, max_bandwidth=MIN_WIDEBAND_HZ)
    window_calibration, window_deviation = _fit_timeline(table, is_accepted & table.is_fittable)
    widest_calibration = replace(
        calibrations[-1].calibration,
        min_llr=min(entry.calibration.min_llr for entry in calibrations),
        max_llr=max(entry.calibration.max_llr for entry in calibrations),
    )
    system = WindowedSystem(
        metadata,
        subsystem_names=["windows"],
        negative_label="fake",
        calibration=widest_calibration,
        window_calibration=window_calibration,
        validated_ranges=ranges,
        abstention_rule=AbstentionRule(
            max(entry.rule.negative_threshold for entry in calibrations),
            min(entry.rule.positive_threshold for entry in calibrations),
            None,
            None,
        ),
        error_rates=[],
        shortcuts=[],
        encoder=encoder,
        classifier=classifier,
        condition_calibrations=[
            replace(entry, error_rates=_list_error_rates(validation, entry.condition, data_name, role))
            for entry in calibrations
        ],
        outlier_detector=outlier_detector,
        window_deviation=window_deviation,
        validation=list(validation.list_rows()),
    )
    return system, validation


def _warn_of_unreachable_verdicts(calibrations: Sequence[ConditionCalibration]) -> None:
    for entry in calibrations:
        is_reachable = {
            "real": entry.calibration.max_llr >= entry.rule.positive_threshold,
            "fake": entry.calibration.min_llr <= entry.rule.negative_threshold,
        }
        verdicts = " or ".join(verdict for verdict, is_possible in is_reachable.items() if not is_possible)
        if verdicts:
            log.warning("for %s, the data support no verdict of %s", entry.condition.format_name(), verdicts)


def _list_error_rates(
    validation: CrossValidation, condition: Condition, data_name: str, role: DataRole
) -> list[ErrorRates]:
    """Return the rates in `condition` on the unaltered and on the degraded copies, where there are enough."""
    table = validation.table
    is_in_condition = table.match_condition(condition)
    is_unaltered = table.match_copies(*UNALTERED_COPIES)
    selections = {
        "": table.keep_first_copies(is_in_condition & is_unaltered),
        ", after codecs, noise or rooms": table.keep_first_copies(is_in_condition & ~is_unaltered),
    }
    is_in_condition = table.keep_first_copies(is_in_condition)
    return [
        validation.compute_error_rates(is_selected, f"{condition.format_name()} from {data_name}{suffix}", role)
        for suffix, is_selected in selections.items()
        if table.has_both_classes(is_selected)
    ] or [validation.compute_error_rates(is_in_condition, f"{condition.format_name()} from {data_name}", role)]


def _fit_outliers(table: CopyTable, is_accepted: BoolArray) -> tuple[OutlierDetector | None, BoolArray]:
    """Return the detector, if there are enough copies to fit one, and whether each row is an outlier."""
    is_outlier = np.zeros(len(table.copies), bool)
    rows = np.flatnonzero(is_accepted)
    reference_rows = rows[table.is_fittable[rows]]
    if len(reference_rows) < _MIN_OUTLIER_REFERENCES:
        return None, is_outlier
    reference_rows = np.random.default_rng(0).permutation(reference_rows)[:_MAX_OUTLIER_REFERENCES]
    summaries = np.array([table.copies[row].summary for row in reference_rows.tolist()], np.float64)
    detector, held_out_scores = fit_outlier_detector(
        [summaries], [summaries.std(axis=0) > 0], table.source_indices[reference_rows], _OUTLIER_QUANTILE
    )
    is_outlier[rows] = [
        detector.compute_score([table.copies[row].summary.astype(np.float64)]) > 1 for row in rows.tolist()
    ]
    is_outlier[reference_rows] = held_out_scores > 1
    return detector, is_outlier


def _fit_timeline(table: CopyTable, is_fitted: BoolArray) -> tuple[WindowCalibration | None, float]:
    """Return the calibration of each whole copy's middle window, and the deviation within bona fide copies."""
    has_windows = np.array([len(copy.window_scores) > 0 for copy in table.copies])
    is_selected = is_fitted & has_windows & table.match_copies(UNALTERED, DEGRADED_COPIES[0])
    if not table.has_both_classes(is_selected):
        return None, _DEFAULT_WINDOW_DEVIATION
    all_scores: list[FloatArray] = [copy.window_scores[:, None] for copy in compress(table.copies, is_selected)]
    is_bonafide = table.is_bonafide[is_selected]
    middle_scores = np.array([scores[len(scores) // 2] for scores in all_scores], np.float64)
    calibration = fit_calibration(middle_scores, is_bonafide)
    llrs = calibration.compute_llrs(middle_scores)
    threshold = min(_MAX_WINDOW_THRESHOLD, float(np.quantile(llrs[is_bonafide], _WINDOW_FALSE_ALARM_RATE)))
    variances = [
        calibration.compute_llrs(scores).var(ddof=1)
        for scores in compress(all_scores, is_bonafide)
        if len(scores) >= _MIN_WINDOWS_FOR_DEVIATION
    ]
    deviation = math.sqrt(np.mean(variances)) if variances else _DEFAULT_WINDOW_DEVIATION
    return WindowCalibration(calibration, threshold, ErrorCounts.from_llrs(llrs, is_bonafide, threshold)), deviation
