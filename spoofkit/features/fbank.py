"""Mel filterbank energies, as Kaldi's compute-fbank-feats."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp.energy import PCM_SCALE
from spoofkit.features.kaldi_mel import KaldiMelFrontend, compute_floored_log
from spoofkit.features.options import option


@dataclass(frozen=True, kw_only=True)
class Fbank(KaldiMelFrontend):
    """Mel band energies, optionally logarithmic and with a column of log frame energy."""

    name = "fbank"

    use_energy: bool = False
    use_log_fbank: bool = option(True, "Take the log of the band energies.")
    use_power: bool = option(True, "Filter the power spectrum; if false, the magnitude.")

    @override
    def compute_power_spectra(self, windowed_frames: np.ndarray) -> np.ndarray:
        power = super().compute_power_spectra(windowed_frames)
        # The filters hold the square of the scale, and a magnitude needs it once.
        return power if self.use_power else np.sqrt(power) / (self.fft_length * PCM_SCALE)

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        windowed_frames, energy = self.compute_frames_and_energies(span)
        bands = self.compute_band_energies(windowed_frames)
        if self.use_log_fbank:
            bands = compute_floored_log(bands)
        if energy is None:
            return bands
        return np.column_stack((bands, energy) if self.htk_compat else (energy, bands))
