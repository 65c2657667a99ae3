"""Peak memory grows neither like a recording's samples nor like the square of the number of ids."""

import tracemalloc

import numpy as np
import pytest

from support import (
    evaluate_metrics,
    read_archive,
    run_command,
    synthesise_clip,
    write_archive,
    write_audio,
    write_lines,
)

FLOAT32_BYTES = 4
MAX_BYTES_PER_ID = 2000


def measure_peak_bytes(function, *arguments):
    """Return the result of `function(*arguments)`, and the peak of its Python and NumPy allocations."""
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "command",
    ["validate-data long.wav", "extract-feats long.wav out.h5", "add-noise --noise=white --snr=9 long.wav out"],
)
def test_long_recording_is_processed_in_blocks(command):
    samples = np.tile(synthesise_clip(), 900)
    peak_sizes = []
    for repetition_count in (1, 2):
        write_audio("long.wav", np.tile(samples, repetition_count))
        peak_sizes.append(measure_peak_bytes(run_command, *command.split(), "--nj=1")[1])
    assert peak_sizes[1] - peak_sizes[0] < FLOAT32_BYTES * len(samples) / 4  # the features themselves do grow


def test_trials_need_no_table_of_all_pairs():
    trial_count = 50000
    labels = ("target", "nontarget")
    write_lines("key", [(f"e{index}", f"t{index}", labels[index % 2]) for index in range(trial_count)])
    write_lines("scores", [(f"e{index}", f"t{index}", 2 - 4 * (index % 2)) for index in reversed(range(trial_count))])
    metrics, peak_bytes = measure_peak_bytes(evaluate_metrics, "--key=key", "scores")
    assert metrics["eer"] == 0
    assert peak_bytes < MAX_BYTES_PER_ID * trial_count


def test_archive_memory_is_linear_in_utterance_count():
    utterance_count = 20000
    write_archive("in.h5", {f"u{index:05}": [[index]] for index in range(utterance_count)})
    _, peak_bytes = measure_peak_bytes(run_command, "copy-feats", "in.h5", "out.h5")
    assert read_archive("out.h5")["u19999"].tolist() == [[19999]]
    assert peak_bytes < MAX_BYTES_PER_ID * utterance_count
