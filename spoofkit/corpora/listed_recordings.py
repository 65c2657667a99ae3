"""Fetching the recordings that a list locates in public Git repositories, and writing their data directory."""

import csv
import hashlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import urlopen

from tqdm import tqdm

from spoofkit.corpora.part_writer import PartSummary, write_parts
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.text import read_numbered_lines
from spoofkit.labels import LABELS, normalise_label

DEFAULT_SERVER = "https://raw.githubusercontent.com"

_COLUMN_PATTERNS = {
    "source": r"\w[\w.-]*",
    "label": r"\S+",
    "kind": r"\S*",
    "generator": r".*",
    "use": "(?i:any|measure)",
    "repository": r"\w[\w.-]*/[\w.-]+",
    "commit": "[0-9a-fA-F]{40}",
    "path": ".+",
    "sha256": "[0-9a-fA-F]{16,64}",
}
_DIGEST_LENGTH_IN_ID = 12
_CONCURRENT_REQUESTS = 8
_TIMEOUT_SECONDS = 30
_MAX_FILE_BYTES = 1 << 30


class ListedRecording(NamedTuple):
    """A row of the list. `sha256` is the start of the file's digest, and `use` is `any` or `measure`."""

    source: str
    label: str
    kind: str
    generator: str
    use: str
    repository: str
    commit: str
    path: str
    sha256: str

    @property
    def utterance_id(self) -> str:
        """An id that depends only on the source and the content."""
        return f"{self.source}-{self.sha256[:_DIGEST_LENGTH_IN_ID].lower()}"

    def matches_content(self, content: bytes) -> bool:
        """Return whether `content` has the listed digest."""
        return hashlib.sha256(content).hexdigest().startswith(self.sha256.lower())


class FetchOptions(NamedTuple):
    """Where the files come from: the Git repositories below `clones_path` if that is given, or else `server`."""

    server: str = DEFAULT_SERVER
    clones_path: StrPath | None = None


def read_recording_list(path: StrPath) -> list[ListedRecording]:
    """Return the rows of a table whose header names the fields of `ListedRecording`, or raise `DataError`."""
    numbered_lines = [(number, line) for number, line in read_numbered_lines(path) if line.strip(" \t,;")]
    header_line = numbered_lines[0][1] if numbered_lines else ""
    reader = csv.reader((line for _, line in numbered_lines), delimiter=max("\t,;", key=header_line.count))
    header = [name.strip().lower() for name in next(reader, [])]
    missing_names = [name for name in _COLUMN_PATTERNS if name not in header]
    if missing_names:
        raise DataError(f"{path}: its header lacks the columns {', '.join(missing_names)}; separate columns by tabs")
    recordings: dict[str, ListedRecording] = {}
    for cells in reader:
        location = f"{path}:{numbered_lines[reader.line_num - 1][0]}"
        values = dict(zip(header, map(str.strip, cells), strict=False))
        for name, pattern in _COLUMN_PATTERNS.items():
            if not re.fullmatch(pattern, values.setdefault(name, "")):
                raise DataError(f"{location}: {values[name]!r} is not a valid {name}")
        if normalise_label(values["label"]) not in LABELS:
            raise DataError(f"{location}: {values['label']!r} is not a label; write real or fake")
        recording = ListedRecording(*(values[name] for name in _COLUMN_PATTERNS))
        earlier = recordings.setdefault(recording.utterance_id, recording)
        if LABELS[normalise_label(earlier.label)] != LABELS[normalise_label(recording.label)]:
            raise DataError(f"{location}: lists an earlier file again, with another label")
        if recording.use.lower() == "measure":
            recordings[recording.utterance_id] = earlier._replace(use=recording.use)
    if not recordings:
        raise DataError(f"{path}: lists no recordings")
    return list(recordings.values())


