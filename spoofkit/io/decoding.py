"""Choosing a decoder for each stream of a file.

libsndfile reads PCM and FLAC in place. A format in which it cannot seek exactly is decoded once to a temporary file:
Ogg by libsndfile, and all others by FFmpeg.
"""

import os
import threading
from typing import override

import numpy as np
import soundfile

from spoofkit.errors import DataError
from spoofkit.io.audio_tracks import (
    BLOCK_VALUES,
    MultichannelBlock,
    SpooledTrack,
    Track,
    check_declared_duration,
    check_float_range,
)
from spoofkit.io.byte_range import ByteRange, ByteRangeReader
from spoofkit.io.plain_wav import PCM_16_STEP, open_plain_wav
from spoofkit.io.stream_boundaries import EncodedStream, StreamKind, split_streams

_UNKNOWN_SAMPLE_COUNT = 2**63 - 1
_FLOAT_SUBTYPES = ("FLOAT", "DOUBLE")
_SEEKABLE_SUBTYPES = ("PCM_", "ULAW", "ALAW", *_FLOAT_SUBTYPES)  # FLAC reports the PCM subtypes.


def decode_tracks(content: ByteRange) -> list[Track]:
    """Return the audio tracks of the file `content`. Concatenated streams are joined track by track.

    Raises
    ------
    DataError
        If the file cannot be decoded whole.
    """
    if not content.size:
        raise DataError("the file is empty")
    plain_track = open_plain_wav(content)
    if plain_track:
        return [plain_track]
    streams = list(split_streams(content))
    if not streams:
        raise DataError("the file is cut: it holds tags and no audio; copy or export it again")
    tracks = _decode_stream(streams[0])
    if len(streams) == 1:
        return tracks
    joined_tracks = [SpooledTrack(track.rate, track.channel_count) for track in tracks]
    _append_tracks(joined_tracks, tracks)
    for stream in streams[1:]:
        _append_tracks(joined_tracks, _decode_stream(stream))
    return list(joined_tracks)


def _append_tracks(joined_tracks: list[SpooledTrack], tracks: list[Track]) -> None:
    if len(tracks) != len(joined_tracks):
        raise DataError("joins recordings that differ in their number of audio tracks; give them as separate files")
    for joined_track, track in zip(joined_tracks, tracks, strict=True):
        joined_track.append_track(track)


def _decode_stream(stream: EncodedStream) -> list[Track]:
    if stream.kind in (StreamKind.SEEKABLE, StreamKind.OGG):
        try:
            return [_decode_with_libsndfile(stream)]
        except soundfile.LibsndfileError, _IncompleteReadError:
            pass
    return _decode_with_ffmpeg(stream)


def _decode_with_ffmpeg(stream: EncodedStream) -> list[Track]:
    from spoofkit.io.ffmpeg_decoding import decode_with_ffmpeg  # Importing PyAV would slow the reading of PCM.

    return decode_with_ffmpeg(stream)


def _decode_with_libsndfile(stream: EncodedStream) -> Track:
    decoder = _LibsndfileDecoder(stream.content)
    has_known_length = decoder.frames != _UNKNOWN_SAMPLE_COUNT
    if has_known_length and decoder.encoding.startswith(_SEEKABLE_SUBTYPES):
        return _SeekableTrack(decoder, stream)
    with decoder:
        track = SpooledTrack(decoder.samplerate, decoder.channels)
        while len(block := decoder.read_samples(BLOCK_VALUES // decoder.channels)):
            track.append_block(block)
        if has_known_length and track.sample_count < decoder.frames:  # An Ogg stream with a timestamp gap does this.
            raise _IncompleteReadError
    return track


class _IncompleteReadError(Exception):
    """libsndfile delivered fewer samples than the header declares."""


class _LibsndfileDecoder(soundfile.SoundFile):  # type: ignore[misc]
    """Opens `content` without a file name, so that the contents decide the format."""

    def __init__(self, content: ByteRange) -> None:
        if content.covers_file:
            os.lseek(content.descriptor.fileno, 0, os.SEEK_SET)
            super().__init__(os.dup(content.descriptor.fileno))
        else:
            super().__init__(ByteRangeReader(content))
        self.encoding: str = self.subtype  # The property queries libsndfile on every access.

    def seekable(self) -> bool:
        """Return False, or soundfile seeks after each read, which is inexact in Ogg and fails in streamed FLAC."""
        return False

    def read_samples(self, sample_count: int) -> MultichannelBlock:
        """Return the next `sample_count` samples, or fewer at the end."""
        block: MultichannelBlock
        if self.encoding == "PCM_16":  # NumPy converts to float several times faster than libsndfile.
            block = self.read(sample_count, "int16", always_2d=True).astype(np.float32)
            block *= PCM_16_STEP
        else:
            block = self.read(sample_count, "float32", always_2d=True)
        if self.encoding in _FLOAT_SUBTYPES:
            check_float_range(block)
        return np.asarray(block, np.float32)


class _SeekableTrack(Track):
    """Reads `stream` in place with `decoder`. FFmpeg takes over if libsndfile rejects a FLAC frame."""

    def __init__(self, decoder: _LibsndfileDecoder, stream: EncodedStream) -> None:
        self.rate = decoder.samplerate
        self.channel_count = decoder.channels
        self.sample_count = decoder.frames
        self._decoder = decoder
        self._stream = stream
        self._position = 0
        self._fallback_track: Track | None = None
        self._lock = threading.Lock()

    @override
    def read_block(self, start: int, stop: int) -> MultichannelBlock:
        with self._lock:
            if self._fallback_track is None:
                try:
                    return self._read_with_libsndfile(start, stop)
                except soundfile.LibsndfileError, _IncompleteReadError:
                    track = _decode_with_ffmpeg(self._stream)[0]
                    check_declared_duration(track.sample_count / track.rate, self.sample_count / self.rate)
                    self._fallback_track = track
            return self._fallback_track.read_block(start, stop)

    def _read_with_libsndfile(self, start: int, stop: int) -> MultichannelBlock:
        needs_seek = start != self._position
        self._position = -1  # The position is unknown if the read fails.
        if needs_seek:
            self._decoder.seek(start)
        block = self._decoder.read_samples(stop - start)
        if len(block) < stop - start:
            raise _IncompleteReadError
        self._position = stop
        return block
