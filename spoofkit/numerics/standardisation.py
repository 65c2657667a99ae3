"""Standardisation of columns to zero mean and unit variance."""

import numpy as np

from spoofkit.arrays import FloatArray


def fit_standardisation(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's mean and inverse standard deviation, for `vectors` of shape (row_count, dimension).

    The scale is 0 for a column that is constant up to rounding error.
    """
    centre = vectors.mean(axis=0, dtype=np.float64)
    deviation = vectors.std(axis=0, dtype=np.float64)
    return centre, 1 / np.where(deviation > 1e-6 * np.maximum(1e-3, np.abs(centre)), deviation, np.inf)
