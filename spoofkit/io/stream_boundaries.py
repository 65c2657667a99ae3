"""Splitting a file into the encoded streams that were concatenated in it, and detecting truncation.

Both decoder libraries stop at the end of the first stream, or skip damaged data, without reporting it.
"""

import re
import struct
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from spoofkit.errors import DataError
from spoofkit.io.audio_tags import ID3V1_BYTES, find_trailing_tags, skip_leading_tags
from spoofkit.io.byte_range import ByteRange
from spoofkit.io.container_headers import (
    PcmHeader,
    find_last_flac_frame,
    is_placeholder_size,
    parse_file_size,
    parse_pcm_header,
)
from spoofkit.io.ogg_pages import scan_ogg_link

_HEADER_BYTES = 64
_MAX_MISSING_BYTES = 64  # Some writers count a chunk header in the data size.
_MAX_IGNORED_BYTES = 4096  # More unidentified data than this after a stream may be audio.
_MAX_MEAN_SAMPLE_MAGNITUDE = 6000  # As 16-bit integers, text exceeds 8,000 and compressed data is near 16,000.
_RIFF_HEADER_BYTES = 8
_WAV_SIZES = struct.Struct("<II")

_MAX_UNCOUNTED_MP3_BYTES = 2 * 1441  # Some encoders write two frames of padding that they do not count.
_MP3_SYNC = rb"\xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd]"
_ID3V2_SIGNATURE = rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x07][\0-\x7f]{3}"
_ID3V1_BEFORE_FRAME = rb"TAG.{90}[0-9\0 ]{4}.{31}" + _MP3_SYNC
_XING_FRAME = _MP3_SYNC + rb"..(?:..)?(?:\0{9}|\0{17}|\0{32})(?:Xing|Info)\0\0\0"
_XING_BYTE_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)

_FLAC_SIGNATURE = rb"fLaC[\0\x80]\0\0\x22"
_PCM_SIGNATURES = (
    rb"RIFF....WAVE(?:fmt |JUNK|LIST|bext)",
    rb"R(?:F64|IFX)....WAVE",
    rb"riff\x2e\x91\xcf\x11",
    rb"FORM....AIF[FC]",
    rb"caff\0\x01\0\0",
    rb"NIST_1A\n",
    rb"\.snd\0\0\0",
)
_FFMPEG_SIGNATURES = (
    rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86]",  # Matroska and WebM
    rb"\0\0\0[\x10-\x40]ftyp(?:M4[ABV] |iso|mp4|3g|qt  |dash)",
    rb"RIFF....AVI LIST",
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # ASF
    rb"FLV\x01.\0\0\0\x09",
    rb"#!AMR(?:-WB)?\n",
    rb"TTA1[\x01\x02]\0.\0",
)
_OGG_SIGNATURE = rb"OggS\0\x02"
_ANY_SIGNATURE = b"|".join(
    (_XING_FRAME, _ID3V2_SIGNATURE, _FLAC_SIGNATURE, _OGG_SIGNATURE, *_PCM_SIGNATURES, *_FFMPEG_SIGNATURES)
)


class StreamKind(Enum):
    """How a stream is to be decoded."""

    SEEKABLE = auto()  # libsndfile seeks exactly in the format, if it can open it.
    OGG = auto()  # Ogg with one logical stream, which libsndfile reads exactly only from the start.
    MP3 = auto()
    UNSIZED_WAV = auto()  # The data extends to the end of the stream, whatever the header declares.
    OTHER = auto()  # Only FFmpeg reads the format.


class EncodedStream(NamedTuple):
    """The bytes of one complete audio file within a concatenation, and the way to decode them."""

    content: ByteRange
    kind: StreamKind


class _StreamExtent(NamedTuple):
    kind: StreamKind
    end: int
    padding_bytes: int = 0  # These follow `end` and are not decoded.


