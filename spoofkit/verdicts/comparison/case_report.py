"""The case report that `compare --html` writes: one self-contained page, for a reader outside speech processing."""

import base64
import math
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from importlib.metadata import version

from matplotlib.figure import Figure

from spoofkit import __version__
from spoofkit.errors import format_count
from spoofkit.plugins import list_plugin_paths
from spoofkit.reports.html_report import load_template
from spoofkit.reports.plots import render_figure
from spoofkit.reports.validation_plots import draw_ece_plot, draw_tippett_plot
from spoofkit.verdicts.comparison import wording
from spoofkit.verdicts.comparison.case_plots import draw_recording, draw_strength
from spoofkit.verdicts.comparison.compare_recordings import CaseResult
from spoofkit.verdicts.comparison.findings import (
    AnyComparison,
    CheckResult,
    ComparisonFinding,
    ComparisonStatus,
    ComparisonVerdict,
    ExaminedRecording,
)
from spoofkit.verdicts.comparison.time_ranges import TimeRange, sum_durations
from spoofkit.verdicts.timeline import format_time
from spoofkit.verification.comparison import VERBAL_SCALE

_DOTS_PER_INCH = 150
_MAX_LISTED_RANGES = 40
_LIBRARIES = ("numpy", "scipy", "numba", "soundfile", "soxr", "av")
_HEADLINES = {
    ComparisonVerdict.SAME_SPEAKER: "supports the same speaker",
    ComparisonVerdict.SAME_SPEAKER_IF_NATURAL: "supports the same speaker only if the speech is natural",
    ComparisonVerdict.DIFFERENT_SPEAKER: "supports a different speaker",
    ComparisonVerdict.SYNTHETIC: "appears to be synthetic speech",
    ComparisonVerdict.INCONCLUSIVE: "inconclusive",
    ComparisonVerdict.UNREADABLE: "could not be read",
}
_NEXT_STEPS = {
    ComparisonStatus.SEVERAL_SPEAKERS: "Listen, select one speaker's turns, and compare those alone.",
    ComparisonStatus.UNSUITABLE_AUDIO: "Obtain more speech, or a clearer copy of the recording.",
    ComparisonStatus.WEAK_EVIDENCE: "Obtain more speech, or a clearer copy of the recording.",
    ComparisonStatus.POSSIBLY_SYNTHETIC: "Obtain the original file, and have its authenticity examined.",
    ComparisonStatus.SYNTHESIS_NOT_EXCLUDED: "Establish from other evidence whether a person made the recording.",
}
_CHANNEL_DESCRIPTIONS = {
    "wideband": "neither side of telephone quality",
    "mixed": "one side of telephone quality",
    "narrowband": "both sides of telephone quality",
}


def render_case_report(case: CaseResult, case_fields: Sequence[tuple[str, str]], command: str) -> str:
    """Return the HTML page.

    Parameters
    ----------
    case : CaseResult
        The result of `compare_recordings`, with spectrograms.
    case_fields : sequence of (str, str)
        The name and value of each of the examiner's fields, which are shown as text.
    command : str
        The shell command that reproduces the report.
    """
    findings = [finding for finding in case.findings if isinstance(finding, ComparisonFinding)]
    labels_by_validation = defaultdict(list)
    for number, finding in enumerate(case.findings, 1):
        if isinstance(finding, ComparisonFinding) and finding.voice.validation:
            labels_by_validation[finding.voice.validation].append(f"Q{number}")
    page = load_template("case_report.html").render(
        title="Voice comparison report",
        case=case,
        case_fields=case_fields,
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M (UTC%:z)"),
        known=[_describe_recording(recording, ()) for recording in case.known_recordings],
        questioned=list(map(_describe_finding, case.findings)),
        checks=[
            _merge_checks([finding.synthesis_check for finding in findings]),
            _merge_checks([finding.pitch_shift_check for finding in findings]),
        ],
        validation_plots=[
            {
                "result": result,
                "labels": labels,
                "images": [
                    _render_image(partial(draw, result.same_speaker_llrs, result.different_speaker_llrs))
                    for draw in (draw_tippett_plot, draw_ece_plot)
                ],
            }
            for result, labels in labels_by_validation.items()
        ],
        verbal_scale=list(_list_scale_rows()),
        channel_descriptions=_CHANNEL_DESCRIPTIONS,
        versions=[("spoofkit", __version__), ("Python", platform.python_version())]
        + [(name, version(name)) for name in _LIBRARIES],
        plugin_paths=list_plugin_paths(),
        command=command,
        wording=wording,
    )
    return page.encode(errors="backslashreplace").decode()  # A file name may hold bytes that are not UTF-8.


