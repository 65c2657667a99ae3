"""Frame-level measures of the excitation: pitch, higher-order moments, and exact repetition of segments."""

import numpy as np

from spoofkit.arrays import FloatArray

_PITCH_CUTOFF_HZ = 2000
_ENERGY_EPSILON = 1e-20  # prevents division by zero in digital silence
_MIN_PEAK_CURVATURE = 1e-6
_MAX_LAG_OFFSET = 0.5
_CUMSUM_RELATIVE_ERROR = 1e-5  # of a cumulative sum in single precision


def estimate_pitch(spectra: FloatArray, rate: int, min_hz: float, max_hz: float) -> tuple[FloatArray, FloatArray]:
    """Estimate each frame's fundamental frequency from the highest peak of its generalised autocorrelation.

    That is the inverse DFT of the magnitude spectrum between `min_hz` and 2 kHz, divided by its value at lag 0.
    The lag of the peak is refined by parabolic interpolation.

    Parameters
    ----------
    spectra : ndarray, shape (frame_count, fft_size // 2 + 1)
        Power spectra.
    rate : int
        Sample rate in Hz.
    min_hz, max_hz : float
        The search range.

    Returns
    -------
    frequencies : ndarray, shape (frame_count,)
        The estimates in Hz, for unvoiced frames too.
    strengths : ndarray, shape (frame_count,)
        Height of the peak, from 0 to 1.
    """
    fft_size = 2 * (spectra.shape[1] - 1)
    bin_frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    bin_count = int(np.searchsorted(bin_frequencies, _PITCH_CUTOFF_HZ))
    magnitudes = np.sqrt(spectra[:, :bin_count]) * (bin_frequencies[:bin_count] > min_hz).astype(np.float32)
    autocorrelations = np.fft.irfft(magnitudes, fft_size // 2)
    lag_rate = rate / 2  # the inverse DFT of half the size decimates by two
    min_lag = int(lag_rate / max_hz)
    max_lag = int(lag_rate / min_hz)
    normalised = autocorrelations[:, min_lag - 1 : max_lag + 2] / (autocorrelations[:, :1] + _ENERGY_EPSILON)
    candidates = normalised[:, 1:-1]
    is_peak = (candidates >= normalised[:, :-2]) & (candidates > normalised[:, 2:])
    peak_indices = np.where(is_peak, candidates, 0).argmax(axis=1)
    frame_indices = np.arange(len(normalised))
    left_values = normalised[frame_indices, peak_indices]
    peak_values = normalised[frame_indices, peak_indices + 1]
    right_values = normalised[frame_indices, peak_indices + 2]
    curvatures = np.maximum(2 * peak_values - left_values - right_values, _MIN_PEAK_CURVATURE)
    lag_offsets = np.clip((right_values - left_values) / (2 * curvatures), -_MAX_LAG_OFFSET, _MAX_LAG_OFFSET)
    return lag_rate / (min_lag + peak_indices + lag_offsets), np.maximum(peak_values, 0)


def compute_kurtosis_and_skewness(frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log kurtosis, ln(1 + mean(z^4)), and the skewness, mean(z^3), each of shape (frame_count,).

    z is a row of `frames` divided by its RMS. A phase vocoder disperses glottal pulses, which lowers both measures.
    """
    frame_length = frames.shape[1]
    normalised = frames / np.sqrt(np.vecdot(frames, frames) / frame_length + _ENERGY_EPSILON)[:, None]
    squares = normalised * normalised
    return np.log1p(np.vecdot(squares, squares) / frame_length), np.vecdot(squares, normalised) / frame_length


def compute_max_repetition_correlations(
    frames: FloatArray, segment_lengths: tuple[int, ...], min_lag: int
) -> list[FloatArray]:
    """Return the maximum normalised cross-correlation of each frame's initial segment with a later segment.

    Parameters
    ----------
    frames : ndarray, shape (frame_count, frame_length)
        The samples.
    segment_lengths : tuple of int
        Lengths of the initial segment in samples.
    min_lag : int
        Minimum offset of the later segment in samples.

    Returns
    -------
    list of ndarray, shape (frame_count,)
        One array per segment length. An exact repetition gives 1.
    """
    frame_length = frames.shape[1]
    spectra = np.fft.rfft(frames, norm="forward")
    cumulative_energies = np.cumsum(np.square(frames), axis=1)
    energy_floors = _CUMSUM_RELATIVE_ERROR * cumulative_energies[:, -1:] + _ENERGY_EPSILON
    max_correlations = []
    for length in segment_lengths:
        stop_lag = frame_length - length
        cross_spectra = spectra * np.fft.rfft(frames[:, :length], frame_length, norm="forward").conj()
        products = np.fft.irfft(cross_spectra, frame_length)[:, min_lag:stop_lag]
        energies = (
            cumulative_energies[:, min_lag + length - 1 : -1] - cumulative_energies[:, min_lag - 1 : stop_lag - 1]
        )
        max_products = (products / np.sqrt(energies + energy_floors)).max(axis=1)
        initial_norms = np.sqrt(cumulative_energies[:, length - 1] + energy_floors[:, 0])
        max_correlations.append(frame_length**2 * max_products / initial_norms)  # undoes norm="forward" twice
    return max_correlations
