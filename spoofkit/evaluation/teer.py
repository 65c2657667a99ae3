"""The concurrent tandem equal error rate (t-EER) of Kinnunen and others, 2023.

Let ma, fn and fs be the miss rate and the nontarget and spoof acceptance rates of the speaker verifier (ASV), and mc
and fc the miss and false-alarm rates of the countermeasure (CM). The tandem's miss rate is mc + (1 - mc) ma, and its
false-alarm rate is ((1 - mc) fn + fc fs) / 2. Each ASV operating point with ma < (fn + fs) / 2 is paired with the CM
point at which those two rates differ least. The t-EER is fs fc at the pair with the lowest mismatch
|fn / fs - fc / (1 - mc)|.
"""

import copy
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.evaluation.curves import Curve
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF

_ROUNDING_TOLERANCE = 1e-12
_SCORER_GRID_POINTS = 3000
_SCORER_WINDOW_RADIUS = 1600


def compute_teer(asv_curve: Curve, cm_curve: Curve) -> FloatArray:
    """Return the t-EER, shape (draw_count,), which is NaN if no pair of operating points is feasible."""
    return _search_points(_TandemRates(asv_curve, cm_curve)).teers


def compute_local_teer(asv_curve: Curve, cm_curve: Curve) -> FloatArray:
    """Return the ASVspoof 5 scorer's approximation of the t-EER, shape (1,), for curves with one draw.

    That scorer decimates both curves to about 3,000 points, finds the best pair, and searches the 1,600 points on
    either side of it. The result differs from `compute_teer` where the best pair of all lies outside those windows.
    """
    rates = _TandemRates(asv_curve, cm_curve)
    asv_stride = rates.asv_miss.shape[1] // _SCORER_GRID_POINTS
    cm_stride = rates.cm_spoof.shape[1] // _SCORER_GRID_POINTS
    if not (asv_stride and cm_stride):
        return _search_points(rates).teers
    coarse = _search_points(rates.select_points(slice(None, None, asv_stride), slice(None, None, cm_stride)))
    asv_window, cm_window = (
        slice(max(centre - _SCORER_WINDOW_RADIUS, 0), centre + _SCORER_WINDOW_RADIUS)
        for centre in (coarse.asv_points[0] * asv_stride, coarse.cm_points[0] * cm_stride)
    )
    return _search_points(rates.select_points(asv_window, cm_window)).teers


class _BestPairs(NamedTuple):
    """Each draw's t-EER and the operating points that give it, all of shape (draw_count,)."""

    teers: FloatArray
    asv_points: IndexArray
    cm_points: IndexArray


def _search_points(rates: _TandemRates) -> _BestPairs:
    """Return the pairs with the lowest mismatch.

    The mismatch is first computed on a coarse grid of ASV points. Only the grid intervals whose bounds allow a lower
    mismatch are then searched, so the result equals that of an exhaustive search.
    """
    draw_count, point_count = rates.asv_miss.shape
    stride = max(1, int(np.sqrt(point_count) / 4))
    grid = np.append(np.arange(0, point_count - 1, stride), point_count - 1)
    all_draws = np.arange(draw_count)[:, None]
    first_cm_points = np.zeros((draw_count, len(grid)), int)
    grid_cm_points = rates.find_cm_points(all_draws, grid, first_cm_points, first_cm_points + rates.last_cm_point)
    interval_draws, intervals = np.nonzero(rates.select_candidate_intervals(all_draws, grid, grid_cm_points))

    points_per_interval = stride + 1
    draws = np.repeat(interval_draws, points_per_interval)
    asv_points = np.minimum(grid[intervals, None] + np.arange(points_per_interval), point_count - 1).ravel()
    lower_bounds = np.repeat(grid_cm_points[interval_draws, intervals + 1], points_per_interval)
    upper_bounds = np.repeat(grid_cm_points[interval_draws, intervals], points_per_interval)
    cm_points = rates.find_cm_points(
        draws, asv_points, np.maximum(lower_bounds - 1, 0), np.minimum(upper_bounds + 1, rates.last_cm_point)
    )
    mismatches = rates.compute_mismatches(draws, asv_points, cm_points)

    min_mismatches = np.full(draw_count, np.inf)
    np.minimum.at(min_mismatches, draws, mismatches)
    # In reverse order, the assignment below writes the first of several tied minima last.
    minima = np.flatnonzero((mismatches == min_mismatches[draws]) & np.isfinite(mismatches))[::-1]
    draws = draws[minima]
    best = _BestPairs(np.full(draw_count, np.nan), np.zeros(draw_count, int), np.zeros(draw_count, int))
    best.teers[draws] = rates.asv_spoof[draws, asv_points[minima]] * rates.cm_spoof[draws, cm_points[minima]]
    best.asv_points[draws] = asv_points[minima]
    best.cm_points[draws] = cm_points[minima]
    return best


