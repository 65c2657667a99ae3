"""A verifier whose scores are calibrated log-likelihood ratios. It wraps any other verifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast, override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import FeatureSpec
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.score_normalisation import compute_impostor_moments, normalise_scores
from spoofkit.verification.conditions import SpeechConditions, measure_conditions
from spoofkit.verification.score_calibration import (
    VerifierCalibration,
    compute_covariates,
    compute_quality,
    describe_defect,
    get_condition,
)
from spoofkit.verification.verifier import Verifier, VerifierOptions, VerifierSettings, get_verifier_class

POPULATION_ARRAY = "population"

_CONDITION_COUNT = len(SpeechConditions._fields)
_SUM_COUNT = 6


class AnalysedRecording(NamedTuple):
    """A recording's `conditions` and the wrapped verifier's `features`, which are None if the speech is unusable."""

    conditions: SpeechConditions
    features: FeatureMatrix | None


@dataclass(frozen=True, eq=False)
class RawScorer:
    """A `verifier`, with T-norm against the speaker models of a reference `population` if there is one."""

    verifier: Verifier
    population: FloatArray | None = None

    def analyse_recording(
        self, spec: FeatureSpec, read_samples: SampleReader, utterance_id: str, device: DeviceOptions
    ) -> AnalysedRecording:
        """Measure a recording, and extract its features as `Verifier.extract_features` does if it is usable."""
        conditions = measure_conditions(read_samples)
        if describe_defect(conditions):
            return AnalysedRecording(conditions, None)
        return AnalysedRecording(conditions, self.verifier.extract_features(spec, read_samples, utterance_id, device))

    def enrol_speaker(self, recordings: Sequence[FeatureMatrix]) -> FloatArray:
        """Return the float32 speaker model for the features of one or more `recordings`."""
        statistics = np.sum([self.verifier.accumulate_statistics(features) for features in recordings], axis=0)
        return self.verifier.estimate_speaker_model(statistics).astype(np.float32)

    def score_speakers(self, features: FeatureMatrix, speaker_models: FloatArray, indices: IndexArray) -> FloatArray:
        """Return the uncalibrated score of `features` against each of `speaker_models[indices]`."""
        scores = self.verifier.score_speakers(features, speaker_models, indices)
        if self.population is None:
            return scores
        population_scores = self.verifier.score_speakers(features, self.population, np.arange(len(self.population)))
        return normalise_scores(scores, [compute_impostor_moments(population_scores, top_count=0)])


@dataclass(frozen=True, eq=False)
class CalibratedVerifier(Verifier):
    """The ratios of `calibration` for the scores of `scorer`. A trial outside the calibrated conditions scores 0.

    Features, statistics and speaker models are flat: the conditions come first, and then the wrapped verifier's array,
    whose shapes are `statistics_shape` and `model_shape`, and whose features have `feature_dimension` columns.
    """

    name = "verifier-system"
    supports_cohort = False
    needs_audio = True
    scorer: RawScorer
    calibration: VerifierCalibration
    feature_dimension: int
    statistics_shape: Sequence[int]
    model_shape: Sequence[int]

    @classmethod
    @override
    def select_settings(cls, description: Mapping[str, object], options: VerifierOptions) -> VerifierSettings:
        if options != VerifierOptions():
            raise DataError("is calibrated for fixed settings of its verifier; drop --relevance and --top")
        return {key: description[key] for key in ("verifier", "calibration", "shapes")}

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Self:
        content = cast(Mapping[str, Any], settings)
        verifier_class = get_verifier_class(content["verifier"]["model"], content["verifier"].get("plugin"))
        scorer = RawScorer(verifier_class.from_stored(content["verifier"], arrays), arrays.get(POPULATION_ARRAY))
        calibration = VerifierCalibration.from_dict(content["calibration"])
        shapes = content["shapes"]
        return cls(scorer, calibration, shapes["feature_dimension"], shapes["statistics"], shapes["model"])

    @override
    def extract_features(
        self, spec: FeatureSpec, read_samples: SampleReader, utterance_id: str, device: DeviceOptions
    ) -> FeatureMatrix:
        conditions, features = self.scorer.analyse_recording(spec, read_samples, utterance_id, device)
        if not conditions.bandwidth:
            raise DataError("holds only digital silence or less than 64 ms, which says nothing of a speaker; omit it")
        return np.concatenate((conditions, () if features is None else features.ravel()), dtype=np.float32)[None]

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return self.feature_dimension

    def accumulate_statistics(self, features: FeatureMatrix) -> FloatArray:
        """Return the sums that pool conditions, and the wrapped statistics. Unusable speech contributes zeros."""
        conditions, wrapped_features = self._unpack_features(features)
        if wrapped_features is None:
            return np.zeros(_SUM_COUNT + int(np.prod(self.statistics_shape)))
        levels = (conditions.snr, conditions.low_band_db)
        sums = (1, conditions.is_narrowband, conditions.seconds, conditions.speech_seconds, *levels)
        return np.concatenate((sums, self.scorer.verifier.accumulate_statistics(wrapped_features).ravel()))

    def estimate_speaker_model(self, statistics: FloatArray) -> FloatArray:
        """Return the pooled conditions, with the nominal bandwidth of their channel, and the wrapped model."""
        recording_count, narrowband_count, seconds, speech_seconds, *level_sums = statistics[:_SUM_COUNT].tolist()
        if not recording_count:
            return np.zeros(_CONDITION_COUNT + int(np.prod(self.model_shape)))
        bandwidth = 4000 if narrowband_count else 8000
        snr, low_band_db = np.divide(level_sums, recording_count)
        conditions = SpeechConditions(seconds, speech_seconds, bandwidth, snr, has_speech=True, low_band_db=low_band_db)
        model = self.scorer.verifier.estimate_speaker_model(statistics[_SUM_COUNT:].reshape(self.statistics_shape))
        return np.concatenate((conditions, model.ravel()))

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        questioned, wrapped_features = self._unpack_features(features)
        llrs = np.zeros(len(speaker_indices))
        if wrapped_features is None:
            return llrs
        models = np.ascontiguousarray(speaker_models[speaker_indices, _CONDITION_COUNT:]).reshape(-1, *self.model_shape)
        scores = self.scorer.score_speakers(wrapped_features, models, np.arange(len(models)))
        for row, speaker_index in enumerate(speaker_indices):
            known = SpeechConditions.from_array(speaker_models[speaker_index, :_CONDITION_COUNT])
            if not self.calibration.find_refusal_reason(known, questioned):
                calibration = self.calibration.channels[get_condition(known, questioned)]
                covariates = compute_covariates(compute_quality(known), compute_quality(questioned))
                llrs[row] = calibration.compute_ranked_llrs(scores[row], covariates)
        return llrs

    def find_unusable_models(self, speaker_models: FloatArray) -> list[int]:
        """Return the indices of the `speaker_models` that have too little usable speech for any ratio."""
        conditions = map(SpeechConditions.from_array, speaker_models[:, :_CONDITION_COUNT])
        min_seconds = self.calibration.min_speech_seconds
        return [index for index, known in enumerate(conditions) if describe_defect(known, min_seconds)]

    def _unpack_features(self, features: FeatureMatrix) -> AnalysedRecording:
        condition_values, values = np.split(features[0], [_CONDITION_COUNT])
        wrapped_features = values.reshape(-1, self.feature_dimension) if len(values) else None
        return AnalysedRecording(SpeechConditions.from_array(condition_values), wrapped_features)
