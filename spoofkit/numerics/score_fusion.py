"""Fusing and calibrating scores. In every function, `scores` has shape (trial_count, system_count)."""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.labels import CLASSES, NONTARGET, POSITIVE, SPOOF
from spoofkit.numerics.activations import compute_sigmoid, compute_softplus

type FusionParameters = Mapping[str, FloatArray]
"""The arrays of a fusion, by the names that its file stores."""

type FusionLoss = Callable[[FloatArray], float]
"""Maps the fused scores of the training trials, shape (trial_count,), to the value that a search minimises."""

FIXED_METHODS = ("sum", "weights", "product-sigmoid")
FITTED_METHODS = ("search", "logistic", "sasv")
LINEAR_METHODS = ("sum", "weights", "search", "logistic")

_MAX_NEWTON_ITERATIONS = 100
_MIN_NEWTON_DECREMENT = 1e-14
_MIN_STEP_SIZE = 1e-9
_MIN_RELATIVE_SINGULAR_VALUE = 1e-12
_WEIGHT_GRID_SIZE = 51
_MAX_SEARCH_ITERATIONS = 5
_SPOOF_PRIOR_GRID = np.linspace(0.05, 0.95, 19)
_MIN_SASV_TRIALS_PER_CLASS = 3
_RELATIVE_COVARIANCE_RIDGE = 1e-9


def apply_fusion(method: str, parameters: FusionParameters, scores: FloatArray) -> FloatArray:
    """Return the fused scores, shape (trial_count,)."""
    if method in LINEAR_METHODS:
        return _sum_weighted_columns(scores, parameters["weights"]) + parameters["offset"]
    if method == "product-sigmoid":
        products: FloatArray = compute_sigmoid(scores).prod(axis=1)
        return products
    if method == "sasv":
        return _combine_llrs(_compute_sasv_llrs(parameters, scores), float(parameters["spoof_share"]))
    raise DataError(f"unknown fusion method {method!r}; choose from {', '.join(FIXED_METHODS + FITTED_METHODS)}")


def create_linear_parameters(weights: ArrayLike, offset: float = 0.0) -> FusionParameters:
    """Return the parameters of the fusion `scores @ weights + offset`."""
    return {"weights": np.asarray(weights, np.float64), "offset": np.asarray(offset)}


def fit_fusion(method: str, scores: FloatArray, classes: IndexArray, loss: FusionLoss) -> FusionParameters:
    """Fit one of `FITTED_METHODS` to trials with `classes`, shape (trial_count,). Grid searches minimise `loss`."""
    if method == "logistic":
        return create_linear_parameters(*fit_logistic_regression(scores, classes == POSITIVE))
    if method == "search":
        return create_linear_parameters(_search_weights(scores, loss))
    if method == "sasv":
        return _fit_sasv_fusion(scores, classes, loss)
    raise DataError(f"unknown fitted fusion method {method!r}; choose from {', '.join(FITTED_METHODS)}")


def fit_logistic_regression(features: FloatArray, is_positive: BoolArray) -> tuple[FloatArray, float]:
    """Fit class-balanced logistic regression by Newton's method, so that the logit is a log-likelihood ratio.

    The targets are (P + 1) / (P + 2) for the P positive trials and 1 / (N + 2) for the N negative ones (Platt, 1999),
    which keeps the weights finite when the classes are separable.

    Parameters
    ----------
    features : ndarray of shape (trial_count, dimension)
        The inputs.
    is_positive : ndarray of shape (trial_count,)
        The labels, among which both classes occur.

    Returns
    -------
    weights : ndarray of shape (dimension,)
    offset : float
    """
    positive_count = np.count_nonzero(is_positive)
    negative_count = len(is_positive) - positive_count
    trial_weights = np.where(is_positive, 0.5 / positive_count, 0.5 / negative_count)
    targets = np.where(is_positive, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2))
    means = trial_weights @ features
    scales = _compute_column_scales(features, trial_weights)
    design_matrix = np.column_stack(((features - means) / scales, np.ones(len(features))))

    def compute_cross_entropy(logits: FloatArray) -> float:
        return float(trial_weights @ (compute_softplus(logits) - targets * logits))

    coefficients = np.zeros(design_matrix.shape[1])
    logits = np.zeros(len(design_matrix))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = compute_sigmoid(logits)
        gradient = (trial_weights * (probabilities - targets)) @ design_matrix
        hessian = (design_matrix.T * (trial_weights * probabilities * (1 - probabilities))) @ design_matrix
        step = np.linalg.lstsq(hessian, gradient, rcond=_MIN_RELATIVE_SINGULAR_VALUE)[0]
        if step @ gradient < _MIN_NEWTON_DECREMENT:
            break
        current_loss = compute_cross_entropy(logits)
        logit_step = design_matrix @ step
        step_size = 1.0
        while compute_cross_entropy(logits - step_size * logit_step) > current_loss and step_size > _MIN_STEP_SIZE:
            step_size /= 2
        coefficients = coefficients - step_size * step
        logits = logits - step_size * logit_step
    weights = coefficients[:-1] / scales
    return weights, float(coefficients[-1] - weights @ means)


