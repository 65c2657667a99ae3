"""`train-nnet`: self-supervised encoders, augmentation, validation, mixed precision and several processes."""

import os
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch

from spoofkit import frontend, load_model, read_audio
from spoofkit.extraction.feature_spec import FrontendSpec
from spoofkit.io.audio import AudioOptions
from spoofkit.io.datadir import read_audio_set
from spoofkit.io.model_file import read_model
from spoofkit.models import nnet_epochs
from spoofkit.models.nnet_data import Crop, CropReader
from spoofkit.models.nnet_validation import compute_dev_eer
from spoofkit.neural import distributed
from spoofkit.neural.network_spec import get_network_spec
from spoofkit.neural.state_dicts import export_weights
from spoofkit.runtime.job import Job
from spoofkit.transforms.channel import open_channels
from spoofkit.transforms.channel_spec import parse_channel

from support import COMMAND, are_matrices_equal, run_command, run_expecting_error, write_audio
from tone_corpus import write_tone_corpus

PLUGIN_SOURCE = """
from torch import nn

import spoofkit


class FilterBankSpec(spoofkit.ClassifierSpec):
    name = "filter-bank"
    labels = ("spoof", "bonafide")

    def create_module(self, architecture):
        layers = [nn.Unflatten(1, (1, -1)), nn.Conv1d(1, 4, 16), nn.ReLU(), nn.AdaptiveMaxPool1d(1), nn.Flatten()]
        return nn.Sequential(*layers, nn.Linear(4, 2))
"""
OPTIONS = ("--seconds=0.25", "--batch-size=6", "--nj=1", "--key=train/key")
DEV_OPTIONS = ("--dev=dev", "--dev-key=dev/key")
PLUGIN_COMMAND = ("train-nnet", "--plugin=plugin.py", "--architecture=filter-bank", "--learning-rate=0.01", *OPTIONS)


@pytest.fixture(autouse=True)
def write_inputs(isolate_working_directory):
    write_tone_corpus("train", "fake", utterance_count=13)
    write_tone_corpus("dev", "fake", first_seed=20, utterance_count=7)
    Path("plugin.py").write_text(PLUGIN_SOURCE)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_self_supervised_encoder_becomes_a_countermeasure(save_ssl_model, precision):
    transformers = pytest.importorskip("transformers")
    model = save_ssl_model(feat_extract_norm="layer", do_stable_layer_norm=True)
    options = ("--init=model", "--layers=2", "--epochs=12", "--learning-rate=5e-4", f"--precision={precision}")
    run_command("train-nnet", *options, *OPTIONS, *DEV_OPTIONS, "--through=rawboost", "train", "tuned.h5")
    stored = read_model("tuned.h5")
    losses = stored.description["training"]["losses"]
    assert losses[-1] < 0.7 * losses[0]
    initial_weights = export_weights(model)
    weights = {name.removeprefix("model."): array for name, array in stored.arrays.items() if name.startswith("model.")}
    changed_names = {name for name in weights if not np.array_equal(weights[name], initial_weights[name])}
    assert "encoder.layers.1.attention.q_proj.weight" in changed_names
    assert not any(name.startswith("feature_extractor") for name in changed_names)

    del model.encoder.layers[2]
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    inputs = transformers.Wav2Vec2FeatureExtractor()(read_audio("dev/20.wav"), sampling_rate=16000, return_tensors="pt")
    embedding = model(inputs.input_values).last_hidden_state[0].mean(dim=0).detach().numpy()
    spoof_logit, bonafide_logit = stored.arrays["out_layer.weight"] @ embedding + stored.arrays["out_layer.bias"]
    assert bonafide_logit > spoof_logit
    assert load_model("tuned.h5").score_file("dev/20.wav") == pytest.approx(bonafide_logit - spoof_logit, abs=1e-3)


