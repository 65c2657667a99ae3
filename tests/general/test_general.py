"""The built-in `general`, through `check`, `score`, `calibrate` and `record-test`."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import spoofkit
from spoofkit.dsp import nonspeech
from spoofkit.neural.detector.encoder import ENCODER_DIRECTORY_VARIABLE, PinnedEncoder
from spoofkit.resources import find_builtin_system

from support import DATA, ROOT, needs_data, read_numbers, run_command, run_expecting_error, write_audio, write_lines

RATE = 16000


def check_files(*arguments):
    return json.loads(run_command("check", "--nj", 1, "--json", *arguments).stdout)


def list_clips(attack, part="eval"):
    """Return the rows of the proxy corpus's manifest, of which `general` was trained on the train part only."""
    with open(DATA / "speech/manifest.tsv") as stream:
        return [row for row in csv.DictReader(stream, delimiter="\t") if (row["part"], row["attack"]) == (part, attack)]


def read_speech(attack, start, stop):
    paths = [DATA / "speech" / row["path"] for row in list_clips(attack)[start:stop]]
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


def test_weights_are_within_20_megabytes():
    assert Path(find_builtin_system("general")).stat().st_size <= 20_000_000


def test_released_score_is_unchanged():
    """The features are part of the format of a windowed system: a change to them invalidates every stored file."""
    assert spoofkit.load_model("general").score_file(ROOT / "tests/released/clip.flac") == pytest.approx(-1.67, abs=0.1)


def test_stored_validation_is_within_the_error_limits():
    description = json.loads(run_command("info", "--json", "general").stdout)
    rows = {row["condition"]: row for row in description["validation"] if row["subset"] == "all"}
    assert rows["unaltered"]["real_flagged"][0] <= 0.02
    assert rows["unaltered"]["fake_missed"][0] <= 0.05
    for name in ("opus-14", "g711", "gsm", "loudness+aac", "denoising", "echo", "silence"):
        assert rows[name]["real_flagged"][0] <= 0.06
        assert rows[name]["fake_missed"][0] <= 0.1


@needs_data
def test_real_and_synthetic_speech_get_their_verdicts():
    write_audio("real.flac", read_speech("-", 0, 3))
    write_audio("fake.flac", read_speech("S08", 0, 3))
    real, fake = check_files("real.flac", "fake.flac")
    assert (real["verdict"], fake["verdict"]) == ("real", "fake")
    assert real["model"]["weights"] == [{"file": PinnedEncoder().file_name, "sha256": PinnedEncoder().sha256}]
    assert "4 s or more of wideband speech" in real["error_rates"][0]["data"]
    assert check_files("general", "real.flac") == check_files("real.flac")


@needs_data
def test_silence_level_and_rate_do_not_decide():
    samples = read_speech("-", 20, 22)
    write_audio("clips/plain.wav", samples, subtype="FLOAT")
    write_audio("clips/padded.wav", np.pad(samples, (12345, 54321)), subtype="FLOAT")
    write_audio("clips/quiet.wav", samples / 8, subtype="FLOAT")
    write_audio("clips/resampled.wav", soxr.resample(samples, RATE, 44100), 44100, subtype="FLOAT")
    llrs = {finding["id"]: finding["log_likelihood_ratio"] for finding in check_files("clips")}
    assert llrs["padded"] == pytest.approx(llrs["plain"], abs=0.1)
    assert llrs["quiet"] == pytest.approx(llrs["plain"], abs=0.1)
    assert llrs["resampled"] == pytest.approx(llrs["plain"], abs=0.3)
    run_command("score", "--nj", 1, "general", "clips", "scores.txt")
    assert read_numbers("scores.txt") == pytest.approx(llrs, abs=1e-6)
    assert spoofkit.load_model("general").score_samples(samples, RATE) == pytest.approx(llrs["plain"], abs=1e-6)


@needs_data
def test_channels_of_a_call_are_judged_apart():
    sides = [soxr.resample(read_speech(attack, 0, 3), RATE, 8000)[:56000] for attack in ("-", "S02")]
    write_audio("call.wav", np.column_stack(sides), 8000, subtype="ULAW")
    real, fake = check_files("call.wav")
    assert (real["channel"], fake["channel"]) == (0, 1)
    assert real["log_likelihood_ratio"] > 0 > fake["log_likelihood_ratio"]
    assert "telephone-band" in real["error_rates"][0]["data"]


