"""What `compare` finds: the measurements of each recording, and the verdict that joins the three answers."""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spoofkit.arrays import FloatArray
from spoofkit.io.audio_description import AudioDescription
from spoofkit.io.datadir import Utterance
from spoofkit.verdicts.comparison.selection import SelectedRecording
from spoofkit.verdicts.comparison.speaker_clusters import SpeakerClusters
from spoofkit.verdicts.comparison.time_ranges import TimeRange
from spoofkit.verdicts.findings import INCONCLUSIVE
from spoofkit.verdicts.shift_estimate import ShiftEstimate
from spoofkit.verification.comparison import VERBAL_SCALE, Comparison
from spoofkit.verification.conditions import SpeechConditions

_MIN_SUPPORTING_LLR = math.log(VERBAL_SCALE[0][0])


class ComparisonVerdict(enum.StrEnum):
    """The `verdict` of `compare`."""

    SAME_SPEAKER = "same-speaker"
    SAME_SPEAKER_IF_NATURAL = "same-speaker-if-natural"
    DIFFERENT_SPEAKER = "different-speaker"
    SYNTHETIC = "synthetic"
    INCONCLUSIVE = "inconclusive"
    UNREADABLE = "unreadable"


class ComparisonStatus(enum.StrEnum):
    """The stable code that tells why a finding has its verdict."""

    JUDGED = "judged"
    SYNTHETIC_SPEECH = "synthetic-speech"
    SYNTHESIS_NOT_EXCLUDED = "synthesis-not-excluded"
    POSSIBLY_SYNTHETIC = "possibly-synthetic"
    POSSIBLY_DISGUISED = "possibly-disguised"
    SEVERAL_SPEAKERS = "several-speakers"
    UNSUITABLE_AUDIO = "unsuitable-audio"
    WEAK_EVIDENCE = "weak-evidence"
    UNREADABLE = "unreadable"


_STATUSES_WITH_RATIO = (
    ComparisonStatus.JUDGED,
    ComparisonStatus.SYNTHESIS_NOT_EXCLUDED,
    ComparisonStatus.WEAK_EVIDENCE,
)


class CheckOutcome(enum.Enum):
    """What a check says about the manipulation that it detects, which is synthesis or a pitch shift."""

    DETECTED = enum.auto()
    SUSPECTED = enum.auto()
    """Inconclusive, with a negative log-likelihood ratio or a marked stretch."""
    UNDETERMINED = enum.auto()
    """Inconclusive, with a positive log-likelihood ratio or none."""
    ABSENT = enum.auto()


@dataclass(frozen=True)
class CheckResult:
    """The finding of `check` on the selected part of a questioned recording.

    Attributes
    ----------
    verdict : str
        The system's positive or negative label, or `inconclusive`.
    llr : float, optional
        The log-likelihood ratio in nats; positive for natural or unshifted speech.
    reasons : sequence of str
        Why the verdict is inconclusive.
    stretches : sequence of TimeRange
        The marked times, in seconds of the file.
    shift : ShiftEstimate, optional
        The estimated pitch shift.
    content : mapping
        The finding as `check --json` prints it, with times in seconds of the selection.
    """

    verdict: str
    llr: float | None
    reasons: Sequence[str]
    stretches: Sequence[TimeRange]
    shift: ShiftEstimate | None
    content: Mapping[str, Any]

    @property
    def outcome(self) -> CheckOutcome:
        """The class of this result."""
        is_negative = self.llr is not None and self.llr < 0
        if self.verdict != INCONCLUSIVE:
            return CheckOutcome.DETECTED if is_negative else CheckOutcome.ABSENT
        return CheckOutcome.SUSPECTED if is_negative or self.stretches else CheckOutcome.UNDETERMINED

    def to_dict(self) -> dict[str, object]:
        """Return `synthesis_check` or `pitch_shift_check` of `compare --json`."""
        copied_keys = ("status", "error_rates", "caveats", "seen_by_system", "model")
        return {
            "verdict": self.verdict,
            "log_likelihood_ratio": self.llr,
            "reasons": list(self.reasons),
            "stretches": [stretch.to_dict() for stretch in self.stretches],
            "semitones": self.shift.semitones if self.shift else None,
            "semitones_interval": self.shift.interval if self.shift else None,
            **{key: self.content[key] for key in copied_keys},
        }


