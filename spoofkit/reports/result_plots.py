"""The figures of evaluation results. `system_names` lists a report's systems, and so fixes each one's line style."""

import math
import re
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import Breakdown, EvaluationResult, MetricValues
from spoofkit.reports.plots import COLOURS

type SnrSeries = list[tuple[float, EvaluationResult]]
"""Results with their SNRs in dB. The SNR of clean speech is infinite."""

_CLASS_COLOURS = {"bonafide": "#0072b2", "target": "#0072b2", "nontarget": "#e69f00", "spoof": "#d55e00"}
_GRID_COLOUR = "#eeeeee"
_LINE_STYLES = ("-", "--", ":", "-.")
_DET_TICK_PERCENTAGES = (0.01, 0.1, 1, 5, 20, 40, 60, 80, 95)
_MAX_DET_RATE = 0.999
_SEMITONE_SHIFT = re.compile(r"[+-]\d+(\.\d+)?")
_MAX_HEAT_MAP_COLUMNS = 60
_MAX_HEAT_MAP_PERCENTAGE = 55
_WHITE_TEXT_PERCENTAGE = 35
_MAX_HORIZONTAL_LABEL_LENGTH = 6
_MAX_LABEL_LENGTH = 32
_MIN_CLEAN_OFFSET_DB = 5.0
_LEGEND_OFFSET_INCHES = 0.48

_compute_probit = np.vectorize(NormalDist().inv_cdf)


