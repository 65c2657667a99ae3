"""Feature archives: every utterance's rows in one matrix, with `offsets` that say where each begins."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self, override

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FeatureMatrix
from spoofkit.batching import batch_by_cost
from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError
from spoofkit.io.archive_writer import BUFFER_BYTES, VALUE_BYTES, ArchiveWriter
from spoofkit.io.archive_writer import ArchiveSummary as ArchiveSummary
from spoofkit.io.atomic import StrPath
from spoofkit.io.checksums import check_crc, read_array, write_text_attributes
from spoofkit.io.container import Container, Description, create_container, report_read_errors
from spoofkit.io.file_types import get_file_identity
from spoofkit.io.provenance import Fingerprints, UtteranceIdentity
from spoofkit.io.row_dataset import RowReader

KIND = "features"
COMMAND_ATTRIBUTE = "command"

type Span = tuple[int, int]
"""A first row index, and the index after the last row."""
type FrameNumbers = NDArray[np.int32]


class Archive(Mapping[str, FeatureMatrix]):
    """The archive `path`, as a read-only mapping from utterance id to a float32 matrix that is read on demand.

    Attributes
    ----------
    description : dict
        The stored JSON description.
    input : dict
        Its `input` entry, which is the JSON form of the features' spec.
    row_count : int
        The number of rows of all utterances.
    width : int
        The feature dimension.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = os.fspath(path)
        self._container = Container(path)
        self._file = self._container.file
        self.description = self._container.description
        kind = self._container.kind
        if kind != KIND:
            raise DataError(
                f"{path}: is a {kind} model, where a feature archive is needed; check the order of arguments"
            )
        with report_read_errors(path):
            self._data = RowReader[np.float32](self._container, "data")
            self._frames = RowReader[np.int32](self._container, "frames") if "frames" in self._file else None
            self.row_count, self.width = self._data.shape
            self.input: Description = self.description["input"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    @cached_property
    def spans(self) -> dict[str, Span]:
        """The rows of each utterance, in stored order."""
        with report_read_errors(self.path):
            offsets: NDArray[np.int64] = read_array(self._file["offsets"])
            if offsets[0] != 0 or offsets[-1] != self.row_count or (np.diff(offsets) < 0).any():
                raise ValueError("the offsets do not fit the data")
            keys = self._file["keys"]
            joined_ids = b"\0".join(keys[()].tolist())
            check_crc(keys, joined_ids)
            return dict(zip(joined_ids.decode().split("\0"), pairwise(offsets.tolist()), strict=True))

    @cached_property
    def reference(self) -> ArchiveReference:
        """A picklable handle of this archive."""
        return ArchiveReference(self.path, get_file_identity(self.path))

    @override
    def __len__(self) -> int:
        return len(self.spans)

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self.spans)

    @override
    def __contains__(self, utterance_id: object) -> bool:
        return utterance_id in self.spans

    @override
    def __getitem__(self, utterance_id: str) -> FeatureMatrix:
        return self._read_spans(self._data, [self.spans[utterance_id]])

    def frames(self, key: str) -> FrameNumbers | None:
        """Return the frame number of each row of the utterance `key`, or None if the archive dropped no frames."""
        return None if self._frames is None else self._read_spans(self._frames, [self.spans[key]])

    def read_identities(self, utterance_ids: Sequence[str]) -> Fingerprints:
        """Return the `UtteranceIdentity` rows of `utterance_ids`, shape (utterance_count, 3); zeros where unknown."""
        with report_read_errors(self.path):
            if "identities" not in self._file:
                return np.zeros((len(utterance_ids), len(UtteranceIdentity())), np.uint64)
            offsets: NDArray[np.int64] = read_array(self._file["offsets"])
            identities: Fingerprints = read_array(self._file["identities"])
        first_rows = np.fromiter((self.spans[utterance_id][0] for utterance_id in utterance_ids), np.int64)
        return identities[np.searchsorted(offsets, first_rows)]

    def read_rows(self, spans: Sequence[Span]) -> FeatureMatrix:
        """Return the rows of `spans`, stacked."""
        return self._read_spans(self._data, spans)

    def iterate_matrices(
        self, utterance_ids: Sequence[str], buffer_bytes: int = BUFFER_BYTES
    ) -> Iterator[tuple[str, FeatureMatrix, FrameNumbers | None]]:
        """Yield each of `utterance_ids` with its matrix and frame numbers, reading about `buffer_bytes` at a time."""
        for batch in batch_by_cost(utterance_ids, map(self.get_byte_count, utterance_ids), buffer_bytes):
            spans = [self.spans[utterance_id] for utterance_id in batch]
            frames: Sequence[FrameNumbers | None] = [None] * len(batch)
            if self._frames is not None:
                frames = split_rows(self._read_spans(self._frames, spans), spans)
            yield from zip(batch, split_rows(self.read_rows(spans), spans), frames, strict=True)

    def get_byte_count(self, utterance_id: str) -> int:
        """Return the size of the matrix of `utterance_id`."""
        start, stop = self.spans[utterance_id]
        return (stop - start) * self.width * VALUE_BYTES

    def _read_spans[T: np.generic](self, reader: RowReader[T], spans: Sequence[Span]) -> NDArray[T]:
        merged_spans: list[list[int]] = []  # adjacent spans are read in one call
        for start, stop in spans:
            if merged_spans and merged_spans[-1][1] == start:
                merged_spans[-1][1] = stop
            else:
                merged_spans.append([start, stop])
        with report_read_errors(self.path):
            parts = [reader.read_rows(start, stop) for start, stop in merged_spans]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class ArchiveReference:
    """The `path` and file `identity` of an archive, by which a worker reads rows itself instead of receiving them."""

    path: str
    identity: tuple[int, ...]

    def read_rows(self, spans: Sequence[Span]) -> FeatureMatrix:
        """Return the rows of `spans`, stacked."""
        if get_file_identity(self.path) != self.identity:
            raise DataError(f"{self.path}: was replaced while it was being read; rerun")
        return _open_referenced_archive(os.path.abspath(self.path), self.identity).read_rows(spans)


