"""Atomic outputs: each is written under a temporary name beside its target, then renamed."""

import errno
import filecmp
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TextIO

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io import output_streams
from spoofkit.io.directory_contents import check_replaceable, write_contents_list
from spoofkit.io.file_types import detect_file_type, has_audio_extension

type StrPath = str | os.PathLike[str]

STANDARD_STREAM = output_streams.STANDARD_STREAM
LIST_FILE_NAME = re.compile(r"(wav\.scp|segments|spk2utt|utt2\w+)(\.gz)?")
"""Matches the names of a data directory's lists."""

_OUT_OF_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_NAME_PREFIX_LENGTH = 100  # leaves room for a host name and a process id within a file name's 255 bytes
_protected_files: ContextVar[tuple[tuple[Path, str], ...]] = ContextVar("protected_files", default=())


def check_distinct(output_paths: Iterable[StrPath | None], input_paths: Iterable[StrPath | None]) -> None:
    """Raise `DataError` if an output is named twice, is an input or a list of one, or contains an input.

    None entries and streams are ignored.
    """
    target_paths = [os.path.realpath(path) for path in output_paths if path and not output_streams.is_stream(path)]
    if len(set(target_paths)) < len(target_paths):
        raise DataError(
            f"two outputs have the same name among {format_truncated_list(target_paths)}; give each its own"
        )
    for input_path in filter(None, input_paths) if any(map(os.path.exists, target_paths)) else ():
        real_input_path = os.path.realpath(input_path)
        for target_path in target_paths:
            if _would_replace(target_path, real_input_path):
                raise DataError(f"{target_path}: this output would replace the input {input_path}; choose another name")


def _would_replace(target_path: str, input_path: str) -> bool:
    parent_path, _, name = target_path.rpartition(os.sep)
    is_input_list = input_path == parent_path and LIST_FILE_NAME.fullmatch(name) is not None
    contains_input = input_path == target_path or input_path.startswith(target_path + os.sep)
    return (is_input_list or contains_input) and os.path.exists(target_path)


@contextmanager
def create_file(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block ends without an error."""
    target_path = Path(os.path.realpath(path))
    if output_streams.is_stream(path) or target_path.is_dir():
        raise DataError(f"{path}: is a directory or a stream, and this output needs a regular file; name a file")
    if has_audio_extension(target_path):
        raise DataError(f"{path}: is named like a recording, so it may be an input; add the output's name at the end")
    with _reserve_temporary_path(target_path, path) as temporary_path:
        temporary_path.touch()
        yield temporary_path
        with open(temporary_path, "rb+") as file:
            os.fsync(file.fileno())  # a network file system may report a full disk only here
        if target_path.exists():
            for protected_path, message in _protected_files.get():
                if protected_path == target_path and not filecmp.cmp(target_path, temporary_path, shallow=False):
                    raise DataError(message)
            shutil.copymode(target_path, temporary_path)
        os.replace(temporary_path, target_path)


@contextmanager
def protect_content(path: StrPath, message: str) -> Iterator[None]:
    """Within the block, make `create_file` raise `DataError(message)` instead of changing the bytes of `path`."""
    with _protected_files.set((*_protected_files.get(), (Path(os.path.realpath(path)), message))):
        yield


@contextmanager
def create_binary_file(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary output. A stream is written in place, and a file atomically."""
    if output_streams.is_stream(path):
        with output_streams.open_binary_stream(path) as stream:
            yield stream
    else:
        with create_file(path) as temporary_path, open(temporary_path, "wb") as stream:
            yield stream


@contextmanager
def create_text_file(path: StrPath) -> Iterator[TextIO]:
    """Yield a UTF-8 text output. A stream is written in place, and a file atomically, with gzip if named `.gz`."""
    if output_streams.is_stream(path):
        with output_streams.open_text_stream(path) as stream:
            yield stream
    elif os.path.isfile(path) and detect_file_type(path) == "hdf5":
        raise DataError(f"{path}: is an archive or a model, and this output is text; choose another name")
    elif os.fspath(path).endswith(".gz"):
        import gzip

        with create_file(path) as temporary_path, gzip.open(temporary_path, "wt", encoding="utf-8") as stream:
            yield stream
    else:
        with create_file(path) as temporary_path, open(temporary_path, "w", encoding="utf-8", newline="\n") as stream:
            yield stream


@contextmanager
def create_directory(path: StrPath) -> Iterator[Path]:
    """Yield a temporary directory to fill, which replaces `path` if the block ends without an error.

    Raises
    ------
    DataError
        If `path` holds a file or link that spoofkit did not write, or one that was edited since.
    """
    target_path = Path(os.path.realpath(path))
    check_replaceable(target_path)
    with _reserve_temporary_path(target_path, path) as staging_path:
        new_directory = staging_path / "new"
        new_directory.mkdir(parents=True)
        yield new_directory
        write_contents_list(new_directory)
        check_replaceable(target_path, new_directory)
        if target_path.exists():
            target_path.rename(staging_path / "old")
        new_directory.rename(target_path)


def remove_directory(path: StrPath) -> None:
    """Remove the output directory `path`, if it exists, provided that `create_directory` would replace it."""
    target_path = Path(os.path.realpath(path))
    if target_path.exists():
        with _reserve_temporary_path(target_path, path) as temporary_path:
            check_replaceable(target_path, temporary_path)
            target_path.rename(temporary_path)


@contextmanager
def report_write_errors(output_path: StrPath, temporary_path: Path) -> Iterator[None]:
    """Convert a full disk, or an `OSError` at or below `temporary_path`, to a `DataError` that names `output_path`."""
    try:
        yield
    except OSError as error:
        if error.errno in _OUT_OF_SPACE_ERRNOS:
            cause = os.strerror(error.errno)
            raise DataError(f"{output_path}: cannot write: {cause}; free some space and rerun") from None
        if str(error.filename).startswith(str(temporary_path)):
            raise DataError(f"{output_path}: cannot write: {error.strerror}; choose another output path") from None
        raise


@contextmanager
def _reserve_temporary_path(target_path: Path, output_path: StrPath) -> Iterator[Path]:
    """Yield an unused path beside `target_path`, and remove whatever is there when the block ends."""
    prefix = f".{target_path.name[:_MAX_NAME_PREFIX_LENGTH]}.partial-{os.uname().nodename}-"
    temporary_path = target_path.with_name(f"{prefix}{os.getpid()}")
    try:
        with report_write_errors(output_path, temporary_path):
            target_path.parent.mkdir(parents=True, exist_ok=True)
            _remove_orphaned_paths(target_path.parent, prefix)
            yield temporary_path
    finally:
        _remove_path(temporary_path)


def _remove_orphaned_paths(directory: Path, prefix: str) -> None:
    """Remove the temporary paths in `directory` whose name is `prefix` and the id of a process that has exited."""
    for name in os.listdir(directory):
        process_id = name.removeprefix(prefix)
        if name.startswith(prefix) and process_id.isdigit() and not _is_other_process_running(int(process_id)):
            _remove_path(directory / name)


def _is_other_process_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return process_id != os.getpid()  # containers reuse process ids


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
