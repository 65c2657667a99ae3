"""A classifier for wideband and one for telephone-band speech, and how each uses the features of a window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.numerics.window_classifier import SUMMARY_SIZE, WindowClassifier, WindowOutput
from spoofkit.numerics.window_classifier_training import GroupSettings, WindowLabels, cross_validate_classifier
from spoofkit.verdicts.windowed.conditions import Condition

# In the order of `WindowFeatures`. The encoder's groups gain nothing from the kernel.
_ENCODER_SETTINGS = (GroupSettings(320, 0.21), GroupSettings(192, 0.21), GroupSettings(512, 0.28))
_WIDEBAND_SETTINGS = (
    *_ENCODER_SETTINGS,
    GroupSettings(440, 0.33, 0.42),
    GroupSettings(280, 0.26, 0.34),
    GroupSettings(180, 0.28, 0.38),
    GroupSettings(180, 0.21, 0.27),
)
# The low texture is the same with and without the upper band, so wideband speech teaches it too.
_NARROWBAND_SETTINGS = (
    *_ENCODER_SETTINGS,
    GroupSettings(440, 0.42, 0.7),
    GroupSettings(SUMMARY_SIZE, 0),
    GroupSettings(180, 0.28),
    GroupSettings(180, 0.21),
)
_DEGRADED_WEIGHT = 0.25  # in the wideband classifier; more costs accuracy on clean speech, and gains little
_NARROWBAND_WEIGHT = 2  # in the narrowband classifier


class BandOutput(NamedTuple):
    """A `WindowOutput` with the scores of both classifiers. The wideband one gives `is_speech` and `summaries`."""

    wideband_scores: FloatArray
    is_speech: BoolArray
    summaries: FloatArray
    narrowband_scores: FloatArray

    @classmethod
    def from_outputs(cls, wideband: WindowOutput, narrowband: WindowOutput) -> Self:
        """Join the outputs of the two classifiers on the same windows."""
        return cls(*wideband, narrowband.scores)

    def select_windows(self, rows: slice | BoolArray) -> BandOutput:
        """Return the output for the windows `rows`."""
        return BandOutput(
            self.wideband_scores[rows], self.is_speech[rows], self.summaries[rows], self.narrowband_scores[rows]
        )

    def get_scores(self, quality: SignalQuality) -> FloatArray:
        """Return the scores that apply to the windows of a recording of `quality`."""
        return self.narrowband_scores if Condition.from_quality(quality).is_narrowband else self.wideband_scores


@dataclass(frozen=True, eq=False)
class BandClassifiers:
    """The `wideband` and the `narrowband` classifier."""

    wideband: WindowClassifier
    narrowband: WindowClassifier

    def classify_windows(self, windows: Sequence[Sequence[FloatArray]]) -> BandOutput:
        """Return the output for `windows`, each of which is a `WindowFeatures`."""
        features = np.array(list(map(np.concatenate, windows))).reshape(-1, self.wideband.input_dimension)
        return BandOutput.from_outputs(
            self.wideband.classify_windows(features), self.narrowband.classify_windows(features)
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that a model file stores."""
        return self.wideband.to_arrays("wideband") | self.narrowband.to_arrays("narrowband")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Invert `to_arrays`. Other `arrays` are ignored."""
        return cls(WindowClassifier.from_arrays(arrays, "wideband"), WindowClassifier.from_arrays(arrays, "narrowband"))


def fit_band_classifiers(
    features: FloatArray,
    group_sizes: Sequence[int],
    labels: WindowLabels,
    is_degraded: BoolArray,
    is_narrowband: BoolArray,
    rng: np.random.Generator,
) -> tuple[BandClassifiers, BandOutput]:
    """Call `cross_validate_classifier` for each band. Both fits use all windows, with different weights."""
    wideband_labels = labels._replace(weights=labels.weights * np.where(is_degraded, _DEGRADED_WEIGHT, 1))
    wideband, wideband_output = cross_validate_classifier(
        features, group_sizes, _WIDEBAND_SETTINGS, wideband_labels, rng
    )
    labels = labels._replace(weights=labels.weights * np.where(is_narrowband, _NARROWBAND_WEIGHT, 1))
    narrowband, narrowband_output = cross_validate_classifier(features, group_sizes, _NARROWBAND_SETTINGS, labels, rng)
    return BandClassifiers(wideband, narrowband), BandOutput.from_outputs(wideband_output, narrowband_output)