@cache_per_command(max_size=4)
def _open_referenced_archive(path: str, identity: tuple[int, ...]) -> Archive:
    archive = Archive(path)
    if get_file_identity(path) != identity:
        raise DataError(f"{path}: was replaced while it was being opened; rerun")
    return archive


def split_rows[T: np.generic](rows: NDArray[T], spans: Sequence[Span]) -> list[NDArray[T]]:
    """Return one view of the stacked `rows` for each of `spans`."""
    boundaries = accumulate((stop - start for start, stop in spans), initial=0)
    return [rows[start:stop] for start, stop in pairwise(boundaries)]


def open_archive(path: StrPath) -> Archive:
    """Open the feature archive `path` for reading. The result is also a context manager."""
    return Archive(path)


@contextmanager
def create_archive(
    path: StrPath,
    input_spec: Description | None,
    shard_manifest: Description | None = None,
    command_name: str | None = None,
) -> Iterator[ArchiveWriter]:
    """Yield the writer of a new archive, which replaces `path` if the block ends without an error.

    Parameters
    ----------
    path : path-like
        The output file.
    input_spec : dict or None
        The JSON form of the features' spec, or None for imported features.
    shard_manifest : dict, optional
        Which shard of a run the archive is.
    command_name : str, optional
        The writing command, for one whose output cannot otherwise be told from its inputs.
    """
    description: Description = {"shard": shard_manifest} if shard_manifest else {}
    with create_container(path, KIND, description) as file:
        writer = ArchiveWriter(file, path)
        yield writer
        writer.write_index()
        description.update(writer.notes.to_dict(), input=input_spec or {"imported": writer.dimension})
        if command_name:
            write_text_attributes(file, {COMMAND_ATTRIBUTE: command_name})