def _search_weights(scores: FloatArray, loss: FusionLoss) -> FloatArray:
    """Return weights that sum to 1, by coordinate descent over pairs of standardised systems on a grid."""
    trial_count, system_count = scores.shape
    scales = _compute_column_scales(scores, np.full(trial_count, 1 / trial_count))
    standardised_scores = scores / scales
    weights = np.full(system_count, 1 / system_count)
    pairs = list(map(list, combinations(range(system_count), 2)))
    min_loss = np.inf
    for _ in range(_MAX_SEARCH_ITERATIONS if len(pairs) > 1 else 1):
        previous_loss = min_loss
        for pair in pairs:
            candidates = np.tile(weights, (_WEIGHT_GRID_SIZE, 1))
            candidates[:, pair] = np.linspace((0, 1), (1, 0), _WEIGHT_GRID_SIZE) * weights[pair].sum()
            losses = np.array([loss(_sum_weighted_columns(standardised_scores, candidate)) for candidate in candidates])
            if losses.min() <= min_loss:
                weights = candidates[_find_central_minimum(losses)]
                min_loss = losses.min()
        if min_loss == previous_loss:
            break
    raw_weights: FloatArray = weights / scales
    return raw_weights / float(raw_weights.sum())


def _fit_sasv_fusion(scores: FloatArray, classes: IndexArray, loss: FusionLoss) -> FusionParameters:
    """Fit a Gaussian per class to the ASV and countermeasure scores, and calibrate (Wang and others, 2024)."""
    class_scores = [scores[classes == class_index] for class_index in CLASSES]
    if min(map(len, class_scores)) < _MIN_SASV_TRIALS_PER_CLASS:
        raise DataError(
            f"--method sasv needs at least {_MIN_SASV_TRIALS_PER_CLASS} each of target, nontarget and spoof trials"
        )
    scales = _compute_column_scales(scores, np.full(len(scores), 1 / len(scores)))
    ridge = np.diag(_RELATIVE_COVARIANCE_RIDGE * scales**2)
    parameters = {
        "means": np.array([rows.mean(axis=0) for rows in class_scores]),
        "covariances": np.array([np.cov(rows.T) + ridge for rows in class_scores]),
        "slopes": np.ones(2),
        "offsets": np.zeros(2),
    }
    uncalibrated_llrs = _compute_sasv_llrs(parameters, scores)
    for llr_index, negative_class in enumerate((NONTARGET, SPOOF)):
        is_included = (classes == POSITIVE) | (classes == negative_class)
        features = uncalibrated_llrs[is_included, llr_index, None]
        slopes, offset = fit_logistic_regression(features, classes[is_included] == POSITIVE)
        parameters["slopes"][llr_index] = slopes[0]
        parameters["offsets"][llr_index] = offset
    llrs = _compute_sasv_llrs(parameters, scores)
    losses = np.array([loss(_combine_llrs(llrs, spoof_prior)) for spoof_prior in _SPOOF_PRIOR_GRID])
    return parameters | {"spoof_share": np.asarray(_SPOOF_PRIOR_GRID[_find_central_minimum(losses)])}


def _compute_sasv_llrs(parameters: FusionParameters, scores: FloatArray) -> FloatArray:
    """Return the log-likelihood ratios of target against nontarget and against spoof, shape (trial_count, 2)."""
    log_densities = []
    for mean, covariance in zip(parameters["means"], parameters["covariances"], strict=True):
        cholesky_factor = np.linalg.cholesky(covariance)
        squared_distances = sum(
            _sum_weighted_columns(scores - mean, row) ** 2 for row in np.linalg.inv(cholesky_factor)
        )
        log_densities.append(-0.5 * squared_distances - np.log(cholesky_factor.diagonal()).sum())
    llrs = np.column_stack([log_densities[POSITIVE] - log_densities[index] for index in (NONTARGET, SPOOF)])
    calibrated_llrs: FloatArray = llrs * parameters["slopes"] + parameters["offsets"]
    return calibrated_llrs


def _combine_llrs(llrs: FloatArray, spoof_prior: float) -> FloatArray:
    """Return -ln((1 - p) exp(-L_nontarget) + p exp(-L_spoof)), where p is the spoofs' prior among negative trials."""
    combined_llrs: FloatArray = -np.logaddexp(np.log1p(-spoof_prior) - llrs[:, 0], np.log(spoof_prior) - llrs[:, 1])
    return combined_llrs


def _find_central_minimum(losses: FloatArray) -> int:
    """Return the median index among those with the lowest loss, which is the furthest from a plateau's edges."""
    indices = np.flatnonzero(losses == losses.min())
    return int(indices[len(indices) // 2])


def _sum_weighted_columns(scores: FloatArray, weights: FloatArray) -> FloatArray:
    """Return `scores @ weights` without BLAS, whose rounding depends on a row's position and would split ties."""
    totals = np.zeros(len(scores))
    for column, weight in zip(scores.T, weights, strict=True):
        totals += column * weight
    return totals


def _compute_column_scales(scores: FloatArray, trial_weights: FloatArray) -> FloatArray:
    """Return each column's weighted standard deviation, or 1 for a constant column."""
    standard_deviations = np.sqrt(trial_weights @ (scores - trial_weights @ scores) ** 2)
    return np.where(np.ptp(scores, axis=0) > 0, standard_deviations, 1.0)
