"""Scoring embeddings after LDA and length normalisation, by PLDA or by the cosine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import override

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.numerics.plda import Plda, Projection, normalise_length
from spoofkit.verification.verifier import MeanVectorVerifier, Verifier, VerifierSettings
from spoofkit.verification.verifiers.nnet import CosineVerifier


@dataclass(frozen=True)
class LdaCosineVerifier(CosineVerifier):
    """Cosine scoring after the projection `lda` and length normalisation, for `train-plda --scoring cosine`."""

    lda: Projection

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return len(self.lda.centre)

    @override
    def project_vector(self, vector: FloatArray) -> FloatArray:
        return normalise_length(self.lda(vector))


@dataclass(frozen=True)
class PldaVerifier(MeanVectorVerifier):
    """The log-likelihood ratio of `plda`, after the projection `lda` and length normalisation."""

    name = "plda"
    lda: Projection
    plda: Plda

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Verifier:
        lda = Projection.from_arrays(arrays, "lda")
        plda = Plda.find_in_arrays(arrays)
        return cls(lda, plda) if plda else LdaCosineVerifier(lda)

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return len(self.lda.centre)

    @override
    def project_vector(self, vector: FloatArray) -> FloatArray:
        return self.plda.projection(normalise_length(self.lda(vector)))

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        enrolment_counts = speaker_models[speaker_indices, 0]
        enrolment_means = self.get_mean_vectors(speaker_models, speaker_indices)
        return self.plda.compute_llrs(enrolment_counts, enrolment_means, self.project_vector(features[0]))
