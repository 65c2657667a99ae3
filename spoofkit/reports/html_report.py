"""The HTML report: one self-contained page of tables, plots, audits and settings."""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from spoofkit import __version__
from spoofkit.evaluation.audit import Audit
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import EvaluationResult, MetricValues
from spoofkit.reports import metric_tables
from spoofkit.reports.audit_tables import build_cue_table, format_findings
from spoofkit.reports.metric_tables import build_metric_cell
from spoofkit.reports.plot_selection import Plot, group_by_section
from spoofkit.reports.tables import Cell, Row, Table

type Setting = tuple[str, str]
"""A name and its value."""

_PIXELS_PER_POINT = 1.5
_SVG_WIDTH_POINTS = re.compile(rb'width="([\d.]+)pt"')
_AGGREGATE_TITLES = {metric_tables.POOLED_SUBSET: "pooled", metric_tables.MEAN_SUBSET: "mean of attacks"}


@dataclass(frozen=True)
class ReportContents:
    """What a report shows.

    Attributes
    ----------
    title : str
        The page's heading.
    notes : sequence of str
        The user's remarks.
    results : sequence of EvaluationResult
        At most one result per system, set and condition.
    audits : sequence of Audit
        The audits of the data.
    settings : mapping of str to sequence of (str, str)
        Settings under the name of a model, an archive or the run.
    overview_tables : sequence of Table
        The tables that open the page. By default, one table gives the EER of each result.
    """

    title: str
    notes: Sequence[str]
    results: Sequence[EvaluationResult]
    audits: Sequence[Audit]
    settings: Mapping[str, Sequence[Setting]]
    overview_tables: Sequence[Table] = ()


@dataclass(frozen=True)
class _Image:
    caption: str
    svg_base64: str
    width_pixels: float


def load_template(name: str) -> Template:
    """Return the template file `name` of this package. It escapes every value that it inserts."""
    environment = Environment(
        loader=PackageLoader("spoofkit.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def render_report(contents: ReportContents, rendered_plots: Sequence[tuple[Plot, bytes]]) -> str:
    """Return the page, which embeds the SVG of each of `rendered_plots` and has no script or external resource."""
    images_by_section = defaultdict(list)
    for plot, svg in rendered_plots:
        width_pixels = float(_SVG_WIDTH_POINTS.findall(svg)[0]) * _PIXELS_PER_POINT
        images_by_section[plot.section].append(_Image(plot.caption, base64.b64encode(svg).decode(), width_pixels))
    sections = [
        {
            "name": ", ".join(section),
            "trial_counts": ", ".join(f"{count:,} {label}" for label, count in results[0].trial_counts.items()),
            "aggregate_table": _build_subset_table(results, is_aggregate=True),
            "subset_table": _build_subset_table(results, is_aggregate=False),
            "comparison_table": metric_tables.build_comparison_table(results),
            "images": images_by_section[section],
        }
        for section, results in group_by_section(contents.results).items()
    ]
    return load_template("report.html").render(
        contents=contents,
        caveats=metric_tables.format_caveats(contents.results),
        overview_tables=contents.overview_tables or [_build_overview_table(contents.results)],
        overview_images=images_by_section[None],
        sections=sections,
        audits=[
            {"findings": list(format_findings(audit)), "table": build_cue_table(audit)} for audit in contents.audits
        ],
        evaluation_settings=_list_evaluation_settings(contents.results),
        version=__version__,
    )


def _build_overview_table(results: Sequence[EvaluationResult]) -> Table:
    """Return the pooled EER, with a row per set and condition and a column per system."""
    system_names = list(dict.fromkeys(result.system_name for result in results))
    rows = []
    for section, section_results in group_by_section(results).items():
        all_systems = [result.pooled for result in section_results]
        cells = {
            result.system_name: build_metric_cell(result.pooled, result.task.primary_metric, all_systems)
            for result in section_results
        }
        rows.append(Row(section, [cells.get(name, Cell()) for name in system_names]))
    notes = metric_tables.list_interval_notes(results)
    return Table("Equal error rate, %", ("set", "condition"), system_names, rows, notes)


def _build_subset_table(results: Sequence[EvaluationResult], is_aggregate: bool) -> Table:
    """Return every metric, for the pooled trials and the mean over attacks if `is_aggregate`, or else per subset."""
    metric_names = metric_tables.list_metric_names(results)
    systems_by_subset: defaultdict[str, dict[str, MetricValues]] = defaultdict(dict)
    for result in results:
        for subset_name, metrics in metric_tables.list_subsets(result):
            if (subset_name in _AGGREGATE_TITLES) == is_aggregate:
                systems_by_subset[subset_name][result.system_name] = metrics
    rows = []
    for subset_name, systems in systems_by_subset.items():
        for system_name, metrics in systems.items():
            cells = [build_metric_cell(metrics, name, list(systems.values())) for name in metric_names]
            rows.append(Row((system_name, _AGGREGATE_TITLES.get(subset_name, subset_name)), cells))
    return Table("Results by subset", ("system", "subset"), [METRICS[name].heading for name in metric_names], rows)


def _list_evaluation_settings(results: Sequence[EvaluationResult]) -> list[Setting]:
    settings = []
    for result in results:
        set_name, _ = result.section
        for title, group in (("costs", result.costs), ("ASV rates", result.asv_rates), ("bootstrap", result.bootstrap)):
            if group:
                text = ", ".join(f"{name} {_format_setting(value)}" for name, value in group.to_dict().items())
                settings.append((f"{set_name}: {title}", text))
    return list(dict.fromkeys(settings))


def _format_setting(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
