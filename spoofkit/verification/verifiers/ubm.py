"""GMM-UBM verification (Reynolds, Quatieri and Dunn, 2000)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast, override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.numerics.gmm import Gmm
from spoofkit.numerics.gmm_em import compute_baum_welch_statistics
from spoofkit.numerics.map_adaptation import check_frames_vary, score_adapted_gmms
from spoofkit.verification.verifier import Verifier, VerifierOptions, VerifierSettings


@dataclass(frozen=True)
class MapVerifier(Verifier):
    """MAP adaptation of the means of `ubm` with the factor `relevance`, and scoring of `top_count` components a frame.

    A speaker model is the MAP offset of the means divided by the UBM's standard deviations, shape
    (component_count, dimension).
    """

    name = "ubm"
    takes_frames = True
    ubm: Gmm
    relevance: float
    top_count: int

    @classmethod
    @override
    def select_settings(cls, description: Mapping[str, object], options: VerifierOptions) -> VerifierSettings:
        return {"relevance": options.relevance, "top": options.top_count}

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Self:
        return cls(Gmm.from_arrays(arrays, "ubm"), cast(float, settings["relevance"]), cast(int, settings["top"]))

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return int(self.ubm.means.shape[1])

    def accumulate_statistics(self, features: FeatureMatrix) -> FloatArray:
        """Return each component's count, then its centred first-order sum; shape (component_count, 1 + dimension)."""
        check_frames_vary(features)
        return np.column_stack(compute_baum_welch_statistics(self.ubm, features))

    def estimate_speaker_model(self, statistics: FloatArray) -> FloatArray:
        """Return `F / (N + r)`, for the counts `N`, the centred first-order sums `F` and the relevance factor `r`."""
        return statistics[:, 1:] / (statistics[:, :1] + self.relevance)

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        check_frames_vary(features)
        return score_adapted_gmms(self.ubm, self.top_count, features, speaker_models, speaker_indices)
