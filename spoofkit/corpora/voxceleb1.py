"""VoxCeleb1, with its original (O), extended (E) and hard (H) trial lists."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus, CorpusOption
from spoofkit.corpora.corpus_files import SourceTree, attach_list, locate_utterances
from spoofkit.io.audio_listing import list_audio_files
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.trials import read_key

_DOWNLOAD_URL = "https://mm.kaist.ac.kr/datasets/voxceleb"
_AUDIO_REMEDY = f"get vox1_dev_wav.zip and vox1_test_wav.zip from {_DOWNLOAD_URL} and unpack them"
_LIST_REMEDY = f"get the trial lists from {_DOWNLOAD_URL}, and put them there or give --keys"
_SPEAKER_ID = re.compile(r"id1\d{4}")  # The ids of VoxCeleb2, which may be unpacked beside it, start with `id0`.
_LIST_FILE_NAMES = {
    "O": "veri_test.txt",
    "O-cleaned": "veri_test2.txt",
    "E": "list_test_all.txt",
    "E-cleaned": "list_test_all2.txt",
    "H": "list_test_hard.txt",
    "H-cleaned": "list_test_hard2.txt",
}


class Voxceleb1(Corpus):
    """The trees `wav/SPEAKER/VIDEO/*.wav`. An utterance id is the path below `wav`, as in the trial lists."""

    name = "voxceleb1"
    summary = (
        "SRC holds the `wav` directories and the trial lists. Writes DIR/test, DIR/dev and DIR/all; the first has "
        "`trials.O` and `enrol.O`, and the last the same for E and H."
    )
    options = (CorpusOption("--keys", "DIR", "The trial lists, if they are not below SRC.", is_input_path=True),)
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        audio_paths = _index_speaker_trees(SourceTree(root_path, _AUDIO_REMEDY))
        list_tree = SourceTree(Path(option_values.get("--keys", root_path)), _LIST_REMEDY)
        speaker_ids = {utterance_id: utterance_id.partition("/")[0] for utterance_id in audio_paths}
        parts = {name: DataDir([], {"spk": speaker_ids}) for name in ("dev", "test", "all")}
        list_paths = {name: list_tree.find_file(file_name) for name, file_name in _LIST_FILE_NAMES.items()}
        if not (list_paths["O"] or list_paths["O-cleaned"]):
            raise list_tree.create_missing_error("veri_test.txt or veri_test2.txt, which define the test speakers")
        test_speaker_ids: set[str] = set()
        extended_lists = {}
        for list_name, list_path in list_paths.items():
            if list_path and list_name.startswith("O"):
                utterance_ids = _attach_trials(parts["test"], list_name, list_path, audio_paths)
                test_speaker_ids.update(speaker_ids[utterance_id] for utterance_id in utterance_ids)
            elif list_path:
                extended_lists[list_name] = list_path
        for utterance in map(Utterance, audio_paths, audio_paths.values(), strict=True):
            parts["test" if speaker_ids[utterance.id] in test_speaker_ids else "dev"].utterances.append(utterance)
            parts["all"].utterances.append(utterance)
        if not parts["dev"].utterances:  # Only the test archive is unpacked, which serves the O list.
            return {"test": parts["test"]}
        for list_name, list_path in extended_lists.items():
            _attach_trials(parts["all"], list_name, list_path, audio_paths)
        return parts


def _index_speaker_trees(tree: SourceTree) -> dict[str, str]:
    audio_paths = {
        f"{speaker_id}/{name}": path
        for directory in tree.list_directories("wav")
        for speaker_id in filter(_SPEAKER_ID.fullmatch, os.listdir(directory))
        for name, path in list_audio_files(directory / speaker_id).audio_paths.items()
    }
    if not audio_paths:
        raise tree.create_missing_error("audio in wav/id1NNNN/VIDEO")
    return audio_paths


def _attach_trials(data: DataDir, list_name: str, list_path: str, audio_paths: Mapping[str, str]) -> list[str]:
    """Add to `data` a trial list and its enrolment list, in which a recording is a speaker. Return the list's ids."""
    trials = read_key(list_path)
    enrolment_ids = sorted(trials.get_column("speaker").list_distinct())
    utterance_ids = sorted({*enrolment_ids, *trials.get_column("utt").list_distinct()})
    locate_utterances(utterance_ids, audio_paths, list_path, _AUDIO_REMEDY)
    attach_list(data, f"trials.{list_name}", list_path)
    data.texts[f"enrol.{list_name}"] = "".join(f"{utterance_id} {utterance_id}\n" for utterance_id in enrolment_ids)
    return utterance_ids
