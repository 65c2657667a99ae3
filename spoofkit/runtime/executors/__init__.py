"""Where a `WorkerPool` sends its tasks: processes on this machine, or Dask workers."""

import os
from collections.abc import Callable
from typing import Protocol

THREAD_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def limit_library_threads() -> None:
    """Limit the numerical libraries that are imported later to one thread, because work is spread over processes."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))


class WorkerLostError(Exception):
    """The worker of a task died. The message says where its log is."""


class Executor(Protocol):
    """Runs tasks on workers.

    Attributes
    ----------
    max_running_tasks : int
        How many tasks to submit before waiting for the first.
    """

    max_running_tasks: int

    def get_batches_per_task(self, pending_count: int) -> int:
        """Return how many of the `pending_count` batches to submit as the next task."""

    def submit[B, T](self, function: Callable[[B], T], batch: B) -> Callable[[], T]:
        """Start `function(batch)`. The returned function waits for the result, or raises `WorkerLostError`."""

    def close(self, has_failed: bool) -> None:
        """Stop the workers. If the command `has_failed`, running tasks are abandoned and logs are kept."""
