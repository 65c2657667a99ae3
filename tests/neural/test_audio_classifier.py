"""Audio-classification models against `transformers`, and the meaning of their labels."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from spoofkit import load_model

from support import read_archive, run_command, run_expecting_error, synthesise_clip

transformers = pytest.importorskip("transformers")

AST_CONFIG = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def save_classifier(model_type, config, extractor, labels=("fake", "real")):
    """Write a model to the directory `model`, and return a function from samples to its logits."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, id2label=dict(enumerate(labels)), **config)
    model = transformers.AutoModelForAudioClassification.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained("model")
    extractor.save_pretrained("model")

    def compute_logits(samples):
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        return model(**inputs).logits[0].detach().numpy()

    return compute_logits


@pytest.mark.parametrize(
    ("model_type", "options", "extractor_options", "labels"),
    [
        ("wav2vec2", {}, {}, ("fake", "real")),
        ("wav2vec2", {"feat_extract_norm": "layer"}, {"do_normalize": False}, ("bona-fide", "spoof")),
        ("wavlm", {"use_weighted_layer_sum": True}, {"sampling_rate": 8000}, ("AIVoice", "HumanVoice")),
    ],
)
def test_score_is_the_difference_of_the_labelled_logits(small_config, model_type, options, extractor_options, labels):
    extractor = transformers.Wav2Vec2FeatureExtractor(**extractor_options)
    samples = synthesise_clip()
    first, second = save_classifier(model_type, small_config | options, extractor, labels)(samples)
    expected = first - second if labels[0] == "bona-fide" else second - first
    assert load_model("model").score_samples(samples, extractor.sampling_rate) == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_spectrogram_model_scores_all_of_a_long_recording(assert_system_contains_model):
    sizes = {"num_mel_bins": 32, "max_length": 100}
    extractor = transformers.ASTFeatureExtractor(**sizes)
    compute_logits = save_classifier("audio-spectrogram-transformer", AST_CONFIG | sizes, extractor)
    halves = [synthesise_clip(seed) for seed in (0, 1)]
    expected = np.mean([np.diff(compute_logits(samples)) for samples in halves])
    assert load_model("model").score_samples(np.concatenate(halves), 16000) == pytest.approx(expected, abs=1e-5)
    assert_system_contains_model("model")


def test_classifier_gives_encoder_embeddings_and_a_system(small_config, clips, assert_system_contains_model):
    save_classifier("wav2vec2", small_config, transformers.Wav2Vec2FeatureExtractor())
    run_command("extract-embeddings", "--model=model", "--layers=1", "--nj=1", "clips", "out.h5")
    assert read_archive("out.h5")["a"].shape == (1, 2 * small_config["hidden_size"])
    assert_system_contains_model("model")


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"id2label": {"0": "LABEL_0", "1": "LABEL_1"}}, "does not say which logit is bona fide"),
        ({"id2label": None}, "does not say which logit is bona fide"),
        ({"id2label": {"0": "happy", "1": "fake"}}, "id2label is ['happy', 'fake']"),
        ({"label2id": {"fake": "1", "real": "0"}}, "but label2id is"),
        ({"auto_map": {"AutoModel": "custom.Model"}}, "needs its own code"),
        ({"num_hidden_layers": 4}, "is missing"),
        ({"classifier_proj_size": 7}, "has shape"),
        ({}, "its preprocessing is unknown"),
    ],
)
def test_doubtful_settings_are_refused(small_config, changes, expected_message):
    save_classifier("wav2vec2", small_config, transformers.Wav2Vec2FeatureExtractor())
    config_path = Path("model/config.json")
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | changes))
    if not changes:
        os.remove("model/preprocessor_config.json")
    assert expected_message in run_expecting_error("score", "model", "clip.wav")
