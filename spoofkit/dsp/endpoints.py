"""Endpoint detection by two thresholds on energy and one on zero crossings, after Rabiner and Sambur (1975)."""

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.dsp.energy import compute_frame_means

_DB_PER_LOG_ENERGY = 10 / np.log(10)
_NOISE_PERCENTILE = 10
_MAX_DYNAMIC_RANGE_DB = 60  # keeps digital silence from setting the noise floor
# Each threshold exceeds the noise floor by a fraction of the dynamic range, and by at least a minimum margin.
_LOW_THRESHOLD_FRACTION = 0.15
_MIN_LOW_MARGIN_DB = 2.0
_HIGH_THRESHOLD_FRACTION = 0.4
_MIN_HIGH_MARGIN_DB = 6.0
_FRICATIVE_Z_SCORE = 2  # relative to the zero-crossing rates of the noise
_MAX_FRICATIVE_FRAMES = 25


def compute_zero_crossing_rates(frames: FloatArray) -> FloatArray:
    """Return how often each row of `frames` crosses its mean, in crossings per sample, shape (frame_count,)."""
    is_above_mean = frames > compute_frame_means(frames)[:, None]
    rates: FloatArray = np.count_nonzero(is_above_mean[:, 1:] != is_above_mean[:, :-1], axis=1) / frames.shape[1]
    return rates


def detect_speech_frames(log_energies: FloatArray, zero_crossing_rates: FloatArray) -> IndexArray:
    """Return the ascending indices of the frames that contain speech.

    A run of frames above the low energy threshold is speech if it reaches the high threshold. It is then extended
    over adjacent frames whose high zero-crossing rate indicates a fricative.

    Parameters
    ----------
    log_energies : ndarray, shape (frame_count,)
        Natural logarithm of each frame's energy.
    zero_crossing_rates : ndarray, shape (frame_count,)
        Crossings per sample.
    """
    levels_db = log_energies * _DB_PER_LOG_ENERGY
    percentile_db = np.percentile(levels_db, _NOISE_PERCENTILE)
    noise_floor_db = max(percentile_db, levels_db.max() - _MAX_DYNAMIC_RANGE_DB)
    dynamic_range_db = levels_db.max() - noise_floor_db
    low_threshold_db = noise_floor_db + max(_MIN_LOW_MARGIN_DB, _LOW_THRESHOLD_FRACTION * dynamic_range_db)
    high_threshold_db = noise_floor_db + max(_MIN_HIGH_MARGIN_DB, _HIGH_THRESHOLD_FRACTION * dynamic_range_db)
    is_speech = _select_seeded_runs(levels_db > low_threshold_db, levels_db > high_threshold_db)

    noise_rates = zero_crossing_rates[levels_db <= percentile_db]
    rate_threshold = noise_rates.mean() + _FRICATIVE_Z_SCORE * noise_rates.std()
    is_fricative = (zero_crossing_rates > rate_threshold) & (levels_db > noise_floor_db)
    speech_counts = np.convolve(is_speech, np.ones(2 * _MAX_FRICATIVE_FRAMES + 1))
    is_near_speech = speech_counts[_MAX_FRICATIVE_FRAMES:-_MAX_FRICATIVE_FRAMES] > 0
    return np.flatnonzero(_select_seeded_runs(is_speech | (is_fricative & is_near_speech), is_speech))


def _select_seeded_runs(is_candidate: BoolArray, is_seed: BoolArray) -> BoolArray:
    """Return the mask of those runs of consecutive candidates that contain a seed."""
    run_indices = np.cumsum(~is_candidate)
    run_has_seed = np.bincount(run_indices, is_seed & is_candidate) > 0
    return is_candidate & run_has_seed[run_indices]
