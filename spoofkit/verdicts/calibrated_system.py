"""A complete detector in one file: its subsystems, their calibration, and the results of its validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, override

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.dsp.signal_quality import SAMPLE_RATE, measure_signal_quality
from spoofkit.dsp.speech_extent import find_speech_extent, find_unpadded_extent
from spoofkit.errors import DataError
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import FeatureSpec
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel, write_model
from spoofkit.models.base import Countermeasure, Model, ModelMetadata, Regressor
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.calibration import Calibration
from spoofkit.verdicts.abstention import AbstentionRule, Assessment
from spoofkit.verdicts.error_rates import ErrorRates
from spoofkit.verdicts.shift_estimate import ShiftEstimate
from spoofkit.verdicts.shortcuts import Shortcut
from spoofkit.verdicts.subsystem_scores import Excerpt, FeaturesBySpec, extract_subsystem_features, score_subsystems
from spoofkit.verdicts.system import Evidence, System
from spoofkit.verdicts.system_parts import SHIFT_PART, SUBSYSTEM_PART_PREFIX, export_parts, read_part
from spoofkit.verdicts.timeline import WindowCalibration
from spoofkit.verdicts.validated_ranges import ValidatedRanges


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedSystem(System):
    """A `System` that fuses countermeasures, each of which scores the whole recording.

    Attributes
    ----------
    countermeasures : sequence of Countermeasure
        The models that it fuses.
    shift_model : Regressor, optional
        Estimates the pitch shift of disguised speech.
    shift_error_factor : float, optional
        The result of `fit_error_factor` for that model; None in a file that was calibrated without it.
    trims_silence : bool
        True if it was calibrated on audio without leading and trailing silence, and so scores audio that way.
    has_speaker_overlap : bool
        True if speaker ids of its calibration data also occur in its training data.
    """

    kind = "system"
    countermeasures: Sequence[Countermeasure]
    shift_model: Regressor | None
    shift_error_factor: float | None = None
    trims_silence: bool
    has_speaker_overlap: bool

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        content = stored.description
        model_count = sum(part_name.startswith(SUBSYSTEM_PART_PREFIX) for part_name in content["parts"])
        countermeasures = [
            read_part(path, f"{SUBSYSTEM_PART_PREFIX}{number}", Countermeasure) for number in range(1, model_count + 1)
        ]
        has_shift_model = SHIFT_PART in content["parts"]
        return cls(
            ModelMetadata(countermeasures[0].input_spec, provenance=stored.provenance, path=path),
            countermeasures=countermeasures,
            subsystem_names=content["subsystems"],
            shift_model=read_part(path, SHIFT_PART, Regressor) if has_shift_model else None,
            shift_error_factor=content.get("shift_error_factor"),
            negative_label=content["negative"],
            trims_silence=content.get("trims_silence", False),
            calibration=Calibration.from_dict(content["calibration"]),
            window_calibration=WindowCalibration.from_dict(content["timeline"]) if "timeline" in content else None,
            validated_ranges=ValidatedRanges.from_dict(content["conditions"]),
            abstention_rule=AbstentionRule.from_stored(stored) if "abstention" in content else None,
            error_rates=list(map(ErrorRates.from_dict, content["error_rates"])),
            shortcuts=list(map(Shortcut.from_dict, content.get("shortcuts", ()))),
            has_speaker_overlap=content.get("speaker_overlap", False),
        )

    @override
    def to_stored(self) -> StoredModel:
        """Return the system without its parts, which `save` adds."""
        description = self._describe_shared_fields()
        description |= {"trims_silence": self.trims_silence, "speaker_overlap": self.has_speaker_overlap}
        if self.shift_error_factor is not None:
            description["shift_error_factor"] = self.shift_error_factor
        arrays = self.abstention_rule.to_arrays() if self.abstention_rule else {}
        return StoredModel(self.kind, description, arrays, self.metadata.provenance)

    def get_part_models(self) -> dict[str, Model]:
        """Return the countermeasures and the shift model, by the names of their parts in the file."""
        models: dict[str, Model] = {
            f"{SUBSYSTEM_PART_PREFIX}{number}": model for number, model in enumerate(self.countermeasures, 1)
        }
        if self.shift_model:
            models[SHIFT_PART] = self.shift_model
        return models

    @override
    def save(self, path: StrPath) -> None:
        parts = export_parts(self.get_part_models())
        stored = self.to_stored()
        if self.accepts_features:
            stored.description["input"] = parts[f"{SUBSYSTEM_PART_PREFIX}1"].description["input"]
        write_model(path, stored, parts)

    @property
    @override
    def accepts_features(self) -> bool:
        return len(set(self.list_input_specs())) == 1

    @override
    def list_input_specs(self) -> list[FeatureSpec]:
        return [model.input_spec for model in self.countermeasures]

    @override
    def assess_features(self, features: FeatureMatrix) -> Assessment:
        if not self.accepts_features:
            raise DataError(f"{self.path}: its subsystems take different features, so it scores only audio")
        return self._assess_inputs({self.input_spec: features})

    @override
    def assess_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Assessment:
        if self.trims_silence:
            read_samples = self.select_speech(read_samples)
        return self.assess_untrimmed_audio(read_samples, utterance_id, device)

    def assess_untrimmed_audio(
        self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions
    ) -> Assessment:
        """Assess all the samples that `read_samples` gives, as `assess_features` does for their features."""
        return self._assess_inputs(extract_subsystem_features(self.countermeasures, read_samples, utterance_id, device))

    def _assess_inputs(self, features: FeaturesBySpec) -> Assessment:
        return self.assess_scores(score_subsystems(self.countermeasures, features), features)

    def assess_scores(self, scores: FloatArray, features: FeaturesBySpec) -> Assessment:
        """Return the assessment of the subsystem `scores`, shape (subsystem_count,), that `features` gave."""
        llr = float(self.calibration.compute_ranked_llrs(scores))
        if not self.abstention_rule:
            return Assessment(llr, None)
        inputs = [features[spec] for spec in self.list_input_specs()]
        return Assessment(llr, self.abstention_rule.compute_outlier_score(inputs, scores, llr))

    @override
    def examine_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> Evidence:
        speech = self.select_speech(read_samples)
        evidence = Evidence(speech.start, speech.end, measure_signal_quality(speech(SAMPLE_RATE)))
        if self.validated_ranges.list_violations(evidence.quality):
            return evidence
        features = extract_subsystem_features(list(self.get_part_models().values()), speech, utterance_id, device)
        scores = score_subsystems(self.countermeasures, features)
        return replace(
            evidence,
            scores=scores,
            outlier_score=self.assess_scores(scores, features).outlier_score,
            shift=self._estimate_shift(features),
        )

    def _estimate_shift(self, features: FeaturesBySpec) -> ShiftEstimate | None:
        if not self.shift_model:
            return None
        semitones, scale = self.shift_model.estimate_with_scale(features[self.shift_model.input_spec])
        return ShiftEstimate.from_scale(semitones, scale, self.shift_error_factor)

    @property
    @override
    def scores_whole_input(self) -> bool:
        return not self.trims_silence

    @property
    @override
    def estimates_shift(self) -> bool:
        return self.shift_model is not None

    def select_speech(self, read_samples: SampleReader) -> Excerpt:
        """Return the part of a recording that a verdict rests on.

        A system that was calibrated with the natural silences of its recordings keeps those, and loses only padding.
        """
        find_extent = find_speech_extent if self.trims_silence else find_unpadded_extent
        return Excerpt.locate_speech(read_samples, find_extent, self.input_spec)

    @override
    def list_caveats(self) -> list[str]:
        caveats = []
        if not self.metadata.provenance.has_all_recording_fingerprints:
            caveats.append(
                "its training recordings are not known, so an overlap with test data cannot be ruled out "
                "(published checkpoints, imported features and files up to version 0.2.1 do not record them)"
            )
        elif not self.metadata.provenance.has_all_speaker_fingerprints:
            caveats.append(
                "some of its training or calibration recordings have unknown speakers, who may be tested too"
            )
        if self.has_speaker_overlap:
            caveats.append("its calibration data has speaker ids that also occur in its training data")
        return caveats + super().list_caveats()

    @override
    def _describe_scoring(self) -> object:
        """The calibration stands for the subsystems, because it holds their score statistics at full precision."""
        return [self.calibration.to_dict(), self.trims_silence]
