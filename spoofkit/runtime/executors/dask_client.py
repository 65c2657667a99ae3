"""Dask workers: those of a running scheduler, or of one that is started from a cluster file."""

import logging
import os
import pickle
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from spoofkit import __version__
from spoofkit.errors import InterruptedWorkError
from spoofkit.plugins import list_plugin_paths
from spoofkit.runtime.executors import WorkerLostError
from spoofkit.runtime.executors.cluster import Connection, connect_to_cluster, import_dask
from spoofkit.runtime.executors.dask_task import run_task
from spoofkit.runtime.executors.tls import isolate_tls_errors

log = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 5
_CLOSE_TIMEOUT_SECONDS = 2
_TASKS_PER_WORKER = 3
_MIN_RUNNING_TASKS = 8
_MAX_BATCHES_PER_TASK = 6  # their results wait in memory
_DASK_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "4 GB",
    "distributed.comm.timeouts.connect": "10s",
}
_SCHEDULER_LOST_MESSAGE = "the scheduler disconnected; rerun to resume"


class DaskExecutor:
    """An `Executor` on the Dask cluster that `cluster`, a result of `resolve_cluster`, denotes."""

    def __init__(self, cluster: str) -> None:
        dask, self._distributed = import_dask()
        isolate_tls_errors()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._has_logged_wait = False
        with ExitStack() as stack:
            self._connection: Connection = stack.enter_context(connect_to_cluster(cluster))
            stack.enter_context(dask.config.set(_DASK_SETTINGS))
            try:
                security = self._connection.create_security()
                self._client = self._distributed.Client(
                    self._connection.address, security=security, set_as_default=False
                )
            except (OSError, TypeError, ValueError) as error:
                message = f"no Dask scheduler responds at this address ({str(error)[:100]}); check the address"
                raise self._create_error(message) from None
            stack.callback(self._close_client)
            self._refresh_worker_count()
            self._exit_stack = stack.pop_all()

    def get_batches_per_task(self, pending_count: int) -> int:
        """Group batches, because a task costs Dask about 10 ms. The last tasks are small, so workers end together."""
        batch_count = pending_count // (_TASKS_PER_WORKER * max(1, self._worker_count))
        return min(max(1, batch_count), _MAX_BATCHES_PER_TASK)

    def submit[B, T](self, function: Callable[[B], T], batch: B) -> Callable[[], T]:
        """See `Executor.submit`."""
        if time.monotonic() > self._last_refresh_time + _POLL_INTERVAL_SECONDS:
            self._refresh_worker_count()
        # The task is pickled here, so that the scheduler constructs none of spoofkit's objects.
        pickled_task = pickle.dumps((function, batch), protocol=5)
        arguments = (pickled_task, os.getcwd(), __version__, self._client.id, list_plugin_paths())
        try:
            future = self._client.submit(run_task, *arguments, key=f"spoofkit-{uuid4().hex}")
        except Exception:  # a closed client raises the base class
            raise self._create_error(_SCHEDULER_LOST_MESSAGE) from None
        return partial(self._wait_for_result, future)

    def close(self, has_failed: bool) -> None:
        """See `Executor.close`."""
        self._connection.has_failed = has_failed
        self._exit_stack.close()

    def _wait_for_result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(_POLL_INTERVAL_SECONDS)
            except TimeoutError:
                if future.status == "error":  # the task itself raised it, as on a network file system
                    raise
                self._refresh_worker_count()
            except self._distributed.KilledWorker as error:
                directory = self._connection.directory
                location = f"in {directory}" if directory else f"that of the worker {error.last_worker.name}"
                raise WorkerLostError(f"its log is {location}") from None
            except CancelledError:
                raise self._create_error("the scheduler disconnected or cancelled the work; rerun to resume") from None
            except ImportError as error:
                message = f"its workers cannot import {error.name}; start them in this environment"
                raise self._create_error(message) from None

    def _refresh_worker_count(self) -> None:
        try:
            self._worker_count = len(self._client.nthreads())
        except Exception:  # the type depends on how far the connection got
            raise self._create_error(_SCHEDULER_LOST_MESSAGE) from None
        self.max_running_tasks = max(_MIN_RUNNING_TASKS, _TASKS_PER_WORKER * self._worker_count)
        self._last_refresh_time = time.monotonic()
        if self._worker_count == 0 and not self._has_logged_wait:
            self._has_logged_wait = True
            directory = self._connection.directory
            log.info("waiting for workers%s", f"; their logs go to {directory}" if directory else "")

    def _close_client(self) -> None:
        with suppress(Exception):
            self._client.close(_CLOSE_TIMEOUT_SECONDS)

    def _create_error(self, default_message: str) -> InterruptedWorkError:
        """The supervisor's own report of a failure is more specific than what the client sees."""
        return InterruptedWorkError(self._connection.read_failure() or f"{self._connection.address}: {default_message}")
