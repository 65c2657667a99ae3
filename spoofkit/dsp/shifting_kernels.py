"""The numba loops of pitch shifting. Each step depends on the previous one, so NumPy cannot vectorise them."""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import IndexArray, Samples
from spoofkit.dsp.jit import compile_kernel, multiply_complex

_ENERGY_FLOOR = 1e-12

type Spectra = NDArray[np.complex64]


@compile_kernel
def splice_segments(samples: Samples, starts: IndexArray, search_size: int, hop: int, tail: Samples) -> Samples:
    """Concatenate segments by SOLA: each starts where it best matches the previous one's tail, and fades in over it.

    Parameters
    ----------
    samples : ndarray, shape (sample_count,)
        The source.
    starts : ndarray, shape (segment_count,)
        The first offset of each segment's search.
    search_size : int
        Number of offsets that are tried.
    hop : int
        Output samples per segment.
    tail : ndarray, shape (overlap_size,)
        The samples that follow the previous segment in the source. It is updated in place.

    Returns
    -------
    ndarray, shape (segment_count * hop,)
    """
    output = np.empty((len(starts), hop), np.float32)
    overlap_size = len(tail)
    for row, start in enumerate(starts):
        segment = samples[start + _find_best_offset(samples[start:], tail, search_size) :]
        for i in range(hop):
            output[row, i] = segment[i]
        for i in range(overlap_size):
            output[row, i] = tail[i] + (segment[i] - tail[i]) * np.float32((i + 0.5) / overlap_size)
            tail[i] = segment[hop + i]
    return output.ravel()


@compile_kernel
def _find_best_offset(samples: Samples, tail: Samples, search_size: int) -> int:
    """Return the offset with the highest normalised cross-correlation, or the central one if none is positive."""
    best_offset = search_size // 2
    best_similarity = 0.0
    energy = 0.0
    for i in range(len(tail)):
        energy += np.float64(samples[i]) ** 2
    for offset in range(search_size):
        candidate = samples[offset:]
        correlation = np.float32(0)
        for i in range(len(tail)):
            correlation += tail[i] * candidate[i]
        similarity = np.float64(correlation) * abs(correlation) / (abs(energy) + _ENERGY_FLOOR)  # a signed square
        if similarity > best_similarity:
            best_offset = offset
            best_similarity = similarity
        energy += np.float64(candidate[len(tail)]) ** 2 - np.float64(candidate[0]) ** 2
    return best_offset


@compile_kernel
def propagate_phases(spectra: Spectra, earlier_spectra: Spectra, last_output: Spectra, locks_phase: bool) -> None:
    """Rotate `spectra` in place so that each frame continues the phases of the previous output frame.

    Y[t, k] = X[t, k] exp(j (arg Y[t - 1, p] - arg X'[t, p])). With identity phase locking (Laroche and Dolson, 1999),
    p is the spectral peak whose region contains the bin k. Without it, p = k.

    Parameters
    ----------
    spectra : ndarray, shape (frame_count, bin_count)
        The source spectra X, which become the output spectra Y.
    earlier_spectra : ndarray, shape (frame_count, bin_count)
        X', the source spectra one output hop before X.
    last_output : ndarray, shape (bin_count,)
        The previous output spectrum. It is updated in place.
    locks_phase : bool
        Use identity phase locking.
    """
    bin_count = len(last_output)
    powers = np.empty(bin_count, np.float32)
    for t in range(len(spectra)):
        for k in range(bin_count):
            powers[k] = spectra[t, k].real ** 2 + spectra[t, k].imag ** 2
        first_bin = 0
        while first_bin < bin_count:
            peak_bin = first_bin
            while locks_phase and peak_bin + 1 < bin_count and powers[peak_bin + 1] >= powers[peak_bin]:
                peak_bin += 1
            last_bin = peak_bin
            while locks_phase and last_bin + 1 < bin_count and powers[last_bin + 1] < powers[last_bin]:
                last_bin += 1
            cross_spectrum = np.complex128(last_output[peak_bin]) * np.conj(earlier_spectra[t, peak_bin])
            magnitude = np.sqrt(cross_spectrum.real**2 + cross_spectrum.imag**2)
            rotation = np.complex64(1)
            if magnitude > 0:
                rotation = np.complex64(complex(cross_spectrum.real / magnitude, cross_spectrum.imag / magnitude))
            for k in range(first_bin, last_bin + 1):
                spectra[t, k] = multiply_complex(spectra[t, k], rotation)
                last_output[k] = spectra[t, k]
            first_bin = last_bin + 1
