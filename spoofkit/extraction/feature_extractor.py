"""The objects that compute from audio what a FeatureSpec describes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spoofkit.arrays import FeatureMatrix, Samples
from spoofkit.errors import DataError
from spoofkit.features.base import Features, Frontend
from spoofkit.numerics.feature_fusion import FeatureFusion

type SampleReader = Callable[[int], Iterable[Samples]]
"""Gives one recording's blocks of samples at the requested sample rate in Hz."""


class FeatureExtractor(Protocol):
    """Computes the features of one utterance from its audio."""

    def extract_features(self, read_samples: SampleReader, utterance_id: str) -> Features:
        """Return the features of the recording that `read_samples` gives. `utterance_id` seeds any dither."""


class Embedder(Protocol):
    """Turns the features of utterances into one vector each: an i-vector extractor or a network."""

    def check_input(self, features: FeatureMatrix) -> None:
        """Raise `DataError` if one utterance's `features` are too short or too uniform to embed."""

    def compute_embeddings(self, utterances: Sequence[FeatureMatrix]) -> FeatureMatrix:
        """Return the embeddings of `utterances`, shape (utterance_count, dimension)."""


@dataclass(frozen=True)
class FrontendExtractor:
    """Applies `frontend` to the audio at its sample rate."""

    frontend: Frontend

    def extract_features(self, read_samples: SampleReader, utterance_id: str) -> Features:
        """See `FeatureExtractor.extract_features`."""
        return self.frontend.extract_features(read_samples(self.frontend.sample_frequency), utterance_id)


@dataclass(frozen=True)
class FusionExtractor:
    """Joins the outputs of `extractors` by `fusion`."""

    fusion: FeatureFusion
    extractors: Sequence[FeatureExtractor]

    def extract_features(self, read_samples: SampleReader, utterance_id: str) -> Features:
        """See `FeatureExtractor.extract_features`."""
        streams = [extractor.extract_features(read_samples, utterance_id) for extractor in self.extractors]
        return fuse_streams(self.fusion, streams)


@dataclass(frozen=True)
class EmbeddingExtractor:
    """Applies `embedder` to the output of `input_extractor`."""

    embedder: Embedder
    input_extractor: FeatureExtractor

    def extract_features(self, read_samples: SampleReader, utterance_id: str) -> Features:
        """See `FeatureExtractor.extract_features`."""
        features = self.input_extractor.extract_features(read_samples, utterance_id).data
        self.embedder.check_input(features)
        return Features(self.embedder.compute_embeddings([features]))


def fuse_streams(fusion: FeatureFusion, streams: Sequence[Features]) -> Features:
    """Join one utterance's `streams` by `fusion`.

    Raises
    ------
    DataError
        If the streams do not cover the same frames.
    """
    row_counts = [len(stream.data) for stream in streams]
    if len(set(row_counts)) > 1:
        raise DataError(
            f"the streams have {' and '.join(map(str, row_counts))} frames; give them the same --frame-length and --vad"
        )
    frame_indices = [stream.frames for stream in streams if stream.frames is not None]
    if any(not np.array_equal(frame_indices[0], indices) for indices in frame_indices[1:]):
        raise DataError("the streams kept different frames; give them the same --frame-length and --vad options")
    return Features(fusion([stream.data for stream in streams]), frame_indices[0] if frame_indices else None)
