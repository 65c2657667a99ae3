"""Evaluation results as text: the tables of metrics and paired tests, and the notes that qualify them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from spoofkit.errors import format_count, format_truncated_list
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import BootstrapSettings, EvaluationResult, Interval, MetricValues, PairedTest
from spoofkit.reports.tables import Cell, Row, Table, escape_control_characters, format_text_table

POOLED_SUBSET = "all"
MEAN_SUBSET = "mean"
TEST_HEADINGS = ("difference", "p", "verdict")

_SECONDARY_METRICS = ("min_dcf", "act_dcf", "cllr", "min_cllr", "paper_cost")
_ATTACK_MEAN_METRICS = ("eer", "spf_eer", "paper_cost")


def list_subsets(result: EvaluationResult) -> Iterator[tuple[str, MetricValues]]:
    """Yield the name and metrics of the pooled trials, then of each breakdown's values and mean.

    An attack is named by its value, and any other subset as COLUMN=VALUE.
    """
    yield POOLED_SUBSET, result.pooled
    for column_name, breakdown in result.breakdowns.items():
        is_attack = column_name == "attack"
        for value, metrics in breakdown.by_value.items():
            is_reserved_name = value in (POOLED_SUBSET, MEAN_SUBSET)
            yield value if is_attack and not is_reserved_name else f"{column_name}={value}", metrics
        if breakdown.mean:
            yield MEAN_SUBSET if is_attack else f"mean of {column_name}", breakdown.mean


def list_metric_names(results: Sequence[EvaluationResult]) -> list[str]:
    """Return the metrics that apply to any of `results`, in display order."""
    return [
        name
        for name in METRICS
        if any(name in result.pooled.values and name not in result.omitted_metrics for result in results)
    ]


def build_metric_cell(
    metrics: MetricValues, metric_name: str, all_systems: Sequence[MetricValues] = (), is_compact: bool = True
) -> Cell:
    """Return one metric with its interval, and whether it is the best of `all_systems`.

    `is_compact` drops the value's last decimal.
    """
    metric = METRICS[metric_name]
    value = metrics.values.get(metric_name)
    system_values = {system.values.get(metric_name) for system in all_systems}
    defined_values = sorted((item for item in system_values if item is not None), reverse=metric.is_higher_better)
    return Cell(
        text=metric.format_value(value, is_compact),
        bounds=_format_bounds(metric_name, metrics.get_interval(metric_name)),
        is_best=len(defined_values) > 1 and value == defined_values[0],
    )


def describe_bootstrap(bootstrap: BootstrapSettings) -> str:
    """Return a noun phrase that says how an interval was computed."""
    return (
        f"the {100 * bootstrap.confidence:g} % interval from {bootstrap.draw_count} bootstrap draws over "
        f"{bootstrap.sampling_unit}"
    )


def list_interval_notes(results: Sequence[EvaluationResult]) -> list[str]:
    """Return the sentence that explains the intervals of `results`, if they have any."""
    descriptions = dict.fromkeys(describe_bootstrap(result.bootstrap) for result in results if result.bootstrap)
    return [f"Brackets give {', or '.join(descriptions)}."] if descriptions else []


def build_full_table(results: Sequence[EvaluationResult]) -> Table:
    """Return every metric, with a row per subset and system."""
    metric_names = list_metric_names(results)
    headings = [METRICS[name].heading for name in metric_names]
    has_skipped_trials = any(result.skipped_count for result in results)
    if has_skipped_trials:
        headings.append("skipped")
    entries_by_subset = defaultdict(list)
    for result in results:
        for subset_name, metrics in list_subsets(result):
            entries_by_subset[subset_name].append((result, metrics))
    rows = []
    for subset_name, entries in entries_by_subset.items():
        all_systems = [metrics for _, metrics in entries]
        for result, metrics in entries:
            cells = [build_metric_cell(metrics, name, all_systems, is_compact=False) for name in metric_names]
            if has_skipped_trials:
                cells.append(Cell(str(result.skipped_count) if subset_name == POOLED_SUBSET else ""))
            rows.append(Row((result.system_name, subset_name), cells))
    return Table("Metrics by subset", ("system", "subset"), headings, rows, list_interval_notes(results))


def format_full_table(results: Sequence[EvaluationResult]) -> str:
    """Return the table of `build_full_table` as text, followed by any paired tests."""
    tables = (build_full_table(results), build_comparison_table(results))
    return "\n\n".join(format_text_table(table) for table in tables if table.rows)


def build_summary_table(results: Sequence[EvaluationResult]) -> Table:
    """Return a row per result, with its main pooled metrics and their means over attacks."""
    metric_names = list_metric_names(results)
    pooled_names = [name for name in metric_names if name not in _SECONDARY_METRICS]
    if any(result.scorer_name == "asvspoof5" for result in results):  # Its track 1 is ranked by the minimum DCF.
        pooled_names += [name for name in ("min_dcf", "cllr") if name in metric_names]
    elif len(pooled_names) == 1 and "min_dcf" in metric_names:
        pooled_names.append("min_dcf")
    mean_names = [name for name in _ATTACK_MEAN_METRICS if any(name in _get_mean(result).values for result in results)]
    has_skipped_trials = any(result.skipped_count for result in results)
    headings = [METRICS[name].heading for name in pooled_names]
    headings += [f"mean {METRICS[name].heading}" for name in mean_names]
    if has_skipped_trials:
        headings.append("skipped")
    rows = []
    for result in results:
        section_results = [other for other in results if other.section == result.section]
        all_pooled = [other.pooled for other in section_results]
        all_means = list(map(_get_mean, section_results))
        cells = [build_metric_cell(result.pooled, name, all_pooled) for name in pooled_names]
        cells += [build_metric_cell(_get_mean(result), name, all_means) for name in mean_names]
        cells[1:] = [cell._replace(bounds=None) for cell in cells[1:]]
        if has_skipped_trials:
            cells.append(Cell(str(result.skipped_count)))
        rows.append(Row((result.system_name, *result.section), cells))
    name_headings = ("system", "set", "condition")
    return Table("Metrics by set and condition", name_headings, headings, rows, list_interval_notes(results))


def build_comparison_table(results: Sequence[EvaluationResult]) -> Table:
    """Return a row per paired test."""
    rows = [
        Row((result.system_name, result.comparison.baseline_name, METRICS[name].heading), build_test_cells(name, test))
        for result in results
        if result.comparison
        for name, test in result.comparison.tests.items()
    ]
    return Table("Paired tests", ("system", "against", "metric"), TEST_HEADINGS, rows)


def build_test_cells(metric_name: str, test: PairedTest) -> list[Cell]:
    """Return the cells of a paired test, under `TEST_HEADINGS`."""
    metric = METRICS[metric_name]
    return [
        Cell(metric.format_value(test.difference), _format_bounds(metric_name, test.interval)),
        Cell(f"{test.p_value:.3f}"),
        Cell(_format_test_outcome(test, metric.is_higher_better)),
    ]


def is_significant(test: PairedTest) -> bool:
    """Return whether the interval of the difference excludes 0."""
    low, high = test.interval
    return not low <= 0 <= high


def format_caveats(results: Sequence[EvaluationResult]) -> list[str]:
    """Return a sentence for each limitation of `results`, after the score files to which it applies."""
    paths_by_caveat: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        for caveat in _list_caveats(result):
            if result.scores_path not in paths_by_caveat[caveat]:
                paths_by_caveat[caveat].append(result.scores_path)
    return [
        escape_control_characters(f"{format_truncated_list(paths)}: {caveat}")
        for caveat, paths in paths_by_caveat.items()
    ]


def _list_caveats(result: EvaluationResult) -> Iterator[str]:
    if result.subset_name:
        yield (
            f"the metrics are for the key's official subset, {result.subset_name}; "
            "select another with --where subset=NAME"
        )
    if result.skipped_count:
        counts = ", ".join(f"{count:,} {label}" for label, count in result.skipped_counts.items() if count)
        yield f"the metrics exclude {format_count(result.skipped_count, 'trial')} that --skip-bad skipped ({counts})"
    titles_by_reason = defaultdict(list)
    for name, metric in METRICS.items():
        if name in result.omitted_metrics:
            titles_by_reason[result.omitted_metrics[name]].append(metric.title)
    for reason, titles in titles_by_reason.items():
        yield f"no {' or '.join(titles)} is given: {reason}; calibrate them with `spoofkit fuse --method logistic`"
    if result.bootstrap and result.bootstrap.sampling_unit != "speakers":
        yield (
            f"speakers are unknown or too few, so the bootstrap resamples {result.bootstrap.sampling_unit} and "
            "the intervals may be too narrow; use a key with a speaker column"
        )


def _get_mean(result: EvaluationResult) -> MetricValues:
    return result.attack_breakdown.mean or MetricValues()


def _format_bounds(metric_name: str, interval: Interval | None) -> tuple[str, str] | None:
    if interval is None:
        return None
    low, high = (METRICS[metric_name].format_value(bound, is_compact=True) for bound in interval)
    return low, high


def _format_test_outcome(test: PairedTest, is_higher_better: bool) -> str:
    if not is_significant(test):
        return "no clear difference"
    is_higher = test.difference > 0
    return "better" if is_higher == is_higher_better else "worse"
