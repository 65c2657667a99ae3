"""The C-C method of Kim, Eykholt and Salas (1999), which selects the embedding delay and window of a series.

Each pair of points is compared once and stored as a bit: bit `b` of `close_pairs[radius, word, i]` is set if points
`i` and `i + 32 word + b` are within that radius. A pair is close in `m` dimensions if the bit is set at `i`,
`i + delay`, ..., `i + (m - 1) delay`, so every correlation sum is a bitwise AND and a population count.
"""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray
from spoofkit.dsp.jit import compile_kernel, count_set_bits

type WordArray = NDArray[np.uint32]

PADDING_VALUE = np.float32(1e6)  # Its distance from any standardised sample exceeds every radius.
_WORD_BITS = 32
_PADDING_SIZE = 4 * _WORD_BITS
_SHIFT_MASK = np.uint32(_WORD_BITS - 1)
_RADII = (np.float32(0.5), np.float32(1), np.float32(1.5), np.float32(2))  # The unit is the standard deviation.
_RADIUS_COUNT = len(_RADII)
_DIMENSION_COUNT = 4  # The embedding dimensions are 2 to 5.
_MASK_FIELD, _ROTATION_FIELD, _GROUP_FIELD = range(3)


@compile_kernel
def pad_series(values: FloatArray) -> FloatArray:
    """Return `values` as float32, followed by `PADDING_VALUE`, so that vectorised loops can read past the end."""
    series = np.full(len(values) + _PADDING_SIZE, PADDING_VALUE, np.float32)
    series[: len(values)] = values
    return series


