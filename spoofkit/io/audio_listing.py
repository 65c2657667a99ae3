"""Finding the recordings below a directory, and deriving their utterance ids."""

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.directory_contents import CONTENTS_FILE_NAME
from spoofkit.io.file_types import has_audio_extension, is_audio_file

# AppleDouble and Finder files, and the records and temporary outputs of spoofkit, never hold a user's recording.
_METADATA_NAME = re.compile(r"\._.*|\.DS_Store|\.spoofkit.*|\..+\.(partial-.+|resume)")
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,4}")
_INVALID_ID_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # Surrogates stand for bytes that are not UTF-8.
_MAX_EXAMPLES = 3


@dataclass
class AudioListing:
    """The contents of a directory tree. Names are relative to its root, with `/` as the separator.

    Attributes
    ----------
    audio_paths : dict of str to str
        The path of each recording, by name.
    non_audio_names, hidden_names, output_names : list of str
        What was skipped: other files, hidden files and directories, and data directories that spoofkit wrote.
    """

    audio_paths: dict[str, str] = field(default_factory=dict)
    non_audio_names: list[str] = field(default_factory=list)
    hidden_names: list[str] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)

    def format_skipped(self) -> str:
        """Return the count and first names of each type of skipped entry, or an empty string if there is none."""
        names_by_noun = {
            "non-audio file": self.non_audio_names,
            "hidden path": self.hidden_names,
            "spoofkit output": self.output_names,
        }
        return ", ".join(
            f"{format_count(len(names), noun)} ({format_truncated_list(sorted(names)[:_MAX_EXAMPLES], len(names))})"
            for noun, names in names_by_noun.items()
            if names
        )


def is_written_by_spoofkit(directory: StrPath) -> bool:
    """Return whether `directory` is a data directory that a spoofkit command wrote."""
    return all(os.path.exists(os.path.join(directory, name)) for name in (CONTENTS_FILE_NAME, "wav.scp"))


def list_subdirectories(directory: Path) -> list[Path]:
    """Return the subdirectories of `directory`, sorted, except hidden ones and outputs of spoofkit."""
    paths = (path for path in sorted(directory.iterdir()) if not path.name.startswith("."))
    return [path for path in paths if path.is_dir() and not is_written_by_spoofkit(path)]


def list_audio_files(root_directory: StrPath) -> AudioListing:
    """List the tree below `root_directory`. Symbolic links are followed, except to a directory that contains them."""
    listing = AudioListing()
    _scan_directory(os.fspath(root_directory), "", (os.path.realpath(root_directory),), listing)
    return listing


def _scan_directory(directory: str, name_prefix: str, ancestor_paths: tuple[str, ...], listing: AudioListing) -> None:
    with os.scandir(directory) as iterator:
        entries = list(iterator)
    for entry in entries:
        name = name_prefix + entry.name
        if entry.name.startswith("."):
            if not _METADATA_NAME.fullmatch(entry.name):
                listing.hidden_names.append(name)
        elif not entry.is_dir():
            if has_audio_extension(entry.name) or is_audio_file(entry.path):
                listing.audio_paths[name] = entry.path
            else:
                listing.non_audio_names.append(name)
        elif is_written_by_spoofkit(entry.path):
            listing.output_names.append(name)
        else:
            real_path = os.path.realpath(entry.path)
            is_cycle = any(f"{path}{os.sep}".startswith(real_path + os.sep) for path in ancestor_paths)
            if not is_cycle:
                _scan_directory(entry.path, f"{name}/", (*ancestor_paths, real_path), listing)


def derive_utterance_ids(names: Collection[str]) -> dict[str, str]:
    """Return a distinct id for each relative file name in `names`.

    The id is the name without its extension. Files that would then share an id, such as `a.wav` and `a.flac`, keep
    their extensions.
    """
    for name in names:
        if _INVALID_ID_CHARACTER.search(name):
            raise DataError(f"{name!r}: the name holds a control character or is not UTF-8; rename the file")
    utterance_ids = {name: _strip_extension(name).strip() for name in names}
    while len(set(utterance_ids.values())) < len(utterance_ids):
        id_counts = Counter(utterance_ids.values())
        colliding_names = sorted(name for name, utterance_id in utterance_ids.items() if id_counts[utterance_id] > 1)
        if all(utterance_ids[name] == name.strip() for name in colliding_names):
            examples = format_truncated_list(list(map(repr, colliding_names)))
            raise DataError(f"{examples}: the names differ only in leading or trailing spaces; rename the files")
        utterance_ids |= {name: name.strip() for name in colliding_names}
    return utterance_ids


def _strip_extension(name: str) -> str:
    """Return `name` without its extension. The dot in a name such as `2024.01.05` starts none."""
    stem, suffix = os.path.splitext(name)
    return stem if _EXTENSION.fullmatch(suffix) or has_audio_extension(name) else name
