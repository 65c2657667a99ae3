"""The numba kernels of `chaos.compute_chaos_measures`. Series are standardised, and distances use the maximum norm.

Pairs of points are stored by lag: row `k` holds the pairs `(i, i + k)`. The pair in a delay embedding is then made of
entries `i`, `i + delay`, ... of that one row, so every loop runs along contiguous memory. Inner loops count from zero
over slices, since numba does not vectorise an index that might be negative.
"""

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.dsp.cc_method import (
    PADDING_VALUE,
    build_lag_table,
    compute_cc_statistics,
    pad_series,
    select_delay_and_window,
)
from spoofkit.dsp.jit import compile_kernel

_MAX_DIMENSION = 6
_LANE_COUNT = 16  # Rows are padded to a multiple of this SIMD width.
_RADIUS_COUNT = 6  # The Grassberger-Procaccia fit uses this number of radii.
_LAG_MASK = np.uint32(0xFFF)
_MAX_DIVERGENCE_STEPS = 8
_MIN_DISTANCE = 1e-4
_MIN_DIMENSION = 2
_MAX_UINT32 = 0xFFFFFFFF
_MAX_PRODUCT_TERMS = 64  # A float64 product of this number of distances cannot underflow.
_MIN_RADIUS = 1 / 32
_MIN_UPPER_RADIUS = 0.5
_NEIGHBOUR_RADIUS_FACTOR = 1.5
_PSEUDOCOUNT = 0.5  # This keeps the logarithm of a zero count finite.
_MIN_VARIANCE = 1e-10
_WHITE_NOISE_HURST = 0.5


