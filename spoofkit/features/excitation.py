"""Sub-band kurtosis and periodicity of the LP residual, which vocoders distort."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.features.residual_bands import EPSILON, ResidualBandFrontend, compute_power_envelopes

_PITCH_RANGE_HZ = (70, 400)  # Hz


@dataclass(frozen=True, kw_only=True)
class Excitation(ResidualBandFrontend):
    """Kurtosis and periodicity of the LP residual, in 2 * num_bands + 1 columns."""

    name = "excitation"

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        """Return ln(1 + N * sum(p^2)) of each band's and the full-band envelope p, then each band's periodicity."""
        spectra = self.compute_normalised_spectra(self.compute_windowed_frames(span))
        bands = self.split_bands(spectra)
        log_kurtosis = [
            np.log1p(np.vecdot(envelope, envelope) * envelope.shape[-1])
            for envelope in (compute_power_envelopes(bands), compute_power_envelopes(spectra[:, None]))
        ]
        autocorrelation = np.abs(np.fft.ifft(np.square(np.abs(bands)), 2 * bands.shape[-1]))
        lags_per_second = autocorrelation.shape[-1] * self.sample_frequency / self.fft_length
        min_lag, max_lag = (
            min(max(1, round(lags_per_second / hertz)), bands.shape[-1]) for hertz in _PITCH_RANGE_HZ[::-1]
        )
        periodicity = autocorrelation[:, :, min_lag : max_lag + 1] / (autocorrelation[:, :, :1] + EPSILON)
        period = periodicity[:, : 1 + self.num_bands // 4].sum(axis=1).argmax(axis=1)  # the low bands hold the voicing
        return np.hstack((*log_kurtosis, periodicity[np.arange(len(period)), :, period]))
