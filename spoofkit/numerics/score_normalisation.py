"""Score normalisation against a cohort of other speakers."""

import numpy as np

from spoofkit.arrays import FloatArray

METHODS = ("s", "t", "z")  # z uses the enrolled speaker's cohort scores, t the test utterance's, s the mean of both


def compute_impostor_moments(scores: FloatArray, top_count: int) -> FloatArray:
    """Return the mean and standard deviation of `scores` along the last axis, shape (..., 2).

    Only the `top_count` highest scores are used (adaptive normalisation), or all if it is 0.
    """
    if 0 < top_count < scores.shape[-1]:
        scores = np.sort(scores, axis=-1)[..., -top_count:]
    deviations = scores.std(axis=-1, dtype=np.float64)
    return np.stack((scores.mean(axis=-1, dtype=np.float64), np.where(deviations > 0, deviations, 1)), axis=-1)


def normalise_scores(scores: FloatArray, moments: list[FloatArray]) -> FloatArray:
    """Return `(scores - mean) / deviation` averaged over `moments`, or `scores` if the list is empty."""
    return np.mean([(scores - side[..., 0]) / side[..., 1] for side in moments], axis=0) if moments else scores
