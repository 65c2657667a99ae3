"""The wording of comparisons, for the terminal and for the case report."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from spoofkit.errors import format_truncated_list
from spoofkit.io.datadir import Utterance
from spoofkit.reports.tables import escape_control_characters
from spoofkit.verdicts.comparison.compare_recordings import CaseResult
from spoofkit.verdicts.comparison.findings import (
    AnyComparison,
    CheckOutcome,
    CheckResult,
    ComparisonFinding,
    ComparisonStatus,
    ExaminedRecording,
    UnreadableComparison,
)
from spoofkit.verdicts.comparison.time_ranges import TimeRange
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.ratio_text import format_ratio, round_significant
from spoofkit.verdicts.timeline import format_time
from spoofkit.verification.comparison import Comparison

_MAX_LINE_LENGTH = 110


def format_case(case: CaseResult) -> str:
    """Return the text that `compare` prints: a paragraph for each finding of `case`."""
    wrapper = textwrap.TextWrapper(_MAX_LINE_LENGTH, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    paragraphs = []
    for finding in case.findings:
        entries = [format_summary(finding)]
        if isinstance(finding, ComparisonFinding):
            entries += [f"{term}: {text}" for term, text in _list_details(finding)]
        heading = escape_control_characters(f"{format_title(finding.utterance)}: {finding.verdict}")
        paragraphs.append("\n".join([heading, *(wrapper.fill(escape_control_characters(entry)) for entry in entries)]))
    return "\n\n".join(paragraphs)


def _list_details(finding: ComparisonFinding) -> Iterator[tuple[str, str]]:
    yield "synthetic", format_synthesis_check(finding.synthesis_check)
    yield "pitch shift", format_pitch_shift_check(finding)
    yield "same speaker", format_voice_comparison(finding)
    yield "checks", format_check_ratios(finding)
    if finding.is_ratio_reported:
        yield "error rates", format_error_rates(finding.voice)
    for warning in list_warnings(finding):
        yield "warning", warning
    if finding.status is ComparisonStatus.SEVERAL_SPEAKERS:
        side = "questioned" if finding.recording.clusters.has_several_speakers else "known"
        yield "remedy", f"Select one speaker with --{side}-time or --{side}-labels, or else pass --one-speaker."


def format_title(utterance: Utterance) -> str:
    """Return the file of `utterance`, with its id if it is a segment."""
    return f"{utterance.id} in {utterance.source}" if utterance.is_segment else utterance.source


def format_summary(finding: AnyComparison) -> str:
    """Return the conclusion of `finding` in whole sentences."""
    if isinstance(finding, UnreadableComparison):
        return f"Skipped: {finding.reason}."
    voice = finding.voice
    match finding.status:
        case ComparisonStatus.SYNTHETIC_SPEECH:
            resemblance = " It resembles the known speaker, as an imitation would." if (voice.llr or 0) > 0 else ""
            return f"The speech appears to be synthetic, so it is no evidence of who spoke.{resemblance}"
        case ComparisonStatus.UNSUITABLE_AUDIO:
            return f"Inconclusive: {(voice.reason or '').removesuffix('.')}."
        case ComparisonStatus.SEVERAL_SPEAKERS:
            sources = [recording.selected.utterance.source for recording in finding.list_multi_speaker_recordings()]
            return (
                f"Inconclusive: more than one person seems to speak in {format_truncated_list(sources)}, and a "
                "comparison needs one voice on each side."
            )
        case ComparisonStatus.WEAK_EVIDENCE:
            return "Inconclusive: the measured similarity is about as likely from one speaker as from two."
        case ComparisonStatus.POSSIBLY_SYNTHETIC:
            return (
                "Inconclusive: the voice has some resemblance to the known speaker, but the test for synthetic speech "
                "raised a doubt, so an imitation cannot be ruled out."
            )
        case ComparisonStatus.POSSIBLY_DISGUISED:
            return (
                "Inconclusive: the voice is unlike the known speaker, but it shows signs of a pitch shift, which would "
                "hide a resemblance."
            )
        case ComparisonStatus.SYNTHESIS_NOT_EXCLUDED:
            return (
                f"{_format_support(finding)} This holds only if the speech is natural, which could not be confirmed: "
                "a synthetic imitation of the known speaker could give the same result."
            )
    return _format_support(finding)


def _format_support(finding: ComparisonFinding) -> str:
    voice = finding.voice
    assert voice.llr is not None and voice.verbal_scale is not None
    propositions = ["the known speaker is speaking", "someone else is speaking"]
    supported, opposite = propositions if voice.llr > 0 else reversed(propositions)
    text = (
        f"{voice.verbal_scale.capitalize()}: the result of the voice comparison is about "
        f"{round_significant(math.exp(abs(voice.llr)))} times as likely if {supported} as if {opposite}."
    )
    if voice.is_at_bound:
        text += " The figure is capped there, because the test data are too few to justify a larger one."
    if finding.undone_semitones is not None:
        text += " The pitch was found to be shifted, and was restored before the comparison."
    elif voice.llr < 0 and finding.pitch_shift_check.outcome is CheckOutcome.UNDETERMINED:
        text += " This assumes that the voice was not disguised by a pitch shift, which could not be confirmed."
    elif voice.llr < 0 and finding.corrected_llr is not None:
        text += " The voice also differs after undoing a suspected pitch shift."
    return text


def format_synthesis_check(check: CheckResult) -> str:
    """Return the answer to whether the speech is synthetic."""
    match check.outcome:
        case CheckOutcome.DETECTED:
            return f"It appears so. {_format_check_errors(check, 'natural', 'synthetic')}"
        case CheckOutcome.ABSENT:
            return f"It appears natural. {_format_check_errors(check, 'natural', 'synthetic')}"
    return _format_undecided_check(check, "synthetic")


def format_pitch_shift_check(finding: ComparisonFinding) -> str:
    """Return the answer to whether the pitch was shifted."""
    check = finding.pitch_shift_check
    match check.outcome:
        case CheckOutcome.DETECTED if finding.undone_semitones is not None:
            direction = "raised" if finding.undone_semitones > 0 else "lowered"
            return (
                f"It appears {direction} by about {abs(finding.undone_semitones):.0f} semitones, which was undone. "
                f"{_format_check_errors(check, 'unshifted', 'shifted')}"
            )
        case CheckOutcome.DETECTED:
            return f"It appears shifted, by an unknown amount. {_format_check_errors(check, 'unshifted', 'shifted')}"
        case CheckOutcome.ABSENT:
            return f"It appears unshifted. {_format_check_errors(check, 'unshifted', 'shifted')}"
    return _format_undecided_check(check, "shifted")


def format_voice_comparison(finding: ComparisonFinding) -> str:
    """Return the likelihood ratio of the voices, with its bounds and the amount of speech."""
    voice = finding.voice
    if voice.llr is None:
        return "The voices could not be compared."
    if not finding.is_ratio_reported:
        return "No likelihood ratio is given, because it would be unreliable for this recording."
    text = (
        f"The likelihood ratio is {format_ratio(voice.llr)}. In these conditions it is capped at "
        f"{format_ratio(voice.max_llr)} for the same speaker, and at {format_ratio(voice.min_llr)} for a different "
        f"one. It rests on {voice.known_conditions.speech_seconds:.1f} seconds of known and "
        f"{voice.questioned_conditions.speech_seconds:.1f} seconds of questioned speech."
    )
    if finding.uncorrected_llr is not None:
        text += f" Without undoing the shift it would be {format_ratio(finding.uncorrected_llr)}."
    return text


def format_check_ratios(finding: ComparisonFinding) -> str:
    """Return the likelihood ratios of the two checks, and the estimate of a detected shift."""
    synthesis_ratio, shift_ratio = (
        "not given" if check.llr is None else format_ratio(check.llr)
        for check in (finding.synthesis_check, finding.pitch_shift_check)
    )
    text = f"Ratio for natural against synthetic: {synthesis_ratio}. For unshifted against shifted: {shift_ratio}."
    shift = finding.pitch_shift_check.shift
    return f"{text} The shift is {shift.format_shift()}." if shift and finding.undone_semitones is not None else text


def _format_undecided_check(check: CheckResult, negative_label: str) -> str:
    """Return the answer of a `check` that has no verdict. `negative_label` describes what it looks for."""
    if check.outcome != CheckOutcome.SUSPECTED:
        return f"Not determined. {_format_reasons(check)}"
    if check.stretches:
        return f"Possibly. These parts look {negative_label}: {format_time_ranges(check.stretches)}."
    return f"Not determined, but the test leans towards yes. {_format_reasons(check)}"


def _format_reasons(check: CheckResult) -> str:
    if check.content["status"] in (FindingStatus.WEAK_EVIDENCE, FindingStatus.CONFLICTING_SHIFT):
        return "The signs are too weak for an answer."
    return f"The reason: {'; '.join(check.reasons)}."


def _format_check_errors(check: CheckResult, positive_word: str, negative_word: str) -> str:
    """Return how often the verdict of `check` was given wrongly, on the system's hardest validation set."""
    error_rates = check.content["error_rates"]
    if check.outcome is CheckOutcome.DETECTED:
        percentage = format_percentage(max(rates["real_flagged_rate"] for rates in error_rates))
        return f"In tests, up to {percentage} of {positive_word} recordings were wrongly called {negative_word}."
    percentage = format_percentage(max(rates["fake_missed_rate"] for rates in error_rates))
    return f"In tests, up to {percentage} of {negative_word} recordings were wrongly called {positive_word}."


