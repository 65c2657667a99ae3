"""Comparing embeddings: LDA, length normalisation, and then the cosine or two-covariance PLDA."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray

_EM_ITERATIONS = 10


class Scatter(NamedTuple):
    """The sufficient statistics of LDA and PLDA.

    `counts` has shape (speaker_count,), `means` (speaker_count, dimension) and `within` (dimension, dimension).
    """

    counts: FloatArray  # per speaker
    means: FloatArray
    within: FloatArray  # the sum of outer products about each speaker's mean

    @property
    def degrees_of_freedom(self) -> float:
        """The number of vectors minus the number of speakers."""
        return float(self.counts.sum() - len(self.counts))


class ScatterAccumulator:
    """Gathers a `Scatter` from blocks of vectors. Sums are taken about the first block's mean, for precision."""

    def __init__(self, speaker_count: int) -> None:
        self._counts = np.zeros(speaker_count)
        self._origin = np.empty(0)

    def add_vectors(self, vectors: FloatArray, speaker_indices: IndexArray) -> None:
        """Add `vectors`, shape (vector_count, dimension), with one speaker index each in `speaker_indices`."""
        if not len(self._origin):
            self._origin = vectors.mean(axis=0, dtype=np.float64)
            self._sums = np.zeros((len(self._counts), vectors.shape[1]))
            self._products = np.zeros((vectors.shape[1],) * 2)
        vectors = vectors - self._origin
        np.add.at(self._counts, speaker_indices, 1)
        np.add.at(self._sums, speaker_indices, vectors)
        self._products += vectors.T @ vectors

    def compute_scatter(self) -> Scatter:
        """Return the statistics of all added vectors."""
        means = self._sums / self._counts[:, None]
        return Scatter(self._counts, means + self._origin, self._products - self._sums.T @ means)


class Projection(NamedTuple):
    """The affine map `(x - centre) @ matrix`."""

    centre: FloatArray
    matrix: FloatArray

    def __call__(self, vectors: FloatArray) -> FloatArray:
        """Return the projection of `vectors`, whose last axis has the dimension of `centre`."""
        return (vectors - self.centre) @ self.matrix

    def to_arrays(self, prefix: str) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores in the group `prefix`."""
        return {f"{prefix}/centre": self.centre, f"{prefix}/matrix": self.matrix}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray], prefix: str) -> Projection:
        """Invert `to_arrays`."""
        return cls(arrays[f"{prefix}/centre"], arrays[f"{prefix}/matrix"])


@dataclass(frozen=True, eq=False)
class Plda:
    """Two-covariance PLDA in diagonal form (Ioffe, 2006).

    Attributes
    ----------
    projection : Projection
        Makes the within-speaker covariance the identity, and the between-speaker covariance diagonal.
    variances : ndarray, shape (dimension,)
        That diagonal.
    """

    projection: Projection
    variances: FloatArray

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores."""
        return self.projection.to_arrays("plda") | {"plda/variances": self.variances}

    @classmethod
    def find_in_arrays(cls, arrays: Mapping[str, FloatArray]) -> Plda | None:
        """Invert `to_arrays`; return None if `arrays` hold no PLDA."""
        if "plda/matrix" not in arrays:
            return None
        return cls(Projection.from_arrays(arrays, "plda"), arrays["plda/variances"])

    def compute_llrs(self, counts: FloatArray, means: FloatArray, test_vector: FloatArray) -> FloatArray:
        """Return `log N(t; n p m, 1 + p) - log N(t; 0, 1 + v)` per speaker, with `p = v / (1 + n v)`.

        Parameters
        ----------
        counts : ndarray, shape (speaker_count,)
            Each speaker's number `n` of enrolment vectors.
        means : ndarray, shape (speaker_count, dimension)
            Their projected mean `m`.
        test_vector : ndarray, shape (dimension,)
            The projected test vector `t`.
        """
        counts = counts[:, None]
        posterior_variances = self.variances / (1 + counts * self.variances)
        errors = test_vector - counts * posterior_variances * means
        same_speaker = errors**2 / (1 + posterior_variances) + np.log1p(posterior_variances)
        other_speaker = test_vector**2 / (1 + self.variances) + np.log1p(self.variances)
        return 0.5 * (other_speaker - same_speaker).sum(axis=1)


def normalise_length(vectors: FloatArray) -> FloatArray:
    """Return `vectors` scaled to unit Euclidean norm along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def fit_lda(scatter: Scatter, dimension: int) -> Projection:
    """Return the linear discriminant projection onto `dimension` axes.

    Columns are standardised, and the within-speaker covariance is shrunk towards a multiple of the identity by
    the oracle approximating shrinkage of Chen et al. (2010), which vanishes as the number of vectors grows.
    """
    centre = scatter.counts @ scatter.means / scatter.counts.sum()
    between = (scatter.means - centre).T * scatter.counts @ (scatter.means - centre) / scatter.counts.sum()
    variances = between.diagonal() + scatter.within.diagonal() / scatter.counts.sum()
    scale = 1 / np.sqrt(np.where(variances > 1e-12 * centre**2 + 1e-30, variances, np.inf))
    within, between = (
        matrix * np.outer(scale, scale) for matrix in (scatter.within / scatter.degrees_of_freedom, between)
    )
    input_dimension = len(centre)
    mean_variance = max(within.trace() / len(centre), 1e-6)
    squared_norm = np.vdot(within, within)
    denominator = (scatter.degrees_of_freedom + 1) * (squared_norm - input_dimension * mean_variance**2)
    shrinkage = np.clip((squared_norm + (input_dimension * mean_variance) ** 2) / max(denominator, 1e-30), 1e-6, 1)
    _, axes = _diagonalise_jointly(
        between, (1 - shrinkage) * within + shrinkage * mean_variance * np.eye(input_dimension)
    )
    return Projection(centre, scale[:, None] * axes[:, :dimension])


def fit_plda(scatter: Scatter) -> Plda:
    """Fit `x = centre + y + e` by EM, with speaker factor `y ~ N(0, between)` and residual `e ~ N(0, within)`."""
    counts = scatter.counts[:, None]
    centre = scatter.means.mean(axis=0)
    means = scatter.means - centre
    ridge = np.eye(len(centre)) * (1e-6 * np.vdot(means, means) / means.size + 1e-12)
    within = scatter.within / scatter.degrees_of_freedom + ridge
    between = means.T @ means / len(means)
    for _ in range(_EM_ITERATIONS):
        variances, axes = _diagonalise_jointly(between, within)
        inverse_axes = np.linalg.inv(axes)
        projected_means = means @ axes
        posterior_variances = variances / (1 + counts * variances)
        factors = counts * posterior_variances * projected_means
        between = (
            inverse_axes.T
            @ (factors.T @ factors + np.diag(posterior_variances.sum(axis=0)))
            @ inverse_axes
            / len(means)
        )
        residual_scatter = (projected_means - factors).T @ (counts * (projected_means - factors)) + np.diag(
            (counts * posterior_variances).sum(axis=0)
        )
        within = (scatter.within + inverse_axes.T @ residual_scatter @ inverse_axes) / counts.sum() + ridge
    variances, axes = _diagonalise_jointly(between, within)
    return Plda(Projection(centre, axes), variances)


def _diagonalise_jointly(between: FloatArray, within: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Solve `between a = value within a`; return the values in descending order and the axes as columns.

    `scipy.linalg.eigh` would add SciPy's import time, and may flip the signs of the stored axes.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    values, vectors = np.linalg.eigh(whitening @ between @ whitening.T)
    return np.maximum(values[::-1], 0), whitening.T @ vectors[:, ::-1]
