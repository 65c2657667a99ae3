"""The physical access (PA) part of ASVspoof 2019."""

from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.asvspoof2019_la import DOWNLOAD_URL, NO_ATTACK, PART_NAMES
from spoofkit.corpora.base import Corpus
from spoofkit.corpora.corpus_files import (
    SourceTree,
    attach_list,
    convert_protocol,
    index_audio_files,
    report_unlisted_audio,
)
from spoofkit.io.datadir import DataDir
from spoofkit.io.trials import read_key

_REMEDY = f"get PA.zip from {DOWNLOAD_URL} and unpack it"
# Each letter of an environment id such as `bca`, and of an attack id such as `AB`, is the category of one factor.
_FACTORS_BY_COLUMN = {
    "environment": ("room_size", "reverberation", "asv_distance"),
    "attack": ("attacker_distance", "replay_device"),
}


class Asvspoof2019Pa(Corpus):
    """The unpacked PA.zip, with its countermeasure protocols and the organisers' speaker verification scores."""

    name = "asvspoof2019_pa"
    summary = "SRC is the PA directory or its parent. Writes DIR/{train,dev,eval}."
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        tree = SourceTree(root_path, _REMEDY)
        parts = {}
        for part_name in PART_NAMES:
            suffix = "trn" if part_name == "train" else "trl"
            key = read_key(tree.require_file(f"ASVspoof2019.PA.cm.{part_name}.{suffix}.txt"))
            audio_paths = index_audio_files(*tree.list_directories(f"ASVspoof2019_PA_{part_name}/flac"))
            data = convert_protocol(key, audio_paths, _REMEDY)
            parts[part_name] = data
            _add_factor_tables(data)
            attach_list(data, "asv_scores", tree.find_file(f"ASVspoof2019.PA.asv.{part_name}.gi.trl.scores.txt"))
            report_unlisted_audio(root_path, audio_paths.values(), [data])
        return parts


def _add_factor_tables(data: DataDir) -> None:
    for column_name, factor_names in _FACTORS_BY_COLUMN.items():
        for index, factor_name in enumerate(factor_names if column_name in data.columns else ()):
            data.columns[factor_name] = {
                utterance_id: letters[index] if len(letters) == len(factor_names) else NO_ATTACK
                for utterance_id, letters in data.columns[column_name].items()
            }
