"""Kaldi's ark and scp tables of matrices and vectors."""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, FileIO
from typing import NamedTuple, cast

from spoofkit.errors import DataError, prefix_errors
from spoofkit.io.atomic import STANDARD_STREAM, create_binary_file, create_text_file
from spoofkit.io.kaldi_matrix import MatrixWriter, StoredMatrix, read_matrix, write_matrix
from spoofkit.io.mappings import read_mapping
from spoofkit.io.output_streams import is_stream
from spoofkit.io.pipes import is_command, open_command_output

_MAX_ID_BYTES = 4096
_MAX_ROW_OVERSHOOT = 3  # Kaldi tolerates this in a range, for the rounding of segment times
_TABLE_TYPES = ("ark", "scp")
_SPECIFIER = re.compile(r"((?:(?:ark|scp|b|t|f|nf|o|no|p|np|s|ns|cs|ncs|bg),?)+):(.+)")
_SCP_ENTRY = re.compile(r"(.+?)(?::(\d+))?(?:\[([\d:,]+)\])?")


class Specifier(NamedTuple):
    """The `ark` and `scp` paths of `ark:FILE`, `scp:FILE` or `ark,scp:ARK,SCP`; `is_text` is the flag `t`."""

    ark: str | None
    scp: str | None
    is_text: bool = False


class _ScpEntry(NamedTuple):
    source: str
    offset: int
    ranges: str


def parse_specifier(text: str, allow_bare_path: bool = False) -> Specifier | None:
    """Return the specifier that `text` is, or None. With `allow_bare_path`, `FILE.ark` and `FILE.scp` are too."""
    match = _SPECIFIER.fullmatch(text)
    flags = match[1].split(",") if match else []
    table_types = [flag for flag in flags if flag in _TABLE_TYPES]
    if not match or not table_types:
        extension = os.path.splitext(text)[1].lower().removeprefix(".")
        return parse_specifier(f"{extension}:{text}") if allow_bare_path and extension in _TABLE_TYPES else None
    paths = dict(zip(table_types, match[2].strip().split(",", len(table_types) - 1), strict=False))
    if len(paths) < len(table_types):
        raise DataError(f"{text}: needs two file names, as in ark,scp:feats.ark,feats.scp")
    return Specifier(paths.get("ark"), paths.get("scp"), "t" in flags)


def read_table(specifier: Specifier, allow_pipes: bool) -> Iterator[tuple[str, StoredMatrix]]:
    """Yield each utterance id with its matrix, in the table's order. Commands run only if `allow_pipes`."""
    if specifier.ark:
        with prefix_errors(specifier.ark), _open_source(specifier.ark, allow_pipes) as stream:
            if stream.peek(len(codecs.BOM_UTF8)).startswith(codecs.BOM_UTF8):
                stream.read(len(codecs.BOM_UTF8))
            while utterance_id := _read_utterance_id(stream):
                with prefix_errors(utterance_id):
                    matrix = read_matrix(stream)
                yield utterance_id, matrix
        return
    for utterance_id, entry in _read_scp(specifier.scp or "", allow_pipes).items():
        with prefix_errors(f"{specifier.scp}: {utterance_id}"), _open_source(entry.source, allow_pipes) as stream:
            if entry.offset:
                stream.seek(entry.offset)
            matrix = _select_ranges(read_matrix(stream), entry.ranges)
        yield utterance_id, matrix


def list_table_files(specifier: Specifier) -> set[str]:
    """Return the files and commands that reading the table `specifier` opens."""
    if specifier.ark or not specifier.scp or not os.path.isfile(specifier.scp):
        return {path for path in (specifier.ark, specifier.scp) if path}
    return {specifier.scp, *(entry.source for entry in _read_scp(specifier.scp, allow_pipes=False).values())}


@contextmanager
def create_table(specifier: Specifier, as_vectors: bool = False) -> Iterator[MatrixWriter]:
    """Yield a function that adds an utterance's matrix to the new table; if `as_vectors`, its only row."""
    ark_path = specifier.ark or ""
    if ark_path.startswith("|") or (is_stream(ark_path) and specifier.scp):
        raise DataError(f"{ark_path}: to feed another program, write `ark:-` and use the shell's pipe")
    with ExitStack() as stack:
        scp_stream = stack.enter_context(create_text_file(specifier.scp)) if specifier.scp else None
        ark_stream = stack.enter_context(create_binary_file(ark_path))

        def write_entry(utterance_id: str, matrix: StoredMatrix) -> None:
            if re.search(r"\s", utterance_id, re.ASCII):
                raise DataError(f"the id {utterance_id!r} holds a space, which Kaldi does not allow; copy to .npz")
            if as_vectors and len(matrix) != 1:
                raise DataError(f"{utterance_id}: has {len(matrix):,} rows, and --vectors needs one; see --pool")
            ark_stream.write(f"{utterance_id} ".encode())
            if scp_stream:
                scp_stream.write(f"{utterance_id} {os.path.abspath(ark_path)}:{ark_stream.tell()}\n")
            write_matrix(ark_stream, matrix, specifier.is_text, as_vectors)

        yield write_entry


def _read_scp(source: str, allow_pipes: bool) -> dict[str, _ScpEntry]:
    if is_command(source):
        with prefix_errors(source), open_command_output(source, allow_pipes) as stream:
            return _read_scp(f"/dev/fd/{stream.fileno()}", allow_pipes=False)
    return {utterance_id: _parse_scp_entry(text) for utterance_id, text in read_mapping(source).items()}


def _parse_scp_entry(text: str) -> _ScpEntry:
    match = _SCP_ENTRY.fullmatch(text)
    return _ScpEntry(match[1], int(match[2] or 0), match[3] or "") if match else _ScpEntry(text, 0, "")


@contextmanager
def _open_source(source: str, allow_pipes: bool) -> Iterator[BufferedReader]:
    if source == STANDARD_STREAM:
        yield cast(BufferedReader, sys.stdin.buffer)
        return
    try:
        raw_file = cast(FileIO, open_command_output(source, allow_pipes)) if is_command(source) else FileIO(source)
    except OSError as error:
        raise DataError(f"{source}: cannot be read: {error.strerror}") from None
    with BufferedReader(raw_file) as stream:
        yield cast(BufferedReader, stream)


def _read_utterance_id(stream: BufferedReader) -> str:
    """Read the next word and the white space after it. At the end of `stream`, return an empty string."""
    word = bytearray()
    while (byte := stream.read(1)) and not (word and byte.isspace()):
        word += byte.strip()
        if len(word) > _MAX_ID_BYTES or byte == b"\0":
            raise DataError("is not a Kaldi ark file")
    try:
        return word.decode()
    except UnicodeDecodeError:
        raise DataError("is not a Kaldi ark file, or an id in it is not UTF-8") from None


def _select_ranges(matrix: StoredMatrix, ranges: str) -> StoredMatrix:
    """Apply an scp entry's `[first:last,first:last]`, whose ends are inclusive."""
    index_limits = [len(matrix) + _MAX_ROW_OVERSHOOT, matrix.shape[1]]
    slices = []
    for axis, bounds in enumerate(ranges.split(",") if ranges else ()):
        match = re.fullmatch(r"(\d+):(\d+)", bounds)
        if axis < matrix.ndim and bounds == ":":
            slices.append(slice(None))
        elif axis < matrix.ndim and match and int(match[1]) <= int(match[2]) < index_limits[axis]:
            slices.append(slice(int(match[1]), int(match[2]) + 1))
        else:
            raise DataError(f"the range [{ranges}] does not fit a matrix of shape {matrix.shape}")
    return matrix[tuple(slices)]
