"""Constant-Q cepstra, with the settings of the ASVspoof 2019 baseline B01."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.constant_q import ConstantQ, compose_with_spline
from spoofkit.dsp.filterbanks import create_dct_matrix
from spoofkit.errors import DataError
from spoofkit.features import spectral
from spoofkit.features.base import Frontend
from spoofkit.features.options import option

_MIN_BINS = 4
_MAX_BINS = 4096
_MAX_LINEAR_POINTS = 200_000


@dataclass(frozen=True, kw_only=True)
class Cqcc(Frontend):
    """The DCT of the log constant-Q power spectrum, resampled to a linear frequency axis by a spline.

    Each bin has its own window; `frame_length` only sets the frame centres, which align with other front-ends.
    """

    name = "cqcc"
    frames_per_span = 768

    delta_order: int = 2
    delta_window: int = 3
    num_ceps: int = spectral.declare_num_ceps(30)
    bins_per_octave: int = option(96, "Constant-Q bins per octave.", low=3, high=384)
    first_octave_points: int = option(16, "Points of the linear axis in the first octave.", low=1, high=256)
    low_freq: float = option(15.625, "Lowest bin in Hz.", low=1, high=192000)
    high_freq: float = option(0.0, "High cutoff in Hz; 0 or less is relative to the Nyquist frequency.")

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        spectral.check_band((self.transform.min_frequency, self.transform.max_frequency), self.sample_frequency)
        if (
            not _MIN_BINS <= len(self.transform.centre_frequencies) <= _MAX_BINS
            or len(self._linear_axis) > _MAX_LINEAR_POINTS
        ):
            raise DataError(
                f"these settings need {_MIN_BINS} to {_MAX_BINS:,} constant-Q bins "
                f"and at most {_MAX_LINEAR_POINTS:,} linear points; "
                "change --bins-per-octave, --low-freq or --first-octave-points"
            )
        spectral.check_cepstra(self.num_ceps, len(self._linear_axis), "points of the linear axis")

    @cached_property
    def transform(self) -> ConstantQ:
        """The constant-Q transform from `low_freq` to `high_freq`."""
        high = spectral.resolve_high_frequency(self.high_freq, self.sample_frequency)
        return ConstantQ(self.sample_frequency, self.bins_per_octave, self.low_freq, high)

    @property
    @override
    def margin(self) -> int:
        return self.transform.context_size

    @property
    def _linear_axis(self) -> np.ndarray:
        centres = self.transform.centre_frequencies
        return np.arange(centres[0], centres[-1], centres[0] / self.first_octave_points)

    @cached_property
    def _cepstral_matrix(self) -> np.ndarray:
        axis = self._linear_axis
        return compose_with_spline(
            self.transform.centre_frequencies, axis, create_dct_matrix(len(axis), self.num_ceps)
        ).astype(np.float32)

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        first_centre = self.margin + self.framing.length // 2
        power = self.transform.compute_power(span, first_centre, self.framing.shift, len(self.frames(span)))
        power += spectral.LOG_FLOOR
        features: np.ndarray = np.log(power, out=power).T @ self._cepstral_matrix
        return features
