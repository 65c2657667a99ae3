"""Applying a function to the features that a model takes, whether they are read from an archive or computed."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import override

from spoofkit.arrays import FeatureMatrix
from spoofkit.batching import batch_by_cost
from spoofkit.errors import prefix_errors
from spoofkit.extraction.embedder_paths import list_embedder_paths, resolve_embedder_paths
from spoofkit.extraction.feature_spec import (
    EmbeddingSpec,
    FeatureSpec,
    check_compatible,
    get_extractor,
    parse_feature_spec,
)
from spoofkit.extraction.recording_source import RecordingSource, UtteranceResult, check_ids_present
from spoofkit.io.archive import Archive, ArchiveReference, Span, split_rows
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.provenance import UtteranceIdentity
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job, ignore_argument
from spoofkit.runtime.resume_cache import ResumeCache

_BATCH_BYTES = 1 << 22
_MAX_BATCH_UTTERANCES = 256  # a short utterance's result may be far larger than its features


class FeatureSource(ABC):
    """The features of an INPUT argument. `open_feature_source` selects the implementation."""

    @abstractmethod
    def list_ids(self) -> list[str]:
        """Return the utterance ids, sorted."""

    @abstractmethod
    def list_files(self) -> Iterator[str]:
        """Yield every file that is read, including embedders, for `open_output`."""

    @abstractmethod
    def map_with_arguments[A, T](
        self, function: Callable[[FeatureMatrix, A], T], arguments: Mapping[str, A], label: str
    ) -> Iterator[UtteranceResult[T]]:
        """Yield `function(features, arguments[id])` for the ids in `arguments` that are in the job's shard.

        Results come in order of id. `function` must be picklable, and `label` names the work in the progress bar.
        """

    def map_features[T](
        self, function: Callable[[FeatureMatrix], T], label: str, utterance_ids: Sequence[str] | None = None
    ) -> Iterator[UtteranceResult[T]]:
        """Like `map_with_arguments`, but yield `function(features)` for `utterance_ids`, by default for all."""
        arguments = dict.fromkeys(self.list_ids() if utterance_ids is None else utterance_ids)
        return self.map_with_arguments(partial(ignore_argument, function), arguments, label)


@dataclass(frozen=True)
class AudioSource(FeatureSource):
    """Computes the features `spec`, whose embedder paths are resolved, from `recordings` on the workers of `job`."""

    recordings: RecordingSource
    spec: FeatureSpec
    job: Job

    @override
    def list_ids(self) -> list[str]:
        return self.recordings.list_ids()

    @override
    def list_files(self) -> Iterator[str]:
        yield from self.recordings.data.list_files()
        yield from (embedding.path for embedding in self.spec.list_embeddings())

    @override
    def map_with_arguments[A, T](
        self, function: Callable[[FeatureMatrix, A], T], arguments: Mapping[str, A], label: str
    ) -> Iterator[UtteranceResult[T]]:
        task = partial(_apply_to_recording, function, self.spec, self.job.device_options)
        return self.recordings.map_with_arguments(task, arguments, self.job, label)


@dataclass(frozen=True)
class ArchiveSource(FeatureSource):
    """Reads the archive `path` on the workers of `job`. With `embedding`, they embed each utterance's rows."""

    path: str
    job: Job
    embedding: EmbeddingSpec | None = None

    @override
    def list_ids(self) -> list[str]:
        with Archive(self.path) as archive:
            return sorted(archive)

    @override
    def list_files(self) -> Iterator[str]:
        yield self.path
        yield from list_embedder_paths(self.embedding or read_archive_spec(self.path), self.path)

    @override
    def map_with_arguments[A, T](
        self, function: Callable[[FeatureMatrix, A], T], arguments: Mapping[str, A], label: str
    ) -> Iterator[UtteranceResult[T]]:
        with Archive(self.path) as archive:
            check_ids_present(arguments, list(archive), self.path)
            all_ids = sorted(arguments)
            byte_counts = list(map(archive.get_byte_count, all_ids))
            utterance_ids = self.job.select_shard_items(all_ids, byte_counts, archive.reference.identity)
            costs = (archive.get_byte_count(id_) + _BATCH_BYTES // _MAX_BATCH_UTTERANCES for id_ in utterance_ids)
            items = ((id_, archive.spans[id_], arguments[id_]) for id_ in utterance_ids)
            batches = batch_by_cost(items, costs, _BATCH_BYTES)
            identities = archive.read_identities(utterance_ids)
            task = partial(_apply_to_rows, function, archive.reference, self.embedding, self.job.device_options)
        values = itertools.chain.from_iterable(self.job.workers.map(task, batches, label))
        return (
            UtteranceResult(utterance_id, value, UtteranceIdentity(*identity.tolist()))
            for utterance_id, value, identity in zip(utterance_ids, values, identities, strict=True)
        )


@dataclass(frozen=True)
class BatchedNetworkSource(FeatureSource):
    """Runs the network of `spec` in this process, in batches, while workers compute its input `input_source`."""

    input_source: FeatureSource
    spec: EmbeddingSpec
    job: Job

    @override
    def list_ids(self) -> list[str]:
        return self.input_source.list_ids()

    @override
    def list_files(self) -> Iterator[str]:
        yield self.spec.path
        yield from self.input_source.list_files()

    @override
    def map_with_arguments[A, T](
        self, function: Callable[[FeatureMatrix, A], T], arguments: Mapping[str, A], label: str
    ) -> Iterator[UtteranceResult[T]]:
        from spoofkit.extraction.batched_embedding import MAX_WINDOW_UTTERANCES, embed_inputs
        from spoofkit.extraction.embedder import load_embedder

        embedder = load_embedder(self.spec, self.job.device_options)
        inputs = self.input_source.map_features(partial(_check_input, self.spec.kind), label, list(arguments))
        is_resumable = self.job.is_resumable and len(arguments) > MAX_WINDOW_UTTERANCES
        resume_cache = self.job.state.resume_cache if is_resumable else ResumeCache()
        for item in embed_inputs(embedder, inputs, resume_cache, (self.spec, self.job.device_options)):
            yield UtteranceResult(item.id, function(item.value, arguments[item.id]), item.identity)


def open_feature_source(path: StrPath, spec: FeatureSpec, model_path: StrPath, job: Job) -> FeatureSource:
    """Return the source of the features `spec` for the input `path`.

    Parameters
    ----------
    path : path-like
        Audio, an archive of those features or, if `spec` is an embedding, an archive of the embedder's input.
    spec : FeatureSpec
        The features that the model takes.
    model_path : path-like
        The file that stores `spec`. Embedders are looked for in and beside it.
    job : Job
        Where and how the work runs.

    Raises
    ------
    DataError
        If the archive holds other features, or an embedder is missing.
    """
    archive_spec = read_archive_spec(path) if is_archive(path) else None
    needs_embedder = isinstance(spec, EmbeddingSpec) and not isinstance(archive_spec, EmbeddingSpec)
    if archive_spec and not needs_embedder:
        check_compatible(spec, archive_spec, model_path, path)
        return ArchiveSource(os.fspath(path), job)

    with prefix_errors(model_path):
        spec = resolve_embedder_paths(spec, model_path)
    if isinstance(spec, EmbeddingSpec) and _runs_in_batches(spec, job):
        # A resume cache of the network's input would be a copy of all the audio.
        input_job = replace(job, is_resumable=False)
        input_source = open_feature_source(path, spec.input_spec, model_path, input_job)
        return BatchedNetworkSource(input_source, spec, job)

    job = adapt_job_to_networks(job, [spec])
    if archive_spec and isinstance(spec, EmbeddingSpec):
        check_compatible(spec.input_spec, archive_spec, model_path, path)
        return ArchiveSource(os.fspath(path), job, spec)
    recordings = RecordingSource(path)
    with prefix_errors(model_path):
        get_extractor(spec, DeviceOptions())  # reports a bad spec once, and forked workers inherit the extractor
    return AudioSource(recordings, spec, job)


def adapt_job_to_networks(job: Job, specs: Sequence[FeatureSpec]) -> Job:
    """Return `job`, confined to this process if `specs` run a network on a local GPU, which serves one process."""
    has_local_network = job.workers.is_local and any(spec.has_network for spec in specs)
    if has_local_network and job.device_options.resolve_device().device != "cpu":
        return job.run_in_process()
    return job


def is_archive(path: StrPath) -> bool:
    """Return whether the INPUT argument `path` is an archive rather than audio."""
    return detect_file_type(path) == "hdf5"


def parse_archive_spec(archive: Archive) -> FeatureSpec:
    """Return the spec of the features in the open `archive`."""
    with prefix_errors(archive.path):
        return parse_feature_spec(archive.input)


def read_archive_spec(path: StrPath) -> FeatureSpec:
    """Return the spec of the features in the archive `path`."""
    with Archive(path) as archive:
        return parse_archive_spec(archive)


def _runs_in_batches(spec: EmbeddingSpec, job: Job) -> bool:
    if not (spec.has_network and job.workers.is_local):
        return False
    device_options = job.device_options.resolve_device()
    return device_options.device != "cpu" or device_options.batch_size != 1


def _check_input(kind: str, features: FeatureMatrix) -> FeatureMatrix:
    from spoofkit.extraction.embedder import check_embedder_input

    check_embedder_input(kind, features)
    return features


def _apply_to_recording[A, T](
    function: Callable[[FeatureMatrix, A], T],
    spec: FeatureSpec,
    device_options: DeviceOptions,
    recording: Recording,
    argument: A,
) -> T:
    features = get_extractor(spec, device_options).extract_features(recording, recording.utterance.id)
    return function(features.data, argument)


def _apply_to_rows[A, T](
    function: Callable[[FeatureMatrix, A], T],
    archive: ArchiveReference,
    embedding: EmbeddingSpec | None,
    device_options: DeviceOptions,
    items: Sequence[tuple[str, Span, A]],
) -> list[T]:
    spans = [span for _, span, _ in items]
    matrices = split_rows(archive.read_rows(spans), spans)
    if embedding:
        from spoofkit.extraction.embedder import load_embedder

        embedder = load_embedder(embedding, device_options)
        for (utterance_id, _, _), matrix in zip(items, matrices, strict=True):
            with prefix_errors(f"{archive.path}: {utterance_id}"):
                embedder.check_input(matrix)
        matrices = list(embedder.compute_embeddings(matrices)[:, None])
    values = []
    for (utterance_id, _, argument), matrix in zip(items, matrices, strict=True):
        with prefix_errors(f"{archive.path}: {utterance_id}"):
            values.append(function(matrix, argument))
    return values
