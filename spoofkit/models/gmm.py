"""The two-class GMM countermeasure of the ASVspoof baselines. `gmm_training` trains it."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import Countermeasure, ModelMetadata, check_features, check_finite
from spoofkit.numerics.gmm import Gmm


@dataclass(frozen=True, eq=False)
class GmmModel(Countermeasure):
    """A GMM of bona fide speech, `positive`, and one of spoofed speech, `negative`.

    The score is the log-likelihood ratio of the two, averaged over the frames.
    """

    kind = "gmm"
    positive: Gmm
    negative: Gmm

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        positive = Gmm.from_arrays(stored.arrays, "positive")
        negative = Gmm.from_arrays(stored.arrays, "negative")
        return cls(ModelMetadata.from_stored(stored, path), positive, negative)

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.positive.to_arrays("positive") | self.negative.to_arrays("negative"))

    @override
    def score(self, features: FeatureMatrix) -> float:
        positive_score = compute_mean_log_likelihood(self.positive, features)
        return positive_score - compute_mean_log_likelihood(self.negative, features)


def compute_mean_log_likelihood(gmm: Gmm, features: FeatureMatrix) -> float:
    """Return the mean log density in nats of `features`, shape (frame_count, dimension), under `gmm`."""
    frames = check_features(features, gmm.means.shape[1], takes_frames=True)
    with np.errstate(over="ignore", invalid="ignore"):
        log_likelihood = float(gmm.compute_log_likelihoods(frames).mean())
    check_finite(log_likelihood)
    return log_likelihood
