"""Frame-level fusion of feature streams: concatenation, or the adaptive weighted sum of Ma, Zhang and Sun."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray

METHODS = ("adaptive", "concat")


@dataclass(frozen=True)
class ColumnStatistics:
    """The sum, minimum and maximum of each column. Adding two instances pools their rows."""

    row_count: int
    sums: FloatArray
    lows: FloatArray
    highs: FloatArray

    @staticmethod
    def from_frames(frames: FloatArray) -> ColumnStatistics:
        """Return the statistics of `frames`, shape (frame_count, dimension)."""
        return ColumnStatistics(
            len(frames), frames.sum(axis=0, dtype=np.float64), frames.min(axis=0), frames.max(axis=0)
        )

    def __add__(self, other: ColumnStatistics) -> ColumnStatistics:
        lows = np.minimum(self.lows, other.lows)
        highs = np.maximum(self.highs, other.highs)
        return ColumnStatistics(self.row_count + other.row_count, self.sums + other.sums, lows, highs)


def fit_adaptive_fusion(statistics: Sequence[ColumnStatistics]) -> dict[str, object]:
    """Return the stored parameters of an adaptive fusion, given each stream's `statistics` (eqs. 18 to 23).

    Each column is min-max scaled to [0, 1]. A stream's weight is proportional to its mean scaled value.
    """
    lows = np.array([stream.lows for stream in statistics], np.float64)
    spans = np.array([stream.highs for stream in statistics], np.float64) - lows
    spans[spans == 0] = 1
    averages = ((np.array([stream.sums / stream.row_count for stream in statistics]) - lows) / spans).mean(axis=1)
    averages = np.maximum(averages, 1e-12)
    return {"lows": lows.tolist(), "spans": spans.tolist(), "weights": (averages / averages.sum()).tolist()}


class FeatureFusion:
    """A fusion by `method`, whose parameters `fitted` come from `fit_adaptive_fusion` or are empty."""

    def __init__(self, method: str, fitted: Mapping[str, object]) -> None:
        self.method = method
        self.fitted = fitted
        if method == "adaptive":
            self._lows = np.array(fitted["lows"], np.float32)
            self._gains = (np.array(fitted["weights"])[:, None] / np.array(fitted["spans"])).astype(np.float32)

    def __call__(self, streams: Sequence[FeatureMatrix]) -> FeatureMatrix:
        """Return the fusion of `streams`, each of shape (frame_count, dimension)."""
        if self.method == "concat":
            return np.hstack(streams)
        total = np.zeros_like(streams[0])
        for stream, low, gain in zip(streams, self._lows, self._gains, strict=True):
            total += (stream - low) * gain  # eq. 24; values outside the fitted range are not clipped
        return total
