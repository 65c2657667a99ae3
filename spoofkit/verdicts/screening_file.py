"""The results file of a screening: reusing its rows, appending to it, and replacing it when the run ends."""

import errno
import fcntl
import os
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from spoofkit.errors import DataError
from spoofkit.io.atomic import create_binary_file, report_write_errors
from spoofkit.io.file_types import get_file_identity
from spoofkit.runtime.outputs import OutputType, open_output
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.screening_formats import CsvFormat, JsonLinesFormat, Row, RowFormat

type RowKey = tuple[str, str]
"""The `file` and the `id` of a row."""

_MAX_NAME_PREFIX_LENGTH = 100  # equals that of an atomic output's temporary name


def _is_screening_json_lines(path: str) -> bool:
    try:
        next(JsonLinesFormat().read_rows(path), None)
    except DataError:
        return False
    return True


_SCREENING_CSV = OutputType("the CSV of `check`", lambda path: CsvFormat.from_file(path) is not None)
_SCREENING_JSON_LINES = OutputType("the JSON Lines of `check`", _is_screening_json_lines)


def select_row_format(path: str) -> RowFormat | None:
    """Return the format that the extension of `path` names, or None if it is neither `.csv` nor `.jsonl`."""
    formats: dict[str, RowFormat] = {".csv": CsvFormat(), ".jsonl": JsonLinesFormat()}
    return formats.get(os.path.splitext(path)[1].lower())


def is_results_path(results_path: Path, path: str) -> bool:
    """Return whether `path` is the resolved `results_path`, a link to it, its lock or one of its temporary files."""
    real_path = Path(os.path.realpath(path))
    prefix = _get_side_file_prefix(results_path)
    is_side_file = real_path.name == f"{prefix}lock" or real_path.name.startswith(f"{prefix}partial-")
    return real_path == results_path or (is_side_file and real_path.parent == results_path.parent)


class StoredRows:
    """The rows of earlier runs. They are kept in the temporary file `spool`, and only their keys stay in memory."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._offsets: dict[RowKey, list[int]] = {}
        self._keys_by_sha256 = defaultdict[str, list[RowKey]](list)

    def __len__(self) -> int:
        return len(self._offsets)

    def add_row(self, row: Row) -> None:
        """Store `row` after the others with its key."""
        key = (row.get_text("file"), row.get_text("id"))
        self._offsets.setdefault(key, []).append(self._spool.seek(0, os.SEEK_END))
        self._keys_by_sha256[row.get_text("sha256")].append(key)
        pickle.dump(row, self._spool)

    def read_rows(self, key: RowKey) -> list[Row]:
        """Return the rows of `key`, oldest first."""
        rows = []
        for offset in self._offsets.get(key, ()):
            self._spool.seek(offset)
            rows.append(pickle.load(self._spool))
        return rows

    def pop_rows(self, key: RowKey) -> list[Row]:
        """Remove and return the rows of `key`."""
        rows = self.read_rows(key)
        self._offsets.pop(key, None)
        return rows

    def list_keys(self) -> list[RowKey]:
        """Return the keys that have rows."""
        return list(self._offsets)

    def adopt_renamed_rows(self, key: RowKey, sha256: str, listed_keys: Collection[RowKey]) -> None:
        """If `key` has no rows, give it those of the same content under a name that was removed.

        The keys in `listed_keys` belong to this run, and keep their rows.
        """
        if key in self._offsets:
            return
        for old_key in self._keys_by_sha256.get(sha256, ()):
            is_unclaimed = old_key in self._offsets and old_key not in listed_keys
            if is_unclaimed and (old_key[0] == key[0] or not os.path.exists(old_key[0])):
                self._offsets[key] = self._offsets.pop(old_key)
                return

    def find_reusable_rows(self, key: RowKey, sha256: str, settings: str) -> list[Row]:
        """Return the latest row of each channel of `key` for `sha256` and `settings`; none if a channel lacks one."""
        rows_by_channel = {
            row.get_text("channel"): row
            for row in self.read_rows(key)
            if (row.get_text("sha256"), row.get_text("settings")) == (sha256, settings)
            and row.get_text("status") != FindingStatus.UNREADABLE  # the cause may be transient
        }
        rows = [rows_by_channel[channel] for channel in sorted(rows_by_channel)]
        return rows if all(row.get_text("row_count") == str(len(rows)) for row in rows) else []


class ResultsFile:
    """An open results file.

    New rows are appended to it, so that they survive a kill. All current rows also go to its replacement.

    Parameters
    ----------
    path : str
        The file, which ends with a complete row.
    row_format : RowFormat
        Its format.
    stored_rows : StoredRows
        Its rows.
    replacement : binary file
        What replaces it when the run ends.
    """

    def __init__(self, path: str, row_format: RowFormat, stored_rows: StoredRows, replacement: IO[bytes]) -> None:
        self.stored_rows = stored_rows
        self._path = path
        self._format = row_format
        self._replacement = replacement
        self._identity = get_file_identity(path)
        replacement.write(row_format.encode_header())

    def write_rows(self, key: RowKey, rows: Sequence[Row], is_reused: bool) -> None:
        """Record the current `rows` of `key`. Each inherits the user's cells of an earlier row of its channel."""
        if not is_reused:
            self._check_unmodified()
            with open(self._path, "ab") as file:
                file.write(b"".join(map(self._format.encode_row, rows)))
            self._identity = get_file_identity(self._path)
        annotated_rows = [row for row in self.stored_rows.pop_rows(key) if row.user_cells]
        current_rows = []
        for row in rows:
            predecessors = [
                old_row for old_row in annotated_rows if old_row.get_text("channel") == row.get_text("channel")
            ]
            if predecessors:
                annotated_rows.remove(predecessors[-1])
            current_rows.append(Row(row.values, predecessors[-1].user_cells if predecessors else {}))
        self._retain_rows(annotated_rows)
        self._replacement.writelines(map(self._format.encode_row, current_rows))

    def finish_run(self) -> None:
        """Add the rows of files that this run did not cover to the replacement."""
        for key in self.stored_rows.list_keys():
            self._retain_rows(self.stored_rows.read_rows(key))
        self._check_unmodified()

    def _retain_rows(self, rows: Iterable[Row]) -> None:
        self._replacement.writelines(self._format.encode_row(row.replace_values({"current": False})) for row in rows)

    def _check_unmodified(self) -> None:
        if get_file_identity(self._path) != self._identity:
            raise DataError(f"{self._path}: another program changed it during the run, so it is left as it is; rerun")


