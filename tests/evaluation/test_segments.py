"""The segment-level EER, and the files that it is computed from."""

import json
import os
import pickle
from collections import defaultdict
from pathlib import Path

import challenge_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.evaluation.segments import TimedValues, measure_segments

from support import run_command, run_expecting_error, write_lines

LABELS, SCORES = files.create_partial_spoofs(6)


def evaluate_segments(*arguments):
    return json.loads(run_command("eval-segments", "--json", *arguments).stdout)[0] | {"system": None}


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9))
def test_result_equals_that_of_pooling_unit_frames(seed, score_length, segment_length):
    rng = np.random.default_rng(seed)
    labels = {"a": np.ones(20), "b": np.repeat(rng.integers(0, 2, 9), 3) * 1.0, "c": np.zeros(11)}
    scores = {name: rng.normal(size=-(-len(labels[name]) // score_length)) for name in "cba"}
    segments = [
        (
            labels[name][start : start + segment_length].min(),
            np.repeat(scores[name], score_length)[start : start + segment_length].min(),
        )
        for name in labels
        for start in range(0, len(labels[name]), segment_length)
    ]
    flags, values = np.array(segments).T
    rates = [(np.mean(values[flags == 1] <= limit), np.mean(values[flags == 0] > limit)) for limit in sorted(values)]
    expected_eer = np.mean(min([(0, 1), *rates], key=lambda pair: abs(pair[0] - pair[1])))
    ranges = TimedValues.from_frames(labels, 0.01), TimedValues.from_frames(scores, 0.01 * score_length)
    result = measure_segments(*ranges, np.array([2, 1, 0]), 0.01 * segment_length, splits_ties=False)
    assert result.segment_counts == {"bonafide": flags.sum(), "spoof": (1 - flags).sum()}
    assert result.eer == pytest.approx(expected_eer)


def test_every_file_format_gives_the_same_result():
    np.save("dev_seglab_0.01.npy", defaultdict(list, LABELS))
    words = {"0": "spoof", "1": "bonafide"}
    label_rows = [
        (name, index / 100, words[flag]) for name, flags in LABELS.items() for index, flag in enumerate(flags)
    ]
    write_lines("labels", [(name, start, start + 0.01, word) for name, start, word in label_rows])
    write_lines(
        "rttm", [f"SPEAKER {name} 1 {start} 0.01 <NA> <NA> {word} <NA> <NA>" for name, start, word in label_rows]
    )
    score_rows = [
        (score, index / 50, (index + 1) / 50, name)
        for name, frames in SCORES.items()
        for index, score in enumerate(frames)
    ]
    write_lines("ranges.csv", ["Score,Start,End,File", *score_rows], ",")
    write_lines("vectors", [(f"audio/{name}.wav", "[", *frames, "]") for name, frames in SCORES.items()])
    write_lines("frames", [(name, score) for score, _, _, name in score_rows])
    files.write_score_tables("tables.pkl", LABELS, SCORES)
    for protocol in (3, 5):
        Path(f"dict{protocol}.pkl").write_bytes(pickle.dumps(SCORES, protocol))

    expected = evaluate_segments("--key=labels", "ranges.csv")
    assert 0 < expected["segment_eer"] < 0.5
    for key_name in ("rttm", "dev_seglab_0.01.npy"):
        assert evaluate_segments("--key", key_name, "ranges.csv") == expected
    for scores_name in ("vectors", "frames", "tables.pkl", "dict3.pkl", "dict5.pkl"):
        assert evaluate_segments("--key=labels", "--frame-shift=0.02", scores_name) == expected
    assert "check --frame-shift" in run_expecting_error("eval-segments", "--key=labels", "--frame-shift=0.01", "frames")
    assert "give --frame-shift" in run_expecting_error("eval-segments", "--key=labels", "frames")


def test_time_outside_a_timeline_has_the_neutral_or_the_recordings_llr():
    write_lines("labels", ["long 0 1 bonafide", "long 1 2 spoof", "short 0 1 spoof"])
    cells = [
        {"start": start, "end": start + 0.5, "log_likelihood_ratio": llr}
        for start, llr in ((0.5, 2), (1, -2), (1.5, 1))
    ]
    findings = [
        {"id": "long", "verdict": "fake", "log_likelihood_ratio": -9, "timeline": cells},
        {"id": "short", "verdict": "fake", "log_likelihood_ratio": -1, "timeline": []},
    ]
    write_lines("findings.json", [json.dumps(findings)])
    result = evaluate_segments("--key=labels", "--resolution=0.5", "findings.json")
    # The bona fide segments score 0 and 2, and the spoofed ones -2, 1, -1 and -1.
    assert (result["segment_eer"], result["segments"], result["unscored"]) == (0.125, {"bonafide": 2, "spoof": 4}, 0)
    write_lines("findings.json", [json.dumps(findings[:1])])
    assert "has no score for 1 of the 2" in run_expecting_error("eval-segments", "--key=labels", "findings.json")


def test_pickle_with_another_callable_is_refused():
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, ("created",)

    np.save("dev_seglab_0.01.npy", {"a": DirectoryCreator()})
    assert "mkdir" in run_expecting_error("eval-segments", "--key=dev_seglab_0.01.npy", "scores")
    assert not Path("created").exists()
