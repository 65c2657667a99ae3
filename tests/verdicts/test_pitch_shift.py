"""The built-in system `pitch-shift`."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
import soxr

from spoofkit import frontend, load_model, read_audio
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.models.shift_network_layers import ShiftNetwork, normalise_level, split_branch_inputs

from support import DATA, ROOT, needs_data, run_command, run_expecting_error, synthesise_clip, write_audio


def read_speech(speaker_id):
    return np.concatenate([read_audio(DATA / f"speech/eval/{speaker_id}-bona-0{index}.flac") for index in range(2)])


def shift_pitch(samples, method, semitones):
    return np.concatenate(list(PitchShifter(method)([samples], len(samples), 16000, semitones)))


def check_recording(path):
    return json.loads(run_command("check", "--json", "--nj=1", "pitch-shift", path).stdout)[0]


@needs_data
@pytest.mark.parametrize(
    ("rate", "method", "semitones"),
    [(16000, "sola", 0), (16000, "sola", 4), (16000, "vocoder", -6), (8000, "sola", 4), (44100, "sola", 0)],
)
def test_verdict_and_interval_match_the_shift(rate, method, semitones):
    samples = soxr.resample(shift_pitch(read_speech(1462), method, semitones), 16000, rate)
    finding = check_recording(write_audio("clip.wav", samples, rate))
    low, high = finding["semitones_interval"]
    assert finding["verdict"] == ("disguised" if semitones else "undisguised")
    assert low <= semitones <= high
    score = float(run_command("score", "--nj=1", "pitch-shift", "clip.wav").stdout.split()[-1])
    assert score == pytest.approx(finding["log_likelihood_ratio"], abs=1e-3)


@needs_data
def test_long_recording_with_silence_gets_a_verdict():
    shifted = shift_pitch(read_speech(1462), "sola", 5)
    samples = np.concatenate((shifted, np.zeros(20 * 16000, np.float32), shifted))
    assert check_recording(write_audio("long.wav", samples))["verdict"] == "disguised"


@pytest.mark.parametrize("samples", [np.zeros(16000), synthesise_clip()[:300]], ids=["silence", "one-frame"])
def test_degenerate_audio_has_finite_score_and_no_verdict(samples):
    assert np.isfinite(load_model("pitch-shift").score_samples(samples, 16000))
    assert check_recording(write_audio("clip.wav", samples))["verdict"] == "inconclusive"


def test_scoring_imports_no_torch():
    write_audio("clip.wav", synthesise_clip())
    code = (
        "import spoofkit, sys; spoofkit.load_model('pitch-shift').score_file('clip.wav'); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_numpy_network_matches_trainable_network():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    window = frontend("shift-frames")(synthesise_clip())
    centre, scale = window.mean(axis=0), 1 / (window.std(axis=0) + 1)
    network = runpy.run_path(ROOT / "recipes/pitch-shift/network.py")["TrainableShiftNetwork"](centre, scale)
    steps, frames = (
        torch.tensor(rows)[None] for rows in split_branch_inputs((normalise_level(window) - centre) * scale)
    )
    network.compute_logits(
        frames, network.summarise_splices(steps)
    )  # updates the statistics of the batch normalisation
    actual = ShiftNetwork(network.export_weights()).compute_logits(window)
    expected = network.compute_logits(frames, network.summarise_splices(steps))[0].detach().numpy()
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_exported_estimator_gives_the_shift_of_the_system():
    samples = synthesise_clip()
    run_command("export-part", "pitch-shift", "shift", "shift.h5")
    expected = load_model("pitch-shift").shift_model.score_samples(samples, 16000)
    assert load_model("shift.h5").score_samples(samples, 16000) == expected
    assert "choose from subsystem1, shift" in run_expecting_error("export-part", "pitch-shift", "other", "out.h5")
    assert "has no parts" in run_expecting_error("export-part", "shift.h5", "shift", "out.h5")
