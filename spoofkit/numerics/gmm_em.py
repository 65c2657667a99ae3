"""EM training of diagonal GMMs. Statistics are additive, so workers can accumulate batches independently."""

from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.numerics.gmm import BLOCK_FRAMES, Gmm

BEAM = 13.0  # nats below a frame's maximum log joint; the pruned components hold about 1e-5 of the posterior
_FLOAT32_CHUNK_FRAMES = 4096  # frames summed in float32 before the sum joins the float64 total
_MIN_OCCUPANCY = 0.5  # frames
_KMEANS_ITERATIONS = 2
_HARD_EM_ITERATIONS = 3
_MAX_SEEDING_FRAMES = 16384
_SEED_CANDIDATE_COUNT = 3
_MIN_FRAMES_PER_COMPONENT = 4
_PRIOR_FRAME_COUNT = 2  # weight of the pooled variance in an initial variance
_SPLIT_OFFSET = 0.2  # standard deviations
_QUANTISATION_VARIANCE = 1 / 12
_CACHE_LINE_BYTES = 64


@dataclass
class GmmStatistics:
    """Sufficient statistics, centred on each component's mean so that large offsets cost no precision.

    With posteriors `g`, `counts` is `sum g`, shape (component_count,). `first_order` is `sum g (x - m)` and
    `second_order` is `sum g (x - m)^2`, shape (component_count, dimension). `frame_count` is the number of frames,
    and `log_likelihood` their total in nats.
    """

    frame_count: int
    log_likelihood: float
    counts: FloatArray
    first_order: FloatArray
    second_order: FloatArray

    def __add__(self, other: GmmStatistics) -> GmmStatistics:
        return GmmStatistics(
            self.frame_count + other.frame_count,
            self.log_likelihood + other.log_likelihood,
            self.counts + other.counts,
            self.first_order + other.first_order,
            self.second_order + other.second_order,
        )


def accumulate_statistics(gmm: Gmm, frames: FloatArray, beam: float = BEAM) -> GmmStatistics:
    """Run the E step on `frames`, shape (frame_count, dimension), pruning components beyond `beam` nats."""
    log_likelihood, counts, (first_order, second_order) = _accumulate_moments(gmm, frames, beam, 2, np.float64)
    rounding_error = gmm.means32 - gmm.means  # the kernel centres on the float32 means
    second_order = second_order + rounding_error * (2 * first_order + counts[:, None] * rounding_error)
    return GmmStatistics(
        len(frames), log_likelihood, counts, first_order + counts[:, None] * rounding_error, second_order
    )


