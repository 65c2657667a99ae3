"""Keys with several Boolean columns, and lists with a spreadsheet's summary row."""

import pytest

from support import evaluate_metrics, run_expecting_error, write_lines

SCORES = [3.1, 2.2, 1.3, -0.4, 0.5, -1.6, -2.7, -3.8]  # One trial per class is on the wrong side of 0.
EXPECTED_EER = 0.25
LABEL_WORDS = ("spoof", "bonafide")


@pytest.fixture(autouse=True)
def write_score_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_list("scores", None, "u{index} {score}")


def write_list(path, header, row_template, footer=None):
    lines = [header] if header else []
    for index, score in enumerate(SCORES):
        truth = int(index < len(SCORES) // 2)
        decision = int(score > 0)
        cells = {"truth": truth, "inverse": 1 - truth, "decision": decision, "parity": index % 2}
        words = {"truth_word": LABEL_WORDS[truth], "decision_word": LABEL_WORDS[decision]}
        lines.append(row_template.format(index=index, score=score, **cells, **words))
    write_lines(path, [*lines, footer] if footer else lines)


@pytest.mark.parametrize("options", [(), ("--positive-label", "1")])
@pytest.mark.parametrize(
    ("header", "row_template", "expected_columns"),
    [
        (None, "u{index} {decision} {truth}", "2 and 3"),
        ("utt,first,second", "u{index},{decision},{truth}", "2 (`first`) and 3 (`second`)"),
        ("utt,label,target", "u{index},{decision},{truth}", "2 (`label`) and 3 (`target`)"),
        ("utt,label,label", "u{index},{decision},{truth}", "2 (`label`) and 3 (`label`)"),
        ("utt,label,is_real", "u{index},{decision},{truth}", "2 (`label`) and 3 (`is_real`)"),
        ("utt,label,ground_truth", "u{index},{decision_word},{truth}", "2 (`label`) and 3 (`ground_truth`)"),
    ],
)
def test_contradictory_boolean_columns_require_label_column(header, row_template, expected_columns, options):
    write_list("key", header, row_template)
    message = run_expecting_error("eval-metrics", *options, "--key", "key", "scores")
    assert expected_columns in message
    assert "--label-column" in message
    result = evaluate_metrics("--label-column", 3, "--positive-label", 1, "--key", "key", "scores")
    assert result["eer"] == EXPECTED_EER


@pytest.mark.parametrize(
    ("header", "row_template"),
    [
        ("utt,label,is_fake", "u{index},{truth},{inverse}"),
        ("utt,label,target", "u{index},{truth_word},{inverse}"),
        ("utt,is_female,is_fake", "u{index},{parity},{inverse}"),
        ("evaluation-file-id,y", "u{index},{truth_word}"),
        ("sample_id,y", "u{index},{truth_word}"),
    ],
)
def test_consistent_or_unrelated_columns_are_accepted(header, row_template):
    write_list("key", header, row_template)
    assert evaluate_metrics("--key", "key", "scores")["eer"] == EXPECTED_EER


def test_positive_label_matches_float_spelling():
    write_list("key", "utt,label", "u{index},{inverse}.0")
    assert evaluate_metrics("--positive-label", 0, "--key", "key", "scores")["eer"] == EXPECTED_EER


@pytest.mark.parametrize("footer", ["Total,,-1.4", "mean,,-0.175", ",Average:,-0.175", "Count,8"])
def test_summary_row_is_ignored(footer):
    write_list("table.csv", "utt,label,score", "u{index},{truth_word},{score}", footer)
    assert evaluate_metrics("table.csv")["eer"] == EXPECTED_EER


def test_incomplete_trial_is_not_a_summary_row():
    write_list("table.csv", "utt,label,score", "u{index},{truth_word},{score}", "total,spoof,")
    assert "line 10: the score cell is empty" in run_expecting_error("eval-metrics", "table.csv")


def test_empty_label_column_is_named():
    write_list("key", "utt,speaker,label", "u{index},s{parity},")
    assert "column 3 (`label`) has no values" in run_expecting_error("eval-metrics", "--key", "key", "scores")


def test_decimal_ids_after_speaker_column_are_ids():
    write_list("key", None, "s{parity} 12.{index} {truth_word}")
    write_list("scores", None, "12.{index} {score}")
    assert evaluate_metrics("--key", "key", "scores")["eer"] == EXPECTED_EER
