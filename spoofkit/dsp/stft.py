"""An invertible short-time Fourier transform (STFT) with a periodic Hann window and 75% overlap."""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray
from spoofkit.dsp.framing import Framing

OVERLAP_FACTOR = 4  # This is the ratio of the frame length to the hop.
_WINDOW_POWER_SUM = 1.5  # The squares of the overlapping Hann windows sum to this constant.

type ComplexArray = NDArray[np.complexfloating]


def _create_hann_window(fft_size: int) -> FloatArray:
    return (np.sin(np.pi * np.arange(fft_size) / fft_size) ** 2).astype(np.float32)


def compute_stft(samples: FloatArray, fft_size: int) -> ComplexArray:
    """Return the STFT divided by `fft_size`, shape (frame_count, fft_size // 2 + 1).

    Frame `t` is centred on sample `t * fft_size / 4`, and the signal is zero-padded at both ends.
    """
    frames = Framing(fft_size, fft_size // OVERLAP_FACTOR).split_frames(
        np.pad(samples.astype(np.float32), fft_size // 2)
    )
    return np.fft.rfft(frames * _create_hann_window(fft_size), norm="forward")


def invert_stft(spectra: ComplexArray, sample_count: int) -> FloatArray:
    """Return the first `sample_count` samples of the inverse of `compute_stft`, by weighted overlap-add."""
    fft_size = 2 * (spectra.shape[1] - 1)
    output = overlap_add_frames(np.fft.irfft(spectra, norm="forward") * _create_hann_window(fft_size))
    return output.ravel()[fft_size // 2 :][:sample_count] / _WINDOW_POWER_SUM


def overlap_add_frames(frames: FloatArray) -> FloatArray:
    """Overlap-add `frames`, shape (frame_count, 4 * hop), into an array of shape (frame_count + 3, hop)."""
    segments = frames.reshape(len(frames), OVERLAP_FACTOR, -1)
    output = np.zeros((len(frames) + OVERLAP_FACTOR - 1, segments.shape[2]), np.float32)
    for segment_index in range(OVERLAP_FACTOR):
        output[segment_index : segment_index + len(frames)] += segments[:, segment_index]
    return output
