"""Outlier detection by Mahalanobis distances, with a limit that is set by cross-validation.

An observation is a sequence of vectors. A Gaussian is fitted to selected columns of each, so that a change in one short
vector is not averaged away by the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.numerics.one_class import ShrunkGaussian

_FOLD_COUNT = 5
_MAX_FOLD_FRACTION = 0.75
_MIN_SQUARED_DISTANCE = 1e-12
_MIN_SCALE = 1e-6
_MIN_LIMIT = 1.0  # standard deviations
_GAUSSIAN_ARRAY_NAMES = ("centre", "scale", "axes", "variances")


class _VectorModel(NamedTuple):
    """The `gaussian` of the `columns` of one vector, and the `median` and `scale` of held-out log distances."""

    vector_index: int
    columns: IndexArray
    gaussian: ShrunkGaussian
    median: float
    scale: float


@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """Gives the outlier score `max((ln d² - median) / scale) / limit`, over the vectors' Mahalanobis distances `d`.

    The score is near 0 for a typical observation, and above 1 for an outlier.
    """

    vector_models: Sequence[_VectorModel]
    limit: float

    def compute_score(self, vectors: Sequence[FloatArray]) -> float:
        """Return the outlier score of the observation `vectors`."""
        z_scores = (
            (_compute_log_distance(model.gaussian, vectors[model.vector_index][model.columns]) - model.median)
            / model.scale
            for model in self.vector_models
        )
        return max(z_scores) / self.limit

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """Return the arrays that a model file stores, with names that start with `prefix`."""
        arrays: dict[str, NDArray[Any]] = {
            f"{prefix}/limit": np.array([self.limit]),
            f"{prefix}/vector_indices": np.array([model.vector_index for model in self.vector_models]),
        }
        for model in self.vector_models:
            model_arrays = {"columns": model.columns, "statistics": np.array([model.median, model.scale])}
            for name, array in (model_arrays | model.gaussian.to_arrays()).items():
                arrays[f"{prefix}/{model.vector_index}/{name}"] = array
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        """Invert `to_arrays`."""
        models = []
        for index in arrays[f"{prefix}/vector_indices"].tolist():
            group = f"{prefix}/{index}"
            gaussian = ShrunkGaussian.from_arrays({name: arrays[f"{group}/{name}"] for name in _GAUSSIAN_ARRAY_NAMES})
            median, scale = arrays[f"{group}/statistics"].tolist()
            models.append(_VectorModel(index, arrays[f"{group}/columns"], gaussian, median, scale))
        return cls(models, arrays[f"{prefix}/limit"].item())


def fit_outlier_detector(
    matrices: Sequence[FloatArray],
    column_masks: Sequence[BoolArray],
    group_ids: NDArray[np.integer],
    quantile: float,
    margin_factor: float = 1.0,
) -> tuple[OutlierDetector, FloatArray]:
    """Return a detector, and the cross-validated outlier score of each observation, shape (observation_count,).

    Parameters
    ----------
    matrices : sequence of ndarray, each of shape (observation_count, dimension)
        The vectors of the observations.
    column_masks : sequence of ndarray of bool, each of shape (dimension,)
        The columns to use. At least one of all must be selected.
    group_ids : ndarray, shape (observation_count,)
        Observations with the same id, such as a speaker's, are held out together.
    quantile, margin_factor : float
        The limit is `margin_factor` times this quantile of the held-out maxima.
    """
    folds = _assign_folds(group_ids)
    models = []
    z_scores = []
    for index, (matrix, column_mask) in enumerate(zip(matrices, column_masks, strict=True)):
        if not column_mask.any():
            continue
        vectors = matrix[:, column_mask]
        log_distances = _cross_validate(vectors, folds)
        median = float(np.median(log_distances))
        scale = max(float(log_distances.std()), _MIN_SCALE)
        gaussian = ShrunkGaussian.from_vectors(vectors)
        models.append(_VectorModel(index, np.flatnonzero(column_mask), gaussian, median, scale))
        z_scores.append((log_distances - median) / scale)
    maxima = np.max(z_scores, axis=0)
    limit = margin_factor * max(float(np.quantile(maxima, quantile)), _MIN_LIMIT)
    return OutlierDetector(models, limit), maxima / limit


def _assign_folds(group_ids: NDArray[np.integer]) -> IndexArray:
    """Return each observation's fold. Groups are split only if one fold would otherwise hold nearly everything."""
    folds = np.unique_inverse(group_ids).inverse_indices % _FOLD_COUNT
    if np.bincount(folds).max() > _MAX_FOLD_FRACTION * len(folds):
        return np.arange(len(folds)) % _FOLD_COUNT
    return folds


def _cross_validate(vectors: FloatArray, folds: IndexArray) -> FloatArray:
    log_distances = np.empty(len(vectors))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        gaussian = ShrunkGaussian.from_vectors(vectors[~is_held_out])
        log_distances[is_held_out] = [_compute_log_distance(gaussian, vector) for vector in vectors[is_held_out]]
    return log_distances


def _compute_log_distance(gaussian: ShrunkGaussian, vector: FloatArray) -> float:
    return float(np.log(max(gaussian.compute_squared_distance(vector), _MIN_SQUARED_DISTANCE)))
