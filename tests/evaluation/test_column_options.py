"""`--label-column`, `--score-column` and `--positive-label` resolve ambiguous lists in every command that has them."""

import pytest

from spoofkit import evaluate

from support import evaluate_metrics, read_numbers, run_command, run_expecting_error, write_lines

OPTIONS = ("--key=key.csv", "--label-column=second", "--positive-label=0", "--score-column=3")


@pytest.fixture(autouse=True)
def ambiguous_lists():
    """Write lists that give an EER of 0 only with the key's last column, 0 as bona fide, and the last score column."""
    write_lines("key.csv", ["utt,first,second", "a,1,0", "b,0,0", "c,1,1", "d,0,1"])
    write_lines("scores", ["a -2.5 4.5", "b -1.5 3.5", "c 1.5 -3.5", "d 2.5 -4.5"])


def test_ambiguous_lists_are_an_error_without_options():
    assert "--label-column" in run_expecting_error("eval-metrics", "--key=key.csv", "--positive-label=0", "scores")
    assert "--score-column" in run_expecting_error("eval-metrics", *OPTIONS[:-1], "scores")


def test_options_and_keywords_select_same_columns():
    result = evaluate_metrics(*OPTIONS, "scores")
    assert result["eer"] == 0
    assert evaluate("scores", "key.csv", label_column=3, positive_label=0, score_column=3) == result


def test_options_apply_to_score_file_without_key():
    write_lines("table.csv", ["utt,label,cosine,plda", "a,1,-0.5,4.5", "b,0,0.5,-4.5"])
    assert evaluate_metrics("--positive-label=1", "--score-column=plda", "table.csv")["eer"] == 0


def test_report_accepts_options():
    summary = run_command("report", "--nj=1", "--bootstrap=0", *OPTIONS, "scores", "report.html").stdout
    assert summary.splitlines()[1].split()[3] == "0.00"


def test_fuse_accepts_options():
    run_command("fuse", *OPTIONS, "scores", "fused")
    llrs = read_numbers("fused")
    assert llrs["a"] > llrs["b"] > 0 > llrs["c"] > llrs["d"]
