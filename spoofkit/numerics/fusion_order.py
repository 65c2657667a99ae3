"""Detecting score files that reach a stored fusion in another order than the one in which it was fitted.

Each function returns an order: for each input of the fusion, the index of the given file that belongs there.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple, Self, TypedDict

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.numerics.score_fusion import FusionParameters

_MIN_TRIALS_FOR_VARIANCE = 10
_MIN_STANDARD_DEVIATION = 1e-30
_MIN_DIVERGENCE_GAIN = 1.0  # nats
_MIN_DIVERGENCE_RATIO = 4
_MAX_DIVERGENCE_AGAINST_NAMES = 0.25  # nats per input
_MAX_PERMUTED_INPUTS = 6
_MAX_PLAUSIBLE_LLR = 30  # root mean square, in nats
_MAX_PLAUSIBLE_WEIGHT_RATIO = 100  # The search grid's most unequal nonzero weights have a ratio of 49.
_MIN_IMPLAUSIBILITY_RATIO = 4


class _StoredSignature(TypedDict):
    path: str
    mean: float
    standard_deviation: float


class InputSignature(NamedTuple):
    """The path of a score file, which is empty for a stream, and the mean and standard deviation of its scores."""

    path: str
    mean: float
    standard_deviation: float

    @classmethod
    def from_scores(cls, path: str, scores: FloatArray) -> Self:
        """Summarise `scores`, shape (trial_count,). A moment that overflows is replaced by the largest float."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean, standard_deviation = np.nan_to_num([scores.mean(), scores.std()]).tolist()
        return cls(path, mean, standard_deviation)

    def to_dict(self) -> _StoredSignature:
        """Return the JSON form."""
        return {"path": self.path, "mean": self.mean, "standard_deviation": self.standard_deviation}

    @classmethod
    def from_dict(cls, content: _StoredSignature) -> Self:
        """Invert `to_dict`."""
        return cls(content["path"], content["mean"], content["standard_deviation"])


def infer_order_from_signatures(
    fitted: Sequence[InputSignature], actual: Sequence[InputSignature], trial_count: int
) -> list[int]:
    """Return the order that the paths and score distributions of the `actual` files indicate.

    The paths decide if they can, unless the distributions match closely in another order. Otherwise the order stays
    unless another has a much lower Kullback-Leibler divergence. Each file has `trial_count` scores.
    """
    indices = list(range(len(fitted)))
    path_order = _match_paths([item.path for item in fitted], [item.path for item in actual])
    default_order = path_order or indices
    divergences = _compute_divergences(fitted, actual, trial_count)
    if np.array_equal(divergences.argmin(axis=1), default_order):
        return default_order
    from scipy.optimize import linear_sum_assignment

    best_order: list[int] = linear_sum_assignment(divergences)[1].tolist()
    best_divergence = divergences[indices, best_order].sum()
    default_divergence = divergences[indices, default_order].sum()
    # The moments of a few trials are noisy, so the required gain rises as the trial count falls.
    required_gain = _MIN_DIVERGENCE_GAIN * (1 + _MIN_TRIALS_FOR_VARIANCE / trial_count)
    is_much_closer = default_divergence > max(_MIN_DIVERGENCE_RATIO * best_divergence, best_divergence + required_gain)
    can_override_paths = path_order is None or best_divergence < _MAX_DIVERGENCE_AGAINST_NAMES * len(fitted)
    return best_order if is_much_closer and can_override_paths else default_order