def test_early_stopping_keeps_the_best_epoch_after_an_interruption(monkeypatch):
    dev_eers = iter([0.4, 0.2, 0.2, None, 0.3])
    epoch_weights = []

    def get_next_eer(network, module, embeddings, class_indices):
        epoch_weights.append({name: array.copy() for name, array in export_weights(module).items()})
        eer = next(dev_eers)
        if eer is None:
            raise KeyboardInterrupt
        return eer

    monkeypatch.setattr(nnet_epochs, "compute_dev_eer", get_next_eer)
    options = ("--epochs=50", "--early-stopping=2", "--through=rawboost", *DEV_OPTIONS, "train", "network.h5")
    run_command(*PLUGIN_COMMAND, *options, status=1)
    assert "resuming after 3 of 50" in run_command(*PLUGIN_COMMAND, *options).stderr
    stored = read_model("network.h5")
    training = stored.description["training"]
    assert (training["dev_eers"], training["best_epoch"]) == ([0.4, 0.2, 0.2, 0.3], 3)
    np.testing.assert_equal(dict(stored.arrays), epoch_weights[2])
    assert are_matrices_equal(epoch_weights[3], epoch_weights[4])  # The interrupted epoch was repeated exactly.


def test_speaker_validation_compares_all_pairs():
    angles = np.radians([0, 10, 90, 100])
    embeddings = np.stack((np.cos(angles), np.sin(angles)), axis=1) * [[1], [5], [1], [5]]
    network = get_network_spec("ecapa")
    assert compute_dev_eer(network, None, embeddings, np.array([0, 0, 1, 1])) == 0
    assert compute_dev_eer(network, None, embeddings, np.array([0, 1, 1, 0])) == pytest.approx(0.5)


def test_crops_get_new_noise_in_each_epoch_and_silence_gets_none():
    write_audio("train/silence.wav", np.zeros(4000))
    data = read_audio_set("train")
    channels, _ = open_channels([parse_channel("noise:snr=10")], data, 0, Job())
    read_crops = CropReader(FrontendSpec.from_frontend(frontend("waveform")), AudioOptions(), 4000, tuple(channels))
    tone, silence = data.utterances[0], data.utterances[-1]
    crops = [Crop(tone), Crop(tone, 0, 0, 1), Crop(tone, 0, 0, 1), Crop(tone, 0, 0, 2), Crop(silence, 0, 0, 1)]
    clean, first, repeated, second, silent = read_crops(crops)[..., 0]
    assert 10 * np.log10(np.sum(clean**2) / np.sum((first - clean) ** 2)) == pytest.approx(10, abs=0.1)
    assert np.array_equal(first, repeated)
    assert abs(np.corrcoef(first - clean, second - clean)[0, 1]) < 0.1
    assert not silent.any()


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named lo on Linux")
def test_two_processes_give_the_weights_of_one(monkeypatch):
    arguments = (*PLUGIN_COMMAND, "--epochs=2", *DEV_OPTIONS, "train")
    run_command(*arguments, "single.h5")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun_variables = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}
    torchrun_variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    for name, value in torchrun_variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(distributed, "_TIMEOUT", timedelta(minutes=3))
    environment = os.environ | {"RANK": "1", "LOCAL_RANK": "1"}
    with subprocess.Popen([*COMMAND, *arguments, "group.h5"], env=environment, stderr=subprocess.PIPE) as process:
        try:
            run_command(*arguments, "group.h5")
            assert (process.communicate()[1], process.returncode) == (b"", 0)
        finally:
            process.kill()
    expected, actual = read_model("single.h5"), read_model("group.h5")
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(actual.arrays[name], array, atol=1e-5)
    for name in ("losses", "dev_eers"):
        assert actual.description["training"][name] == pytest.approx(expected.description["training"][name], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--early-stopping=2",), "give --dev"),
        (("--dev=train", "--dev-key=train/key"), "shares 13 recordings with the training data"),
        (("--layers=2",), "--layers is for a self-supervised model"),
    ],
)
def test_invalid_options_are_an_error(options, expected_message):
    assert expected_message in run_expecting_error(*PLUGIN_COMMAND, *options, "train", "network.h5")
