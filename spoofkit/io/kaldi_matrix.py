"""One matrix or vector in Kaldi's serialisation: binary, compressed or text."""

import struct
from collections.abc import Callable
from io import BufferedReader
from typing import IO

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError

type StoredMatrix = NDArray[np.floating]
"""Shape (row_count, dimension), in the precision that the file has."""
type MatrixWriter = Callable[[str, StoredMatrix], None]

_MAX_VALUE_COUNT = 1 << 30
_BINARY_MARKER = b"\0B"
_TOKEN_BYTES = 3
_INT32_BYTES = 4  # Kaldi writes this size before each integer
_MAX_UINT8 = 255
_MAX_UINT16 = 65535
_QUANTILE_CODES = (0, 64, 192, 255)  # the bytes that stand for a column's minimum, quartiles and maximum
_TRUNCATED_MESSAGE = "the table is cut short; copy it again"


def read_matrix(stream: BufferedReader) -> StoredMatrix:
    """Read the matrix at the position of `stream`. A vector becomes one row."""
    if not stream.peek(1).startswith(b"\0"):
        return _read_text_matrix(stream)
    token = _read_exactly(stream, len(_BINARY_MARKER) + _TOKEN_BYTES).removeprefix(_BINARY_MARKER)
    if token in (b"CM ", b"CM2", b"CM3"):
        return _read_compressed_matrix(stream, token)
    dtype = "<f4" if token.startswith(b"F") else "<f8"
    if token in (b"FM ", b"DM "):
        return _read_values(stream, dtype, *_read_fields(stream, "<xixi"))
    if token in (b"FV ", b"DV "):
        return _read_values(stream, dtype, 1, *_read_fields(stream, "<xi"))
    raise DataError("is not a Kaldi matrix or vector of floats")


def write_matrix(stream: IO[bytes], matrix: StoredMatrix, as_text: bool, as_vector: bool) -> None:
    """Write `matrix` to `stream` in single precision; if `as_vector`, its only row."""
    row_count, dimension = matrix.shape
    if as_text:
        stream.write(b" [")
        np.savetxt(stream, matrix, (" " if as_vector else "\n  ") + "%.9g " * dimension, newline="")
        stream.write(b"]\n")
        return
    if as_vector:
        stream.write(_BINARY_MARKER + b"FV " + struct.pack("<bi", _INT32_BYTES, dimension))
    else:
        stream.write(_BINARY_MARKER + b"FM " + struct.pack("<bibi", _INT32_BYTES, row_count, _INT32_BYTES, dimension))
    stream.write(np.ascontiguousarray(matrix, "<f4").data)


def _read_exactly(stream: IO[bytes], byte_count: int) -> bytes:
    content = stream.read(byte_count)
    if len(content) < byte_count:
        raise DataError(_TRUNCATED_MESSAGE)
    return content


def _read_fields(stream: IO[bytes], struct_format: str) -> tuple[int, ...]:
    return struct.unpack(struct_format, _read_exactly(stream, struct.calcsize(struct_format)))


def _read_values(stream: IO[bytes], dtype: str, row_count: int, column_count: int) -> StoredMatrix:
    value_count = row_count * column_count
    if min(row_count, column_count) < 0 or value_count > _MAX_VALUE_COUNT:
        raise DataError(
            f"a matrix of {row_count:,} by {column_count:,} is damaged or past the limit of {_MAX_VALUE_COUNT:,} values"
        )
    content = _read_exactly(stream, value_count * np.dtype(dtype).itemsize)
    return np.frombuffer(content, dtype).reshape(row_count, column_count)


def _read_compressed_matrix(stream: IO[bytes], token: bytes) -> StoredMatrix:
    """Decode Kaldi's `CompressedMatrix`, whose integers map linearly to the interval from `minimum` over `extent`."""
    header_format = "<ffii" if token == b"CM " else "<xffii"  # a space follows the longer tokens
    minimum, extent, row_count, column_count = _read_fields(stream, header_format)
    if token == b"CM2":
        return minimum + extent / _MAX_UINT16 * _read_values(stream, "<u2", row_count, column_count)
    if token == b"CM3":
        return minimum + extent / _MAX_UINT8 * _read_values(stream, "u1", row_count, column_count)
    # Each column has four quantiles, and one byte per value that interpolates linearly between them.
    quantiles = minimum + extent / _MAX_UINT16 * _read_values(stream, "<u2", column_count, len(_QUANTILE_CODES))
    codes = _read_values(stream, "u1", column_count, row_count).view(np.uint8)
    all_codes = np.arange(_MAX_UINT8 + 1)
    weights = np.array([np.interp(all_codes, _QUANTILE_CODES, basis) for basis in np.eye(len(_QUANTILE_CODES))])
    return np.take_along_axis(quantiles @ weights, codes, axis=1).T


def _read_text_matrix(stream: IO[bytes]) -> StoredMatrix:
    lines = [stream.readline().lstrip()]
    if not lines[0].startswith(b"["):
        raise DataError("is not a Kaldi matrix or vector of floats, or the table is cut short")
    while b"]" not in lines[-1]:
        lines.append(stream.readline())
        if not lines[-1]:
            raise DataError(_TRUNCATED_MESSAGE)
    rows = (line.translate(None, b"[]").split() for line in lines)
    try:
        return np.array(list(filter(None, rows)), np.float64, ndmin=2)
    except ValueError:
        raise DataError("its rows differ in length or hold something other than numbers") from None
