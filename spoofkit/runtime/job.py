"""Running a function over utterances on a pool of workers, with sharding, resuming and the handling of failures."""

import logging
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

from spoofkit.batching import batch_by_cost
from spoofkit.errors import DataError, format_count
from spoofkit.io.audio import AudioOptions
from spoofkit.io.datadir import Utterance
from spoofkit.io.file_types import get_cached_sha256, get_file_identity
from spoofkit.io.pipes import PIPES_DISABLED_MESSAGE
from spoofkit.neural.device import PRECISIONS, DeviceOptions
from spoofkit.plugins import list_plugin_paths
from spoofkit.runtime.executors import WorkerLostError
from spoofkit.runtime.resume_cache import ResumeCache, compute_digest
from spoofkit.runtime.shard_manifest import ShardManifest
from spoofkit.runtime.sharding import Shard
from spoofkit.runtime.worker_pool import WorkerPool

log = logging.getLogger(__name__)

_BYTES_PER_SECOND = 32000  # of 16-bit audio at 16 kHz, to estimate the size of a segment
_PIPE_BYTES = 10 * _BYTES_PER_SECOND
_FILE_OVERHEAD_BYTES = 4096
_TARGET_BATCH_COUNT = 64
_MIN_BATCH_BYTES = 1 << 19  # enough to hide a task's overhead
_MAX_BATCH_BYTES = 1 << 22  # small enough for a task's results to stay small
_MIN_RESUMABLE_BATCHES = 4  # a shorter run is quicker to repeat


class _Failure(NamedTuple):
    reason: str


type _Batch[A] = list[tuple[Utterance, A]]
type _BatchFunction[A, T] = Callable[[_Batch[A]], list[T | _Failure]]


