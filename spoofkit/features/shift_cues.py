"""Utterance-level pitch-shifting artefacts, and pitch and spectral envelope statistics."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, override

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp import excitation, filterbanks
from spoofkit.dsp.framing import create_window
from spoofkit.dsp.pooling import compute_correlations
from spoofkit.errors import DataError
from spoofkit.features.base import Frontend
from spoofkit.features.options import option

_SAMPLE_RATE = 16000
_FFT_SIZE = 1024
_CEPSTRAL_FRAME_LENGTH = 320
_CEPSTRAL_FFT_SIZE = 512
_CEPSTRAL_BAND_HZ = (60, 7000)
_CEPSTRAL_BREAK_HZ = 300
_CEPSTRAL_FILTER_COUNT = 32
_CEPSTRUM_COUNT = 19
_CEPSTRAL_FLOOR = 1e-14
_ENVELOPE_FLOOR = 1e-15
_POWER_FLOOR = 1e-17
_KAISER_BETA = 12
_KNOT_SPACING_HZ = 200.0  # of the spectral envelope
_PITCH_RANGE_HZ = (32, 700)
_TAPER_LENGTH = 128  # Samples at each end of the flat-top window.
_UNTAPERED = slice(_TAPER_LENGTH, -_TAPER_LENGTH)
_BIN_FREQUENCIES = np.fft.rfftfreq(_FFT_SIZE, 1 / _SAMPLE_RATE)
# The bands are narrow at both ends, where a shift moves the edges of the recording's band, and logarithmic between.
_BAND_EDGES_HZ = np.concatenate(
    (
        np.arange(0, 280, 20),
        280 * 2 ** (np.arange(0, 45, 1.5) / 12),
        3770 * 2 ** (np.arange(0, 12, 0.5) / 12),
        (7540, 7650, 7750, 7830, 7900, 7960, 8000, 8030),
    )
)
_BAND_COUNT = len(_BAND_EDGES_HZ) - 2
_SPEECH_BANDS = slice(4, 45)
_HIGH_BANDS = slice(44, None)
# Bands of the whitened signal, each with two repetition lengths, in samples.
_EXCITATION_BANDS = (((300, 1500), (256, 400)), ((1500, 3600), (128, 256)), ((3600, 7400), (128, 256)))
_MIN_REPETITION_LAG = 24
# A shift of -k semitones moves the Nyquist frequency to these positions, in half bins.
_ALIASING_POINTS = np.rint(_FFT_SIZE * 2 ** (-np.arange(1, 12) / 12)).astype(int)[:, None]
_BINS_BELOW_ALIASING = (_ALIASING_POINTS - 1) // 2 - np.arange(1, 25)


class _Matrices(NamedTuple):
    """Linear maps that apply to row vectors."""

    band_filters: FloatArray
    envelope_smoothing: FloatArray
    whitening_log_gains: FloatArray
    whitening_phases: FloatArray
    cepstral_filters: FloatArray
    dct: FloatArray


@dataclass(frozen=True, kw_only=True)
class ShiftCues(Frontend):
    """The first 327 values are artefacts, for detection. The rest describe the voice, and help to measure the shift."""

    name = "shift-cues"
    frames_per_span = 128

    frame_shift: float = 16.0
    pool: str = option("cues", "Reduce an utterance to one vector.", choices=("cues", "none"))

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sample_frequency, self.frame_length, self.delta_order) != (_SAMPLE_RATE, 25, 0):
            raise DataError("shift-cues needs the default --sample-frequency, --frame-length and --delta-order")

    @property
    @override
    def margin(self) -> int:
        return (_FFT_SIZE - self.framing.length) // 2

    @override
    def compute_static_features(self, span: Samples) -> FloatArray:
        """Return log band energies, log2 F0, voicing strength, excitation measures, aliasing and cepstra."""
        matrices = _create_matrices()
        frames = np.lib.stride_tricks.sliding_window_view(span, _FFT_SIZE)[:: self.framing.shift]
        kaiser_spectra, hann_spectra, flat_top_spectra = (
            np.fft.rfft(frames * window, norm="forward") for window in _create_windows()
        )
        pitch_hz, strength = excitation.estimate_pitch(np.abs(hann_spectra) ** 2, _SAMPLE_RATE, *_PITCH_RANGE_HZ)
        power = np.abs(kaiser_spectra) ** 2
        columns = [np.log(power @ matrices.band_filters + _POWER_FLOOR), np.log2(pitch_hz), strength]
        whitened_spectra = _whiten_spectra(flat_top_spectra, matrices)
        for (low_hz, high_hz), repetition_lengths in _EXCITATION_BANDS:
            is_in_band = (low_hz < _BIN_FREQUENCIES) & (high_hz > _BIN_FREQUENCIES)
            residuals = np.fft.irfft(whitened_spectra * is_in_band)[:, _UNTAPERED]
            columns += excitation.compute_kurtosis_and_skewness(residuals[:, _UNTAPERED])
            columns += excitation.compute_max_repetition_correlations(
                residuals, repetition_lengths, _MIN_REPETITION_LAG
            )
        columns.append(_compute_aliasing_correlations(power))
        columns.append(_compute_cepstra(frames, matrices))
        return np.column_stack(columns).astype(np.float32)

    @override
    def pool_frames(self, data: np.ndarray) -> np.ndarray:
        widths = (_BAND_COUNT, 2, 4 * len(_EXCITATION_BANDS), len(_ALIASING_POINTS))
        bands, pitch, source, aliasing, cepstra = np.split(data.astype(float), np.cumsum(widths), axis=1)
        level = np.log(np.exp(bands[:, _SPEECH_BANDS]).sum(axis=1))
        level_order = np.argsort(level)
        frame_count = len(level)
        high_energy = level_order[frame_count // 2 :]
        low_energy = level_order[: frame_count // 4 + 1]
        voiced = np.argsort(pitch[:, 1] + 0.05 * level)[-(frame_count // 3 + 1) :]
        source[:, 1::4] *= np.sign(source[voiced, 1].mean())  # a recording's polarity is arbitrary
        speech, background = (
            bands[rows].mean(axis=0) - level[high_energy].mean() for rows in (high_energy, low_energy)
        )
        cepstral_differences = np.abs(np.diff(cepstra, axis=0))
        artefacts = (
            np.diff(speech),
            np.diff(background),
            *(_measure_spectral_gaps(values[_HIGH_BANDS]) for values in (speech, background)),
            np.percentile(pitch[voiced, 0], (10, 25, 50, 75, 90)),
            np.percentile(pitch[:, 1], (25, 50, 75, 90)),
            *(np.percentile(source[rows], (10, 50, 90), axis=0) for rows in (voiced, low_energy)),
            np.percentile(source, (50, 75, 90, 97, 100), axis=0),
            _find_highest_active_bands(speech[_HIGH_BANDS], bands[:, _HIGH_BANDS].std(axis=0)),
            _summarise_aliasing(aliasing.mean(axis=0)),
        )
        voice_statistics = (
            speech,
            bands.std(axis=0),
            cepstra[voiced].mean(axis=0),
            cepstra[voiced].std(axis=0),
            np.log(cepstral_differences.sum(axis=0) / frame_count + 1e-3),
            compute_correlations(cepstra[high_energy, :12]),
        )
        return np.concatenate([np.ravel(part) for part in (*artefacts, *voice_statistics)], dtype=np.float32)[None]


@cache
def _create_windows() -> FloatArray:
    """Return a Kaiser window for low leakage, a Hann window for pitch, and a flat-top window for waveforms."""
    edge_distances = np.minimum(np.arange(_FFT_SIZE), np.arange(_FFT_SIZE)[::-1])
    flat_top = np.sin(np.pi / 2 * np.minimum(edge_distances / _TAPER_LENGTH, 1)) ** 2
    return np.array((np.kaiser(_FFT_SIZE, _KAISER_BETA), create_window("hanning", _FFT_SIZE), flat_top), np.float32)


@cache
def _create_matrices() -> _Matrices:
    knots_hz = np.arange(-_KNOT_SPACING_HZ, _SAMPLE_RATE / 2 + _KNOT_SPACING_HZ + 1, _KNOT_SPACING_HZ)
    quefrency = np.arange(_FFT_SIZE)
    # `whitening` maps the log envelope at the knots to the log spectrum of its minimum-phase inverse filter.
    cepstra = np.fft.irfft(-0.5 * filterbanks.create_triangular_filters(_BIN_FREQUENCIES, knots_hz).T)
    whitening = np.fft.rfft(cepstra * (1 + np.sign(_FFT_SIZE // 2 - quefrency) * (quefrency > 0)))
    cepstral_frequencies = np.fft.rfftfreq(_CEPSTRAL_FFT_SIZE, 1 / _SAMPLE_RATE)
    matrices = (
        filterbanks.create_triangular_filters(_BIN_FREQUENCIES, _BAND_EDGES_HZ),
        np.exp(-0.5 * ((_BIN_FREQUENCIES[:, None] - knots_hz[1:-1]) / _KNOT_SPACING_HZ) ** 2),
        whitening.real,
        whitening.imag,
        filterbanks.create_warped_filters(
            cepstral_frequencies, _CEPSTRAL_BAND_HZ, _CEPSTRAL_FILTER_COUNT, _CEPSTRAL_BREAK_HZ
        ),
        filterbanks.create_dct_matrix(_CEPSTRAL_FILTER_COUNT, _CEPSTRUM_COUNT + 1)[:, 1:],
    )
    return _Matrices(*(matrix.astype(np.float32) for matrix in matrices))


def _whiten_spectra(spectra: np.ndarray, matrices: _Matrices) -> np.ndarray:
    """Inverse-filter each row of `spectra`, shape (frame_count, bin_count), by its own spectral envelope."""
    log_envelope = np.log(np.abs(spectra) ** 2 @ matrices.envelope_smoothing + _ENVELOPE_FLOOR)
    gains = _FFT_SIZE * np.exp(log_envelope @ matrices.whitening_log_gains)
    phases = log_envelope @ matrices.whitening_phases
    whitened_spectra: np.ndarray = spectra * gains * (np.cos(phases) + np.complex64(1j) * np.sin(phases))
    return whitened_spectra


def _compute_cepstra(frames: FloatArray, matrices: _Matrices) -> FloatArray:
    """Return the cepstra, without c0, of the central 20 ms of `frames`, shape (frame_count, _FFT_SIZE)."""
    start = (_FFT_SIZE - _CEPSTRAL_FRAME_LENGTH) // 2
    window = create_window("hanning", _CEPSTRAL_FRAME_LENGTH).astype(np.float32)
    windowed_frames = frames[:, start : start + _CEPSTRAL_FRAME_LENGTH] * window
    power = np.abs(np.fft.rfft(windowed_frames, _CEPSTRAL_FFT_SIZE, norm="forward")) ** 2
    cepstra: FloatArray = np.log(power @ matrices.cepstral_filters + _CEPSTRAL_FLOOR) @ matrices.dct
    return cepstra


def _compute_aliasing_correlations(power: np.ndarray) -> np.ndarray:
    """Return the correlation of the log spectrum's differences on both sides of each aliasing frequency."""
    below, above = (
        np.diff(np.log(power[:, bins] + _POWER_FLOOR))
        for bins in (_BINS_BELOW_ALIASING, _ALIASING_POINTS - _BINS_BELOW_ALIASING)
    )
    aliasing_correlations: np.ndarray = np.vecdot(below, above) / np.sqrt(
        np.vecdot(below, below) * np.vecdot(above, above) + 1e-9
    )
    return aliasing_correlations


