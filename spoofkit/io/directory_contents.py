"""The contents list of an output directory, which tells spoofkit's files from those that a user added or edited."""

import filecmp
import json
import os
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.file_types import compute_sha256, has_audio_extension
from spoofkit.io.migrations import parse_legacy_contents_list

CONTENTS_FILE_NAME = ".spoofkit"
_IGNORED_FILE_NAMES = (CONTENTS_FILE_NAME, ".DS_Store", "Thumbs.db", "desktop.ini")  # file managers write these
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_AUDIO_SAMPLE_BYTES = 1 << 12


def write_contents_list(directory: Path) -> None:
    """Record the name and the state of every file below `directory`."""
    states = {name: _compute_file_state(os.path.join(directory, name)) for name in sorted(_iterate_entries(directory))}
    (directory / CONTENTS_FILE_NAME).write_text(json.dumps({"files": states}, indent=0), encoding="utf-8")


def check_replaceable(directory: Path, replacement: Path | None = None) -> None:
    """Raise `DataError` unless replacing `directory` would lose nothing that a user added or edited.

    Parameters
    ----------
    directory : Path
        The output directory, which need not exist.
    replacement : Path, optional
        The finished new directory. Files without a recorded state are checked only once it is given.
    """
    if not directory.exists():
        return
    if not directory.is_dir():
        raise DataError(f"{directory}: is a file, and this output is a directory; choose another output name")
    states = _read_contents_list(directory)
    names = sorted(_iterate_entries(directory))
    foreign_names = [name for name in names if name not in states]
    if foreign_names:
        raise DataError(
            f"{directory}: holds files that spoofkit did not write ({format_truncated_list(foreign_names)}); "
            "move them, or choose another output directory"
        )
    edited_names = [name for name in names if _is_edited(directory, name, states[name], replacement)]
    if edited_names:
        raise DataError(
            f"{directory}: holds files that were edited after spoofkit wrote them "
            f"({format_truncated_list(edited_names)}); move or delete them, or choose another output directory"
        )
    if names and replacement and replacement.exists():
        _check_same_layout(directory, states, _read_contents_list(replacement))


def _check_same_layout(directory: Path, old_names: Collection[str], new_names: Collection[str]) -> None:
    """Raise `DataError` if the files `old_names` in `directory` are another type of output than `new_names`."""
    old_layout = _describe_layout(old_names)
    new_layout = _describe_layout(new_names)
    if new_names and old_layout != new_layout:
        raise DataError(
            f"{directory}: holds {old_layout}, and this output is {new_layout}; delete it, or choose another directory"
        )
    is_transformed_audio = "utt2gain" in new_names  # merged shards have the list, but no audio of their own
    if "wav.scp" in old_names and any(map(has_audio_extension, old_names)) and not is_transformed_audio:
        raise DataError(f"{directory}: holds recordings, and this output has none; delete it, or choose another name")


def _describe_layout(names: Collection[str]) -> str:
    if "wav.scp" in names:
        return "a data directory"
    return "plots" if any(name.endswith(PLOT_SUFFIXES) for name in names) else "a corpus"


def _read_contents_list(directory: Path) -> dict[str, str | None]:
    contents_path = directory / CONTENTS_FILE_NAME
    if not contents_path.is_file():
        return {}
    text = contents_path.read_text(encoding="utf-8", errors="surrogateescape")
    try:
        return dict(json.loads(text)["files"])
    except KeyError, TypeError, ValueError:
        return parse_legacy_contents_list(text)


def _iterate_entries(directory: str | Path, prefix: str = "") -> Iterator[str]:
    """Yield the relative path of each file and symbolic link below `directory`. Links are not followed."""
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _iterate_entries(entry.path, f"{prefix}{entry.name}/")
            elif entry.name not in _IGNORED_FILE_NAMES:
                yield prefix + entry.name


def _compute_file_state(path: str) -> str:
    """Return a value that an edit changes and that copying the directory preserves."""
    if os.path.islink(path):
        return f"link:{os.readlink(path)}"
    if has_audio_extension(path):  # hashing would read the whole corpus again
        with open(path, "rb", buffering=0) as file:
            byte_count = file.seek(0, os.SEEK_END)
            file.seek(byte_count // 2)
            return f"size:{byte_count} crc32:{zlib.crc32(file.read(_AUDIO_SAMPLE_BYTES))}"
    return f"sha256:{compute_sha256(path)}"


def _is_edited(directory: Path, name: str, recorded_state: str | None, replacement: Path | None) -> bool:
    path = os.path.join(directory, name)
    if recorded_state is not None:
        return _compute_file_state(path) != recorded_state
    if os.path.islink(path):
        return True
    # The contents list is written last. Copying also renews modification times, so the bytes are compared too.
    is_newer = os.stat(path).st_mtime_ns > (directory / CONTENTS_FILE_NAME).stat().st_mtime_ns
    if not is_newer or replacement is None:
        return False
    new_path = replacement / name
    return not (new_path.is_file() and filecmp.cmp(path, new_path, shallow=False))
