"""When a system gives no verdict on a recording that it has scored: weak evidence, or input unlike its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FeatureMatrix, FloatArray
from spoofkit.io.model_file import StoredModel
from spoofkit.numerics.calibration import Calibration
from spoofkit.numerics.outlier_detection import OutlierDetector, fit_outlier_detector
from spoofkit.verdicts.finding_status import FindingStatus, InconclusiveReason
from spoofkit.verdicts.ratio_text import format_ratio

# An unseen attack tends to score as bona fide, so a positive verdict needs the higher ratio.
_MAX_POSITIVE_THRESHOLD = math.log(20)
_MAX_NEGATIVE_MAGNITUDE = math.log(10)
_MIN_THRESHOLD_MAGNITUDE = math.log(2)
_THRESHOLD_FRACTION_OF_BOUND = 0.6

_MAX_OUTLIER_SCORE = 1.0
_MIN_REFERENCE_RECORDINGS = 50  # fewer cannot estimate the quantiles below
_FEATURE_QUANTILE = 0.98
_FEATURE_MARGIN_FACTOR = 1.5
_SCORE_QUANTILE = 0.95
_MAX_SPOOF_DEVIATION = 1.3  # RMS z-score; a column beyond it responds to attacks rather than to conditions
_MAX_SUMMARISED_COLUMNS = 256

_FEATURE_PREFIX = "feature_outliers"
_SCORE_PREFIX = "score_outliers"


class Assessment(NamedTuple):
    """A recording's `llr` in nats, and its `outlier_score`, which is None if no outlier detector applies.

    `refusal` is a status by which the system has already ruled out a verdict, such as for lack of speech.
    """

    llr: float
    outlier_score: float | None
    refusal: FindingStatus | None = None


@dataclass(frozen=True, eq=False)
class AbstentionRule:
    """The neutral band and the outlier detectors of a system.

    Attributes
    ----------
    negative_threshold, positive_threshold : float
        The LLRs in nats between which the evidence is too weak for a verdict.
    feature_detector : OutlierDetector, optional
        Compares `summarise_features` of each countermeasure's input with all calibration recordings.
    score_detector : OutlierDetector, optional
        Compares the subsystem scores of a recording that has a positive LLR with the bona fide ones.
    """

    negative_threshold: float
    positive_threshold: float
    feature_detector: OutlierDetector | None
    score_detector: OutlierDetector | None

    def to_dict(self) -> dict[str, object]:
        """Return the `abstention` entry of a system file and of `check --json`."""
        return {
            "neutral_llrs": [self.negative_threshold, self.positive_threshold],
            "detectors": list(self._get_detectors()),
        }

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that a system file stores."""
        arrays = {}
        for prefix, detector in self._get_detectors().items():
            arrays.update(detector.to_arrays(prefix))
        return arrays

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        """Invert `to_dict` and `to_arrays`."""
        content = stored.description["abstention"]
        negative_threshold, positive_threshold = content["neutral_llrs"]
        detectors = {prefix: OutlierDetector.from_arrays(stored.arrays, prefix) for prefix in content["detectors"]}
        return cls(negative_threshold, positive_threshold, detectors.get(_FEATURE_PREFIX), detectors.get(_SCORE_PREFIX))

    def compute_outlier_score(self, inputs: Sequence[FeatureMatrix], scores: FloatArray, llr: float) -> float | None:
        """Return the higher score of the detectors that apply, or None if none does.

        `inputs` are the features of each countermeasure, and `scores` has shape (subsystem_count,).
        """
        outlier_scores = []
        if self.feature_detector:
            outlier_scores.append(self.feature_detector.compute_score(list(map(summarise_features, inputs))))
        if self.score_detector and llr > 0:
            outlier_scores.append(self.score_detector.compute_score([scores]))
        return max(outlier_scores, default=None)

    def find_neutral_llrs(self, llrs: FloatArray) -> BoolArray:
        """Return whether each of `llrs` is too weak for a verdict."""
        return (llrs > self.negative_threshold) & (llrs < self.positive_threshold)

    def list_reasons(self, assessment: Assessment) -> list[InconclusiveReason]:
        """Return each reason to give no verdict on a recording with `assessment`."""
        reasons = []
        if assessment.outlier_score is not None and assessment.outlier_score > _MAX_OUTLIER_SCORE:
            clause = (
                "it is unlike the system's calibration data, as from another room, device or generator: "
                f"its outlier score is {assessment.outlier_score:.2f}, and the limit is {_MAX_OUTLIER_SCORE:g}"
            )
            reasons.append(InconclusiveReason(FindingStatus.OUT_OF_DISTRIBUTION, clause))
        if self.find_neutral_llrs(np.array(assessment.llr)):
            clause = (
                f"the evidence is too weak: its likelihood ratio is {format_ratio(assessment.llr)}, and a verdict "
                f"needs at most {format_ratio(self.negative_threshold)} or at least "
                f"{format_ratio(self.positive_threshold)}"
            )
            reasons.append(InconclusiveReason(FindingStatus.WEAK_EVIDENCE, clause))
        return reasons

    def _get_detectors(self) -> dict[str, OutlierDetector]:
        detectors = {_FEATURE_PREFIX: self.feature_detector, _SCORE_PREFIX: self.score_detector}
        return {prefix: detector for prefix, detector in detectors.items() if detector}


