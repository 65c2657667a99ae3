"""Kaldi data directories, and the other forms of an AUDIO argument."""

import logging
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError, format_count, format_truncated_list, prefix_errors
from spoofkit.io.atomic import STANDARD_STREAM, StrPath
from spoofkit.io.audio_listing import derive_utterance_ids, list_audio_files
from spoofkit.io.file_types import detect_file_type, has_audio_extension, is_audio_file, spool_standard_input
from spoofkit.io.mappings import find_list_file, format_mapping_lines, read_mapping
from spoofkit.io.pipes import is_command
from spoofkit.io.schemas import SEGMENTS_SCHEMA
from spoofkit.io.speaker_lists import group_pairs, read_speakers
from spoofkit.io.wav_scp import read_wav_scp

log = logging.getLogger(__name__)

_SEGMENT_FIELD_COUNT = 4
_END_OF_RECORDING = -1
_LIST_EXTENSIONS = (".scp", ".gz", ".txt", ".csv", ".tsv")
_AUDIO_FORMS = "a data directory, a wav.scp, a directory of audio or an audio file"


class Utterance(NamedTuple):
    """A recording, or a segment of one.

    Attributes
    ----------
    id : str
        The utterance id.
    source : str
        A path, or a shell command that ends in `|`.
    start : float
        The start in seconds.
    end : float, optional
        The end in seconds; None is the end of the recording.
    """

    id: str
    source: str
    start: float = 0.0
    end: float | None = None

    @property
    def is_pipe(self) -> bool:
        """Whether `source` is a shell command."""
        return is_command(self.source)

    @property
    def is_segment(self) -> bool:
        """Whether the utterance has a start or an end time."""
        return self.start > 0 or self.end is not None


@dataclass
class DataDir:
    """The contents of a data directory.

    Attributes
    ----------
    utterances : list of Utterance
        The utterances. `read_audio_set` sorts them by id, in byte order.
    columns : dict
        Each `utt2NAME` table under `NAME`, as a mapping from utterance id to value.
    lists : list of str
        The paths of the lists that were read.
    texts : dict of str to str
        The contents of further files to write into the directory, by file name.
    """

    utterances: list[Utterance]
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)

    def list_ids(self) -> list[str]:
        """Return the utterance ids, in order."""
        return [utterance.id for utterance in self.utterances]

    def list_speakers(self) -> list[str]:
        """Return the speaker of each utterance. As in Kaldi, an utterance without one is its own speaker."""
        speaker_ids = self.columns.get("spk", {})
        return [speaker_ids.get(utterance.id, utterance.id) for utterance in self.utterances]

    def get_source_id(self, utterance_id: str) -> str | None:
        """Return the id of the utterance that `utterance_id` is a copy of, according to utt2source.

        The id of a copy extends that of its original. Any other value, such as the name of a corpus, gives None.
        """
        source_id = self.columns.get("source", {}).get(utterance_id)
        return source_id if source_id and utterance_id.startswith(source_id) else None

    def list_files(self) -> Iterator[str]:
        """Yield the path of every list and audio file."""
        yield from self.lists
        yield from (utterance.source for utterance in self.utterances if not utterance.is_pipe)

    def check_speakers(self, directory: StrPath) -> None:
        """Raise `DataError` if the utt2spk of `directory` omits an utterance, which could then leak between sets."""
        message = self.describe_missing_rows(directory, "spk")
        if message:
            raise DataError(message)

    def describe_missing_rows(self, directory: StrPath, column_name: str) -> str | None:
        """Return an error message if `directory` has the table `column_name` and it omits utterances, or else None."""
        if column_name not in self.columns:
            return None
        column = self.columns[column_name]
        missing_ids = [utterance.id for utterance in self.utterances if utterance.id not in column]
        if not missing_ids:
            return None
        list_path = find_list_file(directory, f"utt2{column_name}")
        missing_count = format_count(len(missing_ids), "utterance")
        return f"{list_path}: lacks {missing_count}: {format_truncated_list(missing_ids)}; add them"


def is_data_directory(path: StrPath) -> bool:
    """Return whether `path` is a directory with a wav.scp."""
    return os.path.exists(find_list_file(path, "wav.scp"))


