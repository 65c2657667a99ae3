"""Running a network in one process on a stream of inputs, as on a GPU, while the next inputs are read."""

import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.extraction.feature_extractor import Embedder
from spoofkit.extraction.recording_source import UtteranceResult
from spoofkit.runtime.resume_cache import ResumeCache, compute_digest

log = logging.getLogger(__name__)

MAX_WINDOW_UTTERANCES = 256
"""A network sorts this many utterances by length, so that its batches need little padding."""
_MAX_WINDOW_BYTES = 1 << 26

type _Window = Sequence[UtteranceResult[FeatureMatrix]]


def embed_inputs(
    embedder: Embedder, inputs: Iterable[UtteranceResult[FeatureMatrix]], resume_cache: ResumeCache, settings: object
) -> Iterator[UtteranceResult[FeatureMatrix]]:
    """Yield the embedding, shape (1, dimension), of each of `inputs`, in order.

    A thread runs `embedder` on one window of inputs, while this one reads the next window and yields the previous one.

    Parameters
    ----------
    embedder : Embedder
        The network.
    inputs : iterable of UtteranceResult
        Its input for each utterance.
    resume_cache : ResumeCache
        Keeps the embeddings of each window under a digest of its inputs. A rerun reads those inputs again, and runs
        the network only on unfinished windows.
    settings : object
        Everything else that the embeddings depend on, for `compute_digest`.
    """
    if resume_cache.create_directory() and resume_cache.list_names():
        log.info("resuming: finished batches are not computed again")

    def embed_window(window: _Window, name: str) -> list[UtteranceResult[FeatureMatrix]]:
        embeddings = resume_cache.read_value(name)
        if embeddings is None:
            embeddings = embedder.compute_embeddings([item.value for item in window])
            resume_cache.write_value(name, embeddings)
        return [item._replace(value=embedding[None]) for item, embedding in zip(window, embeddings, strict=True)]

    with ThreadPoolExecutor(1) as executor:
        future: Future[list[UtteranceResult[FeatureMatrix]]] | None = None
        for window in _iterate_windows(inputs):
            checksums = [(item.id, zlib.crc32(np.ascontiguousarray(item.value).data)) for item in window]
            previous_results = future.result() if future else []
            future = executor.submit(embed_window, window, compute_digest((settings, checksums)))
            yield from previous_results
        yield from future.result() if future else []


def _iterate_windows(inputs: Iterable[UtteranceResult[FeatureMatrix]]) -> Iterator[_Window]:
    window = []
    byte_count = 0
    for item in inputs:
        window.append(item)
        byte_count += item.value.nbytes
        if len(window) == MAX_WINDOW_UTTERANCES or byte_count >= _MAX_WINDOW_BYTES:
            yield window
            window = []
            byte_count = 0
    if window:
        yield window
