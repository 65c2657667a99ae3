"""SVM training with scikit-learn, with hyperparameters selected by grouped cross-validation."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.numerics.standardisation import fit_standardisation
from spoofkit.numerics.svm import Svm, compute_rbf_kernel

_FOLD_COUNT = 4
_MAX_SEARCH_VECTORS = 8000  # whole groups, up to about this many vectors, choose the settings
_MAX_LANDMARKS = 4000
_COSTS = {"linear": (1e-4, 1e-3, 1e-2, 1e-1), "rbf": (0.3, 1, 3, 10)}
_GAMMAS = (0.15, 0.4, 1)  # times one over the number of columns


class SvmProblem(NamedTuple):
    """Training vectors, shape (vector_count, dimension), with a target and a group index for each."""

    vectors: FloatArray
    targets: NDArray[np.number]  # class indices from 0, or regression targets
    groups: IndexArray

    @property
    def is_regression(self) -> bool:
        """Whether the targets are real values instead of class indices."""
        return self.targets.dtype.kind == "f"

    def select_rows(self, rows: IndexArray) -> SvmProblem:
        """Return the problem restricted to the indices `rows`."""
        return SvmProblem(self.vectors[rows], self.targets[rows], self.groups[rows])


class SvmHyperparameters(NamedTuple):
    """The kernel name, the cost C, and the RBF gamma times the number of columns (0 for a linear kernel)."""

    kernel: str
    cost: float
    gamma: float


def list_candidates(kernel: str, cost: float | None, gamma: float | None) -> list[SvmHyperparameters]:
    """Return the search grid for `kernel`. A given `cost` or `gamma` fixes that axis."""
    costs = (cost,) if cost else _COSTS[kernel]
    gammas = (gamma,) if gamma else _GAMMAS
    if kernel == "linear":
        gammas = (0,)
    return [SvmHyperparameters(kernel, cost, gamma) for gamma, cost in product(gammas, costs)]


def split_folds(problem: SvmProblem, rng: np.random.Generator) -> Iterator[tuple[IndexArray, IndexArray]]:
    """Yield training and test row indices with disjoint groups, omitting folds whose training rows lack a class.

    scikit-learn's `GroupKFold` assigns groups differently, which would change seeded results, and cannot limit
    the number of vectors.
    """
    group_ranks = rng.permutation(problem.groups.max() + 1)[problem.groups]
    sizes = np.bincount(group_ranks)
    group_count = max(_FOLD_COUNT, int(np.searchsorted(np.cumsum(sizes), _MAX_SEARCH_VECTORS)) + 1)
    for fold in range(min(_FOLD_COUNT, len(sizes))):
        fit, test = (
            np.flatnonzero((group_ranks < group_count) & ((group_ranks % _FOLD_COUNT == fold) == is_held_out))
            for is_held_out in (False, True)
        )
        if len(fit) and (problem.is_regression or len(set(problem.targets[fit])) == problem.targets.max() + 1):
            yield fit, test


def compute_loss(outputs: FloatArray, targets: NDArray[np.number]) -> float:
    """Return the mean absolute error for regression, or the class-balanced error rate."""
    if targets.dtype.kind == "f":
        return float(np.abs(outputs[:, 0] - targets).mean())
    predictions = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0
    return float(
        np.mean([np.mean(predictions[targets == class_index] != class_index) for class_index in np.unique(targets)])
    )


def fit_svm(problem: SvmProblem, hyperparameters: SvmHyperparameters) -> Svm:
    """Return an SVM trained on the standardised vectors of `problem`."""
    from sklearn.exceptions import ConvergenceWarning

    centre, scale = fit_standardisation(problem.vectors)
    scale *= np.sqrt(hyperparameters.gamma / max(1, int(np.count_nonzero(scale))) or 1)
    points = (problem.vectors - centre) * scale
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # at costs that the search rejects
        fitted = (_fit_regressor if problem.is_regression else _fit_classifier)(
            points, problem.targets, hyperparameters
        )
    return Svm(centre, scale, *fitted)


def _fit_classifier(
    points: FloatArray, classes: NDArray[np.number], hyperparameters: SvmHyperparameters
) -> tuple[FloatArray, ...]:
    """Return the support vectors, weights and offsets: one output for two classes, otherwise one-vs-rest."""
    from sklearn.svm import SVC, LinearSVC

    class_masks = [classes == class_index for class_index in ([1] if classes.max() == 1 else range(classes.max() + 1))]
    if hyperparameters.kernel == "linear":
        estimators = [
            LinearSVC(C=hyperparameters.cost, class_weight="balanced", dual=False).fit(points, class_mask)
            for class_mask in class_masks
        ]
        weights = np.column_stack([estimator.coef_[0] for estimator in estimators])
        support = points[:0]
    else:
        is_small = len(points) <= _MAX_SEARCH_VECTORS  # BLAS computes a whole kernel far faster than libsvm a part
        inputs, kernel = (compute_rbf_kernel(points, points), "precomputed") if is_small else (points, "rbf")
        options = {
            "C": hyperparameters.cost,
            "kernel": kernel,
            "gamma": 1,
            "class_weight": "balanced",
            "cache_size": 400,
        }
        estimators = [SVC(**options).fit(inputs, class_mask) for class_mask in class_masks]
        weights = np.zeros((len(points), len(class_masks)))
        for column, estimator in enumerate(estimators):
            weights[estimator.support_, column] = estimator.dual_coef_[0]
        is_support = weights.any(axis=1)
        weights = weights[is_support]
        support = points[is_support]
    return support.astype(np.float32), weights, np.array([estimator.intercept_[0] for estimator in estimators])


def _fit_regressor(
    points: FloatArray, values: NDArray[np.number], hyperparameters: SvmHyperparameters
) -> tuple[FloatArray, ...]:
    """Fit a least-squares SVM (ridge regression), with a Nyström approximation for the RBF kernel."""
    from sklearn.linear_model import Ridge

    if hyperparameters.kernel == "linear":
        ridge = Ridge(1 / hyperparameters.cost).fit(points, values)
        return points[:0], ridge.coef_[:, None], np.array([ridge.intercept_])
    count = min(_MAX_LANDMARKS, -(-len(points) // 3))
    support = points[np.arange(count) * len(points) // count]
    mean = values.mean()
    normal_matrix = (compute_rbf_kernel(support, support) + 1e-6 * np.eye(count)) / (10 * hyperparameters.cost)
    right_hand_side = np.zeros(count)
    for rows in np.array_split(np.arange(len(points)), -(-len(points) // 2048)):
        kernel = compute_rbf_kernel(points[rows], support)
        normal_matrix += kernel.T @ kernel
        right_hand_side += (values[rows] - mean) @ kernel
    return support.astype(np.float32), np.linalg.solve(normal_matrix, right_hand_side)[:, None], np.array([mean])
