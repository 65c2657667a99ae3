"""ASVspoof 5: track 1 is spoofing detection, and track 2 spoofing-aware speaker verification."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus
from spoofkit.corpora.corpus_files import (
    SourceTree,
    convert_protocol,
    index_audio_files,
    locate_utterances,
    report_unlisted_audio,
)
from spoofkit.io.datadir import DataDir
from spoofkit.io.speaker_lists import read_speaker_utterances
from spoofkit.io.trials import Trials, match_rows, read_key

log = logging.getLogger(__name__)

_REMEDY = "unpack ASVspoof5_protocols.tar.gz and every flac_*.tar of a set below one directory"
_AUDIO_DIRECTORY_NAMES = {"train": ("flac_T",), "dev": ("flac_D",), "eval": ("flac_E_eval", "flac_E")}
_TRIAL_COLUMNS = {"enrol": "speaker", "test": "utt", "gender": "gender", "attack": "attack", "label": "label"}


class Asvspoof5(Corpus):
    """The unpacked audio and protocols. A set whose audio is absent is omitted."""

    name = "asvspoof5"
    summary = (
        "SRC holds the protocols, and any of flac_T, flac_D and flac_E_eval. Writes DIR/{train,dev,eval}, and for "
        "track 2 their `trials`, DIR/{dev,eval}.enrol and DIR/train.bonafide."
    )
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        tree = SourceTree(root_path, _REMEDY)
        directories = {name: tree.list_directories(*patterns) for name, patterns in _AUDIO_DIRECTORY_NAMES.items()}
        if not any(directories.values()):
            raise tree.create_missing_error("flac_T, flac_D or flac_E_eval directory")
        parts: dict[str, DataDir] = {}
        for set_name, audio_directories in directories.items():
            if not audio_directories:
                log.warning(
                    "%s: holds no %s, so %s is omitted", root_path, _AUDIO_DIRECTORY_NAMES[set_name][0], set_name
                )
                continue
            audio_paths = index_audio_files(*audio_directories)
            set_parts = (
                _read_train(tree, audio_paths) if set_name == "train" else _read_test(tree, set_name, audio_paths)
            )
            report_unlisted_audio(root_path, audio_paths.values(), set_parts.values())
            parts |= set_parts
        return parts


def _read_train(tree: SourceTree, audio_paths: Mapping[str, str]) -> dict[str, DataDir]:
    data = convert_protocol(read_key(tree.require_file("ASVspoof5.train.tsv")), audio_paths, _REMEDY)
    bonafide = [utterance for utterance in data.utterances if data.columns["label"][utterance.id] == "bonafide"]
    return {"train": data, "train.bonafide": DataDir(bonafide, data.columns, data.lists)}


def _read_test(tree: SourceTree, set_name: str, audio_paths: Mapping[str, str]) -> dict[str, DataDir]:
    key = read_key(tree.require_file(f"ASVspoof5.{set_name}.track_1.tsv"))
    trials_path = tree.find_file(f"ASVspoof5.{set_name}.track_2.trial.tsv")
    trials_text = _format_trials(read_key(trials_path), key) if trials_path else ""
    data = convert_protocol(key, audio_paths, _REMEDY)
    if not trials_path:
        return {set_name: data}
    data.texts["trials"] = trials_text
    enrolment_path = tree.require_file(f"ASVspoof5.{set_name}.track_2.enroll.tsv")
    speaker_ids = {
        utterance_id: speaker_id
        for speaker_id, utterance_ids in read_speaker_utterances(enrolment_path, audio_paths).items()
        for utterance_id in utterance_ids
    }
    utterances = locate_utterances(speaker_ids, audio_paths, enrolment_path, _REMEDY)
    return {
        set_name: data,
        f"{set_name}.enrol": DataDir(utterances, {"spk": speaker_ids}, [enrolment_path, trials_path]),
    }


def _format_trials(trials: Trials, key: Trials) -> str:
    """Return the track 2 `trials` under a header, with each test utterance's codec from the track 1 `key`."""
    columns = {heading: trials.get_column(name) for heading, name in _TRIAL_COLUMNS.items()}
    key_rows = match_rows(trials, key, "track 1 entry", allow_extra_rows=True)
    columns["codec"] = key.get_column("codec").select_rows(key_rows)
    rows = zip(*(column.list_texts() for column in columns.values()), strict=True)
    return "\n".join([" ".join(columns), *map(" ".join, rows), ""])
