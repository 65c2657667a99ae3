"""Concurrent Python calls on one model or archive give the serial results."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spoofkit import load_model, open_archive

from support import ROOT, read_archive, run_command, synthesise_clip, write_lines

RELEASED_DIRECTORY = ROOT / "tests/released"
THREAD_COUNT = 4


def map_in_threads(function, items):
    """Return `function` of each item, computed in threads that switch as often as possible."""
    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(THREAD_COUNT) as executor:
            return list(executor.map(function, items))
    finally:
        sys.setswitchinterval(original_interval)


def assert_threaded_scores_equal_serial(model_path):
    clips = [synthesise_clip(seed, 1 + seed / 10) for seed in range(THREAD_COUNT)]
    model = load_model(model_path)
    actual = map_in_threads(lambda samples: model.score_samples(samples, 16000), clips * 3)
    serial_model = load_model(model_path)
    assert actual == [serial_model.score_samples(samples, 16000) for samples in clips] * 3


@pytest.mark.parametrize("model_name", ["0.1.0/gmm.h5", "0.1.0/svm.h5", "0.1.0/speakers.h5", "0.2.0/system.h5"])
def test_threads_share_a_model(model_name):
    if "system" in model_name:
        pytest.importorskip("torch")
    assert_threaded_scores_equal_serial(RELEASED_DIRECTORY / model_name)


def test_threads_share_an_ivector_extractor(clips):
    write_lines("enrolment", ["ann a", "bob b c"])
    run_command("enroll", RELEASED_DIRECTORY / "0.1.0/ivector.h5", "enrolment", "clips", "speakers.h5")
    assert_threaded_scores_equal_serial("speakers.h5")


def test_threads_share_an_archive(corpus):
    expected = read_archive(corpus / "lfcc.h5")
    utterance_ids = list(expected) * 3
    with open_archive(corpus / "lfcc.h5") as archive:
        matrices = map_in_threads(archive.__getitem__, utterance_ids)
    for utterance_id, matrix in zip(utterance_ids, matrices, strict=True):
        np.testing.assert_array_equal(matrix, expected[utterance_id])
