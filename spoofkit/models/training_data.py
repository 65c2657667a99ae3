"""Reading an archive for training: its files, the identities of its utterances, and its vectors with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import BoolArray, FeatureMatrix
from spoofkit.errors import DataError
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import FeatureSpec
from spoofkit.io.archive import Archive
from spoofkit.io.atomic import StrPath
from spoofkit.io.provenance import PSEUDO_SPEAKER_COLUMN, Fingerprints, Provenance, fill_unknown_speakers
from spoofkit.io.trials import Trials, check_two_classes, read_labels
from spoofkit.labels import POSITIVE

_MAX_VECTOR_VALUES = 1 << 29


@dataclass(frozen=True)
class LabelledVectors:
    """One vector per utterance, in order of id, with the rows of a key.

    Attributes
    ----------
    path : str
        The archive.
    utterance_ids : list of str
        The ids.
    vectors : ndarray, shape (utterance_count, dimension)
        The vectors.
    spec : FeatureSpec
        How they were computed.
    labels : Trials
        The key's row for each utterance, with columns such as `speaker` and `attack`.
    provenance : Provenance
        The fingerprints of the recordings and speakers.
    file_paths : list of str
        The files that they come from, for `open_output`.
    """

    path: str
    utterance_ids: list[str]
    vectors: FeatureMatrix
    spec: FeatureSpec
    labels: Trials
    provenance: Provenance
    file_paths: list[StrPath]

    def find_bonafide_rows(self) -> BoolArray:
        """Return whether each utterance is bona fide, or raise `DataError` if the key has only one class."""
        return np.asarray(check_two_classes(self.labels) == POSITIVE)


def read_labelled_vectors(archive_path: StrPath, key_path: StrPath) -> LabelledVectors:
    """Read all vectors of the archive `archive_path` into memory, with their rows of the key `key_path`."""
    with Archive(archive_path) as archive:
        check_holds_vectors(archive)
        if len(archive) * archive.width > _MAX_VECTOR_VALUES:
            raise DataError(f"{archive_path}: exceeds the limit of 2 GiB for training on vectors; use a subset")
        utterance_ids = sorted(archive)
        labels = read_labels(archive_path, utterance_ids, key_path)
        return LabelledVectors(
            path=archive.path,
            utterance_ids=utterance_ids,
            vectors=archive.read_rows([archive.spans[utterance_id] for utterance_id in utterance_ids]),
            spec=parse_archive_spec(archive),
            labels=labels,
            provenance=Provenance.from_identities(read_identities(archive, utterance_ids, labels)),
            file_paths=[*list_training_files(archive), key_path],
        )


def check_holds_vectors(archive: Archive) -> None:
    """Raise `DataError` unless `archive` has exactly one row per utterance."""
    if archive.row_count != len(archive):
        raise DataError(f"{archive.path}: holds frames, not one vector per utterance; use extract-embeddings or --pool")


def list_training_files(archive: Archive) -> list[str]:
    """Return the path of `archive`, and those of the embedders that a model trained on it will need."""
    return [archive.path, *list_embedder_paths(parse_archive_spec(archive), archive.path)]


def read_identities(archive: Archive, utterance_ids: Sequence[str], labels: Trials | None) -> Fingerprints:
    """Return the identities of `utterance_ids`, shape (utterance_count, 3).

    A speaker that `archive` does not know is taken from `labels`, which has a row per id.
    """
    identities = archive.read_identities(utterance_ids)
    if labels is None or "speaker" not in labels.columns or np.all(identities[:, 2]):
        return identities
    pseudo_speakers = labels.columns.get(PSEUDO_SPEAKER_COLUMN)
    pseudo_speaker_ids = pseudo_speakers.list_texts() if pseudo_speakers else ()
    return fill_unknown_speakers(identities, utterance_ids, labels.columns["speaker"].list_texts(), pseudo_speaker_ids)
