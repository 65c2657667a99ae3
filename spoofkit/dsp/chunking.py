"""Segmentation of long recordings for models with a limited input length."""

import math

import numpy as np
from numpy.typing import NDArray


def compute_window_starts(sample_count: int, window_size: int, max_hop: int) -> list[int]:
    """Return the start indices of the minimum number of evenly spaced windows that cover `sample_count` samples.

    Consecutive starts are at most `max_hop` samples apart. A signal shorter than `window_size` has one window, at 0.
    """
    last_start = max(0, sample_count - window_size)
    window_count = 1 + math.ceil(last_start / max_hop)
    return [round(start) for start in np.linspace(0, last_start, window_count)]


def split_into_segments[Scalar: np.generic](rows: NDArray[Scalar], max_length: int) -> list[NDArray[Scalar]]:
    """Split `rows` along axis 0 into the minimum number of nearly equal segments of at most `max_length` rows."""
    return np.array_split(rows, math.ceil(len(rows) / max_length))