class _TandemRates:
    """The rates of both systems, shape (draw_count, point_count). All but `asv_miss` are acceptance rates.

    The methods take index arrays of draws and operating points that broadcast to the shape of the result.
    """

    def __init__(self, asv_curve: Curve, cm_curve: Curve) -> None:
        self.asv_miss = asv_curve.get_rejection_rates(POSITIVE)
        self.asv_nontarget = asv_curve.get_acceptance_rates(NONTARGET)
        self.asv_spoof = asv_curve.get_acceptance_rates(SPOOF)
        self.cm_bonafide = cm_curve.get_acceptance_rates(POSITIVE, NONTARGET)
        self.cm_spoof = cm_curve.get_acceptance_rates(SPOOF)
        self.last_cm_point = self.cm_spoof.shape[1] - 1

    def select_points(self, asv_points: slice, cm_points: slice) -> Self:
        """Return the rates at some operating points of each system."""
        selection = copy.copy(self)
        selection.asv_miss = self.asv_miss[:, asv_points]
        selection.asv_nontarget = self.asv_nontarget[:, asv_points]
        selection.asv_spoof = self.asv_spoof[:, asv_points]
        selection.cm_bonafide = np.ascontiguousarray(self.cm_bonafide[:, cm_points])
        selection.cm_spoof = np.ascontiguousarray(self.cm_spoof[:, cm_points])
        selection.last_cm_point = selection.cm_spoof.shape[1] - 1
        return selection

    def is_feasible(self, draws: IndexArray, asv_points: IndexArray) -> BoolArray:
        """Return where some CM threshold can equalise the tandem's two error rates."""
        false_alarm_rates = (self.asv_nontarget[draws, asv_points] + self.asv_spoof[draws, asv_points]) / 2
        is_feasible: BoolArray = self.asv_miss[draws, asv_points] < false_alarm_rates
        return is_feasible

    def find_cm_points(
        self, draws: IndexArray, asv_points: IndexArray, lower_bounds: IndexArray, upper_bounds: IndexArray
    ) -> IndexArray:
        """Return the CM point paired with each ASV point, by bisection between the inclusive bounds."""
        bonafide_weights = 1 - self.asv_miss[draws, asv_points] + self.asv_nontarget[draws, asv_points] / 2
        spoof_weights = self.asv_spoof[draws, asv_points] / 2
        row_offsets = draws * (self.last_cm_point + 1)

        def compute_rate_differences(cm_points: IndexArray) -> FloatArray:
            """Return the tandem's miss rate minus its false-alarm rate, which increases with the CM point."""
            indices = row_offsets + cm_points
            bonafide_terms: FloatArray = self.cm_bonafide.take(indices) * bonafide_weights
            spoof_terms: FloatArray = self.cm_spoof.take(indices) * spoof_weights
            differences: FloatArray = 1 - bonafide_terms - spoof_terms
            return differences

        for _ in range(int((upper_bounds - lower_bounds).max(initial=0)).bit_length()):
            midpoints = (lower_bounds + upper_bounds) // 2
            is_above_root = compute_rate_differences(midpoints) >= 0
            lower_bounds = np.where(is_above_root, lower_bounds, midpoints)
            upper_bounds = np.where(is_above_root, midpoints, upper_bounds)
        lower_errors = np.abs(compute_rate_differences(lower_bounds))
        upper_errors = np.abs(compute_rate_differences(upper_bounds))
        return np.where(lower_errors <= upper_errors, lower_bounds, upper_bounds)

    def compute_mismatches(self, draws: IndexArray, asv_points: IndexArray, cm_points: IndexArray) -> FloatArray:
        """Return |fn / fs - fc / (1 - mc)|, or infinity where that is undefined or the ASV point is infeasible."""
        asv_ratios = self.asv_nontarget[draws, asv_points] / self.asv_spoof[draws, asv_points]
        cm_ratios = self.cm_spoof[draws, cm_points] / self.cm_bonafide[draws, cm_points]
        mismatches = np.abs(asv_ratios - cm_ratios)
        return np.where(self.is_feasible(draws, asv_points) & ~np.isnan(mismatches), mismatches, np.inf)

    def select_candidate_intervals(self, draws: IndexArray, grid: IndexArray, cm_points: IndexArray) -> BoolArray:
        """Return which intervals of `grid` may hold the lowest mismatch, shape (draw_count, len(grid) - 1).

        Along an interval the ASV acceptance rates decrease and those of the paired CM points increase, so the rates at
        the interval's ends bound both ratios.
        """
        mismatch_bounds = self.compute_mismatches(draws, grid, cm_points).min(axis=1, keepdims=True)
        mismatch_bounds += _ROUNDING_TOLERANCE
        asv_nontarget = self.asv_nontarget[:, grid]
        asv_spoof = self.asv_spoof[:, grid]
        cm_spoof = self.cm_spoof[draws, cm_points]
        cm_bonafide = self.cm_bonafide[draws, cm_points]
        min_asv_excess = asv_nontarget[:, 1:] / asv_spoof[:, :-1] - cm_spoof[:, 1:] / cm_bonafide[:, :-1]
        min_cm_excess = cm_spoof[:, :-1] / cm_bonafide[:, 1:] - asv_nontarget[:, :-1] / asv_spoof[:, 1:]
        is_excluded = (min_asv_excess > mismatch_bounds) | (min_cm_excess > mismatch_bounds)
        is_candidate: BoolArray = ~is_excluded & self.is_feasible(draws, grid[:-1])
        return is_candidate