@contextmanager
def open_results_file(path: str, row_format: RowFormat, input_paths: Iterable[str]) -> Iterator[ResultsFile]:
    """Lock and read the results file `path`, which may be absent, and replace it if the block ends without an error.

    Raises
    ------
    DataError
        If `path` is one of `input_paths`, is not a screening in `row_format`, or is in use by another run.
    """
    is_csv = isinstance(row_format, CsvFormat)
    with (
        open_output(path, _SCREENING_CSV if is_csv else _SCREENING_JSON_LINES, input_paths),
        _lock_results_file(path),
        tempfile.TemporaryFile() as spool,
    ):
        exists = os.path.exists(path)
        if exists and is_csv:
            row_format = CsvFormat.from_file(path) or row_format
        stored_rows = StoredRows(spool)
        with create_binary_file(path) as file:  # drops a half-written row, so that rows can be appended
            file.write(row_format.encode_header())
            for row in row_format.read_rows(path) if exists else ():
                stored_rows.add_row(row)
                file.write(row_format.encode_row(row))
        with create_binary_file(path) as replacement:
            results_file = ResultsFile(path, row_format, stored_rows, replacement)
            yield results_file
            results_file.finish_run()


def _get_side_file_prefix(results_path: Path) -> str:
    return f".{results_path.name[:_MAX_NAME_PREFIX_LENGTH]}."


@contextmanager
def _lock_results_file(path: str) -> Iterator[None]:
    """Hold a POSIX lock, which forked workers do not inherit, on a side file, which renaming does not replace."""
    real_path = Path(os.path.realpath(path))
    lock_path = real_path.with_name(f"{_get_side_file_prefix(real_path)}lock")
    message = f"{path}: another `check` is writing it; wait until that run ends, or choose another output name"
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    with report_write_errors(path, lock_path), open(lock_path, "wb") as lock_file:
        try:
            fcntl.lockf(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise DataError(message) from None
            raise
        is_unlinked = os.fstat(lock_file.fileno()).st_nlink == 0  # its holder ended between `open` and `lockf`
        if is_unlinked:
            raise DataError(message)
        try:
            yield
        finally:
            lock_path.unlink(missing_ok=True)
