"""Error rates at every operating point. Rate arrays have a leading axis of bootstrap draws, of length 1 by default."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.labels import CLASSES, POSITIVE

_LOSS_CHUNK_TRIALS = 1 << 15  # The temporary arrays of a loss then stay in the CPU cache.

type TrialLoss = Callable[[FloatArray, int], FloatArray]
"""Maps the scores of one class, shape (trial_count,), and that class's index to a loss per trial."""


class Curve:
    """Acceptance and rejection rates by operating point. The first point rejects no trial, and the last every trial.

    Parameters
    ----------
    rejection_counts : sequence of ndarray
        For each class, the number of rejected trials, shape (draw_count, point_count).
    """

    def __init__(self, rejection_counts: Sequence[FloatArray | IndexArray]) -> None:
        self._rejection_counts = rejection_counts
        self._rates: dict[tuple[bool, tuple[int, ...]], FloatArray] = {}

    def get_rejection_rates(self, *class_indices: int) -> FloatArray:
        """Return the rejected fraction of the pooled classes, shape (draw_count, point_count)."""
        return self._get_rates(class_indices, is_acceptance=False)

    def get_acceptance_rates(self, *class_indices: int) -> FloatArray:
        """Return the accepted fraction of the pooled classes, shape (draw_count, point_count)."""
        return self._get_rates(class_indices, is_acceptance=True)

    def _get_rates(self, class_indices: tuple[int, ...], is_acceptance: bool) -> FloatArray:
        cache_key = (is_acceptance, class_indices)
        if cache_key not in self._rates:
            counts = self._rejection_counts[class_indices[0]]
            for class_index in class_indices[1:]:
                counts = counts + self._rejection_counts[class_index]
            totals = counts[:, -1:]
            self._rates[cache_key] = (totals - counts if is_acceptance else counts) / totals
        return self._rates[cache_key]


class ScoredTrials(Protocol):
    """The labelled scores of one system, either as observed or resampled by the bootstrap."""

    @property
    def curve(self) -> Curve:
        """The error rates at each operating point."""

    def compute_mean_loss(self, loss: TrialLoss, class_index: int) -> FloatArray:
        """Return the mean of `loss` over the trials of one class, shape (draw_count,)."""


class Ranking:
    """Trials sorted by ascending score. Operating points lie between distinct scores, so ties are never split.

    Parameters
    ----------
    scores : ndarray of shape (trial_count,)
        Higher scores favour the positive class.
    classes : ndarray of shape (trial_count,)
        The class index of each trial, as in `spoofkit.labels`.
    groups : ndarray of shape (trial_count,), optional
        The bootstrap group of each trial.
    splits_ties : bool
        Follow the ASVspoof scorers instead: equal scores are ranked in the order of their classes, so the positive
        trials are rejected first, and there is an operating point after every trial.

    Attributes
    ----------
    cut_indices : ndarray of shape (point_count,)
        The number of trials that each operating point rejects.
    """

    def __init__(
        self, scores: FloatArray, classes: IndexArray, groups: IndexArray | None = None, splits_ties: bool = False
    ) -> None:
        # Sorting each class's values and merging the runs is faster than one argsort, and orders ties by class.
        class_rows = [np.flatnonzero(classes == class_index) for class_index in CLASSES]
        class_counts = list(map(len, class_rows))
        if groups is None:
            runs = np.concatenate([np.sort(scores[rows]) for rows in class_rows])
        else:
            run_rows = np.concatenate([rows[np.argsort(scores[rows])] for rows in class_rows])
            runs = scores[run_rows]
            groups = groups[run_rows]
        del class_rows
        order = np.argsort(runs, kind="stable")
        self.scores = runs[order]
        self.classes = np.repeat(np.array(CLASSES, np.int8), class_counts)[order]
        self.groups = None if groups is None else groups[order]
        self._class_scores = np.split(runs, np.cumsum(class_counts[:-1]))
        del order
        is_cut = np.ones(len(scores) + 1, bool)
        if not splits_ties:
            np.not_equal(self.scores[1:], self.scores[:-1], out=is_cut[1:-1])
        self.cut_indices = np.flatnonzero(is_cut).astype(np.int32)

    @cached_property
    def rejection_counts(self) -> list[IndexArray]:
        """For each class, the number of its trials that each operating point rejects, shape (point_count,)."""
        counts = np.zeros((len(CLASSES), len(self.scores) + 1), np.int32)
        for class_index in CLASSES:
            if len(self._class_scores[class_index]):
                np.cumsum(self.classes == class_index, out=counts[class_index, 1:])
        has_ties = len(self.cut_indices) < counts.shape[1]
        return list(counts.take(self.cut_indices, axis=1) if has_ties else counts)

    @cached_property
    def curve(self) -> Curve:
        """The error rates at each operating point, as a single draw."""
        return Curve([counts[None] for counts in self.rejection_counts])

    def compute_mean_loss(self, loss: TrialLoss, class_index: int) -> FloatArray:
        """Return the mean of `loss` over the trials of one class, shape (1,)."""
        scores = self._class_scores[class_index]
        chunks = np.split(scores, range(_LOSS_CHUNK_TRIALS, len(scores), _LOSS_CHUNK_TRIALS))
        return np.array([sum(loss(chunk, class_index).sum() for chunk in chunks) / np.float64(len(scores))])

    def subsample_points(self, points_per_class: int) -> IndexArray:
        """Return the ascending indices of about `points_per_class` operating points for each class.

        They are evenly spaced in the arcsine of the square root of that class's error rate, so they are densest where
        the rate is near 0 or 1.
        """
        point_count = len(self.cut_indices)
        if point_count <= 2 * points_per_class:
            return np.arange(point_count)
        fractions = np.sin(np.linspace(0, np.pi / 2, points_per_class)) ** 2
        is_selected = np.zeros(point_count, bool)
        is_selected[[0, -1]] = True
        for class_index, counts in enumerate(self.rejection_counts):
            # Among points with an equal count, select the one with the lowest error rate on the opposite class.
            target_counts = np.rint(fractions * counts[-1]).astype(counts.dtype)
            if class_index == POSITIVE:
                is_selected[np.searchsorted(counts, target_counts, "right") - 1] = True
            else:
                is_selected[np.searchsorted(counts, target_counts)] = True
        return np.flatnonzero(is_selected)
