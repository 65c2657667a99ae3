"""The logical access (LA) part of ASVspoof 2019."""

import logging
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus, CorpusOption
from spoofkit.corpora.corpus_files import attach_list, index_audio_files
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.mappings import find_list_file
from spoofkit.io.speaker_lists import read_speaker_utterances
from spoofkit.io.trials import read_key
from spoofkit.labels import POSITIVE

log = logging.getLogger(__name__)

DOWNLOAD_URL = "https://datashare.ed.ac.uk/handle/10283/3336"
PART_NAMES = ("train", "dev", "eval")
CM_PROTOCOL_DIRECTORY = "ASVspoof2019_LA_cm_protocols"
ASV_PROTOCOL_DIRECTORY = "ASVspoof2019_LA_asv_protocols"
ASV_TRIAL_LIST = "gi.trl"
ASV_ENROLMENT_LISTS = ("female.trn", "male.trn")
NO_ATTACK = "-"
# The text-to-speech attacks, as Ma, Zhang and Sun classify them; the others are voice conversion.
_ATTACK_GROUPS = {"tts": [f"A{number:02}" for number in (*range(1, 5), *range(7, 17))]}


class Asvspoof2019La(Corpus):
    """The unpacked LA.zip, with its countermeasure (CM) and speaker verification (ASV) protocols."""

    name = "asvspoof2019_la"
    summary = (
        "SRC is the LA directory or its parent. Writes DIR/{train,dev,eval}, and for verification their `trials`, "
        "DIR/{dev,eval}.enrol and DIR/train.bonafide."
    )
    options = (CorpusOption("--attacks", "a,b", "Keep only these attacks; `tts` stands for A01-A04 and A07-A16."),)

    @override
    def find_root(self, source_path: Path) -> Path:
        remedy = f"get LA.zip from {DOWNLOAD_URL} and unpack it"
        if not source_path.is_dir():
            raise DataError(f"{source_path}: is not a directory; {remedy}")
        for prefix in ("", "LA/", "*/", "*/LA/"):
            matches = sorted(source_path.glob(prefix + CM_PROTOCOL_DIRECTORY))
            root_paths = [path.parent for path in matches if "__MACOSX" not in path.parts]
            if len(root_paths) > 1:
                copies = format_truncated_list(root_paths)
                raise DataError(f"{source_path}: holds several copies of the corpus ({copies}); give one as SRC")
            if root_paths:
                return root_paths[0]
        raise DataError(f"{source_path}: holds no {CM_PROTOCOL_DIRECTORY} directory; {remedy}")

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        audio_paths = {
            part_name: index_audio_files(get_audio_directory(root_path, part_name)) for part_name in PART_NAMES
        }
        parts = {part_name: _read_part(root_path, part_name, audio_paths[part_name]) for part_name in PART_NAMES}
        attack_names = [name.strip() for name in option_values.get("--attacks", "").split(",") if name.strip()]
        if attack_names:
            _select_attacks(parts, attack_names)
        for part_name, data in parts.items():
            _check_audio_exists(data, get_audio_directory(root_path, part_name))

        train = parts["train"]
        bonafide = [utterance for utterance in train.utterances if train.columns["label"][utterance.id] == "bonafide"]
        parts["train.bonafide"] = DataDir(bonafide, train.columns, train.lists)
        training_attacks = {train.columns["attack"][utterance.id] for utterance in train.utterances}
        for part_name in ("dev", "eval"):
            data = parts[part_name]
            data.columns["exposure"] = {
                utterance_id: _classify_exposure(attack, training_attacks)
                for utterance_id, attack in data.columns["attack"].items()
            }
            enrolment = _read_enrolment(root_path, part_name, audio_paths[part_name])
            if enrolment:
                parts[f"{part_name}.enrol"] = enrolment
                data.texts["trials"] = _format_trials(root_path, part_name, data)
        return parts


def get_audio_directory(root_path: Path, part_name: str) -> Path:
    """Return the directory below `root_path` that holds the audio of `part_name`."""
    return root_path / f"ASVspoof2019_LA_{part_name}" / "flac"


def find_cm_protocol(root_path: Path, part_name: str) -> str:
    """Return the path of the countermeasure protocol of `part_name`."""
    suffix = "trn" if part_name == "train" else "trl"
    return find_list_file(root_path / CM_PROTOCOL_DIRECTORY, f"ASVspoof2019.LA.cm.{part_name}.{suffix}.txt")


def find_asv_list(root_path: Path, part_name: str, list_name: str) -> str:
    """Return the path of `ASV_TRIAL_LIST` or of one of `ASV_ENROLMENT_LISTS` for `part_name`."""
    return find_list_file(root_path / ASV_PROTOCOL_DIRECTORY, f"ASVspoof2019.LA.asv.{part_name}.{list_name}.txt")


