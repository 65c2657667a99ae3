"""Outputs that are streams: standard output, inherited file descriptors, pipes and devices."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from spoofkit.errors import DataError

STANDARD_STREAM = "-"
_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2
_DESCRIPTORS_BY_PATH = {"/dev/stdout": _STDOUT_DESCRIPTOR, "/dev/stderr": _STDERR_DESCRIPTOR}
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/[^/]+)/fd/([0-9]+)")
_MAX_SYMLINK_DEPTH = 40


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Return whether the output `path` is written in place, rather than replaced by a rename."""
    if _find_descriptor(path) is not None:
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def open_text_stream(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield the stream `path` for writing UTF-8 text. Nothing that it already holds is truncated."""
    descriptor = _find_descriptor(path)
    if descriptor == _STDOUT_DESCRIPTOR:
        yield sys.stdout
    elif descriptor == _STDERR_DESCRIPTOR:
        yield sys.stderr
    elif descriptor is None:
        with open(path, "w", encoding="utf-8") as stream:
            yield stream
    else:
        # Reopening the path would give a new file offset, so the inherited descriptor itself is used.
        if not os.path.exists(path):
            raise DataError(f"{path}: file descriptor {descriptor} is not open; redirect it in the shell")
        with open(descriptor, "w", encoding="utf-8", closefd=False) as stream:
            yield stream


@contextmanager
def open_binary_stream(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield the stream `path` for writing bytes."""
    with open_text_stream(path) as stream:
        stream.flush()
        yield stream.buffer


def _find_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the file descriptor that `path` names, directly or through symbolic links."""
    if path == STANDARD_STREAM:
        return _STDOUT_DESCRIPTOR
    current_path = os.path.abspath(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if current_path in _DESCRIPTORS_BY_PATH:
            return _DESCRIPTORS_BY_PATH[current_path]
        match = _DESCRIPTOR_PATH.fullmatch(current_path)
        if match:
            return int(match[1])
        if not os.path.islink(current_path):
            break
        current_path = os.path.normpath(os.path.join(os.path.dirname(current_path), os.readlink(current_path)))
    return None