def _render_image(draw: Callable[[], Figure]) -> str:
    return base64.b64encode(render_figure(draw, ["png"], _DOTS_PER_INCH)["png"]).decode()


def _merge_checks(checks: Sequence[CheckResult]) -> dict[str, object]:
    """Return the model of `checks`, with their distinct error rates and caveats, which depend on the recording."""
    error_rates = {rates["data"]: rates for check in checks for rates in check.content["error_rates"]}
    caveats = dict.fromkeys(caveat for check in checks for caveat in check.content["caveats"])
    return {"model": checks[0].content["model"], "error_rates": list(error_rates.values()), "caveats": list(caveats)}


def _list_scale_rows() -> Iterator[tuple[str, str]]:
    lower_ratio = 1.0
    for upper_ratio, words in VERBAL_SCALE:
        yield f"{lower_ratio:,.0f} {'or more' if math.isinf(upper_ratio) else f'to {upper_ratio:,.0f}'}", words
        lower_ratio = upper_ratio


def _describe_finding(finding: AnyComparison) -> dict[str, object]:
    entry: dict[str, object] = {
        "finding": finding,
        "title": wording.format_title(finding.utterance),
        "headline": _HEADLINES[finding.verdict],
        "next_step": _NEXT_STEPS.get(finding.status),
        "is_readable": isinstance(finding, ComparisonFinding),
    }
    if isinstance(finding, ComparisonFinding):
        entry |= _describe_recording(finding.recording, finding.synthesis_check.stretches)
        voice = finding.voice
        entry["strength_image"] = None
        if finding.is_ratio_reported and voice.validation and voice.llr is not None:
            entry["strength_image"] = _render_image(partial(draw_strength, voice.llr, voice.validation))
    return entry


def _describe_recording(recording: ExaminedRecording, synthetic_ranges: Sequence[TimeRange]) -> dict[str, object]:
    return {
        "title": wording.format_title(recording.selected.utterance),
        "properties": list(_list_properties(recording)),
        "sha256": recording.description.sha256,
        "labels": recording.selected.labels,
        "image": _render_image(partial(draw_recording, recording, synthetic_ranges)),
    }


def _list_properties(recording: ExaminedRecording) -> Iterator[tuple[str, str]]:
    description = recording.description
    selected = recording.selected
    yield "Container", description.container or "not identified"
    yield "Codec", description.codec or "not identified"
    yield (
        "Duration and size",
        f"{format_time(description.duration)}; {format_count(description.channel_count, 'channel')}; "
        f"{description.rate:,} samples a second; {description.byte_count:,} bytes",
    )
    is_complete = math.isclose(sum_durations(selected.time_ranges), description.duration)
    parts = [
        "the whole recording" if is_complete else wording.format_time_ranges(selected.time_ranges, _MAX_LISTED_RANGES)
    ]
    if selected.channel >= 0:
        parts.append(f"channel {selected.channel} (the first is 0)")
    if selected.labels and selected.labels.overlap_seconds > 0:
        parts.append(f"{selected.labels.overlap_seconds:.1f} s that overlap another label are left out")
    yield "Part examined", "; ".join(parts)
    conditions = recording.conditions
    quality = (
        "telephone quality (no high tones)" if conditions.is_narrowband else "more high tones than a telephone has"
    )
    yield (
        "Speech in it",
        f"{conditions.speech_seconds:.1f} s, not counting pauses; {quality}" if conditions.has_speech else "none",
    )
    yield "Voices", wording.format_speaker_count(recording)
