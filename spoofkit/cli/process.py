"""Process-wide settings of the command line: threads, signals, memory allocation and exit."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from spoofkit.allocator import enlarge_allocator_thresholds
from spoofkit.caches import clear_command_caches
from spoofkit.runtime.executors import limit_library_threads

SIGNAL_EXIT_OFFSET = 128  # a shell reports death by signal N as the status 128 + N
_RERAISE_DELAY_SECONDS = 0.002


def run_program(program: Callable[[], object]) -> None:
    """Configure this process, and call `program`, which ends by raising `SystemExit`."""
    limit_library_threads()
    enlarge_allocator_thresholds()
    signal.signal(signal.SIGTERM, _exit_on_signal)
    sys.unraisablehook = _reraise_after_finaliser
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    gc.set_threshold(200_000, 50)  # imports and long lists create many objects and no cyclic garbage
    exit_status = 1

    @atexit.register  # registered first, so it runs after the libraries' handlers
    def skip_torch_teardown() -> None:
        """Unloading torch adds 120 MB to peak RSS, and Triton, which it imports, reports frozen objects as leaks."""
        if "torch" in sys.modules:
            sys.stdout.flush()
            os._exit(exit_status)

    try:
        program()
    except SystemExit as exit_request:  # click ends every command with an integer status
        exit_status = int(exit_request.code or 0)
        raise
    finally:
        clear_command_caches()  # closes cached decoders while their libraries are still loaded
        gc.freeze()  # avoids the full collection at exit


def _exit_on_signal(signal_number: int, _frame: FrameType | None) -> NoReturn:
    """Unwind the stack, so that temporary files are removed and workers are stopped."""
    sys.exit(SIGNAL_EXIT_OFFSET + signal_number)


def _reraise_after_finaliser(unraisable: sys.UnraisableHookArgs) -> None:
    """Python discards what a signal handler raises inside a finaliser, and h5py runs many; so raise it again after."""
    exception = unraisable.exc_value
    if not isinstance(exception, SystemExit | KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return

    def raise_again(_signal_number: int, _frame: FrameType | None) -> NoReturn:
        raise exception

    signal.signal(signal.SIGALRM, raise_again)
    signal.setitimer(signal.ITIMER_REAL, _RERAISE_DELAY_SECONDS)
