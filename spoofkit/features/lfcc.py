"""Linear-frequency cepstra. The defaults are those of the ASVspoof 2019 baseline B02."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_warped_filters
from spoofkit.features.band_cepstra import CepstralFrontend
from spoofkit.features.options import option


@dataclass(frozen=True, kw_only=True)
class Lfcc(CepstralFrontend):
    """The DCT of the log10 energies of linearly spaced triangular filters."""

    name = "lfcc"
    log_base = 10.0

    frame_length: float = 20.0
    delta_window: int = 1
    delta_style: str = "difference"
    knee_freq: float = option(
        0.0, "Break frequency in Hz of the filter spacing; 0 is linear, 700 is mel.", low=0, high=192000
    )

    @override
    def create_filters(self) -> np.ndarray:
        return create_warped_filters(self.bin_frequencies, self.band, self.num_filters, self.knee_freq)
