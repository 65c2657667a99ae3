"""Linear prediction by the autocorrelation method, vectorised over frames."""

import numpy as np

from spoofkit.arrays import FloatArray

_WHITE_NOISE_CORRECTION = 1e-9  # relative to r[0]; conditions the normal equations of tones and band-limited signals
_ENERGY_EPSILON = 1e-30  # prevents division by zero in digital silence


def compute_autocorrelations(frames: FloatArray, order: int) -> FloatArray:
    """Return r[k] = sum_n x[n] x[n + k] for each row x of `frames`, in float64, shape (order + 1, frame_count)."""
    frame_count, frame_length = frames.shape
    padded_frames = np.zeros((frame_count, frame_length + order))
    padded_frames[:, :frame_length] = frames
    frame_stride, sample_stride = padded_frames.strides
    shape = (frame_count, order + 1, frame_length)
    lagged_frames = np.ndarray(shape, np.float64, padded_frames, 0, (frame_stride, sample_stride, sample_stride))
    return np.ascontiguousarray(np.vecdot(lagged_frames, lagged_frames[:, :1]).T)


def compute_lpc_coefficients(frames: FloatArray, order: int) -> FloatArray:
    """Return the predictor of each windowed row of `frames`, shape (frame_count, order).

    The Levinson-Durbin recursion finds the coefficients a that minimise the energy of
    x[n] - sum_i a[i] x[n - 1 - i]. They are zeros for digital silence.
    """
    autocorrelations = compute_autocorrelations(frames, order)
    error_energies = autocorrelations[0] * (1 + _WHITE_NOISE_CORRECTION) + _ENERGY_EPSILON
    coefficients = np.zeros_like(autocorrelations[1:])
    for stage in range(order):
        predictions = np.einsum("kt,kt->t", coefficients[:stage], autocorrelations[stage:0:-1])
        error_correlations = autocorrelations[stage + 1] - predictions
        reflection_coefficients = error_correlations / error_energies
        coefficients[stage] = reflection_coefficients
        coefficients[:stage] -= reflection_coefficients * coefficients[:stage][::-1]
        error_energies -= reflection_coefficients * error_correlations
    return coefficients.T
