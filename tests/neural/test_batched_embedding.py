"""The path that a GPU takes, run on the CPU: overlapping reading with the network, and resuming."""

from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from spoofkit.extraction import batched_embedding
from spoofkit.extraction.recording_source import UtteranceResult
from spoofkit.neural.modules.ssl import SelfSupervisedModel
from spoofkit.runtime.resume_cache import ResumeCache

from support import are_matrices_equal, read_archive, run_command, synthesise_clip, write_audio


@pytest.fixture(autouse=True)
def set_window_size(monkeypatch):
    monkeypatch.setattr(batched_embedding, "MAX_WINDOW_UTTERANCES", 1)


def test_next_input_is_read_while_the_network_runs():
    second_input_read = Event()

    def iterate_inputs():
        yield UtteranceResult("a", np.zeros((1, 1)), None)
        second_input_read.set()
        yield UtteranceResult("b", np.ones((1, 1)), None)

    def compute_embeddings(utterances):
        assert second_input_read.wait(timeout=60)
        return np.concatenate(utterances) + 1

    embedder = SimpleNamespace(compute_embeddings=compute_embeddings)
    results = batched_embedding.embed_inputs(embedder, iterate_inputs(), ResumeCache(), None)
    assert [(result.id, result.value.item()) for result in results] == [("a", 1), ("b", 2)]


def test_rerun_computes_only_unfinished_and_changed_windows(save_ssl_model, clips, monkeypatch):
    save_ssl_model()
    arguments = ("extract-embeddings", "--model=model", "--batch-size=2", "--nj=1", "clips")
    compute_embeddings = SelfSupervisedModel.compute_embeddings
    calls = []

    def interrupt_third_call(*call_arguments):
        calls.append(call_arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return compute_embeddings(*call_arguments)

    monkeypatch.setattr(SelfSupervisedModel, "compute_embeddings", interrupt_third_call)
    run_command(*arguments, "resumed.h5", status=1)
    write_audio(clips["a"], synthesise_clip(7))
    assert "resuming" in run_command(*arguments, "resumed.h5").stderr
    assert len(calls) == 5  # The rerun took a, which changed, and c.
    run_command(*arguments, "expected.h5")
    assert are_matrices_equal(read_archive("expected.h5"), read_archive("resumed.h5"))
