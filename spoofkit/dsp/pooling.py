"""Statistics that pool an utterance's frames into one vector."""

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray

_MAX_BLOCK_VALUES = 1 << 21
_MIN_RELATIVE_VARIANCE = 1e-10  # a column with less is constant up to rounding error


def compute_correlations(frames: FloatArray) -> FloatArray:
    """Return the Pearson correlation of each pair of columns of `frames`, shape (frame_count, dimension).

    The result is the strict upper triangle of the correlation matrix in row-major order. A constant column gives 0.
    """
    means = frames.mean(axis=0, dtype=np.float64)
    centred_frames = frames - means
    covariance = centred_frames.T @ centred_frames / len(frames)
    deviations = _compute_standardising_divisors(means, covariance.diagonal())
    correlation_matrix: FloatArray = covariance / np.outer(deviations, deviations)
    return correlation_matrix[np.triu_indices(len(means), 1)]


def compute_means_and_correlations(frames: FloatArray, stream_count: int) -> FloatArray:
    """Return the column means and then the pairwise correlations of each stream in turn, as one vector.

    The columns of `frames` are `stream_count` streams of equal dimension: the static features and each order of deltas.
    """
    statistics = []
    for stream in np.split(frames, stream_count, axis=1):
        statistics += [stream.mean(axis=0, dtype=np.float64), compute_correlations(stream)]
    return np.concatenate(statistics)


def compute_chaotic_statistics(frames: FloatArray, is_nonlinear: BoolArray) -> FloatArray:
    """Return five statistics of each column in turn (Jiang et al., table 2), shape (5 * dimension,).

    Parameters
    ----------
    frames : ndarray, shape (frame_count, dimension)
        The features.
    is_nonlinear : ndarray of bool, shape (dimension,)
        A nonlinear column gives its maximum, minimum, mean, median and variance. Any other gives its skewness,
        kurtosis, mean, variance and median.
    """
    columns_per_block = max(1, _MAX_BLOCK_VALUES // len(frames))
    statistics = []
    for start in range(0, frames.shape[1], columns_per_block):
        columns = slice(start, start + columns_per_block)
        trajectories = frames[:, columns].T.astype(np.float64, order="C")
        statistics.append(_compute_trajectory_statistics(trajectories, is_nonlinear[columns]))
    return np.concatenate(statistics)


def _compute_trajectory_statistics(trajectories: FloatArray, is_nonlinear: BoolArray) -> FloatArray:
    means = trajectories.mean(axis=1)
    medians = np.median(trajectories, axis=1)
    variances = trajectories.var(axis=1)
    z_scores = (trajectories - means[:, None]) / _compute_standardising_divisors(means, variances)[:, None]
    squares = z_scores * z_scores
    skewness = (squares * z_scores).mean(axis=1)
    kurtosis = (squares * squares).mean(axis=1)
    acoustic_statistics = (skewness, kurtosis, means, variances, medians)
    nonlinear_statistics = (trajectories.max(axis=1), trajectories.min(axis=1), means, medians, variances)
    return np.where(is_nonlinear, nonlinear_statistics, acoustic_statistics).T.ravel()


def _compute_standardising_divisors(means: FloatArray, variances: FloatArray) -> FloatArray:
    """Return the standard deviations, with infinity for a constant column so that its z-scores are 0."""
    is_variable = variances > _MIN_RELATIVE_VARIANCE * np.maximum(1, means**2)
    divisors: FloatArray = np.sqrt(np.where(is_variable, variances, np.inf))
    return divisors
