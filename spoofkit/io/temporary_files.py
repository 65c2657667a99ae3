"""Temporary files whose failures name the temporary directory, so that they are not mistaken for bad input."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from spoofkit.io.byte_range import ByteRange, FileDescriptor

_COPY_BYTES = 1 << 20


class TemporaryStorageError(OSError):
    """A temporary file cannot be written.

    It is not a `DataError`, so `--skip-bad` does not skip the input. Its `errno` is None, so that it is not reported as
    a full disk at the output path.
    """


@contextmanager
def report_storage_errors() -> Iterator[None]:
    """Convert an `OSError` from creating or writing a temporary file to `TemporaryStorageError`."""
    try:
        yield
    except OSError as error:
        import tempfile

        reason = f"cannot write a temporary file ({error.strerror}); free space there, or set TMPDIR to another path"
        raise TemporaryStorageError(None, reason, tempfile.tempdir or "TMPDIR") from None


def create_temporary_file() -> IO[bytes]:
    """Return an unbuffered file with no name, which the system removes even if the process is killed."""
    import tempfile

    with report_storage_errors():
        return tempfile.TemporaryFile(buffering=0)


def create_temporary_descriptor() -> FileDescriptor:
    """Like `create_temporary_file`, but the file is removed when the last reference to the result is dropped."""
    with create_temporary_file() as file:
        return FileDescriptor(os.dup(file.fileno()))


def write_temporary_bytes(descriptor: int, content: bytes | memoryview, offset: int) -> None:
    """Write all of `content` at byte `offset` of the temporary file that `descriptor` refers to."""
    remaining = memoryview(content)
    with report_storage_errors():
        while remaining:
            written_count = os.pwrite(descriptor, remaining, offset)
            offset += written_count
            remaining = remaining[written_count:]


def copy_to_temporary_file(stream: IO[bytes], descriptor: int) -> None:
    """Copy the rest of `stream` to the start of the temporary file that `descriptor` refers to."""
    offset = 0
    while content := stream.read(_COPY_BYTES):
        write_temporary_bytes(descriptor, content, offset)
        offset += len(content)


def spool_stream(stream: IO[bytes]) -> ByteRange:
    """Copy the rest of `stream` to a new temporary file, and return that file's contents."""
    descriptor = create_temporary_descriptor()
    copy_to_temporary_file(stream, descriptor.fileno)
    return ByteRange.from_descriptor(descriptor)
