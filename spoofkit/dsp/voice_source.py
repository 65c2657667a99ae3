"""Statistics of the glottal pulses and of the harmonics of speech at 16 kHz.

Both start from the excitation spectrum: the spectrum divided by its minimum-phase envelope. Natural voicing leaves
sharp pulses there, which are synchronous across bands. No statistic depends on the polarity or the level.
"""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.dsp.texture import classify_by_quantiles, compute_powers, compute_spectra

type Spectra = NDArray[np.complex64]

_FRAME_SIZE = 512
_FRAME_SHIFT = 160
_FFT_SIZE = 1024
_ENVELOPE_ORDER = 24
_PERIOD_RANGE = (32, 270)  # samples; 500 to 60 Hz
_PERIODICITY_QUANTILES = (0.35, 0.7)
_EPSILON = np.float32(1e-6)

# Bins of 15.6 Hz. The pulse statistics use every second frame, at half of the sample rate.
_PULSE_BANDS = ((4, 64), (4, 128), (32, 128), (64, 220), (128, 220), (4, 220), (220, 340), (340, 460))
_PULSE_SPAN = slice(48, 208)  # the middle 20 ms of a frame
_PULSE_WINDOW = np.hanning(_FRAME_SIZE + 1)[:-1:2][_PULSE_SPAN].astype(np.float32)
_BAND_PAIRS = ((0, 3), (0, 4), (2, 4), (0, 6), (4, 6), (6, 7), (2, 7))
_BAND_LAGS = (-4, -2, 0, 2, 4)

_HARMONIC_COUNT = 26
_HARMONIC_GROUP_STARTS = (0, 1, 2, 3, 5, 8, 12, 17)
_MAX_HARMONIC_BIN = 450
_MAX_PITCH_STEP = 0.1  # a larger change of log pitch between frames is an error of the estimate


def compute_source_statistics(samples: Samples) -> tuple[FloatArray, FloatArray]:
    """Return the pulse statistics and the harmonic statistics of at least 0.2 s of `samples`, as two vectors.

    Each is averaged over three classes of frames, from the least to the most periodic.
    """
    spectra = compute_spectra(samples, _FRAME_SIZE, _FRAME_SHIFT, _FFT_SIZE) * np.float32(_FFT_SIZE)
    levels = np.log(compute_powers(spectra)) / 2
    cepstra = np.fft.irfft(levels)
    period_cepstra = cepstra[:, slice(*_PERIOD_RANGE)]
    periodicities = period_cepstra.max(axis=1)
    causal_cepstra = cepstra[:, :_ENVELOPE_ORDER] * np.where(np.arange(_ENVELOPE_ORDER), 2, 1).astype(np.float32)
    angles = np.outer(np.arange(_ENVELOPE_ORDER), np.linspace(0, np.pi, spectra.shape[1])).astype(np.float32)
    envelope_phases = causal_cepstra @ np.sin(angles)
    inverse_envelopes = np.exp(-causal_cepstra @ np.cos(angles)) * _create_phasors(envelope_phases)
    excitations = spectra * inverse_envelopes
    periods = _refine_periods(cepstra, period_cepstra.argmax(axis=1) + _PERIOD_RANGE[0])
    return (
        _describe_pulses(excitations[::2], _create_class_weights(periodicities[::2])),
        _describe_harmonics(spectra, excitations, periods, periodicities),
    )


def _create_phasors(phases: FloatArray) -> Spectra:
    return np.asarray(np.cos(phases) + np.complex64(1j) * np.sin(phases), np.complex64)


def _normalise_phasors(values: NDArray[np.inexact]) -> Spectra:
    return np.asarray(values / (np.abs(values) + _EPSILON), np.complex64)


def _create_class_weights(periodicities: FloatArray) -> FloatArray:
    """Return the matrix, shape (frame_count, 3), that averages over each class of frames."""
    classes = classify_by_quantiles(periodicities, _PERIODICITY_QUANTILES)
    is_member = classes[:, None] == np.arange(len(_PERIODICITY_QUANTILES) + 1)
    return np.asarray(is_member / np.maximum(is_member.sum(axis=0), 1), np.float32)


def _refine_periods(cepstra: FloatArray, peaks: IndexArray) -> FloatArray:
    """Return the vertex of the parabola through each cepstral peak and its neighbours."""
    before, centre, after = np.take_along_axis(cepstra, peaks[:, None] + np.arange(-1, 2), 1).T
    offsets = (after - before) / (2 * np.maximum(2 * centre - before - after, _EPSILON))
    return np.asarray(peaks + np.clip(offsets, -0.5, 0.5))


