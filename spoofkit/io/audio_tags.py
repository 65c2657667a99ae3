"""The extents of ID3 and APE tags, which may surround a stream of any format."""

from spoofkit.io.byte_range import ByteRange

ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_ID3V2_BITS_PER_SIZE_BYTE = 7
_APE_SIGNATURE = b"APETAGEX"
_APE_FOOTER_BYTES = 32  # The optional header has the same layout.
_APE_SIZE_FIELD = slice(12, 16)  # It counts the items and the footer.


def skip_leading_tags(content: ByteRange, offset: int) -> int:
    """Return the offset after the tags that start at `offset`, and after the zero padding of an ID3v2 tag."""
    while True:
        header = content.read_bytes(offset, _APE_FOOTER_BYTES)
        if header.startswith(b"TAG"):
            offset += ID3V1_BYTES
        elif header.startswith(_APE_SIGNATURE):
            offset += _APE_FOOTER_BYTES + int.from_bytes(header[_APE_SIZE_FIELD], "little")
        elif header.startswith(b"ID3"):
            size_bytes = reversed(header[6:_ID3V2_HEADER_BYTES])
            offset += _ID3V2_HEADER_BYTES
            offset += sum(byte << _ID3V2_BITS_PER_SIZE_BYTE * index for index, byte in enumerate(size_bytes))
            is_mp4 = content.read_bytes(offset + 4, 4) == b"ftyp"  # MP4 starts with zero bytes.
            if not is_mp4:
                offset = content.find_pattern(rb"[^\0]", offset)
        else:
            return min(offset, content.size)


def find_trailing_tags(content: ByteRange) -> int:
    """Return the offset at which the APE and ID3v1 tags at the end of `content` start, or else its size."""
    end = content.size
    if end > ID3V1_BYTES and content.read_bytes(end - ID3V1_BYTES, 3) == b"TAG":
        end -= ID3V1_BYTES
    footer = _read_ape_footer(content, end)
    if footer:
        end -= int.from_bytes(footer[_APE_SIZE_FIELD], "little")
        if _read_ape_footer(content, end):
            end -= _APE_FOOTER_BYTES
    return end if end > 0 else content.size


def _read_ape_footer(content: ByteRange, end: int) -> bytes | None:
    footer = content.read_bytes(max(end - _APE_FOOTER_BYTES, 0), _APE_FOOTER_BYTES)
    return footer if footer.startswith(_APE_SIGNATURE) else None
