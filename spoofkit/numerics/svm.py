"""A trained support vector machine as plain arrays. Scoring needs no scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spoofkit.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Svm:
    """The function `f((x - centre) * scale) @ weights + offsets`.

    `f` is the identity for a linear model, and otherwise the RBF kernel against each row of `support`.
    """

    centre: FloatArray
    scale: FloatArray  # 0 for a column that is not used; for an RBF kernel, this holds the root of its gamma too
    support: FloatArray  # no rows for a linear model
    weights: FloatArray  # a column per output
    offsets: FloatArray

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores."""
        return {
            "centre": self.centre,
            "scale": self.scale,
            "support": self.support,
            "weights": self.weights,
            "offsets": self.offsets,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> Svm:
        """Invert `to_arrays`."""
        return cls(arrays["centre"], arrays["scale"], arrays["support"], arrays["weights"], arrays["offsets"])

    def pad_to_dimension(self, dimension: int) -> Svm:
        """Return the SVM for vectors of `dimension` values, which ignores those that it was not trained on."""
        padding = (0, dimension - len(self.centre))
        padded = replace(self, centre=np.pad(self.centre, padding), scale=np.pad(self.scale, padding))
        if len(self.support):
            return replace(padded, support=np.pad(self.support, ((0, 0), padding)))
        return replace(padded, weights=np.pad(self.weights, (padding, (0, 0))))

    def __call__(self, vectors: FloatArray) -> FloatArray:
        """Return the outputs for `vectors`, shape (vector_count, output_count)."""
        points: FloatArray = (vectors - self.centre) * self.scale
        if len(self.support):
            points = compute_rbf_kernel(points, self.support, self._norms)
        return points @ self.weights + self.offsets

    @cached_property
    def _norms(self) -> FloatArray:
        return np.asarray(np.vecdot(self.support, self.support))


def compute_rbf_kernel(points: FloatArray, support: FloatArray, norms: FloatArray | None = None) -> FloatArray:
    """Return `exp(-|p - s|^2)`, shape (point_count, support_count); `norms` may give `|s|^2` precomputed."""
    kernel = 2 * points.astype(support.dtype) @ support.T
    kernel -= np.vecdot(support, support) if norms is None else norms
    kernel -= np.vecdot(points, points)[:, None]
    return np.exp(kernel, out=kernel)
