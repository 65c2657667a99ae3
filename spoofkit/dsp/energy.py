"""Frame energy, and voice activity detection based on it."""

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray

PCM_SCALE = 32768.0
"""The factor from a full scale of 1 to the 16-bit sample values that Kaldi uses."""

KALDI_ENERGY_FLOOR = float(np.finfo(np.float32).eps)
"""Kaldi's lower bound on an energy before its logarithm is taken."""

_MIN_AC_TO_DC_RATIO = 0.01  # below this, subtracting the DC energy causes catastrophic cancellation


def compute_frame_means(frames: FloatArray) -> FloatArray:
    """Return the mean of each row of `frames`, shape (frame_count, frame_length)."""
    means: FloatArray = np.einsum("ts->t", frames) / frames.shape[1]  # several times as fast as `mean`
    return means


def compute_log_energies(frames: FloatArray, means: FloatArray | None = None) -> FloatArray:
    """Return ln sum_n (32768 (x[n] - mean))^2 for each frame x, with Kaldi's floor, shape (frame_count,).

    Parameters
    ----------
    frames : ndarray, shape (frame_count, frame_length)
        Samples with full scale at 1.
    means : ndarray, shape (frame_count,), optional
        The frames' means if they are already computed, or zeros to keep the DC offset.
    """
    if means is None:
        means = compute_frame_means(frames)
    dc_energies = frames.shape[1] * means**2
    energies = np.vecdot(frames, frames) - dc_energies
    imprecise_rows = np.flatnonzero(energies < _MIN_AC_TO_DC_RATIO * dc_energies)
    if len(imprecise_rows):
        centred_frames = frames[imprecise_rows] - means[imprecise_rows, None]
        energies[imprecise_rows] = np.vecdot(centred_frames, centred_frames)
    log_energies: FloatArray = np.log(np.maximum(energies * PCM_SCALE**2, KALDI_ENERGY_FLOOR))
    return log_energies


def detect_voiced_frames(
    log_energies: FloatArray, threshold: float, mean_scale: float, context: int, proportion: float
) -> IndexArray:
    """Return the ascending indices of the frames that Kaldi's compute-vad classifies as voiced.

    Parameters
    ----------
    log_energies : ndarray, shape (frame_count,)
        Natural logarithm of each frame's energy, on the 16-bit scale.
    threshold, mean_scale : float
        A frame is active if its log energy exceeds `threshold + mean_scale * mean(log_energies)`.
    context : int
        Number of frames on each side of a frame in its decision window.
    proportion : float
        Minimum fraction of active frames in the window of a voiced frame.
    """
    is_active = log_energies > threshold + mean_scale * log_energies.mean(dtype=np.float64)
    cumulative_counts = np.concatenate(([0], np.cumsum(is_active)))
    frame_indices = np.arange(len(is_active))
    starts = np.maximum(frame_indices - context, 0)
    stops = np.minimum(frame_indices + context + 1, len(is_active))
    return np.flatnonzero(cumulative_counts[stops] - cumulative_counts[starts] >= proportion * (stops - starts))


def find_active_range(log_energies: FloatArray, top_db: float) -> tuple[int, int]:
    """Return the half-open range from the first to the last frame within `top_db` dB of the maximum energy.

    `log_energies`, shape (frame_count,), are natural logarithms.
    """
    active_indices = np.flatnonzero(log_energies >= log_energies.max() - top_db * np.log(10) / 10)
    return int(active_indices[0]), int(active_indices[-1]) + 1
