"""The base class of filterbank cepstra: `lfcc`, `gfcc`, `rpcc` and `hecc`."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, override

import numpy as np

from spoofkit.dsp.filterbanks import create_dct_matrix
from spoofkit.features import spectral
from spoofkit.features.options import option

_LEVEL_PERCENTILE = 90  # Additive noise has the least effect on high-energy frames.


@dataclass(frozen=True, kw_only=True)
class CepstralFrontend(spectral.FilterbankFrontend):
    """Cepstra c = DCT(log(E + LOG_FLOOR)) of the band energies E, with logarithms to `log_base`."""

    log_base: ClassVar[float] = np.e

    delta_order: int = 2
    num_filters: int = option(20, "Number of filters in the filterbank.", low=2, high=1024)
    num_ceps: int = spectral.declare_num_ceps(20)
    norm_level: bool = option(False, "Measure c0 from its 90th percentile, so that gain has no effect.")

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        spectral.check_cepstra(self.num_ceps, self.num_filters, "filters")

    @cached_property
    def _cepstral_matrix(self) -> np.ndarray:
        matrix: np.ndarray = (create_dct_matrix(self.num_filters, self.num_ceps) / np.log(self.log_base)).astype(
            np.float32
        )
        return matrix

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        features: np.ndarray = (
            np.log(self.compute_band_energies(self.compute_windowed_frames(span)) + spectral.LOG_FLOOR)
            @ self._cepstral_matrix
        )
        return features

    @override
    def postprocess_static_features(self, features: np.ndarray) -> None:
        if self.norm_level:
            features[:, 0] -= np.percentile(features[:, 0], _LEVEL_PERCENTILE)
