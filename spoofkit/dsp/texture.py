"""The texture of a spectrogram: statistics of the local differences of its phase and its log magnitude.

A vocoder reproduces the envelope and the harmonics of speech better than the relations between neighbouring bins.
No descriptor depends on the polarity or the level of the signal, and a smooth equaliser changes them little.
"""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.framing import Framing

# The frame size, the frame shift and the number of bands of each spectrogram, at 16 kHz.
_RESOLUTIONS = ((64, 32, 4), (256, 64, 7), (512, 128, 8), (1024, 256, 8), (2048, 512, 8))
_BAND_FRACTION = 0.9  # of the Nyquist frequency
_BAND_WARPING = 1.7
_TELEPHONE_FRACTION = 3500 / 7200  # of the analysed band
_LEVEL_QUANTILES = (0.25, 0.6)
_POWER_FLOOR = np.float32(1e-12)


def compute_spectra(samples: Samples, frame_size: int, shift: int, fft_size: int) -> NDArray[np.complex64]:
    """Return the spectra of Hann-windowed frames, divided by `fft_size`; shape (frame_count, fft_size // 2 + 1)."""
    window = np.hanning(frame_size + 1)[:-1].astype(np.float32)
    frames = Framing(frame_size, shift).split_frames(samples) * window
    return np.asarray(np.fft.rfft(frames, fft_size, norm="forward"), np.complex64)


def compute_powers(values: NDArray[np.complex64]) -> FloatArray:
    """Return the squared magnitudes of `values`, plus a floor that keeps them positive."""
    return np.asarray(np.square(values.real) + np.square(values.imag) + _POWER_FLOOR)


def classify_by_quantiles(values: FloatArray, quantiles: tuple[float, ...]) -> NDArray[np.int64]:
    """Return how many of the `quantiles` along the first axis each of `values` exceeds."""
    thresholds = np.sort(values, axis=0)[(np.array(quantiles) * (len(values) - 1)).astype(int)]
    return np.asarray((values > thresholds[:, None]).sum(axis=0), np.int64)


def compute_texture(samples: Samples) -> tuple[FloatArray, FloatArray]:
    """Return the mean descriptors of at least 0.2 s of `samples` at 16 kHz, below and above about 3 kHz.

    Means are taken for each resolution and band, for its quiet, medium and loud frames, and for valleys and peaks.
    """
    from spoofkit.dsp.texture_kernels import DESCRIPTOR_COUNT, sum_descriptors

    low_parts = []
    high_parts = []
    for frame_size, shift, band_count in _RESOLUTIONS:
        bin_count = int(_BAND_FRACTION * frame_size / 2)
        spectra = compute_spectra(samples, frame_size, shift, frame_size)[:, :bin_count]
        magnitudes = np.sqrt(compute_powers(spectra))
        levels = np.log(magnitudes)
        edge_fractions = np.linspace(0, 1, band_count + 1) ** _BAND_WARPING
        band_edges = 1 + np.rint(edge_fractions * (bin_count - 2)).astype(np.int64)
        band_levels = (np.add.reduceat(levels[:, :-1], band_edges[:-1], 1) / np.diff(band_edges)).astype(np.float32)
        level_classes = classify_by_quantiles(band_levels, _LEVEL_QUANTILES)
        sums = np.zeros((band_count, len(_LEVEL_QUANTILES) + 1, 2, DESCRIPTOR_COUNT), np.float32)
        sum_descriptors(spectra * (1 / magnitudes), levels, band_edges, band_levels, level_classes, sums)
        counts = sums[..., :1].copy()
        sums /= counts + 1
        sums[..., :1] = counts / counts.sum(axis=(1, 2), keepdims=True)
        is_low = edge_fractions[1:] < _TELEPHONE_FRACTION
        low_parts.append(sums[is_low])
        high_parts.append(sums[~is_low])
    return np.concatenate(low_parts, axis=None), np.concatenate(high_parts, axis=None)
