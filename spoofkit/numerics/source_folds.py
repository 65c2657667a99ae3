"""Weighting recordings by their source, and cross-validation folds that leave whole sources out."""

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray


def compute_source_weights(sources: IndexArray, is_bonafide: BoolArray) -> FloatArray:
    """Return `1 / sqrt(n)` for each recording, with `n` the number of recordings of its source and class.

    A large source then counts for more than a small one, but not in proportion.
    """
    _, groups, counts = np.unique(2 * sources + is_bonafide, return_inverse=True, return_counts=True)
    return np.asarray(1 / np.sqrt(counts[groups]))


def assign_folds(sources: IndexArray, is_bonafide: BoolArray, fold_count: int) -> IndexArray:
    """Return each recording's fold. Sources go, the largest first, to the fold that has least of their classes."""
    class_indices = is_bonafide.astype(int)
    fractions = np.zeros((sources.max() + 1, 2))
    np.add.at(fractions, (sources, class_indices), 1 / np.bincount(class_indices)[class_indices])
    fold_fractions = np.zeros((fold_count, 2))
    source_folds = np.zeros(len(fractions), np.intp)
    for source in np.argsort(-fractions.sum(axis=1), kind="stable"):
        source_folds[source] = np.argmin(fold_fractions @ fractions[source])
        fold_fractions[source_folds[source]] += fractions[source]
    return source_folds[sources]
