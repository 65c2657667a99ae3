"""Spectral flux features, which detect splices."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_warped_filters
from spoofkit.dsp.framing import Framing
from spoofkit.features import spectral
from spoofkit.features.options import option

_BREAK_FREQUENCY_HZ = 1000  # Hz
_POWER_FLOOR = 1e-9  # about the power that 16-bit rounding leaves in a band


@dataclass(frozen=True, kw_only=True)
class Joins(spectral.FilterbankFrontend):
    """The change of the log band energies across each frame centre, in six columns."""

    name = "joins"

    frame_length: float = 20.0
    frame_shift: float = 5.0
    window_type: str = "hanning"
    num_filters: int = option(24, "Number of filters in the filterbank.", low=2, high=1024)

    @cached_property
    def _frame_offset(self) -> int:
        """Half the frame length in frame shifts, and at least 1."""
        return max(1, round(self.framing.length / self.framing.shift / 2))

    @property
    @override
    def margin(self) -> int:
        return 3 * self._frame_offset * self.framing.shift + 1

    @override
    def create_filters(self) -> np.ndarray:
        return create_warped_filters(self.bin_frequencies, self.band, self.num_filters, _BREAK_FREQUENCY_HZ)

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        """Return the mean decrease, increase and centred absolute change, then their excess over the neighbours."""
        levels = np.log(self.compute_band_energies(self.compute_windowed_frames(span)) + _POWER_FLOOR)
        changes = levels[2 * self._frame_offset :] - levels[: -2 * self._frame_offset]
        centred_changes = changes - changes.mean(axis=1, keepdims=True)
        flux = np.column_stack(
            [part.mean(axis=1) for part in (np.maximum(-changes, 0), np.maximum(changes, 0), abs(centred_changes))]
        )
        before, current, after = (
            flux[: -4 * self._frame_offset],
            flux[2 * self._frame_offset : -2 * self._frame_offset],
            flux[4 * self._frame_offset :],
        )
        # The zeros outside a recording are no edit.
        context_frames = Framing(self.framing.length + 2 * self.margin, self.framing.shift).split_frames(span)
        edge_length = self.framing.shift // 4 + 1
        is_inside = context_frames[:, :edge_length].any(axis=1) & context_frames[:, -edge_length:].any(axis=1)
        features: np.ndarray = np.hstack((current, current - np.maximum(before, after))) * np.reshape(
            is_inside, (-1, 1)
        )
        return features
