"""The wording of findings, for the terminal and for the HTML report."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from spoofkit.errors import format_count, format_truncated_list
from spoofkit.reports.tables import escape_control_characters
from spoofkit.verdicts.error_rates import DataRole, ErrorRates, Proportion
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.findings import INCONCLUSIVE, AnyFinding, Finding, UnreadableFinding
from spoofkit.verdicts.ratio_text import format_ratio, round_significant
from spoofkit.verdicts.system import System
from spoofkit.verdicts.timeline import Timeline, format_time, format_time_range

_VERBAL_SCALE = ((1000, "Strong"), (100, "Moderately strong"), (10, "Moderate"), (2, "Weak"), (0, "Next to no"))
_MAX_OVERSTATEMENT_FACTOR = 2
_MAX_LISTED_SUBSYSTEMS = 3
_MIN_LISTED_WEIGHT = 0.1
_MIN_REPORTED_SILENCE_SECONDS = 0.1
_MAX_LINE_LENGTH = 110
_SEEN_NOTICE = " This recording was used to train or calibrate the system, so the result is optimistically biased."


def format_findings(findings: Sequence[AnyFinding]) -> str:
    """Return the text that `check` prints: a paragraph for each of `findings`."""
    wrapper = textwrap.TextWrapper(_MAX_LINE_LENGTH, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    paragraphs = []
    for finding in findings:
        heading = escape_control_characters(f"{format_title(finding)}: {finding.verdict}")
        entries = [format_summary(finding), *(f"{term}: {text}" for term, text in list_details(finding))]
        paragraphs.append("\n".join([heading, *(wrapper.fill(escape_control_characters(entry)) for entry in entries)]))
    return "\n\n".join(paragraphs)


def format_title(finding: AnyFinding) -> str:
    """Return the file of `finding`, with its segment and channel if it has those."""
    utterance = finding.utterance
    title = f"{utterance.id} in {utterance.source}" if utterance.is_segment else utterance.source
    if isinstance(finding, Finding) and finding.analysis.channel >= 0:
        return f"{title}, channel {finding.analysis.channel}"
    return title


def format_summary(finding: AnyFinding) -> str:
    """Return the verdict of `finding` and its strength, or the reasons for having none, in whole sentences."""
    if isinstance(finding, UnreadableFinding):
        return f"Skipped: {finding.reason}."
    if finding.llr is None or finding.verdict == INCONCLUSIVE:
        summary = f"Inconclusive: {'; '.join(finding.list_reasons())}."
    else:
        summary = _format_support(finding.llr, finding.system)
    return summary + _SEEN_NOTICE if finding.is_seen else summary


def list_details(finding: AnyFinding) -> Iterator[tuple[str, str]]:
    """Yield the term and the text of each entry below the summary of `finding`."""
    if isinstance(finding, UnreadableFinding):
        return
    system = finding.system
    analysis = finding.analysis
    is_validated = finding.llr is not None and finding.status != FindingStatus.OUT_OF_DISTRIBUTION
    qualifier = "" if is_validated else ", as a lead only"
    if finding.llr is not None:
        yield f"likelihood ratio{qualifier}", _format_ratio_with_bounds(finding.llr, system)
        if finding.verdict == "disguised" and analysis.shift:
            yield "shift", analysis.shift.format_shift()
        yield "driven by", _format_subsystems(finding)
    if analysis.duration - analysis.quality.seconds >= _MIN_REPORTED_SILENCE_SECONDS:
        time_range = f"{format_time(analysis.speech_start)} to {format_time(analysis.speech_end)}"
        yield "analysed", f"{time_range} of {format_time(analysis.duration)}, without leading and trailing silence"
    if finding.timeline:
        yield f"timeline{qualifier}", _format_timeline(finding.timeline, system)
    if is_validated:
        for rates in system.error_rates:
            yield "error rates", _format_error_rates(rates, system)
    for caveat in system.list_caveats():
        yield "system caveat", caveat
    yield "SHA-256", analysis.sha256 or "none, as the audio came from a command"
    yield "model", f"{finding.system_file.name}, SHA-256 {finding.system_file.sha256}"


def _format_support(llr: float, system: System) -> str:
    supported_label = system.positive_label if llr > 0 else system.negative_label
    opposite_label = system.negative_label if llr > 0 else system.positive_label
    ratio = math.exp(abs(llr))
    strength = next(words for min_ratio, words in _VERBAL_SCALE if ratio >= min_ratio)
    text = (
        f"{strength} support for {supported_label} speech: this score is {round_significant(ratio)} times as likely "
        f"from {supported_label} as from {opposite_label} speech"
    )
    if llr in (system.calibration.min_llr, system.calibration.max_llr):
        text += ", the most that the calibration data can support"
    latest_rates = system.error_rates[0]
    tested_ratio = _compute_verdict_ratio(latest_rates, is_positive=llr > 0)
    if latest_rates.role == DataRole.TEST and tested_ratio < ratio / _MAX_OVERSTATEMENT_FACTOR:
        data_kind = "held-out" if latest_rates.is_held_out else "test"
        text += (
            f". But on {data_kind} data this verdict was only {round_significant(tested_ratio)} times as likely "
            f"from {supported_label} speech"
        )
    return f"{text}."


def _compute_verdict_ratio(rates: ErrorRates, is_positive: bool) -> float:
    """Return P(verdict | it is right) / P(verdict | it is wrong) on the set of `rates`."""
    counts = rates.counts
    class_errors = counts.false_alarms if is_positive else counts.misses
    error_rate = (counts.misses if is_positive else counts.false_alarms).rate
    decided_count = class_errors.total_count
    if rates.decided_counts:
        decided_count = rates.decided_counts.bonafide if is_positive else rates.decided_counts.spoof
    correct_rate = (decided_count - class_errors.error_count) / class_errors.total_count
    return correct_rate / error_rate if error_rate else math.inf


def _format_ratio_with_bounds(llr: float, system: System) -> str:
    rule = system.abstention_rule
    threshold = "the threshold is 1"
    if rule:
        threshold = (
            f"the thresholds are {format_ratio(rule.negative_threshold)} and {format_ratio(rule.positive_threshold)}"
        )
    return (
        f"{format_ratio(llr)}, for {system.positive_label} against {system.negative_label}; {threshold}, and "
        f"the bounds are {format_ratio(system.calibration.min_llr)} and {format_ratio(system.calibration.max_llr)}"
    )


def _format_subsystems(finding: Finding) -> str:
    first, *remaining = finding.list_subsystems()
    if not remaining:
        return f"{first.name}, the only subsystem"
    significant = [subsystem for subsystem in remaining if subsystem.weight >= _MIN_LISTED_WEIGHT]
    return ", ".join(
        f"{subsystem.name} ({subsystem.z_score:+.1f} standard deviations from {finding.system.positive_label} speech)"
        for subsystem in [first, *significant][:_MAX_LISTED_SUBSYSTEMS]
    )


def _format_timeline(timeline: Timeline, system: System) -> str:
    counts = timeline.window_calibration.counts
    detected_count = counts.misses.total_count - counts.misses.error_count
    validation = (
        f"in calibration, {counts.false_alarms.error_count:,} of {counts.false_alarms.total_count:,} "
        f"{system.positive_label} windows were marked, and {detected_count:,} of {counts.misses.total_count:,} "
        f"{system.negative_label} ones"
    )
    if not timeline.stretches:
        return f"no stretch looks {system.negative_label}; {validation}"
    marked_seconds = sum(stretch.end - stretch.start for stretch in timeline.stretches)
    scored_seconds = sum(cell.end - cell.start for cell in timeline.cells)
    time_ranges = [f"{format_time_range(stretch)} ({stretch.subsystem_name})" for stretch in timeline.stretches]
    return (
        f"{marked_seconds:,.1f} of {scored_seconds:,.1f} s look {system.negative_label}: "
        f"{format_truncated_list(time_ranges)}; {validation}; a cut or a change of speaker can be marked too"
    )


def _format_error_rates(rates: ErrorRates, system: System) -> str:
    if rates.is_held_out:
        qualifier = "held out"
    elif rates.role == DataRole.TEST:
        qualifier = "test data, but possibly optimistically biased"
    else:
        qualifier = "calibration data, so optimistically biased"
    if rates.speaker_count:
        qualifier += f", {format_count(rates.speaker_count, 'speaker')}"
    clauses = [
        f"on {rates.data_name} ({qualifier}): {_format_proportion(rates.counts.false_alarms)} {system.positive_label} "
        f"recordings were called {system.negative_label}, and {_format_proportion(rates.counts.misses)} "
        f"{system.negative_label} ones {system.positive_label}"
    ]
    if rates.decided_counts:
        clauses.append(f"at most {100 * sum(rates.decided_counts) / rates.recording_count:.1f} % got a verdict")
    if len(rates.misses_by_attack) > 1 and rates.counts.misses.error_count:
        attack, misses = max(rates.misses_by_attack.items(), key=lambda item: item[1].rate)
        clauses.append(
            f"the worst of {len(rates.misses_by_attack)} kinds was {attack}, "
            f"with {misses.error_count:,} of {misses.total_count:,} missed"
        )
    return "; ".join([*clauses, *rates.caveats])


def _format_proportion(proportion: Proportion) -> str:
    low, high = proportion.compute_interval()
    return f"{100 * proportion.rate:.1f} % [{100 * low:.1f}, {100 * high:.1f}] of {proportion.total_count:,}"
