"""Forensic metrics against the `lir` package, and the calibration of verifier scores against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies

from spoofkit.evaluation.likelihood_ratios import (
    calibrate_isotonically,
    compute_cross_entropy,
    compute_empirical_bounds,
)
from spoofkit.reports.validation_plots import draw_ece_plot, draw_tippett_plot
from spoofkit.verification.comparison import describe_strength
from spoofkit.verification.score_calibration import ChannelCalibration, Trials
from spoofkit.verification.validation import cross_validate_llrs

LN_10 = math.log(10)
# From lir 1.8.0: elub, cllr, cllr_min, and calculate_ece at prior odds of 1/100 and 10, before and after PAV.
LIR_CASES = [
    ((0, 300, 3000, 4, 3), [-1.71, 2.79, 0.324102, 0.296922, 0.036159, 0.168483, 0.033622, 0.147252]),
    ((1, 40, 200, 2, 4), [-0.61, 0.6, 1.079793, 0.68881, 0.177898, 0.705984, 0.064293, 0.328998]),
    ((2, 500, 500, 1, 1.5), [-1.09, 0.91, 0.767228, 0.731205, 0.070736, 0.351357, 0.066796, 0.335084]),
]


def sample_llrs(seed, same_count, different_count, mean, deviation):
    rng = np.random.default_rng(seed)
    return rng.normal(mean, deviation, same_count), rng.normal(-mean, deviation, different_count)


def sample_trials(speaker_count=40, trial_count=20_000, separation=2.0):
    """Scores are N(+-separation / 2, 1) at an inverse duration of 0.2, and have half the separation at 0.8."""
    rng = np.random.default_rng(0)
    known, questioned = rng.integers(speaker_count, size=(2, trial_count))
    questioned[::2] = known[::2]
    inverse_durations = rng.choice((0.2, 0.8), trial_count)
    means = np.where(known == questioned, 0.5, -0.5) * np.where(inverse_durations < 0.5, separation, separation / 2)
    channels = np.zeros(trial_count, int)
    covariates = inverse_durations[:, None]
    flags = np.zeros((2, trial_count), bool)
    return Trials(rng.normal(means), covariates, channels, np.full(trial_count, 6.0), *flags, known, questioned)


@pytest.mark.parametrize(("arguments", "expected"), LIR_CASES)
def test_bounds_costs_and_ece_curves_equal_lir(arguments, expected):
    llrs = sample_llrs(*arguments)
    system_line, ideal_line, _ = draw_ece_plot(*llrs).axes[0].lines
    actual = [
        *np.divide(compute_empirical_bounds(*llrs), LN_10),
        compute_cross_entropy(*llrs),
        compute_cross_entropy(*calibrate_isotonically(*llrs)),
        *np.interp((-2, 1), *system_line.get_data()),
        *np.interp((-2, 1), *ideal_line.get_data()),
    ]
    assert actual == pytest.approx(expected, abs=2e-6)


def test_tippett_curves_count_ratios_at_or_above_the_threshold():
    figure = draw_tippett_plot(np.log([0.5, 3, 30, 30]), np.log([0.02, 0.2, 2]))
    same_line, different_line = figure.axes[0].lines[:2]
    assert np.interp((-1, 0, 1), *same_line.get_data()) == pytest.approx([100, 75, 50])
    assert np.interp((-1, 0, 1), *different_line.get_data()) == pytest.approx([200 / 3, 100 / 3, 0])


def test_calibration_recovers_the_gaussian_llr_at_each_duration():
    calibration = ChannelCalibration.fit_trials(sample_trials())
    actual = calibration.compute_llrs(np.array([1.0, -1, 1, -1]), np.array([[0.2], [0.2], [0.8], [0.8]]))
    assert actual == pytest.approx([2, -2, 1, -1], abs=0.12)


def test_bounds_do_not_exceed_the_number_of_speaker_pairs():
    calibration = ChannelCalibration.fit_trials(sample_trials(speaker_count=5, separation=10))
    assert np.exp([-calibration.min_llr, calibration.max_llr]) == pytest.approx([21, 21])


def test_inverted_scores_give_no_evidence():
    trials = sample_trials(separation=-2)
    assert not ChannelCalibration.fit_trials(trials).compute_llrs(trials.scores, trials.covariates).any()


def test_cross_validation_does_not_use_the_speakers_of_a_trial():
    trials = sample_trials(speaker_count=10, trial_count=2000)
    has_speaker = (trials.known_speakers == 0) | (trials.questioned_speakers == 0)
    first_row = np.flatnonzero(has_speaker)[0]
    scores = trials.scores + 5 * has_speaker
    scores[first_row] = trials.scores[first_row]
    expected, actual = cross_validate_llrs(trials), cross_validate_llrs(trials._replace(scores=scores))
    assert actual[first_row] == expected[first_row]
    assert not np.allclose(actual[~has_speaker], expected[~has_speaker])


@given(strategies.integers(0, 1000), strategies.integers(1, 50), strategies.floats(-3, 8))
def test_empirical_bounds_enclose_zero_and_respect_the_sample_size(seed, count, mean):
    lower, upper = compute_empirical_bounds(*sample_llrs(seed, count, 2 * count, mean, 3))
    step = 0.01 * LN_10
    assert -math.log(count + 1) - step <= lower <= 0 <= upper <= math.log(2 * count + 1) + step


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (1.5, "no support for either proposition"),
        (1 / 3, "weak support for different speakers"),
        (50, "moderate support for the same speaker"),
        (180, "moderately strong support for the same speaker"),
    ],
)
def test_verbal_scale(ratio, expected):
    assert describe_strength(math.log(ratio)) == expected
