"""AntiDeepfake and XLS-R + AASIST against their authors' code on fairseq, at a small size and with seeded weights.

The JSON file has each model's weight shapes and scores, from nii-yamagishilab/AntiDeepfake (8609809) and
TakHemlata/SSL_Anti-spoofing (4acaa61).
"""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from spoofkit.extraction.embedder import describe_embeddings, load_network

from support import create_seeded_weights, read_numbers, run_command, run_expecting_error, synthesise_clip, write_audio
from tone_corpus import write_tone_corpus

pytest.importorskip("transformers")

EXPECTED = json.loads(Path(__file__).with_name("published_detectors_expected.json").read_text())


def create_weights(model_name):
    arrays = create_seeded_weights(EXPECTED[model_name]["shapes"])
    return {
        name: torch.tensor(array) + (name.endswith(".weight") and array.ndim == 1) for name, array in arrays.items()
    }


@pytest.mark.parametrize("model_name", EXPECTED)
def test_scores_equal_those_of_the_authors_code(model_name):
    torch.save({f"module.{name}": tensor for name, tensor in create_weights(model_name).items()}, "detector.ckpt")
    write_audio("clips/a.wav", synthesise_clip(0, 1.0))
    write_audio("clips/b.wav", synthesise_clip(1, 0.6))
    run_command("score", "--nj=1", "detector.ckpt", "clips", "scores")
    assert list(read_numbers("scores").values()) == pytest.approx(EXPECTED[model_name]["scores"], abs=1e-3)
    run_command("extract-embeddings", "--model=detector.ckpt", "--nj=1", "--batch-size=2", "clips", "embeddings.h5")
    run_command("score", "--nj=1", "detector.ckpt", "embeddings.h5", "batched_scores")
    assert read_numbers("batched_scores") == pytest.approx(read_numbers("scores"), abs=1e-3)


def test_system_file_contains_the_detector(assert_system_contains_model):
    Path("detector").mkdir()
    Path("detector/config.json").write_text("{}")
    save_file(create_weights("mms_300m"), "detector/model.safetensors")
    assert_system_contains_model("detector")


@pytest.mark.parametrize("model_name", ["w2v_small", "xlsr_aasist"])
def test_fine_tuning_starts_from_the_published_weights(model_name):
    torch.save(create_weights(model_name), "detector.pth")
    key_path = write_tone_corpus("train", "fake", utterance_count=4)
    options = ("--epochs=1", "--seconds=0.25", "--learning-rate=1e-9", "--nj=1", "--key", key_path)
    run_command("train-nnet", "--init=detector.pth", *options, "train", "tuned.h5")
    expected, actual = (load_network(describe_embeddings(path)).module for path in ("detector.pth", "tuned.h5"))
    torch.testing.assert_close(dict(actual.named_parameters()), dict(expected.named_parameters()))


def test_modified_encoder_is_an_error(clips):
    torch.save(create_weights("w2v_small") | {"m_ssl.model.encoder.adapter.weight": torch.ones(2)}, "detector.ckpt")
    assert "adapter.weight is extra" in run_expecting_error("score", "detector.ckpt", "clips")
