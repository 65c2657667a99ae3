"""Fitting a `WindowClassifier` by weighted ridge regression, with a Nyström basis for the kernel.

The normal equations add over windows. So the features are read in blocks, and leaving a fold out costs one subtraction
and one solution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.numerics.window_classifier import (
    SUMMARY_SIZE,
    FeatureMap,
    GaussianKernel,
    WindowClassifier,
    WindowOutput,
)

_MAX_SAMPLED_WINDOWS = 10000
_MAX_LANDMARKS = 2500
_WINDOWS_PER_LANDMARK = 4
_BLOCK_SIZE = 1024
_MIN_DEVIATION = 1e-4
_KERNEL_JITTER = 1e-3
_PENALTY = 1.1  # divided by the number of windows
_SPEECH_PENALTY = 1e-4
_NONSPEECH_WEIGHT = 0.15  # relative to all speech


class GroupSettings(NamedTuple):
    """How one group of features enters: by `component_count` components, whose total variance is scaled to 1.

    `linear_gain` and `kernel_gain` multiply those in the linear term and in the kernel.
    """

    component_count: int
    linear_gain: float
    kernel_gain: float = 0.0


class WindowLabels(NamedTuple):
    """For each window: its two labels, its relative weight, which is 0 if it may not be fitted on, and its fold."""

    is_bonafide: BoolArray
    is_speech: BoolArray
    weights: FloatArray
    folds: IndexArray


class _NormalEquations(NamedTuple):
    """`X' W X` and `X' W y`."""

    gram: FloatArray
    moments: FloatArray

    def add_rows(self, design: FloatArray, is_positive: BoolArray, weights: FloatArray) -> None:
        """Add the rows of `design`, with the targets 1 and -1."""
        roots = np.sqrt(weights, dtype=np.float32)
        weighted = design * roots[:, None]
        self.gram[:] += weighted.T @ weighted
        self.moments[:] += np.where(is_positive, roots, -roots) @ weighted


@dataclass(frozen=True)
class _Basis:
    """The columns of the regression: a constant, the scaled components, and the whitened kernel values."""

    feature_map: FeatureMap
    kernel: GaussianKernel
    whitening: FloatArray
    linear_gains: Sequence[float]

    @property
    def linear_size(self) -> int:
        """The number of columns before the kernel's."""
        return 1 + sum(projection.shape[1] for projection in self.feature_map.projections)

    def build_design(self, features: FloatArray) -> FloatArray:
        """Return the rows of the regression for `features`."""
        components = self.feature_map.project_groups(self.feature_map.standardise_features(features))
        kernel_values = self.kernel.evaluate_points(self.kernel.locate_windows(components))
        linear_parts = (part * np.float32(gain) for part, gain in zip(components, self.linear_gains, strict=True))
        return np.hstack((np.ones((len(features), 1), np.float32), *linear_parts, kernel_values @ self.whitening))

    def create_classifier(self, solution: FloatArray, speech_solution: FloatArray) -> WindowClassifier:
        """Return the classifier with these coefficients. It keeps only the components that it still needs."""
        projections = self.feature_map.projections
        biases, *coefficients = np.split(
            np.column_stack((solution[: self.linear_size], speech_solution)),
            np.cumsum([1, *(projection.shape[1] for projection in projections[:-1])]),
        )
        linear_weights = np.vstack(
            [
                np.float32(gain) * projection.astype(np.float32) @ group_coefficients
                for gain, projection, group_coefficients in zip(
                    self.linear_gains, projections, coefficients, strict=True
                )
            ]
        )
        kept_projections = [
            projection if gain else projection[:, :SUMMARY_SIZE].copy()
            for projection, gain in zip(projections, self.kernel.gains, strict=True)
        ]
        feature_map = replace(self.feature_map, projections=kept_projections)
        kernel_weights = self.whitening @ solution[self.linear_size :]
        return WindowClassifier(feature_map, self.kernel, linear_weights, kernel_weights, biases[0])


