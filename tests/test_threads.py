"""Threads for one long input."""

import threading
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

from spoofkit.errors import DataError
from spoofkit.io.trials import read_scores
from spoofkit.threads import map_in_threads, use_threads

from support import read_archive, run_command, synthesise_clip, write_audio


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("item_count", [0, 1, 2, 50])
def test_results_are_in_order(thread_count, item_count):
    with use_threads(thread_count):
        assert list(map_in_threads(str, range(item_count))) == list(map(str, range(item_count)))


def test_later_items_run_concurrently_with_the_callers_error_state():
    barrier = threading.Barrier(3, timeout=60)

    def describe_call(index):
        if index:
            barrier.wait()
        return threading.current_thread() is threading.main_thread(), np.geterr()["over"]

    with use_threads(3), np.errstate(over="ignore"):
        assert list(map_in_threads(describe_call, range(4))) == [(True, "ignore")] + 3 * [(False, "ignore")]


def test_items_are_read_a_bounded_number_ahead():
    items = count()
    with use_threads(2):
        assert list(islice(map_in_threads(abs, items), 5)) == [0, 1, 2, 3, 4]
    assert next(items) <= 10


def test_an_error_of_the_input_follows_the_earlier_results():
    def read_items():
        yield from range(3)
        raise DataError("unreadable")

    results = []
    with use_threads(4), pytest.raises(DataError, match="unreadable"):
        results.extend(map_in_threads(str, read_items()))
    assert results == ["0", "1", "2"]


def test_an_error_in_a_late_block_of_a_list_names_its_line():
    lines = [f"utterance{index:07} {index}.5\n" for index in range(200_000)]
    lines[170_000] = "\n"
    Path("scores").write_text("".join(lines))
    with use_threads(3):
        assert read_scores("scores").scores["score"].tolist() == [i + 0.5 for i in range(200_000) if i != 170_000]
        Path("scores").write_text("".join(lines) + "last n/a\n")
        with pytest.raises(DataError, match="line 200001"):
            read_scores("scores")


def test_one_long_recording_gives_the_same_results_with_threads():
    write_audio("long.wav", np.tile(synthesise_clip(0, 7), 30))
    for worker_count in (1, 3):
        options = (f"--nj={worker_count}", "long.wav")
        run_command("apply-channel", "--through=4khz+noise:snr=5", *options, f"copy{worker_count}")
        run_command("extract-feats", "--type=mfcc", "--vad=true", *options, f"features{worker_count}.h5")
    assert Path("copy1/wav/long.wav").read_bytes() == Path("copy3/wav/long.wav").read_bytes()
    assert np.array_equal(read_archive("features1.h5")["long"], read_archive("features3.h5")["long"])
