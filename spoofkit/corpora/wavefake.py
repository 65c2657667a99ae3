"""WaveFake, with its bona fide speech from LJSpeech and JSUT."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import SINGLE_PART, Corpus, CorpusOption
from spoofkit.corpora.corpus_files import SourceTree, add_recording, index_audio_files
from spoofkit.io.datadir import DataDir
from spoofkit.io.tokeniser import EMPTY_CELL

log = logging.getLogger(__name__)

_REAL_REMEDY = "unpack LJSpeech-1.1 and jsut_ver1.1, and give their parent as --real"
# Each bona fide corpus has one speaker, whom its name identifies.
_REAL_DIRECTORY_PATTERNS = {"ljspeech": "[Ll][Jj][Ss]peech*/wavs", "jsut": "basic5000/wav"}


class Wavefake(Corpus):
    """The fakes in `generated_audio/GENERATOR`, and the corpora that they were generated from."""

    name = "wavefake"
    summary = "SRC holds generated_audio, and LJSpeech and JSUT for the bona fide class. Writes DIR."
    options = (CorpusOption("--real", "DIR", "The bona fide corpora, if they are not below SRC.", is_input_path=True),)
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        tree = SourceTree(root_path, "unpack generated_audio.zip")
        real_tree = SourceTree(Path(option_values["--real"]), _REAL_REMEDY) if "--real" in option_values else tree
        data = DataDir([])
        absent_speaker_ids = []
        for speaker_id, real_pattern in _REAL_DIRECTORY_PATTERNS.items():
            fake_directories = tree.list_directories(f"generated_audio/*{speaker_id}*")
            if len({directory.name for directory in fake_directories}) < len(fake_directories):
                raise tree.create_ambiguity_error("copies of WaveFake", tree.list_directories("generated_audio"))
            # Subdirectories are not read: the one below the Common Voice prompts repeats its parent's files.
            for directory in fake_directories:
                for stem, path in index_audio_files(directory).items():
                    add_recording(
                        data, f"{directory.name}/{stem}", path, label="spoof", attack=directory.name, spk=speaker_id
                    )
            if not fake_directories:
                continue
            real_paths = index_audio_files(*real_tree.list_directories(real_pattern))
            for stem, path in real_paths.items():
                add_recording(data, f"{speaker_id}/{stem}", path, label="bonafide", attack=EMPTY_CELL, spk=speaker_id)
            if not real_paths:
                absent_speaker_ids.append(speaker_id)
        if not data.utterances:
            raise tree.create_missing_error("audio in generated_audio/GENERATOR")
        if real_tree is not tree and "bonafide" not in data.columns["label"].values():
            raise real_tree.create_missing_error("LJSpeech-1.1/wavs or basic5000/wav")
        for speaker_id in absent_speaker_ids:
            log.warning("%s: has fakes but no bona fide speech; %s", speaker_id, _REAL_REMEDY)
        return {SINGLE_PART: data}
