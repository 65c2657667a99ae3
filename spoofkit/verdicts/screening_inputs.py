"""Listing what a screening covers: every file below a directory, and the entries of lists."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.audio_listing import derive_utterance_ids
from spoofkit.io.datadir import Utterance, is_data_directory, read_audio_set
from spoofkit.io.file_types import has_audio_extension, is_audio_file
from spoofkit.io.provenance import LINEAGE_COLUMN
from spoofkit.verdicts.check_recordings import qualify_utterance_id

_APPLE_DOUBLE_PREFIX = "._"  # macOS stores the metadata of `a.wav` in `._a.wav`
_LIST_SUFFIXES = (".scp", ".scp.gz")


class ScreenedItem(NamedTuple):
    """A file or an utterance that gets a row.

    Attributes
    ----------
    utterance : Utterance
        Its id and its source, which is an absolute path or a command.
    is_audio : bool
        False for a file that has neither the extension nor the signature of audio.
    lineage : str
        Its value in utt2lineage, if any.
    """

    utterance: Utterance
    is_audio: bool = True
    lineage: str = ""


def list_screened_items(paths: Sequence[str], is_excluded: Callable[[str], bool]) -> list[ScreenedItem]:
    """Return the items of `paths`, except the files whose path satisfies `is_excluded`.

    With several paths, an id starts with its path. A path that does not exist raises `DataError`.
    """
    distinct_paths = list(dict.fromkeys(paths))
    items = {}
    for path in distinct_paths:
        for item in _list_path(path, is_excluded):
            utterance = item.utterance
            if len(distinct_paths) > 1:
                utterance = utterance._replace(id=qualify_utterance_id(utterance, path))
            if not utterance.is_pipe:
                utterance = utterance._replace(source=os.path.abspath(utterance.source))
            items[utterance] = item._replace(utterance=utterance)
    return list(items.values())


def _list_path(path: str, is_excluded: Callable[[str], bool]) -> list[ScreenedItem]:
    if os.path.isdir(path) and not is_data_directory(path):
        file_paths = (file_path for file_path in _walk_files(path, ()) if not is_excluded(file_path))
        return _create_items({os.path.relpath(file_path, path): file_path for file_path in file_paths})
    is_file = path != STANDARD_STREAM and os.path.isfile(path)
    if is_file and is_excluded(path):
        return []
    if is_file and _is_recording(path):
        return _create_items({os.path.basename(path): path})
    try:
        data = read_audio_set(path)
    except DataError:
        if not is_file or path.endswith(_LIST_SUFFIXES):
            raise
        return _create_items({os.path.basename(path): path})  # a shell pattern also matches documents
    lineages = data.columns.get(LINEAGE_COLUMN, {})
    return [ScreenedItem(utterance, lineage=lineages.get(utterance.id, "")) for utterance in data.utterances]


def _walk_files(directory: str, ancestor_paths: tuple[str, ...]) -> Iterator[str]:
    """Yield the files below `directory`, or `directory` itself if it cannot be listed. Cyclic links are ignored."""
    real_path = os.path.realpath(directory)
    if any(os.path.commonpath((real_path, ancestor_path)) == real_path for ancestor_path in ancestor_paths):
        return
    try:
        names = sorted(os.listdir(directory))
    except OSError:
        if not ancestor_paths:
            raise
        yield directory
        return
    for name in names:
        path = os.path.join(directory, name)
        if os.path.isdir(path):
            yield from _walk_files(path, (*ancestor_paths, real_path))
        else:
            yield path


def _is_recording(path: str) -> bool:
    has_audio_name = has_audio_extension(path) and not os.path.basename(path).startswith(_APPLE_DOUBLE_PREFIX)
    return has_audio_name or is_audio_file(path)


def _create_items(paths_by_name: dict[str, str]) -> list[ScreenedItem]:
    """A recording has the id that other commands give it. If they would refuse its name, that name is the id."""
    audio_names = {name for name, path in paths_by_name.items() if _is_recording(path)}
    utterance_ids = derive_utterance_ids([name for name in audio_names if name.isprintable() and name == name.strip()])
    return [
        ScreenedItem(Utterance(utterance_ids.get(name, name), path), is_audio=name in audio_names)
        for name, path in paths_by_name.items()
    ]
