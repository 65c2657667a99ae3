"""Converting the arguments of API functions to what the library takes."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypedDict

from spoofkit.caches import clear_command_caches
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.audio import AudioOptions
from spoofkit.io.mappings import format_mapping_lines
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.runtime.worker_pool import WorkerPool

type Paths = StrPath | Sequence[StrPath]
type Key = StrPath | Mapping[str, str]
"""A key file, a data directory, or label words by utterance id."""


class JobKeywords(TypedDict, total=False):
    """Where work runs and how audio is read. Each is the flag of that name, but `nj` is 1 by default."""

    nj: int
    cluster: str | None
    device: str
    channel: int
    allow_upsample: bool
    allow_pipes: bool
    skip_bad: bool


@contextmanager
def open_job(keywords: JobKeywords) -> Iterator[Job]:
    """Yield the job that `keywords` describe. As in a command, no cached file content outlives it."""
    for name in keywords:
        if name not in JobKeywords.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")
    worker_count = keywords.get("nj", 1)
    channel = keywords.get("channel", -1)
    check_minimum(1, nj=worker_count)
    check_minimum(-1, channel=channel)
    audio_options = AudioOptions(channel, keywords.get("allow_upsample", False), keywords.get("allow_pipes", False))
    device_options = DeviceOptions(keywords.get("device", "auto"))
    clear_command_caches()
    try:
        with _limit_blas_threads(worker_count), WorkerPool(worker_count, keywords.get("cluster")) as workers:
            yield Job(workers, audio_options, keywords.get("skip_bad", False), device_options)
    finally:
        clear_command_caches()


def _limit_blas_threads(worker_count: int) -> AbstractContextManager[object]:
    """Forked workers inherit the caller's BLAS, which would otherwise start a thread per core in each of them."""
    if worker_count == 1:
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


@contextmanager
def open_key(key: Key) -> Iterator[str]:
    """Yield the path of `key`, which is that of a temporary file if it is a mapping."""
    if not isinstance(key, Mapping):
        yield os.fspath(key)
        return
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "key")
        with create_text_file(path) as stream:
            stream.writelines(format_mapping_lines({str(name): str(label) for name, label in key.items()}))
        yield path


def open_optional_key(key: Key | None) -> AbstractContextManager[str | None]:
    """Like `open_key`, but give None for None."""
    return nullcontext() if key is None else open_key(key)


def list_paths(paths: Paths) -> list[str]:
    """Return one path or several as a list of strings."""
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def check_minimum(minimum: float, **values: float | None) -> None:
    """Raise `DataError` if one of the named `values` is NaN or below `minimum`. None stands for a default."""
    for name, value in values.items():
        if value is not None and not value >= minimum:
            raise DataError(f"{name} is {value!r}; it must be at least {minimum:g}")
