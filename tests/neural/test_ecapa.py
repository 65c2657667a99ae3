"""ECAPA-TDNN against SpeechBrain's outputs, and the settings in `hyperparams.yaml`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from spoofkit.extraction.embedder import describe_embeddings
from spoofkit.neural.checkpoints import new_network

from support import (
    create_seeded_weights,
    read_archive,
    read_numbers,
    run_command,
    run_expecting_error,
    write_audio,
    write_lines,
)

EXPECTED = json.loads(Path(__file__).with_name("ecapa_expected.json").read_text())
DEFAULT_HYPERPARAMS = """
n_mels: 80
seed: !apply:os.mkdir [executed]
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>
    deltas: False
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    channels: [128, 128, 128, 128, 384]
    dilations: [1, 2, 3, 4, 1]
    activation: !name:torch.nn.ReLU
mean_var_norm_emb: !new:speechbrain.processing.features.InputNormalization
    norm_type: global
"""


def save_seeded_model(architecture="ecapa-narrow", directory="model"):
    """Write `embedding_model.ckpt` in `directory`, and return the shapes of its weights."""
    with torch.device("meta"):
        shapes = {name: tuple(tensor.shape) for name, tensor in new_network(architecture).state_dict().items()}
    weights = {name: torch.tensor(array) for name, array in create_seeded_weights(shapes).items()}
    Path(directory).mkdir(parents=True)
    torch.save(weights, f"{directory}/embedding_model.ckpt")
    return shapes


def synthesise_chirp():
    sample_count = 20011
    times = np.arange(sample_count) / 16000
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, sample_count)
    return noise * np.sin(9 * times) ** 4 + 0.3 * np.sin(3000 * times**2)


def test_embeddings_equal_speechbrain_on_seeded_weights():
    shapes = save_seeded_model("ecapa")
    assert hashlib.sha256(repr(sorted(shapes.items())).encode()).hexdigest() == EXPECTED["shapes_sha256"]
    write_audio("clips/a.wav", synthesise_chirp(), subtype="FLOAT")
    write_audio("clips/b.wav", np.pad(np.random.default_rng(1).uniform(-0.1, 0.1, 4000), 2000), subtype="FLOAT")
    for batch_size in (1, 2):
        run_command("extract-embeddings", "--model=model", "--batch-size", batch_size, "clips", "out.h5")
        for utterance_id, embedding in read_archive("out.h5").items():
            np.testing.assert_allclose(embedding[0], EXPECTED["embeddings"][utterance_id], atol=1e-3)


def test_score_is_cosine_with_mean_enrolment_embedding(clips):
    save_seeded_model()
    run_command("extract-embeddings", "--model=model", "clips", "embeddings.h5")
    embeddings = read_archive("embeddings.h5")
    enrolment_sum = embeddings["a"][0] + embeddings["b"][0]
    test_embedding = embeddings["c"][0]
    expected = enrolment_sum @ test_embedding / np.linalg.norm(enrolment_sum) / np.linalg.norm(test_embedding)
    for input_path in ("embeddings.h5", "clips"):
        run_command("enroll", "model", write_lines("spk2utt", ["ab a b"]), input_path, "speakers.h5")
        run_command("score", "--trials", write_lines("trials", ["ab c"]), "speakers.h5", input_path, "scores")
        assert read_numbers("scores")["ab c"] == pytest.approx(expected, abs=1e-5)
    assert "spoofkit enroll" in run_expecting_error("score", "model", "clips")
    assert "silence" in run_expecting_error("score", "speakers.h5", write_audio("zeros.wav", np.zeros(8000)))


def test_default_hyperparams_change_neither_digest_nor_front_end():
    save_seeded_model()
    expected_spec = describe_embeddings("model")
    Path("model/hyperparams.yaml").write_text(DEFAULT_HYPERPARAMS)
    assert describe_embeddings("model").to_dict() == expected_spec.to_dict()
    assert not Path("executed").exists()


@pytest.mark.parametrize("case", EXPECTED["fbank_cases"], ids=lambda case: str(case["arguments"]))
def test_fbank_arguments_give_speechbrain_embedding(case):
    save_seeded_model()
    lines = "".join(f"\n    {name}: {value}" for name, value in case["arguments"].items())
    Path("model/hyperparams.yaml").write_text(DEFAULT_HYPERPARAMS.replace("deltas: False", f"deltas: False{lines}"))
    write_audio("a.wav", synthesise_chirp(), case["arguments"].get("sample_rate", 16000), subtype="FLOAT")
    run_command("extract-embeddings", "--model=model", "a.wav", "out.h5")
    np.testing.assert_allclose(read_archive("out.h5")["a"][0, :16], case["embedding_start"], atol=1e-3)


def test_hyperparams_of_a_training_run_are_found():
    save_seeded_model(directory="run/save/CKPT+2024-01-01")
    Path("run/hyperparams.yaml").write_text(DEFAULT_HYPERPARAMS.replace("deltas: False", "hop_length: 20"))
    assert describe_embeddings("run/save/CKPT+2024-01-01").input_spec.frontend.frame_shift == 20


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ("deltas: False", "deltas: True", "deltas=True"),
        ("deltas: False", "filter_shape: gaussian", "filter_shape=gaussian"),
        ("deltas: False", "preemphasis: 0.97", "argument preemphasis"),
        ("deltas: False", "n_fft: !ref <n_mels> * 8", "n_fft=!ref <n_mels> * 8"),
        ("features.Fbank", "features.MFCC", "features.MFCC"),
        ("compute_features:", "compute_mel:", "no compute_features"),
        ("std_norm: False", "mean_norm: True", "std_norm=True"),
        ("norm_type: sentence", "norm_type: global", "norm_type=global"),
        ("[1, 2, 3, 4, 1]", "[1, 2, 4, 8, 1]", "dilations=[1, 2, 4, 8, 1]"),
        ("nn.ReLU", "nn.LeakyReLU", "activation=torch.nn.LeakyReLU"),
        ("n_mels: 80", "n_mels: 60", "80 mel bands, but n_mels is 60"),
        ("n_mels: 80", "n_mels: 80\nsample_rate: 8000", "sample_rate is 8000"),
        ("n_mels: 80", "n_mels: [80", "not valid YAML"),
    ],
)
def test_unsupported_hyperparams_are_refused_by_name(original, replacement, expected_message):
    save_seeded_model()
    Path("model/hyperparams.yaml").write_text(DEFAULT_HYPERPARAMS.replace(original, replacement))
    assert expected_message in run_expecting_error("info", "model")
