"""Pitch shifting: resampling scales pitch, formants and duration, and time stretching restores the duration."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import Samples
from spoofkit.dsp.framing import create_window
from spoofkit.dsp.resampling import resample_blocks
from spoofkit.dsp.sample_buffer import SampleBuffer
from spoofkit.dsp.stft import overlap_add_frames
from spoofkit.errors import DataError

METHODS = ("sola", "vocoder")
MAX_SEMITONES = 11

_MAX_BATCH_FRAMES = 256
_MIN_BATCH_FRAMES = 4
_MIN_SOLA_SAMPLES = 2
_HOPS_PER_FRAME = 4
_HOP_MULTIPLE = 16  # keeps the FFT sizes fast
_SQUARED_WINDOW_SUM = 1.5  # of Hann windows at an overlap of 75 %

_SEGMENT_RANGES_MS = {"sola": (20, 110), "vocoder": (20, 80)}
_OVERLAP_RANGE_MS = (4, 50)
_SEARCH_RANGE_MS = (12, 24)
_PHASE_LOCKING_PROBABILITY = 0.75
_QUALITY_CHOICES = ("HQ", "HQ", "LQ", "QQ")


@dataclass(frozen=True)
class PitchShifter:
    """A pitch shifter's method and settings.

    Attributes
    ----------
    method : str
        "sola", for synchronised overlap-add with a search by waveform similarity, or "vocoder", a phase vocoder.
    segment_ms : float
        Length of a SOLA segment or of a vocoder frame.
    overlap_ms : float
        Length of SOLA's cross-fade.
    search_ms : float
        Width of SOLA's search. It must span a pitch period.
    locks_phase : bool
        Use identity phase locking in the vocoder.
    quality : str
        The resampler's libsoxr preset. A low quality leaves spectral images where a high one leaves an empty band.
    """

    method: str = "sola"
    segment_ms: float = 48
    overlap_ms: float = 10
    search_ms: float = 18
    locks_phase: bool = True
    quality: str = "HQ"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise DataError(f"unknown pitch shift method {self.method!r}; choose from {', '.join(METHODS)}")

    def to_dict(self) -> dict[str, str | float]:
        """Return the settings as JSON values."""
        return {
            "method": self.method,
            "segment_ms": self.segment_ms,
            "overlap_ms": self.overlap_ms,
            "search_ms": self.search_ms,
            "locks_phase": self.locks_phase,
            "quality": self.quality,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, str | float]) -> Self:
        """Invert `to_dict`."""
        return cls(
            str(content["method"]),
            float(content["segment_ms"]),
            float(content["overlap_ms"]),
            float(content["search_ms"]),
            bool(content["locks_phase"]),
            str(content["quality"]),
        )

    def randomise_settings(self, rng: np.random.Generator) -> PitchShifter:
        """Return a shifter of the same method with random settings, so that a detector does not learn one tool."""
        segment_ms = _sample_log_uniform(_SEGMENT_RANGES_MS[self.method], rng)
        overlap_ms = min(_sample_log_uniform(_OVERLAP_RANGE_MS, rng), segment_ms / 2)
        quality = str(rng.choice(_QUALITY_CHOICES))
        search_ms = rng.uniform(*_SEARCH_RANGE_MS)
        locks_phase = rng.random() < _PHASE_LOCKING_PROBABILITY
        return PitchShifter(self.method, segment_ms, overlap_ms, search_ms, locks_phase, quality)

    def __call__(self, blocks: Iterable[Samples], sample_count: int, rate: int, semitones: float) -> Iterator[Samples]:
        """Yield the shifted audio in blocks, `sample_count` samples in all.

        Parameters
        ----------
        blocks : iterable of ndarray
            The input, which is iterated once.
        sample_count : int
            Its total length.
        rate : int
            Sample rate in Hz.
        semitones : float
            Frequencies are multiplied by 2^(semitones / 12).
        """
        if semitones == 0:
            yield from blocks
            return
        factor = 2 ** (semitones / 12)
        source = SampleBuffer(resample_blocks(blocks, rate * factor, rate, self.quality))
        # A lowered voice has longer pitch periods, so the durations in the settings grow with them.
        settings_rate = rate / min(factor, 1)
        stretch_time = self._stretch_by_sola if self.method == "sola" else self._stretch_by_vocoder
        remaining_count = sample_count
        for block in stretch_time(source, settings_rate, factor):
            yield block[:remaining_count]
            remaining_count -= len(block)
            if remaining_count <= 0:
                return

    def _stretch_by_sola(self, source: SampleBuffer, settings_rate: float, factor: float) -> Iterator[Samples]:
        """Yield `source` stretched by `factor`, followed by endless zeros."""
        from spoofkit.dsp.shifting_kernels import splice_segments

        segment_size, overlap_size, search_size = (
            max(_MIN_SOLA_SAMPLES, round(settings_rate * milliseconds / 1000))
            for milliseconds in (self.segment_ms, self.overlap_ms, self.search_ms)
        )
        hop = max(segment_size - overlap_size, overlap_size)
        tail = source.read_range(0, overlap_size)
        first_index = 0
        while True:
            nominal_starts = _compute_frame_starts(source, first_index, hop, segment_size, factor)
            starts = np.rint(nominal_starts - search_size / 2).astype(np.int64)  # the search extends to both sides
            samples = source.read_range(starts[0], starts[-1] + search_size + hop + overlap_size)
            yield splice_segments(samples, starts - starts[0], search_size, hop, tail)
            first_index += len(starts)

    def _stretch_by_vocoder(self, source: SampleBuffer, settings_rate: float, factor: float) -> Iterator[Samples]:
        """Yield `source` stretched by `factor`, followed by endless zeros. See `propagate_phases`."""
        from spoofkit.dsp.shifting_kernels import propagate_phases

        hop = _HOP_MULTIPLE * max(1, round(settings_rate * self.segment_ms / (1000 * _HOPS_PER_FRAME * _HOP_MULTIPLE)))
        frame_size = _HOPS_PER_FRAME * hop
        overlap_hops = _HOPS_PER_FRAME - 1
        analysis_window = create_window("hanning", frame_size + 1)[:-1].astype(np.float32)
        synthesis_window = analysis_window * (frame_size / _SQUARED_WINDOW_SUM)
        last_output = np.zeros(frame_size // 2 + 1, np.complex64)
        pending_hops = np.zeros((overlap_hops, hop), np.float32)
        first_index = -overlap_hops  # so that the first output sample lies under as many frames as the others
        while True:
            starts = np.rint(_compute_frame_starts(source, first_index, hop, frame_size, factor)).astype(np.int64)
            samples = source.read_range(starts[0] - hop, starts[-1] + frame_size)
            frames = np.lib.stride_tricks.sliding_window_view(samples, frame_size)
            earlier_spectra = np.fft.rfft(frames[starts - starts[0]] * analysis_window, norm="forward")
            spectra = np.fft.rfft(frames[starts - starts[0] + hop] * analysis_window, norm="forward")
            propagate_phases(spectra, earlier_spectra, last_output, self.locks_phase)
            output_hops = overlap_add_frames(np.fft.irfft(spectra) * synthesis_window)
            output_hops[:overlap_hops] += pending_hops
            yield output_hops[max(0, -first_index) : len(starts)].ravel()
            pending_hops = output_hops[len(starts) :]
            first_index += len(starts)


def _compute_frame_starts(
    source: SampleBuffer, first_index: int, hop: int, frame_size: int, factor: float
) -> NDArray[np.float64]:
    """Return where the next batch of output frames starts in `source`, such that each frame's centre keeps its time.

    The batch ends shortly after the stream does, so that a short clip costs little.
    """
    source_hop = hop / factor
    source_offset = first_index * hop / factor
    buffered_end = source.fill_to(int(source_offset + _MAX_BATCH_FRAMES * source_hop))
    frame_count = int(np.clip((buffered_end - source_offset) / source_hop + 2, _MIN_BATCH_FRAMES, _MAX_BATCH_FRAMES))
    output_centres = (first_index + np.arange(frame_count)) * hop + frame_size / 2
    return output_centres / factor - frame_size / 2


def _sample_log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    low, high = bounds
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
