"""Comparing speaker ids whose letter case or Unicode form may differ."""

from collections.abc import Iterable, Mapping

from spoofkit.io.provenance import PSEUDO_SPEAKER_COLUMN, normalise_speaker


def find_shared_speakers(first_ids: Iterable[str], second_ids: Iterable[str]) -> list[str]:
    """Return the speakers that occur in both collections, sorted, each once and spelt as in `first_ids`."""
    first_spellings = {normalise_speaker(speaker_id): speaker_id for speaker_id in sorted(set(first_ids), reverse=True)}
    shared_names = first_spellings.keys() & set(map(normalise_speaker, set(second_ids)))
    return sorted(first_spellings[name] for name in shared_names)


def unify_spellings(speaker_by_utterance: Mapping[str, str]) -> dict[str, str]:
    """Return `speaker_by_utterance` with every speaker spelt as at its first occurrence."""
    first_spellings: dict[str, str] = {}
    replacements = {
        speaker_id: first_spellings.setdefault(normalise_speaker(speaker_id), speaker_id)
        for speaker_id in dict.fromkeys(speaker_by_utterance.values())
    }
    return {utterance_id: replacements[speaker_id] for utterance_id, speaker_id in speaker_by_utterance.items()}


def remove_unknown_speakers(
    speaker_by_utterance: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """Return `speaker_by_utterance` without placeholders: `-`, the utterance id, or the utt2pseudospk of `columns`."""
    pseudo_speakers = columns.get(PSEUDO_SPEAKER_COLUMN, {})
    return {
        utterance_id: speaker_id
        for utterance_id, speaker_id in speaker_by_utterance.items()
        if speaker_id not in ("-", utterance_id, pseudo_speakers.get(utterance_id))
    }
