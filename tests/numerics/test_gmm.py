"""GMM likelihoods and EM training, against scikit-learn and closed forms."""

import warnings

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from spoofkit import frontend, load_model
from spoofkit.io.model_file import read_model
from spoofkit.numerics.gmm import Gmm
from spoofkit.numerics.gmm_em import accumulate_statistics, initialise_gmm, update_gmm

from support import read_archive, run_command, run_expecting_error, synthesise_clip, write_archive

FRAMES = np.concatenate([frontend("lfcc")(synthesise_clip(seed, 3)) for seed in range(30)])


def fit_reference_gmm(frames, **options):
    with warnings.catch_warnings(action="ignore"):
        return GaussianMixture(covariance_type="diag", tol=0, random_state=0, **options).fit(frames.astype(float))


def train_ubm(frames, *options):
    run_command("train-gmm", *options, write_archive("feats.h5", {"a": frames}), "ubm.h5")
    model = read_model("ubm.h5")
    return Gmm.from_arrays(model.arrays, "ubm"), model.description["training"]["ubm"]["log_likelihoods"]


def test_em_step_matches_scikit_learn():
    initial_gmm = initialise_gmm(FRAMES, 32, np.random.default_rng(0))
    actual, _ = update_gmm(initial_gmm, accumulate_statistics(initial_gmm, FRAMES), np.zeros(60))
    initial_parameters = {
        "weights_init": initial_gmm.weights,
        "means_init": initial_gmm.means,
        "precisions_init": 1 / initial_gmm.variances,
    }
    expected = fit_reference_gmm(FRAMES, n_components=32, max_iter=1, reg_covar=0, **initial_parameters)
    deviations = np.sqrt(expected.covariances_)
    assert np.abs((actual.means - expected.means_) / deviations).max() < 1e-3
    assert np.abs(np.sqrt(actual.variances) / deviations - 1).max() < 1e-3
    np.testing.assert_allclose(actual.weights, expected.weights_, rtol=1e-3)
    np.testing.assert_allclose(
        actual.compute_log_likelihoods(FRAMES), expected.score_samples(FRAMES.astype(float)), atol=0.01
    )


def test_statistics_are_additive():
    gmm = initialise_gmm(FRAMES, 8, np.random.default_rng(0))
    total = accumulate_statistics(gmm, FRAMES)
    summed_parts = accumulate_statistics(gmm, FRAMES[:999]) + accumulate_statistics(gmm, FRAMES[999:])
    for name, value in vars(total).items():
        np.testing.assert_allclose(getattr(summed_parts, name), value, rtol=1e-4, atol=0.02)


def test_each_iteration_increases_likelihood():
    _, history = train_ubm(FRAMES, "--components=16", "--iters=7")
    assert len(history) == 7
    assert (np.diff(history) > 0).all()


def test_constant_column_and_large_offset_keep_precision():
    rng = np.random.default_rng(0)
    offset_column = rng.normal(np.repeat([10000, -10000], 5000), np.sqrt(0.1))
    gmm, _ = train_ubm(np.c_[offset_column, np.full(10000, 7.0)], "--components=2")
    np.testing.assert_allclose(gmm.variances[:, 0], 0.1, rtol=0.05)
    assert (gmm.variances[:, 1] > 0).all()
    assert np.isfinite(gmm.compute_log_likelihoods(np.array([[0, 0]], np.float32))).all()


def test_empty_component_is_replaced():
    initial_gmm = Gmm(np.array([0.5, 0.5]), np.array([[0.0], [1e3]]), np.ones((2, 1)))
    frames = np.random.default_rng(0).normal(size=(1000, 1)).astype(np.float32)
    gmm, replaced_count = update_gmm(initial_gmm, accumulate_statistics(initial_gmm, frames), np.zeros(1))
    assert replaced_count == 1
    assert np.abs(gmm.means).max() < 1
    assert gmm.weights.tolist() == [0.5, 0.5]


def test_identical_frames_give_finite_likelihoods():
    gmm, history = train_ubm(np.ones((100, 3)), "--components=4")
    assert np.isfinite(history).all()
    np.testing.assert_allclose(gmm.means, 1, atol=1e-4)


def test_fewer_frames_than_components_is_an_error():
    assert "100 frames for 512" in run_expecting_error(
        "train-gmm", write_archive("feats.h5", {"a": FRAMES[:100]}), "ubm.h5"
    )


def test_score_is_mean_log_likelihood_ratio(corpus):
    arrays = read_model(corpus / "gmm.h5").arrays
    features = next(iter(read_archive(corpus / "lfcc.h5").values()))
    expected = 0
    for name, sign in (("positive", 1), ("negative", -1)):
        peer = GaussianMixture(8, covariance_type="diag")
        peer.weights_ = arrays[f"{name}/weights"]
        peer.means_ = arrays[f"{name}/means"]
        peer.precisions_cholesky_ = arrays[f"{name}/variances"] ** -0.5
        expected += sign * peer.score(features.astype(float))
    assert load_model(corpus / "gmm.h5").score(features) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dimension", [3, 64, 65, 150])
def test_statistics_with_collapsed_component_match_closed_form(dimension):
    rng = np.random.default_rng(dimension)
    frames = rng.normal(size=(1500, dimension)).astype(np.float32)
    frames[[7, 600, 1499]] = 3
    gmm = Gmm(np.full(5, 0.2), np.r_[frames[:4], frames[7:8]].astype(float), np.ones((5, dimension)))
    gmm.variances[4] = 1e-7
    offsets = frames[:, None] - gmm.means
    log_joints = np.log(0.2) - (offsets**2 / gmm.variances + np.log(2 * np.pi * gmm.variances)).sum(axis=2) / 2
    totals = np.logaddexp.reduce(log_joints, axis=1)
    posteriors = np.exp(log_joints - totals[:, None])
    statistics = accumulate_statistics(gmm, frames)
    np.testing.assert_allclose(gmm.compute_log_likelihoods(frames), totals, atol=1e-3)
    assert statistics.log_likelihood == pytest.approx(totals.sum(), rel=1e-6)
    for actual, power in ((statistics.first_order, 1), (statistics.second_order, 2)):
        np.testing.assert_allclose(actual, np.einsum("tk,tkd->kd", posteriors, offsets**power), atol=0.02)
