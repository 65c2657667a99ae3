"""GE2E embeddings of short windows of speech along a recording."""

from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.dsp.chunking import compute_window_starts
from spoofkit.dsp.filterbanks import create_slaney_filters
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.neural.ge2e import HIDDEN_SIZE, MEL_COUNT, WINDOW_FRAMES, load_ge2e_encoder
from spoofkit.threads import map_in_threads
from spoofkit.verification.speech_frames import (
    FRAME_SECONDS,
    FRAMING,
    SAMPLE_RATE,
    SpeechSegment,
    iterate_speech_segments,
)

MEL_FILTERS = create_slaney_filters(SAMPLE_RATE, FRAMING.length, MEL_COUNT)

_HOP_FRAMES = WINDOW_FRAMES // 2
_MEAN_FRAME_POWER = 4.5  # the sum of the mel powers of speech at about -20 dBFS


class WindowEmbeddings(NamedTuple):
    """Each window's `start_seconds` and `end_seconds` in the recording, and `embeddings`, shape (window_count, 256).

    The embeddings have unit length. A window spans more than 1.6 s if it has pauses, which are skipped.
    """

    start_seconds: FloatArray
    end_seconds: FloatArray
    embeddings: FeatureMatrix


def embed_windows(read_samples: SampleReader) -> WindowEmbeddings:
    """Return the embedding of 1.6 s of speech, at most every 0.8 s. A recording with less speech has no window."""
    empty = WindowEmbeddings(np.empty(0), np.empty(0), np.empty((0, HIDDEN_SIZE), np.float32))
    segments = (segment for segment in iterate_speech_segments(read_samples) if len(segment.spectra) >= WINDOW_FRAMES)
    return WindowEmbeddings(*map(np.concatenate, zip(empty, *map_in_threads(_embed_segment, segments), strict=True)))


def compute_window_rows(frame_count: int, max_hop: int = _HOP_FRAMES) -> IndexArray:
    """Return the frame indices of windows that cover `frame_count` frames, shape (window_count, WINDOW_FRAMES).

    Fewer frames than a window are repeated.
    """
    starts = np.array(compute_window_starts(frame_count, WINDOW_FRAMES, max_hop))
    return np.asarray((starts[:, None] + np.arange(WINDOW_FRAMES)) % frame_count)


def compute_mel_powers(spectra: FeatureMatrix, filters: FloatArray = MEL_FILTERS) -> FeatureMatrix:
    """Return the encoder's input for `spectra`, at a fixed level, because it is not invariant to gain."""
    powers = spectra @ filters
    return (powers * (_MEAN_FRAME_POWER / powers.sum(axis=1).mean())).astype(np.float32)


def _embed_segment(segment: SpeechSegment) -> WindowEmbeddings:
    rows = compute_window_rows(len(segment.spectra))
    embeddings = load_ge2e_encoder().compute_embeddings(compute_mel_powers(segment.spectra)[rows])
    seconds = segment.frame_indices[rows] * FRAME_SECONDS
    return WindowEmbeddings(seconds[:, 0], seconds[:, -1] + FRAME_SECONDS, embeddings)
