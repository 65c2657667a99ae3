"""Writing a data directory whose audio is derived from that of another."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spoofkit.arrays import Samples
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath, create_directory, report_write_errors
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance, write_data_dir
from spoofkit.io.file_types import get_file_identity
from spoofkit.runtime.fingerprints import StateScanner
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import TRANSFORMED_DIRECTORY, open_output
from spoofkit.runtime.shard_manifest import format_manifest_files
from spoofkit.transforms.audio_writer import write_audio
from spoofkit.transforms.base import Transform
from spoofkit.transforms.channel import Channel, open_channels
from spoofkit.transforms.channel_spec import ChannelSpec
from spoofkit.transforms.derived_columns import (
    Row,
    add_lineage,
    build_columns,
    get_row,
    mark_pseudo_speaker,
    update_length_columns,
)
from spoofkit.transforms.stream import Audio

_AUDIO_DIRECTORY = "wav"
_SAFE_FILE_NAME = re.compile(r"[A-Za-z0-9_][\w.+-]{0,120}", re.ASCII)
_MAX_READABLE_LENGTH = 80
_DIGEST_LENGTH = 16

type CopyGenerator = Callable[[Audio, str], Iterable[tuple[str, Audio]]]
"""Takes a source utterance's audio and id, and yields the id and audio of each copy. It must be picklable."""


def apply_transform(
    data: DataDir, transform: Transform, output_path: StrPath, job: Job, input_paths: Sequence[StrPath] = ()
) -> DataDir:
    """Write each utterance of `data` through `transform`, under the same id. See `write_derived_directory`."""
    return write_derived_directory(
        data, partial(_generate_single_copy, transform), output_path, job, transform.name, input_paths
    )


def apply_channel(data: DataDir, spec: ChannelSpec, seed: int, output_path: StrPath, job: Job) -> DataDir:
    """Write each utterance of `data` through the channel `spec`, under the same id. See `write_derived_directory`."""
    [channel], input_paths = open_channels([spec], data, seed, job)
    generate_copies = partial(_generate_single_copy, channel)
    return write_derived_directory(data, generate_copies, output_path, job, spec.format_label(), input_paths)


def _generate_single_copy(transform: Transform | Channel, audio: Audio, utterance_id: str) -> list[tuple[str, Audio]]:
    return [(utterance_id, transform(audio, utterance_id))]


def write_derived_directory(
    data: DataDir,
    generate_copies: CopyGenerator,
    output_path: StrPath,
    job: Job,
    progress_label: str,
    input_paths: Sequence[StrPath] = (),
) -> DataDir:
    """Write a data directory of copies, each of which inherits the columns of its source, and return its contents.

    The audio is written in the resume cache and moved when all is done, so an interrupted run resumes.

    Parameters
    ----------
    data : DataDir
        The source utterances.
    generate_copies : CopyGenerator
        Makes the copies of one utterance.
    output_path : path-like
        The new directory.
    job : Job
        Where and how the work runs.
    progress_label : str
        Names the work in the progress bar.
    input_paths : sequence of path-like
        Files that are read besides those of `data`, such as noise recordings.

    Raises
    ------
    DataError
        If an utterance cannot be transformed, or two copies have the same id.
    """
    with (
        open_output(output_path, TRANSFORMED_DIRECTORY, [*data.list_files(), *input_paths], job) as output,
        create_directory(output_path) as staging_path,
    ):
        sources = job.select_shard(data.utterances)
        source_rows = {source.id: get_row(data, source.id) for source in sources}
        work_path = output.resume_cache.directory
        if work_path is None or not output.resume_cache.create_directory():
            raise DataError(f"{output_path}: is a stream, and this output is a directory; name a directory")
        scanner = StateScanner()
        writer = _CopyWriter(
            generate_copies,
            work_path,
            job.audio_options,
            scanner.compute_digest([os.fspath(path) for path in input_paths]),
        )
        with report_write_errors(output_path, work_path):
            (work_path / _AUDIO_DIRECTORY).mkdir(exist_ok=True)
            is_resumable = not scanner.has_unknown_state
            results = job.map_with_arguments(
                writer.write_copies, sources, source_rows, progress_label, is_resumable, writer.are_unchanged
            )
            copies = [copy for _, source_copies in results for copy in source_copies]
        _check_files([copy.id for copy in copies], work_path)
        if not writer.are_unchanged(copies):
            raise DataError(f"{output_path}: another process is writing this output too; run one command at a time")
        (work_path / _AUDIO_DIRECTORY).rename(staging_path / _AUDIO_DIRECTORY)
        final_path = os.path.abspath(output_path)
        utterances = [Utterance(copy.id, os.path.join(final_path, _build_file_path(copy.id))) for copy in copies]
        derived = DataDir(
            utterances,
            build_columns({copy.id: copy.row for copy in copies}, data),
            texts=format_manifest_files(job.shard_manifest),
        )
        write_data_dir(staging_path, derived)
    return derived


