"""A system that scores windows of speech with one classifier, and is calibrated by duration and bandwidth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, override

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.dsp.speech_windows import RATE
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import ModelMetadata
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.calibration import Calibration
from spoofkit.numerics.outlier_detection import OutlierDetector
from spoofkit.verdicts.abstention import AbstentionRule, Assessment
from spoofkit.verdicts.error_rates import ErrorRates
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.shortcuts import Shortcut
from spoofkit.verdicts.system import Evidence, System
from spoofkit.verdicts.timeline import Timeline, WindowCalibration, build_timeline
from spoofkit.verdicts.validated_ranges import ValidatedRanges
from spoofkit.verdicts.windowed.band_classifiers import BandClassifiers
from spoofkit.verdicts.windowed.conditions import Condition, ConditionCalibration, select_calibration
from spoofkit.verdicts.windowed.speech_scores import SpeechScores, score_speech

_OUTLIER_PREFIX = "outliers"
_TYPICAL_WINDOW_QUANTILE = 0.75
_TAIL_FACTOR = 1.4  # the LLRs of a long recording's windows have heavier tails than a normal distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowedSystem(System):
    """A `System` whose one score is the mean score of a classifier over windows of speech.

    Until `select_condition` replaces them, its `calibration` has the widest bounds of any condition, its
    `abstention_rule` the narrowest neutral band, and its `error_rates` only those of recorded tests.

    Attributes
    ----------
    encoder : PinnedEncoder
        Gives a part of each window's features.
    classifier : BandClassifiers
        Scores those features.
    condition_calibrations : sequence of ConditionCalibration
        An entry for each class of duration and bandwidth that its calibration data covers.
    outlier_detector : OutlierDetector, optional
        Compares the mean summary of the windows with the calibration recordings'.
    window_deviation : float
        The standard deviation, in nats, of the LLRs of timeline windows within a bona fide recording.
    validation : sequence of mapping
        The rows of its cross-validation, as JSON values, for `spoofkit info`.
    """

    kind = "windowed-system"
    encoder: PinnedEncoder
    classifier: BandClassifiers
    condition_calibrations: Sequence[ConditionCalibration]
    outlier_detector: OutlierDetector | None
    window_deviation: float
    validation: Sequence[Mapping[str, object]]

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        """Also compile the encoder, so that a missing encoder is one error, and not one for each recording."""
        content = stored.description
        with prefix_errors(path):
            encoder = PinnedEncoder.from_dict(content["encoder"])
        encoder.compile_graph()
        has_outlier_detector = content["outlier_detector"]
        return cls(
            ModelMetadata.from_stored(stored, path),
            subsystem_names=content["subsystems"],
            negative_label=content["negative"],
            calibration=Calibration.from_dict(content["calibration"]),
            window_calibration=WindowCalibration.from_dict(content["timeline"]) if "timeline" in content else None,
            validated_ranges=ValidatedRanges.from_dict(content["conditions"]),
            abstention_rule=AbstentionRule.from_stored(stored),
            error_rates=list(map(ErrorRates.from_dict, content["error_rates"])),
            shortcuts=list(map(Shortcut.from_dict, content["shortcuts"])),
            encoder=encoder,
            classifier=BandClassifiers.from_arrays(stored.arrays),
            condition_calibrations=list(map(ConditionCalibration.from_dict, content["calibrations"])),
            outlier_detector=OutlierDetector.from_arrays(stored.arrays, _OUTLIER_PREFIX)
            if has_outlier_detector
            else None,
            window_deviation=content["window_deviation"],
            validation=content["validation"],
        )

    @override
    def to_stored(self) -> StoredModel:
        arrays = self.classifier.to_arrays()
        if self.outlier_detector:
            arrays |= self.outlier_detector.to_arrays(_OUTLIER_PREFIX)
        return self.create_stored(
            arrays,
            **self._describe_shared_fields(),
            encoder=self.encoder.to_dict(),
            calibrations=[entry.to_dict() for entry in self.condition_calibrations],
            outlier_detector=self.outlier_detector is not None,
            window_deviation=self.window_deviation,
            validation=list(self.validation),
        )

    @property
    @override
    def accepts_features(self) -> bool:
        return False

    @override
    def assess_features(self, features: FeatureMatrix) -> Assessment:
        raise DataError(f"{self.path}: scores audio, not features")

    @override
    def select_condition(self, quality: SignalQuality) -> Self:
        entry = select_calibration(self.condition_calibrations, Condition.from_quality(quality))
        error_rates = [*self.error_rates, *entry.error_rates]
        return replace(self, calibration=entry.calibration, abstention_rule=entry.rule, error_rates=error_rates)

    @override
    def assess_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Assessment:
        """A recording without scored speech has the LLR 0, which is no evidence."""
        speech = self.score_speech(read_samples)
        violations = self.validated_ranges.list_violations(speech.quality)
        refusal = violations[0].status if violations else None
        if not len(speech.times):
            return Assessment(0.0, None, refusal)
        system = self.select_condition(speech.quality)
        llr = float(system.calibration.compute_ranked_llrs(np.array([speech.score])))
        assessment = Assessment(llr, self._compute_outlier_score(speech), refusal)
        status = system.get_status(assessment)
        return assessment._replace(refusal=None if status == FindingStatus.JUDGED else status)

    @override
    def examine_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Evidence:
        speech = self.score_speech(read_samples)
        evidence = Evidence(*speech.time_range, speech.quality)
        if self.validated_ranges.list_violations(speech.quality):
            return evidence
        return replace(
            evidence,
            scores=np.array([speech.score]),
            outlier_score=self._compute_outlier_score(speech),
            timeline=self._build_timeline(speech),
        )

    def score_speech(self, read_samples: SampleReader) -> SpeechScores:
        """Return the classifier's output on the recording that `read_samples` gives."""
        return score_speech(partial(read_samples, RATE), self.encoder, self.classifier)

    @override
    def list_weight_files(self) -> list[tuple[str, str]]:
        return [(self.encoder.file_name, self.encoder.sha256)]

    @override
    def _describe_scoring(self) -> object:
        return [entry.calibration.to_dict() for entry in self.condition_calibrations]

    def _compute_outlier_score(self, speech: SpeechScores) -> float | None:
        return self.outlier_detector.compute_score([speech.summary]) if self.outlier_detector else None

    def _build_timeline(self, speech: SpeechScores) -> Timeline | None:
        """Return the timeline, with a threshold that falls with the length unless the whole recording looks fake.

        The lowest of `n` normal values lies about `sqrt(2 ln n)` standard deviations below their centre. A window must
        be lower than that, or else every long bona fide recording would have a marked stretch.
        """
        windows = speech.list_timeline_windows()
        if not windows or not self.window_calibration:
            return None
        threshold = self.window_calibration.threshold
        llrs = self.window_calibration.calibration.compute_llrs(np.array([window.scores for window in windows]))
        typical_llr = float(np.quantile(llrs, _TYPICAL_WINDOW_QUANTILE))
        if typical_llr > threshold / 2:
            expected_drop = _TAIL_FACTOR * self.window_deviation * math.sqrt(2 * math.log(len(windows)))
            threshold = min(threshold, typical_llr - expected_drop)
        window_calibration = replace(self.window_calibration, threshold=threshold)
        return build_timeline(windows, *speech.time_range, window_calibration, self.subsystem_names)
