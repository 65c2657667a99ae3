"""The manifest that says which shard of which run an output is.

An archive or model holds it in its description, a data directory in `.shard`, and a text file in `OUTPUT.shard`.
"""

import base64
import json
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.file_types import compute_sha256, detect_file_type
from spoofkit.io.output_streams import is_stream
from spoofkit.runtime.output_formats import is_shard_manifest

type ShardManifest = dict[str, Any]
"""JSON with `index`, `count`, `command`, and `run`, which is a digest of the settings and of all shards' inputs."""

MANIFEST_SUFFIX = ".shard"


def write_shard_manifest(output_path: StrPath, manifest: ShardManifest | None) -> None:
    """Write `manifest` beside the finished text file `output_path`. None removes that of an earlier run."""
    if is_stream(output_path) or not os.path.isfile(output_path):
        return
    manifest_path = f"{output_path}{MANIFEST_SUFFIX}"
    if manifest:
        if os.path.exists(manifest_path) and not is_shard_manifest(manifest_path):
            raise DataError(f"{manifest_path}: exists and is not a shard manifest; move it, and rerun")
        with create_text_file(manifest_path) as stream:
            stream.write(_format_manifest(manifest | {"sha256": compute_sha256(output_path)}))
    elif is_shard_manifest(manifest_path):
        os.remove(manifest_path)


def format_manifest_files(manifest: ShardManifest | None) -> dict[str, str]:
    """Return the text of the file that holds `manifest` in a data directory, by file name; nothing for None."""
    return {MANIFEST_SUFFIX: _format_manifest(manifest)} if manifest else {}


def read_shard_manifest(path: str) -> ShardManifest | None:
    """Return the manifest of the output `path`, or None if it is not a shard.

    Raises
    ------
    DataError
        If the output or its manifest file has changed since they were written.
    """
    if not os.path.exists(path):
        return None
    if detect_file_type(path) == "hdf5":
        from spoofkit.io.container import Container

        with Container(path) as container:
            return container.description.get("shard")
    is_directory = os.path.isdir(path)
    manifest_path = os.path.join(path, MANIFEST_SUFFIX) if is_directory else path + MANIFEST_SUFFIX
    if not os.path.isfile(manifest_path):
        return None
    try:
        with open(manifest_path, encoding="utf-8") as stream:
            manifest: ShardManifest = dict(json.load(stream))
        is_intact = manifest.pop("check") == _compute_checksum(manifest)
        if is_intact and (is_directory or manifest["sha256"] == compute_sha256(path)):
            return manifest
    except KeyError, TypeError, ValueError:
        pass
    raise DataError(f"{path}: is stale or was edited, as it does not match {manifest_path}; run that shard again")


def sort_shards(paths: Sequence[str]) -> list[tuple[str, ShardManifest]]:
    """Return each of `paths` with its manifest, in order of shard index; an empty list if none is a shard.

    Raises
    ------
    DataError
        Unless they are all the shards of one run, each once.
    """
    manifests = list(map(read_shard_manifest, paths))
    shards = [(path, manifest) for path, manifest in zip(paths, manifests, strict=True) if manifest]
    if not shards:
        return []
    for path, manifest in zip(paths, manifests, strict=True):
        if not manifest:
            cause = "is no shard, and the others are; leave it out" if os.path.exists(path) else "is missing; run it"
            raise DataError(f"{path}: {cause}")
    _check_same_run(shards)
    _check_complete(shards)
    return sorted(shards, key=lambda shard: shard[1]["index"])


def pack_row_indices(row_indices: NDArray[np.integer], row_count: int) -> str:
    """Encode which of the `row_count` lines of a trial list a shard scored, as base64 of a compressed bit mask."""
    is_selected = np.zeros(row_count, bool)
    is_selected[row_indices] = True
    return base64.b64encode(zlib.compress(np.packbits(is_selected).tobytes(), zlib.Z_BEST_SPEED)).decode()


def unpack_row_indices(text: str) -> NDArray[np.intp]:
    """Return the sorted row indices that `pack_row_indices` encoded as `text`."""
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)))


def _check_same_run(shards: Sequence[tuple[str, ShardManifest]]) -> None:
    """Name the shards that are not of the most frequent run. On a tie, the run of the newest file counts."""
    newest_first = sorted(shards, key=lambda shard: os.path.getmtime(shard[0]), reverse=True)
    run_counts = Counter((manifest["run"], manifest["count"]) for _, manifest in newest_first)
    expected_run = max(run_counts, key=run_counts.__getitem__)
    stale_shards = [
        f"{path} (shard {manifest['index']}/{manifest['count']})"
        for path, manifest in shards
        if (manifest["run"], manifest["count"]) != expected_run
    ]
    if stale_shards:
        raise DataError(
            f"{format_truncated_list(stale_shards)}: stale, or from another run: the settings, the inputs or the shard "
            "count differ from the other shards'; rerun with the same"
        )


def _check_complete(shards: Sequence[tuple[str, ShardManifest]]) -> None:
    first_path, first_manifest = shards[0]
    shard_count = first_manifest["count"]
    path_by_index: dict[int, str] = {}
    for path, manifest in shards:
        index = manifest["index"]
        if index in path_by_index:
            raise DataError(f"{path}: repeats shard {index}/{shard_count} of {path_by_index[index]}; give each once")
        path_by_index[index] = path
    missing_shards = [f"{index}/{shard_count}" for index in range(1, shard_count + 1) if index not in path_by_index]
    if missing_shards:
        raise DataError(
            f"shard {format_truncated_list(missing_shards)} is missing beside {first_path}; "
            f"run it, and give all {shard_count}"
        )


def _format_manifest(manifest: ShardManifest) -> str:
    return json.dumps(manifest | {"check": _compute_checksum(manifest)}) + "\n"


def _compute_checksum(manifest: ShardManifest) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
