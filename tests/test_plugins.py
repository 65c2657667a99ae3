"""Each kind of extension, defined in the one file that docs/plugins.md shows, and used through the commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile

import spoofkit

from support import (
    COMMAND,
    ROOT,
    read_archive,
    read_numbers,
    read_pairs,
    run_command,
    run_expecting_error,
    synthesise_clip,
    write_audio,
    write_lines,
)

PLUGIN_SOURCE = (ROOT / "docs/plugins.md").read_text().split("```python\n")[1].split("```")[0]
GAINS = {"real": 1.0, "fake": 0.25}
CLIP_SECONDS = 4  # enough audio for several batches, so that --nj 2 starts workers


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """A directory with the plug-in, audio in which fakes are quieter, its data directory, vectors and a model."""
    directory = tmp_path_factory.mktemp("plugins")
    plugin_flag = f"--plugin={write_lines(directory / 'my_plugin.py', [PLUGIN_SOURCE])}"
    for speaker_index in range(4):
        samples = synthesise_clip(speaker_index, CLIP_SECONDS)
        for label, gain in GAINS.items():
            for take in range(2):
                write_audio(
                    directory / f"audio/s{speaker_index}_{label}_{take}.wav", gain * np.roll(samples, 99 * take)
                )
    data = directory / "data/all"
    run_command(plugin_flag, "prepare-data", "flat", directory / "audio", directory / "data")
    run_command("extract-feats", plugin_flag, "--nj=2", "--type=peak", "--pool=mean-std", data, directory / "peak.h5")
    run_command(
        "train-backend",
        plugin_flag,
        "--method=nearest-mean",
        "--key",
        data,
        directory / "peak.h5",
        directory / "model.h5",
    )
    return directory


@pytest.fixture
def plugin(experiment, monkeypatch):
    monkeypatch.setenv("SPOOFKIT_PLUGINS", str(experiment / "my_plugin.py"))
    return experiment


def compute_log_peaks(path, floor):
    frames = np.lib.stride_tricks.sliding_window_view(soundfile.read(path)[0], 400)[::160]
    return np.log(np.abs(frames).max(axis=1) + floor)


def compute_expected_scores(experiment):
    vectors = {utterance_id: rows[0] for utterance_id, rows in read_archive(experiment / "peak.h5").items()}
    real_mean, fake_mean = (np.mean([vectors[id_] for id_ in vectors if label in id_], axis=0) for label in GAINS)
    return {
        utterance_id: np.linalg.norm(vector - fake_mean) - np.linalg.norm(vector - real_mean)
        for utterance_id, vector in vectors.items()
    }


def test_a_corpus_plugin_writes_a_data_directory(experiment):
    assert read_pairs(experiment / "data/all/utt2label")["s2_fake_1"] == "fake"
    assert read_pairs(experiment / "data/all/utt2spk")["s2_fake_1"] == "s2"


def test_a_frontend_plugin_adds_a_type_and_a_flag(plugin):
    run_command("extract-feats", "--nj=2", "--type=peak", "--peak-floor=0.5", plugin / "data/all", "out.h5")
    expected = compute_log_peaks(plugin / "audio/s3_real_0.wav", 0.5)
    assert read_archive("out.h5")["s3_real_0"][:, 0] == pytest.approx(expected, abs=1e-6)


def test_a_transform_plugin_runs_in_workers(plugin):
    run_command("apply-channel", "--nj=2", "--through=bitcrush", plugin / "data/all", "crushed")
    expected = np.round(soundfile.read(plugin / "audio/s3_real_0.wav")[0] * 128) / 128
    assert np.array_equal(soundfile.read("crushed/wav/s3_real_0.wav")[0], expected)


def test_a_model_plugin_scores_audio_in_workers_and_in_python(plugin):
    run_command("score", "--nj=2", plugin / "model.h5", plugin / "data/all", "scores.txt")
    expected_scores = compute_expected_scores(plugin)
    assert read_numbers("scores.txt") == pytest.approx(expected_scores, abs=1e-5)
    score = spoofkit.load_model(plugin / "model.h5").score_file(plugin / "audio/s0_fake_0.wav")
    assert score == pytest.approx(expected_scores["s0_fake_0"], abs=1e-5)


def test_a_verifier_plugin_enrols_and_scores(plugin):
    write_lines("spk2utt", ["s0 s0_real_0"])
    run_command("enroll", "--nj=2", plugin / "model.h5", "spk2utt", plugin / "data/all", "speakers.h5")
    run_command("score", "--nj=2", "speakers.h5", plugin / "data/all", "scores.txt")
    vectors = read_archive(plugin / "peak.h5")
    expected = -np.linalg.norm(vectors["s0_real_0"] - vectors["s1_fake_0"])
    assert read_numbers("scores.txt")["s0 s1_fake_0"] == pytest.approx(expected, abs=1e-5)


def test_a_network_plugin_trains_and_scores(plugin):
    data = plugin / "data/all"
    options = ("--architecture=tiny", "--epochs=12", "--batch-size=8", "--seconds=1", "--learning-rate=0.01")
    run_command("train-nnet", "--nj=2", *options, data, "tiny.h5")
    run_command("score", "--nj=2", "tiny.h5", data, "scores.txt")
    scores = read_numbers("scores.txt")
    assert min(scores[id_] for id_ in scores if "real" in id_) > max(scores[id_] for id_ in scores if "fake" in id_)


def test_dask_workers_load_the_plugin(experiment):
    distributed = pytest.importorskip("distributed")
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **addresses) as cluster:
        options = ("--plugin", experiment / "my_plugin.py", "--cluster", cluster.scheduler_address)
        run_command("score", *options, experiment / "model.h5", experiment / "data/all", "scores.txt")
    assert read_numbers("scores.txt") == pytest.approx(compute_expected_scores(experiment), abs=1e-5)


def test_a_file_names_its_missing_plugin_and_runs_no_code(experiment):
    write_lines("my_plugin.py", ["open('imported', 'w').close()"])
    for arguments in (
        ("score", experiment / "model.h5", experiment / "data/all"),
        ("train-gmm", "--components=1", experiment / "peak.h5", "ubm.h5"),
    ):
        message = run_expecting_error(*arguments)
        assert "from the plug-in my_plugin.py" in message
        assert "--plugin" in message
    assert not Path("imported").exists()


def test_an_installed_distribution_provides_entry_points(experiment):
    write_lines("site/my_plugin.py", [PLUGIN_SOURCE])
    write_lines(
        "site/my_detectors-1.0.dist-info/METADATA", ["Metadata-Version: 2.1", "Name: my-detectors", "Version: 1.0"]
    )
    write_lines("site/my_detectors-1.0.dist-info/entry_points.txt", ["[spoofkit.frontends]", "peak = my_plugin:Peak"])
    arguments = ["extract-feats", "--nj=2", "--type=peak", "--peak-floor=0.5", experiment / "data/all", "out.h5"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.path.abspath("site"), *sys.path[1:]])}
    subprocess.run([*COMMAND, *arguments], check=True, env=environment)
    expected = compute_log_peaks(experiment / "audio/s3_real_0.wav", 0.5)
    assert read_archive("out.h5")["s3_real_0"][:, 0] == pytest.approx(expected, abs=1e-6)
    assert "from the plug-in my-detectors" in run_expecting_error("train-gmm", "--components=1", "out.h5", "ubm.h5")


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("import absent_module", "importing the plug-in raised ModuleNotFoundError"),
        ("import spoofkit\nclass Mine(spoofkit.Frontend):\n    name = 'lfcc'", "the name of a built-in feature type"),
    ],
)
def test_an_invalid_plugin_is_an_error(clips, source, expected_message):
    write_lines("bad.py", [source])
    assert expected_message in run_expecting_error("extract-feats", "--plugin=bad.py", "--type=lfcc", "clips", "out.h5")


def test_an_unknown_verifier_in_a_file_is_an_error():

    Path("speakers.h5").write_bytes((ROOT / "tests/released/0.1.0/speakers.h5").read_bytes())
    with h5py.File("speakers.h5", "r+") as file:
        description = json.loads(file.attrs["description"])
        description["enrolment"]["model"] = "x-vector"
        file.attrs["description"] = json.dumps(description)
    assert "unknown verifier 'x-vector'" in run_expecting_error(
        "score", "speakers.h5", ROOT / "tests/released/clip.flac"
    )