def split_streams(content: ByteRange) -> Iterator[EncodedStream]:
    """Yield the streams that `content` holds end to end, without the ID3 and APE tags around them.

    Raises
    ------
    DataError
        If a stream is shorter than it declares, or if data that is no known stream follows it.
    """
    remaining = content.select_range(skip_leading_tags(content, 0))
    tag_bytes = content.size - remaining.size
    while remaining.size:
        extent = _delimit_stream(remaining, tag_bytes)
        yield EncodedStream(remaining.select_range(0, extent.end), extent.kind)
        if extent.end == remaining.size:
            return
        next_start = _find_next_stream(remaining, extent.end + extent.padding_bytes)
        tag_bytes = next_start - extent.end
        remaining = remaining.select_range(next_start)


def _delimit_stream(content: ByteRange, tag_bytes: int) -> _StreamExtent:
    """Return the kind and the end offset of the first stream of `content`, which followed `tag_bytes` of tags."""
    header = content.read_bytes(0, _HEADER_BYTES)
    if header.startswith(b"fLaC"):
        return _delimit_flac_stream(content)
    if header.startswith(b"OggS"):
        link = scan_ogg_link(content)
        return _StreamExtent(StreamKind.OGG if link.logical_stream_count == 1 else StreamKind.OTHER, link.size)
    if re.match(_MP3_SYNC, header):
        return _delimit_mp3_stream(content, header, tag_bytes)
    pcm_header = None if header[8:12] == b"AVI " else parse_pcm_header(content, header[:4])
    if pcm_header:
        return _delimit_pcm_stream(content, pcm_header, is_wav=header[8:12] == b"WAVE")
    for signature in _FFMPEG_SIGNATURES:
        if re.match(signature, header, re.DOTALL):
            return _delimit_container(content, signature)
    # libsndfile would pass these to libmpg123, which writes to standard error.
    may_be_mpeg = header.startswith((b"\xff", b"ID3", b"RIFF"))
    return _StreamExtent(StreamKind.OTHER if may_be_mpeg else StreamKind.SEEKABLE, content.size)


def _delimit_container(content: ByteRange, signature: bytes) -> _StreamExtent:
    """A container may embed the header of another format, so those are sought only after its declared size."""
    stream = content.select_range(0, content.find_pattern(signature, 1))
    declared_size = parse_file_size(stream)
    _check_byte_count(stream.size, declared_size, _MAX_MISSING_BYTES)
    end = stream.find_pattern(_ANY_SIGNATURE, declared_size) if declared_size else stream.size
    return _StreamExtent(StreamKind.OTHER, end)


def _delimit_flac_stream(content: ByteRange) -> _StreamExtent:
    """Other formats are sought only after the last frame, since a search of the whole file would slow reading."""
    stream = content.select_range(0, content.find_pattern(_FLAC_SIGNATURE, 1))
    search_start = find_last_flac_frame(stream) or 1
    return _StreamExtent(StreamKind.SEEKABLE, stream.find_pattern(_ANY_SIGNATURE, search_start))


def _delimit_pcm_stream(content: ByteRange, header: PcmHeader, is_wav: bool) -> _StreamExtent:
    kind = StreamKind.OTHER if header.is_mpeg else StreamKind.SEEKABLE
    if header.end == content.size:
        return _StreamExtent(kind, content.size)
    if is_wav and _ends_with_wav_sizes(content, header):
        return _StreamExtent(StreamKind.UNSIZED_WAV, content.size - _WAV_SIZES.size, padding_bytes=_WAV_SIZES.size)
    if is_placeholder_size(header.data_size) or (is_wav and _has_samples_after_data(content, header)):
        end = content.find_pattern(b"|".join(_PCM_SIGNATURES), header.data_start)
        if not is_placeholder_size(header.data_size):  # The surplus may belong to a file that follows a cut.
            _check_byte_count(end - header.data_start, header.data_size, _MAX_MISSING_BYTES)
        return _StreamExtent(StreamKind.UNSIZED_WAV if is_wav and header.end < end else kind, end)
    _check_byte_count(content.size - header.data_start, header.data_size, _MAX_MISSING_BYTES)
    return _StreamExtent(kind, min(header.end, content.size))


