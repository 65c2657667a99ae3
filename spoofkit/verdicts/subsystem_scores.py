"""Scoring a recording, or a part of one, with each of a system's countermeasures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, Samples
from spoofkit.dsp.signal_quality import SAMPLE_RATE, measure_signal_quality
from spoofkit.dsp.speech_extent import Extent, slice_blocks
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import EmbeddingSpec, FeatureSpec, FrontendSpec, FusionSpec
from spoofkit.io.audio import create_resampling_cache
from spoofkit.models.base import Countermeasure, Model
from spoofkit.neural.device import DeviceOptions

type ExtentFinder = Callable[[Iterable[Samples], int], Extent]
type FeaturesBySpec = dict[FeatureSpec, FeatureMatrix]


@dataclass(frozen=True)
class Excerpt:
    """A `SampleReader` for the part of the recording `read_samples` from `start` to `end`, in seconds."""

    read_samples: SampleReader
    start: float
    end: float

    @classmethod
    def locate_speech(cls, read_samples: SampleReader, find_extent: ExtentFinder, spec: FeatureSpec) -> Self:
        """Return the part that `find_extent` selects. It runs at the sample rate of `spec`, to reuse that decode."""
        rate = _get_sample_rate(spec)
        extent = find_extent(read_samples(rate), rate)
        return cls(read_samples, extent.start / rate, extent.stop / rate)

    def __call__(self, rate: int) -> Iterator[Samples]:
        """Yield the excerpt's samples at `rate` Hz."""
        return slice_blocks(self.read_samples(rate), round(self.start * rate), round(self.end * rate))


def extract_subsystem_features(
    models: Sequence[Model], read_samples: SampleReader, utterance_id: str, device: DeviceOptions
) -> FeaturesBySpec:
    """Return the distinct inputs of `models`, in order of first use.

    Features that several `models` take, as frames or pooled, are computed once. `utterance_id` seeds any dither.
    """
    features: FeaturesBySpec = {}
    for model in models:
        spec = model.input_spec
        if spec in features:
            continue
        if isinstance(spec, FrontendSpec) and _get_unpooled_spec(spec) in features:
            features[spec] = spec.frontend.pool_frames(features[_get_unpooled_spec(spec)])
        else:
            features[spec] = model.extract_features(read_samples, utterance_id, device)
    return features


def score_subsystems(models: Sequence[Countermeasure], features: FeaturesBySpec) -> FloatArray:
    """Return the score of each head of each of `models` on its `features`, shape (subsystem_count,)."""
    return np.concatenate([model.score_heads(features[model.input_spec]) for model in models])


def score_window(
    models: Sequence[Countermeasure], samples: Samples, rate: int, utterance_id: str, device: DeviceOptions
) -> FloatArray | None:
    """Return `score_subsystems` for one timeline window of `samples` at `rate` Hz, or None if it has no speech."""
    read_samples = create_resampling_cache(samples, rate)
    if not measure_signal_quality(read_samples(SAMPLE_RATE)).has_speech:
        return None
    return score_subsystems(models, extract_subsystem_features(models, read_samples, utterance_id, device))


@cache
def _get_unpooled_spec(spec: FrontendSpec) -> FrontendSpec:
    return spec.replace_options(pool="none")


def _get_sample_rate(spec: FeatureSpec) -> int:
    match spec:
        case FrontendSpec():
            return spec.frontend.sample_frequency
        case FusionSpec():
            return _get_sample_rate(spec.inputs[0])
        case EmbeddingSpec():
            return _get_sample_rate(spec.input_spec)
        case _:
            return SAMPLE_RATE  # imported features cannot be computed from audio, which their extractor reports
