"""Fusion of subsystem scores by a soft minimum, and their calibration to a bounded log-likelihood ratio (LLR).

Scores have shape (..., subsystem_count), where a subsystem is one head of one model. Higher means bona fide.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.numerics.score_fusion import fit_logistic_regression

_LINEAR_RANGE = 4.0  # standard deviations; compression beyond it keeps obvious fakes from setting the slope
_HEAD_TEMPERATURE = 1.0
_MODEL_TEMPERATURE = 2.0  # softer, so that moderately low scores of several models accumulate
_RANKING_WEIGHT = 1e-9


class ModelScale(NamedTuple):
    """A model's number of heads, and the median and standard deviation of their soft minimum on bona fide speech."""

    head_count: int
    median: float = 0.0
    standard_deviation: float = 1.0


@dataclass(frozen=True)
class Calibration:
    """The map `llr = clip(slope * fuse_scores(scores) + offset, min_llr, max_llr)`.

    Attributes
    ----------
    medians, standard_deviations : sequence of float
        The statistics of each subsystem's scores on bona fide speech.
    slope, offset : float
        The parameters of the logistic regression.
    min_llr, max_llr : float
        The bounds, in nats. Both are 0 if the scores were no better than chance.
    model_scales : sequence of ModelScale
        One entry per model; empty if there is a single model.
    """

    medians: Sequence[float]
    standard_deviations: Sequence[float]
    slope: float = 1.0
    offset: float = 0.0
    min_llr: float = -np.inf
    max_llr: float = np.inf
    model_scales: Sequence[ModelScale] = ()

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        return {
            "centres": list(self.medians),
            "spreads": list(self.standard_deviations),
            "slope": self.slope,
            "offset": self.offset,
            "lowest": self.min_llr,
            "highest": self.max_llr,
            "models": [[scale.head_count, scale.median, scale.standard_deviation] for scale in self.model_scales],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            medians=content["centres"],
            standard_deviations=content["spreads"],
            slope=content["slope"],
            offset=content["offset"],
            min_llr=content["lowest"],
            max_llr=content["highest"],
            model_scales=[ModelScale(*row) for row in content.get("models", ())],
        )

    def standardise_scores(self, scores: FloatArray) -> FloatArray:
        """Return the z-scores `(scores - medians) / standard_deviations`, in the shape of `scores`."""
        z_scores: FloatArray = (scores - np.array(self.medians)) / np.array(self.standard_deviations)
        return z_scores

    def pool_heads(self, scores: FloatArray) -> FloatArray:
        """Return the standardised soft minimum of each model's z-scores, shape (..., model_count)."""
        _, medians, standard_deviations = np.array(self.model_scales or [ModelScale(len(self.medians))]).T
        minima = [compute_soft_minimum(z_scores, _HEAD_TEMPERATURE) for z_scores in self._split_by_model(scores)]
        pooled: FloatArray = (np.stack(minima, axis=-1) - medians) / standard_deviations
        return pooled

    def fuse_scores(self, scores: FloatArray) -> FloatArray:
        """Return `4 asinh(m / 4)`, shape (...), where `m` is the soft minimum of `pool_heads(scores)`."""
        minimum = compute_soft_minimum(self.pool_heads(scores), _MODEL_TEMPERATURE)
        return _LINEAR_RANGE * np.arcsinh(minimum / _LINEAR_RANGE)

    def compute_llrs(self, scores: FloatArray) -> FloatArray:
        """Return the bounded LLRs in nats, shape (...)."""
        return self._convert_to_llrs(self.fuse_scores(scores))

    def compute_ranked_llrs(self, scores: FloatArray) -> FloatArray:
        """Return `compute_llrs(scores)` plus 1e-9 times the fused score, so that LLRs at a bound keep their order."""
        fused_scores = self.fuse_scores(scores)
        return self._convert_to_llrs(fused_scores) + _RANKING_WEIGHT * fused_scores

    def compute_contributions(self, scores: FloatArray) -> FloatArray:
        """Return each subsystem's weight in the soft minima, in the shape of `scores`. The weights sum to 1."""
        model_weights = _compute_soft_minimum_weights(self.pool_heads(scores), _MODEL_TEMPERATURE)
        weights = [
            _compute_soft_minimum_weights(z_scores, _HEAD_TEMPERATURE) * model_weights[..., [model_index]]
            for model_index, z_scores in enumerate(self._split_by_model(scores))
        ]
        return np.concatenate(weights, axis=-1)

    def _convert_to_llrs(self, fused_scores: FloatArray) -> FloatArray:
        return np.clip(self.slope * fused_scores + self.offset, self.min_llr, self.max_llr)

    def _split_by_model(self, scores: FloatArray) -> list[FloatArray]:
        boundaries = np.cumsum([scale.head_count for scale in self.model_scales[:-1]], dtype=int)
        return np.split(self.standardise_scores(scores), boundaries, axis=-1)


