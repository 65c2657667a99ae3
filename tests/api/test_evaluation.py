"""`evaluate` and `compute_paired_test` on values in memory."""

import json

import numpy as np
import pytest

from spoofkit import DataError, compute_paired_test, evaluate

from support import run_command, write_lines

IDS = [f"clip {index:02}" for index in range(80)]
LABELS = ["bonafide", "spoof"] * 40
SPEAKERS = [f"s{index // 4}" for index in range(80)]
ATTACKS = ["-", "A1", "-", "A2"] * 20
NOISE = np.random.default_rng(0).normal(size=(2, 80))
BASELINE, SCORES = NOISE + np.outer([0.3, 3], np.equal(LABELS, "bonafide"))


def key_by_id(values):
    return dict(zip(IDS, values, strict=True))


def select_metrics(result):
    return {name: value for name, value in result.items() if name not in ("system", "scores")}


@pytest.fixture
def command_results():
    write_lines("key", [("utt", "label", "speaker", "attack"), *zip(IDS, LABELS, SPEAKERS, ATTACKS, strict=True)], "\t")
    paths = [write_lines(name, key_by_id(values).items(), "\t") for name, values in (("a", BASELINE), ("b", SCORES))]
    return json.loads(run_command("eval-metrics", "--json", "--key=key", "--bootstrap=100", *paths).stdout)


def test_arrays_and_dicts_give_the_result_of_files(command_results):
    expected = select_metrics(command_results[0])
    assert expected["bootstrap"]["over"] == "speakers"
    columns = {"speaker": SPEAKERS, "attack": ATTACKS}
    assert select_metrics(evaluate(BASELINE, LABELS, columns=columns, bootstrap=100)) == expected
    reversed_scores = dict(reversed(key_by_id(BASELINE).items()))
    columns = {name: key_by_id(values) for name, values in columns.items()}
    assert select_metrics(evaluate(reversed_scores, key_by_id(LABELS), columns=columns, bootstrap=100)) == expected
    assert select_metrics(evaluate(reversed_scores, "key", bootstrap=100)) == expected


def test_paired_test_equals_that_of_the_command(command_results):
    tests = compute_paired_test(SCORES, BASELINE, LABELS, columns={"speaker": SPEAKERS}, bootstrap=100)
    assert tests == command_results[1]["comparison"]["metrics"]
    assert tests["eer"]["interval"][1] < 0


@pytest.mark.parametrize("convert_label", [int, bool])
def test_numeric_labels_need_positive_label(convert_label):
    is_spoof = [convert_label(label == "spoof") for label in LABELS]
    with pytest.raises(DataError, match="positive-label"):
        evaluate(SCORES, is_spoof)
    assert evaluate(SCORES, is_spoof, positive_label=convert_label(0))["eer"] == evaluate(SCORES, LABELS)["eer"]


def test_verification_trials():
    scores = {("a", "x"): 2, ("a", "y"): 1, ("b", "x"): 0, ("b", "y"): 3}
    labels = dict(zip(scores, ["target", "nontarget", "nontarget", "target"], strict=True))
    for result in (evaluate(scores, labels), evaluate(list(scores.values()), list(labels.values()))):
        assert (result["task"], result["eer"]) == ("verification", 0)


@pytest.mark.parametrize(
    ("scores", "key", "expected"),
    [
        (SCORES[1:], LABELS, r"scores \(79,\), key \(80,\)"),
        (NOISE.T, LABELS, r"scores \(80, 2\)"),
        (SCORES, key_by_id(LABELS), "scores is an array, which has no ids"),
        ({"a": 1.0}, {"a": "real", "b": "fake"}, "^scores: has no score for 1 of the 2 in key: b"),
        ({"a": 1.0, "b": np.nan}, {"a": "real", "b": "fake"}, "NaN or infinity in 1 score: b"),
        ({"a": 1.0, "b": None}, {"a": "real", "b": "fake"}, r"^scores\['b'\] is None"),
    ],
)
def test_errors_name_the_argument(scores, key, expected):
    with pytest.raises(DataError, match=expected):
        evaluate(scores, key)
