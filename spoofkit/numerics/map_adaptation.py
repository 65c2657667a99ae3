"""Top-C scoring of MAP-adapted GMMs (Reynolds, Quatieri and Dunn, 2000)."""

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.numerics.gmm import Gmm

_FRAMES_PER_BLOCK = 1024
_SPEAKERS_PER_BLOCK = 32
_MIN_LOG_RATIO = np.float32(-30)  # keeps `exp` clear of subnormal numbers, which are slow


def score_adapted_gmms(
    ubm: Gmm, top_count: int, frames: FeatureMatrix, mean_offsets: FloatArray, speaker_indices: IndexArray
) -> FloatArray:
    """Return each speaker's log-likelihood ratio against the UBM, averaged over the frames.

    For a frame `x`, the ratio is `log sum_c P(c | x) N(x; m_c + s_c) / N(x; m_c)` over the top components `c` of the
    UBM, with `s_c` the speaker's offset of the mean `m_c`.

    Parameters
    ----------
    ubm : Gmm
        The universal background model.
    top_count : int
        Components scored per frame.
    frames : ndarray, shape (frame_count, dimension)
        The test utterance.
    mean_offsets : ndarray, shape (speaker_count, component_count, dimension)
        Each speaker's offsets of the means, in the UBM's standard deviations.
    speaker_indices : ndarray, shape (trial_count,)
        The speakers to score.

    Returns
    -------
    ndarray, shape (trial_count,)
    """
    from spoofkit.numerics.gmm_kernels import compute_adapted_gains

    totals = np.zeros(len(speaker_indices))
    for first_frame in range(0, len(frames), _FRAMES_PER_BLOCK):
        block = frames[first_frame : first_frame + _FRAMES_PER_BLOCK]
        components, log_posteriors = _select_components(ubm, top_count, block)
        frame_offsets = ((block - ubm.means32[components]) * ubm.scales32[components]).reshape(components.size, -1)
        for first_trial in range(0, len(speaker_indices), _SPEAKERS_PER_BLOCK):
            trials = slice(first_trial, first_trial + _SPEAKERS_PER_BLOCK)
            block_speakers = speaker_indices[trials]
            gains = np.empty((len(block_speakers), components.size), np.float32)
            compute_adapted_gains(frame_offsets, components.ravel(), mean_offsets, block_speakers, gains)
            log_joints = gains.reshape(len(block_speakers), *components.shape) + log_posteriors
            totals[trials] += _compute_log_sum_exp(log_joints).sum(axis=-1, dtype=np.float64)
    return totals / len(frames)


def check_frames_vary(frames: FeatureMatrix) -> None:
    """Raise `DataError` if all `frames` are equal: they would get the same, often high, score from every speaker."""
    if np.array_equal(frames[0], frames[-1]) and (frames == frames[0]).all():
        raise DataError("holds only digital silence or a single frame, which says nothing of a speaker; leave it out")


def _select_components(ubm: Gmm, top_count: int, frames: FeatureMatrix) -> tuple[IndexArray, FloatArray]:
    """Return the top components and their log posteriors among themselves, both of shape (top_count, frame_count)."""
    from spoofkit.numerics.gmm_kernels import select_top_components

    components = np.empty((len(frames), min(top_count, len(ubm.weights))), np.uint32)
    top_log_joints = np.empty(components.shape, np.float32)
    for rows, log_joints, _ in ubm.iterate_log_joints(frames):
        select_top_components(log_joints, components[rows])
        top_log_joints[rows] = np.take_along_axis(log_joints, components[rows], axis=1)
    log_ratios = np.ascontiguousarray((top_log_joints - top_log_joints[:, :1]).T)
    return np.ascontiguousarray(components.T), log_ratios - _compute_log_sum_exp(log_ratios)


def _compute_log_sum_exp(log_values: FloatArray) -> FloatArray:
    """Reduce the component axis, which is the second last."""
    maxima = log_values.max(axis=-2)
    log_ratios = np.maximum(log_values - maxima[..., None, :], _MIN_LOG_RATIO)
    return maxima + np.log(np.exp(log_ratios, out=log_ratios).sum(axis=-2))
