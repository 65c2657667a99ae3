"""The numba loop of the spectral texture, which NumPy would need some fifty passes over the spectrogram for."""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.dsp.jit import compile_kernel, multiply_complex

DESCRIPTOR_COUNT = 24
_MAX_LOG_DIFFERENCE = np.float32(4)
_PEAK_MARGIN = np.float32(0.3)  # nepers above the band's mean log magnitude


@compile_kernel
def sum_descriptors(
    phasors: NDArray[np.complex64],
    levels: FloatArray,
    band_edges: IndexArray,
    band_levels: FloatArray,
    level_classes: IndexArray,
    sums: FloatArray,
) -> None:
    """Add the descriptors of each inner bin of a spectrogram to `sums`. The first descriptor is 1, and counts the bins.

    Parameters
    ----------
    phasors, levels : ndarray, shape (frame_count, bin_count)
        The unit phasor and the log magnitude of each bin.
    band_edges : ndarray, shape (band_count + 1,)
        The first bin of each band, and the end of the last; at least 1 and less than `bin_count`.
    band_levels, level_classes : ndarray, shape (frame_count, band_count)
        The mean of `levels` in each band, and its class.
    sums : ndarray, shape (band_count, class_count, 2, DESCRIPTOR_COUNT)
        The third axis separates the valleys of a band from its peaks.
    """
    flat_sums = sums.reshape(-1)
    limit = _MAX_LOG_DIFFERENCE
    for frame in range(1, len(levels) - 1):
        for band in range(len(band_edges) - 1):
            peak_level = band_levels[frame, band] + _PEAK_MARGIN
            class_index = band * sums.shape[1] + level_classes[frame, band]
            for index in range(band_edges[band], band_edges[band + 1]):
                inverse = phasors[frame, index].conjugate()
                squared_inverse = multiply_complex(inverse, inverse)
                later, upper = phasors[frame + 1, index], phasors[frame, index + 1]
                time_curvature = multiply_complex(multiply_complex(later, phasors[frame - 1, index]), squared_inverse)
                frequency_curvature = multiply_complex(
                    multiply_complex(upper, phasors[frame, index - 1]), squared_inverse
                )
                delay = multiply_complex(-upper, inverse)  # the sign refers the phase to the centre of the frame
                mixed = multiply_complex(-phasors[frame + 1, index + 1], multiply_complex(later, delay).conjugate())
                level = levels[frame, index]
                next_difference = levels[frame + 1, index] - level
                previous_difference = levels[frame - 1, index] - level
                upper_difference = levels[frame, index + 1] - level
                level_time_curvature = min(max(next_difference + previous_difference, -limit), limit)
                time_slope = min(max(next_difference - previous_difference, -limit), limit)
                level_frequency_curvature = min(max(upper_difference + levels[frame, index - 1] - level, -limit), limit)
                level_mixed_difference = min(
                    abs(levels[frame + 1, index + 1] - level - next_difference - upper_difference), limit
                )
                # Indexing a tuple in a loop, or taking a view of `sums`, would double the time.
                offset = DESCRIPTOR_COUNT * (2 * class_index + (level > peak_level))
                flat_sums[offset + 0] += np.float32(1)
                flat_sums[offset + 1] += time_curvature.real
                flat_sums[offset + 2] += time_curvature.imag
                flat_sums[offset + 3] += time_curvature.real * time_curvature.real
                flat_sums[offset + 4] += frequency_curvature.real
                flat_sums[offset + 5] += frequency_curvature.imag
                flat_sums[offset + 6] += frequency_curvature.real * frequency_curvature.real
                flat_sums[offset + 7] += mixed.real
                flat_sums[offset + 8] += mixed.imag
                flat_sums[offset + 9] += delay.real
                flat_sums[offset + 10] += delay.imag
                flat_sums[offset + 11] += level_time_curvature
                flat_sums[offset + 12] += abs(level_time_curvature)
                flat_sums[offset + 13] += level_frequency_curvature
                flat_sums[offset + 14] += abs(level_frequency_curvature)
                flat_sums[offset + 15] += time_slope
                flat_sums[offset + 16] += abs(time_slope)
                flat_sums[offset + 17] += level_mixed_difference
                flat_sums[offset + 18] += time_curvature.real * frequency_curvature.real
                flat_sums[offset + 19] += time_curvature.imag * frequency_curvature.imag
                flat_sums[offset + 20] += time_curvature.real * level_time_curvature
                flat_sums[offset + 21] += level_time_curvature * level_frequency_curvature
                flat_sums[offset + 22] += delay.imag * time_slope
                flat_sums[offset + 23] += time_slope * abs(time_slope)
