"""A corpus of disguised voices, in which the condition `original` is the undisguised speech."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus
from spoofkit.corpora.leave_one_out import HeldOutUtterance, format_enrolment_list, format_trial_list
from spoofkit.corpora.speaker_names import find_shared_speakers, unify_spellings
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.audio_listing import list_subdirectories
from spoofkit.io.datadir import DataDir, Utterance, read_audio_set

ORIGINAL = "original"
_LAYOUT = "{train,test}/SPEAKER/CONDITION/*.wav"
_PATH_COMPONENT_COUNT = 3
_CONDITION_WITH_SHIFT = re.compile(r"(?P<family>.*?)[ _]*(?P<semitones>[+-]\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class _Recording:
    utterance: Utterance
    speaker_id: str
    family: str  # the disguise method, restricted to characters that are safe in a file name
    semitones: float
    sentence_name: str

    @property
    def is_original(self) -> bool:
        return self.family == ORIGINAL

    @property
    def label(self) -> str:
        return ORIGINAL if self.is_original else "disguised"

    @property
    def attack(self) -> str:
        if self.is_original:
            return "-"
        return f"{self.family}{self.semitones:+g}" if self.semitones else self.family


class DisguiseCorpus(Corpus):
    """Recordings by speaker and condition. A condition such as `sox+4` names a family and a shift in semitones."""

    name = "disguise"
    summary = f"SRC contains {_LAYOUT}. Writes DIR/train, DIR/train.originals and DIR/test."

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        directories = {path.name.lower(): path for path in list_subdirectories(root_path)}
        if not directories.keys() >= {"train", "test"}:
            raise DataError(f"{root_path}: holds no train and test directories; the layout is {_LAYOUT}")
        train_recordings = _read_recordings(directories["train"])
        test_recordings = _read_recordings(directories["test"])
        train = _build_data_dir(train_recordings)
        test = _build_data_dir(test_recordings)
        shared_speakers = find_shared_speakers(train.list_speakers(), test.list_speakers())
        if shared_speakers:
            speakers = format_truncated_list([speaker_id.lower() for speaker_id in shared_speakers])
            raise DataError(f"{root_path}: train and test share the speakers {speakers}; keep each in one of them")
        if all(recording.is_original for recording in test_recordings):
            raise DataError(f"{directories['test']}: holds no disguises; create some with `spoofkit disguise`")
        test.texts = _format_keys(test_recordings) | _format_verification_lists(test_recordings)
        originals = _build_data_dir([recording for recording in train_recordings if recording.is_original])
        return {"train": train, "test": test, "train.originals": originals}


def _read_recordings(directory: Path) -> list[_Recording]:
    utterances = read_audio_set(directory).utterances
    speaker_ids = unify_spellings({utterance.id: utterance.id.partition("/")[0] for utterance in utterances})
    recordings = []
    for utterance in utterances:
        components = utterance.id.split("/", _PATH_COMPONENT_COUNT - 1)
        if len(components) < _PATH_COMPONENT_COUNT:
            raise DataError(f"{utterance.source}: is not in the directory of a condition; the layout is {_LAYOUT}")
        _, condition, sentence_name = components
        family, semitones = _parse_condition(condition)
        recordings.append(_Recording(utterance, speaker_ids[utterance.id], family, semitones, sentence_name))
    if not any(recording.is_original for recording in recordings):
        raise DataError(f"{directory}: has no `{ORIGINAL}` directory under any speaker; the layout is {_LAYOUT}")
    return recordings


def _parse_condition(condition: str) -> tuple[str, float]:
    """Return the family and the shift in semitones that a directory name gives."""
    family = condition.lower()
    semitones = 0.0
    match = _CONDITION_WITH_SHIFT.fullmatch(family)
    if match:
        family = match["family"] or "shifted"
        semitones = float(match["semitones"])
    return re.sub(r"\W+", "-", family), semitones


def _build_data_dir(recordings: Sequence[_Recording]) -> DataDir:
    columns = {
        "spk": {recording.utterance.id: recording.speaker_id for recording in recordings},
        "label": {recording.utterance.id: recording.label for recording in recordings},
        "attack": {recording.utterance.id: recording.attack for recording in recordings},
        "semitones": {recording.utterance.id: f"{recording.semitones:g}" for recording in recordings},
    }
    return DataDir([recording.utterance for recording in recordings], columns)


def _format_keys(recordings: Sequence[_Recording]) -> dict[str, str]:
    """Return the list of families, and for each a key of its disguises and all originals, with the shift as attack."""
    families = sorted({recording.family for recording in recordings} - {ORIGINAL})
    texts = {"families": "".join(f"{family}\n" for family in families)}
    for family in families:
        rows = [("utt", "label", "speaker", "semitones", "attack")]
        for recording in recordings:
            if recording.family in (ORIGINAL, family):
                semitones = f"{recording.semitones:g}"
                attack = f"{recording.semitones:+g}" if recording.semitones else "-"
                rows.append((recording.utterance.id, recording.label, recording.speaker_id, semitones, attack))
        texts[f"key.{family}"] = "".join("\t".join(row) + "\n" for row in rows)
    return texts


def _format_verification_lists(recordings: Sequence[_Recording]) -> dict[str, str]:
    """Return leave-one-out lists. A test's model is enrolled without the original of the same file name."""
    original_ids: dict[str, list[str]] = defaultdict(list)
    fold_indices = {}
    for recording in recordings:
        if recording.is_original:
            fold_indices[recording.speaker_id, recording.sentence_name] = len(original_ids[recording.speaker_id])
            original_ids[recording.speaker_id].append(recording.utterance.id)
    enrolment_ids = {speaker_id: ids for speaker_id, ids in original_ids.items() if len(ids) > 1}
    if len(enrolment_ids) <= 1:
        return {}
    tests_by_family = defaultdict(list)
    for recording in recordings:
        if recording.speaker_id in enrolment_ids:
            fold_index = fold_indices.get((recording.speaker_id, recording.sentence_name), 0)
            test = HeldOutUtterance(recording.utterance.id, recording.speaker_id, fold_index)
            tests_by_family[recording.family].append(test)
    texts = {"enrol": format_enrolment_list(enrolment_ids, "\t")}
    for family, tests in tests_by_family.items():
        texts[f"trials.{family}"] = format_trial_list(enrolment_ids, tests, "\t")
    return texts
