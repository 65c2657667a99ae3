"""The metrics of a single system. Each has one value per bootstrap draw, which is NaN where it is undefined."""

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.evaluation.costs import Costs
from spoofkit.evaluation.curves import Curve, ScoredTrials
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF
from spoofkit.numerics.activations import compute_softplus

type MetricDraws = dict[str, FloatArray]
"""Arrays of shape (draw_count,) by metric name."""

CHANCE_EER = 0.5

_PAPER_MISS_WEIGHT = 0.9405  # Ma, Zhang and Sun, eq. 32
_PAPER_FALSE_ALARM_WEIGHT = 10 * (1 - _PAPER_MISS_WEIGHT)


def compute_countermeasure_metrics(trials: ScoredTrials, costs: Costs) -> MetricDraws:
    """Return the EER, DCFs and Cllr of bona fide against spoof trials."""
    miss_rates = trials.curve.get_rejection_rates(POSITIVE)
    false_alarm_rates = trials.curve.get_acceptance_rates(SPOOF)
    miss_weight = costs.c_miss * (1 - costs.p_spoof)
    false_alarm_weight = costs.c_fa_spoof * costs.p_spoof
    return {
        "eer": compute_nearest_eer(miss_rates, false_alarm_rates),
        **_compute_detection_costs(trials, SPOOF, miss_weight, false_alarm_weight),
        "paper_cost": compute_min_cost(miss_rates, false_alarm_rates, _PAPER_MISS_WEIGHT, _PAPER_FALSE_ALARM_WEIGHT),
    }


def compute_verification_metrics(trials: ScoredTrials, costs: Costs) -> MetricDraws:
    """Return the EER, DCFs and Cllr of target against nontarget trials."""
    miss_weight = costs.c_miss * costs.p_target
    false_alarm_weight = costs.c_fa * (1 - costs.p_target)
    return {
        "eer": compute_interpolated_eer(trials.curve, NONTARGET),
        **_compute_detection_costs(trials, NONTARGET, miss_weight, false_alarm_weight),
    }


def compute_sasv_metrics(trials: ScoredTrials, costs: Costs) -> MetricDraws:
    """Return the three EERs and the minimum a-DCF of spoofing-aware speaker verification (SASV).

    With each weight w the product of a prior and a cost,
    a-DCF = (w_miss P_miss + w_non P_fa_non + w_spoof P_fa_spoof) / min(w_miss, w_non + w_spoof).
    """
    curve = trials.curve
    miss_weight = costs.c_miss * costs.p_target
    nontarget_weight = costs.c_fa * costs.p_nontarget
    spoof_weight = costs.c_fa_spoof * costs.p_spoof
    total_costs = miss_weight * curve.get_rejection_rates(POSITIVE)
    total_costs += nontarget_weight * curve.get_acceptance_rates(NONTARGET)
    total_costs += spoof_weight * curve.get_acceptance_rates(SPOOF)
    return {
        "sasv_eer": compute_interpolated_eer(curve, NONTARGET, SPOOF),
        "sv_eer": compute_interpolated_eer(curve, NONTARGET),
        "spf_eer": compute_interpolated_eer(curve, SPOOF),
        "min_adcf": total_costs.min(axis=1) / min(miss_weight, nontarget_weight + spoof_weight),
    }


def find_eer_points(miss_rates: FloatArray, false_alarm_rates: FloatArray) -> IndexArray:
    """Return, for each draw, the point at which two rates of shape (draw_count, point_count) differ least."""
    differences = miss_rates - false_alarm_rates
    points: IndexArray = np.abs(differences, out=differences).argmin(axis=1)
    return points


def compute_nearest_eer(miss_rates: FloatArray, false_alarm_rates: FloatArray) -> FloatArray:
    """Return the ASVspoof EER: the mean of two rates of shape (draw_count, point_count) where they differ least."""
    draws = np.arange(len(miss_rates))
    points = find_eer_points(miss_rates, false_alarm_rates)
    return (miss_rates[draws, points] + false_alarm_rates[draws, points]) / 2


