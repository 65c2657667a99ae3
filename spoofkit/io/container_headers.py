"""Where the header of an audio or video container says that its data ends.

libsndfile and FFmpeg both read a truncated file as a shorter one, and ignore what follows the declared data.
"""

import re
import struct
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

from spoofkit.io.byte_range import ByteRange

# Programs that write to a pipe cannot know the data size, and declare 0 or a value near one of these.
_PLACEHOLDER_SIZES = (1_000_000_000, 2_000_000_000, 4_000_000_000, 0x7F000000, 0x7FFFFFFF, 0xFFFFFFFF)
_PLACEHOLDER_TOLERANCE_BYTES = 1 << 17
_MIN_64_BIT_PLACEHOLDER_SIZE = 1 << 62
_RF64_SIZE_MARKER = 0xFFFFFFFF
_MPEG_FORMAT_TAGS = (0x50, 0x55)
_BIT_COUNT_OFFSET = 14  # In the `fmt` chunk.
_SPHERE_HEADER_BYTES = 1024
_ASF_PREFIX = bytes.fromhex("3026b275")
_MATROSKA_PREFIX = bytes.fromhex("1a45dfa3")
_MP4_BOX_HEADER = struct.Struct(">I4s")  # The size, then the type.
_MP4_64_BIT_SIZE_MARKER = 1
_ASF_FILE_PROPERTIES_ID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT_ID = bytes.fromhex("18538067")
_SIZE_SEARCH_BYTES = 4096
_FLAC_STREAM_INFO = struct.Struct(">10xH3x3sQ")  # The block length, the largest frame size, and packed fields.
_FLAC_FRAME_HEADER = re.compile(
    rb"\xff\xf8(?=[\x10-\xee][\0-\xae](.{4}))", re.DOTALL
)  # The group starts at the number.
_FLAC_SAMPLE_COUNT_MASK = (1 << 36) - 1
_FLAC_TAG_BYTES = 128  # An ID3v1 tag may follow the last frame.
_CHUNK_ID_BYTES = 4
_CHUNK_ID = re.compile(rb"(?!RIF[FX]|riff|RF64|BW64|FORM|caff|fLaC|OggS)[A-Za-z_][ -~]{3}")


class _ChunkLayout(NamedTuple):
    first_offset: int
    header: struct.Struct  # The chunk id, then the size.
    data_id: bytes
    alignment: int
    byte_order: Literal["little", "big"]
    size_includes_header: bool = False


_RIFF_LAYOUT = _ChunkLayout(12, struct.Struct("<4sI"), b"data", 2, "little")
_CHUNK_LAYOUTS = {
    b"RIFF": _RIFF_LAYOUT,
    b"RF64": _RIFF_LAYOUT,
    b"BW64": _RIFF_LAYOUT,
    b"RIFX": _ChunkLayout(12, struct.Struct(">4sI"), b"data", 2, "big"),
    b"FORM": _ChunkLayout(12, struct.Struct(">4sI"), b"SSND", 2, "big"),
    b"caff": _ChunkLayout(8, struct.Struct(">4sQ"), b"data", 1, "big"),
    b"riff": _ChunkLayout(40, struct.Struct("<4s12xQ"), b"data", 8, "little", size_includes_header=True),
}


class _Chunk(NamedTuple):
    id: bytes
    start: int  # The offset of the payload.
    size: int


class PcmHeader(NamedTuple):
    """What a header declares about the audio data.

    Attributes
    ----------
    data_start, data_size : int
        Offset and declared size of the data, in bytes.
    end : int
        Offset after the data and the metadata chunks that follow it.
    is_mpeg, is_16_bit : bool
        Whether the `fmt` chunk of a WAV file declares MPEG audio, and 16 bits per sample.
    """

    data_start: int
    data_size: int
    end: int
    is_mpeg: bool = False
    is_16_bit: bool = False


def is_placeholder_size(size: int) -> bool:
    """Return whether `size`, in bytes, is a value that streaming writers declare when the true size is unknown."""
    if size == 0 or size >= _MIN_64_BIT_PLACEHOLDER_SIZE:
        return True
    return any(abs(size - placeholder) <= _PLACEHOLDER_TOLERANCE_BYTES for placeholder in _PLACEHOLDER_SIZES)


def parse_pcm_header(content: ByteRange, signature: bytes) -> PcmHeader | None:
    """Return the header of `content`, which starts with the 4 bytes `signature`, or None if it declares no size."""
    if signature in _CHUNK_LAYOUTS:
        return _parse_chunks(content, _CHUNK_LAYOUTS[signature])
    if signature == b"NIST":
        return _parse_sphere_header(content)
    if signature == b".snd":
        data_start = int.from_bytes(content.read_bytes(4, 4))
        data_size = int.from_bytes(content.read_bytes(8, 4))
        return PcmHeader(data_start, data_size, data_start + data_size)
    return None


def _parse_chunks(content: ByteRange, layout: _ChunkLayout) -> PcmHeader | None:
    is_mpeg = False
    is_16_bit = False
    rf64_data_size = None
    for chunk in _iterate_chunks(content, layout, layout.first_offset):
        if chunk.id == b"fmt ":
            is_mpeg = int.from_bytes(content.read_bytes(chunk.start, 2), layout.byte_order) in _MPEG_FORMAT_TAGS
            bit_count = int.from_bytes(content.read_bytes(chunk.start + _BIT_COUNT_OFFSET, 2), layout.byte_order)
            is_16_bit = bit_count == 16
        elif chunk.id == b"ds64":  # It holds the file size and then the data size, as 64-bit integers.
            rf64_data_size = int.from_bytes(content.read_bytes(chunk.start + 8, 8), layout.byte_order)
        elif chunk.id == layout.data_id:
            data_size = rf64_data_size if rf64_data_size is not None and chunk.size == _RF64_SIZE_MARKER else chunk.size
            data_end = chunk.start + data_size
            if data_end >= content.size:
                return PcmHeader(chunk.start, data_size, data_end, is_mpeg, is_16_bit)
            padded_end = data_end + -data_size % layout.alignment  # Some writers omit the padding.
            end = max(_skip_metadata_chunks(content, layout, offset) for offset in {data_end, padded_end})
            return PcmHeader(chunk.start, data_size, data_end if end == padded_end else end, is_mpeg, is_16_bit)
    return None


