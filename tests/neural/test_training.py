"""`train-nnet`: convergence, resuming, fine-tuning and provenance."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from spoofkit import load_model
from spoofkit.io.model_file import read_model
from spoofkit.neural.losses import AngularMarginLoss
from spoofkit.neural.training import Trainer

from support import are_matrices_equal, run_command, run_expecting_error
from tone_corpus import write_tone_corpus

SMALL_OPTIONS = ("--seconds=0.25", "--batch-size=6", "--nj=1", "--learning-rate=2e-3")


@pytest.mark.parametrize(("architecture", "second_label"), [("aasist-l", "fake"), ("ecapa-narrow", "real")])
def test_loss_falls_and_resumed_run_equals_uninterrupted_run(monkeypatch, architecture, second_label):
    key_path = write_tone_corpus("audio", second_label)
    command = ("train-nnet", "--architecture", architecture, "--epochs=8", *SMALL_OPTIONS, "--key", key_path, "audio")
    run_command(*command, "uninterrupted.h5")
    expected = read_model("uninterrupted.h5")
    losses = expected.description["training"]["losses"]
    assert losses[-1] < 0.7 * losses[0]
    run_epoch = Trainer.run_epoch

    def interrupt_fifth_epoch(self, batches, first_step, seed):
        if first_step == 8:
            raise KeyboardInterrupt
        return run_epoch(self, batches, first_step, seed)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_epoch", interrupt_fifth_epoch)
        run_command(*command, "resumed.h5", status=1)
    assert not Path("resumed.h5").exists()
    assert "resuming after 4 of 8" in run_command(*command, "resumed.h5").stderr
    assert are_matrices_equal(expected.arrays, read_model("resumed.h5").arrays)
    assert sorted(path.name for path in Path().iterdir()) == ["audio", "resumed.h5", "uninterrupted.h5"]


def test_fine_tuning_takes_one_adamw_step_from_initial_weights(aasist_path):
    key_path = write_tone_corpus("audio", "fake", utterance_count=4)
    options = ("--init", aasist_path, "--signal=phase", "--epochs=1", *SMALL_OPTIONS, "--key", key_path)
    run_command("train-nnet", *options, "audio", "tuned.h5")
    assert json.loads(run_command("info", "--json", "tuned.h5").stdout)["input"]["options"]["signal"] == "phase"
    # AdamW's first step decays a weight, and then moves it by the learning rate. The last step has 2 % of the peak.
    learning_rate = 0.02 * 2e-3
    decayed_bias = torch.load(aasist_path)["out_layer.bias"].numpy() * (1 - 0.05 * learning_rate)
    tuned_bias = read_model("tuned.h5").arrays["out_layer.bias"]
    np.testing.assert_allclose(np.abs(tuned_bias - decayed_bias), learning_rate, rtol=1e-3)
    assert np.isfinite(load_model("tuned.h5").score_file("audio/0.wav"))
    assert not read_model(
        "tuned.h5"
    ).provenance.has_all_recording_fingerprints  # The checkpoint's training data are unknown.


def test_provenance_includes_training_data_of_initial_model():
    for first_seed, start_option in ((0, "--architecture=aasist-l"), (4, "--init=0.h5")):
        key_path = write_tone_corpus(f"audio{first_seed}", "fake", first_seed, utterance_count=4)
        options = (start_option, "--epochs=1", *SMALL_OPTIONS, "--key", key_path)
        run_command("train-nnet", *options, key_path.parent, f"{first_seed}.h5")
    provenance = load_model("4.h5").metadata.provenance
    assert (len(provenance.recordings), len(provenance.speakers)) == (8, 2)
    assert provenance.has_all_recording_fingerprints
    assert provenance.has_all_speaker_fingerprints


def test_angular_margin_loss_equals_closed_form():
    loss = AngularMarginLoss(class_count=2, embedding_dimension=2)
    loss.centres.data = torch.eye(2)
    angle = 0.7
    embeddings = 5 * torch.tensor([[np.cos(angle), np.sin(angle)]], dtype=torch.float32)
    expected = np.log1p(np.exp(30 * (np.sin(angle) - np.cos(angle + 0.2))))
    assert loss(None, embeddings, torch.tensor([0]), 1.0).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("architecture", "expected_message"), [("aasist", "needs labels"), ("ecapa", "utt2spk")])
def test_missing_labels_are_an_error(clips, architecture, expected_message):
    assert expected_message in run_expecting_error("train-nnet", "--architecture", architecture, "clips", "out.h5")


def test_unknown_architecture_lists_the_known_ones(clips):
    message = run_expecting_error("train-nnet", "--architecture=ecapa-wide", "clips", "out.h5", status=2)
    assert "aasist, aasist-l, ecapa, ecapa-narrow" in message
