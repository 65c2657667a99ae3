"""The features, SVMs and metrics with which disguises are detected, classified and measured."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from spoofkit import frontend, read_audio
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.numerics import svm_training

from support import (
    evaluate_metrics,
    read_archive,
    read_numbers,
    run_command,
    run_expecting_error,
    write_archive,
    write_lines,
)

CLASS_COLUMNS = [("original", "-"), ("disguised", "up"), ("disguised", "down")]
CLASS_SEMITONES = np.array([0.0, 3, -3])


def test_mfcc_mean_corr_matches_numpy(clips):
    run_command("extract-feats", "--config", "mfcc-mean-corr", "clips", "pooled.h5")
    run_command("extract-feats", "--config", "mfcc-mean-corr", "--pool", "none", "clips", "frames.h5")
    frames = read_archive("frames.h5")["a"].astype(float)
    assert len(frames) == 1 + (len(read_audio(clips["a"])) - 256) // 156
    statistics = []
    for block in np.hsplit(frames, 3):
        statistics += [block.mean(axis=0), np.corrcoef(block.T)[np.triu_indices(19, 1)]]
    assert read_archive("pooled.h5")["a"] == pytest.approx(np.concatenate(statistics).reshape(1, 570), abs=1e-4)


def test_shift_cues_detect_spectral_image_of_low_quality_resampler():
    noise = np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)
    lowered_noise = np.concatenate(list(PitchShifter(quality="QQ")([noise], len(noise), 16000, -3)))
    original_cues = frontend("shift-cues")(noise)[0]
    lowered_cues = frontend("shift-cues")(lowered_noise)[0]
    image_semitones_index = 315
    assert len(original_cues) == 598
    assert original_cues[image_semitones_index] == 0
    assert lowered_cues[image_semitones_index] == 3


@pytest.fixture
def training_set():
    """Write vectors.h5 and key: three overlapping classes, one of them rare, from twelve speakers."""
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 240, p=(0.15, 0.45, 0.4))
    vectors = (100 + (rng.normal(size=(240, 4)) + 3 * np.eye(4)[classes]) * (1, 10, 100, 1)).astype(np.float32)
    write_archive("vectors.h5", {f"u{index:03}": vector[None] for index, vector in enumerate(vectors)})
    rows = [
        (f"u{index:03}", *CLASS_COLUMNS[class_index], f"s{index % 12}", f"{CLASS_SEMITONES[class_index]:g}")
        for index, class_index in enumerate(classes)
    ]
    write_lines("key", [("utt", "label", "attack", "speaker", "semitones"), *rows])
    return vectors.astype(float), classes


def train_and_score(*options):
    run_command("train-svm", "--key", "key", *options, "vectors.h5", "svm.h5")
    run_command("score", "svm.h5", "vectors.h5", "scores")
    return read_numbers("scores")


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        (("--cost", 0.1), LinearSVC(C=0.1, class_weight="balanced")),
        (("--kernel", "rbf", "--cost", 2, "--gamma", 1.5), SVC(C=2, gamma=0.5, class_weight="balanced")),
    ],
)
def test_svm_margins_match_scikit_learn(training_set, options, reference):
    vectors, classes = training_set
    vectors = vectors[:, :3]
    expected = make_pipeline(StandardScaler(), reference).fit(vectors, classes == 0).decision_function(vectors)
    assert list(train_and_score(*options, "--first-values", 3).values()) == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_classifies_attack_and_estimates_shift(training_set, kernel):
    _, classes = training_set
    predictions = [line.split()[1] for line in train_and_score("--kernel", kernel, "--column", "attack")]
    assert np.mean(predictions == np.array(["original", "up", "down"])[classes]) > 0.9
    estimates = list(train_and_score("--kernel", kernel, "--estimate", "semitones").values())
    assert np.abs(estimates - CLASS_SEMITONES[classes]).mean() < 1.1


def test_linear_estimator_matches_ridge_regression(training_set):
    vectors, classes = training_set
    expected = make_pipeline(StandardScaler(), Ridge(10)).fit(vectors, CLASS_SEMITONES[classes]).predict(vectors)
    assert list(train_and_score("--cost", 0.1, "--estimate", "semitones").values()) == pytest.approx(expected, abs=1e-4)


def test_estimator_omits_utterances_without_target(training_set):
    vectors, classes = training_set
    shifts = CLASS_SEMITONES[classes]
    write_lines("data/utt2label", [(f"u{index:03}", "original") for index in range(len(vectors))])
    write_lines("data/utt2semitones", [(f"u{index:03}", shift) for index, shift in enumerate(shifts)][20:])
    result = run_command("train-svm", "--key=data", "--cost=0.1", "--estimate=semitones", "vectors.h5", "shift.h5")
    assert "left out 20 utterances" in result.stderr
    run_command("score", "shift.h5", "vectors.h5", "estimates")
    expected = make_pipeline(StandardScaler(), Ridge(10)).fit(vectors[20:], shifts[20:]).predict(vectors)
    assert list(read_numbers("estimates").values()) == pytest.approx(expected, abs=1e-4)


def test_cross_validation_folds_are_speaker_disjoint():
    speakers = np.arange(200) % 11
    problem = svm_training.SvmProblem(np.zeros((200, 1)), np.arange(200) % 2, speakers)
    folds = list(svm_training.split_folds(problem, np.random.default_rng(0)))
    assert all(set(speakers[train_rows]).isdisjoint(speakers[test_rows]) for train_rows, test_rows in folds)
    assert sorted(np.concatenate([test_rows for _, test_rows in folds])) == list(range(200))


def test_estimator_rejects_non_numeric_column(training_set):
    message = run_expecting_error("train-svm", "--key", "key", "--estimate", "attack", "vectors.h5", "out.h5")
    assert "needs numbers" in message


def test_svm_rejects_frame_level_archive(training_set):
    write_archive("frames.h5", {"u000": np.ones((2, 4))})
    assert "holds frames" in run_expecting_error("train-svm", "--key", "key", "frames.h5", "out.h5")


def test_detection_rates_and_shift_error_match_closed_form():
    rows = ["a original 0", "b original 0", "c disguised 2", "d disguised -4", "e disguised 0"]
    write_lines("key", ["utt label semitones", *rows])
    write_lines("scores", zip("abcde", (1, -1, -2, 0, -3), strict=True))
    write_lines("shifts", zip("edcba", (9, -3, 4, 9, 9), strict=True))
    metrics = evaluate_metrics("--key", "key", "--threshold", 0, "--estimates", "shifts", "--bootstrap", 50, "scores")
    assert metrics["detection_rate"] == 2 / 3
    assert metrics["false_alarm_rate"] == 0.5
    assert metrics["shift_error"] == 1.5
    assert metrics["intervals"]["shift_error"] == [1, 2]
