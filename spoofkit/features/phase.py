"""Inter-band synchrony and biphase of the LP residual."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.features.residual_bands import EPSILON, ResidualBandFrontend, compute_power_envelopes


@dataclass(frozen=True, kw_only=True)
class Phase(ResidualBandFrontend):
    """Phase features of the LP residual, in 2 * num_bands + 6 columns."""

    name = "phase"

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        """Return each band's correlation with the other bands and with their derivative, then the biphase."""
        spectra = self.compute_normalised_spectra(self.compute_windowed_frames(span))
        power = compute_power_envelopes(self.split_bands(spectra))
        # The second difference removes the shape of the window.
        modulations = 2 * power - np.roll(power, 3, axis=-1) - np.roll(power, -3, axis=-1)
        modulations = _normalise_rows(modulations)
        other_bands = _normalise_rows(modulations.sum(axis=1, keepdims=True) - modulations)
        slopes = np.roll(other_bands, -1, axis=-1) - np.roll(other_bands, 1, axis=-1)
        biphase_columns = []
        for bin_count in (spectra.shape[1] // 8, spectra.shape[1] // 2):
            analytic = np.fft.ifft(np.pad(spectra[:, :bin_count], ((0, 0), (1, bin_count - 1))))
            magnitudes = np.abs(analytic)
            skew = np.vecdot(magnitudes**2, analytic) / (np.vecdot(magnitudes**2, magnitudes) + EPSILON)
            # Inverting the polarity negates the skew, but not its square.
            doubled_phase = skew * skew / (np.abs(skew) + EPSILON)
            biphase_columns += [np.abs(skew), doubled_phase.real, doubled_phase.imag]
        return np.column_stack((np.vecdot(modulations, other_bands), np.vecdot(modulations, slopes), *biphase_columns))


def _normalise_rows(rows: np.ndarray) -> np.ndarray:
    result: np.ndarray = rows / np.sqrt(np.vecdot(rows, rows) + EPSILON)[..., None]
    return result
