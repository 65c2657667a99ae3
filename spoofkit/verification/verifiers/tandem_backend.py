"""Spoofing-aware verification by the MLP of SASV 2022's Baseline 2."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast, override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.extraction.feature_spec import FeatureSpec, FusionSpec
from spoofkit.numerics.mlp import Mlp
from spoofkit.verification.verifier import MeanVectorVerifier, VerifierOptions, VerifierSettings


@dataclass(frozen=True)
class MlpVerifier(MeanVectorVerifier):
    """The log odds of a target trial, from `mlp`.

    A test vector is a speaker embedding of `speaker_dimension` values followed by a countermeasure embedding. A speaker
    model is the mean of speaker embeddings alone.
    """

    name = "tandem-backend"
    supports_cohort = False
    mlp: Mlp
    speaker_dimension: int

    @classmethod
    @override
    def select_settings(cls, description: Mapping[str, object], options: VerifierOptions) -> VerifierSettings:
        return {"speaker_width": description["speaker_width"]}

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Self:
        return cls(Mlp.from_arrays(arrays), cast(int, settings["speaker_width"]))

    @override
    def select_enrolment_spec(self, input_spec: FeatureSpec) -> FeatureSpec:
        assert isinstance(input_spec, FusionSpec)
        return input_spec.inputs[0]

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return len(self.mlp.centre) - self.speaker_dimension

    @override
    def project_vector(self, vector: FloatArray) -> FloatArray:
        return super().project_vector(vector[: self.speaker_dimension])

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        enrolment_means = self.get_mean_vectors(speaker_models, speaker_indices)
        test_vectors = np.tile(features[0].astype(np.float64), (len(enrolment_means), 1))
        return self.mlp.compute_activations(np.hstack((enrolment_means, test_vectors)))[-1][:, 0]