def _summarise_aliasing(aliasing: np.ndarray) -> np.ndarray:
    """Return the excess of the maximum over the median, its logarithm, its index, and the compressed values."""
    peak_excess = aliasing.max() - np.median(aliasing)
    summary = peak_excess, np.log(peak_excess + 0.01), (aliasing.argmax() + 1) * (peak_excess > 0.1)
    return np.concatenate((summary, np.sqrt(np.maximum(aliasing - 0.05, 0))))


def _find_highest_active_bands(levels: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return the highest band whose level, or standard deviation, exceeds each of three thresholds."""
    densities = levels - np.log(np.gradient(_BAND_EDGES_HZ)[1:-1][_HIGH_BANDS])
    relative_densities = densities - densities[-4:-1].mean()
    is_active = np.vstack(
        (relative_densities > np.array([[0.3], [1], [3]]), deviations > np.array([[0.7], [1], [1.5]]))
    )
    return (is_active * np.arange(1, len(levels) + 1)).max(axis=1)


def _measure_spectral_gaps(levels: np.ndarray) -> np.ndarray:
    """Return the log size and index of the deepest notch and steepest decrease, and the top bands' levels."""
    notches = np.minimum(np.maximum.accumulate(levels), np.maximum.accumulate(levels[::-1])[::-1]) - levels
    decreases = (levels[:-2] - levels[2:])[:-4]
    sizes = np.log(np.maximum((notches.max(), decreases.max()), 0) + 0.1)
    return np.concatenate((sizes, (notches.argmax(), decreases.argmax()), levels[-6:] - levels[-12:-6].mean()))
