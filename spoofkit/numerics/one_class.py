"""A full-covariance Gaussian whose correlation matrix is shrunk towards the identity."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.numerics.standardisation import fit_standardisation

_SHRINKAGE = 0.05


@dataclass(frozen=True, eq=False)
class ShrunkGaussian:
    """A Gaussian of standardised vectors with covariance `(1 - s) R + s I`, for correlations `R` and `s = 0.05`.

    Attributes
    ----------
    centre, scale : ndarray, shape (dimension,)
        The mean and the inverse standard deviation of each column.
    axes : ndarray, shape (rank, dimension)
        The eigenvectors of `R`. The rank is at most the number of training vectors.
    variances : ndarray, shape (rank,)
        Their eigenvalues.
    """

    centre: FloatArray
    scale: FloatArray
    axes: FloatArray
    variances: FloatArray

    @classmethod
    def from_vectors(cls, vectors: FloatArray) -> Self:
        """Fit on `vectors`, shape (vector_count, dimension)."""
        centre, scale = fit_standardisation(vectors)
        standardised = (vectors - centre) * scale
        _, singular_values, axes = np.linalg.svd(standardised / np.sqrt(len(vectors)), full_matrices=False)
        return cls(centre, scale, axes, singular_values**2)

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores."""
        return {"centre": self.centre, "scale": self.scale, "axes": self.axes, "variances": self.variances}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> Self:
        """Invert `to_arrays`."""
        return cls(arrays["centre"], arrays["scale"], arrays["axes"], arrays["variances"])

    def compute_squared_distance(self, vector: FloatArray) -> float:
        """Return the squared Mahalanobis distance of `vector`, shape (dimension,), from the mean."""
        standardised = (vector - self.centre) * self.scale
        squared_projections = (self.axes @ standardised) ** 2
        squared_residual = max(0.0, float(standardised @ standardised - squared_projections.sum()))
        precisions = 1 / ((1 - _SHRINKAGE) * self.variances + _SHRINKAGE)
        return float(squared_projections @ precisions + squared_residual / _SHRINKAGE)