@dataclass(frozen=True)
class ExaminedRecording:
    """A known or questioned recording.

    Attributes
    ----------
    selected : SelectedRecording
        The part that was examined.
    description : AudioDescription
        The whole file.
    conditions : SpeechConditions
        The amount and quality of the selected speech.
    clusters : SpeakerClusters
        Whether it seems to hold several speakers, with times in seconds of the file.
    spectrogram : ndarray, optional
        The result of `compute_spectrogram` for the whole file, if it was requested.
    """

    selected: SelectedRecording
    description: AudioDescription
    conditions: SpeechConditions
    clusters: SpeakerClusters
    spectrogram: FloatArray | None

    def to_dict(self) -> dict[str, object]:
        """Return the entries of a recording in `compare --json`."""
        selected = self.selected
        return {
            "id": selected.utterance.id,
            "file": selected.utterance.source,
            **self.description.to_dict(),
            "channel": selected.channel if selected.channel >= 0 else None,
            "time_ranges": [time_range.to_dict() for time_range in selected.time_ranges],
            "labels": selected.labels.to_dict() if selected.labels else None,
            "measured": self.conditions.to_dict(),
            "several_speakers": self.clusters.has_several_speakers,
            "speaker_clusters": self.clusters.to_dict(),
        }


@dataclass(frozen=True)
class ComparisonFinding:
    """The result for one questioned recording.

    Attributes
    ----------
    recording : ExaminedRecording
        The questioned recording.
    known_recordings : sequence of ExaminedRecording
        The known speaker's recordings.
    synthesis_check, pitch_shift_check : CheckResult
        Whether the speech is synthetic, and whether its pitch was shifted.
    voice : Comparison
        The comparison of the voices alone, after undoing any detected shift.
    undone_semitones : float, optional
        The shift that was undone.
    uncorrected_llr : float, optional
        The voice's log-likelihood ratio before that.
    corrected_llr : float, optional
        That after undoing a detected or a suspected shift.
    cluster_llrs : sequence of float or None
        That of each apparent speaker alone, in the recordings that seem to hold several.
    assumes_one_speaker : bool
        True if the examiner states that each selection holds one speaker.
    caveats : sequence of str
        Sentences about the recordings that limit the finding.
    """

    recording: ExaminedRecording
    known_recordings: Sequence[ExaminedRecording]
    synthesis_check: CheckResult
    pitch_shift_check: CheckResult
    voice: Comparison
    undone_semitones: float | None = None
    uncorrected_llr: float | None = None
    corrected_llr: float | None = None
    cluster_llrs: Sequence[float | None] = ()
    assumes_one_speaker: bool = False
    caveats: Sequence[str] = ()

    @property
    def utterance(self) -> Utterance:
        """The questioned recording's id and source."""
        return self.recording.selected.utterance

    def list_multi_speaker_recordings(self) -> list[ExaminedRecording]:
        """Return the questioned and known recordings that seem to hold several speakers."""
        recordings = (self.recording, *self.known_recordings)
        return [recording for recording in recordings if recording.clusters.has_several_speakers]

    @property
    def clusters_agree(self) -> bool:
        """Whether each of `cluster_llrs` supports the proposition that `voice` supports."""
        sign = math.copysign(1, self.voice.llr or 0)
        return all(llr is not None and sign * llr >= _MIN_SUPPORTING_LLR for llr in self.cluster_llrs)

    @property
    def status(self) -> ComparisonStatus:
        """The first rule that applies, in the order of the table in docs/compare.md."""
        synthesis = self.synthesis_check.outcome
        llr = self.voice.llr
        if synthesis is CheckOutcome.DETECTED:
            return ComparisonStatus.SYNTHETIC_SPEECH
        if llr is None:
            return ComparisonStatus.UNSUITABLE_AUDIO
        if not (self.clusters_agree or self.assumes_one_speaker):
            return ComparisonStatus.SEVERAL_SPEAKERS
        if llr > 0 and synthesis is CheckOutcome.SUSPECTED:
            return ComparisonStatus.POSSIBLY_SYNTHETIC
        if abs(llr) < _MIN_SUPPORTING_LLR:
            return ComparisonStatus.WEAK_EVIDENCE
        if llr > 0 and synthesis is CheckOutcome.UNDETERMINED:
            return ComparisonStatus.SYNTHESIS_NOT_EXCLUDED
        is_shift_suspected = self.pitch_shift_check.outcome in (CheckOutcome.DETECTED, CheckOutcome.SUSPECTED)
        differs_after_correction = self.corrected_llr is not None and self.corrected_llr <= -_MIN_SUPPORTING_LLR
        if llr < 0 and is_shift_suspected and not differs_after_correction:
            return ComparisonStatus.POSSIBLY_DISGUISED
        return ComparisonStatus.JUDGED

    @property
    def verdict(self) -> ComparisonVerdict:
        """The answer that follows from `status`."""
        match self.status:
            case ComparisonStatus.SYNTHETIC_SPEECH:
                return ComparisonVerdict.SYNTHETIC
            case ComparisonStatus.SYNTHESIS_NOT_EXCLUDED:
                return ComparisonVerdict.SAME_SPEAKER_IF_NATURAL
            case ComparisonStatus.JUDGED:
                is_same_speaker = self.voice.llr is not None and self.voice.llr > 0
                return ComparisonVerdict.SAME_SPEAKER if is_same_speaker else ComparisonVerdict.DIFFERENT_SPEAKER
        return ComparisonVerdict.INCONCLUSIVE

    @property
    def is_ratio_reported(self) -> bool:
        """Whether `voice` has a likelihood ratio, and no other result withholds it."""
        return self.status in _STATUSES_WITH_RATIO

    @property
    def llr(self) -> float | None:
        """The log-likelihood ratio in nats: that of `voice`, or 0 if it is withheld; None if there is none."""
        return self.voice.llr if self.is_ratio_reported or self.voice.llr is None else 0.0

    def to_dict(self) -> dict[str, object]:
        """Return an item of `compare --json`, without its `summary` and `model`."""
        return {
            "id": self.utterance.id,
            "verdict": self.verdict.value,
            "status": self.status.value,
            "log_likelihood_ratio": self.llr,
            "likelihood_ratio": None if self.llr is None else math.exp(self.llr),
            "caveats": list(self.caveats),
            **self.recording.to_dict(),
            "voice": self.voice.to_dict(),
            "undone_semitones": self.undone_semitones,
            "uncorrected_log_likelihood_ratio": self.uncorrected_llr,
            "cluster_log_likelihood_ratios": list(self.cluster_llrs),
            "synthesis_check": self.synthesis_check.to_dict(),
            "pitch_shift_check": self.pitch_shift_check.to_dict(),
            "known": [recording.to_dict() for recording in self.known_recordings],
        }


@dataclass(frozen=True)
class UnreadableComparison:
    """The result for a questioned `utterance` that `--skip-bad` skipped because of `reason`."""

    utterance: Utterance
    reason: str
    verdict = ComparisonVerdict.UNREADABLE
    status = ComparisonStatus.UNREADABLE
    llr = None

    def to_dict(self) -> dict[str, object]:
        """Return an item of `compare --json`, without its `summary` and `model`."""
        return {
            "id": self.utterance.id,
            "verdict": self.verdict.value,
            "status": self.status.value,
            "log_likelihood_ratio": None,
            "file": self.utterance.source,
        }


type AnyComparison = ComparisonFinding | UnreadableComparison