def _ends_with_wav_sizes(content: ByteRange, header: PcmHeader) -> bool:
    """A writer that updates the header of an append-only file leaves the true RIFF and data sizes at the end."""
    data_end = content.size - _WAV_SIZES.size
    sizes = _WAV_SIZES.unpack(content.read_bytes(data_end, _WAV_SIZES.size))
    return sizes == (data_end - _RIFF_HEADER_BYTES, data_end - header.data_start)


def _has_samples_after_data(content: ByteRange, header: PcmHeader) -> bool:
    """Return whether 16-bit samples continue past the declared data, as when a writer stopped updating the header."""
    data_end = header.data_start + header.data_size
    if not header.is_16_bit or header.end != data_end:
        return False
    surplus = content.select_range(data_end, find_trailing_tags(content))
    first_bytes = surplus.read_bytes(0, _MAX_IGNORED_BYTES)
    if len(first_bytes) < _MAX_IGNORED_BYTES or surplus.is_all_zeros():
        return False
    starts_with_tag = skip_leading_tags(surplus, 0) > 0
    if starts_with_tag or surplus.find_pattern(_ANY_SIGNATURE, 0) < surplus.size:
        return False
    return bool(np.abs(np.frombuffer(first_bytes, "<i2"), dtype=np.float32).mean() < _MAX_MEAN_SAMPLE_MAGNITUDE)


def _delimit_mp3_stream(content: ByteRange, header: bytes, tag_bytes: int) -> _StreamExtent:
    """An MP3 stream stops where its Xing header declares, and otherwise at the next tag or stream header."""
    size_field = _XING_BYTE_COUNT.search(header)
    declared_size = int.from_bytes(size_field[1]) if size_field else 0
    untagged = content.select_range(0, find_trailing_tags(content))
    end = untagged.find_pattern(_ID3V1_BEFORE_FRAME + b"|" + _ANY_SIGNATURE, 1)
    _check_byte_count(end, declared_size, tag_bytes + ID3V1_BYTES)  # Some writers count the tags as audio.
    if not 0 < declared_size < end:
        return _StreamExtent(StreamKind.MP3, end)
    surplus = content.select_range(declared_size, end)
    starts_with_frame = re.match(_MP3_SYNC, surplus.read_bytes(0, 2))
    if starts_with_frame and surplus.size <= _MAX_UNCOUNTED_MP3_BYTES:
        return _StreamExtent(StreamKind.MP3, declared_size, padding_bytes=surplus.size)
    return _StreamExtent(StreamKind.MP3, declared_size if starts_with_frame or surplus.is_all_zeros() else end)


def _find_next_stream(content: ByteRange, end: int) -> int:
    """Return the offset of the stream after the one that stops at `end`, or `content.size` if there is none."""
    offset = skip_leading_tags(content, end)
    if re.match(_MP3_SYNC, content.read_bytes(offset, 2)):
        return offset
    next_start = content.find_pattern(_ANY_SIGNATURE, offset)
    gap = content.select_range(offset, min(next_start, find_trailing_tags(content)))
    if not gap.select_range(_MAX_IGNORED_BYTES).is_all_zeros():
        raise DataError(
            f"{gap.size:,} bytes of unidentified data follow the declared end of the audio, so the header is wrong "
            "or the file is damaged; export it again"
        )
    return skip_leading_tags(content, next_start)


def _check_byte_count(actual_count: int, declared_count: int, tolerance: int) -> None:
    if actual_count < declared_count - tolerance:
        raise DataError(
            f"the file is cut: its header declares {declared_count:,} bytes, and {actual_count:,} are present; "
            "copy or export it again"
        )
