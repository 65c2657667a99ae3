"""Gammatone cepstra (Ma, Zhang and Sun). The band's edges are the first and last centre frequencies."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_gammatone_filters
from spoofkit.features.band_cepstra import CepstralFrontend


@dataclass(frozen=True, kw_only=True)
class Gfcc(CepstralFrontend):
    """Cepstra of fourth-order gammatone filters that are equally spaced in ERB rate."""

    name = "gfcc"

    num_filters: int = 40
    num_ceps: int = 13
    low_freq: float = 50.0
    high_freq: float = -200.0

    @override
    def create_filters(self) -> np.ndarray:
        return create_gammatone_filters(self.bin_frequencies, self.num_filters, *self.band)
