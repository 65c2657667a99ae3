"""Recognising a command's earlier output by its content. Each test accepts a truncated file of its format too."""

import os
import re
import zlib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from spoofkit.io.atomic import LIST_FILE_NAME
from spoofkit.io.directory_contents import PLOT_SUFFIXES
from spoofkit.io.migrations import is_unmarked_page

if TYPE_CHECKING:
    from spoofkit.io.container import Container

_HEAD_BYTES = 1 << 16
_TRANSFORM_ENTRY_NAMES = frozenset({"wav", "utt2lineage", "utt2gain", "segments", ".shard"})
_GZIP_SIGNATURE = b"\x1f\x8b"
_GZIP_WINDOW_BITS = zlib.MAX_WBITS | 16

# Scores are written by `repr`, so each has a decimal point or an exponent, unlike the 0 or 1 of a key.
_SCORE = rb"-?(?:\d+\.\d+(?:e[-+]?\d+)?|\d+e[-+]\d+|inf)"
_SCORE_LINE = re.compile(rb"(?:(?:\S+ ){1,2}|(?:[^\t]+\t){1,2})" + _SCORE + rb"\r?")
_ARK_START = re.compile(rb"\S+ (?:\0B[FDC][MV]| ?\[\s+-?\d)")
_SCP_START = re.compile(rb"\S+ [^\n]+:\d+\n")
_SKIPPED_LIST_START = re.compile(rb"[^\t\n]+\t|\Z")
_NPZ_START = re.compile(rb"PK\x03\x04.{26}[^\0]+\.npy", re.DOTALL)
_RESULTS_HEADER = b"system\tset\tcondition\tsubset\tmetric\tvalue\tlow\thigh\n"

_PAGE_GENERATOR = re.compile(rb'<meta name="generator" content="spoofkit (\w+)">')
_PNG_RESOLUTION_CHUNK = b"pHYs" + (7874).to_bytes(4) * 2  # 200 dpi, in pixels per metre


def read_head(path: str) -> bytes:
    """Return the start of the file `path`, decompressed if it is gzip data."""
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head.startswith(_GZIP_SIGNATURE):
        return head
    try:
        return zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(head, _HEAD_BYTES)
    except zlib.error:
        return head


def is_container(kinds: Collection[str], matches_container: Callable[[Container], bool] | None, path: str) -> bool:
    """Return whether `path` is an archive or model of one of `kinds`, and either damaged or `matches_container`."""
    from spoofkit.io.container import (
        KIND_MARKER_SEARCH_BYTES,
        Container,
        DamagedFileError,
        ForeignFileError,
        read_kind_marker,
    )

    try:
        with Container(path) as container:
            return container.kind in kinds and (matches_container is None or matches_container(container))
    except DamagedFileError:
        marked_kind = read_kind_marker(path)
        is_header_only = marked_kind is None and os.path.getsize(path) < KIND_MARKER_SEARCH_BYTES
        return is_header_only or marked_kind in kinds
    except ForeignFileError:
        return False


def is_score_file(path: str) -> bool:
    """Return whether `path` starts with lines of one or two names and a score."""
    if LIST_FILE_NAME.fullmatch(os.path.basename(path)):  # `utt2dur` has the same layout
        return False
    *complete_lines, last_line = read_head(path).partition(b"\0")[0].split(b"\n")
    return all(map(_SCORE_LINE.fullmatch, complete_lines or [last_line]))


def is_skipped_list(path: str) -> bool:
    """Return whether `path` is an empty file, or starts with an id, a tab and a reason."""
    return os.path.isfile(path) and _SKIPPED_LIST_START.match(read_head(path)) is not None


def is_shard_manifest(path: str) -> bool:
    """Return whether `path` is an empty file, or starts as a JSON object does."""
    return os.path.isfile(path) and b'{"'.startswith(read_head(path)[:2])


def is_transformed_directory(path: str) -> bool:
    """Return whether the directory `path` has one of the entries that transforms write."""
    return not _TRANSFORM_ENTRY_NAMES.isdisjoint(os.listdir(path))


def is_plot_directory(path: str) -> bool:
    """Return whether the directory `path` has a file that is named like a plot."""
    return any(name.endswith(PLOT_SUFFIXES) for name in os.listdir(path))


def is_json_with_keys(opening: bytes, keys: tuple[str, ...], path: str) -> bool:
    """Return whether `path`, without white space, starts with `opening` and has each of `keys` near its start."""
    head = b"".join(read_head(path).split())
    return head.startswith(opening) and all(f'"{key}":'.encode() in head for key in keys)


def is_audit_json(path: str) -> bool:
    """Return whether `path` is the JSON of a whole audit, or of a shard of one."""
    is_shard = os.path.isfile(f"{path}.shard") and is_json_with_keys(b'{"', (), path)
    return is_shard or is_json_with_keys(b"{", ("sets", "utterances", "speakers"), path)


def is_kaldi_ark(path: str) -> bool:
    """Return whether `path` starts with an id and a Kaldi matrix or vector."""
    return _ARK_START.match(read_head(path)) is not None


def is_kaldi_scp(path: str) -> bool:
    """Return whether `path` starts with an id and an offset into a file, which a `wav.scp` does not have."""
    return _SCP_START.match(read_head(path)) is not None


def is_npz(path: str) -> bool:
    """Return whether `path` is a zip file whose first member is a NumPy array."""
    return _NPZ_START.match(read_head(path)) is not None


def is_results_table(path: str) -> bool:
    """Return whether `path` starts with the header of `results.tsv`."""
    return read_head(path).startswith(_RESULTS_HEADER)


def is_html_page(command_name: str, path: str) -> bool:
    """Return whether `path` is a page of the command `command_name`."""
    head = read_head(path)
    generator = _PAGE_GENERATOR.search(head)
    return generator[1].decode() == command_name if generator else is_unmarked_page(head, command_name)


def is_plot_image(path: str) -> bool:
    """Return whether `path` has the metadata of spoofkit's plots: Matplotlib's name, and 200 dpi or no date."""
    head = read_head(path)
    if head.startswith(b"\x89PNG"):
        return b"Matplotlib" in head and _PNG_RESOLUTION_CHUNK in head
    if head.startswith(b"%PDF"):
        with open(path, "rb") as file:
            content = file.read()
        return b"/Producer (Matplotlib" in content and b"/CreationDate" not in content
    return head.startswith(b"<?xml") and b"<dc:title>Matplotlib" in head and b"<dc:date>" not in head
