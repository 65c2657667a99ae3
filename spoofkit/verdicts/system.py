"""The interface of the detectors that give verdicts."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, override

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.io.model_file import read_model_header
from spoofkit.io.provenance import UtteranceIdentity
from spoofkit.models.base import ScoringModel
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.calibration import Calibration
from spoofkit.verdicts.abstention import AbstentionRule, Assessment
from spoofkit.verdicts.data_overlap import DataOverlap
from spoofkit.verdicts.error_rates import ErrorRates
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.shift_estimate import ShiftEstimate
from spoofkit.verdicts.shortcuts import Shortcut, describe_shortcuts
from spoofkit.verdicts.timeline import Timeline, WindowCalibration
from spoofkit.verdicts.validated_ranges import ValidatedRanges

_TELEPHONE_BANDWIDTH = 3400  # Hz
_POSITIVE_LABELS = {"fake": "real", "disguised": "undisguised"}


@dataclass(frozen=True)
class Evidence:
    """What a system measures in one recording.

    Attributes
    ----------
    speech_start, speech_end : float
        The part that was analysed, in seconds.
    quality : SignalQuality
        The conditions of that part.
    scores : ndarray, shape (subsystem_count,), optional
        The subsystems' scores; None if `quality` is outside the validated ranges.
    outlier_score : float, optional
        Above 1 if the recording is unlike the calibration data; None if it was not measured.
    shift : ShiftEstimate, optional
        The estimate of the system's shift model.
    timeline : Timeline, optional
        The evidence along time, if the system obtains it in the same pass.
    """

    speech_start: float
    speech_end: float
    quality: SignalQuality
    scores: FloatArray | None = None
    outlier_score: float | None = None
    shift: ShiftEstimate | None = None
    timeline: Timeline | None = None

    @property
    def semitones(self) -> float | None:
        """The estimated pitch shift; None without `shift`."""
        return self.shift.semitones if self.shift else None


@dataclass(frozen=True, eq=False, kw_only=True)
class System(ScoringModel[float]):
    """A detector whose score is the natural log of the likelihood ratio (LLR) of bona fide to spoofed speech.

    Its provenance is the union of its training and its calibration data.

    Attributes
    ----------
    subsystem_names : sequence of str
        The name of each score that it fuses.
    negative_label : str
        The verdict for a negative LLR: "fake" or "disguised".
    calibration : Calibration
        The map from subsystem scores to the LLR of a recording.
    window_calibration : WindowCalibration, optional
        The same for the windows of a timeline.
    validated_ranges : ValidatedRanges
        The conditions that its calibration data covers.
    abstention_rule : AbstentionRule, optional
        When it gives no verdict within those conditions; None in files up to version 0.2.1.
    error_rates : sequence of ErrorRates
        Its errors on each test set, latest first, and then on its calibration set.
    shortcuts : sequence of Shortcut
        What audits of its data found.
    """

    gives_verdicts = True
    subsystem_names: Sequence[str]
    negative_label: str
    calibration: Calibration
    window_calibration: WindowCalibration | None
    validated_ranges: ValidatedRanges
    abstention_rule: AbstentionRule | None
    error_rates: Sequence[ErrorRates]
    shortcuts: Sequence[Shortcut]

    @abstractmethod
    def examine_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Evidence:
        """Return what `check` needs of the recording that `read_samples` gives. `utterance_id` seeds any dither."""

    @abstractmethod
    def assess_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Assessment:
        """Return what `score` needs of that recording, even if it is outside the validated ranges."""

    @abstractmethod
    def assess_features(self, features: FeatureMatrix) -> Assessment:
        """Return the assessment of one utterance's `features`, shape (row_count, dimension)."""

    @abstractmethod
    def _describe_scoring(self) -> object:
        """Return JSON values that differ between any two systems that give different scores."""

    def select_condition(self, quality: SignalQuality) -> Self:
        """Return the system with the calibration and the error rates that apply to a recording of `quality`."""
        return self

    @property
    @override
    def accepts_low_rates(self) -> bool:
        return self.validated_ranges.min_bandwidth < _TELEPHONE_BANDWIDTH

    @property
    def scores_whole_input(self) -> bool:
        """True if it removes no silence, so that the features of the whole recording give the same score."""
        return False

    @property
    def estimates_shift(self) -> bool:
        """True if its evidence includes a pitch shift."""
        return False

    @property
    def positive_label(self) -> str:
        """The verdict for a positive LLR."""
        return _POSITIVE_LABELS[self.negative_label]

    @property
    @override
    def description(self) -> Mapping[str, object]:
        return read_model_header(self.path)[1]

    @override
    def score(self, features: FeatureMatrix) -> float:
        return self.assess_features(features).llr

    @override
    def score_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> float:
        return self.assess_audio(read_samples, utterance_id, device).llr

    def get_status(self, assessment: Assessment) -> FindingStatus:
        """Return the status of a recording with `assessment`, disregarding the validated ranges and the timeline."""
        if assessment.refusal:
            return assessment.refusal
        if self.calibration.max_llr == 0:
            return FindingStatus.UNINFORMATIVE_SYSTEM
        reasons = self.abstention_rule.list_reasons(assessment) if self.abstention_rule else []
        return reasons[0].status if reasons else FindingStatus.JUDGED

    def list_caveats(self) -> list[str]:
        """Return a clause for each property of the system's data that keeps any test from counting as held out."""
        return describe_shortcuts(self.shortcuts)

    def compute_digest(self) -> str:
        """Return a SHA-256 digest that identifies the system's scores. Recording a test does not change it."""
        return hashlib.sha256(json.dumps(self._describe_scoring(), sort_keys=True).encode()).hexdigest()

    def list_weight_files(self) -> list[tuple[str, str]]:
        """Return the name and the SHA-256 of each published file that it uses beside its own."""
        return []

    def _describe_shared_fields(self) -> dict[str, object]:
        """Return the entries of the stored description that every kind of system has."""
        description: dict[str, object] = {
            "subsystems": list(self.subsystem_names),
            "negative": self.negative_label,
            "calibration": self.calibration.to_dict(),
            "conditions": self.validated_ranges.to_dict(),
            "error_rates": [rates.to_dict() for rates in self.error_rates],
            "shortcuts": [shortcut.to_dict() for shortcut in self.shortcuts],
        }
        if self.window_calibration:
            description["timeline"] = self.window_calibration.to_dict()
        if self.abstention_rule:
            description["abstention"] = self.abstention_rule.to_dict()
        return description

    def create_score_record(
        self, identities: Mapping[str, UtteranceIdentity], assessments: Mapping[str, Assessment]
    ) -> dict[str, object]:
        """Return what `record-test` needs to know about a score file. Both mappings are keyed by utterance id."""
        overlap = DataOverlap.from_identities(self.metadata.provenance, identities)
        return {
            "system": self.compute_digest(),
            "utterance_count": len(identities),
            "out_of_distribution": self.list_refused_ids(assessments),
            **overlap.to_dict(),
        }

    def list_refused_ids(self, assessments: Mapping[str, Assessment]) -> list[str]:
        """Return the keys of those `assessments` that get no verdict whatever their LLR."""
        return [
            utterance_id
            for utterance_id, assessment in assessments.items()
            if assessment.refusal or self.get_status(assessment) == FindingStatus.OUT_OF_DISTRIBUTION
        ]