class _CountedBlocks:
    """Reiterable blocks that remember their total length, so that it costs no pass of its own."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks = blocks
        self.sample_count: int | None = None

    def __iter__(self) -> Iterator[Samples]:
        sample_count = 0
        for block in self._blocks:
            sample_count += len(block)
            yield block
        if sample_count == 0:
            raise DataError("holds no samples")
        self.sample_count = sample_count


class _WrittenCopy(NamedTuple):
    id: str
    row: Row
    file_identity: tuple[int, ...]


@dataclass(frozen=True)
class _CopyWriter:
    """The work of a worker. `input_digest` stands for the files that `generate_copies` reads, in the resume cache."""

    generate_copies: CopyGenerator
    directory: Path
    audio_options: AudioOptions
    input_digest: str

    def write_copies(self, source: Utterance, source_row: Row) -> list[_WrittenCopy]:
        stream = AudioStream(source, None, self.audio_options)
        source_blocks = _CountedBlocks(stream)
        copies = []
        for copy_id, audio in self.generate_copies(Audio(source_blocks, stream.rate, source_row), source.id):
            path = self.directory / _build_file_path(copy_id)
            sample_count, columns = write_audio(path, audio)
            row = add_lineage({**source_row, **columns}, stream.compute_fingerprint())
            if (sample_count, audio.rate) != (source_blocks.sample_count, stream.rate):
                row = update_length_columns(row, sample_count, audio.rate)
            row = mark_pseudo_speaker(row, source_row, source.id)
            copies.append(_WrittenCopy(copy_id, row, get_file_identity(path)))
        return copies

    def are_unchanged(self, copies: Iterable[_WrittenCopy]) -> bool:
        return all(
            get_file_identity(os.path.join(self.directory, _build_file_path(copy.id))) == copy.file_identity
            for copy in copies
        )


def _check_files(copy_ids: list[str], directory: Path) -> None:
    """Check that each copy has a file of its own, and remove the files of skipped utterances and earlier runs.

    Counting files also detects ids that differ only in letter case on a case-insensitive file system.
    """
    file_paths = {f"{_AUDIO_DIRECTORY}/{name}" for name in os.listdir(directory / _AUDIO_DIRECTORY)}
    unlisted_paths = file_paths.difference(map(_build_file_path, copy_ids))
    if len(file_paths) - len(unlisted_paths) < len(copy_ids):
        repeated_id, _ = Counter(map(str.lower, copy_ids)).most_common(1)[0]
        raise DataError(f"the copy {repeated_id} would have the id of another utterance; rename one")
    for path in unlisted_paths:
        (directory / path).unlink()


def _build_file_path(utterance_id: str) -> str:
    """Return a relative path that stays inside the directory. An unsafe id is abbreviated and gets a digest."""
    file_name = utterance_id
    if not _SAFE_FILE_NAME.fullmatch(utterance_id):
        readable_part = re.sub(r"[^A-Za-z0-9+-]+", "_", utterance_id)[-_MAX_READABLE_LENGTH:]
        file_name = f"{readable_part}~{hashlib.sha256(utterance_id.encode()).hexdigest()[:_DIGEST_LENGTH]}"
    return f"{_AUDIO_DIRECTORY}/{file_name}.wav"
