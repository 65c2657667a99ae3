"""The Tippett and ECE plots of log-likelihood ratios (LLRs).

`same_llrs` and `different_llrs` are the LLRs, in nats, of same-speaker and of different-speaker trials.
"""

import numpy as np
from matplotlib.figure import Figure

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.likelihood_ratios import (
    calibrate_isotonically,
    compute_cross_entropy,
    compute_exceedance_rates,
)
from spoofkit.reports.plots import COLOURS

_FIGURE_INCHES = (4.2, 3.3)
_LN_10 = np.log(10)
_LOG10_PRIOR_ODDS = np.linspace(-3, 3, 61)


def draw_tippett_plot(same_llrs: FloatArray, different_llrs: FloatArray, case_llr: float | None = None) -> Figure:
    """Draw the percentage of each class with at least a given ratio, and mark `case_llr` if it is given."""
    figure = Figure(_FIGURE_INCHES, layout="constrained")
    axes = figure.subplots()
    limit = np.ceil(max(np.abs(same_llrs).max(), np.abs(different_llrs).max(), abs(case_llr or 0)) / _LN_10 + 0.1)
    log10_ratios = np.linspace(-limit, limit, 401)
    for llrs, label, colour, style in (
        (same_llrs, "Same speaker", COLOURS[0], "-"),
        (different_llrs, "Different speakers", COLOURS[1], "--"),
    ):
        rates = compute_exceedance_rates(llrs, log10_ratios * _LN_10)
        axes.plot(log10_ratios, 100 * rates, style, color=colour, label=label)
    axes.axvline(0, color="0.7", linewidth=0.8)
    if case_llr is not None:
        axes.axvline(case_llr / _LN_10, color=COLOURS[-1], linestyle=":", label="This case")
    exponents = range(-int(limit), int(limit) + 1)
    axes.set_xticks(exponents, [f"{'1/' * (exponent < 0)}{10 ** abs(exponent)}" for exponent in exponents], size=8)
    axes.set(xlabel="Likelihood ratio", ylabel="Trials with at least this ratio (%)")
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def draw_ece_plot(same_llrs: FloatArray, different_llrs: FloatArray) -> Figure:
    """Draw the empirical cross-entropy over the prior odds: of the LLRs, after PAV, and of a constant ratio of 1."""
    figure = Figure(_FIGURE_INCHES, layout="constrained")
    axes = figure.subplots()
    for (same, different), label, colour, style in (
        ((same_llrs, different_llrs), "System", COLOURS[0], "-"),
        (calibrate_isotonically(same_llrs, different_llrs), "Ideally calibrated", COLOURS[2], "--"),
        ((np.zeros(1), np.zeros(1)), "No evidence", COLOURS[-1], ":"),
    ):
        entropies = [compute_cross_entropy(same, different, log10_odds * _LN_10) for log10_odds in _LOG10_PRIOR_ODDS]
        axes.plot(_LOG10_PRIOR_ODDS, entropies, style, color=colour, label=label)
    axes.set(xlabel="Prior odds of the same speaker (log10)", ylabel="Empirical cross-entropy (bits)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return figure
