"""In-the-Wild: real and faked speech of public figures, collected from the internet."""

from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import SINGLE_PART, Corpus
from spoofkit.corpora.corpus_files import SourceTree, convert_protocol, index_audio_files, report_unlisted_audio
from spoofkit.io.datadir import DataDir
from spoofkit.io.file_types import strip_audio_extension
from spoofkit.io.trials import read_key

_REMEDY = "unpack release_in_the_wild.zip"


class InTheWild(Corpus):
    """One directory of numbered recordings, with their speakers and labels in `meta.csv`."""

    name = "in_the_wild"
    summary = "SRC is the release_in_the_wild directory or its parent. Writes DIR."
    reports_unused_audio = True

    @override
    def find_root(self, source_path: Path) -> Path:
        release_paths = SourceTree(source_path, _REMEDY).list_directories("release_in_the_wild")
        return release_paths[0] if release_paths else source_path

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        key_path = SourceTree(root_path, _REMEDY).require_file("meta.csv")
        key = read_key(key_path)
        file_names = key.get_column("utt")
        key.columns["utt"] = file_names.rename_values(list(map(strip_audio_extension, file_names.list_distinct())))
        audio_paths = index_audio_files(Path(key_path).parent)
        data = convert_protocol(key, audio_paths, _REMEDY)
        report_unlisted_audio(root_path, audio_paths.values(), [data])
        return {SINGLE_PART: data}
