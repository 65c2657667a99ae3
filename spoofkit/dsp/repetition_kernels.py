"""The numba loop that finds, for each short block of a signal, the earlier excerpt that it resembles most."""

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.dsp.jit import compile_kernel

BLOCK_SIZE = 16
MAX_LAG = 160
_MIN_LAG = 8
_MIN_DISTANT_LAG = 60
_ENERGY_FLOOR = np.float32(1e-4)
MEASURE_COUNT = 6


@compile_kernel
def measure_repetitions(real_part: FloatArray, imaginary_part: FloatArray) -> FloatArray:
    """Compare the latest 2 and 4 blocks of a complex signal with the excerpts up to `MAX_LAG` samples earlier.

    The similarity of two excerpts is the squared magnitude of their normalised correlation, from 0 to 1.

    Parameters
    ----------
    real_part, imaginary_part : ndarray, shape (MAX_LAG + block_count * BLOCK_SIZE,)
        The signal, with a power near 1. The first `MAX_LAG` samples are context.

    Returns
    -------
    ndarray, shape (block_count, MEASURE_COUNT)
        The highest similarity over 2 blocks; the same over 4 blocks; the same for lags from `_MIN_DISTANT_LAG`; and,
        at the best lag for 4 blocks, that lag as a fraction of `MAX_LAG`, the energy of the second-latest block
        divided by that of its counterpart, and the similarity of the two middle blocks.
    """
    block_count = (len(real_part) - MAX_LAG) // BLOCK_SIZE
    lag_count = MAX_LAG - _MIN_LAG + 1
    measures = np.zeros((block_count, MEASURE_COUNT), np.float32)
    # Ring buffers over the latest 4 blocks. Column i is for the lag MAX_LAG - i.
    real_sums, imaginary_sums, lagged_energies = np.zeros((3, 4, lag_count), np.float32)
    energies = np.zeros(4, np.float32)
    short_similarities, long_similarities = np.zeros((2, lag_count), np.float32)
    powers = real_part * real_part + imaginary_part * imaginary_part
    for block in range(block_count):
        latest, second, third = block % 4, (block - 1) % 4, (block - 2) % 4
        real_row = real_sums[latest]
        imaginary_row = imaginary_sums[latest]
        energy_row = lagged_energies[latest]
        real_row[:] = imaginary_row[:] = energy_row[:] = energies[latest] = 0
        for start in range(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE):
            real, imaginary = real_part[start + MAX_LAG], imaginary_part[start + MAX_LAG]
            energies[latest] += powers[start + MAX_LAG]
            lagged_real, lagged_imaginary, lagged_powers = real_part[start:], imaginary_part[start:], powers[start:]
            for i in range(lag_count):
                real_row[i] += real * lagged_real[i] + imaginary * lagged_imaginary[i]
                imaginary_row[i] += imaginary * lagged_real[i] - real * lagged_imaginary[i]
                energy_row[i] += lagged_powers[i]
        short_energy = energies[latest] + energies[second]
        long_energy = energies.sum()
        for i in range(lag_count):
            short_similarities[i] = _compute_similarity(
                real_row[i] + real_sums[second, i],
                imaginary_row[i] + imaginary_sums[second, i],
                short_energy * (energy_row[i] + lagged_energies[second, i]),
            )
        for i in range(lag_count):
            long_similarities[i] = _compute_similarity(
                _sum_column(real_sums, i), _sum_column(imaginary_sums, i), long_energy * _sum_column(lagged_energies, i)
            )
        best = _find_maximum(long_similarities, lag_count)
        measures[block, 0] = short_similarities[_find_maximum(short_similarities, lag_count)]
        measures[block, 1] = long_similarities[best]
        measures[block, 2] = long_similarities[_find_maximum(long_similarities, MAX_LAG - _MIN_DISTANT_LAG)]
        measures[block, 3] = (MAX_LAG - best) / MAX_LAG
        measures[block, 4] = (energies[second] + _ENERGY_FLOOR) / (lagged_energies[second, best] + _ENERGY_FLOOR)
        measures[block, 5] = _compute_similarity(
            real_sums[second, best] + real_sums[third, best],
            imaginary_sums[second, best] + imaginary_sums[third, best],
            (energies[second] + energies[third]) * (lagged_energies[second, best] + lagged_energies[third, best]),
        )
    return measures


@compile_kernel
def _compute_similarity(real_sum: np.float32, imaginary_sum: np.float32, energy_product: np.float32) -> np.float32:
    return (real_sum * real_sum + imaginary_sum * imaginary_sum) / (energy_product + _ENERGY_FLOOR)


@compile_kernel
def _sum_column(rows: FloatArray, column: int) -> np.float32:
    return np.float32(rows[0, column] + rows[1, column] + rows[2, column] + rows[3, column])


@compile_kernel
def _find_maximum(values: FloatArray, count: int) -> int:
    """Return the index of the maximum of the first `count` of `values`. It is faster than `np.argmax` in numba."""
    best_index, best_value = 0, values[0]
    for index in range(count):
        if values[index] > best_value:
            best_index, best_value = index, values[index]
    return best_index
