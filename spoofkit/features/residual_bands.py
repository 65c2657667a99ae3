"""Analytic sub-band signals of the LP residual, for `excitation` and `phase`."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.errors import DataError
from spoofkit.features.options import option
from spoofkit.features.source import SourceSignalFrontend
from spoofkit.features.spectral import SpectralFrontend

EPSILON = np.float32(1e-20)
_MIN_BAND_BINS = 8


@dataclass(frozen=True, kw_only=True)
class ResidualBandFrontend(SpectralFrontend, SourceSignalFrontend):
    """A front-end that splits the spectrum of the LP residual into `num_bands` bands of equal width."""

    frames_per_span = 128

    signal: str = "residual"
    frame_length: float = 32.0
    preemphasis_coefficient: float = 0.0
    window_type: str = "hanning"
    num_bands: int = option(8, "Number of equal-width bands of the LP residual.", low=2, high=64)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fft_length // 2 < _MIN_BAND_BINS * self.num_bands:
            raise DataError(f"--num-bands={self.num_bands} leaves a band under {_MIN_BAND_BINS} FFT bins; lower it")

    def compute_normalised_spectra(self, windowed_frames: np.ndarray) -> np.ndarray:
        """Return unit-energy spectra without DC, shape (frame_count, fft_length // 2), of windowed frames."""
        spectra = np.fft.rfft(windowed_frames, norm="forward")[:, 1:]
        normalised_spectra: np.ndarray = spectra / np.sqrt(np.vecdot(spectra, spectra).real + EPSILON)[:, None]
        return normalised_spectra

    def split_bands(self, spectra: np.ndarray) -> np.ndarray:
        """Reshape `spectra` to (frame_count, num_bands, bins_per_band), dropping the remaining bins."""
        return spectra[:, : spectra.shape[1] // self.num_bands * self.num_bands].reshape(
            len(spectra), self.num_bands, -1
        )


def compute_power_envelopes(bands: np.ndarray) -> np.ndarray:
    """Return the power envelopes of `bands`, shape (..., 2 * bins_per_band), each normalised to sum to 1."""
    power = np.square(np.abs(np.fft.ifft(bands, 2 * bands.shape[-1])))
    return power / (power.sum(axis=-1, keepdims=True) + EPSILON)