@compile_kernel
def build_lag_table(sample_count: int, max_delay: int) -> WordArray:
    """Return a mask, a rotation and a group index per delay and word, shape (max_delay, word_count, 3).

    The mask selects the lags that are multiples of the delay, since only those pair points of one subseries. Masked
    words are sparse, so the words of a group are rotated until their bits are disjoint, merged, and counted together.
    """
    lag_table = np.zeros((max_delay, -(-sample_count // _WORD_BITS), _GROUP_FIELD + 1), np.uint32)
    for delay in range(1, max_delay + 1):
        for lag in range(delay, sample_count, delay):
            lag_table[delay - 1, lag // _WORD_BITS, _MASK_FIELD] |= 1 << lag % _WORD_BITS
        occupied_bits = np.uint32(0)
        group_index = 0
        for entry in lag_table[delay - 1]:
            mask = entry[_MASK_FIELD]
            while entry[_ROTATION_FIELD] < _WORD_BITS and _rotate_left(mask, entry[_ROTATION_FIELD]) & occupied_bits:
                entry[_ROTATION_FIELD] += 1
            if entry[_ROTATION_FIELD] == _WORD_BITS:
                occupied_bits = np.uint32(0)
                group_index += 1
                entry[_ROTATION_FIELD] = 0
            occupied_bits = np.uint32(occupied_bits | _rotate_left(mask, entry[_ROTATION_FIELD]))
            entry[_GROUP_FIELD] = group_index
    return lag_table


@compile_kernel
def compute_cc_statistics(series: FloatArray, sample_count: int, lag_table: WordArray) -> FloatArray:
    """Return `S(m, r, t)`, the mean of `C(m, r) - C(1, r)^m` over the `t` interleaved subseries.

    `C(m, r)` is the correlation sum in dimension `m` at radius `r`. `series` is standardised and has `sample_count`
    samples before its padding. The result has shape (max_delay, 4 dimensions, 4 radii) and starts at delay 1.
    """
    max_delay, word_count, _ = lag_table.shape
    padded_count = word_count * _WORD_BITS
    close_pairs = np.zeros((_RADIUS_COUNT, word_count, padded_count), np.uint32)
    for word_index in range(word_count):
        _mark_close_pairs(series, sample_count, word_index, close_pairs)
    statistics = np.zeros((max_delay, _DIMENSION_COUNT, _RADIUS_COUNT))
    merged_words = np.zeros(padded_count + _DIMENSION_COUNT * max_delay, np.uint32)
    neighbour_counts = np.empty(padded_count, np.uint32)
    for delay in range(1, max_delay + 1):
        min_length, remainder = divmod(sample_count, delay)
        for radius_index in range(_RADIUS_COUNT):
            close_counts = _count_close_pairs(
                close_pairs[radius_index], lag_table[delay - 1], delay, merged_words, neighbour_counts
            )
            power_sum_2 = power_sum_3 = power_sum_4 = power_sum_5 = 0.0
            for start in range(delay):
                close_count = 0
                point_count = min_length + 1 if start < remainder else min_length
                for point_index in range(point_count):
                    close_count += neighbour_counts[np.uint64(start + point_index * delay)]
                correlation_sum = close_count / (point_count * (point_count - 1) / 2)
                power_sum_2 += correlation_sum**2
                power_sum_3 += correlation_sum**3
                power_sum_4 += correlation_sum**4
                power_sum_5 += correlation_sum**5
            for index, power_sum in enumerate((power_sum_2, power_sum_3, power_sum_4, power_sum_5)):
                point_count = min_length - index - 1
                pair_count = delay * point_count * (point_count - 1) / 2 + remainder * point_count
                statistics[delay - 1, index, radius_index] = close_counts[index] / pair_count - power_sum / delay
    return statistics


@compile_kernel
def select_delay_and_window(statistics: FloatArray) -> tuple[int, int]:
    """Return the embedding delay and window in samples, given the result of `compute_cc_statistics`.

    The delay is the first local minimum of the range of S over the radii, or else its global minimum. The window
    minimises that range plus `|mean S|`.
    """
    ranges = np.zeros(len(statistics))
    means = np.zeros(len(statistics))
    for index in range(len(statistics)):
        for dimension_index in range(_DIMENSION_COUNT):
            s0, s1, s2, s3 = statistics[index, dimension_index]
            ranges[index] += (max(s0, s1, s2, s3) - min(s0, s1, s2, s3)) / _DIMENSION_COUNT
            means[index] += (s0 + s1 + s2 + s3) / (_RADIUS_COUNT * _DIMENSION_COUNT)
    window = int((ranges + np.abs(means)).argmin()) + 1
    for index in range(1, len(ranges) - 1):
        if ranges[index - 1] > ranges[index] <= ranges[index + 1]:
            return index + 1, window
    return int(ranges.argmin()) + 1, window


@compile_kernel
def _rotate_left(bits: np.uint32, shift: np.uint32) -> np.uint32:
    return np.uint32(bits << (shift & _SHIFT_MASK) | bits >> (np.uint32(_WORD_BITS - shift) & _SHIFT_MASK))


@compile_kernel
def _mark_close_pairs(series: FloatArray, sample_count: int, word_index: int, close_pairs: WordArray) -> None:
    """Fill `close_pairs[:, word_index]`. The loop over the radii is unrolled so that the code vectorises."""
    lagged_series = series[word_index * _WORD_BITS :]
    row_0 = close_pairs[0, word_index]
    row_1 = close_pairs[1, word_index]
    row_2 = close_pairs[2, word_index]
    row_3 = close_pairs[3, word_index]
    for i in range(sample_count - word_index * _WORD_BITS):
        word_0 = word_1 = word_2 = word_3 = np.uint32(0)
        for bit_index in range(_WORD_BITS):
            distance = abs(series[i] - lagged_series[i + bit_index])
            bit = np.uint32(1 << bit_index)
            word_0 = np.uint32(word_0 | bit) if distance < _RADII[0] else word_0
            word_1 = np.uint32(word_1 | bit) if distance < _RADII[1] else word_1
            word_2 = np.uint32(word_2 | bit) if distance < _RADII[2] else word_2
            word_3 = np.uint32(word_3 | bit) if distance < _RADII[3] else word_3
        row_0[i] = word_0
        row_1[i] = word_1
        row_2[i] = word_2
        row_3[i] = word_3


@compile_kernel
def _count_close_pairs(
    close_pairs: WordArray, entries: WordArray, delay: int, merged_words: WordArray, neighbour_counts: WordArray
) -> tuple[int, int, int, int]:
    """Count the close pairs in dimensions 2 to 5, for one radius and one delay's `entries` of the lag table.

    `neighbour_counts` receives the counts in dimension 1, indexed by the first point of the pair. `merged_words` is a
    scratch buffer that is zero on entry and on return.
    """
    count_2d = count_3d = count_4d = count_5d = np.uint32(0)
    stride = np.uint64(delay)
    max_length = np.uint64(0)
    neighbour_counts[:] = 0
    for word_index in range(len(entries)):
        mask = entries[word_index, _MASK_FIELD]
        rotation = entries[word_index, _ROTATION_FIELD]
        length = np.uint64((len(entries) - word_index) * _WORD_BITS)
        max_length = max(max_length, length)
        for i in range(length):
            merged_words[i] |= _rotate_left(np.uint32(close_pairs[word_index, i] & mask), rotation)
        has_next_word = word_index + 1 < len(entries)
        if has_next_word and entries[word_index + 1, _GROUP_FIELD] == entries[word_index, _GROUP_FIELD]:
            continue
        for i in range(max_length):
            bits = merged_words[i]
            neighbour_counts[i] += count_set_bits(bits)
            bits = np.uint32(bits & merged_words[i + stride])
            count_2d = np.uint32(count_2d + count_set_bits(bits))
            bits = np.uint32(bits & merged_words[i + stride + stride])
            count_3d = np.uint32(count_3d + count_set_bits(bits))
            bits = np.uint32(bits & merged_words[i + stride + stride + stride])
            count_4d = np.uint32(count_4d + count_set_bits(bits))
            bits = np.uint32(bits & merged_words[i + stride + stride + stride + stride])
            count_5d = np.uint32(count_5d + count_set_bits(bits))
        merged_words[:max_length] = 0
        max_length = np.uint64(0)
    return int(count_2d), int(count_3d), int(count_4d), int(count_5d)
