"""PartialSpoof: utterances of ASVspoof 2019 LA in which some segments are replaced by spoofed speech."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.asvspoof2019_la import PART_NAMES
from spoofkit.corpora.base import Corpus
from spoofkit.corpora.corpus_files import SourceTree, convert_protocol, index_audio_files, report_unlisted_audio
from spoofkit.errors import prefix_errors
from spoofkit.io.datadir import DataDir
from spoofkit.io.segment_labels import SEGMENT_LABELS_FILE_NAME, format_segment_labels, read_segment_labels
from spoofkit.io.trials import read_key

log = logging.getLogger(__name__)

_REMEDY = "get the database_*.tar.gz files from https://zenodo.org/record/5766198 and unpack them"


class Partialspoof(Corpus):
    """The unpacked `database` directory. A set whose audio is absent is omitted."""

    name = "partialspoof"
    summary = "SRC is the database directory or its parent. Writes DIR/{train,dev,eval}, each with `segment_labels`."
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        tree = SourceTree(root_path, _REMEDY)
        directories = {part_name: tree.list_directories(f"{part_name}/con_wav") for part_name in PART_NAMES}
        if not any(directories.values()):
            raise tree.create_missing_error("train/con_wav, dev/con_wav or eval/con_wav")
        parts = {}
        for part_name, audio_directories in directories.items():
            if not audio_directories:
                log.warning("%s: holds no %s/con_wav, so %s is omitted", root_path, part_name, part_name)
                continue
            audio_paths = index_audio_files(*audio_directories)
            key = read_key(tree.require_file(f"PartialSpoof.LA.cm.{part_name}.trl.txt"))
            data = convert_protocol(key, audio_paths, _REMEDY)
            parts[part_name] = data
            report_unlisted_audio(root_path, audio_paths.values(), [data])
            labels_name = f"{part_name}_seglab_0.01.npy"
            labels_path = tree.find_file(labels_name)
            if labels_path:
                labels = read_segment_labels(labels_path)
                with prefix_errors(labels_path):
                    data.texts[SEGMENT_LABELS_FILE_NAME] = format_segment_labels(labels, data.list_ids())
                data.lists.append(labels_path)
            else:
                log.warning("%s: holds no %s, so %s has no segment labels", root_path, labels_name, part_name)
        return parts
