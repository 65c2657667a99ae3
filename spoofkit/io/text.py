"""Decoding of text files, and streaming them as blocks or lines."""

import io
import math
import sys
from collections.abc import Buffer, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO, cast, override

from spoofkit.errors import DataError
from spoofkit.io.atomic import STANDARD_STREAM, StrPath

BLOCK_CHARACTERS = 1 << 20
"""The approximate length of a block. The arrays that tokenise one block stay in the CPU cache."""

_MAX_LINE_CHARACTERS = 1 << 26  # A line of spk2utt can list a million utterances.
_ENCODING_SAMPLE_BYTES = 1 << 22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GZIP_SIGNATURE = b"\x1f\x8b"
_HDF5_SIGNATURE = b"\x89HDF"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP (.xlsx, .ods) and OLE2 (.xls)


@contextmanager
def open_text(path: StrPath) -> Iterator[TextIO]:
    """Yield the text of `path` as a stream with universal newlines. The path `-` is standard input.

    The file may be gzipped, and may be UTF-8, UTF-16 with a byte order mark, or Windows-1252. It is read once, so it
    may be a pipe.
    """
    import charset_normalizer

    with _open_bytes(path) as source:
        sample = _read_sample(source)
        _check_signature(sample, path)
        # These arguments turn off the statistical ranking, which misreads short lists, so the result is the first of
        # the encodings that decodes the whole sample.
        match = charset_normalizer.from_bytes(
            sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
        ).best()
        if match is None:
            raise _create_encoding_error(path)
        codec_name = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
        del match  # It holds a decoded copy of the sample.
        try:
            with io.TextIOWrapper(io.BufferedReader(_PrefixedStream(sample, source)), codec_name) as stream:
                yield stream
        except UnicodeDecodeError:
            raise _create_encoding_error(path) from None


def read_blocks(path: StrPath) -> Generator[str]:
    """Yield the text of `path` in blocks of whole lines. Every block ends in a newline."""
    with open_text(path) as stream:
        while block := stream.read(BLOCK_CHARACTERS):
            line_end = stream.readline(_MAX_LINE_CHARACTERS)
            if len(line_end) == _MAX_LINE_CHARACTERS:
                raise DataError(f"{path}: a line exceeds the limit of {_MAX_LINE_CHARACTERS:,} characters; give a list")
            block += line_end
            if "\0" in block:
                raise _create_encoding_error(path)
            block = block.replace("\N{BYTE ORDER MARK}", "")  # Concatenated files have one per part.
            yield block if block.endswith("\n") else block + "\n"


def read_numbered_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Yield the line number, from 1, and the stripped text of each line that is not blank."""
    for line_number, line in enumerate(split_blocks(read_blocks(path)), 1):
        if line.strip():
            yield line_number, line.strip()


def split_blocks(blocks: Iterable[str]) -> Iterator[str]:
    """Yield every line of `blocks` without its newline."""
    for block in blocks:
        yield from block.split("\n")[:-1]


@contextmanager
def _open_bytes(path: StrPath) -> Iterator[io.BufferedIOBase]:
    """Yield the content of `path`, decompressed if it is gzipped."""
    with ExitStack() as stack:
        is_standard_input = path == STANDARD_STREAM
        source = (
            cast(io.BufferedIOBase, sys.stdin.buffer) if is_standard_input else stack.enter_context(open(path, "rb"))
        )
        signature = source.read(len(_GZIP_SIGNATURE))
        stream = stack.enter_context(io.BufferedReader(_PrefixedStream(signature, source)))
        if signature != _GZIP_SIGNATURE:
            yield stream
            return
        import gzip
        import zlib

        try:
            yield stack.enter_context(gzip.GzipFile(fileobj=stream))
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise DataError(f"{path}: the gzip data is truncated or corrupt; copy the file again") from None


def _read_sample(source: io.BufferedIOBase) -> bytes:
    """Return the start of `source`, up to an aligned pair of ASCII bytes, which ends a character in every encoding."""
    sample = bytearray(source.read(_ENCODING_SAMPLE_BYTES))
    while not sample[-2:].isascii() and (byte_pair := source.read(2)):
        sample += byte_pair
    return bytes(sample)


def _check_signature(sample: bytes, path: StrPath) -> None:
    if sample.startswith(_HDF5_SIGNATURE):
        raise DataError(f"{path}: is an archive or a model, where a list is needed; check the order of arguments")
    if sample.startswith(_WORKBOOK_SIGNATURES):
        raise DataError(f"{path}: is a spreadsheet workbook or a ZIP file, not text; save the sheet as CSV")


def _create_encoding_error(path: StrPath) -> DataError:
    return DataError(f"{path}: is binary data, or text in an unsupported or mixed encoding; save the list as UTF-8")


class _PrefixedStream(io.RawIOBase):
    """The bytes `prefix` that were already read from `source`, followed by the rest of `source`."""

    def __init__(self, prefix: bytes, source: io.BufferedIOBase) -> None:
        self._prefix = io.BytesIO(prefix)
        self._source = source

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        return self._prefix.readinto(buffer) or self._source.readinto(buffer)
