"""The record of a text output: JSON in a hidden file beside it, for facts that the format has no field for."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.file_types import compute_sha256
from spoofkit.io.output_streams import is_stream

type OutputRecord = dict[str, Any]

_MAX_NAME_PREFIX_LENGTH = 200


def get_record_path(output_path: StrPath) -> Path:
    """Return the path of the record of `output_path`, which is `.NAME.record` beside the real file."""
    target_path = Path(os.path.realpath(output_path))
    return target_path.parent / f".{target_path.name[:_MAX_NAME_PREFIX_LENGTH]}.record"


def write_output_record(output_path: StrPath, record: Mapping[str, object]) -> None:
    """Attach `record` to the finished file `output_path`. An empty `record` removes that of an earlier run."""
    if is_stream(output_path) or not os.path.isfile(output_path):
        return
    if not record:
        get_record_path(output_path).unlink(missing_ok=True)
        return
    with create_text_file(get_record_path(output_path)) as stream:
        json.dump({"sha256": compute_sha256(output_path), "record": record}, stream)


def read_output_record(output_path: StrPath, allow_stale: bool = False) -> OutputRecord | None:
    """Return the record of `output_path`, or None if it has none.

    A record is stale, and counts as absent unless `allow_stale`, once the file's SHA-256 has changed.
    """
    if is_stream(output_path):
        return None
    with suppress(KeyError, OSError, TypeError, ValueError):
        content = json.loads(get_record_path(output_path).read_bytes())
        if allow_stale or content["sha256"] == compute_sha256(output_path):
            return dict(content["record"])
    return None


def find_record_of_copy(output_path: StrPath) -> OutputRecord | None:
    """Return the record that the file `output_path` had before it was renamed or copied within its directory."""
    sha256 = compute_sha256(output_path)
    for record_path in get_record_path(output_path).parent.glob(".*.record"):
        with suppress(KeyError, OSError, TypeError, ValueError):
            content = json.loads(record_path.read_bytes())
            if content["sha256"] == sha256:
                return dict(content["record"])
    return None


def combine_records(records: Iterable[Mapping[str, object]]) -> OutputRecord:
    """Return the record of the union of shards, given theirs.

    Integers add, lists concatenate, and objects are combined in the same way. Of Booleans the result is true if any
    is. Any other entry is kept if it is equal in all records that have it.
    """
    values_by_name: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items():
            values_by_name.setdefault(name, []).append(value)
    combined: OutputRecord = {}
    for name, values in values_by_name.items():
        value_types = set(map(type, values))
        if value_types == {bool}:
            combined[name] = any(values)
        elif value_types == {int}:
            combined[name] = sum(values)
        elif value_types == {list}:
            combined[name] = [item for value in values for item in value]
        elif value_types == {dict}:
            combined[name] = combine_records(values)
        elif all(value == values[0] for value in values):
            combined[name] = values[0]
    return combined
