"""The bandwidth of a recording, from its long-term average spectrum."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.framing import Framing, create_window

DYNAMIC_RANGE_DB = 60
FIRST_AC_BIN = 4
"""The first bin that a DC offset or rumble does not reach; about 60 Hz."""

_FRAME_SECONDS = 0.064
_MIN_FRAME_LENGTH = 16
_SHIFTS_PER_FRAME = 4
_FRAMES_PER_SPAN = 64
_POWER_SCALE = np.float32(2 / 0.305)  # both halves of the spectrum, over the mean square of the window


def create_spectrum_framing(rate: int) -> Framing:
    """Return frames of the power of two nearest to 64 ms at `rate` Hz, with 75 % overlap."""
    length = max(2 ** round(math.log2(_FRAME_SECONDS * rate)), _MIN_FRAME_LENGTH)
    return Framing(length, length // _SHIFTS_PER_FRAME)


def compute_power_spectra(span: Samples, framing: Framing) -> FloatArray:
    """Return the one-sided, Blackman-windowed power spectra of `span`, shape (frame_count, framing.length // 2 + 1).

    Each row sums to about the mean square of its frame.
    """
    power_spectra: FloatArray = np.square(np.abs(_compute_spectra(span, framing))) * _POWER_SCALE
    return power_spectra


def measure_bandwidth(blocks: Iterable[Samples], rate: int) -> float:
    """Return `compute_bandwidth` of the long-term spectrum of `blocks`, consecutive mono samples at `rate` Hz.

    The frames do not overlap, which needs a quarter of the transforms of `create_spectrum_framing`.
    """
    frame_length = create_spectrum_framing(rate).length
    framing = Framing(frame_length, frame_length)
    squared_components = np.zeros(framing.length + 2)  # The real and imaginary parts of each bin alternate.
    for span in framing.iterate_spans(blocks, _FRAMES_PER_SPAN):
        components = _compute_spectra(span, framing).view(np.float32)
        squared_components += np.einsum("fc,fc->c", components, components)
    return compute_bandwidth(squared_components[0::2] + squared_components[1::2], rate)


def compute_bandwidth(power_spectrum: FloatArray, rate: int) -> float:
    """Return the highest frequency, in Hz, whose power is within 60 dB of the peak, or 0 for digital silence.

    Parameters
    ----------
    power_spectrum : ndarray of shape (bin_count,)
        The sum over frames of `compute_power_spectra`. The peak is taken from `FIRST_AC_BIN` upwards.
    rate : int
        The sample rate in Hz.
    """
    peak_power = power_spectrum[FIRST_AC_BIN:].max()
    if peak_power == 0:
        return 0.0
    highest_bin = np.flatnonzero(power_spectrum >= peak_power * 10 ** (-DYNAMIC_RANGE_DB / 10))[-1]
    frame_length = 2 * (len(power_spectrum) - 1)
    return float(highest_bin * rate / frame_length)


def _compute_spectra(span: Samples, framing: Framing) -> NDArray[np.complexfloating]:
    taper = create_window("blackman", framing.length).astype(np.float32)
    return np.fft.rfft(framing.split_frames(span) * taper, norm="forward")