def _iterate_chunks(content: ByteRange, layout: _ChunkLayout, offset: int) -> Iterator[_Chunk]:
    while offset + layout.header.size <= content.size:
        chunk_id, size = layout.header.unpack(content.read_bytes(offset, layout.header.size))
        if chunk_id == bytes(_CHUNK_ID_BYTES):
            return
        if layout.size_includes_header:
            size = max(size - layout.header.size, 0)
        yield _Chunk(chunk_id, offset + layout.header.size, size)
        offset += layout.header.size + size + -size % layout.alignment


def _skip_metadata_chunks(content: ByteRange, layout: _ChunkLayout, offset: int) -> int:
    """Return the offset after the well-formed chunks that start at `offset` and hold no audio."""
    for chunk in _iterate_chunks(content, layout, offset):
        is_metadata = _CHUNK_ID.match(chunk.id) and chunk.id != layout.data_id
        if not is_metadata or chunk.start + chunk.size > content.size:
            break
        offset = chunk.start + chunk.size
    return offset


def _parse_sphere_header(content: ByteRange) -> PcmHeader | None:
    text = content.read_bytes(0, _SPHERE_HEADER_BYTES).decode("latin-1")
    fields = {name: int(value) for name, value in re.findall(r"(\w+) -(?:i|s1) (\d+)", text)}
    header_size = re.match(r"NIST_1A\s+(\d+)", text)
    is_compressed = "embedded-" in text
    if not header_size or is_compressed or not {"sample_count", "sample_n_bytes"} <= fields.keys():
        return None
    data_start = int(header_size[1])
    data_size = fields["sample_count"] * fields["sample_n_bytes"] * fields.get("channel_count", 1)
    return PcmHeader(data_start, data_size, data_start + data_size)


def parse_file_size(content: ByteRange) -> int:
    """Return the size in bytes that the MP4, AVI, ASF or Matroska file `content` declares, or 0 if it declares none."""
    header = content.read_bytes(0, _SIZE_SEARCH_BYTES)
    size = 0
    if header[4:8] == b"ftyp":
        size = _skip_mp4_boxes(content)
    elif header.startswith(b"RIFF"):
        size = int.from_bytes(header[4:8], "little")
    elif header.startswith(_ASF_PREFIX):
        _, _, properties = header.partition(_ASF_FILE_PROPERTIES_ID)
        size = int.from_bytes(properties[24:32], "little")  # The object size and the file id precede the field.
    elif header.startswith(_MATROSKA_PREFIX):
        _, _, segment = header.partition(_MATROSKA_SEGMENT_ID)
        size = _parse_ebml_size(segment)
    return 0 if is_placeholder_size(size) else size


def _skip_mp4_boxes(content: ByteRange) -> int:
    """Return the offset after the complete top-level boxes of the MP4 file `content`."""
    offset = 0
    while offset + _MP4_BOX_HEADER.size <= content.size:
        size, box_type = _MP4_BOX_HEADER.unpack(content.read_bytes(offset, _MP4_BOX_HEADER.size))
        if size == _MP4_64_BIT_SIZE_MARKER:
            size = int.from_bytes(content.read_bytes(offset + _MP4_BOX_HEADER.size, 8))
        if not _MP4_BOX_HEADER.size <= size <= content.size - offset:
            return offset if box_type != b"mdat" else 0  # An incomplete `mdat` box gives no size.
        offset += size
    return offset


def _parse_ebml_size(data: bytes) -> int:
    """Decode a variable-length integer (RFC 8794, section 4). All ones means an unknown size, which gives 0."""
    if not data:
        return 0
    byte_count = 9 - data[0].bit_length()
    value_mask = (1 << 7 * byte_count) - 1
    size = int.from_bytes(data[:byte_count]) & value_mask
    return 0 if size == value_mask else size


def find_last_flac_frame(content: ByteRange) -> int | None:
    """Return the offset of the last declared frame of the FLAC file `content`, or None if it is not near the end."""
    header = content.read_bytes(0, _FLAC_STREAM_INFO.size).ljust(_FLAC_STREAM_INFO.size, b"\0")
    block_length, max_frame_size, packed_fields = _FLAC_STREAM_INFO.unpack(header)
    frame_number = ((packed_fields & _FLAC_SAMPLE_COUNT_MASK) - 1) // max(block_length, 1)
    if not 0 <= frame_number <= sys.maxunicode:
        return None
    # A frame header codes its number as UTF-8 codes a character (RFC 9639, section 9.1.5).
    coded_number = chr(frame_number).encode(errors="surrogatepass")
    tail_size = min(int.from_bytes(max_frame_size) + _FLAC_TAG_BYTES, content.size)
    tail = content.read_bytes(content.size - tail_size, tail_size)
    for match in _FLAC_FRAME_HEADER.finditer(tail):
        if match[1].startswith(coded_number):
            return content.size - tail_size + match.start()
    return None
