"""Describing any file that spoofkit reads or writes, for `info` and for reports."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import format_truncated_list, prefix_errors
from spoofkit.extraction.feature_spec import parse_feature_spec
from spoofkit.io.archive import KIND as ARCHIVE_KIND
from spoofkit.io.archive import Archive
from spoofkit.io.column_detection import UnknownLayoutError
from spoofkit.io.container import Container, Description
from spoofkit.io.datadir import is_data_directory, read_audio_set
from spoofkit.io.file_types import detect_file_type, has_audio_extension
from spoofkit.io.model_file import read_model
from spoofkit.io.provenance import Provenance
from spoofkit.io.saved_results import read_saved_results
from spoofkit.io.trials import read_key, read_scores
from spoofkit.neural.pretrained_weights import is_checkpoint
from spoofkit.resources import find_builtin_system

_MAX_LISTED_ARRAYS = 20
_MAX_LISTED_ARRAY_SIZE = 12
_MAX_COUNTED_VALUES = 20
_EXAMPLE_VALUE_COUNT = 3


def describe_file(path: str) -> Description:
    """Return the JSON object of `info --json` for `path`. Its `kind` determines the other entries.

    Raises
    ------
    DataError
        If `path` is unreadable, or needs a plug-in that is not loaded.
    """
    path = find_builtin_system(path) or path
    if is_checkpoint(path):
        from spoofkit.extraction.embedder import describe_embeddings

        spec = describe_embeddings(path)
        return {"kind": f"{spec.kind} checkpoint", "input": spec.to_dict()}
    file_type = detect_file_type(path)
    if file_type == "hdf5":
        return _describe_container(path)
    if file_type == "json":
        return _describe_saved_results(path)
    is_recording = has_audio_extension(path) or (file_type == "binary" and not path.endswith((".gz", ".xlsx", ".xls")))
    if os.path.isdir(path) or is_recording or path.endswith((".scp", ".scp.gz")):
        return _describe_audio_set(path)
    return _describe_trials(path)


def list_file_properties(path: str) -> list[tuple[str, str]]:
    """Return `describe_file(path)` as names and formatted values, followed by the feature settings."""
    description = describe_file(path)
    input_spec = description.pop("input", None)
    settings = parse_feature_spec(input_spec).list_settings() if input_spec else []
    return [*_flatten_entries(description), *settings]


def _describe_container(path: str) -> Description:
    with Container(path) as container:
        header = {
            "kind": container.kind,
            "format_version": container.format_version,
            "spoofkit_version": container.read_attribute("spoofkit_version"),
        }
    with prefix_errors(path):
        _check_plugins(container.kind, container.description)
    if container.kind != ARCHIVE_KIND:
        return header | _describe_model(path)
    with Archive(path) as archive:
        size = {"utterances": len(archive), "rows": archive.row_count, "width": archive.width}
        return header | size | archive.description


def _check_plugins(kind: str, description: Description) -> None:
    """Raise `DataError` if a model of `kind`, its features or one of its parts needs a plug-in that is not loaded."""
    if "plugin" in description:
        from spoofkit.models.base import MODELS

        MODELS.get_class(kind, description["plugin"])
    if "input" in description:
        parse_feature_spec(description["input"])
    for part in description.get("parts", {}).values():
        _check_plugins(part["kind"], part)


def _describe_model(path: str) -> Description:
    model = read_model(path)
    description = model.description | _describe_provenance(model.provenance)
    for part in description.get("parts", {}).values():
        part.pop("config", None)
        part["input"] = dict(parse_feature_spec(part["input"]).list_settings())
    if len(model.arrays) > _MAX_LISTED_ARRAYS:
        description["arrays"] = len(model.arrays)
    elif model.arrays:
        description["arrays"] = {name: _describe_array(array) for name, array in model.arrays.items()}
    return description


def _describe_provenance(provenance: Provenance) -> Description:
    if not (len(provenance.recordings) or len(provenance.speakers)):
        return {}
    counts = {
        "recordings": len(provenance.recordings),
        "speakers": len(provenance.speakers),
        "knows_all_recordings": provenance.has_all_recording_fingerprints,
        "knows_all_speakers": provenance.has_all_speaker_fingerprints,
    }
    return {"provenance": counts}


def _describe_array(array: NDArray[Any]) -> object:
    """Return the values of a small `array`, or else its shape."""
    if array.size > _MAX_LISTED_ARRAY_SIZE:
        return " x ".join(map(str, array.shape))
    return [text.decode() for text in array] if array.dtype.kind == "S" else array.tolist()


def _describe_saved_results(path: str) -> Description:
    kind, content = read_saved_results(path)
    if kind == "audit":
        return {"kind": kind, "sets": list(content["sets"])}
    return {"kind": kind, "systems": [result["system"] for result in content]}


def _describe_audio_set(path: str) -> Description:
    data = read_audio_set(path)
    columns = {f"utt2{name}": _format_counts(Counter(column.values())) for name, column in data.columns.items()}
    kind = "data directory" if is_data_directory(path) else "audio"
    return {"kind": kind, "utterances": len(data.utterances), **columns}


def _describe_trials(path: str) -> Description:
    try:
        kind = "scores"
        trials = read_scores(path)
    except UnknownLayoutError:
        kind = "key"
        trials = read_key(path)
    description = {"kind": kind, "trials": len(trials), "named_by": " and ".join(trials.id_names) or "nothing"}
    for name, column in trials.columns.items():
        counts = np.bincount(column.codes).tolist()
        description[name] = _format_counts(dict(zip(column.list_distinct(), counts, strict=True)))
    for name, scores in trials.scores.items():
        description[name] = f"from {scores.min():.6g} to {scores.max():.6g}"
    return description


def _format_counts(count_by_value: Mapping[str, int]) -> str:
    values = sorted(count_by_value)
    if len(values) > _MAX_COUNTED_VALUES:
        return f"{len(values):,} values: {format_truncated_list(values[:_EXAMPLE_VALUE_COUNT], len(values))}"
    return ", ".join(f"{value} ({count_by_value[value]:,})" for value in values)


def _flatten_entries(entries: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each leaf of the JSON object `entries`, named by its path, with its formatted value."""
    for name, value in entries.items():
        items = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            yield from _flatten_entries(value, f"{prefix}{name} ")
        elif items and isinstance(items[0], dict):
            yield from _flatten_entries({str(number): item for number, item in enumerate(items, 1)}, f"{prefix}{name} ")
        elif items:
            text = ", ".join(f"{item:.6g}" if isinstance(item, float) else str(item) for item in items)
            yield f"{prefix}{name}".replace("_", " "), text
