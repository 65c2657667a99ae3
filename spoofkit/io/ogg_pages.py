"""Verifying the pages of an Ogg file (RFC 3533). Ogg declares no length, and decoders skip a damaged page."""

import zlib
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.byte_range import ByteRange

_PAGE_SIGNATURE = b"OggS"
_PAGE_HEADER_BYTES = 27
_FLAGS_INDEX = 5
_FIRST_PAGE_FLAG = 0x02
_CHECKSUM_FIELD = slice(22, 26)
_CHECKSUM_MASK = 0xFFFFFFFF
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class OggLink(NamedTuple):
    """One link of a chained Ogg file: its size in bytes, and the number of logical streams that play together."""

    size: int
    logical_stream_count: int


def scan_ogg_link(content: ByteRange) -> OggLink:
    """Return the link at the start of `content`. Raise `DataError` if one of its pages is incomplete or damaged."""
    offset = 0
    logical_stream_count = 0
    has_data_page = False
    while content.read_bytes(offset, len(_PAGE_SIGNATURE)) == _PAGE_SIGNATURE:
        page = _read_page(content, offset)
        if not page[_FLAGS_INDEX] & _FIRST_PAGE_FLAG:
            has_data_page = True
        elif has_data_page:
            break
        else:
            logical_stream_count += 1
        offset += len(page)
    return OggLink(offset, logical_stream_count)


def _read_page(content: ByteRange, offset: int) -> bytes:
    segment_count = content.read_bytes(offset, _PAGE_HEADER_BYTES)[-1]
    segment_sizes = content.read_bytes(offset + _PAGE_HEADER_BYTES, segment_count)
    page_size = _PAGE_HEADER_BYTES + segment_count + sum(segment_sizes)
    page = content.read_bytes(offset, page_size)
    if len(page) < page_size:
        raise DataError("the file is cut: it ends inside an Ogg page; copy or export it again")
    if not _has_valid_checksum(page):
        raise DataError(
            f"the file is cut or damaged: the Ogg page at byte {content.start + offset:,} has a wrong checksum; "
            "copy or export it again"
        )
    return page


def _has_valid_checksum(page: bytes) -> bool:
    """Ogg's CRC-32 is zlib's with the bit order reversed, and without the initial and final inversion."""
    reversed_page = bytearray(page.translate(_REVERSED_BITS))
    stored_checksum = int.from_bytes(reversed_page[_CHECKSUM_FIELD])
    reversed_page[_CHECKSUM_FIELD] = bytes(4)
    return zlib.crc32(reversed_page, _CHECKSUM_MASK) ^ _CHECKSUM_MASK == stored_checksum
