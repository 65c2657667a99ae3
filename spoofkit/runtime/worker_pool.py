"""The one map over batches of work: in this process, on local cores, or on Dask."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from functools import partial
from typing import NoReturn, Self

from spoofkit.errors import DataError
from spoofkit.runtime.executors import Executor, WorkerLostError
from spoofkit.threads import use_threads

log = logging.getLogger(__name__)


class WorkerPool:
    """Workers that start when they are first needed, and stop when the `with` block ends.

    Parameters
    ----------
    worker_count : int
        The number of local processes.
    cluster : str, optional
        The value of --cluster. Dask workers then replace the local processes.
    """

    def __init__(self, worker_count: int = 1, cluster: str | None = None) -> None:
        self.worker_count = worker_count
        self._executor: Executor | None = None
        self._started_count = 0
        self._cluster = None
        if cluster:
            from spoofkit.runtime.executors.cluster import resolve_cluster

            self._cluster = resolve_cluster(cluster)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_exception_details: object) -> None:
        if self._executor:
            self._executor.close(has_failed=exception_type is not None)

    @property
    def is_local(self) -> bool:
        """Whether the work runs on this machine."""
        return self._cluster is None

    def runs_in_process(self, batch_count: int) -> bool:
        """Return whether `map` would run `batch_count` batches in this process."""
        return batch_count == 0 or (self.is_local and min(self.worker_count, batch_count) == 1)

    def map[B: Sized, T](
        self,
        function: Callable[[B], T],
        batches: Sequence[B],
        label: str,
        recover_batch: Callable[[B, WorkerLostError], T] | None = None,
    ) -> Iterator[T]:
        """Yield `function(batch)` for each of `batches`, in order.

        Parameters
        ----------
        function : callable
            Must be picklable.
        batches : sequence
            The work. The progress bar, which is shown on a terminal, counts their lengths.
        label : str
            Names the work in the progress bar and in errors.
        recover_batch : callable, optional
            Gives the result for a batch whose worker dies on every attempt. Without it, that is a `DataError`.
        """
        if self.is_local and 0 < 2 * len(batches) <= self.worker_count:  # The spare cores become threads.
            function = partial(_call_with_threads, self.worker_count // len(batches), function)
        results: Iterator[T]
        if self.runs_in_process(len(batches)):
            results = map(function, batches)
        else:
            results = self._map_on_workers(function, batches, recover_batch or partial(_raise_worker_lost, label))
        if not sys.stderr.isatty():
            yield from results
            return
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # a process that forks should have no extra thread
        with tqdm(total=sum(map(len, batches)), desc=label, unit="utt", leave=False) as progress_bar:
            for batch, result in zip(batches, results, strict=True):
                progress_bar.update(len(batch))
                yield result

    def retry_batch[B, T](self, function: Callable[[B], T], batch: B) -> T:
        """Return `function(batch)`, run as the only task, so that the death of a worker can be attributed to it.

        Raises
        ------
        WorkerLostError
            If the worker dies on every attempt.
        """
        executor = self._get_executor(1)
        if self.is_local:  # Dask makes three attempts by itself
            with suppress(WorkerLostError):
                return executor.submit(function, batch)()
        return executor.submit(function, batch)()

    def _map_on_workers[B, T](
        self, function: Callable[[B], T], batches: Sequence[B], recover_batch: Callable[[B, WorkerLostError], T]
    ) -> Iterator[T]:
        executor = self._get_executor(len(batches))
        pending_batches = deque(batches)
        running_tasks: deque[tuple[list[B], Callable[[], list[T]]]] = deque()
        is_recovering = False  # after a death, nothing new is submitted until the running tasks are resolved
        while pending_batches or running_tasks:
            is_recovering = is_recovering and bool(running_tasks)
            while pending_batches and len(running_tasks) < executor.max_running_tasks and not is_recovering:
                batch_count = executor.get_batches_per_task(len(pending_batches))
                task_batches = [pending_batches.popleft() for _ in range(batch_count)]
                running_tasks.append((task_batches, executor.submit(partial(_map_batches, function), task_batches)))
            task_batches, wait_for_results = running_tasks.popleft()
            try:
                yield from wait_for_results()
            except WorkerLostError:
                if not is_recovering:
                    log.warning("a worker died; its tasks run again")
                is_recovering = True
                for batch in task_batches:
                    try:
                        yield self.retry_batch(function, batch)
                    except WorkerLostError as error:
                        yield recover_batch(batch, error)

    def _get_executor(self, batch_count: int) -> Executor:
        if self._cluster:
            from spoofkit.runtime.executors.dask_client import DaskExecutor

            self._executor = self._executor or DaskExecutor(self._cluster)
            return self._executor
        required_count = min(self.worker_count, batch_count)
        if self._executor is None or required_count > self._started_count:
            from spoofkit.runtime.executors.local import LocalExecutor

            if self._executor:
                self._executor.close(has_failed=False)
            self._executor = LocalExecutor(required_count)
            self._started_count = required_count
        return self._executor


def _call_with_threads[B, T](thread_count: int, function: Callable[[B], T], batch: B) -> T:
    with use_threads(thread_count):
        return function(batch)


def _map_batches[B, T](function: Callable[[B], T], batches: Sequence[B]) -> list[T]:
    return list(map(function, batches))


def _raise_worker_lost(label: str, _batch: object, error: WorkerLostError) -> NoReturn:
    raise DataError(f"{label}: a task keeps ending its worker, perhaps for lack of memory; {error}")
