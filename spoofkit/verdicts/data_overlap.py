"""Which utterances of a set a system has already seen, and the record of that which `score` attaches to its output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

from spoofkit.errors import format_count, format_truncated_list
from spoofkit.io.provenance import (
    LINEAGE_COLUMN,
    PSEUDO_SPEAKER_COLUMN,
    UNKNOWN,
    Fingerprints,
    Provenance,
    UtteranceIdentity,
    identify_utterance,
    stack_identities,
)
from spoofkit.io.trials import Trials

_MAX_UNKNOWN_EXAMPLES = 5
_KEY_COLUMNS_BY_TABLE = {"spk": "speaker", LINEAGE_COLUMN: LINEAGE_COLUMN, PSEUDO_SPEAKER_COLUMN: PSEUDO_SPEAKER_COLUMN}


@dataclass(frozen=True)
class DataOverlap:
    """The result of comparing a set of utterances with a `Provenance`. Every attribute lists utterance ids.

    Attributes
    ----------
    seen_recordings : list of str
        The utterances whose recording, or its original, is in the provenance.
    seen_speakers : list of str
        The other utterances whose speaker is in it.
    unknown_recordings, unknown_speakers : list of str
        The first few utterances that have no such fingerprint; empty if all have one.
    """

    seen_recordings: list[str]
    seen_speakers: list[str]
    unknown_recordings: list[str]
    unknown_speakers: list[str]

    @classmethod
    def from_identities(cls, provenance: Provenance, identities: Mapping[str, UtteranceIdentity]) -> Self:
        """Compare `identities`, which are keyed by utterance id, with `provenance`."""
        overlap = provenance.find_overlap(stack_identities(list(identities.values())))
        unknown_recordings = [id_ for id_, identity in identities.items() if identity.recording == UNKNOWN]
        unknown_speakers = [id_ for id_, identity in identities.items() if identity.speaker == UNKNOWN]
        return cls(
            seen_recordings=list(compress(identities, overlap.has_seen_recording)),
            seen_speakers=list(compress(identities, overlap.has_seen_speaker & ~overlap.has_seen_recording)),
            unknown_recordings=unknown_recordings[:_MAX_UNKNOWN_EXAMPLES],
            unknown_speakers=unknown_speakers[:_MAX_UNKNOWN_EXAMPLES],
        )

    def to_dict(self) -> dict[str, list[str]]:
        """Return the JSON form. The forms of a set's shards are merged by concatenating each list."""
        return {
            "seen_recordings": self.seen_recordings,
            "seen_speakers": self.seen_speakers,
            "unknown_recordings": self.unknown_recordings,
            "unknown_speakers": self.unknown_speakers,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            seen_recordings=content["seen_recordings"],
            seen_speakers=content["seen_speakers"],
            unknown_recordings=content["unknown_recordings"],
            unknown_speakers=content["unknown_speakers"],
        )

    def add_key(self, provenance: Provenance, key: Trials) -> DataOverlap:
        """Return the overlap with `provenance`, including what the speakers and the lineage in `key` show."""
        key_overlap = DataOverlap.from_identities(provenance, identify_key_rows(key))
        return DataOverlap(
            seen_recordings=sorted({*self.seen_recordings, *key_overlap.seen_recordings}),
            seen_speakers=sorted({*self.seen_speakers, *key_overlap.seen_speakers}),
            unknown_recordings=self.unknown_recordings,
            unknown_speakers=self.unknown_speakers if key_overlap.unknown_speakers else [],
        )


def identify_key_rows(key: Trials) -> dict[str, UtteranceIdentity]:
    """Return the identity of each utterance of `key`, as far as its `speaker` and `lineage` columns give it."""
    utterance_ids = key.get_column("utt").list_texts()
    tables = {
        table_name: dict(zip(utterance_ids, key.columns[column_name].list_texts(), strict=True))
        for table_name, column_name in _KEY_COLUMNS_BY_TABLE.items()
        if column_name in key.columns
    }
    return {utterance_id: identify_utterance(utterance_id, UNKNOWN, tables) for utterance_id in utterance_ids}


def combine_with_key(identities: Mapping[str, UtteranceIdentity], key: Trials) -> Fingerprints:
    """Return `identities`, shape (utterance_count, 3), with each unknown speaker taken from `key`."""
    key_identities = identify_key_rows(key).values()
    return stack_identities(
        [
            identity._replace(speaker=identity.speaker or key_identity.speaker)
            for identity, key_identity in zip(identities.values(), key_identities, strict=True)
        ]
    )


def format_utterances(utterance_ids: Sequence[str]) -> str:
    """Return the count of `utterance_ids` and the first few, as in `7 utterances (a, b, c, d, e and 2 more)`."""
    return f"{format_count(len(utterance_ids), 'utterance')} ({format_truncated_list(utterance_ids)})"
