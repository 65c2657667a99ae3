"""A classifier of windows of speech: linear in all features, plus a Gaussian kernel expansion in some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FloatArray

SUMMARY_SIZE = 8
"""The principal components of each feature group that the summary of a window holds."""

_MAX_Z_SCORE = 4


class WindowOutput(NamedTuple):
    """For each window: its score, higher for bona fide; whether it is speech; and a row of `summaries`."""

    scores: FloatArray
    is_speech: BoolArray
    summaries: FloatArray


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Standardises feature vectors, and projects each group of their columns on its principal components.

    Attributes
    ----------
    means, scales : ndarray, shape (dimension,)
        The mean and the inverse standard deviation of each column.
    projections : sequence of ndarray, each of shape (group_size, component_count)
        The scaled components of each group, in the order of the columns.
    """

    means: FloatArray
    scales: FloatArray
    projections: Sequence[FloatArray]

    def standardise_features(self, features: FloatArray) -> FloatArray:
        """Return the z-scores of `features`, shape (window_count, dimension), limited to 4 in magnitude."""
        z_scores = (features.astype(np.float32) - self.means) * self.scales
        return np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE, out=z_scores)

    def project_groups(self, z_scores: FloatArray) -> list[FloatArray]:
        """Return the components of each group of `z_scores`."""
        groups = np.split(z_scores, np.cumsum(list(map(len, self.projections[:-1]))), axis=1)
        return [group @ projection for group, projection in zip(groups, self._float32_projections, strict=True)]

    @cached_property
    def _float32_projections(self) -> list[FloatArray]:
        return [projection.astype(np.float32) for projection in self.projections]


@dataclass(frozen=True, eq=False)
class GaussianKernel:
    """The functions `exp(-|g * c - landmark|^2)` of the components `c`.

    Attributes
    ----------
    gains : ndarray, shape (group_count,)
        The factor `g` of each group's components. A group with the gain 0 is left out.
    landmarks : ndarray, shape (landmark_count, point_size)
        Training windows, as `locate_windows` gives them.
    """

    gains: FloatArray
    landmarks: FloatArray

    def locate_windows(self, components: Sequence[FloatArray]) -> FloatArray:
        """Return the points, shape (window_count, point_size), of the `components` of each group."""
        return np.hstack([part * np.float32(gain) for part, gain in zip(components, self.gains, strict=True) if gain])

    def evaluate_points(self, points: FloatArray) -> FloatArray:
        """Return the value of each function at each of `points`, shape (window_count, landmark_count)."""
        landmarks, squared_norms = self._float32_landmarks
        return np.asarray(np.exp(2 * points @ landmarks.T - squared_norms - np.vecdot(points, points)[:, None]))

    @cached_property
    def _float32_landmarks(self) -> tuple[FloatArray, FloatArray]:
        landmarks = self.landmarks.astype(np.float32)
        return landmarks, np.vecdot(landmarks, landmarks)


@dataclass(frozen=True, eq=False)
class WindowClassifier:
    """Gives a window the score `z . w + k . a + b`, for its z-scores `z` and its kernel values `k`.

    Attributes
    ----------
    linear_weights : ndarray, shape (dimension, 2)
        `w`, and the weights of a second, linear score that is positive for speech.
    kernel_weights : ndarray, shape (landmark_count,)
        `a`.
    biases : ndarray, shape (2,)
        `b` for both scores.
    """

    feature_map: FeatureMap
    kernel: GaussianKernel
    linear_weights: FloatArray
    kernel_weights: FloatArray
    biases: FloatArray

    @property
    def input_dimension(self) -> int:
        """The size of a window's feature vector."""
        return len(self.linear_weights)

    def classify_windows(self, features: FloatArray) -> WindowOutput:
        """Return the output for `features`, shape (window_count, input_dimension)."""
        z_scores = self.feature_map.standardise_features(features)
        components = self.feature_map.project_groups(z_scores)
        scores, speech_scores = (z_scores @ self.linear_weights + self.biases).T
        kernel_values = self.kernel.evaluate_points(self.kernel.locate_windows(components))
        summaries = np.hstack([part[:, :SUMMARY_SIZE] for part in components])
        return WindowOutput(scores + kernel_values @ self.kernel_weights, speech_scores > 0, summaries)

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """Return the arrays that a model file stores, with names that start with `prefix`."""
        arrays = {
            "means": self.feature_map.means,
            "scales": self.feature_map.scales,
            **{f"projection{index}": array for index, array in enumerate(self.feature_map.projections)},
            "gains": self.kernel.gains,
            "landmarks": self.kernel.landmarks,
            "linear_weights": self.linear_weights,
            "kernel_weights": self.kernel_weights,
            "biases": self.biases,
        }
        return {f"{prefix}/{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        """Invert `to_arrays`. Other `arrays` are ignored."""

        def get_array(name: str) -> FloatArray:
            return arrays[f"{prefix}/{name}"]

        projections = [get_array(f"projection{index}") for index in range(len(get_array("gains")))]
        return cls(
            FeatureMap(get_array("means"), get_array("scales"), projections),
            GaussianKernel(get_array("gains"), get_array("landmarks")),
            get_array("linear_weights"),
            get_array("kernel_weights"),
            get_array("biases"),
        )
