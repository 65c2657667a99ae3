"""The heat maps of a benchmark."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from spoofkit.evaluation.benchmark import Benchmark
from spoofkit.reports.plot_selection import Plot, Section
from spoofkit.reports.result_plots import draw_percentage_heat_map


def list_benchmark_plots(benchmark: Benchmark) -> list[Plot]:
    """Return the EER by system and corpus and, if there are several conditions, by system and condition."""
    sections = {name: (name, benchmark.condition_names[0]) for name in benchmark.set_names}
    plots = [_create_heat_map(benchmark, "corpus", sections)]
    if len(benchmark.condition_names) > 1:
        sections = {name: (benchmark.summary_set_name, name) for name in benchmark.condition_names}
        plots.append(_create_heat_map(benchmark, "condition", sections))
    return plots


def _create_heat_map(benchmark: Benchmark, axis_name: str, sections: Mapping[str, Section]) -> Plot:
    percentages = np.full((len(benchmark.system_names), len(sections)), np.nan)
    for column_index, section in enumerate(sections.values()):
        for system_name, result in benchmark.select_results(*section).items():
            percentages[benchmark.system_names.index(system_name), column_index] = 100 * result.primary_eer
    draw_figure = partial(draw_percentage_heat_map, percentages, benchmark.system_names, list(sections))
    return Plot(f"eer-by-{axis_name}", f"EER % by {axis_name}", None, draw_figure)
