"""A one-class countermeasure: a Gaussian of bona fide vectors. It is fitted on no attack, so none is unseen to it."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.errors import DataError, format_count
from spoofkit.io.model_file import StoredModel
from spoofkit.labels import POSITIVE
from spoofkit.models.backend import Backend, BackendOptions
from spoofkit.models.base import ModelMetadata, check_features
from spoofkit.models.training_data import LabelledVectors
from spoofkit.numerics.one_class import ShrunkGaussian

_MIN_UTTERANCES = 3


@dataclass(frozen=True, eq=False)
class OneClassModel(Backend):
    """The score is `-log(1 + d)`, with `d` the squared Mahalanobis distance under `gaussian`."""

    kind = "one-class"
    gaussian: ShrunkGaussian

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        return cls(ModelMetadata.from_stored(stored, path), ShrunkGaussian.from_arrays(stored.arrays))

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.gaussian.to_arrays())

    @classmethod
    def fit_vectors(cls, data: LabelledVectors, options: BackendOptions) -> Self:
        """Fit on the bona fide vectors of `data`. No option applies."""
        vectors = data.vectors[data.labels.classes == POSITIVE]
        if len(vectors) < _MIN_UTTERANCES:
            raise DataError(
                f"{data.labels.path}: labels {format_count(len(vectors), 'utterance')} as real; hundreds are needed"
            )
        metadata = ModelMetadata(data.spec, {"utterances": len(vectors)}, data.provenance)
        return cls(metadata, ShrunkGaussian.from_vectors(vectors))

    @override
    def score(self, features: FeatureMatrix) -> float:
        vector = check_features(features, len(self.gaussian.centre))[0]
        # The logarithm makes the scores of bona fide speech roughly normal, as calibration assumes.
        return float(-np.log1p(self.gaussian.compute_squared_distance(vector)))
