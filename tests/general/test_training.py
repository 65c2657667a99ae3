"""The classifier against scikit-learn, the folds, and the recipe on a miniature."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from spoofkit.numerics import window_classifier_training as training
from spoofkit.numerics.source_folds import assign_folds
from spoofkit.numerics.window_classifier_training import GroupSettings, WindowLabels, cross_validate_classifier

from support import (
    read_results,
    run_command,
    run_expecting_error,
    run_recipe,
    synthesise_clip,
    write_audio,
    write_lines,
)


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), fold_count=st.integers(2, 6))
def test_folds_keep_sources_whole(seed, fold_count):
    rng = np.random.default_rng(seed)
    sources = np.concatenate((np.arange(12), rng.integers(12, size=100)))
    folds = assign_folds(sources, rng.random(len(sources)) < 0.4, fold_count)
    assert len(set(zip(sources, folds, strict=True))) == 12
    assert set(folds) == set(range(fold_count))


def test_held_out_scores_equal_ridge_regression_on_the_other_folds(monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((400, 24)).astype(np.float32)
    is_bonafide = features[:, 0] + np.abs(features[:, 20]) + 0.3 * rng.standard_normal(400) > 0.8
    labels = WindowLabels(is_bonafide, np.ones(400, bool), rng.uniform(0.5, 1, 400), np.arange(400) % 4)
    bases = []
    fit_basis = training._fit_basis
    monkeypatch.setattr(training, "_fit_basis", lambda *arguments: bases.append(fit_basis(*arguments)) or bases[0])
    group_settings = [GroupSettings(12, 0.5), GroupSettings(10, 0.5, 0.7)]
    classifier, held_out = cross_validate_classifier(features, [14, 10], group_settings, labels, rng)

    design = bases[0].build_design(features).astype(np.float64)
    weights = labels.weights / np.bincount(is_bonafide, labels.weights)[is_bonafide.astype(int)] / 2
    for is_fitted, is_scored, scores in (
        (labels.folds != 1, labels.folds == 1, held_out.scores),
        (labels.is_speech, labels.is_speech, classifier.classify_windows(features).scores),
    ):
        peer = Ridge(training._PENALTY / 400, fit_intercept=False)
        peer.fit(design[is_fitted], 2.0 * is_bonafide[is_fitted] - 1, weights[is_fitted])
        np.testing.assert_allclose(scores[is_scored], peer.predict(design[is_scored]), atol=2e-3)


def test_recipe_trains_a_system_that_tells_its_classes_apart():
    """The fakes are time-reversed, which reverses the phase statistics but keeps the spectrum."""
    rows = [["source", "label", "kind", "generator", "use", "repository", "commit", "path", "sha256"]]
    for index in range(48):
        is_real = index % 2 == 0
        path = write_audio("clip.wav", synthesise_clip(index // 2, 1.2)[:: 1 if is_real else -1])
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        source = f"source{index // 8}"
        Path("exp/field/audio").mkdir(parents=True, exist_ok=True)
        shutil.move(path, f"exp/field/audio/{source}-{digest[:12]}.wav")  # as if fetched by an earlier run
        label, kind = ("real", "-") if is_real else ("fake", "reversal")
        rows.append([source, label, kind, kind, "any", f"lab/{source}", "0" * 40, "clip.wav", digest])
    write_lines("list.tsv", rows, "\t")
    write_audio("acoustics/rooms/a.wav", 0.5 * np.exp(-np.arange(400) / 20) * np.cos(np.arange(400)))
    arguments = ("--list", "list.tsv", "--acoustics", "acoustics", "--folds", 3, "--bootstrap", 20, "--nj", 1)
    run_recipe("general", *arguments, "--work", "exp")
    assert float(read_results("exp")["general", "field", "clean", "all", "eer"][0]) < 0.1

    write_audio("real.wav", synthesise_clip(100, 2))
    write_audio("fake.wav", synthesise_clip(100, 2)[::-1])
    findings = json.loads(run_command("check", "--json", "exp/models/general.h5", "real.wav", "fake.wav").stdout)
    assert [finding["verdict"] for finding in findings] == ["real", "fake"]
    message = run_expecting_error("calibrate", "--nj", 1, "exp/models/general.h5", "exp/field/data", "again.h5")
    assert "was fitted on" in message


def test_too_little_data_is_refused_before_any_work():
    write_lines("data/wav.scp", [("a", "a.wav"), ("b", "b.wav")])
    write_lines("data/utt2label", [("a", "real"), ("b", "fake")])
    assert "has 1 real recordings" in run_expecting_error("train-detector", "data", "system.h5")
