"""Front-ends that start from short-time spectra, and those that pass them through a filterbank."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.filterbanks import Filterbank
from spoofkit.dsp.framing import WINDOW_TYPES, create_window
from spoofkit.errors import DataError
from spoofkit.features.base import Frontend
from spoofkit.features.options import option

LOG_FLOOR = float(np.finfo(np.float64).eps)  # added before a logarithm, as in the ASVspoof baselines


@dataclass(frozen=True, kw_only=True)
class SpectralFrontend(Frontend):
    """A front-end based on the short-time Fourier transform of pre-emphasised, windowed frames."""

    preemphasis_coefficient: float = option(0.97, "Pre-emphasis coefficient; 0 disables it.", low=0, high=1)
    window_type: str = option("hamming", "Window shape.", choices=WINDOW_TYPES)
    blackman_coeff: float = option(0.42, "Constant of the Blackman window.", low=0, high=1)
    fft_size: int = option(0, "FFT points; 0 follows the frame length.", low=0, high=65536)
    round_to_power_of_two: bool = option(True, "Pad a frame to a power of two, unless --fft-size is given.")

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fft_length < self.framing.length:
            raise DataError(
                f"a frame of {self.framing.length} samples is longer than --fft-size={self.fft_length}; "
                "raise that, or set it to 0 so that it follows the frame"
            )

    @property
    @override
    def margin(self) -> int:
        return 1  # pre-emphasis looks one sample back

    @cached_property
    def fft_length(self) -> int:
        """The FFT length in samples: `fft_size`, or the frame length, optionally rounded up to a power of two."""
        length = self.framing.length
        return self.fft_size or (1 << (length - 1).bit_length() if self.round_to_power_of_two else length)

    @property
    def bin_frequencies(self) -> np.ndarray:
        """The frequencies of the FFT bins in Hz, shape (fft_length // 2 + 1,)."""
        return np.fft.rfftfreq(self.fft_length, 1 / self.sample_frequency)

    @cached_property
    def window(self) -> np.ndarray:
        """The analysis window, with one value per sample of a frame."""
        return create_window(self.window_type, self.framing.length, self.blackman_coeff).astype(np.float32)

    def compute_preemphasised_frames(self, span: np.ndarray) -> np.ndarray:
        """Return the frames of y[n] = x[n] - a * x[n - 1], where x is `span` and a is `preemphasis_coefficient`."""
        emphasised = span[:-2] * np.float32(-self.preemphasis_coefficient)
        emphasised += span[1:-1]
        return self.framing.split_frames(emphasised)

    def compute_windowed_frames(self, span: np.ndarray) -> np.ndarray:
        """Return the pre-emphasised, windowed and zero-padded frames of `span`, shape (frame_count, fft_length)."""
        return self.apply_window(self.compute_preemphasised_frames(span))

    def apply_window(self, frames: np.ndarray) -> np.ndarray:
        """Return `frames` multiplied by the window and zero-padded, shape (frame_count, fft_length)."""
        windowed_frames = np.zeros((len(frames), self.fft_length), np.float32)
        np.multiply(frames, self.window, out=windowed_frames[:, : self.framing.length])
        return windowed_frames

    def compute_power_spectra(self, windowed_frames: np.ndarray) -> np.ndarray:
        """Return abs(X / fft_length)^2 of windowed frames, shape (frame_count, bin_count)."""
        # With its default scaling NumPy transforms float32 in double precision, at half the speed or less.
        magnitudes = np.abs(np.fft.rfft(windowed_frames, norm="forward"))
        return np.square(magnitudes, out=magnitudes)


@dataclass(frozen=True, kw_only=True)
class FilterbankFrontend(SpectralFrontend):
    """A front-end that applies a filterbank to the power spectrum. A subclass overrides `create_filters`."""

    low_freq: float = option(0.0, "Low edge of the filters in Hz.", low=0, high=192000)
    high_freq: float = option(0.0, "High cutoff in Hz; 0 or less is relative to the Nyquist frequency.")

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        check_band(self.band, self.sample_frequency)
        if not self.create_filters().any(axis=0).all():
            raise DataError("some filters cover no FFT bin; use fewer filters, a longer frame or a larger --fft-size")

    def create_filters(self) -> np.ndarray:
        """Return the filter weights, shape (bin_count, filter_count)."""
        raise NotImplementedError

    @property
    def band(self) -> tuple[float, float]:
        """The low and high edges of the filterbank in Hz."""
        return self.low_freq, resolve_high_frequency(self.high_freq, self.sample_frequency)

    @cached_property
    def _filterbank(self) -> Filterbank:
        return Filterbank(self.create_filters() * self.fft_length**2)

    def compute_band_energies(self, windowed_frames: np.ndarray) -> np.ndarray:
        """Return the filterbank energies of windowed frames, shape (frame_count, filter_count)."""
        return self._filterbank(self.compute_power_spectra(windowed_frames))


def resolve_high_frequency(frequency_hz: float, rate: float) -> float:
    """Return `frequency_hz` if it is positive, and otherwise its sum with the Nyquist frequency `rate` / 2."""
    return frequency_hz if frequency_hz > 0 else rate / 2 + frequency_hz


def check_band(band: tuple[float, float], rate: float) -> None:
    """Raise `DataError` unless the edges of `band`, in Hz, increase and are at most `rate` / 2."""
    if not band[0] < band[1] <= rate / 2:
        raise DataError(
            f"--low-freq and --high-freq give {band[0]:g} to {band[1]:g} Hz; they must rise and end by {rate / 2:g} Hz"
        )


def check_cepstra(count: int, max_count: int, source: str) -> None:
    """Raise `DataError` if `count` cepstra exceed the `max_count` inputs of the DCT, which `source` names."""
    if count > max_count:
        raise DataError(f"--num-ceps={count} is more than the {max_count} {source}; lower it")


def check_lpc_order(order: int, length: int) -> None:
    """Raise `DataError` unless the LPC `order` is less than the frame `length` in samples."""
    if order >= length:
        raise DataError(f"--lpc-order={order} needs frames longer than {length} samples; lower it")


def declare_num_ceps(default: int) -> int:
    """Declare the option `num_ceps` with the given `default`."""
    field: int = option(
        default, "Cepstral values; c0 is among them, but not for acoustic and chaotic.", low=1, high=1024
    )
    return field
