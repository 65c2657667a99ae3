"""An ordinary PyTorch classifier as a plug-in, used through the commands."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from support import evaluate_metrics, run_command, run_expecting_error, synthesise_clip, write_audio
from tone_corpus import write_tone_corpus

PLUGIN_SOURCE = """
from torch import nn

import spoofkit


class TinyCnn(nn.Module):
    def __init__(self, logit_count):
        super().__init__()
        self.convolution = nn.Conv1d(1, 4, 64, stride=32)
        self.classifier = nn.Linear(4, logit_count)

    def forward(self, waveforms):
        return self.classifier((self.convolution(waveforms[:, None]).abs() + 1e-4).log().mean(dim=2)).squeeze(1)


class TinyCnnSpec(spoofkit.ClassifierSpec):
    name = "tiny-cnn"
    labels = {labels}
    window_length = {window_length}

    def create_module(self, architecture):
        return TinyCnn({logit_count})
"""


@pytest.fixture
def create_plugin(monkeypatch):
    """A function that loads the plug-in, saves a checkpoint `tiny.pt`, and returns a function from audio to logits."""

    def create_and_save(labels, window_length=None, logit_count=None):
        logit_count = logit_count or len(labels)
        source = PLUGIN_SOURCE.format(labels=labels, window_length=window_length, logit_count=logit_count)
        Path("tiny.py").write_text(source)
        monkeypatch.setenv("SPOOFKIT_PLUGINS", os.path.abspath("tiny.py"))
        torch.manual_seed(0)
        module = runpy.run_path("tiny.py")["TinyCnn"](logit_count)
        torch.save(module.state_dict(), "tiny.pt")
        return lambda samples: module(torch.tensor(samples)[None])[0].detach().numpy()

    return create_and_save


def score_clip(samples, *options):
    return float(run_command("score", *options, "tiny.pt", write_audio("clip.wav", samples)).stdout.split()[1])


@pytest.mark.parametrize(
    ("labels", "compute_score"),
    [
        (("spoof", "bonafide"), lambda logits: logits[1] - logits[0]),
        (("Real", "Fake"), lambda logits: logits[0] - logits[1]),
        (("fake",), lambda logit: -logit),
        (("spoof", "bona-fide", "spoof"), lambda logits: logits[1] - np.logaddexp(logits[0], logits[2])),
    ],
)
def test_score_follows_the_labels(create_plugin, labels, compute_score):
    compute_logits = create_plugin(labels)
    samples = synthesise_clip()
    assert score_clip(samples) == pytest.approx(compute_score(compute_logits(samples)), abs=1e-5)


def test_fixed_length_module_gets_the_least_bonafide_window(create_plugin):
    compute_logit = create_plugin(("bonafide",), window_length=8000)
    samples = synthesise_clip()
    logits = [compute_logit(samples[start : start + 8000]) for start in (0, 4000, 8000)]
    assert score_clip(samples) == pytest.approx(min(logits), abs=1e-5)
    assert score_clip(samples, "--first-window") == pytest.approx(logits[0], abs=1e-5)
    assert score_clip(samples[:4000]) == pytest.approx(compute_logit(np.tile(samples[:4000], 2)), abs=1e-5)


def test_long_recording_gets_the_mean_of_its_segments(create_plugin):
    compute_logit = create_plugin(("bonafide",))
    halves = [np.tile(synthesise_clip(seed), 16) for seed in (0, 1)]
    assert score_clip(np.concatenate(halves)) == pytest.approx(np.mean(list(map(compute_logit, halves))), abs=1e-5)


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [
        ((), "TinyCnnSpec.labels is []"),
        (("0", "1"), "does not say which logit is bona fide"),
        (("fake", "spoof"), "does not say which logit is bona fide"),
        (("bonafide",), "shape (1, 2); it must return a float tensor with one logit per label"),
    ],
)
def test_ambiguous_labels_are_an_error(create_plugin, clips, labels, expected_message):
    create_plugin(labels, logit_count=2)
    assert expected_message in run_expecting_error("score", "--nj=1", "tiny.pt", "clips")


def test_module_is_trained_calibrated_and_checked(create_plugin, assert_system_contains_model):
    create_plugin(("bonafide", "spoof"), window_length=4000)
    options = ("--architecture=tiny-cnn", "--epochs=10", "--batch-size=4", "--learning-rate=0.02", "--nj=1")
    run_command("train-nnet", *options, "--key", write_tone_corpus("train", "fake"), "train", "network.h5")
    assert json.loads(run_command("info", "--json", "network.h5").stdout)["training"]["seconds"] == 0.25
    key_path = write_tone_corpus("eval", "fake", first_seed=20)
    run_command("score", "--nj=1", "network.h5", "eval", "scores")
    assert evaluate_metrics("--key", key_path, "scores")["eer"] == 0
    assert_system_contains_model("network.h5")
