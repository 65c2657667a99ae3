import fcntl
import gc
import os
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from spoofkit.allocator import enlarge_allocator_thresholds
from spoofkit.dsp import synthesis

from support import run_command, synthesise_clip, write_audio

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
threadpool_limits(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for torch, which is imported later
# For subprocesses, the equivalent of `filterwarnings` in pyproject.toml.
os.environ["PYTHONWARNINGS"] = "error"
# Commands run in this process, so it gets the memory settings of `cli.process.run_program`.
enlarge_allocator_thresholds()
gc.set_threshold(200_000, 50)

SLOW_TEST_PATHS = ("tests/runtime/test_dask.py", "tests/recipes/", "tests/neural/", "tests/runtime/test_faults.py")


def pytest_collection_modifyitems(items):
    """Schedule the slow files first, so that no worker is left running one at the end."""

    def get_priority(item):
        matches = [index for index, path in enumerate(SLOW_TEST_PATHS) if item.nodeid.startswith(path)]
        return min(matches, default=len(SLOW_TEST_PATHS))

    items.sort(key=get_priority)


def create_shared_directory(tmp_path_factory, name, write_files):
    """Return the directory `name`, for which only the first xdist worker calls `write_files(directory)`."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent
    directory = root / name
    with open(root / f"{name}.lock", "w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        if not directory.exists():
            directory.mkdir()
            try:
                write_files(directory)
            except BaseException:
                shutil.rmtree(directory)
                raise
    return directory


@pytest.fixture(autouse=True)
def isolate_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPOOFKIT_ALLOW_PIPES", raising=False)
    monkeypatch.delenv("SPOOFKIT_PLUGINS", raising=False)


@pytest.fixture
def clips():
    """The directory `clips`, with a, b and c."""
    return {name: write_audio(f"clips/{name}.wav", synthesise_clip(seed)) for seed, name in enumerate("abc")}


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A synthetic corpus in `LA`, its data directories in `data`, and a trained `lfcc.h5` and `gmm.h5`."""
    return create_shared_directory(tmp_path_factory, "corpus", write_corpus)


def write_corpus(directory):
    run_command("synthesize-corpus", "--speakers", 5, "--clips", 6, directory / "LA")
    run_command("prepare-data", "asvspoof2019_la", directory / "LA", directory / "data")
    run_command("extract-feats", "--type", "lfcc", directory / "data/train", directory / "lfcc.h5")
    run_command(
        "train-gmm", "--components", 8, "--key", directory / "data/train", directory / "lfcc.h5", directory / "gmm.h5"
    )


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Synthetic speakers with four sentences each, laid out as TIMIT: ten in TRAIN and five in TEST."""
    return create_shared_directory(tmp_path_factory, "voices", write_voices)


def write_voices(directory):
    rng = np.random.default_rng(0)
    for number in range(15):
        voice = synthesis.Voice.sample_voice(rng)
        speaker_directory = directory / ("TRAIN" if number < 10 else "TEST") / f"DR1/MAB{number}"
        for sentence in ("SA1", "SA2", "SI640", "SX10"):
            write_audio(
                speaker_directory / f"{sentence}.WAV",
                0.04 * synthesis.synthesise_speech(voice, 1.2, rng).samples,
                format="NIST",
            )
