"""Helpers that many tests share."""

import csv
import functools
import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from spoofkit.cli import spoofkit
from spoofkit.dsp import synthesis
from spoofkit.features import create_frontend
from spoofkit.io.archive import create_archive, open_archive

from recipe_server import run_script

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SPOOFKIT_TEST_DATA", ROOT.parent / "shared/data")).resolve()
COMMAND = [sys.executable, "-m", "spoofkit"]
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no test data: set SPOOFKIT_TEST_DATA")


def run_command(*arguments, status=0, **options):
    """Run a command in this process, assert its exit `status`, and return click's result."""
    result = CliRunner().invoke(
        spoofkit, list(map(str, arguments)), catch_exceptions=False, prog_name="spoofkit", **options
    )
    assert result.exit_code == status, result.output
    return result


def run_expecting_error(*arguments, status=1):
    """Return the stderr of a command that must fail without changing the working directory."""
    before = snapshot_files()
    message = run_command(*arguments, status=status).stderr
    assert snapshot_files() == before
    return message


def snapshot_files():
    """Return the size and modification time of each file under the working directory."""
    paths = (path for path in Path().rglob("*") if path.suffix != ".pyc")  # importing a plug-in writes bytecode
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()}


def evaluate_metrics(*arguments):
    return json.loads(run_command("eval-metrics", "--json", *arguments).stdout)[0]


def synthesise_clip(seed=0, seconds=1.0):
    """Return synthetic speech at 16 kHz, quantised to 16 bits."""
    return synthesise_cached_clip(seed, seconds).copy()


@functools.cache
def synthesise_cached_clip(seed, seconds):
    rng = np.random.default_rng(seed)
    samples = synthesis.synthesise_speech(synthesis.Voice.sample_voice(rng), seconds, rng).samples
    return (np.rint(samples * 1500) / 32768).astype(np.float32)


def write_audio(path, samples, rate=16000, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return Path(path)


def write_lines(path, rows, separator=" "):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    lines = (row if isinstance(row, str) else separator.join(map(str, row)) for row in rows)
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return Path(path)


def write_archive(path, matrices, kind=None, **options):
    with create_archive(path, create_frontend(kind, **options).to_dict() if kind else None) as writer:
        for utterance_id, matrix in matrices.items():
            writer.add_matrix(utterance_id, np.asarray(matrix, np.float32))
    return Path(path)


def read_archive(path):
    with open_archive(path) as archive:
        return dict(archive)


def read_pairs(path):
    """Return each line's last column, keyed by the preceding columns."""
    return {key: value for key, _, value in (line.rpartition(" ") for line in Path(path).read_text().splitlines())}


def read_numbers(path):
    return {key: float(value) for key, value in read_pairs(path).items()}


def are_matrices_equal(expected, actual):
    return list(expected) == list(actual) and all(np.array_equal(expected[key], actual[key]) for key in expected)


def run_recipe(name, *arguments, status=0, in_process=True):
    """Run a recipe, with its commands in this process, or else through `spoofkit run` with a process for each."""
    arguments = list(map(str, arguments))
    if in_process:
        process = run_script(["bash", ROOT / "recipes" / name / "run.sh", *arguments])
    else:
        process = subprocess.run([*COMMAND, "run", name, *arguments], capture_output=True, text=True)
    assert process.returncode == status, process.stderr
    # A warning in a finalizer leaves the exit status 0.
    assert not re.search(r"\wWarning: ", process.stderr), process.stderr
    return process


def read_results(work_directory):
    with open(Path(work_directory, "results.tsv")) as file:
        return {tuple(row[:5]): row[5:] for row in list(csv.reader(file, delimiter="\t"))[1:]}


def create_seeded_weights(shapes):
    """Return weights of `shapes`, each seeded by its name and scaled to preserve activation variance."""
    weights = {}
    for name, shape in shapes.items():
        values = np.random.default_rng(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype(np.float32)
        is_scale = name.endswith(("running_var", "norm.weight"))
        weights[name] = np.array(
            1 + values / 2 if is_scale else values * np.float32(np.sqrt(3 / np.prod(shape[1:] or 30)))
        )
    return weights
