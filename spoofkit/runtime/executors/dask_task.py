"""What a Dask worker does around each task, whoever started the worker and however it was configured."""

import ctypes
import os
import pickle
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache

from spoofkit import __version__
from spoofkit.caches import clear_command_caches
from spoofkit.errors import DataError
from spoofkit.plugins import load_plugin_modules, set_plugin_paths
from spoofkit.runtime.executors import limit_library_threads

_TASK_LOCK = threading.Lock()  # the working directory and the plug-in list belong to the whole process

# Parameter numbers of glibc's mallopt. Dask makes glibc release all freed memory, which halves extraction speed.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3
_MALLOC_SETTINGS = {_M_TRIM_THRESHOLD: 1 << 27, _M_TOP_PAD: 1 << 24, _M_MMAP_THRESHOLD: 1 << 25}


def run_task(
    pickled_task: bytes, working_directory: str, version: str, command_id: str, plugin_paths: Sequence[str]
) -> object:
    """Run a task in the environment of the command that submitted it, and return its result.

    Parameters
    ----------
    pickled_task : bytes
        A function and its argument.
    working_directory : str
        The command's working directory.
    version : str
        Its version of spoofkit.
    command_id : str
        Identifies the command, so that the worker can tell when a new one begins.
    plugin_paths : sequence of str
        Its plug-in files.
    """
    if version != __version__:
        raise DataError(f"a worker has spoofkit {__version__}, and this is {version}; install the same on both")
    with _TASK_LOCK:
        _configure_process()
        _begin_command(command_id)
        try:
            os.chdir(working_directory)
        except OSError:
            raise DataError(
                f"{working_directory}: a worker cannot enter it; work on a file system that all nodes share"
            ) from None
        set_plugin_paths(plugin_paths)
        load_plugin_modules()
        function, batch = pickle.loads(pickled_task)
        return function(batch)


@lru_cache(maxsize=1)
def _begin_command(command_id: str) -> None:
    """Runs only when `command_id` differs from that of the previous task."""
    clear_command_caches()


@cache
def _configure_process() -> None:
    from threadpoolctl import threadpool_limits

    limit_library_threads()
    threadpool_limits(1)
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no mallopt
            for parameter, value in _MALLOC_SETTINGS.items():
                ctypes.CDLL(None).mallopt(parameter, value)