@compile_kernel
def measure_rows(
    rows: FloatArray,
    periods: IndexArray,
    max_delay: int,
    fixed_delay: int,
    fixed_dimension: int,
    window_sizes: IndexArray,
    noise_log_ranges: FloatArray,
    measures: FloatArray,
) -> None:
    """Write the nonlinear measures of each row into `measures`.

    Parameters
    ----------
    rows : ndarray, shape (row_count, sample_count)
        The standardised series.
    periods : ndarray, shape (row_count,)
        The mean period of each series in samples, which is its Theiler window.
    max_delay : int
        The largest delay that the C-C method evaluates, in samples.
    fixed_delay, fixed_dimension : int
        The embedding parameters. The C-C method selects a parameter that is 0.
    window_sizes, noise_log_ranges : ndarray, shape (size_count,)
        The window sizes of the rescaled range, and the logarithm of its expected value for white noise.
    measures : ndarray, shape (row_count, 5)
        The output, with the columns of `chaos.MEASURES`.
    """
    sample_count = rows.shape[1]
    lag_table = build_lag_table(sample_count, max_delay)
    distances = np.empty((2, sample_count * (sample_count + 2 * _LANE_COUNT) // 2), np.float32)
    for row_index in range(len(rows)):
        series = pad_series(rows[row_index])
        delay = fixed_delay
        dimension = fixed_dimension
        if not (delay and dimension):
            selected_delay, window = select_delay_and_window(compute_cc_statistics(series, sample_count, lag_table))
            delay = delay or selected_delay
            # The limit leaves at least half of the samples as points of the embedding in `dimension + 1`.
            dimension = dimension or max(
                _MIN_DIMENSION, min(round(window / delay) + 1, sample_count // (2 * delay), _MAX_DIMENSION)
            )
        point_count = sample_count - dimension * delay
        stored_count, neighbours = _compute_pair_distances(
            series, point_count, delay, dimension, periods[row_index], distances
        )
        lyapunov, neighbour_distance = _estimate_lyapunov_exponent(
            series, neighbours, delay, dimension, periods[row_index]
        )
        slope, log_ratio = _fit_correlation_sums(
            distances[0, :stored_count], distances[1, :stored_count], neighbour_distance
        )
        measures[row_index, 0] = delay
        measures[row_index, 1] = slope
        measures[row_index, 2] = log_ratio / delay
        measures[row_index, 3] = lyapunov
        measures[row_index, 4] = _estimate_hurst_exponent(rows[row_index], window_sizes, noise_log_ranges)


@compile_kernel
def _compute_pair_distances(
    series: FloatArray, point_count: int, delay: int, dimension: int, period: int, distances: FloatArray
) -> tuple[int, IndexArray]:
    """Store the distances of all pairs more than `period` apart, in `dimension` dimensions and in `dimension + 1`.

    Return the stored count, including padding, and the index of each point's nearest neighbour among those pairs.
    """
    # Positive floats sort like their bit patterns, so with the lag in the low bits one minimum gives both values.
    forward_minima = np.full(point_count + _LANE_COUNT, _MAX_UINT32, np.uint32)
    backward_minima = np.full(point_count + _LANE_COUNT, _MAX_UINT32, np.uint32)
    bits = distances[0].view(np.uint32)
    differences = np.empty(len(series), np.float32)
    last_axis = dimension - 1
    stored_count = 0
    offset_1 = np.uint64(min(1, last_axis) * delay)
    offset_2 = np.uint64(min(2, last_axis) * delay)
    offset_3 = np.uint64(min(3, last_axis) * delay)
    offset_4 = np.uint64(min(4, last_axis) * delay)
    offset_5 = np.uint64(min(5, last_axis) * delay)
    extra_offset = np.uint64(dimension * delay)
    for lag in range(period + 1, point_count):
        pair_count = np.uint32(point_count - lag)
        shift = np.uint64(lag)
        start = np.uint64(stored_count)
        padded_count = -(-(point_count - lag) // _LANE_COUNT) * _LANE_COUNT
        for i in range(np.uint64(-(-(padded_count + dimension * delay) // _LANE_COUNT) * _LANE_COUNT)):
            differences[i] = abs(series[i] - series[i + shift])
        for i in range(np.uint64(padded_count)):
            distance = max(
                differences[i],
                differences[i + offset_1],
                differences[i + offset_2],
                differences[i + offset_3],
                differences[i + offset_4],
                differences[i + offset_5],
            )
            distance = max(distance, np.float32(0) if np.uint32(i) < pair_count else PADDING_VALUE)
            distances[0, start + i] = distance
            distances[1, start + i] = max(distance, differences[i + extra_offset])
        for i in range(np.uint64(padded_count)):
            tagged_distance = np.uint32(bits[start + i] & ~_LAG_MASK | np.uint32(lag))
            forward_minima[i] = min(forward_minima[i], tagged_distance)
            backward_minima[i + shift] = min(backward_minima[i + shift], tagged_distance)
        stored_count += padded_count
    neighbours = np.arange(point_count)
    for i in range(point_count):
        is_forward = forward_minima[i] <= backward_minima[i]
        neighbours[i] += (
            np.int64(forward_minima[i] & _LAG_MASK) if is_forward else -np.int64(backward_minima[i] & _LAG_MASK)
        )
    return stored_count, neighbours


@compile_kernel
def _estimate_lyapunov_exponent(
    series: FloatArray, neighbours: IndexArray, delay: int, dimension: int, period: int
) -> tuple[float, float]:
    """Return the largest Lyapunov exponent in nats per sample, and the geometric mean nearest-neighbour distance.

    The exponent is the slope of the mean log distance of neighbours over one mean period (Rosenstein et al., 1993).
    """
    stride = -(-(period + 1) // _MAX_DIVERGENCE_STEPS)
    steps = np.arange(0, period + 1, stride)
    products = np.ones(len(steps))
    log_distances = np.zeros(len(steps))
    pair_count = 0
    for i in range(len(neighbours)):
        if max(i, neighbours[i]) + steps[-1] >= len(neighbours) + delay:
            continue
        for index in range(len(steps)):
            point_index = i + steps[index]
            neighbour_index = neighbours[i] + steps[index]
            distance = np.float32(_MIN_DISTANCE)
            for axis in range(dimension):
                difference = (
                    series[np.uint64(point_index + axis * delay)] - series[np.uint64(neighbour_index + axis * delay)]
                )
                distance = max(distance, abs(difference))
            products[index] *= distance
        pair_count += 1
        if pair_count % _MAX_PRODUCT_TERMS == 0:
            log_distances += np.log(products)
            products[:] = 1
    log_distances = (log_distances + np.log(products)) / max(pair_count, 1)
    return _fit_slope(steps, log_distances), np.exp(log_distances[0])


@compile_kernel
def _fit_correlation_sums(
    distances: FloatArray, extended_distances: FloatArray, neighbour_distance: float
) -> tuple[float, float]:
    """Return the Grassberger-Procaccia slope of `ln C(m, r)` against `ln r`, and the mean `ln(C(m, r) / C(m + 1, r))`.

    `distances` are in dimension `m`, and `extended_distances` in `m + 1`. The radii are log-spaced, from slightly above
    `neighbour_distance` to the larger of twice that radius and `_MIN_UPPER_RADIUS`.
    """
    minimum = max(_NEIGHBOUR_RADIUS_FACTOR * neighbour_distance, _MIN_RADIUS)
    log_radii = np.linspace(np.log(minimum), np.log(max(2 * minimum, _MIN_UPPER_RADIUS)), _RADIUS_COUNT)
    radii = np.exp(log_radii).astype(np.float32)
    log_sums = np.log(_count_within_radii(distances, radii) + _PSEUDOCOUNT)
    return _fit_slope(log_radii, log_sums), (
        log_sums - np.log(_count_within_radii(extended_distances, radii) + _PSEUDOCOUNT)
    ).mean()


@compile_kernel
def _count_within_radii(distances: FloatArray, radii: FloatArray) -> IndexArray:
    """Count the distances below each radius. The loop over the radii is unrolled so that the code vectorises."""
    count_0 = count_1 = count_2 = count_3 = count_4 = count_5 = np.uint32(0)
    for i in range(len(distances)):
        count_0 = np.uint32(count_0 + (distances[i] < radii[0]))
        count_1 = np.uint32(count_1 + (distances[i] < radii[1]))
        count_2 = np.uint32(count_2 + (distances[i] < radii[2]))
        count_3 = np.uint32(count_3 + (distances[i] < radii[3]))
        count_4 = np.uint32(count_4 + (distances[i] < radii[4]))
        count_5 = np.uint32(count_5 + (distances[i] < radii[5]))
    return np.array([count_0, count_1, count_2, count_3, count_4, count_5])


@compile_kernel
def _estimate_hurst_exponent(series: FloatArray, window_sizes: IndexArray, noise_log_ranges: FloatArray) -> float:
    """Return 0.5 plus the slope of `ln(R/S) - ln E[R/S]` against the log window size; E is for white noise."""
    log_ratios = np.zeros(len(window_sizes))
    for index, size in enumerate(window_sizes):
        ratio_sum = 0.0
        window_count = 0
        for start in range(0, len(series) - size + 1, size):
            window = series[start : start + size]
            mean = window.sum() / size
            cumulative_sum = 0.0
            minimum = 0.0
            maximum = 0.0
            square_sum = 0.0
            for value in window:
                cumulative_sum += value - mean
                minimum = min(minimum, cumulative_sum)
                maximum = max(maximum, cumulative_sum)
                square_sum = square_sum + (value - mean) ** 2
            if square_sum > _MIN_VARIANCE * size:
                ratio_sum = ratio_sum + (maximum - minimum) / np.sqrt(square_sum / size)
                window_count = window_count + 1
        log_ratios[index] = np.log(ratio_sum / window_count) - noise_log_ranges[index] if window_count else 0.0
    slope: float = _WHITE_NOISE_HURST + _fit_slope(np.log(window_sizes), log_ratios)
    return slope


@compile_kernel
def _fit_slope(x: FloatArray | IndexArray, y: FloatArray) -> float:
    """Return the least-squares slope of `y` against `x`."""
    mean = x.mean()
    products = 0.0
    square_sum = 0.0
    for i in range(len(x)):
        products = products + (x[i] - mean) * y[i]
        square_sum = square_sum + (x[i] - mean) ** 2
    return products / square_sum
