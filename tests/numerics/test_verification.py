"""The speaker models against their textbook formulas, written out directly."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from spoofkit.numerics import ivector, plda
from spoofkit.numerics.gmm import Gmm
from spoofkit.verification.verifiers.plda import PldaVerifier
from spoofkit.verification.verifiers.ubm import MapVerifier

RNG = np.random.default_rng(0)
UBM = Gmm(softmax(RNG.normal(size=8)), RNG.normal(0, 2, (8, 5)), RNG.uniform(0.5, 2, (8, 5)))


def compute_log_joints(frames, means=UBM.means):
    return np.log(UBM.weights) + norm.logpdf(frames[:, None], means, np.sqrt(UBM.variances)).sum(axis=2)


def sample_frames(count, rng, means=UBM.means):
    components = rng.choice(8, count, p=UBM.weights)
    return rng.normal(means[components], np.sqrt(UBM.variances[components])).astype(np.float32)


@pytest.mark.parametrize("top_count", [1, 3, 8, 50])
def test_map_and_top_c_scoring(top_count):
    rng = np.random.default_rng(1)
    verifier = MapVerifier(UBM, 16, top_count)
    enrolment = sample_frames(200, rng) + 0.5
    test = sample_frames(1500, rng)
    posteriors = softmax(compute_log_joints(enrolment), axis=1)
    means = (posteriors.T @ enrolment + 16 * UBM.means) / (posteriors.sum(axis=0)[:, None] + 16)
    top_components = np.argsort(-compute_log_joints(test), axis=1)[:, :top_count]
    speaker_scores, ubm_scores = (
        logsumexp(np.take_along_axis(compute_log_joints(test, m), top_components, 1), axis=1)
        for m in (means, UBM.means)
    )
    speaker = verifier.estimate_speaker_model(
        verifier.accumulate_statistics(enrolment[:70]) + verifier.accumulate_statistics(enrolment[70:])
    )
    actual = verifier.score_speakers(test, np.stack((0 * speaker, speaker)), np.array([1, 0] * 20))
    assert actual == pytest.approx([(speaker_scores - ubm_scores).mean(), 0] * 20, abs=1e-4)


def test_ivector_is_posterior_mean():
    rng = np.random.default_rng(2)
    loadings = rng.normal(size=(8, 5, 3)).astype(np.float32)
    frames = sample_frames(100, rng)
    posteriors = softmax(compute_log_joints(frames), axis=1)
    counts = np.repeat(posteriors.sum(axis=0), 5)
    matrix = (loadings * np.sqrt(UBM.variances)[..., None]).reshape(40, 3)
    centred = (posteriors.T @ frames).ravel() - counts * UBM.means.ravel()
    weighted = matrix.T / UBM.variances.ravel()
    expected = np.linalg.solve(np.eye(3) + weighted * counts @ matrix, weighted @ centred)
    assert ivector.IvectorExtractor(UBM, loadings)([frames])[0] == pytest.approx(expected, abs=1e-4)


def test_ivector_training_increases_likelihood_and_recovers_factors():
    rng = np.random.default_rng(3)
    true_loadings = rng.normal(0, 0.25, (8, 5, 3))
    factors = rng.normal(size=(300, 3))
    utterances = [sample_frames(200, rng, UBM.means + true_loadings @ factor) for factor in factors]
    extractor = ivector.initialise_extractor(UBM, 3, rng)
    gains = []
    for _ in range(8):
        statistics = ivector.accumulate_statistics(extractor, utterances)
        extractor = ivector.update_extractor(extractor, statistics)
        gains = [*gains, statistics.gain]
    actual = extractor(utterances)
    assert (np.diff(gains) > -1e-6 * gains[-1]).all()
    assert (np.linalg.lstsq(actual, factors)[1] / 300 < 0.08).all()
    assert actual.T @ actual / 300 == pytest.approx(np.eye(3), abs=0.1)


def sample_speaker_vectors(rng, count):
    between, within = (root @ root.T + np.eye(4) for root in rng.normal(size=(2, 4, 4)))
    speakers = np.repeat(np.arange(count), rng.integers(1, 6, count))
    vectors = 100 + rng.multivariate_normal(np.zeros(4), between, count)[speakers]
    vectors += rng.multivariate_normal(np.zeros(4), within, len(speakers))
    accumulator = plda.ScatterAccumulator(count)
    for part in np.array_split(np.arange(len(speakers)), 3):
        accumulator.add_vectors(vectors[part], speakers[part])
    return speakers, vectors, accumulator.compute_scatter(), between, within


def test_lda_matches_scikit_learn():
    speakers, vectors, scatter, *_ = sample_speaker_vectors(np.random.default_rng(4), 3000)
    actual = plda.fit_lda(scatter, 2)(vectors)
    expected = LinearDiscriminantAnalysis().fit_transform(vectors, speakers)
    assert np.abs(np.corrcoef(actual.T, expected.T[:2]).diagonal(2)) == pytest.approx(1, abs=1e-4)


def test_plda_recovers_covariances():
    *_, scatter, between, within = sample_speaker_vectors(np.random.default_rng(5), 20000)
    model = plda.fit_plda(scatter)
    variances = model.variances
    inverse_projection = np.linalg.inv(model.projection.matrix)
    assert inverse_projection.T @ inverse_projection == pytest.approx(within, abs=0.1, rel=0.05)
    assert inverse_projection.T * variances @ inverse_projection == pytest.approx(between, abs=0.25)


def test_plda_score_is_joint_density_ratio():
    rng = np.random.default_rng(6)
    variances = np.array([3.0, 0.5, 0.0])
    verifier = PldaVerifier(
        plda.Projection(np.zeros(3), np.eye(3)), plda.Plda(plda.Projection(np.full(3, 0.1), 2 * np.eye(3)), variances)
    )
    vectors = rng.normal(size=(4, 1, 3))

    def compute_log_density(rows):
        covariance = np.kron(np.ones((len(rows),) * 2), np.diag(variances)) + np.eye(rows.size)
        return multivariate_normal(cov=covariance).logpdf(
            2 * (rows / np.linalg.norm(rows, axis=2)[..., None] - 0.1).ravel()
        )

    speaker = verifier.estimate_speaker_model(sum(map(verifier.accumulate_statistics, vectors[:3])))
    expected = compute_log_density(vectors) - compute_log_density(vectors[:3]) - compute_log_density(vectors[3:])
    assert verifier.score_speakers(vectors[3], speaker[None], np.array([0])) == pytest.approx([expected])
