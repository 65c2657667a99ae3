"""Cosine scoring of network embeddings."""

from collections.abc import Mapping
from typing import override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.numerics.plda import normalise_length
from spoofkit.verification.verifier import MeanVectorVerifier, Verifier, VerifierSettings


class CosineVerifier(MeanVectorVerifier):
    """The score is the cosine of the test vector and the mean of the speaker's enrolment vectors."""

    name = "nnet"

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Verifier:
        return cls()

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return int(speaker_models.shape[1] - 1)

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        speaker_directions = normalise_length(self.get_mean_vectors(speaker_models, speaker_indices))
        return np.asarray(np.vecdot(speaker_directions, normalise_length(self.project_vector(features[0]))))
