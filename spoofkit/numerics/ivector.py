"""The total variability model (Dehak et al., 2011), trained by EM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, islice
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.numerics.gmm import Gmm
from spoofkit.numerics.gmm_em import compute_baum_welch_statistics

_BLOCK_UTTERANCES = 64  # enough for matrix products to run at full speed
_BLOCK_COMPONENTS = 32


class _Posteriors(NamedTuple):
    """A row per utterance."""

    counts: FloatArray
    first_order: FloatArray
    precisions: FloatArray  # of the i-vector
    projections: FloatArray  # the precision times the posterior mean


@dataclass(frozen=True, eq=False)
class IvectorExtractor:
    """The model `M = m + sqrt(v) T w` of an utterance's GMM means, with the i-vector `w ~ N(0, I)`.

    `m` and `v` are those of `ubm`. `T` is `loadings`, float32 of shape (component_count, dimension, rank).
    """

    ubm: Gmm
    loadings: FloatArray

    def __reduce__(self) -> tuple[type, tuple[Gmm, FloatArray]]:
        return IvectorExtractor, (self.ubm, self.loadings)

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores."""
        return self.ubm.to_arrays("ubm") | {"loadings": self.loadings}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> IvectorExtractor:
        """Invert `to_arrays`."""
        return cls(Gmm.from_arrays(arrays, "ubm"), arrays["loadings"])

    @property
    def rank(self) -> int:
        """The dimension of an i-vector."""
        return int(self.loadings.shape[2])

    @cached_property
    def triangle_indices(self) -> tuple[IndexArray, IndexArray]:
        """The indices that pack a flattened symmetric matrix into its upper triangle, and those that unpack it."""
        upper = np.triu_indices(self.rank)
        packed_indices = np.empty((self.rank, self.rank), np.intp)
        packed_indices[upper] = np.arange(len(upper[0]))
        packed_indices.T[upper] = packed_indices[upper]
        return upper[0] * self.rank + upper[1], packed_indices

    @cached_property
    def _grams(self) -> FloatArray:
        return np.stack([(loading.T @ loading).take(self.triangle_indices[0]) for loading in self.loadings])

    def compute_posteriors(self, utterances: Sequence[FloatArray]) -> _Posteriors:
        """Return each frame matrix's statistics `n` and `f`, precision `I + sum_k n_k T_k' T_k`, and `T' f`."""
        counts = np.empty((len(utterances), len(self.loadings)), np.float32)
        first_order = np.empty((len(utterances), *self.loadings.shape[:2]), np.float32)
        for row, frames in enumerate(utterances):
            counts[row], first_order[row] = compute_baum_welch_statistics(self.ubm, frames)
        first_order = first_order.reshape(len(utterances), -1)
        precisions = (counts @ self._grams).take(self.triangle_indices[1], axis=1).astype(np.float64)
        precisions.reshape(len(utterances), -1)[:, :: self.rank + 1] += 1
        return _Posteriors(
            counts, first_order, precisions, (first_order @ self.loadings.reshape(-1, self.rank)).astype(np.float64)
        )

    def __call__(self, utterances: Sequence[FloatArray]) -> FloatArray:
        """Return the posterior mean of `w` for each frame matrix, shape (utterance_count, rank)."""
        blocks = (self.compute_posteriors(block) for block in batched(utterances, _BLOCK_UTTERANCES, strict=False))
        return np.concatenate(
            [np.linalg.solve(block.precisions, block.projections[..., None])[..., 0] for block in blocks],
            dtype=np.float32,
        )


@dataclass
class IvectorStatistics:
    """Additive sufficient statistics. `utterance_count` and `frame_count` count the data that they cover."""

    utterance_count: int
    frame_count: int
    gain: float  # in log-likelihood over the UBM, with the same alignment
    weighted_moments: FloatArray  # per component, the triangle of the sum of count times E[w w']
    cross_moments: FloatArray  # the sum of first-order statistics times E[w]'
    moments: FloatArray  # the triangle of the sum of E[w w']

    def __add__(self, other: IvectorStatistics) -> IvectorStatistics:
        return IvectorStatistics(
            self.utterance_count + other.utterance_count,
            self.frame_count + other.frame_count,
            self.gain + other.gain,
            self.weighted_moments + other.weighted_moments,
            self.cross_moments + other.cross_moments,
            self.moments + other.moments,
        )


