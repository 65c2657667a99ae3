"""Mel band energies as Kaldi computes them, shared by `fbank` and `mfcc`."""

from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp import filterbanks
from spoofkit.dsp.energy import KALDI_ENERGY_FLOOR, PCM_SCALE, compute_frame_means, compute_log_energies
from spoofkit.errors import DataError
from spoofkit.features.options import option
from spoofkit.features.spectral import FilterbankFrontend, resolve_high_frequency


@dataclass(frozen=True, kw_only=True)
class KaldiMelFrontend(FilterbankFrontend):
    """Mel band energies on the 16-bit PCM scale, with Kaldi's options and defaults."""

    window_type: str = "povey"
    low_freq: float = 20.0
    delta_style: str = "kaldi"
    num_mel_bins: int = option(23, "Number of mel filters.", low=3, high=1024)
    remove_dc_offset: bool = option(True, "Subtract each frame's mean.")
    use_energy: bool = option(True, "Log energy in place of c0 (mfcc), or as an extra column (fbank).")
    raw_energy: bool = option(True, "Measure frame energy before pre-emphasis and windowing.")
    energy_floor: float = option(0.0, "Floor of the frame energy.", low=0, high=1e20)
    htk_compat: bool = option(False, "Put the energy or c0 last, as HTK does.")
    vtln_warp: float = option(1.0, "Vocal tract length warp factor.", low=0.5, high=2)
    vtln_low: float = option(100.0, "Low inflection point of VTLN in Hz.")
    vtln_high: float = option(-500.0, "High inflection point of VTLN in Hz; negative is relative to Nyquist.")

    @override
    def create_filters(self) -> np.ndarray:
        edges = np.linspace(
            filterbanks.convert_hz_to_mel(self.band[0]),
            filterbanks.convert_hz_to_mel(self.band[1]),
            self.num_mel_bins + 2,
        )
        if self.vtln_warp != 1:
            inflection_points = self.vtln_low, resolve_high_frequency(self.vtln_high, self.sample_frequency)
            if not self.band[0] < inflection_points[0] < inflection_points[1] < self.band[1]:
                raise DataError("--vtln-low and --vtln-high must rise and lie between --low-freq and --high-freq")
            warped = filterbanks.apply_vtln_warp(
                filterbanks.convert_mel_to_hz(edges), self.vtln_warp, self.band, inflection_points
            )
            edges = filterbanks.convert_hz_to_mel(warped)
        filters: np.ndarray = (
            filterbanks.create_triangular_filters(filterbanks.convert_hz_to_mel(self.bin_frequencies), edges)
            * PCM_SCALE**2
        )
        return filters

    def compute_frames_and_energies(self, span: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return windowed frames, shape (frame_count, fft_length), and their log energies if `use_energy` is set.

        As in Kaldi, DC removal and pre-emphasis work within each frame, whose first sample is its own predecessor.
        """
        frames = self.frames(span)
        length = self.framing.length
        means = compute_frame_means(frames) if self.remove_dc_offset else np.zeros(len(frames), np.float32)
        dc_gain = np.float32(1 - self.preemphasis_coefficient)
        windowed_frames = np.zeros((len(frames), self.fft_length), np.float32)
        np.subtract(self.compute_preemphasised_frames(span), dc_gain * means[:, None], out=windowed_frames[:, :length])
        windowed_frames[:, 0] = dc_gain * (frames[:, 0] - means)
        windowed_frames[:, :length] *= self.window
        if not self.use_energy:
            return windowed_frames, None
        energies = (
            compute_log_energies(frames, means) if self.raw_energy else compute_log_energies(windowed_frames, 0 * means)
        )
        return windowed_frames, np.maximum(energies, float(np.log(max(self.energy_floor, KALDI_ENERGY_FLOOR))))


def compute_floored_log(energies: np.ndarray) -> np.ndarray:
    """Return the natural logarithm of `energies`, floored as in Kaldi."""
    log_energies: np.ndarray = np.log(np.maximum(energies, KALDI_ENERGY_FLOOR))
    return log_energies