def read_audio_set(path: StrPath, reports_skipped: bool = True) -> DataDir:
    """Read an AUDIO argument.

    Parameters
    ----------
    path : path-like
        A data directory, a wav.scp, a directory of audio, an audio file, or `-` for a recording on standard input.
    reports_skipped : bool
        Log the entries of a directory of audio that are not taken, once per command.
    """
    path = os.fspath(path)
    if path == STANDARD_STREAM:
        path = spool_standard_input()
    if not os.path.exists(path):
        raise DataError(f"{path}: no such file or directory")
    if is_data_directory(path):
        data = _read_data_directory(path)
    elif os.path.isdir(path):
        data = _read_audio_directory(path, reports_skipped)
    elif _is_list_file(path):
        data = DataDir(_create_utterances(read_wav_scp(path)), lists=[path])
    else:
        [utterance_id] = derive_utterance_ids([os.path.basename(path)]).values()
        data = DataDir([Utterance(utterance_id, path)])
    if not data.utterances:
        raise DataError(f"{path}: holds no audio; give {_AUDIO_FORMS}")
    data.utterances.sort()
    return data


def list_column_names(directory: StrPath) -> list[str]:
    """Return the NAME of each `utt2NAME` table of `directory`. Backups such as `utt2spk.old` are ignored."""
    file_names = sorted({file_name.removesuffix(".gz") for file_name in os.listdir(directory)})
    return [file_name.removeprefix("utt2") for file_name in file_names if re.fullmatch(r"utt2\w+", file_name)]


def read_column(directory: StrPath, column_name: str) -> dict[str, str]:
    """Return the table `utt2COLUMN_NAME` of `directory`, by utterance id."""
    if column_name == "spk":
        return read_speakers(directory)
    return read_mapping(find_list_file(directory, f"utt2{column_name}"), None if column_name == "label" else "-")


def read_columns(directory: StrPath) -> dict[str, dict[str, str]]:
    """Return the `utt2NAME` tables of `directory` by NAME. They share their strings, which repeat in a large corpus."""
    return {
        name: {
            sys.intern(utterance_id): sys.intern(value) for utterance_id, value in read_column(directory, name).items()
        }
        for name in list_column_names(directory)
    }


def write_data_dir(directory: Path, data: DataDir) -> None:
    """Write the lists of `data` into the existing `directory`, in byte order and with absolute paths."""
    utterances = sorted(data.utterances)
    sources = {
        utterance.id: utterance.source if utterance.is_pipe else _make_absolute(utterance.source)
        for utterance in utterances
    }
    if any(utterance.is_segment for utterance in utterances):
        recording_ids: dict[str, str] = {}  # A recording takes the id of its first segment.
        segments = {}
        for utterance in utterances:
            recording_id = recording_ids.setdefault(sources[utterance.id], utterance.id)
            segments[utterance.id] = [recording_id, str(utterance.start), str(utterance.end or _END_OF_RECORDING)]
        _write_list(directory / "segments", segments)
        _write_list(directory / "wav.scp", {recording_id: source for source, recording_id in recording_ids.items()})
    else:
        _write_list(directory / "wav.scp", sources)

    speaker_ids = dict(zip(data.list_ids(), data.list_speakers(), strict=True))
    for column_name, column in (data.columns | {"spk": speaker_ids}).items():
        rows = {utterance_id: column[utterance_id] for utterance_id in sources if utterance_id in column}
        _write_list(directory / f"utt2{column_name}", rows)
    utterances_by_speaker = group_pairs((speaker_ids[utterance_id], utterance_id) for utterance_id in sources)
    _write_list(directory / "spk2utt", dict(sorted(utterances_by_speaker.items())))
    for file_name, text in data.texts.items():
        (directory / file_name).write_text(text, encoding="utf-8")


def _make_absolute(path: str) -> str:
    """Return `path` itself if it is already absolute and normalised, so that a large corpus's paths are not copied."""
    absolute_path = os.path.abspath(path)
    return path if absolute_path == path else absolute_path