def fetch_recordings(
    list_path: StrPath, output_directory: Path, options: FetchOptions, skips_missing: bool
) -> tuple[PartSummary, list[str]]:
    """Save the listed files in `output_directory`/audio, and their data directory as `output_directory`/data.

    Files that an earlier run saved are kept. The result is the summary of the data, and the reason for each file that
    is missing.

    Raises
    ------
    DataError
        If all files are missing or, without `skips_missing`, any.
    """
    recordings = read_recording_list(list_path)
    git_directories = _index_clones(Path(options.clones_path), recordings) if options.clones_path else None
    fetch_file = partial(_fetch_file, output_directory, options.server, git_directories)
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
        reasons = list(tqdm(pool.map(fetch_file, recordings), "fetching", len(recordings), leave=False, disable=None))
    failures = [reason for reason in reasons if reason]
    if len(failures) == len(recordings) or (failures and not skips_missing):
        raise DataError(
            f"{list_path}: cannot fetch {format_count(len(failures), 'recording')} of {len(recordings):,}: "
            f"{format_truncated_list(list(dict.fromkeys(failures)))}; rerun, or leave them out with --skip-bad"
        )
    fetched = [recording for recording, reason in zip(recordings, reasons, strict=True) if not reason]
    data = _create_data(fetched, output_directory)
    return write_parts({"data": data}, list_path, output_directory, [])[0], failures


def _create_data(recordings: Sequence[ListedRecording], output_directory: Path) -> DataDir:
    columns: dict[str, dict[str, str]] = {}
    for recording in recordings:
        values = {
            "label": normalise_label(recording.label),
            "attack": "_".join(recording.generator.split()),
            "kind": recording.kind,
            "origin": recording.source,
            "repository": recording.repository,
            "use": recording.use.lower(),
        }
        for name, value in values.items():
            columns.setdefault(name, {})[recording.utterance_id] = value or "-"
    paths = (str(_get_audio_path(output_directory, recording)) for recording in recordings)
    return DataDir(sorted(map(Utterance, columns["label"], paths, strict=True)), columns)


def _get_audio_path(output_directory: Path, recording: ListedRecording) -> Path:
    return output_directory / "audio" / (recording.utterance_id + PurePosixPath(recording.path).suffix.lower())


def _fetch_file(
    output_directory: Path, server: str, git_directories: Mapping[str, Path] | None, recording: ListedRecording
) -> str | None:
    """Save the file of `recording` unless it is there, and return the reason if that fails."""
    path = _get_audio_path(output_directory, recording)
    if path.is_file() and recording.matches_content(path.read_bytes()):
        return None
    if git_directories is None:
        url = f"{server.rstrip('/')}/{recording.repository}/{recording.commit}/{quote(recording.path)}"
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read(_MAX_FILE_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            return f"{recording.repository} ({getattr(error, 'reason', error)})"
    elif recording.commit in git_directories:
        content = _run_git(git_directories[recording.commit], "blob", f"{recording.commit}:{recording.path}").stdout
    else:
        return f"{recording.repository} (no clone has the commit {recording.commit[:_DIGEST_LENGTH_IN_ID]})"
    if not recording.matches_content(content):
        return f"{recording.repository}/{recording.path} (its SHA-256 differs)"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)  # a rerun detects a partial file by its digest
    return None


def _index_clones(clones_path: Path, recordings: Sequence[ListedRecording]) -> dict[str, Path]:
    """Return a Git directory below `clones_path` for each listed commit that one of them has."""
    git_directories = []
    for directory, subdirectory_names, file_names in os.walk(clones_path):
        if "HEAD" in file_names and "objects" in subdirectory_names:
            git_directories.append(Path(directory))
            subdirectory_names.clear()
        elif ".git" in subdirectory_names:
            subdirectory_names[:] = [".git"]
    if not git_directories:
        raise DataError(f"{clones_path}: holds no Git repository")
    directories_by_commit = {}
    for commit, name in {recording.commit: recording.repository.split("/")[1] for recording in recordings}.items():
        for git_directory in sorted(git_directories, key=lambda path: name not in str(path)):
            if _run_git(git_directory, "-e", commit).returncode == 0:
                directories_by_commit[commit] = git_directory
                break
    return directories_by_commit


def _run_git(git_directory: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", "--git-dir", git_directory, "cat-file", *arguments], capture_output=True)
    except FileNotFoundError:
        raise DataError("--clones needs the program git") from None