def compute_baum_welch_statistics(gmm: Gmm, frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the float32 counts `sum g` and whitened sums `sum g (x - m) / sqrt(v)` of each component."""
    _, counts, (first_order,) = _accumulate_moments(gmm, frames, BEAM, 1, np.float32)
    return counts.astype(np.float32), first_order * gmm.scales32


def _accumulate_moments(
    gmm: Gmm, frames: FloatArray, beam: float, order_count: int, dtype: type
) -> tuple[float, FloatArray, FloatArray]:
    """Return the log-likelihood, the counts, and sums of shape (order_count, component_count, dimension)."""
    from spoofkit.numerics.gmm_kernels import LANES, accumulate_posteriors, list_components_in_beam

    means = _split_into_lanes(gmm.means32, LANES)
    table = _allocate_aligned_zeros((*means.shape[:2], 1 + order_count, LANES))
    table[:, :, 0] = means
    sums = table[:, :, 1:]
    flat_table = table.reshape(*means.shape[:2], -1)
    counts = np.zeros(len(means))
    log_likelihood = 0.0
    moments: FloatArray = np.zeros_like(sums, dtype)
    bounds = np.zeros(BLOCK_FRAMES + 1, np.uint64)
    component_indices = np.empty(BLOCK_FRAMES * len(means) + 1, np.uint32)
    gaps = np.empty(len(component_indices), np.float32)
    for start in range(0, len(frames), _FLOAT32_CHUNK_FRAMES):
        chunk = frames[start : start + _FLOAT32_CHUNK_FRAMES]
        padded = _split_into_lanes(chunk, LANES)
        sums[:] = 0
        for rows, log_joints, maxima in gmm.iterate_log_joints(chunk):
            list_components_in_beam(log_joints, maxima, beam, bounds, component_indices, gaps)
            log_likelihood += accumulate_posteriors(
                padded[rows], bounds, component_indices, np.exp(gaps[: bounds[len(maxima)]]), counts, flat_table
            ) + float(maxima.sum(dtype=np.float64))
        moments += sums
    return (
        log_likelihood,
        counts,
        np.moveaxis(moments, 2, 0).reshape(order_count, len(means), -1)[:, :, : frames.shape[1]],
    )


def update_gmm(gmm: Gmm, statistics: GmmStatistics, variance_floor: FloatArray) -> tuple[Gmm, int]:
    """Run the M step, and return the new GMM and the number of empty components.

    Each empty component is replaced by splitting the component with the highest count. `variance_floor` has
    shape (dimension,).
    """
    counts = statistics.counts.copy()
    divisor = np.maximum(counts, 1e-10)[:, None]
    shift = statistics.first_order / divisor
    means = gmm.means + shift
    variances = np.maximum(statistics.second_order / divisor - shift**2, variance_floor)
    empty = np.flatnonzero(counts < min(_MIN_OCCUPANCY, float(counts.max())))
    for component in empty:
        # A component at the variance floor models one repeated frame, so its halves would never separate.
        split_index = np.argmax(counts * np.where((variances > variance_floor).any(axis=1), 1, 1e-9))
        step = _SPLIT_OFFSET * np.sqrt(variances[split_index])
        means[component] = means[split_index] + step
        variances[component] = variances[split_index]
        means[split_index] -= step
        counts[split_index] /= 2
        counts[component] = counts[split_index]
    return Gmm(counts / counts.sum(), means, variances), len(empty)


def compute_variance_floor(initial_gmm: Gmm, fraction: float, sample: FloatArray) -> FloatArray:
    """Return `fraction` of each column's mean within-component variance in `initial_gmm`.

    A fraction of the global variance would blur well-separated clusters. An integer-valued column of `sample`
    gets at least the quantisation variance 1/12, which keeps components from collapsing onto one value.
    """
    is_integer_column = (sample == np.rint(sample)).all(axis=0) & (np.ptp(sample, axis=0) > 0)
    min_variance = np.maximum(
        _compute_min_variance(initial_gmm.weights @ initial_gmm.means),
        np.where(is_integer_column, _QUANTISATION_VARIANCE, 0.0),
    )
    return np.maximum(fraction * (initial_gmm.weights @ initial_gmm.variances), min_variance)


def initialise_gmm(sample: FloatArray, component_count: int, rng: np.random.Generator) -> Gmm:
    """Return an initial GMM for `sample`, shape (frame_count, dimension).

    k-means++ seeding is followed by k-means on standardised frames, then by EM with hard assignments.
    """
    mean = sample.mean(axis=0, dtype=np.float64)
    variance = sample.var(axis=0, dtype=np.float64)
    min_variance = _compute_min_variance(mean)
    scale = np.tile(np.maximum(variance, min_variance), (component_count, 1))
    uniform_weights = np.full(component_count, 1 / component_count)
    candidate_count = max(_MAX_SEEDING_FRAMES, _MIN_FRAMES_PER_COMPONENT * component_count)
    candidates = sample[rng.permutation(len(sample))[:candidate_count]]
    seed_indices = _select_kmeans_seeds((candidates - mean) / np.sqrt(scale[0]), component_count, rng)
    means = candidates[seed_indices].astype(np.float64)
    clusters = Gmm(uniform_weights, means, scale)
    for iteration in range(1, _KMEANS_ITERATIONS + _HARD_EM_ITERATIONS + 1):
        fitted, _ = update_gmm(clusters, accumulate_statistics(clusters, sample, beam=0.0), min_variance)
        if iteration < _KMEANS_ITERATIONS:
            clusters = Gmm(uniform_weights, fitted.means, scale)
            continue
        # The variance of a small cluster is unreliable, so it is shrunk towards the pooled variance.
        sizes = fitted.weights[:, None] * len(sample)
        pooled = fitted.weights @ fitted.variances
        if len(sample) < _MIN_FRAMES_PER_COMPONENT * component_count:
            pooled = np.maximum(pooled, scale[0] * component_count / len(sample))
        clusters = Gmm(
            fitted.weights,
            fitted.means,
            (sizes * fitted.variances + _PRIOR_FRAME_COUNT * pooled) / (sizes + _PRIOR_FRAME_COUNT),
        )
    return clusters


def _select_kmeans_seeds(points: FloatArray, count: int, rng: np.random.Generator) -> list[int]:
    """Return the indices of `count` rows by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    scikit-learn's `kmeans_plusplus` would add its import time to GMM training and change seeded results.
    """
    points = points.astype(np.float32)
    norms = np.vecdot(points, points)
    columns = np.ascontiguousarray(points.T)
    min_distances = np.full(len(points), np.inf, np.float32)
    seed_indices = []
    candidate_indices = rng.integers(len(points), size=1)
    for _ in range(count):
        distances = np.minimum(
            min_distances, (-2 * points[candidate_indices]) @ columns + norms + norms[candidate_indices, None]
        )
        best_index = distances.sum(axis=1).argmin()
        seed_indices.append(candidate_indices[best_index])
        min_distances = distances[best_index]
        cumulative = np.cumsum(np.maximum(min_distances, 1e-12), dtype=np.float64)
        candidate_indices = np.searchsorted(cumulative, rng.random(_SEED_CANDIDATE_COUNT) * cumulative[-1])
    return seed_indices


def _compute_min_variance(mean: FloatArray) -> FloatArray:
    """Return the variance for constant columns: the square of a few float32 rounding steps at `mean`."""
    return (1e-6 * np.maximum(np.abs(mean), 1)) ** 2


def _split_into_lanes(rows: FloatArray, lanes: int) -> FloatArray:
    """Return `rows` zero-padded and reshaped to (row_count, group_count, lanes)."""
    padded = _allocate_aligned_zeros((len(rows), -(-rows.shape[1] // lanes) * lanes))
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), -1, lanes)


def _allocate_aligned_zeros(shape: tuple[int, ...]) -> FloatArray:
    """Return float32 zeros that are aligned to a cache line."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + _CACHE_LINE_BYTES, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(shape)