def format_error_rates(voice: Comparison) -> str:
    """Return how often the verifier supported the wrong proposition in the validated condition nearest to `voice`."""
    result = voice.validation
    if result is None or voice.llr is None:
        return "The error rates were not measured for this kind of channel."
    fraction = result.compute_misleading_rate(voice.llr)
    misleading_rate = format_percentage(fraction) if fraction else "none"
    if voice.llr > 0:
        trials = f"{result.different_speaker_count:,} comparisons of two different people"
        error_rate = format_percentage(result.false_support_rate)
    else:
        trials = f"{result.same_speaker_count:,} comparisons of one person's own recordings"
        error_rate = format_percentage(result.false_rejection_rate)
    return (
        f"In tests under similar conditions, {misleading_rate} of {trials} wrongly gave a result like this one, or "
        f"a stronger one. Counting even the weakest results, {error_rate} of them pointed the wrong way."
    )


def list_warnings(finding: AnyComparison) -> Iterator[str]:
    """Yield a sentence or two for each property of the recordings that limits `finding`."""
    if isinstance(finding, UnreadableComparison):
        return
    statement = ""
    if finding.assumes_one_speaker:
        statement = " The examiner states that it is the same person."
    elif finding.clusters_agree and finding.is_ratio_reported:
        statement = " Each of the two voices, compared alone, points the same way as the whole."
    for recording in finding.list_multi_speaker_recordings():
        times = format_time_ranges(recording.clusters.second_speaker_ranges)
        title = format_title(recording.selected.utterance)
        yield f"A second voice seems to speak in {title}, at about {times}.{statement}"
    yield from finding.caveats


def format_speaker_count(recording: ExaminedRecording) -> str:
    """Return whether `recording` seems to hold several speakers."""
    if recording.clusters.similarity_ratio is None:
        return "too little speech to test for a second voice"
    return (
        "there seems to be a second voice" if recording.clusters.has_several_speakers else "no second voice was found"
    )


def format_time_ranges(ranges: Sequence[TimeRange], max_count: int = 5) -> str:
    """Return up to `max_count` of `ranges`, as in `2.0 s to 8.5 s, 58.0 s to 1:02.0`."""
    return format_truncated_list(
        [f"{format_time(start)} to {format_time(end)}" for start, end in ranges], None, max_count
    )


def format_percentage(fraction: float) -> str:
    """Return `fraction` as in `3.5 %`. A non-zero value is never shown as zero."""
    percentage = "under 0.1" if 0 < fraction < 0.0005 else f"{100 * fraction:.1f}"
    return f"{percentage} %"