@dataclass
class JobState:
    """What a job accumulates as it runs. Copies of a `Job` share it.

    Attributes
    ----------
    resume_cache : ResumeCache
        Where finished batches are kept. `open_output` sets it.
    skipped : dict of str to str
        The reason for each utterance that `--skip-bad` left out.
    sharded_input_digests : list of str
        A digest of each input that was divided among the shards.
    """

    resume_cache: ResumeCache = field(default_factory=ResumeCache)
    skipped: dict[str, str] = field(default_factory=dict)
    sharded_input_digests: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """Where and how a command's work over utterances runs.

    Attributes
    ----------
    workers : WorkerPool
        The processes.
    audio_options : AudioOptions
        How audio is read.
    skip_bad : bool
        Continue past utterances that cannot be used.
    device_options : DeviceOptions
        Where networks run.
    shard : Shard, optional
        The part of the work that this process does.
    is_resumable : bool
        False if no results may be kept for a rerun.
    state : JobState
        What the job has accumulated.
    """

    workers: WorkerPool = field(default_factory=WorkerPool)
    audio_options: AudioOptions = field(default_factory=AudioOptions)
    skip_bad: bool = False
    device_options: DeviceOptions = field(default_factory=DeviceOptions)
    shard: Shard | None = None
    is_resumable: bool = True
    state: JobState = field(default_factory=JobState)

    def run_in_process(self) -> Self:
        """Return a copy of the job that uses no workers."""
        return replace(self, workers=WorkerPool())

    def configure_networks(self, precision: str, batch_size: int | None = None) -> Self:
        """Return a copy of the job whose networks run with the `precision` and `batch_size` of `DeviceOptions`."""
        if precision not in PRECISIONS:
            raise DataError(f"the precision {precision!r} is unknown; choose from {', '.join(PRECISIONS)}")
        return replace(self, device_options=DeviceOptions(self.device_options.device, batch_size, precision))

    @property
    def shard_manifest(self) -> ShardManifest | None:
        """What the output must record if it is a shard. It is valid once the shard has been selected."""
        return self.shard.create_manifest(self.state.sharded_input_digests) if self.shard else None

    def select_shard(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        """Return the `utterances` that belong to this job's shard; without a shard, all."""
        if not self.shard:
            return utterances
        states = list(map(get_source_state, utterances))
        input_state = [(item.id, item.start, item.end, state) for item, state in zip(utterances, states, strict=True)]
        byte_counts = list(map(_estimate_byte_count, utterances, states, strict=True))
        return self.select_shard_items(utterances, byte_counts, input_state)

    def select_shard_items[T](self, items: Sequence[T], costs: Sequence[int], input_state: object) -> Sequence[T]:
        """Return the `items` that belong to this job's shard, balanced by their `costs`.

        `input_state` identifies the contents of the whole input, so that `merge` can refuse a stale shard.
        """
        if not self.shard:
            return items
        self.state.sharded_input_digests.append(compute_digest(input_state))
        return self.shard.select_items(items, costs)

    def map_utterances[T](
        self, function: Callable[[Utterance], T], utterances: Sequence[Utterance], label: str, resumable: bool = False
    ) -> Iterator[tuple[str, T]]:
        """Yield the id and `function(utterance)` for each of `utterances`, in order.

        Parameters
        ----------
        function : callable
            Must be picklable.
        utterances : sequence of Utterance
            The work; see `select_shard`.
        label : str
            Names the work in the progress bar.
        resumable : bool
            Keep the results for a rerun after an interruption. `function` must then be free of side effects.

        Raises
        ------
        DataError
            After all utterances were tried, listing every one for which `function` raised `DataError`.
        """
        arguments = dict.fromkeys(utterance.id for utterance in utterances)
        return self.map_with_arguments(partial(ignore_argument, function), utterances, arguments, label, resumable)

    def map_with_arguments[A, T](
        self,
        function: Callable[[Utterance, A], T],
        utterances: Sequence[Utterance],
        arguments: Mapping[str, A],
        label: str,
        resumable: bool = False,
        is_current: Callable[[T], bool] | None = None,
    ) -> Iterator[tuple[str, T]]:
        """Like `map_utterances`, but call `function(utterance, arguments[utterance.id])`.

        A `resumable` function may write files, if `is_current` tells whether those of a stored result are unchanged.
        """
        self._check_pipes_allowed(utterances)
        states = list(map(get_source_state, utterances))
        byte_counts = list(map(_estimate_byte_count, utterances, states, strict=True))
        batch_bytes = min(max(sum(byte_counts) // _TARGET_BATCH_COUNT, _MIN_BATCH_BYTES), _MAX_BATCH_BYTES)
        batches = batch_by_cost(((item, arguments[item.id]) for item in utterances), byte_counts, batch_bytes)
        run_batch = partial(_run_batch, function)
        is_worth_resuming = resumable and self.is_resumable and len(batches) >= _MIN_RESUMABLE_BATCHES
        function_digest = _compute_function_digest(run_batch) if is_worth_resuming else None
        if function_digest and self.state.resume_cache.create_directory():
            batch_states = batch_by_cost(states, byte_counts, batch_bytes)
            tasks = [
                _CachedBatch(compute_digest((function_digest, batch, state)), batch)
                for batch, state in zip(batches, batch_states, strict=True)
            ]
            batch_results = self._map_resumably(run_batch, tasks, label, is_current)
        else:
            batch_results = self.workers.map(run_batch, batches, label, partial(self._run_singly, run_batch))

        failures: dict[str, str] = {}
        for results, batch in zip(batch_results, batches, strict=True):
            for (utterance, _), result in zip(batch, results, strict=True):
                if isinstance(result, _Failure):
                    failures[utterance.id] = f"{utterance.source}: {result.reason}"
                elif self.skip_bad or not failures:
                    yield utterance.id, result
        if failures and (not self.skip_bad or len(failures) == len(utterances)):
            raise DataError(_format_failures(failures, len(utterances)))
        self.state.skipped.update(failures)

    def _check_pipes_allowed(self, utterances: Sequence[Utterance]) -> None:
        if self.audio_options.allow_pipes:
            return
        for utterance in utterances:
            if utterance.is_pipe:
                raise DataError(f"{utterance.id} ({utterance.source}): {PIPES_DISABLED_MESSAGE}")

    def _map_resumably[A, T](
        self,
        run_batch: _BatchFunction[A, T],
        tasks: list[_CachedBatch[A]],
        label: str,
        is_current: Callable[[T], bool] | None,
    ) -> Iterator[list[T | _Failure]]:
        """Workers write each batch's results to the resume cache, and this process reads them there."""
        cache = self.state.resume_cache
        cached_names = cache.list_names().intersection(task.name for task in tasks)
        if is_current:
            cached_names = {name for name in cached_names if all(map(is_current, cache.read_value(name) or ()))}
        pending_tasks = [task for task in tasks if task.name not in cached_names]
        if len(pending_tasks) < len(tasks):
            total_count = sum(map(len, tasks))
            finished_count = total_count - sum(map(len, pending_tasks))
            log.info("resuming: %s of %s are done", f"{finished_count:,}", format_count(total_count, "utterance"))

        def recover_task(task: _CachedBatch[A], error: WorkerLostError) -> list[T | _Failure] | None:
            return self._run_singly(run_batch, task.batch, error)

        run_task = partial(_run_and_cache, run_batch, cache, self.workers.runs_in_process(len(pending_tasks)))
        new_results = self.workers.map(run_task, pending_tasks, label, recover_task)
        for task in tasks:
            results = None if task.name in cached_names else next(new_results)
            yield results or cache.read_value(task.name) or run_batch(task.batch)

    def _run_singly[A, T](
        self, run_batch: _BatchFunction[A, T], batch: _Batch[A], _error: WorkerLostError
    ) -> list[T | _Failure]:
        """Run each utterance of a batch that kills its worker as its own task, to find the one that is the cause."""
        results: list[T | _Failure] = []
        for item in batch:
            try:
                results += self.workers.retry_batch(run_batch, [item])
            except WorkerLostError as error:
                results.append(_Failure(f"its worker keeps dying, perhaps for lack of memory; {error}"))
        return results


@dataclass
class _CachedBatch[A]:
    name: str
    batch: _Batch[A]

    def __len__(self) -> int:
        return len(self.batch)


def _compute_function_digest(function: object) -> str | None:
    """Return a digest of `function` and of the plug-in files, or None if a plug-in's objects cannot be pickled."""
    try:
        return compute_digest((function, list(map(get_cached_sha256, list_plugin_paths()))))
    except pickle.PicklingError, TypeError:  # such a plug-in works without workers
        return None


def get_source_state(utterance: Utterance) -> tuple[int, ...]:
    """Return the size and modification time of the utterance's file; for a command, of each file that it names."""
    if not utterance.is_pipe:
        return get_file_identity(utterance.source) or (0,)
    identities = (get_file_identity(word.strip("\"'")) for word in utterance.source.split())
    return (_PIPE_BYTES, *chain.from_iterable(identities))


def _estimate_byte_count(utterance: Utterance, source_state: tuple[int, ...]) -> int:
    if utterance.end is None:
        return source_state[0] + _FILE_OVERHEAD_BYTES
    return 1 + int((utterance.end - utterance.start) * _BYTES_PER_SECOND)


def ignore_argument[X, T](function: Callable[[X], T], item: X, _argument: object) -> T:
    """Return `function(item)`. It adapts a function to the `map_with_arguments` methods, and is picklable."""
    return function(item)


def _run_batch[A, T](function: Callable[[Utterance, A], T], batch: _Batch[A]) -> list[T | _Failure]:
    results: list[T | _Failure] = []
    for utterance, argument in batch:
        try:
            results.append(function(utterance, argument))
        except DataError as error:
            results.append(_Failure(str(error)))
    return results


def _run_and_cache[A, T](
    run_batch: _BatchFunction[A, T], cache: ResumeCache, returns_results: bool, task: _CachedBatch[A]
) -> list[T | _Failure] | None:
    results = run_batch(task.batch)
    if any(isinstance(result, _Failure) for result in results):  # the cause may be transient, so a rerun retries
        return results
    cache.write_value(task.name, results)
    return results if returns_results else None


def _format_failures(failures: Mapping[str, str], utterance_count: int) -> str:
    lines = [f"{utterance_id}: {reason}" for utterance_id, reason in failures.items()]
    if utterance_count == 1:
        return lines[0]
    remedy = "" if len(failures) == utterance_count else "; repair them, or leave them out with --skip-bad"
    return "\n  ".join((f"{len(failures):,} of {utterance_count:,} utterances cannot be used{remedy}", *lines))
