"""What `check` finds for one recording: the measurements, the evidence, and the verdict that follows from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from spoofkit import __version__
from spoofkit.arrays import FloatArray
from spoofkit.errors import format_truncated_list
from spoofkit.io.datadir import Utterance
from spoofkit.verdicts.abstention import Assessment
from spoofkit.verdicts.finding_status import FindingStatus, InconclusiveReason
from spoofkit.verdicts.system import Evidence, System
from spoofkit.verdicts.timeline import Timeline, TimelineInterval, format_time_range

INCONCLUSIVE = "inconclusive"
UNREADABLE = "unreadable"


@dataclass(frozen=True)
class SystemFile:
    """A `system`, the `name` under which the user gave it, and the `sha256` digest of its file."""

    system: System
    name: str
    sha256: str

    def to_dict(self) -> dict[str, object]:
        """Return the `model` entry of `check --json`."""
        content: dict[str, object] = {"file": self.name, "sha256": self.sha256, "spoofkit_version": __version__}
        weight_files = [{"file": name, "sha256": sha256} for name, sha256 in self.system.list_weight_files()]
        return content | {"weights": weight_files} if weight_files else content


@dataclass(frozen=True, kw_only=True)
class RecordingAnalysis(Evidence):
    """The evidence of one recording or of one of its channels, and what identifies that audio.

    Attributes
    ----------
    channel : int
        The channel, counted from 0; -1 if the recording was read as one sound.
    sha256 : str, optional
        The digest of the file; None if the audio came from a command.
    fingerprint : int
        The fingerprint of the samples.
    native_rate : int
        The file's sample rate in Hz.
    duration : float
        The recording's length in seconds.
    spectrogram : ndarray, optional
        The result of `compute_spectrogram` for the whole recording, if it was requested.
    """

    channel: int
    sha256: str | None
    fingerprint: int
    native_rate: int
    duration: float
    spectrogram: FloatArray | None


class SubsystemEvidence(NamedTuple):
    """A subsystem's raw `score`, its `z_score` relative to bona fide speech, and its `weight` in the fused score."""

    name: str
    score: float
    z_score: float
    weight: float

    def to_dict(self) -> dict[str, object]:
        """Return an item of `subsystems` in `check --json`."""
        return {"name": self.name, "score": self.score, "deviations": self.z_score, "share": self.weight}


