"""TIMIT: TRAIN supplies the background speakers, and TEST the speakers who are enrolled and tested."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus
from spoofkit.corpora.leave_one_out import HeldOutUtterance, format_enrolment_list, format_trial_list
from spoofkit.corpora.speaker_names import find_shared_speakers
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.audio_listing import list_audio_files, list_subdirectories
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.speaker_lists import group_pairs

DOWNLOAD_URL = "https://catalog.ldc.upenn.edu/LDC93S1"
_PART_NAMES = ("train", "test")
_SENTENCE_FILE_NAME = re.compile(r"(S[AIX]\d+)(?:\.WAV|\.SPH|\.FLAC)+")
_MAX_SEARCH_DEPTH = 5


class Timit(Corpus):
    """TIMIT in any letter case, as on the CD or in the LDC's download. An utterance id is SPEAKER_SENTENCE."""

    name = "timit"
    summary = "SRC contains TRAIN and TEST. Writes DIR/train, and DIR/test with the lists `enrol` and `trials`."

    @override
    def find_root(self, source_path: Path) -> Path:
        if not source_path.is_dir():
            raise DataError(f"{source_path}: is not a directory; TIMIT is at {DOWNLOAD_URL}")
        directories = [source_path]
        for _ in range(_MAX_SEARCH_DEPTH):
            children = {directory: _index_subdirectories(directory) for directory in directories}
            root_paths = [directory for directory in directories if children[directory].keys() >= set(_PART_NAMES)]
            if len(root_paths) > 1:
                copies = format_truncated_list(root_paths)
                raise DataError(f"{source_path}: holds several copies of the corpus ({copies}); give one as SRC")
            if root_paths:
                return root_paths[0]
            directories = [path for paths in children.values() for path in paths.values()]
        raise DataError(f"{source_path}: holds no TRAIN and TEST directories; TIMIT is at {DOWNLOAD_URL}")

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        directories = _index_subdirectories(root_path)
        train = _read_part(directories["train"])
        test = _read_part(directories["test"])
        shared_speakers = find_shared_speakers(train.list_speakers(), test.list_speakers())
        if shared_speakers:
            raise DataError(
                f"{root_path}: TRAIN and TEST share the speakers {format_truncated_list(shared_speakers)}; "
                "keep each speaker in one of them"
            )
        test.texts = _format_verification_lists(test, root_path)
        return {"train": train, "test": test}


def _index_subdirectories(directory: Path) -> dict[str, Path]:
    """Return the subdirectories by lower-case name, without `__MACOSX` and the like."""
    return {path.name.lower(): path for path in list_subdirectories(directory) if not path.name.startswith("_")}


def _read_part(directory: Path) -> DataDir:
    """Read each sentence once. Some copies have `SA1.WAV.wav` beside `SA1.WAV`; the shorter name is the original."""
    audio_paths: dict[str, str] = {}
    for path in sorted(list_audio_files(directory).audio_paths.values(), key=lambda path: (len(path), path)):
        speaker_directory, file_name = os.path.split(path)
        match = _SENTENCE_FILE_NAME.fullmatch(file_name.upper())
        if match:
            audio_paths.setdefault(f"{os.path.basename(speaker_directory).upper()}_{match[1]}", path)
    if not audio_paths:
        raise DataError(f"{directory}: holds no sentences such as DR1/FCJF0/SA1.WAV; unpack the corpus again")
    utterances = [Utterance(utterance_id, path) for utterance_id, path in sorted(audio_paths.items())]
    return DataDir(utterances, {"spk": {utterance_id: utterance_id.rpartition("_")[0] for utterance_id in audio_paths}})


def _format_verification_lists(test: DataDir, root_path: Path) -> dict[str, str]:
    utterances_by_speaker = group_pairs(zip(test.list_speakers(), test.list_ids(), strict=True))
    requirement = "trials need two speakers with two sentences each"
    if len(utterances_by_speaker) == 1:
        raise DataError(f"{root_path}: TEST has only one speaker; {requirement}")
    incomplete_speakers = [speaker_id for speaker_id, ids in utterances_by_speaker.items() if len(ids) == 1]
    if incomplete_speakers:
        speakers = format_truncated_list(incomplete_speakers)
        raise DataError(f"{root_path}: TEST has only one sentence of {speakers}; {requirement}")
    tests = [
        HeldOutUtterance(utterance_id, speaker_id, fold_index)
        for speaker_id, utterance_ids in utterances_by_speaker.items()
        for fold_index, utterance_id in enumerate(utterance_ids)
    ]
    return {
        "enrol": format_enrolment_list(utterances_by_speaker),
        "trials": format_trial_list(utterances_by_speaker, tests),
    }
