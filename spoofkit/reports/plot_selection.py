"""Selecting the plots that a set of results supports."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.figure import Figure

from spoofkit.evaluation.results import EvaluationResult
from spoofkit.evaluation.tasks import SASV
from spoofkit.reports import result_plots
from spoofkit.reports.noise_tables import parse_noise_condition

type Section = tuple[str, str]
"""A set name and a condition name."""

_MAX_STEM_PART_LENGTH = 60


@dataclass(frozen=True)
class Plot:
    """A plot that has not been drawn yet.

    Attributes
    ----------
    file_stem : str
        A file name without an extension, which is unique within a report.
    caption : str
        The caption on the page.
    section : (str, str), optional
        The set and condition, or None for a plot across conditions.
    draw_figure : callable
        Returns the figure. It can be pickled, so that a worker process can call it.
    """

    file_stem: str
    caption: str
    section: Section | None
    draw_figure: Callable[[], Figure]


def group_by_section(results: Sequence[EvaluationResult]) -> dict[Section, list[EvaluationResult]]:
    """Return `results` by set and condition, in order of first appearance."""
    results_by_section = defaultdict(list)
    for result in results:
        results_by_section[result.section].append(result)
    return dict(results_by_section)


def list_plots(results: Sequence[EvaluationResult]) -> list[Plot]:
    """Return the plots of EER against SNR, then the plots of each set and condition."""
    system_names = list(dict.fromkeys(result.system_name for result in results))
    plots = list(_list_snr_plots(results, system_names))
    for section, section_results in group_by_section(results).items():
        plots += _list_section_plots(section, section_results, system_names)
    used_stems = set()
    for index, plot in enumerate(plots):
        if plot.file_stem.lower() in used_stems:  # Some file systems ignore letter case.
            plots[index] = replace(plot, file_stem=f"{plot.file_stem}~{index}")
        used_stems.add(plot.file_stem.lower())
    return plots


def _list_snr_plots(results: Sequence[EvaluationResult], system_names: Sequence[str]) -> Iterator[Plot]:
    series_by_name: defaultdict[tuple[str, str], result_plots.SnrSeries] = defaultdict(list)
    for result in results:
        set_name, condition_name = result.section
        condition = parse_noise_condition(condition_name)
        if condition:
            series_by_name[set_name, condition.noise_name].append((condition.snr_db, result))
    for (set_name, noise_name), series in series_by_name.items():
        series += [(math.inf, result) for result in results if result.section == (set_name, "clean")]
        if len({snr_db for snr_db, _ in series}) > 1:
            draw_figure = partial(result_plots.draw_eer_by_snr, series, system_names)
            yield Plot(
                _format_file_stem("snr", set_name, noise_name),
                f"EER against SNR: {set_name}, {noise_name}",
                None,
                draw_figure,
            )


def _list_section_plots(
    section: Section, results: Sequence[EvaluationResult], system_names: Sequence[str]
) -> Iterator[Plot]:
    def create_plot(prefix: str, caption: str, draw_figure: Callable[[], Figure]) -> Plot:
        return Plot(_format_file_stem(prefix, *section), caption, section, draw_figure)

    plottable_results = [result for result in results if result.plot_data]
    if plottable_results:
        draw_figure = partial(result_plots.draw_det_curves, plottable_results, system_names)
        yield create_plot("det", "DET curves, with each EER", draw_figure)
        draw_figure = partial(result_plots.draw_score_histograms, plottable_results)
        yield create_plot("scores", "Score distributions", draw_figure)
    if any(map(result_plots.list_detection_rates_by_shift, results)):
        draw_figure = partial(result_plots.draw_detection_rate_by_shift, results, system_names)
        yield create_plot("shift", "Detection rate by pitch shift, with each false-alarm rate", draw_figure)
    metric_title = "SPF-EER" if results[0].task == SASV else "EER"
    column_names = [name for result in results for name, breakdown in result.breakdowns.items() if breakdown.by_value]
    for column_name in dict.fromkeys(column_names):
        if ":" in column_name:  # A cross-tabulation has too many values for one axis.
            continue
        draw_figure = partial(result_plots.draw_eer_heat_map, results, column_name)
        yield create_plot(f"by-{column_name}", f"{metric_title} % by {column_name}", draw_figure)


def _format_file_stem(*parts: str) -> str:
    return "_".join(re.sub(r"[^\w+.-]+", "-", part)[:_MAX_STEM_PART_LENGTH] for part in parts)
