"""Forensic validation of log-likelihood ratios (LLRs), in nats: Cllr, empirical bounds, Tippett and ECE curves.

`same_llrs` and `different_llrs` are the LLRs of same-speaker and of different-speaker trials, shape (trial_count,).
"""

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.curves import Curve, Ranking
from spoofkit.labels import NONTARGET, POSITIVE

_BOUND_STEP = 0.01 * np.log(10)


def compute_curve(same_llrs: FloatArray, different_llrs: FloatArray) -> Curve:
    """Return the error rates at each threshold, with the classes `POSITIVE` and `NONTARGET`."""
    classes = np.repeat((POSITIVE, NONTARGET), (len(same_llrs), len(different_llrs)))
    return Ranking(np.concatenate((same_llrs, different_llrs)), classes).curve


def compute_cross_entropy(same_llrs: FloatArray, different_llrs: FloatArray, prior_log_odds: float = 0.0) -> float:
    """Return the empirical cross-entropy (ECE) in bits, at `prior_log_odds` in nats. At 0 it is the Cllr."""
    prior = 1 / (1 + np.exp(-prior_log_odds))
    same_loss = np.logaddexp(0, -(same_llrs + prior_log_odds)).mean()
    different_loss = np.logaddexp(0, different_llrs + prior_log_odds).mean()
    return float((prior * same_loss + (1 - prior) * different_loss) / np.log(2))


def calibrate_isotonically(same_llrs: FloatArray, different_llrs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return both arguments after the optimal monotone calibration (PAV). Some LLRs may become infinite."""
    from scipy.optimize import isotonic_regression

    values, indices = np.unique(np.concatenate((same_llrs, different_llrs)), return_inverse=True)
    same_indices, different_indices = np.split(indices, [len(same_llrs)])
    same_fractions = np.bincount(same_indices, minlength=len(values)) / len(same_llrs)
    weights = same_fractions + np.bincount(different_indices, minlength=len(values)) / len(different_llrs)
    posteriors = isotonic_regression(same_fractions / weights, weights=weights).x.clip(0, 1)
    with np.errstate(divide="ignore"):
        llrs = np.log(posteriors) - np.log1p(-posteriors)
    return llrs[same_indices], llrs[different_indices]


def compute_exceedance_rates(llrs: FloatArray, thresholds: FloatArray) -> FloatArray:
    """Return the fraction of `llrs` at or above each of `thresholds`, which is a curve of a Tippett plot."""
    return 1 - np.searchsorted(np.sort(llrs), thresholds) / len(llrs)


def compute_empirical_bounds(same_llrs: FloatArray, different_llrs: FloatArray) -> tuple[float, float]:
    """Return the empirical lower and upper bound (ELUB) of Vergeer and others (2016).

    They delimit the thresholds around 0 at which Bayes decisions cost no more with the LLRs than without them, after
    one misleading trial is added to each class. The resolution is 0.01 in log10 units.
    """
    all_llrs = np.concatenate((same_llrs, different_llrs))
    lowest = max(all_llrs.min(), -np.log(len(same_llrs) + 1))
    highest = min(all_llrs.max(), np.log(len(different_llrs) + 1))
    thresholds = _BOUND_STEP * np.arange(min(0, lowest // _BOUND_STEP), max(0, highest // _BOUND_STEP + 1) + 1)
    miss_counts = np.searchsorted(np.sort(same_llrs), thresholds, "right") + 1
    false_alarm_counts = len(different_llrs) - np.searchsorted(np.sort(different_llrs), thresholds, "right") + 1
    costs = miss_counts / (len(same_llrs) + 1) + np.exp(thresholds) * false_alarm_counts / (len(different_llrs) + 1)
    harmful_thresholds = thresholds[costs > np.minimum(1, np.exp(thresholds))]
    lower_bound = np.max(harmful_thresholds[harmful_thresholds <= 0] + _BOUND_STEP, initial=thresholds[0])
    upper_bound = np.min(harmful_thresholds[harmful_thresholds >= 0] - _BOUND_STEP, initial=thresholds[-1])
    return min(float(lower_bound), 0.0), max(float(upper_bound), 0.0)
