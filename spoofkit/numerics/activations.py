"""The logistic function and its integral, for arrays of any shape."""

import numpy as np

from spoofkit.arrays import FloatArray


def compute_sigmoid(values: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(-x)) for each element x of `values`."""
    with np.errstate(over="ignore"):
        sigmoid: FloatArray = 1 / (1 + np.exp(-values))
    return sigmoid


def compute_softplus(values: FloatArray) -> FloatArray:
    """Return log(1 + exp(x)) for each element x of `values`, without overflow.

    `numpy.logaddexp` gives the same result, but it is not vectorised and is several times slower.
    """
    softplus: FloatArray = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return softplus
