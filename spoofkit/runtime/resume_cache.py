"""The results that an interrupted run had finished, kept in a hidden directory beside its output."""

import copyreg
import dataclasses
import hashlib
import logging
import marshal
import os
import pickle
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from types import FunctionType, NoneType
from typing import Any, override

from spoofkit import __version__
from spoofkit.errors import DataError, InterruptedWorkError
from spoofkit.io.atomic import StrPath, report_write_errors
from spoofkit.io.output_streams import is_stream

log = logging.getLogger(__name__)

_MIN_RETAINED_SECONDS = 60
_MAX_NAME_PREFIX_LENGTH = 200
_DIGEST_LENGTH = 32
_DIRECTORY_MODE = 0o700
_REMOVAL_ATTEMPTS = 3
_MARSHAL_VERSION = 2  # it writes no back-references, so object identity does not affect the bytes
_REDUCE_PROTOCOL = 4  # the last in which an array reduces to plain bytes
_ALLOWED_NUMPY_NAMES = ("_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar")
_SCALAR_TYPES = frozenset((NoneType, bool, int, float, str, bytes))


class _RestrictedUnpickler(pickle.Unpickler):
    """Builds only arrays and spoofkit's tuples, enums and dataclasses, so that a file in the cache cannot run code."""

    @override
    def find_class(self, module: str, name: str) -> object:
        package = module.partition(".")[0]
        if package == "numpy" and name in _ALLOWED_NUMPY_NAMES:
            return super().find_class(module, name)
        if package == "spoofkit" and "." not in name and "__main__" not in module:
            member = super().find_class(module, name)
            if isinstance(member, type) and (issubclass(member, (tuple, Enum)) or dataclasses.is_dataclass(member)):
                return member
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a resume cache")


def compute_digest(value: object) -> str:
    """Return a hexadecimal digest of the picklable, acyclic `value` and of spoofkit's version."""
    content = marshal.dumps(_convert_to_builtins((__version__, value)), _MARSHAL_VERSION)
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def _convert_to_builtins(value: object) -> Any:
    """Represent `value` as nested lists and tuples of scalars, tagged with their type names."""
    value_type = type(value)
    if value_type in _SCALAR_TYPES:
        return value
    if isinstance(value, (tuple, list, dict, Iterator)):
        items = value.items() if isinstance(value, dict) else value
        return value_type.__name__, [_convert_to_builtins(item) for item in items]
    if isinstance(value, (set, frozenset)):
        return "set", sorted(map(compute_digest, value))
    is_opaque = isinstance(value, (type, FunctionType)) or value_type in copyreg.dispatch_table
    if not is_opaque:
        reduction = value.__reduce_ex__(_REDUCE_PROTOCOL)
        if not isinstance(reduction, str):  # a string is the name of a global
            return "object", _convert_to_builtins(reduction)
    return "pickle", pickle.dumps(value)


class ResumeCache:
    """Pickled values by name, each complete or absent, for the output `output_path`.

    Attributes
    ----------
    directory : Path or None
        Where the values are. It is None, and nothing is kept, for no output or a stream.
    """

    def __init__(self, output_path: StrPath | None = None) -> None:
        self._output_path = output_path or ""
        self.directory: Path | None = None
        if output_path and not is_stream(output_path):
            target_path = Path(os.path.realpath(output_path))
            self.directory = target_path.with_name(f".{target_path.name[:_MAX_NAME_PREFIX_LENGTH]}.resume")

    def create_directory(self) -> bool:
        """Create the cache's directory, and return whether values can be kept."""
        if self.directory is None:
            return False
        with report_write_errors(self._output_path, self.directory):
            self.directory.mkdir(_DIRECTORY_MODE, parents=True, exist_ok=True)
        return True

    def list_names(self) -> set[str]:
        """Return the names of the stored values."""
        return set(os.listdir(self.directory)) if self.directory else set()

    def read_value(self, name: str) -> Any:
        """Return the value stored as `name`, or None if it is absent or unreadable."""
        if self.directory is None:
            return None
        try:
            with open(self.directory / name, "rb") as file:
                return _RestrictedUnpickler(file).load()
        except Exception:  # a truncated pickle may raise anything
            return None

    def write_value(self, name: str, value: object) -> None:
        """Store `value` as `name`, atomically."""
        if self.directory is None:
            return
        temporary_path = self.directory / f"unfinished-{os.urandom(8).hex()}"
        with report_write_errors(self._output_path, self.directory):
            with open(temporary_path, "wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            temporary_path.replace(self.directory / name)

    def remove_directory(self) -> None:
        """Delete all values."""
        for _ in range(_REMOVAL_ATTEMPTS):  # after an error, a worker may still be writing
            if self.directory and self.directory.exists():
                shutil.rmtree(self.directory, ignore_errors=True)


def run_resumable_iterations[State](
    resume_cache: ResumeCache,
    inputs: object,
    iteration_count: int,
    create_state: Callable[[], State],
    update_state: Callable[[State, int], State],
) -> State:
    """Run iterations from the last one that `resume_cache` holds, and return the final state.

    Parameters
    ----------
    resume_cache : ResumeCache
        Keeps the state after each iteration.
    inputs : object
        Everything that the result depends on, for `compute_digest`.
    iteration_count : int
        The number of iterations in all.
    create_state : callable
        Returns the initial state.
    update_state : callable
        Takes a state and the iteration number, from 1, and returns the next state.
    """
    name = compute_digest(inputs)
    checkpoint: tuple[int, State] | None = resume_cache.read_value(name) if resume_cache.create_directory() else None
    finished_count, state = checkpoint or (0, create_state())
    if finished_count:
        log.info("resuming after %d of %d passes", finished_count, iteration_count)
    for iteration in range(finished_count + 1, iteration_count + 1):
        state = update_state(state, iteration)
        resume_cache.write_value(name, (iteration, state))
    return state


@contextmanager
def open_resume_cache(output_path: StrPath | None) -> Iterator[ResumeCache]:
    """Yield the resume cache of `output_path`.

    It is deleted on success, or if it is new and a data or OS error occurs within 60 s; otherwise it is kept.
    """
    resume_cache = ResumeCache(output_path)
    start_time = time.monotonic()
    is_new = not (resume_cache.directory and resume_cache.directory.exists())
    try:
        yield resume_cache
    except (DataError, OSError) as error:
        holds_little_work = is_new and time.monotonic() - start_time < _MIN_RETAINED_SECONDS
        if holds_little_work and not isinstance(error, InterruptedWorkError):
            resume_cache.remove_directory()
        raise
    resume_cache.remove_directory()
