"""The functions of the Python API give the results of the commands."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import spoofkit

from support import (
    DATA,
    ROOT,
    are_matrices_equal,
    needs_data,
    read_archive,
    read_numbers,
    read_pairs,
    run_command,
    write_lines,
)

NETWORK_PLUGIN = """
from torch import nn
import spoofkit

class TinySpec(spoofkit.ClassifierSpec):
    name = "tiny"
    labels = ("spoof", "bonafide")

    def create_module(self, architecture):
        return nn.Sequential(nn.AdaptiveMaxPool1d(4), nn.Linear(4, 2))
"""


def test_extract_train_and_score_equal_the_commands(corpus):
    train = corpus / "data/train"
    spoofkit.extract_features("lfcc", train, "lfcc.h5")
    assert are_matrices_equal(read_archive(corpus / "lfcc.h5"), read_archive("lfcc.h5"))
    spoofkit.train_gmm("lfcc.h5", "gmm.h5", key=read_pairs(train / "utt2label"), components=8)
    run_command("score", "--nj=1", corpus / "gmm.h5", "lfcc.h5", "expected.txt")
    assert spoofkit.score_recordings("gmm.h5", "lfcc.h5") == read_numbers("expected.txt")


def test_calibrate_and_check_equal_the_commands(corpus, clips):
    spoofkit.calibrate_system(corpus / "gmm.h5", corpus / "data/dev", "system.h5", most=5, about="five of each")
    expected = json.loads(run_command("check", "--nj=1", "--json", "system.h5", clips["a"]).stdout)
    assert json.loads(json.dumps(spoofkit.check_recordings(clips["a"], "system.h5"))) == expected
    assert "five of each" in json.dumps(expected)
    findings = spoofkit.check_recordings([clips["a"], "missing.wav"], "system.h5", skip_bad=True)
    assert findings[1]["verdict"] == "unreadable"


@pytest.mark.parametrize(("train_model", "options"), [("train_backend", {}), ("train_svm", {"cost": 1})])
def test_training_on_vectors_from_memory(train_model, options):
    labels = {f"u{index}": "real" if index % 2 else "fake" for index in range(20)}
    rng = np.random.default_rng(0)
    reused_buffer = np.empty(3, np.float32)

    def generate_vectors():
        for name, label in labels.items():
            reused_buffer[:] = rng.normal(5 * (label == "real"), size=3)
            yield name, reused_buffer

    spoofkit.write_archive("vectors.h5", generate_vectors())
    getattr(spoofkit, train_model)("vectors.h5", "model.h5", key=labels, **options)
    assert spoofkit.evaluate(spoofkit.score_recordings("model.h5", "vectors.h5"), labels)["eer"] == 0


def test_model_of_an_archive_with_a_frontend_scores_audio(clips):
    frontend = spoofkit.frontend("lfcc", num_ceps=5)
    matrices = {name: frontend(spoofkit.read_audio(path)) for name, path in clips.items()}
    spoofkit.write_archive("lfcc.h5", matrices, frontend)
    spoofkit.train_gmm("lfcc.h5", "gmm.h5", key={"a": "real", "b": "fake", "c": "fake"}, components=2)
    assert spoofkit.score_recordings("gmm.h5", "clips") == spoofkit.score_recordings("gmm.h5", "lfcc.h5")


def test_train_nnet_equals_the_command(clips):
    Path("tiny.py").write_text(NETWORK_PLUGIN)
    key = {"a": "real", "b": "fake", "c": "fake"}
    options = ["--architecture=tiny", "--epochs=2", "--seconds=0.5", "--through=clip", "--through-probability=1"]
    run_command(
        "train-nnet", "--plugin=tiny.py", "--nj=1", "--key", write_lines("key", key.items()), *options, "clips", "a.h5"
    )
    with mock.patch.dict(os.environ):
        spoofkit.add_plugin("tiny.py")
        spoofkit.train_nnet(
            "clips", "b.h5", architecture="tiny", key=key, epochs=2, seconds=0.5, through="clip", through_probability=1
        )
        assert spoofkit.score_recordings("b.h5", "clips") == spoofkit.score_recordings("a.h5", "clips")
        spoofkit.extract_embeddings("b.h5", "clips", "embeddings.h5")
    assert list(read_archive("embeddings.h5")) == list(clips)


@needs_data
def test_built_in_systems_are_the_defaults_of_check_and_compare(monkeypatch):
    monkeypatch.setenv("SPOOFKIT_MIRROR", (DATA / "ge2e").as_uri())
    monkeypatch.setenv("SPOOFKIT_CACHE", os.path.abspath("cache"))
    known, questioned = (DATA / f"speech/eval/2277-bona-0{index}.flac" for index in range(2))
    expected = json.loads(run_command("check", "--nj=1", "--json", "general", known).stdout)
    assert json.loads(json.dumps(spoofkit.check_recordings(known))) == expected
    expected = json.loads(run_command("compare", "--nj=1", "--json", "--known-time=0-2.5", known, questioned).stdout)
    assert json.loads(json.dumps(spoofkit.compare_recordings(known, questioned, known_time="0-2.5"))) == expected


def test_invalid_arguments_write_nothing(corpus):
    with pytest.raises(spoofkit.DataError, match=r"a: has shape \(1, 2, 3\)"):
        spoofkit.write_archive("out.h5", {"a": np.ones((1, 2, 3))})
    with pytest.raises(spoofkit.DataError, match="components is 0"):
        spoofkit.train_gmm(corpus / "lfcc.h5", "out.h5", components=0)
    with pytest.raises(TypeError, match="'jobs'"):
        spoofkit.extract_features("lfcc", corpus / "data/dev", "out.h5", jobs=2)
    with pytest.raises(spoofkit.DataError, match="no such plug-in file"):
        spoofkit.add_plugin("missing.py")
    assert spoofkit.frontend("lfcc").name == "lfcc"
    assert not list(Path().iterdir())


def test_type_checkers_see_every_exported_name():
    tree = ast.parse((ROOT / "spoofkit/__init__.py").read_text())
    (block,) = (node.body for node in tree.body if isinstance(node, ast.If))
    namespace = {}
    exec(compile(ast.Module(block, []), "__init__.py", "exec"), namespace)
    assert [name for name in spoofkit.__all__ if namespace.get(name) is not getattr(spoofkit, name)] == []


def test_import_loads_no_library():
    code = "import spoofkit, sys; print({'numpy', 'click'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
