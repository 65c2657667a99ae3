"""Matrices that map spectra to bands, and bands to cepstra. Rows are inputs, and columns are outputs."""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray

MEL_BREAK_HZ = 700.0
"""The break frequency of the mel scale in Hz."""

_MEL_FACTOR = 1127
_FILTERS_PER_GROUP = 8  # BLAS is fastest on a multiple of this
_MAX_SPARSE_DENSITY = 0.25
# The equivalent rectangular bandwidth of Glasberg and Moore (1990) is ERB(f) = 24.7 (1 + 0.00437 f) Hz.
_MIN_ERB_HZ = 24.7
_ERB_SLOPE_PER_HZ = 4.37e-3
_GAMMATONE_BANDWIDTH_PER_ERB = 1.019


class Filterbank:
    """Multiplies spectra by a filter matrix. A sparse one is split into groups of filters, to skip their zero bins.

    Parameters
    ----------
    filters : ndarray, shape (bin_count, filter_count)
        The weight of each bin in each filter.
    """

    def __init__(self, filters: FloatArray) -> None:
        self._filter_count = filters.shape[1]
        padded_filters = np.pad(filters, ((0, 0), (0, -self._filter_count % _FILTERS_PER_GROUP))).astype(np.float32)
        self._padded_count = padded_filters.shape[1]
        is_sparse = np.count_nonzero(padded_filters) < _MAX_SPARSE_DENSITY * padded_filters.size
        group_size = _FILTERS_PER_GROUP if is_sparse else self._padded_count
        self._groups = []
        for start in range(0, self._padded_count, group_size):
            columns = slice(start, start + group_size)
            nonzero_bins = np.flatnonzero(padded_filters[:, columns].any(axis=1))
            bins = slice(nonzero_bins[0], nonzero_bins[-1] + 1)
            self._groups.append((bins, columns, padded_filters[bins, columns].copy()))

    def __call__(self, spectra: FloatArray) -> NDArray[np.float32]:
        """Return `spectra @ filters`, shape (frame_count, filter_count)."""
        bands = np.empty((len(spectra), self._padded_count), np.float32)
        for bins, columns, weights in self._groups:
            np.matmul(spectra[:, bins], weights, out=bands[:, columns])
        return np.ascontiguousarray(bands[:, : self._filter_count])


