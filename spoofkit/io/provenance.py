"""Fingerprints of recordings and speakers, by which a model knows the data that it was fitted on.

A fingerprint is 64 bits of a SHA-256 digest, so a model holds neither audio nor names. 0 means unknown.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, Samples

UNKNOWN = 0
LINEAGE_COLUMN = "lineage"
"""The data directory column, `utt2lineage`, that gives a derived copy the fingerprint of its original, in hex."""
PSEUDO_SPEAKER_COLUMN = "pseudospk"
"""The column that repeats each `utt2spk` entry that only groups the copies of a recording of an unknown speaker."""

_SAMPLE_STRIDE = 13  # hashing every sample would add a tenth to the time of feature extraction
_SPEED_SUFFIX = re.compile(r"(-speed[0-9.]+)+$")  # `augment --speeds` derives these speaker ids from real ones

type Fingerprints = NDArray[np.uint64]


class UtteranceIdentity(NamedTuple):
    """The fingerprints of one utterance. As an array row, the fields are in this order.

    Attributes
    ----------
    recording : int
        Fingerprint of the decoded samples.
    original : int
        Fingerprint of the recording that this one was derived from; equal to `recording` if it is no copy.
    speaker : int
        Fingerprint of the speaker id.
    """

    recording: int = UNKNOWN
    original: int = UNKNOWN
    speaker: int = UNKNOWN


class RecordingHasher:
    """Computes a recording's fingerprint from its mono samples at their native rate, however they are cut in blocks.

    File names, tags and the choice among lossless formats do not affect the result.
    """

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._sample_count = 0

    def add_block(self, block: Samples) -> None:
        """Add the next samples, shape (sample_count,)."""
        first_index = -self._sample_count % _SAMPLE_STRIDE
        self._digest.update(block[first_index::_SAMPLE_STRIDE].copy().data)
        self._sample_count += len(block)

    def compute_fingerprint(self) -> int:
        """Return the fingerprint of the samples added so far."""
        return hash_bytes(self._digest.digest() + self._sample_count.to_bytes(8))


def hash_bytes(content: bytes) -> int:
    """Return the fingerprint of `content`."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def normalise_speaker(speaker_id: str) -> str:
    """Return the form of `speaker_id` that letter case, Unicode form and speed perturbation do not change."""
    return _SPEED_SUFFIX.sub("", unicodedata.normalize("NFKC", speaker_id).casefold().strip())


def hash_speaker(speaker_id: str | None, utterance_id: str, pseudo_speaker_id: str | None = None) -> int:
    """Return the fingerprint of an utterance's speaker.

    The speaker is `UNKNOWN` if `speaker_id` is None or `-`, equals `utterance_id`, as is Kaldi's convention, or equals
    `pseudo_speaker_id`, the utterance's entry in `PSEUDO_SPEAKER_COLUMN`.
    """
    if speaker_id is None or speaker_id in ("-", utterance_id, pseudo_speaker_id):
        return UNKNOWN
    return _hash_speaker_id(speaker_id)


@lru_cache(maxsize=4096)
def _hash_speaker_id(speaker_id: str) -> int:
    return hash_bytes(normalise_speaker(speaker_id).encode())


def identify_utterance(
    utterance_id: str, recording: int, columns: Mapping[str, Mapping[str, str]]
) -> UtteranceIdentity:
    """Return the identity of an utterance.

    Parameters
    ----------
    utterance_id : str
        The id in `columns`.
    recording : int
        The fingerprint of its samples.
    columns : mapping
        The `utt2*` tables of its data directory, as in `DataDir.columns`.
    """
    lineage = columns.get(LINEAGE_COLUMN, {}).get(utterance_id, "")
    original = int(lineage, 16) if re.fullmatch("[0-9a-f]{16}", lineage) else recording
    speaker_id = columns.get("spk", {}).get(utterance_id)
    pseudo_speaker_id = columns.get(PSEUDO_SPEAKER_COLUMN, {}).get(utterance_id)
    return UtteranceIdentity(recording, original, hash_speaker(speaker_id, utterance_id, pseudo_speaker_id))


def format_lineage(fingerprint: int) -> str:
    """Return `fingerprint` as a value of `utt2lineage`."""
    return f"{fingerprint:016x}"


def stack_identities(identities: Sequence[UtteranceIdentity]) -> Fingerprints:
    """Return `identities` as an array of shape (utterance_count, 3)."""
    return np.array(identities, np.uint64).reshape(-1, len(UtteranceIdentity._fields))


