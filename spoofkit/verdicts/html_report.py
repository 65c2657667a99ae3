"""The page that `check --html` writes: each verdict, with its timeline above a spectrogram."""

import base64
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spoofkit import __version__
from spoofkit.arrays import FloatArray
from spoofkit.dsp.signal_quality import SAMPLE_RATE
from spoofkit.reports.html_report import load_template
from spoofkit.reports.plots import render_figure
from spoofkit.verdicts.findings import AnyFinding, Finding
from spoofkit.verdicts.text_report import format_summary, format_title, list_details

_POSITIVE_COLOUR = "#0072b2"
_NEGATIVE_COLOUR = "#d55e00"
_AXIS_COLOUR = "#222222"
_DOTS_PER_INCH = 130
_MAX_DURATION_IN_SECONDS = 300  # a longer recording's axis is in minutes
_MIN_PEAK_LEVEL_DB = -60
_DYNAMIC_RANGE_DB = 80


def render_findings(findings: Sequence[AnyFinding]) -> str:
    """Return a self-contained HTML page for one or more `findings` of one system, which hold spectrograms."""
    entries = [
        {
            "title": format_title(finding),
            "verdict": finding.verdict,
            "summary": format_summary(finding),
            "details": list(list_details(finding)),
            "subsystems": finding.list_subsystems() if isinstance(finding, Finding) else [],
            "image": _render_image(finding) if isinstance(finding, Finding) else None,
        }
        for finding in findings
    ]
    system = findings[0].system_file.system
    return load_template("verdict.html").render(
        title="spoofkit check", entries=entries, system=system, version=__version__
    )


def _render_image(finding: Finding) -> str | None:
    """Return the figure as a PNG in base64, or None if the recording is shorter than a frame."""
    spectrogram = finding.analysis.spectrogram
    if spectrogram is None or not len(spectrogram):
        return None
    images = render_figure(partial(_draw_evidence, finding, spectrogram), ["png"], _DOTS_PER_INCH)
    return base64.b64encode(images["png"]).decode()


def _draw_evidence(finding: Finding, spectrogram: FloatArray) -> Figure:
    figure = Figure((10, 4))
    timeline_axes, spectrogram_axes = figure.subplots(
        2, sharex=True, height_ratios=(2, 3), gridspec_kw={"hspace": 0.15}
    )
    is_long = finding.analysis.duration > _MAX_DURATION_IN_SECONDS
    seconds_per_unit = 60 if is_long else 1
    _draw_timeline(timeline_axes, finding, seconds_per_unit)
    _draw_marked_spectrogram(spectrogram_axes, finding, spectrogram, seconds_per_unit)
    spectrogram_axes.set(
        xlabel="Minutes" if is_long else "Seconds", xlim=(0, finding.analysis.duration / seconds_per_unit)
    )
    return figure


def draw_spectrogram(axes: Axes, spectrogram: FloatArray, end_time: float) -> None:
    """Draw a result of `compute_spectrogram` from the time 0 to `end_time`, with frequency in kHz."""
    peak_level = max(float(spectrogram.max()), _MIN_PEAK_LEVEL_DB)
    axes.imshow(
        spectrogram.T.astype(np.float32),
        "Greys",
        vmin=peak_level - _DYNAMIC_RANGE_DB,
        vmax=peak_level,
        aspect="auto",
        origin="lower",
        extent=(0, end_time, 0, SAMPLE_RATE / 2 / 1000),
    )


def _draw_marked_spectrogram(axes: Axes, finding: Finding, spectrogram: FloatArray, seconds_per_unit: int) -> None:
    draw_spectrogram(axes, spectrogram, finding.analysis.duration / seconds_per_unit)
    axes.set_ylabel("kHz")
    for stretch in finding.stretches:
        start = stretch.start / seconds_per_unit
        axes.axvspan(start, stretch.end / seconds_per_unit, color=_NEGATIVE_COLOUR, alpha=0.25, linewidth=0)


def _draw_timeline(axes: Axes, finding: Finding, seconds_per_unit: int) -> None:
    system = finding.system
    cells = finding.timeline.cells if finding.timeline else []
    # Each cell returns to 0 at its end, so that the gaps between cells stay empty.
    times = np.ravel([(cell.start, cell.end, cell.end) for cell in cells]) / seconds_per_unit
    log10_ratios = np.ravel([(cell.llr, cell.llr, 0) for cell in cells]) / math.log(10)
    axes.fill_between(times, np.maximum(log10_ratios, 0), step="post", color=_POSITIVE_COLOUR, linewidth=0)
    axes.fill_between(times, np.minimum(log10_ratios, 0), step="post", color=_NEGATIVE_COLOUR, linewidth=0)
    axes.axhline(0, color=_AXIS_COLOUR, linewidth=0.6)

    max_exponent = max(1, math.ceil(np.abs(log10_ratios).max(initial=0)))
    exponents = range(-max_exponent, max_exponent + 1)
    axes.set_yticks(exponents, [f"{10**exponent}" if exponent >= 0 else f"1/{10**-exponent}" for exponent in exponents])
    axes.set(ylabel=f"{system.positive_label} : {system.negative_label}", ylim=(-max_exponent, max_exponent))
    if finding.timeline:
        threshold = finding.timeline.window_calibration.threshold / math.log(10)
        axes.axhline(threshold, color=_NEGATIVE_COLOUR, linewidth=0.8, linestyle="--")
        title = (
            f"Likelihood ratio over time. Stretches below the dashed line look {system.negative_label}, and are shaded."
        )
    else:
        title = "There is no timeline: no window of this recording is within the conditions that were validated."
    axes.set_title(title, loc="left")
