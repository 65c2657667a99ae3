"""Worker processes on this machine."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from spoofkit.allocator import enlarge_allocator_thresholds
from spoofkit.plugins import load_plugin_modules
from spoofkit.runtime.executors import WorkerLostError, limit_library_threads

_TASKS_PER_WORKER = 3  # bounds the results that wait in the spool directory
_PARENT_POLL_SECONDS = 0.1


class LocalExecutor:
    """An `Executor` with `worker_count` processes.

    Results are passed through files in a private spool directory, because a pipe would hold three copies of a long
    recording's features.
    """

    def __init__(self, worker_count: int) -> None:
        self.max_running_tasks = _TASKS_PER_WORKER * worker_count
        self._worker_count = worker_count
        self._spool_directory = tempfile.mkdtemp(prefix="spoofkit-")
        self._pool = self._create_pool()

    def get_batches_per_task(self, pending_count: int) -> int:
        """Return 1, because a local task has little overhead."""
        return 1

    def submit[B, T](self, function: Callable[[B], T], batch: B) -> Callable[[], T]:
        """See `Executor.submit`."""
        try:
            future = self._pool.submit(_run_task, function, batch, self._spool_directory)
        except BrokenProcessPool:  # the death of one worker ends the whole pool
            self._pool.shutdown()
            self._pool = self._create_pool()
            return self.submit(function, batch)
        return partial(_read_result, future)

    def close(self, has_failed: bool) -> None:
        """See `Executor.close`."""
        if has_failed:
            for worker in multiprocessing.active_children():
                worker.kill()
        self._pool.shutdown(cancel_futures=True)
        shutil.rmtree(self._spool_directory, ignore_errors=True)

    def _create_pool(self) -> ProcessPoolExecutor:
        # A forked worker inherits the imported libraries and loaded models. macOS cannot fork safely.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        return ProcessPoolExecutor(self._worker_count, context, _start_worker, (os.getpid(), self._spool_directory))


def _start_worker(parent_pid: int, spool_directory: str) -> None:
    def exit_with_parent() -> None:  # a parent that receives SIGKILL cannot stop its workers
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        shutil.rmtree(spool_directory, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    limit_library_threads()
    enlarge_allocator_thresholds()
    load_plugin_modules()  # tasks may refer to their classes


def _run_task[B](function: Callable[[B], object], batch: B, spool_directory: str) -> str:
    """Return the path of the pickled result."""
    result = function(batch)
    try:
        descriptor, path = tempfile.mkstemp(dir=spool_directory)
        with open(descriptor, "wb") as file:
            pickle.dump(result, file, protocol=5)
    except OSError as error:
        message = f"{error.strerror}; free some space, or set TMPDIR"
        raise OSError(error.errno, message, os.path.dirname(spool_directory)) from None
    return path


def _read_result(future: Future[str]) -> Any:
    try:
        path = future.result()
    except BrokenProcessPool:
        raise WorkerLostError("its log is this command's standard error") from None
    with open(path, "rb") as file:
        os.unlink(path)
        return pickle.load(file)