def infer_order_from_parameters(method: str, parameters: FusionParameters, scores: FloatArray) -> list[int]:
    """Return the order of the columns of `scores`, shape (trial_count, system_count), for a fusion without signatures.

    Fitted parameters imply the scale of each input. The order stays unless it is implausible and another is not.
    """
    trial_count, system_count = scores.shape
    indices = list(range(system_count))
    actual = [InputSignature.from_scores("", column) for column in scores.T]
    if method == "sasv":
        class_means = parameters["means"]
        variances = parameters["covariances"].diagonal(axis1=1, axis2=2).mean(axis=0) + class_means.var(axis=0)
        moments = zip(class_means.mean(axis=0).tolist(), np.sqrt(variances).tolist(), strict=True)
        return infer_order_from_signatures([InputSignature("", *pair) for pair in moments], actual, trial_count)
    has_evidence = method in ("logistic", "search") and trial_count >= _MIN_TRIALS_FOR_VARIANCE
    if not has_evidence or system_count > _MAX_PERMUTED_INPUTS:
        return indices
    weights = parameters["weights"]
    means = np.array([item.mean for item in actual])
    standard_deviations = np.array([max(item.standard_deviation, _MIN_STANDARD_DEVIATION) for item in actual])

    def compute_implausibility(order: list[int]) -> float:
        """Return a value that exceeds 1 if the weights cannot have been fitted to inputs in `order`."""
        contributions = np.abs(weights) * standard_deviations[order]
        if method == "logistic":
            fused_mean = weights @ means[order] + parameters["offset"]
            return math.hypot(fused_mean, *contributions) / _MAX_PLAUSIBLE_LLR
        contributions = contributions[weights != 0]
        return float(contributions.max() / contributions.min()) / _MAX_PLAUSIBLE_WEIGHT_RATIO

    best_order = min(map(list, permutations(indices)), key=compute_implausibility)
    limit = max(1, _MIN_IMPLAUSIBILITY_RATIO * compute_implausibility(best_order))
    return best_order if compute_implausibility(indices) > limit else indices


def _match_paths(fitted_paths: Sequence[str], actual_paths: Sequence[str]) -> list[int] | None:
    """Match paths by the Jaccard similarity of their distinguishing words, or return None if that is ambiguous."""
    if not all(fitted_paths) or not all(actual_paths):
        return None
    actual_words = _list_distinguishing_words(actual_paths)
    order = []
    for expected in _list_distinguishing_words(fitted_paths):
        similarities = [
            1.0 if words == expected else (words & expected).total() / (words | expected).total()
            for words in actual_words
        ]
        if similarities.count(max(similarities)) > 1:
            return None
        order.append(similarities.index(max(similarities)))
    return order if len(set(order)) == len(order) else None


def _list_distinguishing_words(paths: Sequence[str]) -> list[Counter[str]]:
    """Return the words of each path without those that all have: `asv` and `cm` for `dev/asv.txt` and `dev/cm.txt`."""
    word_counts = [Counter(re.findall(r"[^\W\d_]+|\d+", path.casefold())) for path in paths]
    common_words = word_counts[0].copy()
    for words in word_counts:
        common_words &= words
    return [words - common_words for words in word_counts]


def _compute_divergences(
    fitted: Sequence[InputSignature], actual: Sequence[InputSignature], trial_count: int
) -> FloatArray:
    """Return KL(actual j, fitted i) at [i, j], between Gaussians: (z^2 + r^2 - 1) / 2 - ln r.

    Here z is the difference of the means and r the actual standard deviation, both divided by the fitted standard
    deviation. If there are too few trials to estimate r, it is taken to be 1.
    """
    fitted_scales = np.array([[max(item.standard_deviation, _MIN_STANDARD_DEVIATION)] for item in fitted])
    actual_scales = np.array([max(item.standard_deviation, _MIN_STANDARD_DEVIATION) for item in actual])
    with np.errstate(all="ignore"):
        mean_differences = np.subtract.outer([item.mean for item in fitted], [item.mean for item in actual])
        divergences = (mean_differences / fitted_scales) ** 2 / 2
        if trial_count >= _MIN_TRIALS_FOR_VARIANCE:
            scale_ratios = actual_scales / fitted_scales
            divergences += (scale_ratios**2 - 1) / 2 - np.log(scale_ratios)
    max_divergence = float(np.finfo(np.float32).max)
    finite_divergences: FloatArray = np.fmin(divergences, max_divergence)
    return finite_divergences