def initialise_extractor(ubm: Gmm, rank: int, rng: np.random.Generator) -> IvectorExtractor:
    """Return an extractor of `rank` dimensions with small Gaussian loadings."""
    return IvectorExtractor(ubm, rng.standard_normal((*ubm.means.shape, rank), np.float32) * (0.1 / rank**0.5))


def accumulate_statistics(extractor: IvectorExtractor, utterances: Iterable[FloatArray]) -> IvectorStatistics:
    """Run the E step on the frame matrices `utterances`."""
    remaining = iter(utterances)
    total = _accumulate_block(extractor, list(islice(remaining, _BLOCK_UTTERANCES)))
    while block := list(islice(remaining, _BLOCK_UTTERANCES)):
        total += _accumulate_block(extractor, block)
    return total


def _accumulate_block(extractor: IvectorExtractor, block: Sequence[FloatArray]) -> IvectorStatistics:
    counts, first_order, precisions, projections = extractor.compute_posteriors(block)
    cholesky_factors = np.linalg.cholesky(precisions)
    inverse_factors = _invert_lower_triangular(cholesky_factors)
    moments = inverse_factors.mT @ inverse_factors
    means = (moments @ projections[:, :, None])[:, :, 0]
    gain = 0.5 * np.vdot(means, projections) - np.log(cholesky_factors.diagonal(axis1=1, axis2=2)).sum()
    moments += means[:, :, None] * means[:, None, :]
    triangles = moments.reshape(len(block), -1).take(extractor.triangle_indices[0], axis=1)
    cross_moments = first_order.T @ means.astype(np.float32)
    weighted = counts.T @ triangles.astype(np.float32)
    return IvectorStatistics(
        len(block), sum(map(len, block)), float(gain), weighted, cross_moments, triangles.sum(axis=0)
    )


def update_extractor(extractor: IvectorExtractor, statistics: IvectorStatistics) -> IvectorExtractor:
    """Run the M step, then the minimum divergence step, which gives the i-vectors a unit second moment."""
    packed_indices = extractor.triangle_indices[1]
    cross_moments = statistics.cross_moments.reshape(extractor.loadings.shape)
    whitening = np.linalg.cholesky(statistics.moments[packed_indices] / statistics.utterance_count)
    loadings = np.empty_like(extractor.loadings)
    for block in (slice(start, start + _BLOCK_COMPONENTS) for start in range(0, len(loadings), _BLOCK_COMPONENTS)):
        moments = statistics.weighted_moments[block].take(packed_indices, axis=1).astype(np.float64)
        # The ridge covers float32 rounding, and gives a component that saw no frames no loading.
        moments += np.eye(extractor.rank) * (1e-6 * moments.trace(axis1=1, axis2=2) + 1e-6)[:, None, None]
        inverse_factors = _invert_lower_triangular(np.linalg.cholesky(moments))
        loadings[block] = cross_moments[block] @ inverse_factors.mT @ inverse_factors @ whitening
    return IvectorExtractor(extractor.ubm, loadings)


def _invert_lower_triangular(lower: FloatArray) -> FloatArray:
    """Invert a stack of lower triangular matrices blockwise, which is faster than `np.linalg.inv`."""
    size = lower.shape[1]
    if size == 1:
        return 1 / lower
    half = size // 2
    inverses = np.zeros_like(lower)
    top = _invert_lower_triangular(lower[:, :half, :half])
    bottom = _invert_lower_triangular(lower[:, half:, half:])
    inverses[:, :half, :half] = top
    inverses[:, half:, half:] = bottom
    inverses[:, half:, :half] = -(bottom @ (lower[:, half:, :half] @ top))
    return inverses
