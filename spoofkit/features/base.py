"""What every front-end shares: framing, deltas, voice activity detection, normalisation and pooling."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, override

import numpy as np

from spoofkit.arrays import MAX_FLOAT_PEAK
from spoofkit.dsp import endpoints, energy, pooling, trajectories
from spoofkit.dsp.framing import Framing
from spoofkit.errors import DataError, format_count
from spoofkit.features.options import Configurable, option
from spoofkit.seeding import create_rng
from spoofkit.threads import map_in_threads


class Features(NamedTuple):
    """The features of one utterance, shape (row_count, dimension), with the results of frame selection."""

    data: np.ndarray
    frames: np.ndarray | None = None  # each row's frame number, where frames were dropped
    lacks_endpoints: bool = False  # endpoint detection found no speech, so all frames were kept


POOLS = ("mean-std", "mean-corr", "quantiles", "chaotic-stats")
_POOL_PERCENTILES = (2, 50, 98)
_UFUNC_BUFFER_SIZE = 256  # With a larger buffer, NumPy copies the frames before each operation.


def convert_samples(samples: np.ndarray) -> np.ndarray:
    """Return mono float or int16 `samples`, shape (sample_count,), as float32 with full scale at 1."""
    samples = np.asarray(samples)
    if samples.ndim != 1 or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise DataError(f"samples must be one channel of floats or int16, not {samples.dtype} {samples.shape}")
    if samples.dtype == np.int16:
        samples = samples * np.float32(1 / energy.PCM_SCALE)
    peak = max(float(samples.max(initial=0)), -float(samples.min(initial=0)))
    if MAX_FLOAT_PEAK < peak < np.inf:  # Extraction reports NaN and infinity.
        raise DataError(
            f"the float samples reach {peak:,.0f}, but full scale is 1; they appear to be on the scale of integer PCM, "
            "so divide 16-bit values by 32768 or pass them as int16"
        )
    return np.ascontiguousarray(samples, np.float32)


def _tee_blocks(blocks: Iterator[np.ndarray]) -> list[Iterator[np.ndarray]]:
    """Return two iterators over `blocks`. `itertools.tee` would free blocks only 57 at a time."""
    queues: tuple[deque[np.ndarray], ...] = deque(), deque()

    def read_blocks(reader_queue: deque[np.ndarray]) -> Iterator[np.ndarray]:
        while True:
            if not reader_queue:
                block = next(blocks, None)
                if block is None:
                    return
                for queue in queues:
                    queue.append(block)
            yield reader_queue.popleft()

    return list(map(read_blocks, queues))


@dataclass(frozen=True, kw_only=True)
class Frontend(Configurable):
    """A frozen set of options that maps samples to a feature matrix.

    A subclass sets `name` and overrides `compute_static_features`.
    """

    name: ClassVar[str]
    frames_per_span: ClassVar[int] = 384  # small enough for a span's spectra to stay in the CPU cache

    sample_frequency: int = option(
        16000, "Sample rate in Hz; audio at a higher rate is resampled.", low=1000, high=384000
    )
    frame_length: float = option(25.0, "Frame length in ms.", low=1, high=1000)
    frame_shift: float = option(10.0, "Frame shift in ms.", low=1, high=1000)
    snip_edges: bool = option(True, "Keep only whole frames; if false, the count depends on the shift alone.")
    dither: float = option(0.0, "Standard deviation of the dither, in 16-bit PCM units.", low=0, high=32768)
    seed: int = option(0, "Seed of the dither, together with the utterance id.", low=0, high=2**32)
    delta_order: int = option(0, "1 appends deltas, 2 also double deltas.", low=0, high=4)
    delta_window: int = option(2, "Frames on each side of a delta.", low=1, high=50)
    delta_style: str = option("regression", "Scale and edge rule of deltas.", choices=trajectories.DELTA_STYLES)
    vad: bool = option(False, "Drop frames without speech, by energy, as Kaldi's compute-vad does.")
    vad_energy_threshold: float = option(5.0, "Constant term of the VAD's log-energy threshold.")
    vad_energy_mean_scale: float = option(0.5, "Weight of the mean log energy in the VAD threshold.", low=0, high=10)
    vad_frames_context: int = option(0, "Frames on each side that vote in the VAD.", low=0, high=1000)
    vad_proportion_threshold: float = option(0.6, "Minimum fraction of VAD votes for speech.", low=0, high=1)
    endpoints: bool = option(False, "Keep the speech between endpoints; all frames if none is found.")
    norm_means: bool = option(False, "Subtract each utterance's mean, after deltas and VAD.")
    norm_vars: bool = option(False, "Subtract the mean and divide by the standard deviation.")
    pool: str = option("none", "Reduce an utterance to one vector.", choices=("none", *POOLS))

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pool != "none" and (self.norm_means or self.norm_vars):
            raise DataError("--pool after --norm-means or --norm-vars would give constants; drop one of them")

    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        """Return float32 features of shape (frame_count, dimension).

        `span` holds the samples of consecutive frames, with `margin` extra samples at both ends.
        """
        return self.static(span)

    def static(self, span: np.ndarray) -> np.ndarray:
        """Return the static features. A plug-in may override this name in place of `compute_static_features`."""
        raise NotImplementedError(f"{type(self).__name__} must override compute_static_features")

    def transform_signal(self, blocks: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
        """Return the signal to analyse, with the length of the speech in `blocks`. VAD always uses the speech."""
        return blocks

    def postprocess_static_features(self, features: np.ndarray) -> None:
        """Modify an utterance's `features`, shape (frame_count, dimension), in place, before deltas are appended."""

    @property
    def margin(self) -> int:
        """The number of context samples at each end of a span."""
        return 0

    @property
    def nonlinear_dimension(self) -> int:
        """The number of trailing static columns that hold nonlinear measures."""
        return 0

    @cached_property
    def framing(self) -> Framing:
        """The frame length and shift in samples, and the edge rule."""
        length, shift = (int(self.sample_frequency * ms / 1000) for ms in (self.frame_length, self.frame_shift))
        return Framing(length, shift, self.snip_edges)

    def frames(self, span: np.ndarray) -> np.ndarray:
        """Return the frames of `span` without its margins, shape (frame_count, frame_length)."""
        return self.framing.split_frames(span[self.margin : len(span) - self.margin])

    def to_dict(self) -> dict[str, object]:
        """Return the type and options, as archives and models store them."""
        return {"type": self.name, "options": {name: getattr(self, name) for name in self.list_options()}}

    def __call__(self, samples: np.ndarray, key: str = "") -> np.ndarray:
        """Return the features, shape (row_count, dimension), of mono `samples` at `sample_frequency`.

        `samples` are floats with full scale at 1, or int16. `key` is the utterance id, which seeds the dither.
        """
        return self.extract_features([convert_samples(samples)], key).data

    def extract_features(self, blocks: Iterable[np.ndarray], key: str = "") -> Features:
        """Return the features of a recording in `blocks` of float32 samples. `key` seeds the dither."""
        data, log_energies, zero_crossing_rates = self._compute_features_and_activity(blocks, key)
        self.postprocess_static_features(data)
        data = trajectories.append_deltas(data, self.delta_order, self.delta_window, self.delta_style)
        kept_indices = self._detect_speech(np.concatenate(log_energies)) if self.vad else None
        lacks_endpoints = False
        if self.endpoints:
            candidates = np.arange(len(data)) if kept_indices is None else kept_indices
            speech_indices = endpoints.detect_speech_frames(
                np.concatenate(log_energies), np.concatenate(zero_crossing_rates)
            )
            speech_indices = np.intersect1d(candidates, speech_indices, assume_unique=True)
            lacks_endpoints = len(speech_indices) == 0
            kept_indices = candidates if lacks_endpoints else speech_indices
        if kept_indices is not None:
            data = data[kept_indices]
        if self.norm_means or self.norm_vars:
            trajectories.apply_cmvn_in_place(data, self.norm_vars)
        if self.pool != "none":
            return Features(self.pool_frames(data), None, lacks_endpoints)
        return Features(data, kept_indices, lacks_endpoints)

    def pool_frames(self, data: np.ndarray) -> np.ndarray:
        """Reduce `data`, shape (frame_count, dimension), to the statistics that `pool` names, in one row."""
        if self.pool == "mean-std":
            return np.concatenate(trajectories.compute_mean_and_deviation(data), dtype=np.float32)[None]
        if self.pool == "quantiles":
            percentiles = np.percentile(data, _POOL_PERCENTILES, axis=0)
            return np.concatenate((*trajectories.compute_mean_and_deviation(data), *percentiles), dtype=np.float32)[
                None
            ]
        if self.pool == "mean-corr":
            return pooling.compute_means_and_correlations(data, self.delta_order + 1).astype(np.float32)[None]
        static_dimension = data.shape[1] // (self.delta_order + 1)
        is_nonlinear = np.arange(data.shape[1]) % static_dimension >= static_dimension - self.nonlinear_dimension
        return pooling.compute_chaotic_statistics(data, is_nonlinear).astype(np.float32)[None]

    def _compute_features_and_activity(
        self, blocks: Iterable[np.ndarray], key: str
    ) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """Return the static features, and each span's log energies and zero-crossing rates if they are needed."""
        rows = []
        log_energies = []
        zero_crossing_rates = []
        with np.errstate(over="ignore", invalid="ignore"):
            np.setbufsize(_UFUNC_BUFFER_SIZE)  # `errstate` restores it on exit.
            spans = partial(self.framing.iterate_spans, frames_per_span=self.frames_per_span, margin=self.margin)
            speech = self._dither_and_check_length(blocks, key)
            speech_spans = None
            if self.vad or self.endpoints:
                speech, speech_copy = _tee_blocks(speech)
                speech_spans = spans(speech_copy)
            is_builtin = type(self).__module__.startswith("spoofkit.")  # A plug-in need not be thread-safe.
            map_spans = map_in_threads if is_builtin else map
            for features in map_spans(self.compute_static_features, spans(self.transform_signal(speech))):
                rows.append(features)
                if speech_spans:
                    frames = self.frames(next(speech_spans))
                    log_energies.append(energy.compute_log_energies(frames))
                if self.endpoints:
                    zero_crossing_rates.append(endpoints.compute_zero_crossing_rates(frames))
        data = rows[0] if len(rows) == 1 else np.concatenate(rows)
        if not np.isfinite(data).all():
            raise DataError("the samples hold NaN, infinity or values far beyond full scale; export the audio again")
        return data, log_energies, zero_crossing_rates

    def _dither_and_check_length(self, blocks: Iterable[np.ndarray], key: str) -> Iterator[np.ndarray]:
        """Yield `blocks` with dither added, then raise `DataError` if they are shorter than one frame."""
        rng = create_rng(self.seed, "dither", key) if self.dither else None
        sample_count = 0
        for block in blocks:
            sample_count += len(block)
            if rng:
                block = block + rng.standard_normal(len(block), np.float32) * (self.dither / energy.PCM_SCALE)
            yield block
        if self.framing.count_frames(sample_count) == 0:
            min_sample_count = self.framing.length if self.snip_edges else (self.framing.shift + 1) // 2
            raise DataError(
                f"too short: {format_count(sample_count, 'sample')}, and one frame needs {min_sample_count}"
            )

    def _detect_speech(self, log_energies: np.ndarray) -> np.ndarray:
        kept_indices = energy.detect_voiced_frames(
            log_energies,
            self.vad_energy_threshold,
            self.vad_energy_mean_scale,
            self.vad_frames_context,
            self.vad_proportion_threshold,
        )
        if len(kept_indices) == 0:
            raise DataError("--vad found no speech; lower --vad-energy-threshold if the recording is only quiet")
        return kept_indices
