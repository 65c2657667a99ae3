"""A single GMM: a universal background model, or a one-class countermeasure. `gmm_training` trains it."""

from dataclasses import dataclass
from typing import Self, override

from spoofkit.arrays import FeatureMatrix
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import Countermeasure, ModelMetadata
from spoofkit.models.gmm import compute_mean_log_likelihood
from spoofkit.numerics.gmm import Gmm


@dataclass(frozen=True, eq=False)
class UbmModel(Countermeasure):
    """One `gmm`. The score is its log-likelihood, averaged over the frames."""

    kind = "ubm"
    gmm: Gmm

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        return cls(ModelMetadata.from_stored(stored, path), Gmm.from_arrays(stored.arrays, "ubm"))

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.gmm.to_arrays("ubm"))

    @override
    def score(self, features: FeatureMatrix) -> float:
        return compute_mean_log_likelihood(self.gmm, features)
