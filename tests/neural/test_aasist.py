"""AASIST against its authors' outputs, and the download of its weights."""

import hashlib
import http.server
import json
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import spoofkit
from spoofkit.neural.downloads import PinnedFile
from spoofkit.neural.modules.aasist_encoder import SingleChannelNorm
from spoofkit.neural.networks.aasist import WINDOW_SAMPLES, AasistSpec

from support import (
    DATA,
    needs_data,
    read_archive,
    read_numbers,
    run_command,
    run_expecting_error,
    synthesise_clip,
    write_audio,
)

CLIP_DIRECTORY = DATA / "asvspoof2019/clips"


def read_published_outputs(model_name):
    return json.loads((DATA / "aasist/expected.json").read_text())[model_name]


def score_file(*arguments):
    return float(run_command("score", *arguments).stdout.split()[1])


@needs_data
@pytest.mark.parametrize("model_name", ["AASIST", "AASIST-L"])
def test_logits_and_embeddings_equal_published_values(model_name):
    expected = read_published_outputs(model_name)
    model_path = DATA / f"aasist/{model_name}.pth"
    run_command("extract-embeddings", "--model", model_path, "--first-window", CLIP_DIRECTORY, "embeddings.h5")
    run_command("score", "--first-window", model_path, "embeddings.h5", "scores")
    embeddings = read_archive("embeddings.h5")
    scores = read_numbers("scores")
    assert len(expected) == len(scores) == 29
    for utterance_id, outputs in expected.items():
        np.testing.assert_allclose(embeddings[utterance_id][0], outputs["embedding"], atol=1e-3)
        assert scores[utterance_id] == pytest.approx(outputs["logits"][1], abs=1e-3)
    assert "--first-window is true, not false" in run_expecting_error("score", model_path, "embeddings.h5")


@needs_data
def test_spoof_after_first_window_determines_score():
    logits = {name: outputs["logits"][1] for name, outputs in read_published_outputs("AASIST").items()}
    utterance_ids = [max(logits, key=logits.get), min(logits, key=logits.get)]
    clips = [spoofkit.read_audio(CLIP_DIRECTORY / f"{utterance_id}.flac") for utterance_id in utterance_ids]
    write_audio("joined.wav", np.concatenate([np.resize(samples, WINDOW_SAMPLES) for samples in clips]))
    score_joined = partial(score_file, DATA / "aasist/AASIST.pth", "joined.wav")
    assert score_joined("--first-window") == pytest.approx(max(logits.values()), abs=1e-3)
    assert score_joined() < min(logits.values()) + 1e-3


def test_batches_workers_and_python_api_agree(aasist_path, clips):
    write_audio("clips/long.wav", synthesise_clip(4, 5))
    extract = partial(run_command, "extract-embeddings", "--model", aasist_path, "--signal=phase")
    extract("--nj=2", "clips", "single.h5")
    run_command("extract-feats", "--type=waveform", "--signal=phase", "clips", "phase.h5")
    extract("--batch-size=3", "phase.h5", "batched.h5")
    for single, batched in zip(read_archive("single.h5").values(), read_archive("batched.h5").values(), strict=True):
        np.testing.assert_allclose(single, batched, atol=1e-4)
    assert spoofkit.load_model(aasist_path).score_file(clips["a"]) == score_file(aasist_path, clips["a"])


def test_option_of_another_network_is_an_error(aasist_path, clips):
    message = run_expecting_error("extract-embeddings", "--model", aasist_path, "--layers=1", "clips", "out.h5")
    assert "--layers is for ssl" in message


def test_unavailable_device_is_an_error(aasist_path, clips):
    assert "--device cpu" in run_expecting_error("score", "--device=cuda:99", aasist_path, "clips")


def test_download_is_verified_and_cached(aasist_path, clips, monkeypatch):
    content = Path(aasist_path).read_bytes()
    monkeypatch.setenv("SPOOFKIT_CACHE", "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        pinned_file = PinnedFile(f"{url}/absent", "AASIST.pth", hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(AasistSpec.published_weights, "aasist", pinned_file)
        monkeypatch.setenv("SPOOFKIT_MIRROR", url)
        Path("AASIST.pth").write_bytes(content[:-1])
        assert "SHA-256 differs" in run_expecting_error("score", "aasist", clips["a"])
        Path("AASIST.pth").write_bytes(content)
        downloaded_score = score_file("aasist", clips["a"])
        server.shutdown()
    assert score_file("aasist", clips["a"]) == downloaded_score == score_file(aasist_path, clips["a"])
    Path("cache/AASIST.pth").write_bytes(b"damaged")
    message = run_expecting_error("score", "aasist", clips["a"])
    assert "offline" in message
    assert "cache/AASIST.pth" in message


def test_single_channel_norm_equals_batch_norm_of_torch():
    torch.manual_seed(0)
    layers = [SingleChannelNorm(), torch.nn.BatchNorm2d(1)]
    for is_training in (True, True, False):
        maps = (3 * torch.randn(2, 1, 5, 4) + 1).requires_grad_()
        outputs = [layer.train(is_training)(maps) for layer in layers]
        gradients = [
            torch.autograd.grad(output.pow(3).sum(), [maps, *layer.parameters()])
            for output, layer in zip(outputs, layers, strict=True)
        ]
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(*(layer.state_dict() for layer in layers))