def cross_validate_classifier(
    features: FloatArray,
    group_sizes: Sequence[int],
    settings: Sequence[GroupSettings],
    labels: WindowLabels,
    rng: np.random.Generator,
) -> tuple[WindowClassifier, WindowOutput]:
    """Return the classifier of all folds, and each window's output from the classifier of the other folds.

    The standardisation, the components and the landmarks use no label, and are shared by all folds.

    Parameters
    ----------
    features : ndarray, shape (window_count, sum(group_sizes))
        The windows. The array may be mapped from a file.
    group_sizes, settings : sequence
        The number of columns of each feature group, and how it is used.
    labels : WindowLabels
        Both classes get the same total weight.
    rng : Generator
        Draws the landmarks and the windows for the components.
    """
    class_indices = np.where(labels.is_speech, labels.is_bonafide, 2)
    class_totals = np.bincount(class_indices, labels.weights, 3)
    class_weights = np.array([0.5, 0.5, _NONSPEECH_WEIGHT]) / np.where(class_totals > 0, class_totals, 1)
    weights = labels.weights * class_weights[class_indices]
    fitted_rows = np.flatnonzero((weights > 0) & labels.is_speech)
    sampled_rows = np.sort(rng.permutation(fitted_rows)[:_MAX_SAMPLED_WINDOWS])
    basis = _fit_basis(features[sampled_rows], group_sizes, settings, rng)

    folds = np.unique(labels.folds)
    equations = [_create_equations(basis.linear_size + len(basis.whitening)) for _ in folds]
    speech_equations = [_create_equations(basis.linear_size) for _ in folds]
    for index, fold in enumerate(folds):
        for rows in _split_rows((labels.folds == fold) & (weights > 0)):
            design = basis.build_design(features[rows])
            equations[index].add_rows(design, labels.is_bonafide[rows], weights[rows] * labels.is_speech[rows])
            speech_equations[index].add_rows(design[:, : basis.linear_size], labels.is_speech[rows], weights[rows])
    solutions = _solve_folds(equations, _PENALTY / len(fitted_rows))
    speech_solutions = _solve_folds(speech_equations, _SPEECH_PENALTY)
    classifier, *fold_classifiers = map(basis.create_classifier, solutions, speech_solutions, strict=True)

    output_rows = []
    outputs = []
    for fold, fold_classifier in zip(folds, fold_classifiers, strict=True):
        shared_classifier = replace(fold_classifier, feature_map=classifier.feature_map)
        for rows in _split_rows(labels.folds == fold):
            output_rows.append(rows)
            outputs.append(shared_classifier.classify_windows(features[rows]))
    order = np.argsort(np.concatenate(output_rows))
    return classifier, WindowOutput(*(np.concatenate(parts)[order] for parts in zip(*outputs, strict=True)))


def _fit_basis(
    sample: FloatArray, group_sizes: Sequence[int], settings: Sequence[GroupSettings], rng: np.random.Generator
) -> _Basis:
    from scipy import linalg
    from sklearn.utils.extmath import randomized_svd

    z_scores = sample.astype(np.float32)
    feature_map = FeatureMap(z_scores.mean(axis=0), 1 / (z_scores.std(axis=0) + np.float32(_MIN_DEVIATION)), ())
    z_scores = feature_map.standardise_features(z_scores)
    projections = []
    for group, group_settings in zip(np.split(z_scores, np.cumsum(group_sizes[:-1]), axis=1), settings, strict=True):
        component_count = min(group_settings.component_count, *group.shape)
        _, singular_values, axes = randomized_svd(
            np.ascontiguousarray(group), component_count, n_iter=1, random_state=int(rng.integers(1 << 31))
        )
        projections.append((axes.T * np.sqrt(len(group)) / np.linalg.norm(singular_values)).astype(np.float16))
    feature_map = replace(feature_map, projections=projections)

    landmark_count = min(_MAX_LANDMARKS, -(-len(sample) // _WINDOWS_PER_LANDMARK))
    kernel = GaussianKernel(np.array([group.kernel_gain for group in settings]), np.zeros((0, 0)))
    points = kernel.locate_windows(feature_map.project_groups(z_scores[rng.permutation(len(sample))[:landmark_count]]))
    kernel = replace(kernel, landmarks=points.astype(np.float16))
    identity = np.eye(landmark_count)
    factor = linalg.cholesky(kernel.evaluate_points(kernel.landmarks.astype(np.float32)) + _KERNEL_JITTER * identity)
    whitening = linalg.solve_triangular(factor, identity).astype(np.float32)
    return _Basis(feature_map, kernel, whitening, [group.linear_gain for group in settings])


def _create_equations(size: int) -> _NormalEquations:
    return _NormalEquations(np.zeros((size, size), np.float32), np.zeros(size, np.float32))


def _split_rows(is_selected: BoolArray) -> Iterator[IndexArray]:
    rows = np.flatnonzero(is_selected)
    return (rows[start : start + _BLOCK_SIZE] for start in range(0, len(rows), _BLOCK_SIZE))


def _solve_folds(equations: Sequence[_NormalEquations], penalty: float) -> Iterator[FloatArray]:
    """Yield the ridge solution for all of `equations`, and then that without each of them."""
    from scipy import linalg

    total_gram = sum(
        (item.gram for item in equations), np.float32(penalty) * np.eye(len(equations[0].gram), dtype=np.float32)
    )
    total_moments = np.sum([item.moments for item in equations], axis=0)
    for gram, moments in (_create_equations(1), *equations):  # the first subtracts zeros
        factor = linalg.cho_factor(total_gram - gram, overwrite_a=True, check_finite=False)
        yield linalg.cho_solve(factor, total_moments - moments, check_finite=False)
