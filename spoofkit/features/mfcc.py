"""Mel-frequency cepstra, as Kaldi's compute-mfcc-feats."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import create_dct_matrix
from spoofkit.features import spectral
from spoofkit.features.kaldi_mel import KaldiMelFrontend, compute_floored_log
from spoofkit.features.options import option


@dataclass(frozen=True, kw_only=True)
class Mfcc(KaldiMelFrontend):
    """The DCT of the log mel energies, with the lifter 1 + L / 2 * sin(pi * n / L), L = `cepstral_lifter`."""

    name = "mfcc"

    num_ceps: int = spectral.declare_num_ceps(13)
    cepstral_lifter: float = option(22.0, "Constant of the sine lifter; 0 turns it off.", low=0, high=1000)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        spectral.check_cepstra(self.num_ceps, self.num_mel_bins, "mel filters")

    @cached_property
    def _cepstral_matrix(self) -> np.ndarray:
        matrix = create_dct_matrix(self.num_mel_bins, self.num_ceps)
        if self.cepstral_lifter:
            matrix *= 1 + self.cepstral_lifter / 2 * np.sin(np.pi * np.arange(self.num_ceps) / self.cepstral_lifter)
        if self.htk_compat:
            matrix[:, 0] *= np.sqrt(2)
        return matrix.astype(np.float32)

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        windowed_frames, energy = self.compute_frames_and_energies(span)
        cepstra = compute_floored_log(self.compute_band_energies(windowed_frames)) @ self._cepstral_matrix
        if energy is not None:
            cepstra[:, 0] = energy
        features: np.ndarray = np.roll(cepstra, -1, axis=1) if self.htk_compat else cepstra
        return features
