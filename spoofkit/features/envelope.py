"""The low-quefrency real cepstrum: the "RP" stream of Ma, Zhang and Sun, eqs. 6 to 10."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_even_dft_matrix
from spoofkit.features import spectral


@dataclass(frozen=True, kw_only=True)
class Envelope(spectral.SpectralFrontend):
    """The real cepstrum c = IDFT(ln abs(X)), truncated to `num_ceps` coefficients."""

    name = "envelope"

    num_ceps: int = spectral.declare_num_ceps(39)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        spectral.check_cepstra(self.num_ceps, len(self.bin_frequencies), "FFT bins")

    @cached_property
    def _cepstral_matrix(self) -> np.ndarray:
        # The inverse DFT, halved because the log of a magnitude is half that of a power.
        matrix: np.ndarray = (
            create_even_dft_matrix(self.fft_length, len(self.bin_frequencies), self.num_ceps) / (2 * self.fft_length)
        ).astype("f4")
        return matrix

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        features: np.ndarray = (
            np.log(
                self.compute_power_spectra(self.compute_windowed_frames(span)) * self.fft_length**2 + spectral.LOG_FLOOR
            )
            @ self._cepstral_matrix
        )
        return features
