"""Leave-one-out verification lists: each utterance is tested against models that are enrolled without it.

The model `SPEAKER/N` is enrolled on all utterances of SPEAKER except the one at index N.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class HeldOutUtterance(NamedTuple):
    """A test utterance, with the index of the enrolment utterance that it equals or was derived from."""

    utterance_id: str
    speaker_id: str
    fold_index: int


def format_enrolment_list(utterances_by_speaker: Mapping[str, Sequence[str]], separator: str = " ") -> str:
    """Return a `model utt utt ...` line for each utterance in `utterances_by_speaker`, joined by `separator`."""
    lines = []
    for speaker_id, utterance_ids in utterances_by_speaker.items():
        for fold_index in range(len(utterance_ids)):
            enrolment_ids = [*utterance_ids[:fold_index], *utterance_ids[fold_index + 1 :]]
            lines.append(separator.join([f"{speaker_id}/{fold_index}", *enrolment_ids]) + "\n")
    return "".join(lines)


def format_trial_list(
    utterances_by_speaker: Mapping[str, Sequence[str]], tests: Iterable[HeldOutUtterance], separator: str = " "
) -> str:
    """Return `model utt label` lines that pair each of `tests` with one model of every speaker.

    The model is the one with the test's fold index, modulo the speaker's utterance count in `utterances_by_speaker`.
    """
    lines = []
    for test in tests:
        for speaker_id, utterance_ids in utterances_by_speaker.items():
            model_id = f"{speaker_id}/{test.fold_index % len(utterance_ids)}"
            label = "target" if speaker_id == test.speaker_id else "nontarget"
            lines.append(separator.join((model_id, test.utterance_id, label)) + "\n")
    return "".join(lines)
