"""The Multi-Language Audio Anti-Spoofing Dataset (MLAAD), with its bona fide speech from M-AILABS."""

import logging
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import override

from spoofkit.corpora.base import SINGLE_PART, Corpus, CorpusOption
from spoofkit.corpora.corpus_files import SourceTree, add_recording, index_audio_files
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.audio_listing import list_subdirectories
from spoofkit.io.datadir import DataDir
from spoofkit.io.file_types import strip_audio_extension
from spoofkit.io.text import read_numbered_lines
from spoofkit.io.tokeniser import EMPTY_CELL

log = logging.getLogger(__name__)

_REAL_REMEDY = "unpack the languages of M-AILABS, and give their parent as --real"
_READER_DIRECTORY = re.compile(r"by_book/(?:fe)?male/([^/]+)/")  # `by_book/mix` holds books with several readers.


class Mlaad(Corpus):
    """The fakes in `fake/LANGUAGE/MODEL`, and the recordings of M-AILABS that their `meta.csv` files name."""

    name = "mlaad"
    summary = "SRC holds MLAAD's `fake` directory, and M-AILABS for the bona fide class. Writes DIR."
    options = (CorpusOption("--real", "DIR", "The bona fide corpus, if it is not below SRC.", is_input_path=True),)
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        tree = SourceTree(root_path, "download MLAAD with its directory layout")
        fake_directories = [path for path in tree.list_directories("fake") if any(path.glob("*/*/meta.csv"))]
        if not fake_directories:
            raise tree.create_missing_error("fake/LANGUAGE/MODEL/meta.csv")
        if len(fake_directories) > 1:
            raise tree.create_ambiguity_error("copies of MLAAD", fake_directories)
        data = DataDir([])
        original_names: set[str] = set()
        for language_directory in list_subdirectories(fake_directories[0]):
            for model_directory in list_subdirectories(language_directory):
                original_names |= _add_fakes(data, model_directory)
        real_tree = SourceTree(Path(option_values["--real"]), _REAL_REMEDY) if "--real" in option_values else tree
        missing_names = _add_originals(data, original_names, real_tree)
        if len(missing_names) == len(original_names):
            if real_tree is not tree:
                raise real_tree.create_missing_error("recording that MLAAD names, as LOCALE/by_book/.../wavs/NAME.wav")
            log.warning("%s: holds no M-AILABS, so there is no bona fide class; %s", root_path, _REAL_REMEDY)
        elif missing_names:
            missing_count = format_count(len(missing_names), "original")
            log.warning("M-AILABS lacks %s, which are omitted: %s", missing_count, format_truncated_list(missing_names))
        return {SINGLE_PART: data}


def _add_fakes(data: DataDir, model_directory: Path) -> set[str]:
    """Add the recordings of `model_directory` to `data`, and return the paths of their originals in M-AILABS."""
    language = model_directory.parent.name
    audio_paths = index_audio_files(model_directory)
    for stem, path in audio_paths.items():
        utterance_id = f"fake/{language}/{model_directory.name}/{stem}"
        add_recording(data, utterance_id, path, label="spoof", attack=model_directory.name, language=language)
    metadata_path = model_directory / "meta.csv"
    if not metadata_path.is_file():
        log.warning("%s: has no meta.csv, so its originals are unknown", model_directory)
        return set()
    data.lists.append(str(metadata_path))
    # Transcripts hold unbalanced quotes and line breaks. They come after the two columns that are read.
    rows = (line.split("|") for _, line in read_numbered_lines(metadata_path))
    if next(rows, [])[:2] != ["path", "original_file"]:
        raise DataError(f"{metadata_path}: does not start with `path|original_file`; download it again")
    return {row[1] for row in rows if len(row) > 1 and PurePosixPath(row[0]).stem in audio_paths}


def _add_originals(data: DataDir, original_names: Collection[str], tree: SourceTree) -> list[str]:
    """Add each `LOCALE/by_book/GENDER/READER/BOOK/wavs/NAME.wav` that `tree` holds to `data`, and return the others."""
    locale_directories = {path.parent.name: path.parent for path in tree.list_directories("by_book")}
    missing_names = []
    for name in sorted(original_names):
        locale, _, relative_path = name.partition("/")
        path = f"{locale_directories.get(locale)}/{relative_path}"
        if locale not in locale_directories or not os.path.isfile(path):
            missing_names.append(name)
            continue
        reader_match = _READER_DIRECTORY.match(relative_path)
        speaker_id = reader_match[1] if reader_match else None
        utterance_id = f"real/{strip_audio_extension(name)}"
        language = locale.partition("_")[0]
        add_recording(data, utterance_id, path, label="bonafide", attack=EMPTY_CELL, language=language, spk=speaker_id)
    return missing_names
