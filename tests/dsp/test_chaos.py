"""Tests of the nonlinear estimators on dynamical systems with known invariants."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import toeplitz

from spoofkit.dsp import cc_method, chaos

from support import synthesise_clip


def compute_mean_measures(rows, **options):
    return dict(
        zip(chaos.MEASURES, chaos.compute_chaos_measures(np.atleast_2d(rows), **options).mean(axis=0), strict=True)
    )


def iterate_map(step, state, length):
    states = []
    for _ in range(100 + 5 * length):
        state = step(*state)
        states.append(state)
    return np.array(states)[100:, 0].reshape(5, length)


def integrate_lorenz(step, sigma=10, rho=28, beta=8 / 3):
    def compute_derivative(_, point):
        x, y, z = point
        return sigma * (y - x), x * (rho - z) - y, x * y - beta * z

    times = 20 + step * np.arange(3 * 4096)
    return solve_ivp(compute_derivative, (0, times[-1]), (1, 1, 1), t_eval=times, rtol=1e-6).y[0].reshape(3, -1)


@pytest.mark.parametrize("length", [320, 2000])
def test_logistic_map_matches_analytic_values(length):
    actual = compute_mean_measures(iterate_map(lambda x: (4 * x * (1 - x),), (0.123,), length), delay=1, dimension=3)
    assert actual["lyapunov"] == pytest.approx(np.log(2), abs=0.04)
    assert actual["entropy"] == pytest.approx(np.log(2), abs=0.1)
    assert actual["correlation_dimension"] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("length", [320, 2000])
def test_henon_map_matches_published_values(length):
    actual = compute_mean_measures(
        iterate_map(lambda x, y: (1 - 1.4 * x * x + y, 0.3 * x), (0.1, 0.1), length), delay=1, dimension=5
    )
    assert actual["lyapunov"] == pytest.approx(0.419, abs=0.07)
    assert actual["entropy"] == pytest.approx(0.325, abs=0.08)
    assert actual["correlation_dimension"] == pytest.approx(1.21, abs=0.1)


def test_lorenz_system_matches_published_values_with_cc_embedding():
    actual = compute_mean_measures(integrate_lorenz(0.02), max_delay=100)
    assert actual["delay"] * 0.02 == pytest.approx(0.17, abs=0.03)  # the first minimum of the mutual information
    assert actual["correlation_dimension"] == pytest.approx(2.05, abs=0.15)
    assert actual["lyapunov"] / 0.02 == pytest.approx(0.906, abs=0.3)


def test_sine_has_dimension_one_and_zero_entropy():
    actual = compute_mean_measures(np.sin(np.arange(2000) / 7.3))
    assert actual["correlation_dimension"] == pytest.approx(1, abs=0.1)
    assert (actual["entropy"], actual["lyapunov"]) == pytest.approx((0, 0), abs=0.005)


@pytest.mark.parametrize("dimension", [2, 3])
def test_white_noise_dimension_equals_embedding_dimension(dimension):
    actual = compute_mean_measures(np.random.default_rng(0).normal(size=(100, 320)), delay=1, dimension=dimension)
    assert actual["correlation_dimension"] == pytest.approx(dimension, abs=0.2)
    assert actual["hurst"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("hurst", [0.3, 0.5, 0.7, 0.8])
def test_hurst_exponent_of_fractional_gaussian_noise(hurst):
    lags = np.arange(1024.0)
    covariance = toeplitz(abs(lags - 1) ** (2 * hurst) - 2 * lags ** (2 * hurst) + (lags + 1) ** (2 * hurst))
    rows = np.random.default_rng(1).normal(size=(30, 1024)) @ np.linalg.cholesky(covariance).T
    assert compute_mean_measures(rows)["hurst"] == pytest.approx(hurst, abs=0.08)


@pytest.mark.parametrize("length", [240, 120])
def test_cc_statistic_matches_definition(length):
    values = synthesise_clip(3)[6000 : 6000 + length]
    values = (values - values.mean()) / values.std()
    actual = cc_method.compute_cc_statistics(
        cc_method.pad_series(values), length, cc_method.build_lag_table(length, 12)
    )

    def compute_correlation_sum(series, dimension, radius):
        points = np.lib.stride_tricks.sliding_window_view(series, dimension)
        distances = np.abs(points[:, None] - points).max(axis=2)
        return np.mean(distances[np.triu_indices(len(points), 1)] < radius)

    for delay in (1, 2, 3, 4, 5, 6, 8, 10, 12):
        for dimension in (2, 3, 4, 5):
            for radius_index, radius in enumerate((0.5, 1, 1.5, 2)):
                all_subseries = [values[start::delay] for start in range(delay)]
                terms = [
                    compute_correlation_sum(subseries, dimension, radius)
                    - compute_correlation_sum(subseries, 1, radius) ** dimension
                    for subseries in all_subseries
                ]
                assert actual[delay - 1, dimension - 2, radius_index] == pytest.approx(np.mean(terms), abs=1e-9)


@given(st.integers(0, 15000), st.floats(1e-4, 1e4), st.integers(64, 700))
def test_measures_are_gain_invariant(start, gain, length):
    frame = synthesise_clip(0)[None, start : start + length].astype(float) + np.random.default_rng(0).normal(
        0, 1e-4, length
    )
    assert chaos.compute_chaos_measures(gain * frame) == pytest.approx(chaos.compute_chaos_measures(frame), abs=1e-3)


def test_degenerate_series_give_finite_measures():
    indices = np.arange(320)
    rows = np.array(
        [0 * indices, 0 * indices + 0.3, indices == 0, indices == 319, indices % 2, indices, indices > 160], np.float32
    )
    actual = chaos.compute_chaos_measures(rows)
    assert np.isfinite(actual).all()
    assert actual[:2].tolist() == [[1, 0, 0, 0, 0.5]] * 2
