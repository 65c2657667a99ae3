"""A network that one file outside the package defines, used through the commands."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from spoofkit.caches import clear_command_caches
from spoofkit.io.model_file import read_model

from support import ROOT, read_archive, read_numbers, run_command, run_expecting_error, write_lines


@pytest.fixture
def plugin_path(monkeypatch):
    """Load the example of the manual as a plug-in."""
    source = (ROOT / "docs/networks.md").read_text().split("```python\n")[-1].split("```")[0]
    Path("pooled_mlp.py").write_text(source)
    monkeypatch.setenv("SPOOFKIT_PLUGINS", os.path.abspath("pooled_mlp.py"))
    return Path("pooled_mlp.py")


def train_plugin_network(corpus, worker_count=1):
    options = ("--architecture=pooled-mlp", "--epochs=2", "--seconds=0.5", "--batch-size=8", f"--nj={worker_count}")
    run_command("train-nnet", *options, corpus / "data/train", "network.h5")
    return read_model("network.h5")


def test_countermeasure_plugin_works_in_all_commands(plugin_path, corpus, monkeypatch):
    stored = train_plugin_network(corpus, worker_count=2)
    assert stored.description["plugin"] == "pooled_mlp.py"
    dev_path = corpus / "data/dev"
    run_command("extract-embeddings", "--model=network.h5", "--nj=2", dev_path, "embeddings.h5")
    run_command("score", "--nj=2", "network.h5", dev_path, "scores")
    embeddings = read_archive("embeddings.h5")
    scores = read_numbers("scores")
    for utterance_id, (embedding,) in embeddings.items():
        spoof_logit, bonafide_logit = stored.arrays["out_layer.weight"] @ embedding + stored.arrays["out_layer.bias"]
        assert scores[utterance_id] == pytest.approx(bonafide_logit - spoof_logit, abs=1e-4)

    enrolled_id, test_id = sorted(embeddings)[:2]
    run_command("enroll", "--nj=2", "network.h5", write_lines("spk2utt", [f"s {enrolled_id}"]), dev_path, "speakers.h5")
    run_command("score", "--trials", write_lines("trials", [f"s {test_id}"]), "speakers.h5", dev_path, "trial_scores")
    cosine = torch.cosine_similarity(torch.tensor(embeddings[enrolled_id]), torch.tensor(embeddings[test_id]))
    assert read_numbers("trial_scores")[f"s {test_id}"] == pytest.approx(cosine.item(), abs=1e-5)

    run_command("calibrate", "--nj=2", "network.h5", dev_path, "system.h5")
    run_command("score", "--nj=2", "system.h5", dev_path, "system_scores")
    assert read_numbers("system_scores").keys() == scores.keys()

    monkeypatch.delenv("SPOOFKIT_PLUGINS")
    clear_command_caches()
    for model_path in ("network.h5", "speakers.h5", "system.h5"):
        message = run_expecting_error("score", model_path, dev_path)
        assert "'pooled-mlp' from the plug-in pooled_mlp.py" in message


def test_speaker_plugin_trains_with_the_margin_loss(plugin_path, corpus):
    source = plugin_path.read_text().replace("Task.COUNTERMEASURE", "Task.SPEAKER_VERIFICATION")
    plugin_path.write_text(source)
    training = train_plugin_network(corpus).description["training"]
    assert training["classes"] == 5
    assert "spoofkit enroll" in run_expecting_error("score", "network.h5", corpus / "data/dev")


def test_plugin_checkpoint_is_identified_by_its_weight_names(plugin_path, corpus, clips):
    arrays = train_plugin_network(corpus).arrays
    torch.save({"model": {f"module.{name}": torch.tensor(array) for name, array in arrays.items()}}, "network.pt")
    for name in ("network.h5", "network.pt"):
        run_command("extract-embeddings", "--model", name, "clips", f"{name}.embeddings.h5")
    np.testing.assert_equal(read_archive("network.pt.embeddings.h5"), read_archive("network.h5.embeddings.h5"))
    description = json.loads(run_command("info", "--json", "network.pt.embeddings.h5").stdout)
    assert description["input"]["plugin"] == "pooled_mlp.py"


def test_countermeasure_without_output_layer_is_an_error(plugin_path, corpus):
    plugin_path.write_text(plugin_path.read_text().replace("self.out_layer", "self.head"))
    arguments = ("train-nnet", "--architecture=pooled-mlp", "--nj=1", corpus / "data/train", "network.h5")
    assert "out_layer = nn.Linear(embedding_dimension, 2)" in run_command(*arguments, status=1).stderr
