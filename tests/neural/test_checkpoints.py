"""Checkpoints as training frameworks write them, and files that must be refused."""

import argparse
import collections
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.torch import save_file

from spoofkit.errors import DataError
from spoofkit.neural.checkpoints import new_network, read_checkpoint
from spoofkit.neural.options import EmbeddingOptions
from spoofkit.neural.torch_pickle import read_torch_file

from support import run_command, run_expecting_error


class DirectoryCreator:
    """Unpickling this object creates the directory `executed`."""

    def __reduce__(self):
        return os.mkdir, ("executed",)


@pytest.fixture(scope="module")
def weights():
    torch.manual_seed(0)
    return new_network("aasist-l").state_dict()


def add_prefix(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


def double_weights(weights):
    return {name: 2 * tensor for name, tensor in weights.items()}


def assert_checkpoint_holds(path, expected_weights):
    actual_weights = read_checkpoint(path, EmbeddingOptions()).module.state_dict()
    torch.testing.assert_close(actual_weights, dict(expected_weights), rtol=0, atol=0)


LAYOUTS = {
    "state_dict": lambda weights: weights,
    "data_parallel": lambda weights: {"state_dict": add_prefix("module.", weights)},
    "compiled": lambda weights: {"net": add_prefix("module._orig_mod.", weights)},
    "compiled_encoder": lambda weights: {
        name.replace("encoder.", "encoder._orig_mod."): tensor for name, tensor in weights.items()
    },
    "lightning": lambda weights: {
        "epoch": 3,
        "callbacks": {"EMA": double_weights(weights)},
        "state_dict": add_prefix("detector.", weights) | {"loss_fn.weight": torch.ones(2)},
        "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(3)}}}],
        "hyper_parameters": collections.defaultdict(list, root=Path("data")),
    },
    "metadata_objects": lambda weights: {
        "model": weights,
        "args": argparse.Namespace(rate=0.1, labels={"a", "b"}),
        "best_eer": np.float64(0.02),
        "rng_state": np.random.default_rng(0).integers(9, size=3),
        "history": collections.deque([1.0]),
        "payload": DirectoryCreator(),
    },
    "moving_average": lambda weights: {"ema": double_weights(weights), "model_state_dict": weights},
    "averaged_model": lambda weights: {"n_averaged": torch.tensor(3)} | add_prefix("module.", weights),
    "tuple": lambda weights: (weights, {"lr": 0.1}),
    "parameters": lambda weights: {name: torch.nn.Parameter(tensor, False) for name, tensor in weights.items()},
    "no_batch_counters": lambda weights: {name: weights[name] for name in weights if "num_batches" not in name},
}


@pytest.mark.parametrize("uses_zip", [True, False], ids=["zip", "legacy"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_framework_layouts_load_without_running_code(weights, layout, uses_zip):
    torch.save(LAYOUTS[layout](weights), "checkpoint.pt", _use_new_zipfile_serialization=uses_zip)
    assert_checkpoint_holds("checkpoint.pt", weights)
    assert not Path("executed").exists()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("save", [torch.save, save_file], ids=["torch", "safetensors"])
def test_other_precisions_are_converted_to_float32(weights, dtype, save):
    converted = {name: tensor.to(dtype) if tensor.is_floating_point() else tensor for name, tensor in weights.items()}
    save(converted, "checkpoint")
    assert_checkpoint_holds("checkpoint", {name: converted[name].to(weights[name].dtype) for name in weights})


def test_checkpoint_without_checksums_loads(weights):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(weights, "checkpoint.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert_checkpoint_holds("checkpoint.pt", weights)


def test_shards_are_joined(weights):
    weight_map = {name: f"shard-{index % 2}.bin" for index, name in enumerate(weights)}
    for file_name in set(weight_map.values()):
        torch.save({name: weights[name] for name in weights if weight_map[name] == file_name}, file_name)
    Path("pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": weight_map}))
    assert_checkpoint_holds("pytorch_model.bin.index.json", weights)
    os.remove("shard-1.bin")
    with pytest.raises(DataError, match=r"shard-1\.bin: this shard is missing"):
        read_checkpoint("pytorch_model.bin.index.json", EmbeddingOptions())


def test_legacy_checkpoint_gives_the_same_score(aasist_path, clips):
    torch.save(torch.load(aasist_path), "legacy.pth", _use_new_zipfile_serialization=False)
    assert run_command("score", "legacy.pth", clips["a"]).stdout == run_command("score", aasist_path, clips["a"]).stdout


@given(
    arrays(st.sampled_from(["float16", "float32", "int64", "bool"]), array_shapes(min_side=0)),
    st.booleans(),
    st.integers(2, 5),
)
def test_tensors_and_their_views_round_trip(array, uses_zip, protocol):
    tensor = torch.tensor(array)
    content = {"tensor": tensor, "view": tensor[1::2].transpose(0, -1)}
    torch.save(content, "tensors.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=uses_zip)
    torch.testing.assert_close(read_torch_file("tensors.pt").value, content, rtol=0, atol=0, equal_nan=True)


INVALID_CONTENTS = {
    "could run code": lambda weights: {"weights": DirectoryCreator()},
    "save only the model's state_dict": lambda weights: torch.nn.Linear(2, 2),
    "none of the networks aasist, antideepfake, ecapa, exported, ssl, xlsr-aasist": lambda weights: {
        "conv.weight": torch.zeros(3)
    },
    "no named weights": lambda weights: torch.zeros(3),
    "out_layer.bias has shape (3,), not (2,)": lambda weights: weights | {"out_layer.bias": torch.zeros(3)},
    "pos_S holds NaN": lambda weights: weights | {"pos_S": weights["pos_S"] * np.nan},
    "pos_S is quantised": lambda weights: weights | {"pos_S": weights["pos_S"].to(torch.int8)},
    "master2 is missing": lambda weights: {name: weights[name] for name in weights if name != "master2"},
    "adapter.weight is extra": lambda weights: weights | {"adapter.weight": torch.zeros(3)},
    "aasist under 'teacher', aasist under 'student'": lambda weights: {
        "teacher": weights,
        "student": double_weights(weights),
    },
}


@pytest.mark.parametrize("expected_message", INVALID_CONTENTS)
def test_invalid_content_is_an_error(weights, expected_message):
    torch.save(INVALID_CONTENTS[expected_message](weights), "invalid.pth")
    assert expected_message in run_expecting_error("info", "invalid.pth")
    assert not Path("executed").exists()


@pytest.mark.parametrize("file_format", ["zip", "legacy", "safetensors"])
def test_truncated_file_is_an_error(weights, file_format):
    path = Path("truncated.pth")
    if file_format == "safetensors":
        save_file(weights, path)
    else:
        torch.save(weights, path, _use_new_zipfile_serialization=file_format == "zip")
    path.write_bytes(path.read_bytes()[:-100])
    assert "copy it again" in run_expecting_error("info", path)


def test_altered_weight_fails_its_checksum(weights):
    torch.save(weights, "altered.pth")
    content = Path("altered.pth").read_bytes()
    original_bytes = weights["pos_S"].numpy().tobytes()
    Path("altered.pth").write_bytes(content.replace(original_bytes, bytes(len(original_bytes))))
    assert "copy it again" in run_expecting_error("info", "altered.pth")


def test_swapped_arguments_are_an_error(aasist_path, clips):
    assert "order of arguments" in run_expecting_error("score", clips["a"], aasist_path)


@pytest.mark.parametrize(
    "arguments",
    [
        "score light.pth clips",
        "extract-embeddings --model light.pth clips out.h5",
        "train-nnet --architecture aasist clips out.h5",
    ],
)
def test_missing_torch_gives_the_install_command(aasist_path, clips, monkeypatch, arguments):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install 'spoofkit[neural]'" in run_expecting_error(*arguments.split())