def compute_soft_minimum(values: FloatArray, temperature: float) -> FloatArray:
    """Return `-temperature * ln(sum(exp(-values / temperature)))` over the last axis."""
    minimum: FloatArray = -temperature * np.logaddexp.reduce(-values / temperature, axis=-1)
    return minimum


def fit_calibration(scores: FloatArray, is_bonafide: BoolArray, head_counts: Sequence[int] = ()) -> Calibration:
    """Fit the standardisation, a class-balanced logistic regression and the bounds.

    Parameters
    ----------
    scores : ndarray, shape (recording_count, subsystem_count)
        The subsystems' scores.
    is_bonafide : ndarray of bool, shape (recording_count,)
        The labels. Both classes must occur.
    head_counts : sequence of int
        How many consecutive columns belong to each model. By default all belong to one.
    """
    calibration = Calibration(*_compute_column_statistics(scores[is_bonafide]))
    if len(head_counts) > 1:
        unscaled = replace(calibration, model_scales=[ModelScale(count) for count in head_counts])
        statistics = _compute_column_statistics(unscaled.pool_heads(scores[is_bonafide]))
        calibration = replace(calibration, model_scales=list(map(ModelScale, head_counts, *statistics, strict=True)))

    (slope,), offset = fit_logistic_regression(calibration.fuse_scores(scores)[:, None], is_bonafide)
    if slope <= 0:  # such a slope would invert the scores, so the LLR is clamped to 0
        return replace(calibration, min_llr=0.0, max_llr=0.0)
    calibration = replace(calibration, slope=float(slope), offset=float(offset))
    llrs = calibration.compute_llrs(scores)
    return replace(
        calibration,
        min_llr=-_compute_llr_bound(-llrs[~is_bonafide], -llrs[is_bonafide]),
        max_llr=_compute_llr_bound(llrs[is_bonafide], llrs[~is_bonafide]),
    )


def _compute_soft_minimum_weights(values: FloatArray, temperature: float) -> FloatArray:
    return np.exp((compute_soft_minimum(values, temperature)[..., None] - values) / temperature)


def _compute_column_statistics(scores: FloatArray) -> tuple[list[float], list[float]]:
    """Return the medians and the standard deviations. A constant column has a standard deviation of 1."""
    standard_deviations = scores.std(axis=0)
    return np.median(scores, axis=0).tolist(), np.where(standard_deviations > 0, standard_deviations, 1).tolist()


def _compute_llr_bound(target_scores: FloatArray, nontarget_scores: FloatArray) -> float:
    """Return the maximum over thresholds of ln(hit rate / false-alarm rate).

    One false alarm is added, so that the bound is finite.
    """
    thresholds = np.sort(target_scores)
    hit_counts = len(thresholds) - np.searchsorted(thresholds, thresholds)
    false_alarm_counts = len(nontarget_scores) - np.searchsorted(np.sort(nontarget_scores), thresholds)
    hit_rates = hit_counts / len(thresholds)
    false_alarm_rates = (false_alarm_counts + 1) / (len(nontarget_scores) + 1)
    return float(np.log(np.max(hit_rates / false_alarm_rates)))
