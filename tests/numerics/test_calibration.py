"""Fusion and calibration of subsystem scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.numerics.calibration import Calibration, ModelScale, fit_calibration
from spoofkit.numerics.one_class import ShrunkGaussian


def test_llrs_of_gaussian_scores_match_closed_form():
    is_bonafide = np.arange(40000) % 4 == 0
    training_scores = np.random.default_rng(0).normal(np.where(is_bonafide, 8, 5), 3)
    calibration = fit_calibration(training_scores[:, None], is_bonafide)
    scores = np.array([2.0, 5, 6.5, 8, 11])
    np.testing.assert_allclose(calibration.compute_llrs(scores[:, None]), (scores - 6.5) / 3, atol=0.12)


@given(st.integers(5, 300), st.integers(5, 300), st.floats(-3, 50))
def test_llrs_are_bounded_by_class_counts_and_strictly_increasing(bonafide_count, spoof_count, separation):
    is_bonafide = np.arange(bonafide_count + spoof_count) < bonafide_count
    scores = np.random.default_rng(bonafide_count).normal(np.where(is_bonafide, separation, 0))
    calibration = fit_calibration(scores[:, None], is_bonafide)
    assert -np.log(bonafide_count + 1) - 1e-9 <= calibration.min_llr <= 0
    assert 0 <= calibration.max_llr <= np.log(spoof_count + 1) + 1e-9
    assert (np.diff(calibration.compute_ranked_llrs(np.linspace(-1e3, 1e3, 99)[:, None])) > 0).all()


@given(st.floats(0, 1e6))
def test_high_scores_of_one_model_do_not_offset_low_score_of_another(high_score):
    calibration = Calibration([0, 0, 0], [1, 1, 1], model_scales=[ModelScale(1), ModelScale(2)])
    scores = np.array([-12, high_score, high_score])
    assert calibration.fuse_scores(scores) == pytest.approx(calibration.fuse_scores(np.array([-12, 0, 0])), abs=0.01)
    assert calibration.compute_contributions(scores)[0] > 0.99


@pytest.mark.parametrize("vector_count", [5, 400])
def test_one_class_scores_are_mahalanobis_distances(vector_count):
    rng = np.random.default_rng(0)
    training_vectors = rng.normal(size=(vector_count, 8)) @ rng.normal(size=(8, 8))
    vector = rng.normal(size=8)
    covariance = np.cov(training_vectors.T, bias=True)
    offset = vector - training_vectors.mean(axis=0)
    expected = offset @ np.linalg.solve(0.95 * covariance + 0.05 * np.diag(covariance.diagonal()), offset)
    assert ShrunkGaussian.from_vectors(training_vectors).compute_squared_distance(vector) == pytest.approx(expected)
