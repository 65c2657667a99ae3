"""Reading the commonest form of WAV file directly, since opening it with libsndfile costs more than reading it."""

import struct
from typing import override

import numpy as np

from spoofkit.io.audio_tracks import MultichannelBlock, Track, check_declared_duration
from spoofkit.io.byte_range import ByteRange

PCM_16_STEP = np.float32(1 / 32768)
"""The value of the least significant bit of a 16-bit sample, with full scale at 1."""

_SAMPLE_TYPE = np.dtype("<i2")
# The chunk ids, the `fmt` size and tag, the channels, the rates in samples and bytes, the frame layout, and the data.
_HEADER = struct.Struct("<4s4x8sIHHIIHH4sI")
_FORMAT_CHUNK_BYTES = 16
_PCM_FORMAT_TAG = 1
_SAMPLE_BITS = 16
_MAX_CHANNELS = 2


def open_plain_wav(content: ByteRange) -> Track | None:
    """Return the track of `content` if it is a canonical 44-byte header followed by exactly the declared 16-bit PCM.

    Any other file gives None, and needs the checks of `split_streams`.
    """
    header = content.read_bytes(0, _HEADER.size)
    if content.size <= _HEADER.size or len(header) < _HEADER.size or not header.startswith(b"RIFF"):
        return None
    fields = _HEADER.unpack(header)
    channel_count, rate = fields[4:6]
    frame_bytes = channel_count * _SAMPLE_TYPE.itemsize
    data_size = content.size - _HEADER.size
    format_fields = (_PCM_FORMAT_TAG, channel_count, rate, rate * frame_bytes, frame_bytes, _SAMPLE_BITS)
    is_canonical = fields == (b"RIFF", b"WAVEfmt ", _FORMAT_CHUNK_BYTES, *format_fields, b"data", data_size)
    if not is_canonical or not rate or not 1 <= channel_count <= _MAX_CHANNELS or data_size % frame_bytes:
        return None
    return _Pcm16Track(content.select_range(_HEADER.size), rate, channel_count)


class _Pcm16Track(Track):
    """Reads the interleaved little-endian 16-bit samples of `data` in place."""

    def __init__(self, data: ByteRange, rate: int, channel_count: int) -> None:
        self._data = data
        self._frame_bytes = channel_count * _SAMPLE_TYPE.itemsize
        self.rate = rate
        self.channel_count = channel_count
        self.sample_count = data.size // self._frame_bytes

    @override
    def read_block(self, start: int, stop: int) -> MultichannelBlock:
        data = self._data.read_bytes(start * self._frame_bytes, (stop - start) * self._frame_bytes)
        actual_stop = start + len(data) // self._frame_bytes
        if actual_stop < stop:  # The file was truncated after it was opened.
            check_declared_duration(actual_stop / self.rate, self.sample_count / self.rate)
        block = np.frombuffer(data, _SAMPLE_TYPE).astype(np.float32)
        block *= PCM_16_STEP
        return block.reshape(-1, self.channel_count)
