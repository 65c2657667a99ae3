"""The text of `results.tsv`: one row per system, set, condition, subset and metric."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import EvaluationResult
from spoofkit.reports.metric_tables import POOLED_SUBSET, list_subsets

_HEADER = ("system", "set", "condition", "subset", "metric", "value", "low", "high")
_SPREADSHEET_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[+-](?![\d.]*$))")  # A signed number such as +4 is no formula.


def format_results_tsv(results: Sequence[EvaluationResult]) -> str:
    """Return the table. A name that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
    writer.writerow(_HEADER)
    for result in results:
        for subset_name, *cells in _list_rows(result):
            names = (result.system_name, *result.section, subset_name)
            writer.writerow([*map(escape_formula, names), *cells])
    return buffer.getvalue()


def _list_rows(result: EvaluationResult) -> Iterator[tuple[str, str, float, float | None, float | None]]:
    for subset_name, metrics in list_subsets(result):
        for metric_name in METRICS:
            value = metrics.values.get(metric_name)
            if value is not None:
                low, high = metrics.get_interval(metric_name) or (None, None)
                yield subset_name, metric_name, value, low, high
    if result.skipped_count:
        yield POOLED_SUBSET, "skipped", result.skipped_count, None, None


def escape_formula(name: str) -> str:
    """Return `name`, prefixed with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{name}" if _SPREADSHEET_FORMULA.match(name) else name
