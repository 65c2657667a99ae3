"""Peaks of the cepstrally smoothed spectrum (Ma, Zhang and Sun, eq. 11)."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_even_dft_matrix
from spoofkit.features.envelope import Envelope
from spoofkit.features.options import option

_MIN_CURVATURE_DB = 1e-4  # A smaller curvature is rounding error, as in digital silence
_PROMINENCE_OFFSET = 0.7  # of the ripples' period: 375 Hz with the defaults


@dataclass(frozen=True, kw_only=True)
class Formants(Envelope):
    """Frequency (Hz), bandwidth (Hz) and level (dB) of each peak in turn; three zeros for a missing peak."""

    name = "formants"

    num_ceps: int = 30
    num_formants: int = option(4, "Number of formants, from the lowest frequency.", low=1, high=32)
    formant_prominence: float = option(2.0, "Minimum prominence of a formant in dB; 0 keeps all peaks.", low=0, high=60)

    @cached_property
    def _inverse_cepstral_matrix(self) -> np.ndarray:
        matrix: np.ndarray = create_even_dft_matrix(self.fft_length, self.num_ceps, len(self.bin_frequencies)) * (
            20 / np.log(10)
        )
        return matrix

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        level = super().compute_static_features(span) @ self._inverse_cepstral_matrix
        differences = np.diff(level, axis=1)
        frame_index, left_bin = np.nonzero((differences[:, :-1] > 0) & (differences[:, 1:] <= 0))
        curvature = differences[frame_index, left_bin] - differences[frame_index, left_bin + 1]
        is_peak = curvature > _MIN_CURVATURE_DB
        if self.formant_prominence:
            # Truncating the cepstrum causes ripples in the valleys, which would be detected as formants.
            bin_distance = round(_PROMINENCE_OFFSET * self.fft_length / self.num_ceps)
            last_bin = level.shape[1] - 1
            left, right = (
                np.abs(last_bin - np.abs(last_bin - np.abs(left_bin + 1 + side)))
                for side in (-bin_distance, bin_distance)
            )
            is_peak &= (
                level[frame_index, left_bin + 1] - (level[frame_index, left] + level[frame_index, right]) / 2
                > self.formant_prominence
            )
        frame_index, left_bin, curvature = frame_index[is_peak], left_bin[is_peak], curvature[is_peak]

        # A parabola through the peak bin and its neighbours gives the frequency, the level and the 3 dB bandwidth.
        slope = (differences[frame_index, left_bin] + differences[frame_index, left_bin + 1]) / 2
        offset = slope / curvature
        bin_width = self.sample_frequency / self.fft_length
        peaks = np.column_stack(
            (
                (left_bin + 1 + offset) * bin_width,
                np.minimum(2 * np.sqrt(6 / curvature) * bin_width, self.sample_frequency / 2),
                level[frame_index, left_bin + 1] + slope * offset / 2,
            )
        )
        rank = np.arange(len(frame_index)) - np.searchsorted(frame_index, frame_index)
        is_kept = rank < self.num_formants
        result = np.zeros((len(level), self.num_formants, 3), np.float32)
        result[frame_index[is_kept], rank[is_kept]] = peaks[is_kept]
        result[~np.isfinite(level[:, 0])] = np.nan  # distinguishes non-finite samples from missing peaks
        return result.reshape(len(level), -1)
