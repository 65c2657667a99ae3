"""The figures of the case report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.reports.plots import COLOURS
from spoofkit.verdicts.comparison.findings import ExaminedRecording
from spoofkit.verdicts.comparison.time_ranges import TimeRange
from spoofkit.verdicts.html_report import draw_spectrogram
from spoofkit.verdicts.ratio_text import format_ratio
from spoofkit.verification.comparison import VERBAL_SCALE
from spoofkit.verification.validation import ValidationResult

_SAME_COLOUR = COLOURS[0]
_DIFFERENT_COLOUR = COLOURS[1]
_SECOND_SPEAKER_COLOUR = COLOURS[3]
_WIDTH_INCHES = 7.6
_BAR_WIDTH = 0.38
_MAX_DURATION_IN_SECONDS = 300  # a longer recording's axis is in minutes
_LOG_UPPER_RATIOS = np.log([upper_ratio for upper_ratio, _ in VERBAL_SCALE])


def draw_strength(llr: float, validation: ValidationResult) -> Figure:
    """Draw the trials of `validation` by proposition and by step of the verbal scale, and mark the step of `llr`."""
    trial_llrs = (validation.different_speaker_llrs, validation.same_speaker_llrs)
    trial_steps = [_compute_scale_steps(np.asarray(llrs)) for llrs in trial_llrs]
    case_step = int(_compute_scale_steps(np.array(llr)))
    max_step = max(1, abs(case_step), *(int(np.abs(steps).max()) for steps in trial_steps))
    positions = np.arange(-max_step, max_step + 1)

    figure = Figure((_WIDTH_INCHES, 2.4), layout="constrained")
    axes = figure.subplots()
    labels = ("tests with two different people", "tests with the same person")
    styles = ({"color": _DIFFERENT_COLOUR, "hatch": "///"}, {"color": _SAME_COLOUR, "hatch": ""})
    for steps, label, style, offset in zip(trial_steps, labels, styles, (-0.5, 0.5), strict=True):
        percentages = 100 * np.bincount(steps + max_step, minlength=len(positions)) / len(steps)
        bars = axes.bar(
            positions + offset * _BAR_WIDTH,
            percentages,
            _BAR_WIDTH,
            label=label,
            color=style["color"],
            hatch=style["hatch"],
            edgecolor="white",
        )
        axes.bar_label(bars, list(map(_format_bar_label, percentages)), fontsize=7.5)
    marker_text = f"this result ({format_ratio(llr)})\n\N{BLACK DOWN-POINTING TRIANGLE}"
    axes.text(case_step, 108, marker_text, ha="center", va="bottom", fontweight="bold")
    step_names = [VERBAL_SCALE[abs(step)][1].removesuffix(" support") if step else "neither" for step in positions]
    axes.set_xticks(positions, [name.replace(" ", "\n") for name in step_names], fontsize=8)
    axes.set(
        xlim=(-max_step - 0.5, max_step + 0.5),
        ylim=(0, 135),
        yticks=(0, 50, 100),
        ylabel="% of the tests",
        xlabel="\N{LEFTWARDS ARROW} support for a different speaker"
        + " " * 30
        + "support for the same speaker \N{RIGHTWARDS ARROW}",
    )
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _compute_scale_steps(llrs: FloatArray) -> IndexArray:
    """Return the row of `VERBAL_SCALE` for each of `llrs`, negated for support of a different speaker."""
    return np.asarray(np.sign(llrs) * np.searchsorted(_LOG_UPPER_RATIOS, np.abs(llrs), "right"), np.intp)


def _format_bar_label(percentage: float) -> str:
    return "<1" if 0 < percentage < 1 else f"{percentage:.0f}"


def draw_recording(recording: ExaminedRecording, synthetic_ranges: Sequence[TimeRange]) -> Figure:
    """Draw the spectrogram of `recording` below bars for its selection, its second speaker and `synthetic_ranges`."""
    rows = [
        ("examined", recording.selected.time_ranges, _SAME_COLOUR),
        ("second voice", recording.clusters.second_speaker_ranges, _SECOND_SPEAKER_COLOUR),
        ("looks synthetic", synthetic_ranges, _DIFFERENT_COLOUR),
    ]
    rows = [row for row in rows if row[1]]
    figure = Figure((_WIDTH_INCHES, 1.35 + 0.18 * len(rows)), layout="constrained")
    bar_axes, spectrogram_axes = figure.subplots(2, sharex=True, height_ratios=(len(rows), 5))
    is_long = recording.description.duration > _MAX_DURATION_IN_SECONDS
    seconds_per_unit = 60 if is_long else 1
    for index, (_, ranges, colour) in enumerate(rows):
        extents = [(start / seconds_per_unit, (end - start) / seconds_per_unit) for start, end in ranges]
        bar_axes.broken_barh(extents, (index - 0.35, 0.7), color=colour, linewidth=0)
    bar_axes.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    bar_axes.set_ylim(len(rows) - 0.5, -0.5)
    bar_axes.tick_params(length=0)
    bar_axes.spines[:].set_visible(False)
    end_time = recording.description.duration / seconds_per_unit
    _draw_spectrogram(spectrogram_axes, recording.spectrogram, end_time)
    spectrogram_axes.set(xlabel=f"Time in the file ({'minutes' if is_long else 'seconds'})", xlim=(0, end_time))
    return figure


def _draw_spectrogram(axes: Axes, spectrogram: FloatArray | None, end_time: float) -> None:
    axes.set_ylabel("Frequency\n(kHz)")
    if spectrogram is None or not len(spectrogram):
        return
    draw_spectrogram(axes, spectrogram, end_time)
