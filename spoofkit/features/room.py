"""Stationary spectral fine structure, which a room and a microphone impose and a vocoder removes."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.framing import Framing, create_window
from spoofkit.errors import DataError
from spoofkit.features.base import Frontend
from spoofkit.features.options import option

_FFT_SIZES = (512, 1024, 2048, 4096)  # of the spectra within a frame
_BAND_COUNT = 4
_MIN_SAMPLE_COUNT = 400
_MAGNITUDE_FLOOR = 1e-8
_POWER_FLOOR = 1e-9
_SMOOTHING_BINS = 9


def _select_bins(fft_size: int) -> slice:
    """Return the bins from 1/32 to 7/8 of the band: this excludes hum and a resampler's roll-off."""
    return slice(fft_size // 64, fft_size * 28 // 64)


class _PaddedFraming(Framing):
    """A recording shorter than a frame is mirrored to fill one."""

    @override
    def count_frames(self, sample_count: int) -> int:
        is_padded = sample_count >= _MIN_SAMPLE_COUNT and not self.snip_edges
        return max(super().count_frames(sample_count), 1 if is_padded else 0)


@dataclass(frozen=True, kw_only=True)
class Room(Frontend):
    """The power and inter-frame correlation of the log spectrum's fine structure, at four FFT sizes."""

    name = "room"
    frames_per_span = 8

    frame_length: float = 640.0
    frame_shift: float = 640.0
    snip_edges: bool = False
    pool: str = option("ripple", "Reduce an utterance to one vector.", choices=("ripple", "none"))

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.framing.length < _FFT_SIZES[-1] or self.delta_order:
            raise DataError(f"room takes frames of at least {_FFT_SIZES[-1]} samples, and no deltas")

    @cached_property
    @override
    def framing(self) -> Framing:
        return _PaddedFraming(*astuple(super().framing))

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        """Return each frame's mean log spectrum minus its moving average over frequency, for each FFT size."""
        rows = []
        for size in _FFT_SIZES:
            taper = create_window("hanning", size).astype(np.float32)
            subframing = Framing(size, size // 4)
            spectra = np.fft.rfft(
                [subframing.split_frames(frame) * taper for frame in self.frames(span)], norm="forward"
            )
            levels = np.log(np.abs(spectra) + np.float32(_MAGNITUDE_FLOOR)).mean(axis=1)
            moving_average = (
                sum(np.roll(levels, shift - _SMOOTHING_BINS // 2, axis=1) for shift in range(_SMOOTHING_BINS))
                / _SMOOTHING_BINS
            )
            rows.append((levels - moving_average)[:, _select_bins(size)])
        return np.hstack(rows)

    @override
    def pool_frames(self, data: np.ndarray) -> np.ndarray:
        """Return, per FFT size and band, the inter-frame correlation and the log power of 1 and 4 averaged frames."""
        frame_count = len(data)
        values = []
        ends = np.cumsum([_select_bins(size).stop - _select_bins(size).start for size in _FFT_SIZES])
        for part in np.split(data, ends[:-1], axis=1):
            bands = part.reshape(frame_count, _BAND_COUNT, -1)
            power = np.einsum("tbk,tbk->b", bands, bands, dtype=np.float64) / bands[:, 0].size + _POWER_FLOOR
            cross_power_ratio = frame_count * np.square(bands.mean(axis=0, dtype=np.float64)).mean(axis=1) / power - 1
            correlation = cross_power_ratio / max(1, frame_count - 1)
            values += [correlation, np.log(power), np.log(power * np.maximum(1 + 3 * correlation, 0.1) / 4)]
        return np.concatenate(values, dtype=np.float32)[None]