def fill_unknown_speakers(
    identities: Fingerprints,
    utterance_ids: Sequence[str],
    speaker_ids: Sequence[str],
    pseudo_speaker_ids: Sequence[str] = (),
) -> Fingerprints:
    """Return `identities`, shape (utterance_count, 3), with each unknown speaker taken from `speaker_ids`.

    `utterance_ids` and the optional `pseudo_speaker_ids` are in the same order; see `hash_speaker`.
    """
    fingerprints = map(hash_speaker, speaker_ids, utterance_ids, pseudo_speaker_ids or utterance_ids, strict=True)
    listed_speakers = np.array(list(fingerprints), np.uint64)
    speakers = np.where(identities[:, 2] == UNKNOWN, listed_speakers, identities[:, 2])
    return np.column_stack((identities[:, :2], speakers))


class Overlap(NamedTuple):
    """Which utterances a `Provenance` covers. Both arrays have shape (utterance_count,)."""

    has_seen_recording: BoolArray
    has_seen_speaker: BoolArray


def _create_empty_fingerprints() -> Fingerprints:
    return np.zeros(0, np.uint64)


def _sort_unique_fingerprints(fingerprints: Fingerprints) -> Fingerprints:
    sorted_fingerprints = np.sort(fingerprints, axis=None)
    unique_fingerprints: Fingerprints = sorted_fingerprints[
        np.diff(sorted_fingerprints, prepend=np.uint64(UNKNOWN)) != 0
    ]
    return unique_fingerprints


def _find_members(sorted_fingerprints: Fingerprints, queries: Fingerprints) -> BoolArray:
    return np.searchsorted(sorted_fingerprints, queries, "right") > np.searchsorted(sorted_fingerprints, queries)


@dataclass(frozen=True, eq=False)
class Provenance:
    """The recordings and speakers that a model was fitted on. The default value says that nothing is known of them.

    Attributes
    ----------
    recordings : ndarray of uint64
        Sorted fingerprints of the recordings and of their originals.
    speakers : ndarray of uint64
        Sorted fingerprints of the speakers.
    has_all_recording_fingerprints, has_all_speaker_fingerprints : bool
        False if some utterance had no such fingerprint, so that an overlap cannot be ruled out.
    """

    recordings: Fingerprints = field(default_factory=_create_empty_fingerprints)
    speakers: Fingerprints = field(default_factory=_create_empty_fingerprints)
    has_all_recording_fingerprints: bool = False
    has_all_speaker_fingerprints: bool = False

    @classmethod
    def from_identities(cls, identities: Fingerprints) -> Self:
        """Summarise `identities`, shape (utterance_count, 3), whose rows are `UtteranceIdentity` values."""
        recordings = identities[:, :2]
        speakers = identities[:, 2]
        return cls(
            _sort_unique_fingerprints(recordings),
            _sort_unique_fingerprints(speakers),
            bool(recordings.all()),
            bool(speakers.all()),
        )

    @classmethod
    def combine(cls, provenances: Iterable[Provenance]) -> Self:
        """Return the union of one or more `provenances`."""
        parts = list(provenances)
        return cls(
            _sort_unique_fingerprints(np.concatenate([part.recordings for part in parts])),
            _sort_unique_fingerprints(np.concatenate([part.speakers for part in parts])),
            all(part.has_all_recording_fingerprints for part in parts),
            all(part.has_all_speaker_fingerprints for part in parts),
        )

    def find_overlap(self, identities: Fingerprints) -> Overlap:
        """Return which rows of `identities`, shape (utterance_count, 3), have a recording or speaker seen here."""
        has_seen_recording = _find_members(self.recordings, identities[:, 0]) | _find_members(
            self.recordings, identities[:, 1]
        )
        return Overlap(has_seen_recording, _find_members(self.speakers, identities[:, 2]))

    def to_arrays(self) -> dict[str, NDArray[np.generic]]:
        """Return the arrays that a model file stores."""
        is_complete = np.array([self.has_all_recording_fingerprints, self.has_all_speaker_fingerprints], np.uint8)
        return {"recordings": self.recordings, "speakers": self.speakers, "complete": is_complete}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[np.uint64]]) -> Self:
        """Invert `to_arrays`."""
        has_all_recording_fingerprints, has_all_speaker_fingerprints = map(bool, arrays["complete"])
        return cls(
            arrays["recordings"], arrays["speakers"], has_all_recording_fingerprints, has_all_speaker_fingerprints
        )
