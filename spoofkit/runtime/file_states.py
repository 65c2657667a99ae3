"""The states of single files and directories. A state is any value whose `repr` changes with what it describes.

An up-to-date `step` needs only this module to examine its files, so nothing that is slow to import belongs here.
"""

import hashlib
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from spoofkit.io.atomic import LIST_FILE_NAME
from spoofkit.io.file_types import compute_sha256

_MAX_HASHED_BYTES = 1 << 24
_MAX_DEPENDENCY_COUNT = 20_000  # bounds the size of a stamp


def read_metadata_state(path: str) -> tuple[int, ...]:
    """Return the size, modification time, inode and change time of the regular file `path`, or an empty tuple."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return ()
    if not stat.S_ISREG(status.st_mode):
        return ()
    # `mv` and `cp -p` preserve the modification time, but not both the inode and its change time.
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


def read_content_state(path: str) -> str | tuple[int, ...]:
    """Return the SHA-256 of the file `path`, or its metadata state if it is large or unreadable."""
    metadata = read_metadata_state(path)
    if not metadata or metadata[0] > _MAX_HASHED_BYTES:
        return metadata
    try:
        return compute_sha256(path)
    except OSError:
        return metadata


def list_entry_names(path: str) -> list[str]:
    """Return the sorted names in the directory `path`, without hidden ones. Any other path has none."""
    return sorted(name for name in os.listdir(path) if not name.startswith(".")) if os.path.isdir(path) else []


def list_standard_names(path: str) -> list[str]:
    """Return the sorted names in the directory `path` that are those of a data directory's lists."""
    return list(filter(LIST_FILE_NAME.fullmatch, list_entry_names(path)))


_STATE_READERS: dict[str, Callable[[str], object]] = {
    "metadata": read_metadata_state,
    "content": read_content_state,
    "entries": list_entry_names,
    "lists": list_standard_names,
}
_READER_NAMES = {reader: name for name, reader in _STATE_READERS.items()}


@dataclass
class DependencyLog:
    """The states that a scan has read. While they stay the same, repeating the scan would give the same result.

    Attributes
    ----------
    entries : list of (str, str)
        The name of each state's reader, and its path.
    is_complete : bool
        False once the scan has depended on something else, such as the environment of a pipe.
    """

    entries: list[tuple[str, str]] = field(default_factory=list)
    is_complete: bool = True
    _digest: hashlib._Hash = field(default_factory=hashlib.sha256)

    def read_state[T](self, reader: Callable[[str], T], path: str) -> T:
        """Return and log the state of `path`. `reader` is one of this module's functions."""
        state = reader(path)
        self.is_complete &= len(self.entries) < _MAX_DEPENDENCY_COUNT
        if self.is_complete:
            self.entries.append((_READER_NAMES[reader], path))
            self._digest.update(repr(state).encode())
        return state

    def to_dict(self) -> dict[str, Any] | None:
        """Return the log as JSON values, or None if it is incomplete."""
        return {"entries": self.entries, "digest": self._digest.hexdigest()} if self.is_complete else None


def are_states_unchanged(stored_log: dict[str, Any] | None) -> bool:
    """Return whether each state in `stored_log`, a result of `DependencyLog.to_dict`, is still the same."""
    if stored_log is None:
        return False
    current_log = DependencyLog()
    for reader_name, path in stored_log["entries"]:
        current_log.read_state(_STATE_READERS[reader_name], path)
    return current_log.to_dict() == stored_log | {"entries": current_log.entries}
