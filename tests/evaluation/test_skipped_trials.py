"""Scores from `--skip-bad` are evaluated against the complete key, and the skipped trials are counted."""

from pathlib import Path

import pytest

from spoofkit import compute_metrics

from support import evaluate_metrics, read_numbers, read_results, run_command, run_expecting_error, write_lines

LABELS = {"a": "real", "b": "real", "c": "real", "d": "fake", "e": "fake", "f": "fake"}
SCORES = {"a": 3, "b": -1, "c": 2, "d": 1, "e": -2, "f": -3}


def write_scores(path, skipped_ids):
    write_lines(path, [row for row in SCORES.items() if row[0] not in skipped_ids])
    write_lines(f"{path}.skipped", [(utterance_id, "truncated file") for utterance_id in skipped_ids], "\t")


@pytest.fixture(autouse=True)
def key_path():
    return write_lines("key", LABELS.items())


@pytest.mark.parametrize("key_suffix", ["", ".flac"])
def test_metrics_cover_scored_trials_and_count_skipped_ones(key_suffix):
    write_lines("key", [(utterance_id + key_suffix, label) for utterance_id, label in LABELS.items()])
    write_scores("scores", ["c", "f", "not-in-key"])
    result = evaluate_metrics("--key=key", "scores")
    assert result["cllr"] == compute_metrics([3, -1, 1, -2], ["real", "real", "fake", "fake"])["cllr"]
    assert result["trials"] == {"bonafide": 2, "spoof": 2}
    assert result["skipped"] == 2
    assert result["skipped_by_label"] == {"bonafide": 1, "spoof": 1}


def test_count_reaches_tables_and_page_through_saved_json():
    write_scores("scores", ["c", "f"])
    header, row = run_command("eval-metrics", "--key=key", "scores").stdout.splitlines()
    assert (header.split()[-1], row.split()[-1]) == ("skipped", "2")
    run_command("eval-metrics", "--key=key", "--save=result.json", "scores")
    summary = run_command("report", "--nj=1", "--table=results.tsv", "result.json", "report.html").stdout
    assert summary.split()[-1] == "2"
    assert read_results(".")["scores", "test", "clean", "all", "skipped"][0] == "2"
    assert "exclude 2 trials" in Path("report.html").read_text()


@pytest.mark.parametrize("listed_ids", [["c"], ["unrelated"]])
def test_missing_score_that_was_not_skipped_is_an_error(listed_ids):
    write_scores("scores", ["c", "f"])
    write_lines("scores.skipped", [(utterance_id, "truncated file") for utterance_id in listed_ids], "\t")
    assert "has no score" in run_expecting_error("eval-metrics", "--key=key", "scores")


def test_stale_skip_list_removes_no_scored_trial():
    write_scores("scores", ["c"])
    write_lines("scores", SCORES.items())
    assert evaluate_metrics("--key=key", "scores")["trials"] == {"bonafide": 3, "spoof": 3}


def test_skipping_every_trial_of_one_class_is_an_error():
    write_scores("scores", ["d", "e", "f"])
    assert "every spoof trial" in run_expecting_error("eval-metrics", "--key=key", "scores")


def test_skipped_utterance_removes_all_its_trials():
    write_lines("trials", ["s a target", "t a nontarget", "s b nontarget", "t b target", "s c spoof", "t d spoof"])
    write_lines("asv", ["s a 3", "t a -3", "s c 1", "t d 0"])
    write_lines("asv.skipped", ["b\ttruncated file"])
    write_scores("cm", ["d"])
    result = evaluate_metrics("--key=trials", "--cm-scores=cm", "asv")
    assert result["skipped_by_label"] == {"target": 1, "nontarget": 1, "spoof": 1}


@pytest.mark.parametrize("method", ["sum", "logistic"])
def test_fusion_passes_on_skips_of_every_input(method):
    write_scores("first", ["c"])
    write_scores("second", ["f"])
    run_command("fuse", "--method", method, "--key=key", "first", "second", "fused")
    assert list(read_numbers("fused")) == ["a", "b", "d", "e"]
    assert evaluate_metrics("--key=key", "fused")["skipped"] == 2
    write_lines("complete", SCORES.items())
    run_command("fuse", "--weights=1", "complete", "fused")
    assert not Path("fused.skipped").exists()
