"""Jiang and others' multiscale features: measures of each frame in each wavelet sub-band, from the lowest band."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp import chaos, filterbanks, lpc, subbands
from spoofkit.errors import DataError
from spoofkit.features import spectral
from spoofkit.features.base import Frontend
from spoofkit.features.options import option


@dataclass(frozen=True, kw_only=True)
class MultiscaleFrontend(Frontend):
    """Features of each of the `wavelet_levels` + 1 sub-band signals of a db4 wavelet decomposition."""

    frame_length: float = 20.0
    endpoints: bool = True
    preemphasis_coefficient: float = option(0.97, "Pre-emphasis coefficient; 0 disables it.", low=0, high=1)
    wavelet_levels: int = option(3, "Levels of db4 wavelets; there is one more band.", low=0, high=6)

    @property
    @override
    def margin(self) -> int:
        return subbands.compute_context_size(self.wavelet_levels) + 1

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        emphasised = span[1:-1] - self.preemphasis_coefficient * span[:-2].astype(np.float64)
        bands = subbands.decompose_into_subbands(emphasised, self.wavelet_levels)[:, self.margin - 1 : 1 - self.margin]
        return np.hstack(
            self.compute_band_features([self.framing.split_frames(band.astype(np.float32)) for band in bands]),
            dtype="f4",
        )

    def compute_band_features(self, bands: list[np.ndarray]) -> list[np.ndarray]:
        """Return column blocks from each band's unwindowed frames, shape (frame_count, frame_length)."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Nonlinear(MultiscaleFrontend):
    """Per band: delay, correlation dimension, Kolmogorov entropy, largest Lyapunov exponent and Hurst exponent."""

    name = "nonlinear"

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if not chaos.MIN_SERIES_LENGTH <= self.framing.length <= chaos.MAX_SERIES_LENGTH:
            raise DataError(
                f"nonlinear measures need frames of {chaos.MIN_SERIES_LENGTH} to {chaos.MAX_SERIES_LENGTH:,} samples, "
                f"not {self.framing.length:,}; change --frame-length"
            )

    @property
    @override
    def nonlinear_dimension(self) -> int:
        return len(chaos.MEASURES) * (self.wavelet_levels + 1)

    @override
    def compute_band_features(self, bands: list[np.ndarray]) -> list[np.ndarray]:
        return [chaos.compute_chaos_measures(frames) for frames in bands]


@dataclass(frozen=True, kw_only=True)
class Acoustic(MultiscaleFrontend, spectral.FilterbankFrontend):
    """Per band: mel cepstra from c1, then prediction coefficients."""

    name = "acoustic"

    num_filters: int = option(24, "Number of filters in the filterbank.", low=2, high=1024)
    num_ceps: int = spectral.declare_num_ceps(12)
    lpc_order: int = option(4, "Order of linear prediction.", low=1, high=64)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        spectral.check_cepstra(self.num_ceps, self.num_filters - 1, "cepstra after c0")
        spectral.check_lpc_order(self.lpc_order, self.framing.length)

    @override
    def create_filters(self) -> np.ndarray:
        return filterbanks.create_warped_filters(
            self.bin_frequencies, self.band, self.num_filters, filterbanks.MEL_BREAK_HZ
        )

    @cached_property
    def _cepstral_matrix(self) -> np.ndarray:
        return filterbanks.create_dct_matrix(self.num_filters, self.num_ceps + 1)[:, 1:].astype(np.float32)

    @override
    def compute_band_features(self, bands: list[np.ndarray]) -> list[np.ndarray]:
        blocks = []
        for windowed_frames in map(self.apply_window, bands):
            cepstra = np.log(self.compute_band_energies(windowed_frames) + spectral.LOG_FLOOR) @ self._cepstral_matrix
            blocks += [cepstra, lpc.compute_lpc_coefficients(windowed_frames[:, : self.framing.length], self.lpc_order)]
        return blocks


@dataclass(frozen=True, kw_only=True)
class Chaotic(Acoustic, Nonlinear):
    """The acoustic columns, then the nonlinear ones."""

    name = "chaotic"

    @override
    def compute_band_features(self, bands: list[np.ndarray]) -> list[np.ndarray]:
        return Acoustic.compute_band_features(self, bands) + Nonlinear.compute_band_features(self, bands)
