"""Frame-level traces of pitch shifting: splices every 4 ms, and the spectrum and harmonic phases every 16 ms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, override

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp import excitation, filterbanks
from spoofkit.dsp.framing import Framing, create_window
from spoofkit.dsp.stft import ComplexArray, compute_stft, invert_stft
from spoofkit.errors import DataError
from spoofkit.features.base import Frontend

STEPS_PER_FRAME = 4
TRACK_COUNT = 42
SEGMENT_FRAMES = 256
MAX_SEGMENT_COUNT = 32

_SAMPLE_RATE = 16000
_FRAME_SIZE = 256
_STEP_SIZE = _FRAME_SIZE // STEPS_PER_FRAME
_MARGIN = 4 * _FRAME_SIZE
_PADDING_MULTIPLE = 4096  # keeps the FFT of a whole span fast
_WHITENING_FFT_SIZE = 512
_ENVELOPE_WIDTH_HZ = 150
_SHORT_FFT_SIZE = 128
_LONG_FFT_SIZE = 1024
_PHASE_WINDOW_SIZE = 640
_NOISE_FLOOR = 2e-11  # power per bin at a peak of 1, somewhat above that of 16-bit dither
_DECIMATION = 4
_REPETITION_BANDS_HZ = ((50, 1000), (1000, 3600), (3600, 7000))
_TRACK_BAND_EDGES_HZ = (0, 500, 1200, 2200, 3600, 5200, 7200)
_PITCH_RANGE_HZ = (40, 700)
_HARMONIC_COUNT = 7
# The bands are narrow at both ends, where a shift moves the edges of the recording's band, and logarithmic between.
_SPECTRUM_EDGES_HZ = np.concatenate((np.arange(0, 320, 20), 320 * 2 ** (np.arange(56) / 12), (7850, 8000, 8100)))
SPECTRUM_BAND_COUNT = len(_SPECTRUM_EDGES_HZ) - 2


class _Matrices(NamedTuple):
    """Linear maps that apply to row vectors."""

    envelope_smoothing: FloatArray
    envelope_interpolation: FloatArray
    short_band_means: FloatArray
    band_means: FloatArray
    spectrum_filters: FloatArray


@dataclass(frozen=True, kw_only=True)
class ShiftFrames(Frontend):
    """The input of the pitch-shift network. Of a recording over 131 s, it takes 16 to 32 segments of 4.1 s."""

    name = "shift-frames"
    frames_per_span = SEGMENT_FRAMES

    frame_length: float = 16.0
    frame_shift: float = 16.0

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sample_frequency, self.frame_length, self.frame_shift) != (_SAMPLE_RATE, 16, 16):
            raise DataError("shift-frames needs the default --sample-frequency, --frame-length and --frame-shift")
        if self.vad or self.endpoints:
            raise DataError("shift-frames needs consecutive frames; drop --vad and --endpoints")

    @property
    @override
    def margin(self) -> int:
        return _MARGIN

    @override
    def transform_signal(self, blocks: Iterable[Samples]) -> Iterable[Samples]:
        return _select_segments(blocks)

    @override
    def compute_static_features(self, span: Samples) -> FloatArray:
        """Return `TRACK_COUNT` tracks for each step of a frame, then its spectrum, pitch and harmonic phases."""
        frame_count = (len(span) - 2 * _MARGIN) // _FRAME_SIZE
        span = span / (np.abs(span).max() + np.float32(1e-9))
        tracks = _compute_tracks(np.pad(span, (0, -len(span) % _PADDING_MULTIPLE)))
        tracks = tracks[_MARGIN // _STEP_SIZE :][: frame_count * STEPS_PER_FRAME]
        first_start = _MARGIN + (_FRAME_SIZE - _LONG_FFT_SIZE) // 2
        frames = Framing(_LONG_FFT_SIZE, _FRAME_SIZE).split_frames(span[first_start:])[:frame_count]
        return np.column_stack((tracks.reshape(frame_count, -1), *_describe_voice(frames))).astype(np.float32)


def _select_segments(blocks: Iterable[Samples]) -> list[Samples]:
    """Return the signal in `blocks` as segments. If there are over `MAX_SEGMENT_COUNT`, return a spread of them.

    That is the segment with the most energy of each run of 2, 4, 8 or more, so that memory and time stay bounded.
    """
    segments: list[Samples] = []
    run_length = 1
    for index, segment in enumerate(_split_segments(blocks)):
        if index % run_length == 0 and len(segments) == MAX_SEGMENT_COUNT:
            segments = list(map(_select_louder, segments[::2], segments[1::2], strict=True))
            run_length *= 2
        if index % run_length == 0:
            segments.append(segment)
        else:
            segments[-1] = _select_louder(segments[-1], segment)
    return segments


def _split_segments(blocks: Iterable[Samples]) -> Iterator[Samples]:
    return map(np.copy, Framing(1, 1).iterate_spans(blocks, SEGMENT_FRAMES * _FRAME_SIZE))


def _select_louder(first: Samples, second: Samples) -> Samples:
    """Return the segment with more energy. One that holds NaN wins, so that extraction reports it."""
    return (first, second)[int(np.argmax((first @ first, second @ second)))]


def _compute_tracks(samples: Samples) -> FloatArray:
    """Return measures that react to a cross-fade or a repetition, shape (len(samples) / _STEP_SIZE, TRACK_COUNT)."""
    from spoofkit.dsp.repetition_kernels import BLOCK_SIZE, MAX_LAG, measure_repetitions

    matrices = _create_matrices()
    step_count = len(samples) // _STEP_SIZE
    spectra = compute_stft(samples, _WHITENING_FFT_SIZE)
    envelopes = _compute_power(spectra) @ matrices.envelope_smoothing
    spectra *= np.exp(np.float32(-0.5) * np.log(envelopes + _NOISE_FLOOR) @ matrices.envelope_interpolation)
    whitened = invert_stft(spectra, len(samples))

    columns = []
    spectrum = np.fft.rfft(whitened, norm="forward")
    for band_hz in _REPETITION_BANDS_HZ:
        low_bin, high_bin = (hz * len(samples) // _SAMPLE_RATE for hz in band_hz)
        baseband = np.fft.ifft(spectrum[low_bin:high_bin], len(samples) // _DECIMATION) * (len(samples) // 32)
        measures = measure_repetitions(np.pad(baseband.real, (MAX_LAG, 0)), np.pad(baseband.imag, (MAX_LAG, 0)))
        power = _compute_power(baseband).reshape(step_count, BLOCK_SIZE) + np.float32(1e-4)
        mean_weights = np.full(BLOCK_SIZE, 1 / BLOCK_SIZE, np.float32)
        energies = np.log(power @ mean_weights)
        columns += [
            -np.log(1.003 - np.minimum(measures[:, (0, 1, 2, 5)], 1)),
            np.log(measures[:, 3]),
            np.clip(np.log(measures[:, 4]), -4, 4),
            energies,
            np.log(power**2 @ mean_weights) - 2 * energies,
        ]

    short_frames = Framing(_SHORT_FFT_SIZE, _STEP_SIZE).split_frames(np.pad(whitened, _STEP_SIZE // 2))
    short_window = create_window("hanning", _SHORT_FFT_SIZE).astype(np.float32)
    short_power = _compute_power(np.fft.rfft(short_frames * short_window, norm="forward"))
    columns.append(np.log(short_power + np.float32(1e-3)) @ matrices.short_band_means)
    levels = np.log(_compute_power(spectra) + np.float32(1e-3))
    for values in (levels[1:], np.abs(np.diff(levels, axis=0))):
        columns.append(np.repeat(values @ matrices.band_means, 2, axis=0))  # the STFT's hop is two steps
    return np.column_stack(columns)


def _describe_voice(frames: FloatArray) -> list[FloatArray]:
    """Return the log band energies, log2 F0, pitch strength, and harmonic phases of `frames` of `_LONG_FFT_SIZE`."""
    long_window = create_window("blackman", _LONG_FFT_SIZE).astype(np.float32)
    power = _compute_power(np.fft.rfft(frames * long_window, norm="forward"))
    pitch_hz, strength = excitation.estimate_pitch(power, _SAMPLE_RATE, *_PITCH_RANGE_HZ)
    band_levels = np.log(power @ _create_matrices().spectrum_filters + _NOISE_FLOOR / 20)

    # The phase of harmonic k + 1, minus those of harmonics k and 1, depends only on the shape of the glottal pulse.
    # A phase vocoder randomises it.
    padding = (_LONG_FFT_SIZE - _PHASE_WINDOW_SIZE) // 2
    phase_window = np.pad(create_window("hanning", _PHASE_WINDOW_SIZE), padding).astype(np.float32)
    spectra = np.fft.rfft(frames * phase_window, norm="forward")
    harmonic_hz = pitch_hz[:, None] * np.arange(1, _HARMONIC_COUNT + 1)
    bins = np.rint(np.nan_to_num(harmonic_hz) * _LONG_FFT_SIZE / _SAMPLE_RATE).astype(int)
    phases = np.angle(np.take_along_axis(spectra, bins, axis=1)) + np.pi * bins  # relative to the frame's centre
    relative_phases = np.diff(phases, axis=1) - phases[:, :1]
    return [band_levels, np.log2(pitch_hz), strength, np.cos(relative_phases), np.sin(relative_phases)]


def _compute_power(values: ComplexArray) -> FloatArray:
    power: FloatArray = np.square(np.abs(values))
    return power


@cache
def _create_matrices() -> _Matrices:
    short_hz, whitening_hz, long_hz = (
        np.fft.rfftfreq(size, 1 / _SAMPLE_RATE) for size in (_SHORT_FFT_SIZE, _WHITENING_FFT_SIZE, _LONG_FFT_SIZE)
    )
    knots_hz = np.arange(-200, _SAMPLE_RATE / 2 + 201, 200)
    smoothing = np.exp(-0.5 * ((whitening_hz[:, None] - knots_hz[1:-1]) / _ENVELOPE_WIDTH_HZ) ** 2)
    smoothing[smoothing < 1e-9] = 0  # avoids denormal products, which are slow
    short_bands, bands = (
        np.digitize(hz, _TRACK_BAND_EDGES_HZ)[:, None] == np.arange(1, len(_TRACK_BAND_EDGES_HZ))
        for hz in (short_hz, whitening_hz)
    )
    matrices = (
        smoothing / smoothing.sum(axis=0),
        filterbanks.create_triangular_filters(whitening_hz, knots_hz).T,
        short_bands / short_bands.sum(axis=0),
        bands / bands.sum(axis=0),
        filterbanks.create_triangular_filters(long_hz, _SPECTRUM_EDGES_HZ),
    )
    return _Matrices(*(matrix.astype(np.float32) for matrix in matrices))
