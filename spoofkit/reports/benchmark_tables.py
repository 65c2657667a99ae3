"""The tables of a benchmark. Each has a row per system."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spoofkit.errors import format_count
from spoofkit.evaluation.benchmark import MEAN_SET, POOLED_SET, Benchmark, TrainingOverlap
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import PairedTest
from spoofkit.reports.metric_tables import (
    TEST_HEADINGS,
    build_metric_cell,
    build_test_cells,
    describe_bootstrap,
    is_significant,
)
from spoofkit.reports.tables import Cell, Row, Table

_SIGNIFICANCE_MARK = "*"
_TRAINING_MARK = "\N{DAGGER}"
_SPEAKER_MARK = "\N{DOUBLE DAGGER}"
_TESTED_METRICS = ("eer", "cllr")


class _Column(NamedTuple):
    heading: str
    set_name: str
    condition_name: str
    metric_name: str = "eer"


def build_eer_table(benchmark: Benchmark) -> Table:
    """Return the EER on each set under the first condition, and the Cllr of all trials."""
    condition_name = benchmark.condition_names[0]
    columns = [_Column(set_name, set_name, condition_name) for set_name in benchmark.set_names]
    cllr_heading = "pooled Cllr" if benchmark.has_several_corpora else "Cllr"
    columns.append(_Column(cllr_heading, benchmark.set_names[-1], condition_name, "cllr"))
    return _build_table(benchmark, f"EER (%) by corpus, and {cllr_heading}; condition: {condition_name}", columns)


def build_cllr_table(benchmark: Benchmark) -> Table:
    """Return the Cllr on each set under the first condition."""
    condition_name = benchmark.condition_names[0]
    columns = [_Column(set_name, set_name, condition_name, "cllr") for set_name in benchmark.set_names]
    return _build_table(benchmark, f"Cllr by corpus; condition: {condition_name}", columns)


def build_robustness_table(benchmark: Benchmark) -> Table:
    """Return the mean EER of the corpora under each condition."""
    set_name = benchmark.summary_set_name
    columns = [_Column(condition_name, set_name, condition_name) for condition_name in benchmark.condition_names]
    subject = "mean of the corpora" if benchmark.has_several_corpora else set_name
    return _build_table(benchmark, f"EER (%) by condition; {subject}", columns)


def build_test_table(benchmark: Benchmark) -> Table:
    """Return a row for each paired test of the EER and the Cllr."""
    rows = [
        Row((result.system_name, *result.section, METRICS[name].heading), build_test_cells(name, test))
        for result in benchmark.results.values()
        if result.comparison
        for name, test in result.comparison.tests.items()
        if name in _TESTED_METRICS
    ]
    title = f"Paired bootstrap tests against {benchmark.system_names[0]}"
    notes = ["The p-values are two-sided, and are not corrected for multiple comparisons."]
    return Table(title, ("system", "set", "condition", "metric"), TEST_HEADINGS, rows, notes)


def _build_table(benchmark: Benchmark, title: str, columns: Sequence[_Column]) -> Table:
    rows = [
        Row([system_name], [_build_cell(benchmark, system_name, column) for column in columns])
        for system_name in benchmark.system_names
    ]
    marks = {mark for row in rows for cell in row.cells for mark in cell.marks}
    notes = list(_list_notes(benchmark, columns, marks))
    return Table(title, ["system"], [column.heading for column in columns], rows, notes, is_transposable=True)


def _build_cell(benchmark: Benchmark, system_name: str, column: _Column) -> Cell:
    results = benchmark.select_results(column.set_name, column.condition_name)
    if system_name not in results:
        return Cell()
    result = results[system_name]
    cell = build_metric_cell(result.pooled, column.metric_name, [other.pooled for other in results.values()])
    test: PairedTest | None = result.comparison.tests.get(column.metric_name) if result.comparison else None
    significance_mark = _SIGNIFICANCE_MARK if test and is_significant(test) else ""
    return cell._replace(marks=significance_mark + _get_overlap_mark(benchmark, system_name, column.set_name))


def _get_overlap_mark(benchmark: Benchmark, system_name: str, set_name: str) -> str:
    corpus_names = benchmark.corpus_names if set_name in (MEAN_SET, POOLED_SET) else [set_name]
    overlaps = [benchmark.overlaps.get((system_name, name), TrainingOverlap()) for name in corpus_names]
    if any(overlap.recording_count or overlap.is_declared for overlap in overlaps):
        return _TRAINING_MARK
    return _SPEAKER_MARK if any(overlap.speaker_count for overlap in overlaps) else ""


def _list_notes(benchmark: Benchmark, columns: Sequence[_Column], marks: set[str]) -> Iterator[str]:
    results = [
        result
        for column in columns
        for result in benchmark.select_results(column.set_name, column.condition_name).values()
    ]
    bootstraps = [result.bootstrap for result in results if result.bootstrap]
    if bootstraps:
        sampling_units = ", or ".join(dict.fromkeys(bootstrap.sampling_unit for bootstrap in bootstraps))
        yield f"Brackets give {describe_bootstrap(bootstraps[0]._replace(sampling_unit=sampling_units))}."
    if _SIGNIFICANCE_MARK in marks:
        yield f"{_SIGNIFICANCE_MARK} The paired difference from {benchmark.system_names[0]} has an interval without 0."
    if _TRAINING_MARK in marks:
        yield f"{_TRAINING_MARK} Includes a corpus that the system was trained or calibrated on."
    if _SPEAKER_MARK in marks:
        yield f"{_SPEAKER_MARK} Includes speaker ids that occur in the system's training or calibration data."
    if benchmark.one_class_corpus_names:
        names = ", ".join(benchmark.one_class_corpus_names)
        yield f"A corpus with one class ({names}) is evaluated against the other class of all corpora."
    skipped_count = max((result.skipped_count for result in results), default=0)
    if skipped_count:
        yield f"Up to {format_count(skipped_count, 'trial')} that a system skipped are excluded for all systems."
