"""Small networks with random weights."""

import os

import pytest

from spoofkit import load_model
from spoofkit.neural.network_spec import get_architecture_spec

from support import run_command, synthesise_clip, write_audio, write_lines

torch = pytest.importorskip("torch")

SMALL_CONFIG = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 40,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
}


@pytest.fixture
def small_config():
    """The sizes of a small self-supervised model."""
    return SMALL_CONFIG


@pytest.fixture
def aasist_path():
    """A checkpoint of AASIST-L."""
    torch.manual_seed(0)
    torch.save(get_architecture_spec("aasist-l").create_module("aasist-l").state_dict(), "light.pth")
    return "light.pth"


@pytest.fixture
def save_ssl_model():
    """A function that writes a self-supervised model to the directory `model`, and returns the model."""
    transformers = pytest.importorskip("transformers")

    def save_model(model_type="wav2vec2", **options):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(model_type, **SMALL_CONFIG, **options)
        model = transformers.AutoModel.from_config(config).eval()
        for parameter in model.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        model.save_pretrained("model")
        return model

    return save_model


@pytest.fixture(scope="session")
def speech_paths(tmp_path_factory):
    """Four clips of synthetic speech in one directory."""
    directory = tmp_path_factory.mktemp("speech")
    return [write_audio(directory / f"{seed}.wav", synthesise_clip(seed, 1.5)) for seed in range(4)]


@pytest.fixture
def assert_system_contains_model(speech_paths):
    """A function that calibrates a model and moves it away. The system must give the same scores and a finding."""

    def assert_contains_model(model_path):
        model = load_model(model_path)
        scores = {path: model.score_file(path) for path in speech_paths}
        paths = sorted(scores, key=scores.get)
        rows = [f"{path.stem} {label}" for path, label in zip(paths, ["spoof"] * 2 + ["bonafide"] * 2, strict=True)]
        options = ("--nj=1", "--keep-silence", "--key", write_lines("key", rows))
        run_command("calibrate", *options, model_path, paths[0].parent, "system.h5")
        os.rename(model_path, "moved")
        (countermeasure,) = load_model("system.h5").countermeasures
        assert countermeasure.score_file(paths[0]) == pytest.approx(scores[paths[0]], abs=1e-5)
        assert paths[0].name in run_command("check", "--nj=1", "system.h5", paths[0]).stdout

    return assert_contains_model
