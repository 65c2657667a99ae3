"""Deltas and normalisation along the time axis of a feature matrix, in blocks so that temporary arrays stay small."""

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray

DELTA_STYLES = ("regression", "kaldi", "difference")
_FRAMES_PER_BLOCK = 16384
_MIN_RELATIVE_DEVIATION = 1e-5  # a column with less is constant up to rounding error


def append_deltas(features: FeatureMatrix, order: int, half_width: int, style: str = "regression") -> FeatureMatrix:
    """Return `features` followed by their deltas, shape (frame_count, (order + 1) * dimension).

    The delta of c is d[t] = sum_k k (c[t + k] - c[t - k]) / (2 sum_k k^2), for k from 1 to `half_width`.

    Parameters
    ----------
    features : ndarray, shape (frame_count, dimension)
        The static features.
    order : int
        The highest order of deltas.
    half_width : int
        Number of frames on each side of the regression window.
    style : str
        "regression" replicates the edge frames of each order in turn. "kaldi" replicates only those of `features`, as
        add-deltas does. "difference" is "regression" without the denominator, as in the ASVspoof 2019 LFCC baseline.
    """
    if order == 0:
        return features
    frame_count, dimension = features.shape
    scale = 1.0 if style == "difference" else 1 / (2 * sum(lag * lag for lag in range(1, half_width + 1)))
    streams = np.empty((frame_count, order + 1, dimension), np.float32)
    streams[:, 0] = features
    for start in range(0, frame_count, _FRAMES_PER_BLOCK):
        stop = min(start + _FRAMES_PER_BLOCK, frame_count)
        margin = order * half_width
        block = features.take(np.arange(start - margin, stop + margin), axis=0, mode="clip")
        for delta_order in range(1, order + 1):
            block = _compute_deltas(block, half_width, scale)
            margin -= half_width
            streams[start:stop, delta_order] = block[margin : len(block) - margin]
            if style != "kaldi" and margin > 0:
                clipped_indices = np.arange(start - margin, stop + margin).clip(0, frame_count - 1)
                block = block[clipped_indices - (start - margin)]
    return streams.reshape(frame_count, -1)


def _compute_deltas(frames: FeatureMatrix, half_width: int, scale: float) -> FeatureMatrix:
    """Return the deltas of all but the first and last `half_width` frames."""
    frame_count = len(frames) - 2 * half_width
    deltas = np.zeros((frame_count, frames.shape[1]), np.float32)
    for lag in range(1, half_width + 1):
        deltas += (lag * scale) * (frames[half_width + lag :][:frame_count] - frames[half_width - lag :][:frame_count])
    return deltas


def compute_mean_and_deviation(frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the population standard deviation of each column of `frames`, in float64."""
    means = frames.mean(axis=0, dtype=np.float64)
    blocks = (frames[start : start + _FRAMES_PER_BLOCK] for start in range(0, len(frames), _FRAMES_PER_BLOCK))
    sums_of_squares = sum(((block - means) ** 2).sum(axis=0) for block in blocks)
    return means, np.sqrt(sums_of_squares / len(frames))


def apply_cmvn_in_place(frames: FeatureMatrix, normalise_variance: bool) -> None:
    """Subtract each column's mean from `frames`. With `normalise_variance`, also divide by its standard deviation.

    A constant column is not scaled, so it stays near zero.
    """
    means, deviations = compute_mean_and_deviation(frames)
    frames -= means.astype(np.float32)
    if normalise_variance:
        is_variable = deviations > _MIN_RELATIVE_DEVIATION * np.maximum(1, np.abs(means))
        frames /= np.where(is_variable, deviations, 1).astype(np.float32)
