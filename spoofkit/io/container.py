"""What archives and models share: an HDF5 file whose attributes give its kind, format version and description."""

import errno
import json
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import h5py

from spoofkit import __version__
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath, create_file
from spoofkit.io.checksums import ChecksumError, read_text_attribute, write_text_attributes
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.hdf5_reader import Hdf5Reader
from spoofkit.io.migrations import is_unmarked_archive

FORMAT_VERSION = 1
_REQUIRED_ATTRIBUTES = ("format_version", "kind", "description")
_HDF5_FORMAT = "v110"  # the first whose chunk index has checksums, as its other metadata does
KIND_MARKER_SEARCH_BYTES = 1 << 12
_KIND_MARKER = re.compile(rb"spoofkit\(([^\0)]+)\)")

type Description = dict[str, Any]
"""A JSON object."""


class DamagedFileError(DataError):
    """An HDF5 file is truncated or corrupt."""


class ForeignFileError(DataError):
    """A file is not a spoofkit archive or model."""


class Container:
    """The archive or model `path`, open for reading. No lock is taken, because outputs are never modified in place.

    Attributes
    ----------
    path : path-like
        The path as given.
    file : h5py.File
        The open file.
    reader : Hdf5Reader
        The bytes below it.
    kind : str
        `features` for an archive, or else the model kind.
    description : dict
        The stored JSON description.
    format_version : int
        The version of the layout.
    """

    def __init__(self, path: StrPath) -> None:
        if detect_file_type(path) != "hdf5":
            raise ForeignFileError(f"{path}: is not an HDF5 file, so not a spoofkit archive or model")
        self.path = path
        self.reader = Hdf5Reader(path)
        with report_read_errors(path):
            self.file = h5py.File(self.reader, "r", rdcc_nbytes=0)
            # HDF5 calls back into the reader on closing, so the file must be closed before the interpreter exits.
            self._finalizer = weakref.finalize(self, _close_file, self.file, self.reader)
            if not all(name in self.file.attrs for name in _REQUIRED_ATTRIBUTES):
                raise ForeignFileError(
                    f"{path}: is an HDF5 file that spoofkit did not write; copy-feats imports .npz and Kaldi tables"
                )
            self.format_version = int(self.file.attrs["format_version"])
            if self.format_version > FORMAT_VERSION:
                raise DataError(
                    f"{path}: has format version {self.format_version}, newer than the {FORMAT_VERSION} that "
                    f"spoofkit {__version__} reads; upgrade spoofkit"
                )
            self.kind = read_text_attribute(self.file, "kind")
            self.description: Description = dict(json.loads(read_text_attribute(self.file, "description")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. `kind` and `description` stay available."""
        self._finalizer()

    def read_attribute(self, name: str) -> str:
        """Return the optional text attribute `name`, or an empty string."""
        with report_read_errors(self.path):
            return read_text_attribute(self.file, name) if name in self.file.attrs else ""


def _close_file(file: h5py.File, reader: Hdf5Reader) -> None:
    file.close()
    reader.close()


def read_kind_marker(path: StrPath) -> str | None:
    """Return the kind that the first bytes of the HDF5 file `path` name, if any. The rest may be damaged."""
    with open(path, "rb") as file:
        head = file.read(KIND_MARKER_SEARCH_BYTES)
    marker = _KIND_MARKER.search(head)
    if marker:
        return marker[1].decode(errors="replace")
    return "features" if is_unmarked_archive(head) else None


@contextmanager
def report_read_errors(path: StrPath) -> Iterator[None]:
    """Convert the exceptions of reading the HDF5 file `path` to a `DataError` that names the cause."""
    try:
        yield
    except (OSError, KeyError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        cause = "cut short" if "truncated" in str(error) else "damaged"
        if isinstance(error, ChecksumError):
            cause = f"damaged: {error} does not match its checksum"
        raise DamagedFileError(f"{path}: the HDF5 file is {cause}; copy or compute it again") from None


@contextmanager
def create_container(path: StrPath, kind: str, description: Description) -> Iterator[h5py.File]:
    """Yield a new HDF5 file of `kind`, which replaces `path` if the block ends without an error.

    `description` is stored when the block ends, so the caller may add to it while writing.
    """
    with create_file(path) as temporary_path:
        try:
            file = h5py.File(temporary_path, "w", libver=_HDF5_FORMAT, locking=False, rdcc_nbytes=0, track_order=True)
        except OSError as error:
            if "unable to lock" not in str(error):
                raise
            raise DataError(f"{path}: the file system refuses HDF5's lock; unset HDF5_USE_FILE_LOCKING") from None
        try:
            file.attrs["kind_marker"] = f"spoofkit({kind})"  # written first, so that its global heap precedes the data
            yield file
            file.attrs["format_version"] = FORMAT_VERSION
            description_json = json.dumps(description, sort_keys=True)
            write_text_attributes(
                file, {"spoofkit_version": __version__, "kind": kind, "description": description_json}
            )
            file.close()
        except RuntimeError as error:  # h5py's exception for a write that fails on closing
            match = re.search(r"errno = (\d+)", str(error))
            error_number = int(match[1]) if match else errno.EIO
            raise OSError(error_number, os.strerror(error_number), str(temporary_path)) from error
        finally:
            with suppress(OSError, RuntimeError):
                file.close()
