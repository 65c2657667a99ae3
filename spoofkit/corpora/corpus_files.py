"""Finding the directories of a downloaded corpus, and joining its protocols to its audio."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.audio_listing import is_written_by_spoofkit
from spoofkit.io.columns import Column
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.file_types import has_audio_extension
from spoofkit.io.mappings import find_list_file
from spoofkit.io.text import open_text
from spoofkit.io.tokeniser import EMPTY_CELL
from spoofkit.io.trials import Trials
from spoofkit.labels import POSITIVE

log = logging.getLogger(__name__)

_MAX_DEPTH = 5
_MAX_EXAMPLES = 3
_AUDIO_TREE_NAME = re.compile(r"flac(_[TDE](_eval)?)?|wavs?|con_wav|by_book|real|fake|vad|aac")


class SourceTree:
    """The directories below a corpus's SRC, which may be any near ancestor of the unpacked archives.

    Users unpack archives side by side, or each into a directory of its own, so files are found by name at any depth
    down to five levels. Directories with the usual names of audio trees are not searched.

    Parameters
    ----------
    source_path : Path
        The top directory.
    remedy : str
        How to get the files, for error messages.
    """

    def __init__(self, source_path: Path, remedy: str) -> None:
        if not source_path.is_dir():
            raise DataError(f"{source_path}: is not a directory; {remedy}")
        self._source_path = source_path
        self._remedy = remedy
        level = [Path(os.path.abspath(source_path))]
        directories = {level[0].resolve(): level[0]}
        for _ in range(_MAX_DEPTH):
            children = [child for parent in level for child in _list_child_directories(parent)]
            # A directory that symbolic links reach by several paths is listed once.
            new_children = [path for path in children if directories.setdefault(path.resolve(), path) is path]
            level = [path for path in new_children if not _AUDIO_TREE_NAME.fullmatch(path.name)]
        self._directories = list(directories.values())

    def list_directories(self, *patterns: str) -> list[Path]:
        """Return the directories whose paths end in one of the glob `patterns`, the shallowest first."""
        return [path for path in self._directories if any(map(path.match, patterns))]

    def list_files(self, file_name: str) -> list[str]:
        """Return the paths of the lists called `file_name`, gzipped or not, the shallowest first."""
        paths = (find_list_file(directory, file_name) for directory in self._directories)
        return list(filter(os.path.isfile, paths))

    def find_file(self, file_name: str) -> str | None:
        """Return the path of the list `file_name`, if there is one. Copies that differ are an error."""
        import filecmp

        paths = self.list_files(file_name)
        if not all(filecmp.cmp(paths[0], path, shallow=False) for path in paths[1:]):
            raise self.create_ambiguity_error(f"versions of {file_name}", paths)
        return paths[0] if paths else None

    def require_file(self, file_name: str) -> str:
        """Return the path of the list `file_name`, which must exist."""
        path = self.find_file(file_name)
        if path is None:
            raise self.create_missing_error(file_name)
        return path

    def create_missing_error(self, description: str) -> DataError:
        """Return the error for a tree that lacks what `description` names."""
        return DataError(f"{self._source_path}: holds no {description}; {self._remedy}")

    def create_ambiguity_error(self, description: str, paths: Sequence[object]) -> DataError:
        """Return the error for a tree with several `paths` where one is expected. `description` is a plural noun."""
        return DataError(
            f"{self._source_path}: holds several {description} ({format_truncated_list(paths)}); "
            "give a directory that holds one"
        )


def _list_child_directories(directory: Path) -> list[Path]:
    try:
        with os.scandir(directory) as entries:
            paths = [entry.path for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))]
    except PermissionError:  # such as `lost+found` at the top of a data disk
        return []
    return [Path(path) for path in sorted(paths) if not is_written_by_spoofkit(path)]


def index_audio_files(*directories: Path) -> dict[str, str]:
    """Return the paths of the recordings directly in `directories`, by file name without the extension.

    A FLAC file takes precedence over a converted copy.
    """
    audio_paths: dict[str, str] = {}
    for directory in directories:
        for file_name in os.listdir(directory):
            stem, _, extension = file_name.rpartition(".")
            is_flac = extension.lower() == "flac"
            if not file_name.startswith(".") and (
                is_flac or (has_audio_extension(file_name) and stem not in audio_paths)
            ):
                audio_paths[stem] = f"{directory}/{file_name}"
    return audio_paths


def locate_utterances(
    utterance_ids: Collection[str], audio_paths: Mapping[str, str], list_path: object, remedy: str
) -> list[Utterance]:
    """Return an utterance for each of the ids that `list_path` lists. An id without audio is an error with `remedy`."""
    missing_ids = [utterance_id for utterance_id in utterance_ids if utterance_id not in audio_paths]
    if missing_ids:
        raise DataError(
            f"{list_path}: the audio of {len(missing_ids):,} of its {format_count(len(utterance_ids), 'utterance')} "
            f"is missing: {format_truncated_list(missing_ids)}; {remedy}"
        )
    return [Utterance(utterance_id, audio_paths[utterance_id]) for utterance_id in utterance_ids]


def convert_protocol(key: Trials, audio_paths: Mapping[str, str], remedy: str) -> DataDir:
    """Return the utterances of a countermeasure's `key`, with a table for each of its columns that is not all `-`.

    The labels become `bonafide` and `spoof`, and the attack of bona fide speech `-`. `audio_paths` and `remedy` are as
    in `locate_utterances`.
    """
    assert key.classes is not None  # A key always has labels.
    utterance_ids = key.get_column("utt").list_texts()
    columns = {"spk" if name == "speaker" else name: column for name, column in key.columns.items() if name != "utt"}
    columns["label"] = Column.from_text(["bonafide", "spoof"]).select_rows((key.classes != POSITIVE).astype("int32"))
    if "attack" in columns:
        attacks = columns["attack"].list_distinct()
        columns["attack"] = columns["attack"].rename_values(
            [EMPTY_CELL if name == "bonafide" else name for name in attacks]
        )
    tables = {
        name: dict(zip(utterance_ids, column.list_texts(), strict=True))
        for name, column in columns.items()
        if column.list_distinct() != [EMPTY_CELL]
    }
    return DataDir(locate_utterances(utterance_ids, audio_paths, key.path, remedy), tables, [os.fspath(key.path)])


def attach_list(data: DataDir, file_name: str, list_path: str | None) -> None:
    """Make `data` write a copy of the list `list_path`, if that is not None, as `file_name`."""
    if list_path:
        with open_text(list_path) as stream:
            data.texts[file_name] = stream.read()
        data.lists.append(list_path)


def add_recording(data: DataDir, utterance_id: str, audio_path: str, **values: str | None) -> None:
    """Append an utterance to `data`, with its `values` by table name. None adds no row."""
    data.utterances.append(Utterance(utterance_id, audio_path))
    for name, value in values.items():
        if value is not None:
            data.columns.setdefault(name, {})[utterance_id] = value


def report_unlisted_audio(root_path: Path, audio_paths: Iterable[str], parts: Iterable[DataDir]) -> None:
    """Log the number of `audio_paths`, which are below `root_path`, that none of `parts` includes."""
    used_paths = {utterance.source for data in parts for utterance in data.utterances}
    unused_paths = [path for path in audio_paths if path not in used_paths]
    if unused_paths:  # The corpus may spell a path differently; normalising is too slow to do for every file.
        unused_paths = sorted(set(map(os.path.abspath, unused_paths)).difference(map(os.path.abspath, used_paths)))
    if unused_paths:
        examples = [os.path.relpath(path, root_path) for path in unused_paths[:_MAX_EXAMPLES]]
        file_count = format_count(len(unused_paths), "audio file")
        log.info(
            "%s: no part includes %s: %s", root_path, file_count, format_truncated_list(examples, len(unused_paths))
        )
