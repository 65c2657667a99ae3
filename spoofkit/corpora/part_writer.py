"""Writing the parts of a corpus or of a split, without leaving stale parts of an earlier run.

Each part has a hidden record of the parts that were written with it, and of their source.
"""

import json
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from spoofkit.corpora.base import SINGLE_PART
from spoofkit.errors import format_truncated_list
from spoofkit.io.atomic import StrPath, create_directory, remove_directory
from spoofkit.io.datadir import DataDir, is_data_directory, write_data_dir
from spoofkit.runtime.outputs import DIRECTORY, open_output

log = logging.getLogger(__name__)

_RECORD_NAME = ".parts"
_STANDARD_PART_NAMES = ("train", "dev", "test", "eval")


@dataclass(frozen=True)
class PartSummary:
    """The path and size of a data directory that was written."""

    path: Path
    utterance_count: int
    speaker_count: int


@dataclass(frozen=True)
class _PartRecord:
    part_names: tuple[str, ...]
    source_path: str  # relative to the parent of the parts

    def format_json(self) -> str:
        return json.dumps({"parts": self.part_names, "source": self.source_path}) + "\n"


def write_parts(
    parts: Mapping[str, DataDir], source_path: StrPath, output_directory: Path, input_paths: Sequence[StrPath | None]
) -> list[PartSummary]:
    """Write `parts`, and remove the remaining parts of each earlier run that they partly replace.

    Parameters
    ----------
    parts : mapping of str to DataDir
        The data directories, by their names in `output_directory`.
    source_path : path-like
        The corpus or data directory that the parts come from.
    output_directory : Path
        The parent of the parts.
    input_paths : sequence of path-like
        Further files that were read, which no part may replace.
    """
    relative_source_path = os.path.relpath(os.path.realpath(source_path), os.path.realpath(output_directory))
    record = _PartRecord(tuple(parts), relative_source_path)
    has_named_parts = SINGLE_PART not in parts
    old_records = _read_records(output_directory) if has_named_parts else {}
    stale_names = _find_stale_parts(old_records, record)
    stale_paths = [output_directory / name for name in stale_names]
    with ExitStack() as outputs:
        for path in [*(output_directory / name for name in parts), *stale_paths]:
            outputs.enter_context(open_output(path, DIRECTORY, [source_path, *input_paths]))
        with ExitStack() as staged_parts:  # No part is replaced until all have been written.
            for name, data in parts.items():
                staging_directory = staged_parts.enter_context(create_directory(output_directory / name))
                write_data_dir(staging_directory, data)
                if has_named_parts:
                    (staging_directory / _RECORD_NAME).write_text(record.format_json(), encoding="utf-8")
        for path in stale_paths:
            remove_directory(path)
            log.info("%s: removed, since it belongs to the parts that were replaced", path)
    _warn_about_other_parts(output_directory, old_records, record, stale_names)
    return [
        PartSummary(output_directory / name, len(data.utterances), len(set(data.list_speakers())))
        for name, data in parts.items()
    ]


def _read_records(output_directory: Path) -> dict[str, _PartRecord | None]:
    """Return the record of each data directory in `output_directory`, or None for one that is not a recorded part."""
    paths = sorted(output_directory.iterdir()) if output_directory.is_dir() else []
    return {path.name: _read_record(path) for path in paths if is_data_directory(path)}


def _read_record(part_directory: Path) -> _PartRecord | None:
    try:
        content = json.loads((part_directory / _RECORD_NAME).read_bytes())
        record = _PartRecord(tuple(content["parts"]), content["source"])
    except OSError, ValueError, LookupError, TypeError:
        return None
    is_users_copy = part_directory.name not in record.part_names or part_directory.is_symlink()
    return None if is_users_copy else record


def _find_stale_parts(old_records: Mapping[str, _PartRecord | None], record: _PartRecord) -> list[str]:
    # Dividing one part of an earlier run further does not supersede that run.
    superseded_records = {old_records.get(name) for name in record.part_names}
    superseded_records -= {None, old_records.get(record.source_path)}
    return [
        name
        for name, old_record in old_records.items()
        if old_record in superseded_records and name not in record.part_names
    ]


def _warn_about_other_parts(
    output_directory: Path,
    old_records: Mapping[str, _PartRecord | None],
    record: _PartRecord,
    removed_names: Collection[str],
) -> None:
    """Name the directories that look like parts of this run but are not, and cannot safely be removed."""
    other_names = []
    for name, old_record in old_records.items():
        if name in (*record.part_names, *removed_names, record.source_path):
            continue
        if old_record:
            is_confusable = old_record.source_path == record.source_path
        else:
            is_confusable = name in _STANDARD_PART_NAMES and not old_records.keys().isdisjoint(record.part_names)
        if is_confusable:
            other_names.append(name)
    if other_names:
        log.warning(
            "%s: also holds %s from an earlier run, which may overlap the new parts; do not use them together",
            output_directory,
            format_truncated_list(other_names),
        )