def compute_interpolated_eer(curve: Curve, *negative_classes: int) -> FloatArray:
    """Return the VoxCeleb and SASV EER, shape (draw_count,): the linearly interpolated crossing of the two rates."""
    miss_rates = curve.get_rejection_rates(POSITIVE)
    false_alarm_rates = curve.get_acceptance_rates(*negative_classes)
    draws = np.arange(len(miss_rates))
    crossing_points = (miss_rates >= false_alarm_rates).argmax(axis=1)
    miss_before = miss_rates[draws, crossing_points - 1]
    miss_after = miss_rates[draws, crossing_points]
    difference_before = false_alarm_rates[draws, crossing_points - 1] - miss_before
    difference_after = false_alarm_rates[draws, crossing_points] - miss_after
    eers: FloatArray = miss_before + (miss_after - miss_before) * difference_before / (
        difference_before - difference_after
    )
    return eers


def compute_min_cost(
    miss_rates: FloatArray, false_alarm_rates: FloatArray, miss_weight: float, false_alarm_weight: float
) -> FloatArray:
    """Return, for each draw, the minimum weighted sum of two rates of shape (draw_count, point_count)."""
    total_costs = miss_weight * miss_rates
    total_costs += false_alarm_weight * false_alarm_rates
    min_costs: FloatArray = total_costs.min(axis=1)
    return min_costs


def compute_min_cllr(curve: Curve, negative_class: int) -> FloatArray:
    """Return the Cllr after the optimal monotone calibration, shape (1,), for a curve with one draw.

    Pooling adjacent violators gives the convex hull of the ROC curve. A hull segment that holds the fractions p of the
    positive and n of the negative trials adds (p log2((p + n) / p) + n log2((p + n) / n)) / 2.
    """
    miss_rates = curve.get_rejection_rates(POSITIVE)[0]
    false_alarm_rates = curve.get_acceptance_rates(negative_class)[0]
    is_vertex = np.ones(len(miss_rates), bool)
    is_vertex[1:-1] = (false_alarm_rates[:-2] > false_alarm_rates[1:-1]) & (miss_rates[2:] > miss_rates[1:-1])
    while True:
        miss_rates = miss_rates[is_vertex]
        false_alarm_rates = false_alarm_rates[is_vertex]
        positive_fractions = np.diff(miss_rates)
        negative_fractions = -np.diff(false_alarm_rates)
        is_convex = positive_fractions[:-1] * negative_fractions[1:] < positive_fractions[1:] * negative_fractions[:-1]
        if is_convex.all():
            break
        is_vertex = np.concatenate(([True], is_convex, [True]))
    fractions = np.concatenate((positive_fractions, negative_fractions))
    segment_totals = np.tile(positive_fractions + negative_fractions, 2)[fractions > 0]
    fractions = fractions[fractions > 0]
    min_cllr: FloatArray = (fractions * np.log2(segment_totals / fractions)).sum(keepdims=True) / 2
    return min_cllr


def _compute_detection_costs(
    trials: ScoredTrials, negative_class: int, miss_weight: float, false_alarm_weight: float
) -> MetricDraws:
    """Return the minimum and actual DCF, both divided by the smaller weight, and Cllr in bits."""
    bayes_threshold = np.log(np.divide(false_alarm_weight, miss_weight))
    normaliser = min(miss_weight, false_alarm_weight)

    def compute_decision_costs(scores: FloatArray, class_index: int) -> FloatArray:
        if class_index == POSITIVE:
            return np.where(scores < bayes_threshold, float(miss_weight), 0.0)
        return np.where(scores >= bayes_threshold, float(false_alarm_weight), 0.0)

    def compute_log_losses(scores: FloatArray, class_index: int) -> FloatArray:
        return compute_softplus(-scores if class_index == POSITIVE else scores) / float(np.log(2))

    miss_rates = trials.curve.get_rejection_rates(POSITIVE)
    false_alarm_rates = trials.curve.get_acceptance_rates(negative_class)
    miss_cost = trials.compute_mean_loss(compute_decision_costs, POSITIVE)
    false_alarm_cost = trials.compute_mean_loss(compute_decision_costs, negative_class)
    positive_loss = trials.compute_mean_loss(compute_log_losses, POSITIVE)
    negative_loss = trials.compute_mean_loss(compute_log_losses, negative_class)
    return {
        "min_dcf": compute_min_cost(miss_rates, false_alarm_rates, miss_weight, false_alarm_weight) / normaliser,
        "act_dcf": (miss_cost + false_alarm_cost) / normaliser,
        "cllr": (positive_loss + negative_loss) / 2,
    }
