"""Mel band levels in dB, as SpeechBrain's `Fbank` computes them for its ECAPA-TDNN."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import convert_hz_to_mel, convert_mel_to_hz
from spoofkit.dsp.framing import CentredFraming, create_window
from spoofkit.features.options import option
from spoofkit.features.source import SourceSignalFrontend
from spoofkit.features.spectral import FilterbankFrontend

_MIN_POWER = 1e-10
_RANGE_DB = 80


@dataclass(frozen=True, kw_only=True)
class EcapaFbank(FilterbankFrontend, SourceSignalFrontend):
    """10 log10 of the mel band energies, floored at 80 dB below the utterance's maximum."""

    name = "ecapa-fbank"

    preemphasis_coefficient: float = 0.0
    round_to_power_of_two: bool = False
    norm_means: bool = True
    num_mel_bins: int = option(80, "Number of mel filters.", low=3, high=1024)

    @cached_property
    @override
    def framing(self) -> CentredFraming:
        base_framing = super().framing
        return CentredFraming(base_framing.length, base_framing.shift)

    @cached_property
    @override
    def window(self) -> np.ndarray:
        return create_window(self.window_type, self.framing.length + 1, self.blackman_coeff)[:-1].astype(np.float32)

    @override
    def create_filters(self) -> np.ndarray:
        """Each triangle is symmetric in Hz, and as wide on both sides as the gap to the centre below it."""
        centres = convert_mel_to_hz(
            np.linspace(convert_hz_to_mel(self.band[0]), convert_hz_to_mel(self.band[1]), self.num_mel_bins + 2)
        )[:-1]
        filters: np.ndarray = np.maximum(0, 1 - np.abs(self.bin_frequencies[:, None] - centres[1:]) / np.diff(centres))
        return filters

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        features: np.ndarray = 10 * np.log10(
            np.maximum(self.compute_band_energies(self.compute_windowed_frames(span)), _MIN_POWER)
        )
        return features

    @override
    def postprocess_static_features(self, features: np.ndarray) -> None:
        np.maximum(features, features.max() - _RANGE_DB, out=features)