def summarise_features(features: FeatureMatrix) -> FloatArray:
    """Return the means and then the standard deviations of up to 256 evenly spaced columns of `features`."""
    matrix = np.atleast_2d(features)
    columns = matrix[:, :: math.ceil(matrix.shape[1] / _MAX_SUMMARISED_COLUMNS)]
    return np.concatenate((columns.mean(axis=0), columns.std(axis=0)), dtype=np.float64)


def fit_abstention_rule(
    calibration: Calibration,
    scores: FloatArray,
    summaries: Sequence[FloatArray],
    is_bonafide: BoolArray,
    speaker_ids: NDArray[np.integer],
) -> tuple[AbstentionRule, BoolArray]:
    """Return the rule, and whether it allows a verdict on each calibration recording, by cross-validation.

    Parameters
    ----------
    calibration : Calibration
        The map that was fitted to `scores`.
    scores : ndarray, shape (recording_count, subsystem_count)
        The subsystems' scores.
    summaries : sequence of ndarray, each of shape (recording_count, dimension)
        The results of `summarise_features` for each countermeasure.
    is_bonafide, speaker_ids : ndarray, shape (recording_count,)
        The labels, and the fingerprints of the speakers.
    """
    llrs = calibration.compute_llrs(scores)
    is_outlier = np.zeros(len(scores), bool)

    feature_detector = None
    column_masks = [_find_condition_columns(summary, is_bonafide) for summary in summaries]
    if len(scores) >= _MIN_REFERENCE_RECORDINGS and any(mask.any() for mask in column_masks):
        feature_detector, outlier_scores = fit_outlier_detector(
            summaries, column_masks, speaker_ids, _FEATURE_QUANTILE, _FEATURE_MARGIN_FACTOR
        )
        is_outlier = outlier_scores > _MAX_OUTLIER_SCORE

    score_detector = None
    is_varying = scores[is_bonafide].std(axis=0) > 0
    has_several_subsystems = is_varying.sum() > 1  # a single score says no more than the LLR does
    if is_bonafide.sum() >= _MIN_REFERENCE_RECORDINGS and has_several_subsystems:
        score_detector, bonafide_outlier_scores = fit_outlier_detector(
            [scores[is_bonafide]], [is_varying], speaker_ids[is_bonafide], _SCORE_QUANTILE
        )
        outlier_scores = np.array([score_detector.compute_score([row]) for row in scores])
        outlier_scores[is_bonafide] = bonafide_outlier_scores
        is_outlier |= (llrs > 0) & (outlier_scores > _MAX_OUTLIER_SCORE)

    rule = AbstentionRule(
        negative_threshold=-_compute_threshold(-calibration.min_llr, _MAX_NEGATIVE_MAGNITUDE),
        positive_threshold=_compute_threshold(calibration.max_llr, _MAX_POSITIVE_THRESHOLD),
        feature_detector=feature_detector,
        score_detector=score_detector,
    )
    return rule, ~is_outlier & ~rule.find_neutral_llrs(llrs)


def _compute_threshold(bound: float, max_threshold: float) -> float:
    """Return a threshold that a system can reach even if a small calibration set gives it a low `bound`."""
    return min(max(_THRESHOLD_FRACTION_OF_BOUND * bound, _MIN_THRESHOLD_MAGNITUDE), max_threshold)


def _find_condition_columns(summary: FloatArray, is_bonafide: BoolArray) -> BoolArray:
    """Return the columns on which spoofed recordings resemble bona fide ones. No constant column is among them."""
    bonafide_rows = summary[is_bonafide]
    spoof_deviations = np.sqrt(np.mean((summary[~is_bonafide] - bonafide_rows.mean(axis=0)) ** 2, axis=0))
    is_insensitive: BoolArray = spoof_deviations < _MAX_SPOOF_DEVIATION * bonafide_rows.std(axis=0)
    return is_insensitive
