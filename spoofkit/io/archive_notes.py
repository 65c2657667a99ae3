"""The counts of utterances that were treated specially when an archive was written."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from spoofkit.errors import format_count
from spoofkit.io.container import Description
from spoofkit.io.migrations import parse_note_sentences


@dataclass
class ArchiveNotes:
    """Counts of utterances. They add when archives are merged.

    Attributes
    ----------
    resampled_counts : Counter
        By the native and the target sample rate in Hz.
    no_endpoints_count : int
        Utterances in which endpoint detection found no speech, so that all frames were kept.
    """

    resampled_counts: Counter[tuple[int, int]] = field(default_factory=Counter)
    no_endpoints_count: int = 0

    def __add__(self, other: Self) -> Self:
        """Return the notes of the union of two disjoint sets of utterances."""
        no_endpoints_count = self.no_endpoints_count + other.no_endpoints_count
        return type(self)(self.resampled_counts + other.resampled_counts, no_endpoints_count)

    def __or__(self, other: Self) -> Self:
        """Return the notes of two streams of the same utterances."""
        no_endpoints_count = max(self.no_endpoints_count, other.no_endpoints_count)
        return type(self)(self.resampled_counts | other.resampled_counts, no_endpoints_count)

    def format_sentences(self) -> list[str]:
        """Return the notes as text."""
        sentences = [
            f"{format_count(count, 'utterance')} resampled from {native_rate} to {rate} Hz"
            for (native_rate, rate), count in sorted(self.resampled_counts.items())
        ]
        if self.no_endpoints_count:
            sentences.append(f"no endpoints in {format_count(self.no_endpoints_count, 'utterance')}, kept whole")
        return sentences

    def to_dict(self) -> Description:
        """Return the entries of the archive's description: `notes` for people and, if any, `note_counts`."""
        sentences = self.format_sentences()
        if not sentences:
            return {"notes": []}
        resampled = [[*rates, count] for rates, count in sorted(self.resampled_counts.items())]
        return {"notes": sentences, "note_counts": {"resampled": resampled, "no_endpoints": self.no_endpoints_count}}

    @classmethod
    def from_dict(cls, description: Description) -> Self:
        """Invert `to_dict`."""
        counts = description.get("note_counts") or parse_note_sentences(description.get("notes", ()))
        resampled_counts = Counter({(native_rate, rate): count for native_rate, rate, count in counts["resampled"]})
        return cls(resampled_counts, counts["no_endpoints"])
