"""The constant-Q transform of the CQCC baseline: a Hann window per bin, applied in the frequency domain."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, IndexArray

_BANDWIDTH_OFFSET_HZ = 228.7
_CONTEXT_BANDWIDTH_PRODUCT = 3
_IFFT_SIZE_MULTIPLE = 64  # Rounding up limits the number of distinct sizes, so that their windows can be cached.


@dataclass(frozen=True)
class ConstantQ:
    """A constant-Q transform with geometrically spaced bins. The sample rate and the frequency limits are in Hz."""

    sample_rate: float
    bins_per_octave: int
    min_frequency: float
    max_frequency: float

    def compute_bandwidth(self, frequencies: FloatArray | float) -> FloatArray:
        """Return the full bandwidth in Hz at `frequencies`: `(2^(1/B) - 2^(-1/B)) (f + 228.7)`, for B bins per octave.

        The offset corresponds to the baseline's gamma, which shortens the impulse responses of the lowest bins.
        """
        frequency_ratio = 2 ** (1 / self.bins_per_octave)
        bandwidths: FloatArray = (frequency_ratio - 1 / frequency_ratio) * (
            np.asarray(frequencies) + _BANDWIDTH_OFFSET_HZ
        )
        return bandwidths

    @cached_property
    def centre_frequencies(self) -> FloatArray:
        """The centre frequencies in Hz of the bins that lie entirely between 0 and the Nyquist frequency."""
        bin_count = int(self.bins_per_octave * np.log2(self.max_frequency / self.min_frequency)) + 1
        centres = self.min_frequency * 2 ** (np.arange(bin_count) / self.bins_per_octave)
        half_widths = self.compute_bandwidth(centres) / 2
        return centres[(centres - half_widths >= 0) & (centres + half_widths <= self.sample_rate / 2)]

    @property
    def context_size(self) -> int:
        """The context of a frame in samples per side, which covers the lowest bin's main lobe and first side lobe."""
        return int(_CONTEXT_BANDWIDTH_PRODUCT * self.sample_rate / self.compute_bandwidth(self.min_frequency))

    def compute_power(self, samples: FloatArray, first_centre: int, shift: int, frame_count: int) -> FloatArray:
        """Return the power, shape (bin_count, frame_count). A sine of amplitude 1 has power 1 in its bin.

        Frame `t` is centred on index `first_centre + t * shift` of `samples`.
        """
        ifft_size = -(-len(samples) // (_IFFT_SIZE_MULTIPLE * shift)) * _IFFT_SIZE_MULTIPLE
        padded = np.zeros(ifft_size * shift, np.float32)
        padded[: len(samples) - first_centre] = samples[first_centre:]
        padded[len(padded) - first_centre :] = samples[:first_centre]
        spectrum = np.fft.rfft(padded, norm="forward")
        # Aliasing a band onto `ifft_size` points decimates it by `shift`. The frequency offset affects only the phase.
        folded: NDArray[np.complex64] = np.zeros((len(self.centre_frequencies), ifft_size), np.complex64)
        for source_indices, target_indices, gains in _compute_alias_maps(self, ifft_size, shift):
            folded.reshape(-1)[target_indices] += spectrum[source_indices] * gains
        output = np.fft.ifft(folded, out=folded)[:, :frame_count]
        return output.real**2 + output.imag**2


@lru_cache(maxsize=32)
def _compute_alias_maps(
    transform: ConstantQ, ifft_size: int, shift: int
) -> list[tuple[IndexArray, IndexArray, FloatArray]]:
    """Return the FFT bin indices, flat output indices and window gains for each `ifft_size` bins of the bands."""
    bins_per_hertz = ifft_size * shift / transform.sample_rate
    centres = transform.centre_frequencies * bins_per_hertz
    widths = transform.compute_bandwidth(transform.centre_frequencies) * bins_per_hertz
    first_bins = np.ceil(centres - widths / 2).astype(int)
    bin_counts = np.floor(centres + widths / 2).astype(int) + 1 - first_bins
    band_indices = np.repeat(np.arange(len(centres)), bin_counts)
    offset = np.arange(len(band_indices)) - np.repeat(np.cumsum(bin_counts) - bin_counts, bin_counts)
    source_indices = first_bins[band_indices] + offset
    gains = (
        ifft_size * (1 + np.cos(2 * np.pi * (source_indices - centres[band_indices]) / widths[band_indices]))
    ).astype(np.float32)
    alias_indices = offset // ifft_size
    target_indices = band_indices * ifft_size + offset % ifft_size
    return [
        (
            source_indices[alias_indices == alias_index],
            target_indices[alias_indices == alias_index],
            gains[alias_indices == alias_index],
        )
        for alias_index in range(alias_indices.max() + 1)
    ]


def compose_with_spline(knots: FloatArray, points: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return the matrix that applies not-a-knot cubic spline interpolation from `knots` to `points`, then `matrix`.

    `matrix` has shape (point_count, output_count), and the result (knot_count, output_count). Applying the adjoint
    of the interpolation to `matrix` avoids the dense (knot_count, point_count) interpolation matrix.
    """
    knot_count = len(knots)
    intervals = np.diff(knots)
    # Second derivatives m of the spline through y solve `continuity @ m = differences @ y`.
    continuity, differences = np.zeros((2, knot_count, knot_count))
    inner_indices = np.arange(1, knot_count - 1)
    left_intervals = intervals[:-1]
    right_intervals = intervals[1:]
    for offset, weight, difference in (
        (-1, left_intervals, 6 / left_intervals),
        (0, 2 * (left_intervals + right_intervals), -6 / left_intervals - 6 / right_intervals),
        (1, right_intervals, 6 / right_intervals),
    ):
        continuity[inner_indices, inner_indices + offset] = weight
        differences[inner_indices, inner_indices + offset] = difference
    continuity[0, :3] = intervals[1], -intervals[0] - intervals[1], intervals[0]
    continuity[-1, -3:] = intervals[-1], -intervals[-2] - intervals[-1], intervals[-2]

    interval_indices = (np.searchsorted(knots, points, "right") - 1).clip(0, knot_count - 2)
    fractions = (points - knots[interval_indices]) / intervals[interval_indices]
    value_weights, curvature_weights = np.zeros((2, knot_count, matrix.shape[1]))
    for knot_indices, fraction in ((interval_indices, 1 - fractions), (interval_indices + 1, fractions)):
        np.add.at(value_weights, knot_indices, fraction[:, None] * matrix)
        np.add.at(
            curvature_weights,
            knot_indices,
            ((fraction**3 - fraction) * intervals[interval_indices] ** 2 / 6)[:, None] * matrix,
        )
    return value_weights + differences.T @ np.linalg.solve(continuity.T, curvature_weights)
