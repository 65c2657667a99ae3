"""The cluster bootstrap. A draw weights the counts of each group of trials, so no trial is copied or sorted again."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.curves import Curve, Ranking, TrialLoss
from spoofkit.evaluation.results import Interval
from spoofkit.labels import CLASSES

MAX_GROUP_COUNT = 512
"""Speakers or utterances beyond this count are merged into groups, each of which is resampled as a unit."""

_POINTS_PER_CLASS = 1024
_DRAWS_PER_BATCH = 50  # The curves of one batch fit in the CPU cache.


def sample_group_weights(group_count: int, draw_count: int, seed: int) -> FloatArray:
    """Return how many times each draw selects each group, shape (draw_count, group_count)."""
    from spoofkit.seeding import create_rng  # It loads OpenSSL, which an evaluation without draws does not need.

    probabilities = np.full(group_count, 1 / group_count)
    return create_rng(seed, "bootstrap").multinomial(group_count, probabilities, draw_count).astype(np.float64)


class GroupStatistics:
    """The additive statistics of each of the `group_count` groups of a `ranking`.

    Attributes
    ----------
    rejection_counts : list of ndarray
        For each class, the rejected trials at a subsample of the operating points, shape (group_count, point_count).
    """

    def __init__(self, ranking: Ranking, group_count: int) -> None:
        assert ranking.groups is not None
        cut_indices = ranking.cut_indices[ranking.subsample_points(_POINTS_PER_CLASS)]
        point_count = len(cut_indices)
        first_rejecting_points = np.repeat(np.arange(1, point_count, dtype=np.int32), np.diff(cut_indices))
        bin_indices = ranking.groups * np.int32(point_count) + first_rejecting_points
        self.rejection_counts: list[FloatArray] = []
        self._class_scores = []
        self._class_groups = []
        for class_index in CLASSES:
            is_member = ranking.classes == class_index
            histogram = np.bincount(bin_indices[is_member], minlength=group_count * point_count)
            self.rejection_counts.append(histogram.reshape(group_count, -1).cumsum(axis=1, dtype=np.float64))
            self._class_scores.append(ranking.scores[is_member])
            self._class_groups.append(ranking.groups[is_member])
        self._group_count = group_count
        self._loss_sums: dict[tuple[str, int], FloatArray] = {}

    def get_loss_sums(self, loss: TrialLoss, class_index: int) -> FloatArray:
        """Return the sum of `loss` over each group's trials of one class, shape (group_count,)."""
        # Each batch of draws passes a new closure of the same function, so the function's name is the cache key.
        cache_key = (loss.__qualname__, class_index)
        if cache_key not in self._loss_sums:
            losses = loss(self._class_scores[class_index], class_index)
            sums = np.bincount(self._class_groups[class_index], losses, self._group_count)
            self._loss_sums[cache_key] = sums.astype(np.float64)
        return self._loss_sums[cache_key]


class ResampledTrials:
    """A batch of bootstrap draws, given by group `weights` of shape (draw_count, group_count)."""

    def __init__(self, statistics: GroupStatistics, weights: FloatArray) -> None:
        self._statistics = statistics
        self._weights = weights

    @cached_property
    def curve(self) -> Curve:
        """The error rates of each draw."""
        return Curve([self._sum_counts(counts) for counts in self._statistics.rejection_counts])

    def compute_mean_loss(self, loss: TrialLoss, class_index: int) -> FloatArray:
        """Return the mean of `loss` over the resampled trials of one class, shape (draw_count,)."""
        trial_counts = self._statistics.rejection_counts[class_index][:, -1]
        return self._weights @ self._statistics.get_loss_sums(loss, class_index) / (self._weights @ trial_counts)

    def _sum_counts(self, group_counts: FloatArray) -> FloatArray:
        """Return the weighted sums of one class's `group_counts`, shape (draw_count, point_count)."""
        is_class_absent = not group_counts[:, -1].any()
        if is_class_absent:
            return np.broadcast_to(0.0, (len(self._weights), group_counts.shape[1]))
        return self._weights @ group_counts


def resample_rankings(rankings: Mapping[str, Ranking], weights: FloatArray) -> Iterator[dict[str, ResampledTrials]]:
    """Yield `rankings` resampled by successive batches of the rows of `weights`, shape (draw_count, group_count)."""
    draw_count, group_count = weights.shape
    statistics = {name: GroupStatistics(ranking, group_count) for name, ranking in rankings.items()}
    for start in range(0, draw_count, _DRAWS_PER_BATCH):
        batch_weights = weights[start : start + _DRAWS_PER_BATCH]
        yield {name: ResampledTrials(statistics[name], batch_weights) for name in rankings}


def compute_interval(estimate: float, draws: FloatArray, confidence: float) -> Interval | None:
    """Return the percentile interval of the finite `draws`, extended to contain `estimate`, or None if undefined."""
    draws = draws[np.isfinite(draws)]
    if not np.isfinite(estimate) or not len(draws):
        return None
    low, high = np.quantile(draws, ((1 - confidence) / 2, (1 + confidence) / 2))
    return float(min(low, estimate)), float(max(high, estimate))


def compute_p_value(differences: FloatArray) -> float:
    """Return the two-sided p-value 2 (k + 1) / (n + 1), where k of n paired `differences` have the rarer sign."""
    differences = differences[np.isfinite(differences)]
    tail_count = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    return min(1.0, 2 * (int(tail_count) + 1) / (len(differences) + 1))
