"""The pitch-shift network as a detector and as an estimator. The `pitch-shift` recipe trains it."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import Countermeasure, Model, ModelMetadata, Regressor, check_features, check_finite
from spoofkit.models.shift_network_layers import SHIFTS, UNSHIFTED_CLASS, ShiftNetwork

_CLASS_WIDTH_DEVIATION = 12**-0.5  # of a shift that is uniform within its class


@dataclass(frozen=True, eq=False)
class ShiftNetworkModel(Model):
    """A trained `network`. The description decides which of the two subclasses a file holds."""

    kind = "shift-network"
    network: ShiftNetwork

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> ShiftNetworkModel:
        network = ShiftNetwork({name: array.astype(np.float32) for name, array in stored.arrays.items()})
        model_class = ShiftEstimator if "estimates" in stored.description else ShiftDetector
        return model_class(ModelMetadata.from_stored(stored, path), network)

    def export_arrays(self) -> dict[str, FloatArray]:
        """Return the weights in half precision, as the file stores them."""
        return {name: array.astype(np.float16) for name, array in self.network.weights.items()}

    def compute_log_probabilities(self, features: FeatureMatrix) -> FloatArray:
        """Return the log probability of each of `SHIFTS` for `features`, shape (frame_count, dimension)."""
        frames = check_features(features, len(self.network.weights["centre"]), takes_frames=True)
        check_finite(frames)
        return self.network.compute_log_probabilities(frames)


class ShiftDetector(ShiftNetworkModel, Countermeasure):
    """The score is the log odds that the pitch was not shifted."""

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.export_arrays())

    @override
    def score(self, features: FeatureMatrix) -> float:
        log_probabilities = self.compute_log_probabilities(features)
        shifted_log_probability = np.logaddexp.reduce(np.delete(log_probabilities, UNSHIFTED_CLASS))
        return float(log_probabilities[UNSHIFTED_CLASS] - shifted_log_probability)


class ShiftEstimator(ShiftNetworkModel, Regressor):
    """The score is the mean of the distribution over shifts, in semitones."""

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.export_arrays(), estimates="semitones")

    @override
    def score(self, features: FeatureMatrix) -> float:
        return self.estimate_with_scale(features)[0]

    @override
    def estimate_with_scale(self, features: FeatureMatrix) -> tuple[float, float]:
        probabilities = np.exp(self.compute_log_probabilities(features))
        mean = probabilities @ SHIFTS
        return float(mean), float(np.sqrt(probabilities @ (SHIFTS - mean) ** 2 + _CLASS_WIDTH_DEVIATION**2))
