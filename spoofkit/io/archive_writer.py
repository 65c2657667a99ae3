"""Writing the datasets of a feature archive, in buffered blocks."""

import array
import os
from collections.abc import Sequence
from dataclasses import dataclass

import h5py
import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError
from spoofkit.io.archive_notes import ArchiveNotes
from spoofkit.io.atomic import StrPath
from spoofkit.io.checksums import write_array, write_crc
from spoofkit.io.provenance import UtteranceIdentity
from spoofkit.io.row_dataset import RowWriter

BUFFER_BYTES = 1 << 22
VALUE_BYTES = np.dtype(np.float32).itemsize


@dataclass(frozen=True)
class ArchiveSummary:
    """The `path` of a written archive, its size and its `notes`."""

    path: str
    utterance_count: int
    row_count: int
    dimension: int
    notes: ArchiveNotes


class ArchiveWriter:
    """Fills the new HDF5 `file`, which will become `path`. `create_archive` yields one.

    Attributes
    ----------
    dimension : int
        The column count, which the first matrix sets.
    notes : ArchiveNotes
        Counts for the caller to add to.
    """

    def __init__(self, file: h5py.File, path: StrPath) -> None:
        self.dimension = 0
        self.notes = ArchiveNotes()
        self._file = file
        self._path = path
        self._end_rows: dict[str, int] = {}
        self._row_count = 0
        self._written_row_count = 0
        self._has_frames = False
        self._identities = array.array("Q")
        self._pending_matrices: list[NDArray[np.floating]] = []
        self._pending_frames: list[NDArray[np.integer]] = []
        self._row_writers: dict[str, RowWriter] = {}

    def __len__(self) -> int:
        return len(self._end_rows)

    def create_summary(self) -> ArchiveSummary:
        """Return the size and the notes of the archive."""
        return ArchiveSummary(os.fspath(self._path), len(self), self._row_count, self.dimension, self.notes)

    def add_matrix(
        self,
        utterance_id: str,
        matrix: NDArray[np.floating],
        frames: NDArray[np.integer] | None = None,
        identity: Sequence[int] = UtteranceIdentity(),
    ) -> None:
        """Add one utterance.

        Parameters
        ----------
        utterance_id : str
            Must not be in the archive yet.
        matrix : ndarray of shape (row_count, dimension)
            Finite values, stored as float32.
        frames : ndarray of shape (row_count,), optional
            Each row's frame number. Give it for all utterances or for none.
        identity : sequence of int
            The fields of the utterance's `UtteranceIdentity`.
        """
        if utterance_id in self._end_rows:
            raise DataError(f"the id {utterance_id} appears twice; an archive holds each id once")
        if matrix.size == 0:
            raise DataError(f"{utterance_id}: has no values; leave it out")
        row_count, dimension = matrix.shape
        if not self._end_rows:
            self.dimension = dimension
            self._has_frames = frames is not None
        if dimension != self.dimension:
            raise DataError(
                f"{utterance_id}: has {dimension} values per row, and the utterances before it {self.dimension}"
            )
        if matrix.nbytes >= BUFFER_BYTES:
            self._flush_pending()  # a lone matrix is written without a copy
        self._pending_matrices.append(matrix)
        if self._has_frames:
            self._pending_frames.append(np.arange(row_count) if frames is None else frames)
        self._identities.extend(identity)
        self._row_count += row_count
        self._end_rows[utterance_id] = self._row_count
        if (self._row_count - self._written_row_count) * dimension * VALUE_BYTES >= BUFFER_BYTES:
            self._flush_pending()

    def write_index(self) -> None:
        """Write the pending rows, and then the ids, offsets, identities and checksums."""
        if not self._end_rows:
            raise DataError(f"{self._path}: there is no utterance to write")
        self._flush_pending()
        for row_writer in self._row_writers.values():
            row_writer.write_checksums()
        write_array(self._file, "offsets", np.array([0, *self._end_rows.values()], np.int64))
        identities = np.frombuffer(self._identities, np.uint64).reshape(len(self), -1)
        if identities.any():
            write_array(self._file, "identities", identities)
        keys = self._file.create_dataset("keys", data=list(self._end_rows), dtype=h5py.string_dtype())
        write_crc(keys, "\0".join(self._end_rows).encode())

    def _flush_pending(self) -> None:
        if not self._pending_matrices:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            rows = _stack_rows(self._pending_matrices, np.float32)
            self._check_finite(rows)
        self._append_rows("data", rows)
        if self._has_frames:
            self._append_rows("frames", _stack_rows(self._pending_frames, np.int32))
        self._pending_matrices.clear()
        self._pending_frames.clear()
        self._written_row_count = self._row_count

    def _check_finite(self, rows: NDArray[np.float32]) -> None:
        if np.isfinite(np.vdot(rows, rows)):  # one pass without a temporary array; an overflow is sorted out below
            return
        invalid_rows = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        if len(invalid_rows):
            row_index = self._written_row_count + invalid_rows[0]
            invalid_id = next(utterance_id for utterance_id, end_row in self._end_rows.items() if end_row > row_index)
            raise DataError(f"{invalid_id}: holds NaN or infinity, which no archive may; recompute it or leave it out")

    def _append_rows(self, name: str, rows: NDArray[np.generic]) -> None:
        if name not in self._row_writers:
            self._row_writers[name] = RowWriter(self._file, name, rows)
        self._row_writers[name].append_rows(rows)


def _stack_rows[T: np.generic](parts: Sequence[NDArray[np.generic]], dtype: type[T]) -> NDArray[T]:
    return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts), dtype)