def create_triangular_filters(positions: FloatArray, edges: FloatArray) -> FloatArray:
    """Return triangular filters of unit height, shape (len(positions), len(edges) - 2).

    Filter i rises from `edges[i]` to `edges[i + 1]` and falls to `edges[i + 2]`. It is evaluated at `positions`,
    which are on the same frequency scale as `edges`.
    """
    rising_slopes = (positions[:, None] - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling_slopes = (edges[2:] - positions[:, None]) / (edges[2:] - edges[1:-1])
    filters: FloatArray = np.maximum(0, np.minimum(rising_slopes, falling_slopes))
    return filters


def create_warped_filters(
    frequencies: FloatArray, band: tuple[float, float], filter_count: int, break_hz: float
) -> FloatArray:
    """Return triangular filters spaced uniformly in ln(1 + f / break_hz), shape (bin_count, filter_count).

    Parameters
    ----------
    frequencies : ndarray, shape (bin_count,)
        Bin frequencies in Hz.
    band : tuple of float
        Lower edge of the first filter and upper edge of the last, in Hz.
    filter_count : int
        Number of filters.
    break_hz : float
        The spacing is nearly linear below it and logarithmic above it. 700 is the mel scale, and 0 selects linear.
    """
    positions = np.asarray(frequencies)
    band_edges = np.asarray(band)
    if break_hz:
        positions = np.log1p(positions / break_hz)
        band_edges = np.log1p(band_edges / break_hz)
    return create_triangular_filters(positions, np.linspace(band_edges[0], band_edges[1], filter_count + 2))


def create_slaney_filters(rate: int, fft_size: int, filter_count: int) -> FloatArray:
    """Return librosa's default mel filters up to Nyquist, shape (fft_size // 2 + 1, filter_count).

    They are triangles of unit area, on Slaney's scale, which is linear up to 1 kHz (15 mel) and logarithmic above.
    """
    break_hz, break_mel, log_step = 1000, 15, np.log(6.4) / 27
    mels = np.linspace(0, break_mel + np.log(rate / 2 / break_hz) / log_step, filter_count + 2)
    edges = break_hz * np.where(mels < break_mel, mels / break_mel, np.exp((mels - break_mel) * log_step))
    filters = create_triangular_filters(np.fft.rfftfreq(fft_size, 1 / rate), edges) * 2 / (edges[2:] - edges[:-2])
    return np.asarray(filters, np.float32)


def convert_hz_to_mel(frequencies: FloatArray | float) -> FloatArray:
    """Return 1127 ln(1 + f / 700) for each frequency f in Hz."""
    mels: FloatArray = _MEL_FACTOR * np.log1p(np.asarray(frequencies) / MEL_BREAK_HZ)
    return mels


def convert_mel_to_hz(mels: FloatArray) -> FloatArray:
    """Return the frequency 700 (exp(m / 1127) - 1) in Hz for each mel value m."""
    frequencies: FloatArray = MEL_BREAK_HZ * np.expm1(mels / _MEL_FACTOR)
    return frequencies


def apply_vtln_warp(
    frequencies: FloatArray, warp_factor: float, band: tuple[float, float], cutoffs: tuple[float, float]
) -> FloatArray:
    """Return `frequencies` after Kaldi's piecewise linear warp for vocal tract length normalisation.

    Parameters
    ----------
    frequencies : ndarray
        Frequencies in Hz.
    warp_factor : float
        The middle segment maps f to f / warp_factor.
    band : tuple of float
        The lower and upper fixed points of the warp in Hz.
    cutoffs : tuple of float
        Kaldi's vtln-low and vtln-high in Hz, which bound the middle segment both before and after the warp.
    """
    low_hz = cutoffs[0] * max(1, warp_factor)
    high_hz = cutoffs[1] * min(1, warp_factor)
    input_knots = (band[0], low_hz, high_hz, band[1])
    output_knots = (band[0], low_hz / warp_factor, high_hz / warp_factor, band[1])
    return np.interp(frequencies, input_knots, output_knots)


def create_gammatone_filters(
    frequencies: FloatArray, filter_count: int, low_hz: float, high_hz: float, order: int = 4
) -> FloatArray:
    """Return the power responses of gammatone filters, shape (bin_count, filter_count).

    The response at f is (1 + ((f - c) / b)^2)^-order, with centre c and bandwidth b = 1.019 ERB(c). The centres are
    uniform in ERB rate (Ma, Zhang and Sun, equations 13 and 14).

    Parameters
    ----------
    frequencies : ndarray, shape (bin_count,)
        Bin frequencies in Hz.
    filter_count : int
        Number of filters.
    low_hz, high_hz : float
        The first and last centre frequencies.
    order : int
        The filter order.
    """
    relative_erbs = np.geomspace(1 + _ERB_SLOPE_PER_HZ * low_hz, 1 + _ERB_SLOPE_PER_HZ * high_hz, filter_count)
    centres = (relative_erbs - 1) / _ERB_SLOPE_PER_HZ
    bandwidths = _GAMMATONE_BANDWIDTH_PER_ERB * _MIN_ERB_HZ * relative_erbs
    responses: FloatArray = (1 + ((frequencies[:, None] - centres) / bandwidths) ** 2) ** -order
    return responses


def create_dct_matrix(input_count: int, output_count: int) -> FloatArray:
    """Return the first basis vectors of the orthonormal DCT-II, shape (input_count, output_count).

    Entry (n, k) is sqrt(2 / N) cos(pi k (n + 1/2) / N) with N = `input_count`, divided by sqrt(2) for k = 0.
    """
    angles = np.pi / input_count * np.outer(np.arange(input_count) + 0.5, np.arange(output_count))
    matrix: FloatArray = np.sqrt(2 / input_count) * np.cos(angles)
    matrix[:, 0] /= np.sqrt(2)
    return matrix


def create_even_dft_matrix(dft_size: int, input_count: int, output_count: int) -> FloatArray:
    """Return the DFT matrix of a real, even sequence of `dft_size` points, shape (input_count, output_count).

    Entry (n, k) is cos(2 pi n k / dft_size), doubled where point n also represents its mirror image, dft_size - n.
    """
    input_indices = np.arange(input_count)
    has_mirror_image = (input_indices > 0) & (2 * input_indices != dft_size)
    angles = 2 * np.pi / dft_size * np.outer(input_indices, np.arange(output_count))
    matrix: FloatArray = np.where(has_mirror_image, 2, 1)[:, None] * np.cos(angles)
    return matrix
