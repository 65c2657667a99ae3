"""Mel cepstra of the residual phase and of the Hilbert envelope (Agarwal, Nalluri and Kulkarni, section 3.2.1)."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import MEL_BREAK_HZ, create_warped_filters
from spoofkit.features.band_cepstra import CepstralFrontend
from spoofkit.features.source import SourceSignalFrontend


@dataclass(frozen=True, kw_only=True)
class Rpcc(CepstralFrontend, SourceSignalFrontend):
    """Mel cepstra of the residual phase r / h, where r is the LP residual and h is its Hilbert envelope."""

    name = "rpcc"

    signal: str = "phase"
    frame_length: float = 20.0
    preemphasis_coefficient: float = 0.0
    num_filters: int = 40

    @override
    def create_filters(self) -> np.ndarray:
        return create_warped_filters(self.bin_frequencies, self.band, self.num_filters, MEL_BREAK_HZ)


@dataclass(frozen=True, kw_only=True)
class Hecc(Rpcc):
    """Mel cepstra of the Hilbert envelope of the LP residual."""

    name = "hecc"

    signal: str = "envelope"