def _describe_pulses(excitations: Spectra, weights: FloatArray) -> FloatArray:
    """Return the kurtosis and the complex skewness of each band's analytic signal, and the envelopes' correlations."""
    bands = np.zeros((len(_PULSE_BANDS), len(excitations), _FFT_SIZE // 2), np.complex64)
    for band, (low, high) in zip(bands, _PULSE_BANDS, strict=True):
        band[:, low:high] = excitations[:, low:high]
    signals = np.fft.ifft(bands)[..., _PULSE_SPAN] / _PULSE_WINDOW
    powers = compute_powers(signals)
    mean_powers = powers.mean(axis=2, keepdims=True)
    powers /= mean_powers
    skewness = (signals * powers).mean(axis=2) / np.sqrt(mean_powers[..., 0])
    directions = _normalise_phasors(skewness)
    mean_directions = directions @ weights
    squared_mean_directions = np.square(_normalise_phasors(mean_directions))
    log_kurtosis = np.log(np.square(powers).mean(axis=2))
    frame_statistics = [
        log_kurtosis,
        np.square(log_kurtosis),
        np.abs(skewness),
        np.square(directions).real,
        np.square(directions).imag,
        (directions * np.roll(directions, 1, axis=1).conj()).real,
        np.log(powers + np.float32(1e-3)).mean(axis=2),
    ]
    envelopes = (powers - 1) / (powers.std(axis=2, keepdims=True) + _EPSILON)
    for first, second in _BAND_PAIRS:
        shifted = np.stack([np.roll(envelopes[second], lag, axis=1) for lag in _BAND_LAGS])
        frame_statistics.append(np.vecdot(envelopes[first], shifted) / envelopes.shape[2])
    class_statistics = (np.abs(mean_directions), squared_mean_directions.real, squared_mean_directions.imag)
    return np.concatenate((np.concatenate(frame_statistics) @ weights, *class_statistics), axis=None)


def _describe_harmonics(
    spectra: Spectra, excitations: Spectra, periods: FloatArray, periodicities: FloatArray
) -> FloatArray:
    """Return how smooth the harmonics' phases and levels are across harmonics and frames, and the pitch is."""
    positions = np.outer(_FFT_SIZE / periods, np.arange(1, _HARMONIC_COUNT + 1))
    bins = np.minimum(np.rint(positions).astype(int), _MAX_HARMONIC_BIN)
    valley_bins = np.minimum(np.rint(positions + positions[:, :1] / 2).astype(int), _MAX_HARMONIC_BIN)
    centring = (1j ** (bins % 4)).astype(np.complex64)  # refers each phase to the centre of the frame
    harmonic_statistics = []
    for source in (spectra, excitations):
        phasors = _normalise_phasors(np.take_along_axis(source, bins, 1)) * centring
        curvatures = phasors[:, 2:] * phasors[:, :-2] * np.square(phasors[:, 1:-1]).conj()
        relative_phasors = phasors[:, 1:-1] * (phasors[:, :-2] * phasors[:, :1]).conj()
        for values in (
            curvatures,
            np.square(relative_phasors),
            relative_phasors * _shift_frames(relative_phasors).conj(),
        ):
            harmonic_statistics += [values.real, values.imag]
    levels = np.log(compute_powers(np.take_along_axis(excitations, bins, 1))) / 2
    valley_levels = np.log(compute_powers(np.take_along_axis(excitations, valley_bins, 1))) / 2
    level_changes = levels - _shift_frames(levels)
    harmonic_statistics += [
        (levels - valley_levels)[:, :-2],
        np.abs(np.diff(levels, 2, axis=1)),
        np.abs(level_changes[:, :-2]),
        np.abs(np.diff(level_changes, axis=1)[:, :-1]),
    ]
    group_sums = np.add.reduceat(np.stack(harmonic_statistics), _HARMONIC_GROUP_STARTS, axis=2)

    pitch_steps = np.log(periods / _shift_frames(periods))
    pitch_second_differences = np.minimum(np.abs(pitch_steps - _shift_frames(pitch_steps)), _MAX_PITCH_STEP)
    pitch_statistics = (
        np.minimum(np.abs(pitch_steps), _MAX_PITCH_STEP),
        np.log(pitch_second_differences + 1e-3),
        periodicities,
        np.abs(periodicities - _shift_frames(periodicities)),
        np.log(periods),
    )
    weights = _create_class_weights(periodicities)
    return np.concatenate((group_sums.mT @ weights, np.stack(pitch_statistics) @ weights), axis=None)


def _shift_frames[T: np.generic](values: NDArray[T]) -> NDArray[T]:
    """Return the values of the previous frame; for the first frame, those of the second."""
    return np.concatenate((values[1:2], values[:-1]))
