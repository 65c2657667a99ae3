"""The names, keywords and attributes that version 0.2.1 documents for Python programs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from released.files import copy_released_files

import spoofkit
from spoofkit.features.base import Frontend
from spoofkit.features.options import option

from support import run_command

HERE = Path(__file__).parent
CLIP = HERE / "clip.flac"
RELEASE = HERE / "0.2.1"
CM_SCORES = RELEASE / "cm.txt"
CM_KEY = RELEASE / "key.txt"
ASV_SCORES = RELEASE / "asv.txt"
TRIALS = RELEASE / "trials.txt"
COSTS = {"p_target": 0.8, "p_nontarget": 0.1, "p_spoof": 0.1, "c_miss": 2, "c_fa": 3, "c_fa_spoof": 4}


def get_released_scores(model_name):
    cases = json.loads((RELEASE / "expected.json").read_text())
    scores = next(case["scores"] for case in cases if case["commands"] == [f"score 0.2.1/{model_name} clip.flac"])
    return pytest.approx(scores, rel=1e-3, abs=1e-4)


def compute_frames():
    return spoofkit.frontend("lfcc", num_ceps=3, delta_order=0, vad=True)(spoofkit.read_audio(CLIP))


def test_read_audio_accepts_documented_keywords():
    samples = spoofkit.read_audio(path=CLIP, rate=16000, channel=-1, allow_upsample=False)
    assert samples.dtype == np.float32
    assert samples.ndim == 1
    assert len(spoofkit.read_audio(CLIP, 32000, channel=0, allow_upsample=True)) == 2 * len(samples)
    with pytest.raises(spoofkit.DataError):
        spoofkit.read_audio(CLIP, 32000)


def test_frontend_accepts_float_and_int16_samples():
    frontend = spoofkit.frontend("lfcc", num_ceps=3)
    samples = spoofkit.read_audio(CLIP, frontend.sample_frequency)
    features = frontend(samples)
    assert features.dtype == np.float32
    np.testing.assert_allclose(frontend(np.rint(samples * 32768).astype(np.int16)), features, atol=1e-4)
    with pytest.raises(spoofkit.DataError):
        spoofkit.frontend("lfcc", unknown_option=1)


def test_archive_is_mapping_with_documented_attributes():
    copy_released_files()
    with spoofkit.open_archive(path="0.2.1/features.dropped-frames.h5") as archive:
        assert isinstance(archive, Mapping)
        assert list(archive) == ["clip"]
        assert archive.width == 3
        assert archive.description["input"]["type"] == "lfcc"
        assert len(archive.frames("clip")) == len(archive["clip"])
        np.testing.assert_allclose(archive["clip"], compute_frames(), atol=1e-3)


def test_model_scores_features_samples_and_files():
    model = spoofkit.load_model(path=RELEASE / "gmm.h5", first_window=False)
    expected = get_released_scores("gmm.h5")
    assert model.description["input"]["type"] == "lfcc"
    assert [model.score(features=compute_frames())] == expected
    assert [model.score_samples(samples=spoofkit.read_audio(CLIP), rate=16000)] == expected
    assert [model.score_file(path=CLIP)] == expected


def test_speaker_models_return_score_by_speaker():
    model = spoofkit.load_model(RELEASE / "speakers.ubm.h5")
    for scores in (model.score(compute_frames()), model.score_file(CLIP)):
        assert list(scores) == ["SYN_D000", "SYN_D001", "SYN_D002", "SYN_D003"]
        assert list(scores.values()) == get_released_scores("speakers.ubm.h5")


def test_multiclass_svm_returns_name_and_margin():
    name, margin = spoofkit.load_model(RELEASE / "svm.classes.h5").score_file(CLIP)
    assert name == run_command("score", RELEASE / "svm.classes.h5", CLIP).stdout.split()[1]
    assert [margin] == get_released_scores("svm.classes.h5")


def test_system_returns_log_likelihood_ratio():
    assert [spoofkit.load_model(RELEASE / "system.h5").score_file(CLIP)] == get_released_scores("system.h5")


def test_compute_metrics_accepts_costs():
    labels = ["bonafide", "bonafide", "spoof", "spoof"]
    metrics = spoofkit.compute_metrics(scores=[2.0, 0.5, 1.0, -3.0], labels=labels, p_spoof=0.5, c_miss=1, c_fa=1)
    assert metrics["eer"] == 0.5
    assert metrics["min_dcf"] == 0.5


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (CM_SCORES, {"key": CM_KEY, "by": "attack", "threshold": 0.1, "bootstrap": 20, "confidence": 0.9, "seed": 3}),
        (CM_SCORES, {"key": CM_KEY, "asv_scores": ASV_SCORES, "asv_key": TRIALS, **COSTS}),
        (CM_SCORES, {"key": CM_KEY, "asv_rates": "0.02,0.03,0.4"}),
        (ASV_SCORES, {"key": TRIALS, "cm_scores": CM_SCORES}),
    ],
)
def test_evaluate_keywords_match_command_options(scores, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    expected = json.loads(run_command("eval-metrics", "--json", *flags, scores).stdout)[0]
    assert spoofkit.evaluate(scores=scores, **options) == expected


def test_evaluate_accepts_sequences_and_where_mapping():
    flags = ["--key", CM_KEY, "--asv-rates", "0.02,0.03,0.4", "--where", "attack=-,V01"]
    expected = json.loads(run_command("eval-metrics", "--json", *flags, CM_SCORES).stdout)[0]
    options = {"by": ["attack"], "asv_rates": [0.02, 0.03, 0.4], "where": {"attack": ["-", "V01"]}}
    assert spoofkit.evaluate(CM_SCORES, CM_KEY, **options) == expected


def test_evaluate_accepts_estimates():
    Path("key.txt").write_text("utt label semitones\na original 0\nb disguised 4\nc disguised -4\n")
    Path("scores.txt").write_text("a 1\nb -1\nc -2\n")
    Path("estimates.txt").write_text("a 0\nb 3\nc -4\n")
    stdout = run_command(
        "eval-metrics", "--json", "--key", "key.txt", "--estimates", "estimates.txt", "scores.txt"
    ).stdout
    result = spoofkit.evaluate("scores.txt", "key.txt", estimates="estimates.txt")
    assert result == json.loads(stdout)[0]
    assert result != spoofkit.evaluate("scores.txt", "key.txt")


def test_documented_frontend_subclass_computes_features():
    @dataclass(frozen=True, kw_only=True)
    class Peak(Frontend):
        name = "peak"

        peak_floor: float = option(1e-5, "Least peak, as a share of full scale.", low=1e-10, high=1)

        def static(self, span: np.ndarray) -> np.ndarray:
            return np.log(np.abs(self.frames(span)).max(axis=1, keepdims=True) + self.peak_floor)

    samples = spoofkit.read_audio(CLIP)
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160]
    expected = np.log(np.abs(frames).max(axis=1, keepdims=True) + 0.01)
    np.testing.assert_allclose(Peak(peak_floor=0.01)(samples), expected, atol=1e-5)
    assert Peak().peak_floor == 1e-5
    with pytest.raises(spoofkit.DataError):
        Peak(peak_floor=2)
