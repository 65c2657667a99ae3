"""Excitation source signals: the linear prediction residual r, its Hilbert envelope h, and its phase r / h."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import Samples
from spoofkit.dsp.fir import Fir, split_into_spans
from spoofkit.dsp.framing import Framing, create_window
from spoofkit.dsp.lpc import compute_lpc_coefficients

SIGNAL_TYPES = ("speech", "residual", "envelope", "phase")
_STEP_SECONDS = 0.01  # the interval between predictors; each is estimated from a frame twice as long
_STEPS_PER_SPAN = 512
_STEPS_PER_BATCH = 32  # BLAS needs a copy of the overlapping rows, and a batch of this size fits in the CPU cache
_HILBERT_HALF_LENGTH = 128  # the gain is within 1 % of unity except in the lowest and highest 1 % of the band
_HILBERT_KAISER_BETA = 4
_ENVELOPE_EPSILON = np.float32(1e-9)  # keeps the phase of digital silence at 0


def compute_source_signal(blocks: Iterable[Samples], signal_type: str, rate: int, order: int) -> Iterable[Samples]:
    """Return the blocks of a source signal, which is aligned with the speech and has the same length.

    Parameters
    ----------
    blocks : iterable of ndarray
        The speech.
    signal_type : str
        "speech", "residual", "envelope" or "phase".
    rate : int
        Sample rate in Hz.
    order : int
        The order of linear prediction.
    """
    if signal_type == "speech":
        return blocks
    residual_blocks = compute_lp_residual(blocks, rate, order)
    if signal_type == "residual":
        return residual_blocks
    block_pairs = compute_hilbert_envelope(residual_blocks)
    if signal_type == "envelope":
        return (envelope for _, envelope in block_pairs)
    if signal_type == "phase":
        return (residual / (envelope + _ENVELOPE_EPSILON) for residual, envelope in block_pairs)
    raise ValueError(f"signal_type must be one of {SIGNAL_TYPES}, not {signal_type!r}")


def compute_lp_residual(blocks: Iterable[Samples], rate: int, order: int) -> Iterator[Samples]:
    """Yield r[n] = x[n] - sum_i a[i] x[n - 1 - i] for the signal x in `blocks`, at `rate` Hz.

    Each 10 ms step uses the `order` coefficients a of the 20 ms frame centred on it. The frame has a Hann window:
    without pre-emphasis, the spectral leakage of a Hamming window masks the weak upper band.
    """
    step = round(rate * _STEP_SECONDS)
    half_step = step // 2
    margin = max(half_step, order)
    framing = Framing(step + 2 * half_step, step)
    hann_window = _create_hann_window(framing.length)
    last_complete_taps = None
    for span, sample_count, margin_count in split_into_spans(blocks, step, _STEPS_PER_SPAN, margin):
        frames = framing.split_frames(span[margin - half_step : len(span) - margin + half_step])
        taps = np.ones((len(frames), order + 1), np.float32)
        taps[:, :-1] = -compute_lpc_coefficients(frames * hann_window, order)[:, ::-1]
        complete_frame_count = max(0, min(len(taps), (sample_count + margin_count - half_step) // step))
        if complete_frame_count > 0:
            last_complete_taps = taps[complete_frame_count - 1]
        if last_complete_taps is not None:
            # A frame that extends past the signal would model the discontinuity at the zero padding.
            taps[complete_frame_count:] = last_complete_taps
        yield _apply_inverse_filters(span[margin - order :], taps, step)[:sample_count]


def compute_hilbert_envelope(blocks: Iterable[Samples]) -> Iterator[tuple[Samples, Samples]]:
    """Yield aligned blocks of the signal x and of its envelope, sqrt(x^2 + H(x)^2).

    The Hilbert transform H is a FIR filter, so the result does not depend on the block sizes.
    """
    for samples, quadrature in _design_hilbert_filter()(blocks):
        power = np.square(quadrature, out=quadrature)
        power += samples * samples
        yield samples, np.sqrt(power, out=power)


def _apply_inverse_filters(samples: Samples, taps: NDArray[np.float32], step: int) -> Samples:
    """Return y[t * step + n] = sum_k taps[t, k] samples[t * step + n + k], for n < `step`."""
    strides = (step * samples.itemsize, samples.itemsize, samples.itemsize)
    lagged_samples = np.ndarray((*taps.shape, step), np.float32, samples, 0, strides)
    batches = (slice(start, start + _STEPS_PER_BATCH) for start in range(0, len(taps), _STEPS_PER_BATCH))
    return np.concatenate([taps[batch, None] @ lagged_samples[batch].copy() for batch in batches]).ravel()


@cache
def _create_hann_window(length: int) -> NDArray[np.float32]:
    return create_window("hanning", length).astype(np.float32)


@cache
def _design_hilbert_filter() -> Fir:
    """Apply a Kaiser window to the ideal impulse response, which is 2 / (pi n) for odd n and 0 for even n."""
    lags = np.arange(-_HILBERT_HALF_LENGTH, _HILBERT_HALF_LENGTH + 1)
    impulse_response = (lags % 2) * 2 / (np.pi * np.where(lags == 0, 1, lags))
    return Fir(impulse_response * np.kaiser(len(lags), _HILBERT_KAISER_BETA))
