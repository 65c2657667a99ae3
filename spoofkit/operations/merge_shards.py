"""Merging the outputs of `--shard` into what one unsharded run writes."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from spoofkit.errors import DataError
from spoofkit.io.atomic import create_directory, create_text_file
from spoofkit.io.datadir import DataDir, read_audio_set, write_data_dir
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.saved_results import read_json, write_json
from spoofkit.io.text import open_text, read_numbered_lines
from spoofkit.models.loading import load_model_of_class
from spoofkit.operations.copy_features import merge_archives
from spoofkit.runtime import outputs
from spoofkit.runtime.job import Job, JobState
from spoofkit.runtime.output_record import combine_records, read_output_record
from spoofkit.runtime.shard_manifest import MANIFEST_SUFFIX, read_shard_manifest, sort_shards, unpack_row_indices
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers

_AUDIO_DIRECTORY_NAME = "wav"

type _MergeFunction = Callable[[Sequence[str], str], None]


def merge_shards(input_paths: Sequence[str], output_path: str) -> int:
    """Merge the shards `input_paths`, given in any order, into `output_path`, and return their count.

    The side files of a shard may be among `input_paths`, as when a shell pattern matched them.

    Raises
    ------
    DataError
        If a shard is missing, repeated or stale.
    """
    side_paths = {path + suffix for path in input_paths for suffix in (MANIFEST_SUFFIX, outputs.SKIPPED_LIST_SUFFIX)}
    input_paths = [path for path in input_paths if path not in side_paths]
    if _is_shard(output_path):
        raise DataError(f"{output_path}: is itself a shard; add the output's name at the end")
    if output_path.lower().endswith((".html", ".htm")):
        raise DataError(f"{output_path}: is named like a page, and merge writes what the shards hold; rename it")
    shards = sort_shards(input_paths)
    if not shards:
        if not os.path.exists(input_paths[0]):
            raise DataError(f"{input_paths[0]}: no such file or directory; run the shard")
        raise DataError(f"{input_paths[0]}: was not written by --shard, or its .shard file is gone; run it again")

    shard_paths = [path for path, _ in shards]
    output_type, merge_function = _select_format(shard_paths[0], shards[0][1]["command"])
    read_paths = list(shard_paths)
    if output_type is outputs.TRANSFORMED_DIRECTORY:
        read_paths += [file_path for path in shard_paths for file_path in read_audio_set(path).list_files()]
    job = Job(state=JobState(skipped=_read_skipped_lists(shard_paths)))
    with outputs.open_output(output_path, output_type, read_paths, job) as output:
        merge_function(shard_paths, output.path)
        records = [record for record in map(read_output_record, shard_paths) if record is not None]
        if len(records) == len(shard_paths):  # a partial record would understate what the shards found
            output.record.update(combine_records(records))
    return len(shards)


def _is_shard(path: str) -> bool:
    try:
        return os.path.exists(path + MANIFEST_SUFFIX) or read_shard_manifest(path) is not None
    except DataError:  # `open_output` decides whether a damaged or foreign file may be replaced
        return False


def _select_format(shard_path: str, command_name: str) -> tuple[outputs.OutputType, _MergeFunction]:
    if os.path.isdir(shard_path):
        return outputs.TRANSFORMED_DIRECTORY, _merge_data_directories
    if command_name == "enroll":
        return outputs.create_model_output_type(EnrolledSpeakers.kind), _merge_speakers
    if command_name == "audit":
        return outputs.AUDIT_JSON, _merge_audits
    file_type = detect_file_type(shard_path)
    if file_type == "hdf5":
        return outputs.ARCHIVE, merge_archives
    if command_name == "score":
        return outputs.SCORES, _merge_scores
    return outputs.FINDINGS_JSON, _merge_findings


def _read_skipped_lists(shard_paths: Sequence[str]) -> dict[str, str]:
    list_paths = [os.path.normpath(path) + outputs.SKIPPED_LIST_SUFFIX for path in shard_paths]
    lines = [line for path in filter(os.path.isfile, list_paths) for _, line in read_numbered_lines(path)]
    return dict(line.split("\t", 1) for line in lines if "\t" in line)


def _merge_scores(shard_paths: Sequence[str], output_path: str) -> None:
    lines: list[str] = []
    for path in shard_paths:
        with open_text(path) as stream:
            lines += stream
    # One id with a space makes a whole file tab-separated, so the other shards must follow.
    if any("\t" in line for line in lines):
        lines = [line if "\t" in line else line.replace(" ", "\t") for line in lines]
    manifests = [read_shard_manifest(path) or {} for path in shard_paths]
    if "rows" in manifests[0]:  # restore the order of the trial list
        row_indices = np.concatenate([unpack_row_indices(manifest["rows"]) for manifest in manifests])
        lines = np.array(lines, object)[np.argsort(row_indices)].tolist()
    with create_text_file(output_path) as output_stream:
        output_stream.writelines(lines)


def _merge_findings(shard_paths: Sequence[str], output_path: str) -> None:
    findings = [finding for path in shard_paths for finding in read_json(path)]
    write_json(output_path, findings, indent=2)


def _merge_audits(shard_paths: Sequence[str], output_path: str) -> None:
    from spoofkit.operations.audit_corpus import combine_measurements

    write_json(
        output_path,
        combine_measurements([read_json(path) for path in shard_paths]),
    )


def _merge_speakers(shard_paths: Sequence[str], output_path: str) -> None:
    shards = [load_model_of_class(path, EnrolledSpeakers) for path in shard_paths]
    EnrolledSpeakers.merge_shards(shards).save(output_path)


def _merge_data_directories(shard_paths: Sequence[str], output_path: str) -> None:
    """Audio inside a shard is hard-linked into the output, so that the shards can be deleted."""
    merged = DataDir([], defaultdict(dict))
    with create_directory(output_path) as directory:
        for shard_path in shard_paths:
            shard = read_audio_set(shard_path)
            contains_audio = os.path.isdir(os.path.join(shard_path, _AUDIO_DIRECTORY_NAME))
            for utterance in shard.utterances:
                if contains_audio:
                    relative_path = os.path.join(_AUDIO_DIRECTORY_NAME, os.path.basename(utterance.source))
                    _link_file(os.path.join(shard_path, relative_path), directory / relative_path)
                    utterance = utterance._replace(source=os.path.join(os.path.abspath(output_path), relative_path))
                merged.utterances.append(utterance)
            for name, column in shard.columns.items():
                merged.columns[name] |= column
        write_data_dir(directory, merged)


def _link_file(source_path: str, target_path: Path) -> None:
    target_path.parent.mkdir(exist_ok=True)
    try:
        os.link(source_path, target_path)
    except FileExistsError:
        raise DataError(f"{source_path}: another shard has a file of the same name; rename one utterance") from None
    except OSError:  # another file system, or one without hard links
        shutil.copyfile(source_path, target_path)