@dataclass(frozen=True)
class Finding:
    """The result for a recording that could be read.

    Attributes
    ----------
    utterance : Utterance
        The recording.
    system_file : SystemFile
        The system that judged it.
    analysis : RecordingAnalysis
        Its measurements.
    is_seen : bool
        True if this recording, or its original, trained or calibrated the system.
    """

    utterance: Utterance
    system_file: SystemFile
    analysis: RecordingAnalysis
    is_seen: bool

    @cached_property
    def system(self) -> System:
        """The system that judged the recording, with the calibration for its conditions."""
        return self.system_file.system.select_condition(self.analysis.quality)

    @property
    def timeline(self) -> Timeline | None:
        """The evidence along time; None if no window was scored."""
        return self.analysis.timeline

    @cached_property
    def llr(self) -> float | None:
        """The log-likelihood ratio in nats; None if the recording is outside the validated ranges."""
        scores = self.analysis.scores
        return None if scores is None else float(self.system.calibration.compute_llrs(scores))

    @property
    def stretches(self) -> list[TimelineInterval]:
        """The intervals that the timeline marks as fake."""
        return self.timeline.stretches if self.timeline else []

    @property
    def verdict(self) -> str:
        """The system's positive or negative label, or `INCONCLUSIVE`."""
        if self.llr is None or self.list_reasons():
            return INCONCLUSIVE
        return self.system.negative_label if self.llr < 0 else self.system.positive_label

    @property
    def status(self) -> FindingStatus:
        """`JUDGED`, or the code of the first reason why the finding is inconclusive."""
        return self._reasons[0].status if self._reasons else FindingStatus.JUDGED

    def list_reasons(self) -> list[str]:
        """Return a clause for each reason why the finding is inconclusive; none if it has a verdict."""
        return [reason.clause for reason in self._reasons]

    @cached_property
    def _reasons(self) -> list[InconclusiveReason]:
        system = self.system
        if self.llr is None:
            return system.validated_ranges.list_violations(self.analysis.quality)
        if self.llr == 0:
            clause = "the system did no better than chance on its calibration data"
            return [InconclusiveReason(FindingStatus.UNINFORMATIVE_SYSTEM, clause)]
        reasons = []
        if system.abstention_rule:
            reasons = system.abstention_rule.list_reasons(Assessment(self.llr, self.analysis.outlier_score))
        if self.analysis.shift and system.negative_label == "disguised":
            reasons += self.analysis.shift.list_conflicts(self.llr)
        if self.llr > 0 and self.stretches:
            time_ranges = format_truncated_list(list(map(format_time_range, self.stretches)))
            clause = f"as a whole it scores as {system.positive_label}, but {time_ranges} looks {system.negative_label}"
            reasons.append(InconclusiveReason(FindingStatus.MARKED_STRETCH, clause))
        return reasons

    def list_subsystems(self) -> list[SubsystemEvidence]:
        """Return the evidence of each subsystem, by descending weight."""
        scores = self.analysis.scores
        if scores is None:
            return []
        calibration = self.system.calibration
        z_scores = calibration.standardise_scores(scores).tolist()
        weights = calibration.compute_contributions(scores).tolist()
        rows = map(SubsystemEvidence, self.system.subsystem_names, scores.tolist(), z_scores, weights, strict=True)
        return sorted(rows, key=lambda row: -row.weight)

    def to_dict(self) -> dict[str, object]:
        """Return an item of `check --json`, without its `summary`."""
        system = self.system
        analysis = self.analysis
        timeline = self.timeline
        content: dict[str, object] = {
            "id": self.utterance.id,
            "file": self.utterance.source,
            "sha256": analysis.sha256,
            "rate": analysis.native_rate,
            "duration": analysis.duration,
            "analysed": [analysis.speech_start, analysis.speech_end],
            "verdict": self.verdict,
            "status": self.status.value,
            "reasons": self.list_reasons(),
            "log_likelihood_ratio": self.llr,
            "likelihood_ratio": None if self.llr is None else math.exp(self.llr),
            "threshold": 1.0,
            "bounds": [math.exp(system.calibration.min_llr), math.exp(system.calibration.max_llr)],
            "subsystems": [subsystem.to_dict() for subsystem in self.list_subsystems()],
            "measured": analysis.quality.to_dict(),
            "validated": system.validated_ranges.to_dict(),
            "outlier_score": analysis.outlier_score,
            "abstention": system.abstention_rule.to_dict() if system.abstention_rule else None,
            "error_rates": [rates.to_dict() | rates.counts.compute_rates() for rates in system.error_rates],
            "caveats": system.list_caveats(),
            "shortcuts": [shortcut.to_dict() for shortcut in system.shortcuts],
            "seen_by_system": self.is_seen,
            "negative": system.negative_label,
            "timeline": [cell.to_dict() for cell in timeline.cells] if timeline else [],
            "stretches": [stretch.to_dict() for stretch in self.stretches],
            "window_error_rates": timeline.window_calibration.compute_error_rates() if timeline else None,
            "model": self.system_file.to_dict(),
        }
        if self.utterance.is_segment:
            content["segment"] = [self.utterance.start, self.utterance.end]
        if analysis.channel >= 0:
            content["channel"] = analysis.channel
        if system.estimates_shift:
            content["semitones"] = analysis.semitones
            content["semitones_interval"] = analysis.shift.interval if analysis.shift else None
        return content


@dataclass(frozen=True)
class UnreadableFinding:
    """The result for an `utterance` that `--skip-bad` skipped because of `reason`, so that a report lists it."""

    utterance: Utterance
    system_file: SystemFile
    reason: str

    @property
    def verdict(self) -> str:
        """`UNREADABLE`."""
        return UNREADABLE

    @property
    def status(self) -> FindingStatus:
        """`FindingStatus.UNREADABLE`."""
        return FindingStatus.UNREADABLE

    def to_dict(self) -> dict[str, object]:
        """Return an item of `check --json`, without its `summary`."""
        return {
            "id": self.utterance.id,
            "file": self.utterance.source,
            "verdict": self.verdict,
            "status": self.status.value,
            "model": self.system_file.to_dict(),
        }


type AnyFinding = Finding | UnreadableFinding
