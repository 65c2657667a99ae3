"""Wavelet sub-band signals: each is reconstructed from one band's coefficients, so together they sum to the input."""

import numpy as np

from spoofkit.arrays import FloatArray

WAVELET = "db4"
_TAP_COUNT = 8


def compute_context_size(level_count: int) -> int:
    """Return the context of a sub-band sample, in samples per side, rounded up to the decimation period."""
    return _TAP_COUNT << level_count


def decompose_into_subbands(samples: FloatArray, level_count: int) -> FloatArray:
    """Return the sub-band signals of a discrete wavelet transform, shape (level_count + 1, sample_count).

    The rows ascend in frequency: the approximation is first, followed by the details.
    """
    import pywt

    bands = pywt.wavedec(samples.astype(np.float64), WAVELET, "zero", level_count)
    isolated_bands = (
        [band if band is selected_band else np.zeros_like(band) for band in bands] for selected_band in bands
    )
    return np.stack([pywt.waverec(coefficients, WAVELET, "zero")[: len(samples)] for coefficients in isolated_bands])