def _read_part(root_path: Path, part_name: str, audio_paths: Mapping[str, str]) -> DataDir:
    """Read a countermeasure protocol. An utterance without audio gets an empty source."""
    protocol_path = find_cm_protocol(root_path, part_name)
    key = read_key(protocol_path)
    assert key.classes is not None  # A key always has labels.
    utterance_ids = key.get_column("utt").list_texts()
    has_attacks = "attack" in key.columns
    values_by_column = {
        "spk": key.get_column("speaker").list_texts(),
        "label": ["bonafide" if class_index == POSITIVE else "spoof" for class_index in key.classes.tolist()],
        "attack": key.get_column("attack").list_texts() if has_attacks else [NO_ATTACK] * len(utterance_ids),
    }
    data = DataDir(
        [Utterance(utterance_id, audio_paths.get(utterance_id, "")) for utterance_id in sorted(utterance_ids)],
        {name: dict(zip(utterance_ids, values, strict=True)) for name, values in values_by_column.items()},
        [protocol_path],
    )
    scores_name = f"ASVspoof2019.LA.asv.{part_name}.{ASV_TRIAL_LIST}.scores.txt"
    scores_path = find_list_file(root_path / "ASVspoof2019_LA_asv_scores", scores_name)
    attach_list(data, "asv_scores", scores_path if os.path.exists(scores_path) else None)
    return data


def _check_audio_exists(data: DataDir, audio_directory: Path) -> None:
    missing_ids = [utterance.id for utterance in data.utterances if not utterance.source]
    if missing_ids:
        raise DataError(
            f"{audio_directory}: lacks {format_count(len(missing_ids), 'file')} of {data.lists[0]}: "
            f"{format_truncated_list(missing_ids)}; unpack LA.zip again"
        )


def _select_attacks(parts: Mapping[str, DataDir], attack_names: Collection[str]) -> None:
    """Remove from `parts` the spoofed utterances of attacks that `attack_names` does not name."""
    corpus_attacks = {attack for data in parts.values() for attack in data.columns["attack"].values()} - {NO_ATTACK}
    selected_attacks: set[str] = set()
    for name in attack_names:
        members = _ATTACK_GROUPS.get(name.lower(), [name])
        matches = {attack for attack in corpus_attacks if attack.lower() in map(str.lower, members)}
        if not matches:
            available = ", ".join(sorted(corpus_attacks))
            raise DataError(f"--attacks: the corpus has no {', '.join(members)}; it has {available}")
        selected_attacks |= matches
    for part_name, data in parts.items():
        attacks = data.columns["attack"]
        labels = data.columns["label"]
        if selected_attacks.isdisjoint(attacks.values()):
            log.info("%s has none of the selected attacks, so it keeps all of its attacks", part_name)
            continue
        data.utterances = [
            utterance
            for utterance in data.utterances
            if labels[utterance.id] == "bonafide" or attacks[utterance.id] in selected_attacks
        ]


def _classify_exposure(attack: str, training_attacks: Collection[str]) -> str:
    if attack == NO_ATTACK:
        return NO_ATTACK
    return "seen" if attack in training_attacks else "unseen"


def _read_enrolment(root_path: Path, part_name: str, audio_paths: Mapping[str, str]) -> DataDir | None:
    """Return the enrolment speech, which no countermeasure protocol lists, or None if the ASV files are incomplete."""
    list_paths = [find_asv_list(root_path, part_name, list_name) for list_name in ASV_ENROLMENT_LISTS]
    if not all(map(os.path.exists, [find_asv_list(root_path, part_name, ASV_TRIAL_LIST), *list_paths])):
        return None
    speaker_ids: dict[str, str] = {}
    for list_path in list_paths:
        for speaker_id, utterance_ids in read_speaker_utterances(list_path, audio_paths).items():
            speaker_ids |= dict.fromkeys(utterance_ids, speaker_id)
    missing_ids = sorted(speaker_ids.keys() - audio_paths.keys())
    if missing_ids:
        examples = format_truncated_list(missing_ids)
        log.warning("%s lacks the enrolment files %s, so it has no verification trials", part_name, examples)
        return None
    utterances = [Utterance(utterance_id, audio_paths[utterance_id]) for utterance_id in sorted(speaker_ids)]
    return DataDir(utterances, {"spk": speaker_ids}, list_paths)


def _format_trials(root_path: Path, part_name: str, data: DataDir) -> str:
    """Return the ASV trial list, without the utterances that `--attacks` removed from `data`."""
    key = read_key(find_asv_list(root_path, part_name, ASV_TRIAL_LIST))
    removed_ids = data.columns["label"].keys() - set(data.list_ids())
    rows = zip(*(key.get_column(name).list_texts() for name in ("speaker", "utt", "attack", "label")), strict=True)
    return "".join(
        f"{speaker_id} {utterance_id} {attack} {label}\n"
        for speaker_id, utterance_id, attack, label in rows
        if utterance_id not in removed_ids
    )
