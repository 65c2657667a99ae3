"""The three tracks of ASVspoof 2021: logical access (LA), deepfake (DF) and physical access (PA)."""

import logging
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import ClassVar, override

from spoofkit.corpora.base import SINGLE_PART, Corpus, CorpusOption
from spoofkit.corpora.corpus_files import (
    SourceTree,
    attach_list,
    convert_protocol,
    index_audio_files,
    locate_utterances,
    report_unlisted_audio,
)
from spoofkit.io.datadir import DataDir
from spoofkit.io.mappings import find_list_file
from spoofkit.io.text import read_blocks, read_numbered_lines
from spoofkit.io.trials import read_key

log = logging.getLogger(__name__)

_DOWNLOAD_URL = "https://www.asvspoof.org/index2021.html"
_KEY_NAME = "trial_metadata.txt"
# The stage-1 key of DF has as many columns as LA's, so the list reader gives them LA's names.
_DF_COLUMN_NAMES = {"codec": "compression", "transmission": "source"}


class _Asvspoof2021(Corpus):
    """The evaluation audio of one `track`, and its keys, which are a separate download."""

    track: ClassVar[str]
    options = (CorpusOption("--keys", "DIR", "The unpacked keys, if they are not below SRC.", is_input_path=True),)
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        audio_remedy = f"get every part of ASVspoof2021_{self.track}_eval from {_DOWNLOAD_URL} and unpack them"
        key_remedy = f"get {self.track}-keys-full.tar.gz from {_DOWNLOAD_URL} and unpack it"
        tree = SourceTree(root_path, audio_remedy)
        audio_directories = tree.list_directories(f"ASVspoof2021_{self.track}_eval*/flac")
        if not audio_directories:
            raise tree.create_missing_error(f"ASVspoof2021_{self.track}_eval/flac")
        audio_paths = index_audio_files(*audio_directories)
        key_tree = SourceTree(Path(option_values["--keys"]), key_remedy) if "--keys" in option_values else tree
        key_path = self._find_key(key_tree)
        if key_path:
            data = convert_protocol(read_key(key_path), audio_paths, audio_remedy)
            if self.track == "DF":
                data.columns = {_DF_COLUMN_NAMES.get(name, name): table for name, table in data.columns.items()}
            _attach_asv_lists(data, Path(key_path).parents[1] / "ASV")
        elif key_tree is tree:
            list_path = tree.require_file(f"ASVspoof2021.{self.track}.cm.eval.trl.txt")
            utterance_ids = dict.fromkeys(line for _, line in read_numbered_lines(list_path))
            data = DataDir(locate_utterances(utterance_ids, audio_paths, list_path, audio_remedy), lists=[list_path])
            log.warning("%s: holds no keys, so there are no labels; %s there, or give --keys", root_path, key_remedy)
        else:
            raise key_tree.create_missing_error(f"CM/{_KEY_NAME} of the {self.track} track")
        report_unlisted_audio(root_path, audio_paths.values(), [data])
        return {SINGLE_PART: data}

    def _find_key(self, tree: SourceTree) -> str | None:
        """Return the full key, `keys/TRACK/CM`, or else a stage-1 key, whose path does not name the track."""
        paths = [path for path in tree.list_files(_KEY_NAME) if Path(path).parent.name == "CM"]
        full_key_paths = [path for path in paths if Path(path).parents[1].name == self.track]
        paths = full_key_paths or [path for path in paths if f"{self.track}_E_" in _read_first_block(path)]
        if len(paths) > 1:
            raise tree.create_ambiguity_error(f"keys of the {self.track} track", paths)
        return paths[0] if paths else None


def _read_first_block(path: str) -> str:
    with closing(read_blocks(path)) as blocks:
        return next(blocks, "")


def _attach_asv_lists(data: DataDir, asv_directory: Path) -> None:
    key_path = find_list_file(asv_directory, _KEY_NAME)
    scores_path = find_list_file(asv_directory / "ASVTorch_Kaldi", "score.txt")
    if Path(key_path).is_file() and Path(scores_path).is_file():
        attach_list(data, "asv_key", key_path)
        attach_list(data, "asv_scores", scores_path)


class Asvspoof2021La(_Asvspoof2021):
    """Text-to-speech and voice conversion over telephone channels."""

    name = "asvspoof2021_la"
    summary = "SRC holds ASVspoof2021_LA_eval and the unpacked keys. Writes DIR."
    track = "LA"


class Asvspoof2021Df(_Asvspoof2021):
    """Text-to-speech and voice conversion under lossy compression."""

    name = "asvspoof2021_df"
    summary = "SRC holds the parts of ASVspoof2021_DF_eval and the unpacked keys. Writes DIR."
    track = "DF"


class Asvspoof2021Pa(_Asvspoof2021):
    """Replay in real rooms."""

    name = "asvspoof2021_pa"
    summary = "SRC holds the parts of ASVspoof2021_PA_eval and the unpacked keys. Writes DIR."
    track = "PA"