def draw_det_curves(results: Sequence[EvaluationResult], system_names: Sequence[str]) -> Figure:
    """Draw the detection error trade-off (DET) curve of each result, on normal deviate axes."""
    figure = Figure((4.6, 4.6))
    axes = figure.subplots()
    eers = [result.primary_eer for result in results]
    min_rate = 1e-4 if min(eers) < 0.01 else 1e-3
    max_rate = 0.5 if max(eers) < 0.1 else 0.95
    lines = []
    for result in results:
        assert result.plot_data is not None
        rates = np.clip([result.plot_data.false_alarm_rates, result.plot_data.miss_rates], min_rate / 2, _MAX_DET_RATE)
        false_alarm_deviates, miss_deviates = _compute_probit(rates)
        eer_text = METRICS["eer"].format_value(result.primary_eer, is_compact=True)
        line = _plot_system(axes, false_alarm_deviates, miss_deviates, result.system_name, system_names)
        line.set_label(f"{line.get_label()} ({eer_text} %)")
        lines.append(line)
    ticks = [percentage for percentage in _DET_TICK_PERCENTAGES if min_rate <= percentage / 100 <= max_rate]
    limits = tuple(_compute_probit([min_rate, max_rate]))
    axes.axline((0, 0), slope=1, color="#bbbbbb", linewidth=0.6, zorder=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_compute_probit(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="False-alarm rate (%)", ylabel="Miss rate (%)", aspect="equal")
    _add_grid_and_legend(figure, axes, lines)
    return figure


def draw_score_histograms(results: Sequence[EvaluationResult]) -> Figure:
    """Draw a panel per result, with the normalised score histogram of each class."""
    column_count = min(2, len(results))
    row_count = math.ceil(len(results) / column_count)
    figure = Figure((5.4, 0.9 + 1.4 * row_count))
    for panel_number, result in enumerate(results, 1):
        assert result.plot_data is not None
        axes = figure.add_subplot(row_count, column_count, panel_number)
        bin_edges = result.plot_data.bin_edges
        for label, counts in result.plot_data.histograms.items():
            fractions = np.array(counts) / sum(counts)
            axes.stairs(fractions, bin_edges, fill=True, alpha=0.55, color=_CLASS_COLOURS.get(label), label=label)
        axes.set(title=_truncate_label(result.system_name), yticks=[])
        axes.locator_params("x", nbins=5)
        axes.spines.left.set_visible(False)
    figure.subplots_adjust(
        left=0.02, bottom=0.6 / figure.get_figheight(), right=0.98, top=0.95, wspace=0.12, hspace=0.6
    )
    figure.legend(handles=figure.axes[0].patches, loc="lower center", ncols=3)
    return figure


def draw_eer_heat_map(results: Sequence[EvaluationResult], column_name: str) -> Figure:
    """Draw each system's EER, or SPF-EER for a three-class key, for each value of the key column `column_name`."""
    breakdowns = [result.breakdowns.get(column_name, Breakdown()).by_value for result in results]
    values = list(dict.fromkeys(value for breakdown in breakdowns for value in breakdown))[:_MAX_HEAT_MAP_COLUMNS]
    cells = [[breakdown.get(value, MetricValues()).values for value in values] for breakdown in breakdowns]
    percentages = 100 * np.array([[cell.get("spf_eer", cell.get("eer")) for cell in row] for row in cells], float)
    return draw_percentage_heat_map(percentages, [result.system_name for result in results], values)


def draw_percentage_heat_map(percentages: FloatArray, row_names: Sequence[str], column_names: Sequence[str]) -> Figure:
    """Draw error rates in percent, shape (len(row_names), len(column_names)). NaN is an absent value."""
    figure = Figure((0.55 * len(column_names) + 0.2, 0.36 * len(row_names) + 0.1))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.pcolormesh(percentages, cmap="OrRd", vmin=0, vmax=_MAX_HEAT_MAP_PERCENTAGE, edgecolors="white", linewidth=1)
    for (row_index, column_index), percentage in np.ndenumerate(percentages):
        text = "-" if np.isnan(percentage) else f"{percentage:.1f}"
        colour = "white" if percentage > _WHITE_TEXT_PERCENTAGE else "black"
        axes.text(column_index + 0.5, row_index + 0.5, text, ha="center", va="center", color=colour)
    axes.xaxis.tick_top()
    axes.set_xticks(np.arange(len(column_names)) + 0.5, map(_truncate_label, column_names))
    if max(map(len, column_names)) > _MAX_HORIZONTAL_LABEL_LENGTH:
        for tick_label in axes.get_xticklabels():
            tick_label.set(rotation=40, horizontalalignment="left")
    axes.set_yticks(np.arange(len(row_names)) + 0.5, map(_truncate_label, row_names))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def draw_eer_by_snr(series: SnrSeries, system_names: Sequence[str]) -> Figure:
    """Draw each system's EER against the SNR, with its confidence band. Clean speech is at the right."""
    figure = Figure((4.6, 3.3))
    axes = figure.subplots()
    snrs = sorted({snr_db for snr_db, _ in series})
    finite_snrs = list(filter(math.isfinite, snrs))
    clean_position = finite_snrs[-1] + max(_MIN_CLEAN_OFFSET_DB, (finite_snrs[-1] - finite_snrs[0]) / 3)
    lines = []
    for system_name in system_names:
        points = sorted(
            (min(snr_db, clean_position), result.primary_eer, *_get_eer_bounds(result))
            for snr_db, result in series
            if result.system_name == system_name
        )
        if points:
            positions, eers, lower_bounds, upper_bounds = np.array(points).T
            line = _plot_system(axes, positions, 100 * eers, system_name, system_names, marker="o")
            colour = line.get_color()
            axes.fill_between(positions, 100 * lower_bounds, 100 * upper_bounds, color=colour, alpha=0.12, linewidth=0)
            lines.append(line)
    tick_labels = [f"{snr_db:g}" if math.isfinite(snr_db) else "clean" for snr_db in snrs]
    axes.set_xticks(np.minimum(snrs, clean_position), tick_labels)
    axes.set(xlabel="SNR (dB)", ylabel="EER (%)", ylim=(0, None))
    _add_grid_and_legend(figure, axes, lines)
    return figure


def list_detection_rates_by_shift(result: EvaluationResult) -> list[tuple[float, float]]:
    """Return (semitones, detection rate) for each attack that is named as a pitch shift, such as `+4`."""
    points = []
    for attack_name, metrics in result.attack_breakdown.by_value.items():
        detection_rate = metrics.values.get("detection_rate")
        if detection_rate is not None and _SEMITONE_SHIFT.fullmatch(attack_name):
            points.append((float(attack_name), detection_rate))
    return sorted(points)


def draw_detection_rate_by_shift(results: Sequence[EvaluationResult], system_names: Sequence[str]) -> Figure:
    """Draw each system's detection rate against the pitch shift. The legend gives its false-alarm rate."""
    figure = Figure((4.6, 3.3))
    axes = figure.subplots()
    lines = []
    for result in filter(list_detection_rates_by_shift, results):
        shifts, detection_rates = np.array(list_detection_rates_by_shift(result)).T
        false_alarm_rate = result.pooled.values.get("false_alarm_rate") or 0.0
        line = _plot_system(axes, shifts, 100 * detection_rates, result.system_name, system_names, marker="o")
        line.set_label(f"{line.get_label()} ({100 * false_alarm_rate:.1f} %)")
        lines.append(line)
    axes.set(xlabel="Shift (semitones)", ylabel="Detection rate (%)", ylim=(0, 103))
    _add_grid_and_legend(figure, axes, lines)
    return figure


def _get_eer_bounds(result: EvaluationResult) -> tuple[float, float]:
    return result.pooled.get_interval(result.task.primary_metric) or (result.primary_eer, result.primary_eer)


def _plot_system(
    axes: Axes, x: FloatArray, y: FloatArray, system_name: str, system_names: Sequence[str], marker: str = "none"
) -> Line2D:
    style_index, colour_index = divmod(system_names.index(system_name), len(COLOURS))
    (line,) = axes.plot(
        x,
        y,
        label=f" {_truncate_label(system_name)}",  # Without the space, matplotlib hides a label that starts with `_`.
        color=COLOURS[colour_index],
        linestyle=_LINE_STYLES[style_index % len(_LINE_STYLES)],
        marker=marker,
        markersize=4,
    )
    return line


def _add_grid_and_legend(figure: Figure, axes: Axes, lines: Sequence[Line2D]) -> None:
    axes.grid(color=_GRID_COLOUR)
    axes_height_inches = axes.get_position().height * figure.get_figheight()
    anchor = (0.5, -_LEGEND_OFFSET_INCHES / axes_height_inches)
    axes.legend(handles=lines, loc="upper center", bbox_to_anchor=anchor, ncols=2, columnspacing=1)


def _truncate_label(name: str) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= _MAX_LABEL_LENGTH else f"\N{HORIZONTAL ELLIPSIS}{name[1 - _MAX_LABEL_LENGTH :]}"