@needs_data
def test_timeline_marks_a_spliced_fake_only():
    before, fake, after = read_speech("-", 0, 3), read_speech("S02", 0, 1), read_speech("-", 3, 6)
    write_audio("spliced.flac", np.concatenate((before, fake, after)))
    write_audio("real.flac", np.concatenate((before, after)))
    spliced, real = check_files("spliced.flac", "real.flac")
    assert real["stretches"] == []
    assert spliced["verdict"] != "real"
    (stretch,) = spliced["stretches"]
    assert stretch["start"] == pytest.approx(len(before) / RATE, abs=1.6)
    assert stretch["end"] == pytest.approx((len(before) + len(fake)) / RATE, abs=1.6)


def test_sounds_without_speech_get_no_ratio():
    rng = np.random.default_rng(1)
    sounds = {
        "music": nonspeech.synthesise_music(3 * RATE, RATE, rng),
        "siren": np.sin(2 * np.pi * np.cumsum(900 + 300 * np.sin(np.arange(3 * RATE) * 8 / RATE)) / RATE),
        "noise": rng.standard_normal(3 * RATE),
        "silence": np.zeros(3 * RATE),
        "click": np.eye(1, 200)[0],
    }
    for name, samples in sounds.items():
        write_audio(f"sounds/{name}.wav", 0.5 * samples / max(1, np.abs(samples).max()))
    findings = check_files("sounds")
    assert [(item["status"], item["log_likelihood_ratio"]) for item in findings] == [("no-speech", None)] * 5
    assert "5 no-speech" in run_command("score", "--nj", 1, "general", "sounds", "scores.txt").stderr
    assert set(read_numbers("scores.txt").values()) == {0}


def test_first_argument_is_a_system_only_if_it_is_a_model():
    write_audio("general/a.wav", np.zeros(RATE))
    assert [finding["id"] for finding in check_files("general")] == ["a"]
    assert "FILE" in run_expecting_error("check", status=2).splitlines()[-1]
    assert "give the recordings" in run_expecting_error("check", "pitch-shift", status=2)
    assert "system.h5" in run_expecting_error("check", "system.h5", "general")
    message = run_expecting_error("check", "inbox/missing")
    assert "inbox/missing" in message
    assert "hub" not in message


def test_check_imports_no_torch():
    write_audio("a.wav", np.random.default_rng(0).uniform(-0.1, 0.1, RATE))
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None); import spoofkit; "
        "print(spoofkit.load_model('general').score_file('a.wav'))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0.0\n"


def test_offline_encoder_is_checked_by_its_digest(monkeypatch):
    write_audio("a.wav", np.zeros(RATE))
    monkeypatch.setenv("SPOOFKIT_CACHE", "cache")
    monkeypatch.setenv(ENCODER_DIRECTORY_VARIABLE, "encoders")
    assert "lacks whisper-base/model.safetensors" in run_expecting_error("check", "a.wav")
    write_lines("encoders/whisper-base/model.safetensors", [["other weights"]])
    assert "its SHA-256 differs" in run_expecting_error("check", "a.wav")


@needs_data
def test_recalibration_uses_the_new_data():
    rows = list_clips("-", "dev")[::11] + list_clips("S02", "dev")[:26]
    write_lines("data/wav.scp", [(row["utt"], DATA / "speech" / row["path"]) for row in rows])
    write_lines("data/utt2spk", [(row["utt"], row["speaker"]) for row in rows])
    write_lines("data/utt2label", [(row["utt"], "bonafide" if row["attack"] == "-" else "spoof") for row in rows])
    run_command("calibrate", "--nj", 1, "--about", "our line", "general", "data", "ours.h5")
    write_audio("fake.flac", read_speech("S02", 0, 1))
    write_audio("call.wav", soxr.resample(read_speech("-", 0, 1), RATE, 8000), 8000)
    fake, call = check_files("ours.h5", "fake.flac", "call.wav")
    assert fake["verdict"] == "fake"
    assert fake["error_rates"][0]["data"].endswith("from our line")
    assert not fake["error_rates"][0]["held_out"]
    assert call["status"] == "bandwidth-too-low"


@needs_data
def test_recorded_test_is_quoted_first():
    rows = list_clips("-")[:2] + list_clips("S02")[:2]
    write_lines("data/wav.scp", [(row["utt"], DATA / "speech" / row["path"]) for row in rows])
    write_lines("data/utt2label", [(row["utt"], "bonafide" if row["attack"] == "-" else "spoof") for row in rows])
    run_command("score", "--nj", 1, "general", "data", "scores.txt")
    run_command("record-test", "--key", "data", "--about", "our test", "general", "scores.txt", "tested.h5")
    findings = check_files("tested.h5", "data")
    rates = findings[0]["error_rates"][0]
    assert rates["data"] == "our test"
    assert rates["real_decided"] + rates["fake_decided"] == sum(item["status"] == "judged" for item in findings)
