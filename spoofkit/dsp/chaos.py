"""Nonlinear measures of short series: delay, correlation dimension, entropy, Lyapunov and Hurst exponents."""

from functools import cache
from math import lgamma

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray

MEASURES = ("delay", "correlation_dimension", "entropy", "lyapunov", "hurst")
MIN_SERIES_LENGTH = 64  # The unit is samples.
MAX_SERIES_LENGTH = 4096  # The cost is quadratic in the series length.
_MIN_RELATIVE_DEVIATION = 1e-9  # A standard deviation below this fraction of the mean is rounding error.
_MIN_DEVIATION = 1e-12
_CONSTANT_SERIES_MEASURES = (1, 0, 0, 0, 0.5)
_MIN_HURST_WINDOW = 8
_MIN_PERIOD = 2
_MIN_PERIODS_PER_SERIES = 8
_MIN_DELAYS_PER_SERIES = 16


def compute_chaos_measures(frames: FloatArray, delay: int = 0, dimension: int = 0, max_delay: int = 0) -> FloatArray:
    """Return the `MEASURES` of each frame, shape (frame_count, 5). A frame with a non-finite sample gives NaN.

    The delay is in samples. The entropy and the Lyapunov exponent are in nats per sample.

    Parameters
    ----------
    frames : ndarray, shape (frame_count, sample_count)
        One series per row.
    delay, dimension : int
        The embedding parameters. The C-C method selects, per frame, a parameter that is 0.
    max_delay : int
        The largest delay that the C-C method evaluates. 0 selects `sample_count // 16`.
    """
    from spoofkit.dsp.chaos_kernels import measure_rows

    sample_count = frames.shape[1]
    standardised, is_varying = _standardise_rows(frames)
    varying_measures = np.empty((len(standardised), len(MEASURES)))
    periods = _compute_mean_periods(standardised)
    measure_rows(
        standardised,
        periods,
        max_delay or sample_count // _MIN_DELAYS_PER_SERIES,
        delay,
        dimension,
        *_compute_hurst_reference(sample_count),
        varying_measures,
    )
    measures = np.tile(_CONSTANT_SERIES_MEASURES, (len(frames), 1))
    measures[is_varying] = varying_measures
    measures[~np.isfinite(frames).all(axis=1)] = np.nan
    return measures


def _standardise_rows(frames: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the non-constant rows with zero mean and unit variance, and the mask that selects them."""
    means = frames.mean(axis=1, dtype=np.float64, keepdims=True)
    centred = frames - means
    deviations = np.sqrt(np.vecdot(centred, centred) / frames.shape[1])
    is_varying = (deviations > _MIN_RELATIVE_DEVIATION * np.abs(means[:, 0]) + _MIN_DEVIATION) & np.isfinite(deviations)
    return (centred[is_varying] / deviations[is_varying, None]).astype(np.float32), is_varying


def _compute_mean_periods(standardised: FloatArray) -> IndexArray:
    """Return the reciprocal of the spectral centroid of each row, in samples."""
    sample_count = standardised.shape[1]
    power = np.abs(np.fft.rfft(standardised, norm="forward")) ** 2
    periods = power.sum(axis=1) / np.vecdot(power, np.fft.rfftfreq(sample_count))
    rounded_periods: FloatArray = np.rint(periods)
    return rounded_periods.clip(_MIN_PERIOD, sample_count // _MIN_PERIODS_PER_SERIES).astype(np.int64)


@cache
def _compute_hurst_reference(sample_count: int) -> tuple[IndexArray, FloatArray]:
    """Return window sizes, and the log expected rescaled range of white noise for each (Anis and Lloyd, 1976)."""
    sizes = sample_count >> np.arange(int(np.log2(sample_count / _MIN_HURST_WINDOW)) + 1)
    expected_ranges = [
        np.exp(lgamma((size - 1) / 2) - lgamma(size / 2))
        / np.sqrt(np.pi)
        * np.sqrt(size / np.arange(1, size) - 1).sum()
        for size in sizes
    ]
    return sizes, np.log(expected_ranges)
