"""The metrics, intervals and paired tests of a benchmark."""

import numpy as np
import pytest

from spoofkit import DataError, compute_metrics, evaluate
from spoofkit.operations.benchmark_inputs import BenchmarkEntry
from spoofkit.operations.evaluate_benchmark import BenchmarkOptions, evaluate_benchmark
from spoofkit.reports.benchmark_tables import build_eer_table
from spoofkit.reports.tables import Cell, format_titled_table

from support import write_lines

OPTIONS = BenchmarkOptions(draw_count=200)
SEPARATIONS = {"weak": 1, "strong": 3}


def write_corpus(name, real_count=60, fake_count=90, offset=0):
    """Write a key and Gaussian scores for each system. Return the entries, the labels and the scores by system."""
    rng = np.random.default_rng(list(name.encode()))
    labels = np.array(["real"] * real_count + ["fake"] * fake_count)
    ids = [f"{name}-{index}" for index in range(len(labels))]
    write_lines(f"{name}.key", zip(ids, labels, strict=True))
    scores = {}
    for system_name, separation in SEPARATIONS.items():
        scores[system_name] = offset + separation * (labels == "real") + rng.normal(size=len(labels))
        write_lines(f"{name}.{system_name}", reversed(list(zip(ids, scores[system_name], strict=True))))
    entries = [BenchmarkEntry(system, name, "clean", f"{name}.key", f"{name}.{system}") for system in SEPARATIONS]
    return entries, labels, scores


def get_metrics(benchmark, system_name, set_name):
    return benchmark.results[system_name, set_name, "clean"].pooled


def test_one_corpus_equals_eval_metrics():
    entries, _, _ = write_corpus("a")
    expected = evaluate("a.strong", "a.key", bootstrap=200)
    actual = get_metrics(evaluate_benchmark(entries, OPTIONS), "strong", "a").to_dict()
    assert actual == {name: expected[name] for name in actual}


def test_mean_and_pooled_metrics_and_paired_tests():
    entries, labels, scores = write_corpus("a")
    other_entries, other_labels, other_scores = write_corpus("b", 300, 400, offset=3)
    duplicates = [entry._replace(system_name="duplicate") for entry in (entries[0], other_entries[0])]
    benchmark = evaluate_benchmark([*entries, *other_entries, *duplicates], OPTIONS)
    by_corpus = [compute_metrics(scores["strong"], labels), compute_metrics(other_scores["strong"], other_labels)]
    pooled = compute_metrics([*scores["strong"], *other_scores["strong"]], [*labels, *other_labels])
    for name in ("eer", "cllr"):
        expected_mean = np.mean([metrics[name] for metrics in by_corpus])
        assert get_metrics(benchmark, "strong", "mean").values[name] == pytest.approx(expected_mean)
        assert get_metrics(benchmark, "strong", "pooled").values[name] == pytest.approx(pooled[name])
    # The corpora are independent, so their variances add.
    widths = [np.ptp(get_metrics(benchmark, "weak", name).intervals["eer"]) for name in ("a", "b", "mean")]
    assert widths[2] == pytest.approx(np.hypot(*widths[:2]) / 2, rel=0.25)
    assert benchmark.results["strong", "mean", "clean"].comparison.tests["eer"].p_value < 0.02
    assert benchmark.results["duplicate", "pooled", "clean"].comparison.tests["eer"] == (0, (0, 0), 1)
    mean_cells = [row.cells[2] for row in build_eer_table(benchmark).rows]
    assert [(cell.marks, cell.is_best) for cell in mean_cells] == [("", False), ("*", True), ("", False)]


def test_corpus_of_fakes_is_evaluated_against_all_real_trials():
    entries, labels, scores = write_corpus("a")
    fake_entries, fake_labels, fake_scores = write_corpus("fakes", real_count=0, offset=1)
    benchmark = evaluate_benchmark([*entries, *fake_entries], OPTIONS)
    expected = compute_metrics([*scores["weak"][:60], *fake_scores["weak"]], [*labels[:60], *fake_labels])
    assert get_metrics(benchmark, "weak", "fakes").values["eer"] == expected["eer"]
    assert "one class (fakes)" in " ".join(build_eer_table(benchmark).notes)
    with pytest.raises(DataError, match="fakes: no trial is bonafide"):
        evaluate_benchmark(fake_entries, OPTIONS)


def test_system_that_lacks_a_corpus_has_no_mean():
    entries = [*write_corpus("a")[0], write_corpus("b")[0][0]]
    table = build_eer_table(evaluate_benchmark(entries, BenchmarkOptions([("weak", "b")], draw_count=0)))
    assert table.rows[1].cells[1:] == [Cell()] * 4
    assert [cell.marks for cell in table.rows[0].cells] == ["", *"\N{DAGGER}" * 4]


def test_trial_that_one_system_skipped_is_excluded_for_all():
    entries, labels, scores = write_corpus("a")
    write_lines("a.strong", [(f"a-{index}", scores["strong"][index]) for index in range(1, len(labels))])
    with pytest.raises(DataError, match="has no score for 1 of"):
        evaluate_benchmark(entries, OPTIONS)
    write_lines("a.strong.skipped", ["a-0\tunreadable"])
    benchmark = evaluate_benchmark(entries, OPTIONS)
    assert get_metrics(benchmark, "weak", "a").values == compute_metrics(scores["weak"][1:], labels[1:])
    assert benchmark.results["weak", "a", "clean"].skipped_count == 1


def test_probabilities_have_no_cllr_and_inverted_scores_are_reported(caplog):
    entries, _, scores = write_corpus("a")
    write_lines("a.strong", [(f"a-{index}", 1 / (1 + np.exp(score))) for index, score in enumerate(scores["strong"])])
    assert get_metrics(evaluate_benchmark(entries, OPTIONS), "strong", "a").values["cllr"] is None
    assert "strong: the EER is 9" in caplog.text


def test_ambiguous_entries_are_errors():
    entries, _, _ = write_corpus("a")
    for extra_entry, expected in [
        (entries[0], "given 2 times"),
        (entries[0]._replace(corpus_name="mean"), "summary column"),
        (entries[0]._replace(corpus_name="b"), "occur in b and in another corpus"),
        (entries[0]._replace(system_name="c", key_path="other.key"), "has the keys"),
    ]:
        with pytest.raises(DataError, match=expected):
            evaluate_benchmark([*entries, extra_entry], OPTIONS)
    with pytest.raises(DataError, match="no scores of a system typo"):
        evaluate_benchmark(entries, BenchmarkOptions([("typo", "a")]))


def test_many_corpora_are_displayed_as_rows(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    entries = [entry for index in range(9) for entry in write_corpus(f"c{index}", 10, 10)[0]]
    lines = format_titled_table(build_eer_table(evaluate_benchmark(entries, OPTIONS))).splitlines()
    assert lines[1].split() == list(SEPARATIONS)
    assert [line.split()[0] for line in lines[10:14]] == ["c8", "mean", "pooled", "pooled"]
    assert max(map(len, lines)) <= 100
