"""The neutral band, the outlier detectors, and what `score` and `record-test` report about them."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import scipy.spatial
import soundfile

import spoofkit
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.io.model_file import StoredModel
from spoofkit.numerics.calibration import Calibration, fit_calibration
from spoofkit.numerics.outlier_detection import fit_outlier_detector
from spoofkit.verdicts import abstention
from spoofkit.verdicts.abstention import AbstentionRule, fit_abstention_rule, summarise_features
from spoofkit.verdicts.validated_ranges import ValidatedRanges

from support import ROOT, run_command, write_audio

CLIP_PATH = "audio/test/test-0-real-0.wav"


def check_files(system_path, *paths):
    return json.loads(run_command("check", "--json", "--nj=1", system_path, *paths).stdout)


def fit_synthetic_rule(count_per_class):
    """Fit to features whose first column separates the classes, and to two correlated subsystem scores."""
    rng = np.random.default_rng(0)
    is_bonafide = np.arange(2 * count_per_class) < count_per_class
    features = rng.normal(size=(len(is_bonafide), 1, 6))
    features[~is_bonafide, :, 0] -= 8
    scores = features[:, 0, :1] + rng.normal(0, 0.1, (len(is_bonafide), 2))
    summaries = np.array(list(map(summarise_features, features)))
    speaker_ids = np.arange(len(scores)) % 20
    return fit_abstention_rule(fit_calibration(scores, is_bonafide), scores, [summaries], is_bonafide, speaker_ids)[0]


def test_outlier_score_follows_mahalanobis_distance_and_limit_generalises():
    rng = np.random.default_rng(0)
    vectors, new_vectors = rng.normal(size=(2, 1000, 4)) @ rng.normal(size=(4, 4))
    detector, _ = fit_outlier_detector([vectors], [np.ones(4, bool)], np.zeros(1000, int), quantile=0.95)
    scores = np.array([detector.compute_score([vector]) for vector in new_vectors])
    covariance = 0.95 * np.cov(vectors.T, bias=True) + 0.05 * np.diag(vectors.var(axis=0))
    distances = scipy.spatial.distance.cdist(
        new_vectors, [vectors.mean(0)], "mahalanobis", VI=np.linalg.inv(covariance)
    )
    assert np.corrcoef(scores, np.log(distances[:, 0]))[0, 1] == pytest.approx(1)
    assert np.mean(scores > 1) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(
    ("vector", "scores", "llr", "is_outlier"),
    [
        ([0, 1, 0, -1, 0, 0], [0, 0], 4, False),
        ([0, 12, 0, -1, 0, 0], [-8, -8], -4, True),
        ([-100, 1, 0, -1, 0, 0], [-100, -50], -4, False),
        ([0, 1, 0, -1, 0, 0], [1, -1], 4, True),
    ],
    ids=["typical", "new-condition", "stronger-attack", "subsystems-disagree"],
)
def test_stored_rule_detects_new_conditions_but_not_stronger_attacks(vector, scores, llr, is_outlier):
    rule = fit_synthetic_rule(200)
    stored_rule = AbstentionRule.from_stored(StoredModel("system", {"abstention": rule.to_dict()}, rule.to_arrays()))
    arguments = ([np.array([vector], float)], np.array(scores), llr)
    assert stored_rule.compute_outlier_score(*arguments) == rule.compute_outlier_score(*arguments)
    assert (rule.compute_outlier_score(*arguments) > 1) == is_outlier


@pytest.mark.parametrize(
    ("bound", "expected"), [(1000, [1 / 10, 20]), (32, [1 / 8, 8]), (2.5, [1 / 2, 2]), (1, [1 / 2, 2])]
)
def test_small_calibration_set_gets_band_from_bounds_and_no_detector(bound, expected):
    calibration = Calibration([0], [1], min_llr=-math.log(bound), max_llr=math.log(bound))
    scores = np.array([[1.0], [2], [-1], [-2]])
    rule, _ = fit_abstention_rule(calibration, scores, [scores], scores[:, 0] > 0, np.zeros(4, int))
    assert np.exp(rule.to_dict()["neutral_llrs"]) == pytest.approx(expected)
    assert rule.compute_outlier_score([scores], scores[0], 1) is None


def test_weak_evidence_is_inconclusive_and_keeps_ratio(experiment):
    (expected,) = check_files("system.h5", CLIP_PATH)
    assert (expected["verdict"], expected["status"]) == ("real", "judged")
    rule = AbstentionRule(-1, expected["log_likelihood_ratio"] + 0.01, None, None)
    replace(spoofkit.load_model("system.h5"), abstention_rule=rule).save("strict.h5")
    (finding,) = check_files("strict.h5", CLIP_PATH)
    assert (finding["verdict"], finding["status"]) == ("inconclusive", "weak-evidence")
    assert finding["likelihood_ratio"] == expected["likelihood_ratio"]
    assert "too weak" in finding["summary"]


def test_released_system_has_no_neutral_band():
    assert spoofkit.load_model(ROOT / "tests/released/0.2.1/system.h5").abstention_rule is None


def test_score_and_record_test_agree_with_check(experiment, monkeypatch):
    monkeypatch.setattr(abstention, "_MIN_REFERENCE_RECORDINGS", 20)
    run_command("calibrate", "--nj=1", "gmm.h5", "dev", "detecting.h5")
    samples = soundfile.read(CLIP_PATH)[0]
    comb_denominator = [1, *[0] * 15, -0.97]
    write_audio("comb.wav", scipy.signal.lfilter([0.1], comb_denominator, samples))
    list_path = Path("test/wav.scp")
    list_path.write_text(re.sub(r"\S+/test-0-real-0.wav", "comb.wav", list_path.read_text()))

    findings = check_files("detecting.h5", "test")
    assert next(item for item in findings if item["id"] == "test-0-real-0")["status"] == "out-of-distribution"
    refused_ids = [finding["id"] for finding in findings if finding["verdict"] == "inconclusive"]
    stderr = run_command("score", "--nj=1", "detecting.h5", "test", "scores.txt").stderr
    (warning,) = [line for line in stderr.splitlines() if "`check`" in line]
    assert f"at least {len(refused_ids)} of 24 utterances" in warning
    assert refused_ids[0] in warning

    run_command("record-test", "--key=test", "detecting.h5", "scores.txt", "tested.h5")
    rates = spoofkit.load_model("tested.h5").error_rates[0].to_dict()
    scored_statuses = ("out-of-distribution", "weak-evidence")
    decided_ids = [finding["id"] for finding in findings if finding["status"] not in scored_statuses]
    assert rates["real_decided"] == sum("real" in utterance_id for utterance_id in decided_ids)
    assert rates["fake_decided"] == sum("fake" in utterance_id for utterance_id in decided_ids)
    assert rates["real_flagged"] == sum("real" in item["id"] and item["verdict"] == "fake" for item in findings)


def test_validated_duration_ends_ten_percent_above_99th_percentile():
    qualities = [SignalQuality(seconds, 8000, 30, 50) for seconds in np.linspace(2.95, 7.95, 101)]
    ranges = ValidatedRanges.from_measurements(qualities)
    assert (ranges.min_seconds, ranges.max_seconds) == (2.0, 8.7)


def test_score_reports_recording_outside_validated_ranges(experiment):
    write_audio("long.wav", np.tile(soundfile.read(CLIP_PATH)[0], 3))
    assert "1 of 1 utterance (1 too-long)" in run_command("score", "--nj=1", "system.h5", "long.wav").stderr
    assert "`check`" not in run_command("score", "--nj=1", "system.h5", CLIP_PATH).stderr