def _write_list(path: Path, rows: Mapping[str, str | list[str]]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(format_mapping_lines(rows))


def _create_utterances(sources: Mapping[str, str]) -> list[Utterance]:
    return [Utterance(utterance_id, source) for utterance_id, source in sources.items()]


def _is_list_file(path: str) -> bool:
    file_type = detect_file_type(path)
    if file_type == "hdf5":
        raise DataError(f"{path}: is an archive or a model, where audio is needed; check the order of arguments")
    if has_audio_extension(path):
        return False
    return path.lower().endswith(_LIST_EXTENSIONS) or (file_type != "binary" and not is_audio_file(path))


def _read_audio_directory(directory: str, reports_skipped: bool) -> DataDir:
    listing = list_audio_files(directory)
    skipped_entries = listing.format_skipped()
    if skipped_entries and reports_skipped:
        _log_once(f"{os.path.normpath(directory)}: skipped {skipped_entries}")
    with prefix_errors(directory):
        utterance_ids = derive_utterance_ids(listing.audio_paths)
    return DataDir([Utterance(utterance_ids[name], path) for name, path in listing.audio_paths.items()])


@cache_per_command(max_size=1024)
def _log_once(message: str) -> None:
    log.info("%s", message)


def _read_data_directory(directory: str) -> DataDir:
    scp_path = find_list_file(directory, "wav.scp")
    sources = read_wav_scp(scp_path)
    segments_path = find_list_file(directory, "segments")
    utterances = (
        _read_segments(segments_path, sources) if os.path.exists(segments_path) else _create_utterances(sources)
    )
    if not sources:
        raise DataError(f"{scp_path}: is empty; add `id path` lines")
    if not utterances:
        raise DataError(f"{segments_path}: is empty; add `utt recording start end` lines, or delete it")
    columns = read_columns(directory)
    list_names = ["wav.scp", "segments", "spk2utt", *(f"utt2{column_name}" for column_name in columns)]
    return DataDir(utterances, columns, [find_list_file(directory, name) for name in list_names])


def _read_segments(segments_path: str, sources: Mapping[str, str]) -> list[Utterance]:
    rows = read_mapping(segments_path, columns=SEGMENTS_SCHEMA)
    with prefix_errors(segments_path):
        utterances = [_parse_segment(utterance_id, fields, sources) for utterance_id, fields in rows.items()]
    for utterance_id, count in Counter(utterance.id for utterance in utterances).most_common(1):
        if count > 1:
            raise DataError(f"{segments_path}: the id {utterance_id} appears twice; keep one")
    return utterances


def _parse_segment(utterance_id: str, fields: str, sources: Mapping[str, str]) -> Utterance:
    """Parse the `recording start end` of a line of `segments`. The recording id may contain spaces."""
    words = fields.split()
    if len(words) < _SEGMENT_FIELD_COUNT - 1:  # In a line with both spaces and tabs, the id extends to the first tab.
        line_words = utterance_id.split() + words
        if len(line_words) == _SEGMENT_FIELD_COUNT:
            utterance_id = line_words[0]
            fields = " ".join(line_words[1:])
    try:
        recording_id, start_text, end_text = fields.rsplit(None, 2)
        start = float(start_text.replace(",", "."))
        end = float(end_text.replace(",", "."))
    except ValueError:
        recording_id = None
    if recording_id not in sources and len(words) == _SEGMENT_FIELD_COUNT and words[0] in sources:
        raise DataError(f"{utterance_id}: has five fields; if the last is Kaldi's channel, drop it and use --channel")
    if recording_id is None:
        raise DataError(f"{utterance_id}: expected `recording start end` in seconds, found {fields[:80]!r}")
    if recording_id not in sources:
        raise DataError(f"{utterance_id}: the recording {recording_id} is not in wav.scp; add it")
    is_open_ended = end == _END_OF_RECORDING
    if not (0 <= start < math.inf and (is_open_ended or start < end < math.inf)):
        raise DataError(
            f"{utterance_id}: cannot run from {start:g} to {end:g} s; give 0 <= start < end, "
            "or an end of -1 for the end of the recording"
        )
    return Utterance(utterance_id, sources[recording_id], start, None if is_open_ended else end)
