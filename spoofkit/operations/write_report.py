"""Collecting results, audits and model settings, and writing them as a report."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from spoofkit.errors import DataError
from spoofkit.io.atomic import create_directory, create_file, create_text_file
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.saved_results import parse_evaluation_results, read_saved_results
from spoofkit.operations.evaluate_scores import evaluate_files
from spoofkit.operations.evaluation_request import EvaluationRequest
from spoofkit.reports.html_report import ReportContents, Setting, render_report
from spoofkit.reports.plot_selection import Plot, list_plots
from spoofkit.reports.plots import render_figure
from spoofkit.runtime.worker_pool import WorkerPool


@dataclass(frozen=True)
class ReportOutputs:
    """The files of a report.

    Attributes
    ----------
    page_path : str
        The HTML page.
    table_texts : mapping of str to str
        The content of each table file, by path.
    figures_path : str, optional
        A directory for each plot in each of `figure_formats`.
    """

    page_path: str
    table_texts: Mapping[str, str] = field(default_factory=dict)
    figures_path: str | None = None
    figure_formats: Sequence[str] = ()


def collect_report_contents(
    input_paths: Sequence[str],
    request: EvaluationRequest,
    title: str,
    notes: Sequence[str],
    run_settings: Mapping[str, Sequence[Setting]],
) -> ReportContents:
    """Read the inputs of a report.

    Parameters
    ----------
    input_paths : sequence of str
        Score files, saved evaluations, saved audits, models and archives.
    request : EvaluationRequest
        How the score files are evaluated.
    title : str
        The page's heading.
    notes : sequence of str
        Remarks for the top of the page.
    run_settings : mapping of str to sequence of (str, str)
        Names and values, by heading, to list besides the settings of the models and archives.
    """
    results = []
    audits = []
    scores_paths = []
    settings = dict(run_settings)
    for path in dict.fromkeys(input_paths):
        file_type = detect_file_type(path)
        if file_type == "hdf5":
            from spoofkit.operations.describe_file import list_file_properties

            file_name = os.path.basename(path)
            settings[path if file_name in settings else file_name] = list_file_properties(path)
        elif file_type == "json":
            kind, content = read_saved_results(path)
            if kind == "audit":
                audits.append(content)
            else:
                results += parse_evaluation_results(content, path)
        else:
            scores_paths.append(path)
    if scores_paths:
        results += evaluate_files(scores_paths, request, with_plot_data=True)
    name_counts = Counter((result.system_name, *result.section) for result in results)
    for (system_name, set_name, condition_name), count in name_counts.items():
        if count > 1:
            raise DataError(
                f"{system_name} on {set_name}, {condition_name} appears more than once; "
                "distinguish the results with the --system, --set or --condition option of eval-metrics"
            )
    return ReportContents(title, notes, results, audits, settings)


def write_report(
    contents: ReportContents, outputs: ReportOutputs, workers: WorkerPool, overview_plots: Sequence[Plot] = ()
) -> None:
    """Render the plots on `workers`, and write all `outputs`, none of which is replaced if writing any fails.

    `overview_plots` precede the plots that the results support.
    """
    plots = [*overview_plots, *list_plots(contents.results)]
    file_formats = outputs.figure_formats if outputs.figures_path else ()
    render_batch = partial(_render_batch, list(dict.fromkeys(("svg", *file_formats))))
    images = list(workers.map(render_batch, [[plot] for plot in plots], "plotting"))
    page = render_report(contents, [(plot, image["svg"]) for plot, image in zip(plots, images, strict=True)])
    with ExitStack() as stack:
        if outputs.figures_path:
            figures_directory = stack.enter_context(create_directory(outputs.figures_path))
            for plot, image in zip(plots, images, strict=True):
                for file_format in file_formats:
                    (figures_directory / f"{plot.file_stem}.{file_format}").write_bytes(image[file_format])
        for table_path, text in outputs.table_texts.items():
            stack.enter_context(create_text_file(table_path)).write(text)
        stack.enter_context(create_file(outputs.page_path)).write_text(page, "utf-8")


def _render_batch(file_formats: Sequence[str], batch: Sequence[Plot]) -> dict[str, bytes]:
    (plot,) = batch
    return render_figure(plot.draw_figure, file_formats)
