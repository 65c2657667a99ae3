"""Decoding every audio track of one stream with FFmpeg's libraries, through PyAV."""

from typing import cast

import av
import numpy as np
from av.container import InputContainer

from spoofkit.errors import DataError
from spoofkit.io.audio_tracks import BLOCK_VALUES, MultichannelBlock, SpooledTrack, Track, check_declared_duration
from spoofkit.io.byte_range import ByteRangeReader
from spoofkit.io.stream_boundaries import EncodedStream, StreamKind

_MIN_GAP_SECONDS = 0.08  # A smaller offset between timestamps and decoded samples is recorder jitter.
_CODEC_DELAY_SECONDS = 0.2  # A container may count this much encoder delay and padding that is not decoded.
_VIDEO_FRAME_SECONDS = 1.0  # The last video frame may be stored without its duration.
_MAX_TRAILING_BAD_PACKETS = 2  # A stream capture stops inside a packet, and a tag may follow.
_SPHERE_HEADER_BYTES = 1024

# FFmpeg's names of the containers that declare a duration. For the others it is an estimate from the bit rate.
_LOSSLESS_FORMATS = frozenset({"flac", "nistsphere", "wv", "ape", "tta"})
_FORMATS_WITH_TRACK_DURATION = frozenset({"mp4"})
_FORMATS_WITH_FILE_DURATION = frozenset({"matroska", "flv"})


def decode_with_ffmpeg(stream: EncodedStream) -> list[Track]:
    """Decode all audio tracks of `stream` to temporary files.

    Raises
    ------
    DataError
        If the stream has no audio, is damaged or truncated, or changes its sample rate or channel count.
    """
    # With no protocol allowed, a playlist under an audio name cannot make FFmpeg open other files or addresses.
    options = {"protocol_whitelist": "none"}
    if stream.kind is StreamKind.UNSIZED_WAV:
        options["ignore_length"] = "1"
    format_name = "mp3" if stream.kind is StreamKind.MP3 else None
    try:
        with av.open(ByteRangeReader(stream.content), "r", format_name, container_options=options) as container:
            return _decode_container(container)
    except av.FFmpegError as error:
        raise _create_decoding_error(stream, error.strerror or "no reason given") from None
    except _NoAudioError as error:
        raise _create_decoding_error(stream, str(error)) from None


class _NoAudioError(Exception):
    """FFmpeg recognises the container, but decodes no audio from it."""


def _create_decoding_error(stream: EncodedStream, reason: str) -> DataError:
    header = stream.content.read_bytes(0, _SPHERE_HEADER_BYTES)
    if header.startswith(b"NIST_1A") and b"law,embedded-shorten" in header:
        return DataError(
            "is SPHERE with the coding `ulaw,embedded-shorten`, which neither libsndfile nor FFmpeg decodes; "
            "list it in wav.scp as the command `sph2pipe -f wav -p FILE |`"
        )
    return DataError(f"cannot be decoded ({reason}); it is cut, damaged or not audio")


def _decode_container(container: InputContainer) -> list[Track]:
    if not container.streams.audio:
        raise DataError("the file has no audio track")
    format_names = set(container.format.name.split(","))
    is_lossless = bool(format_names & _LOSSLESS_FORMATS)
    # Phones add a spatial audio track, for which FFmpeg has no decoder, beside the ordinary one.
    decodable_streams = [stream for stream in container.streams.audio if stream.codec_context]
    decoders = {stream.index: _TrackDecoder(stream, is_lossless) for stream in decodable_streams}
    end_seconds = 0.0
    has_file_duration = bool(format_names & _FORMATS_WITH_FILE_DURATION)
    for packet in container.demux():
        if packet.stream and packet.stream.index in decoders:
            decoders[packet.stream.index].decode_packet(cast("av.Packet[av.AudioStream]", packet))
        if has_file_duration and packet.pts is not None and packet.time_base:
            end_seconds = max(end_seconds, (packet.pts + (packet.duration or 0)) * float(packet.time_base))

    tracks: list[Track] = []
    for stream in decodable_streams:
        track = decoders[stream.index].finish_track()
        if stream.duration and stream.time_base and (is_lossless or format_names & _FORMATS_WITH_TRACK_DURATION):
            decoded_seconds = track.sample_count / track.rate if track else 0.0
            tolerance_seconds = 0.0 if is_lossless else _CODEC_DELAY_SECONDS
            check_declared_duration(decoded_seconds, float(stream.duration * stream.time_base), tolerance_seconds)
        if track:
            tracks.append(track)
    if not tracks:
        raise _NoAudioError("no audio frame is valid")
    if has_file_duration and container.duration:
        tolerance_seconds = _VIDEO_FRAME_SECONDS if container.streams.video else _CODEC_DELAY_SECONDS
        check_declared_duration(end_seconds, container.duration / av.time_base, tolerance_seconds)
    return tracks


class _TrackDecoder:
    """Decodes the packets of `stream` to a `SpooledTrack`, in which a sample's index follows its timestamp.

    If `is_lossless`, the container's timestamps count samples, so a gap is damage and is not filled.
    """

    def __init__(self, stream: av.AudioStream, is_lossless: bool) -> None:
        self._is_lossless = is_lossless
        if is_lossless:
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self._converter = av.AudioResampler("flt")
        self._track: SpooledTrack | None = None
        self._origin_seconds: float | None = None
        self._pending_blocks: list[MultichannelBlock] = []
        self._pending_sample_count = 0
        self._bad_packet_count = 0

    def decode_packet(self, packet: av.Packet[av.AudioStream]) -> None:
        """Decode `packet`. Invalid packets are tolerated only at the start and the end of the track."""
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            self._bad_packet_count += 1
            self._check_bad_packets(_MAX_TRAILING_BAD_PACKETS)
            return
        for frame in frames:
            if packet.size:  # An empty packet flushes frames that preceded the invalid packets.
                self._check_bad_packets(0)
                self._bad_packet_count = 0
            self._append_frame(frame)

    def finish_track(self) -> SpooledTrack | None:
        """Return the track, or None if no packet was valid."""
        self._flush_blocks()
        return self._track

    def _check_bad_packets(self, max_count: int) -> None:
        if self._track and self._bad_packet_count > max_count:
            seconds = (self._track.sample_count + self._pending_sample_count) / self._track.rate
            raise DataError(f"the file is cut or damaged: decoding fails at {seconds:.2f} s; copy or export it again")

    def _append_frame(self, frame: av.AudioFrame) -> None:
        channel_count = frame.layout.nb_channels
        if self._track is None:
            self._track = SpooledTrack(frame.sample_rate, channel_count)
        self._track.check_format(frame.sample_rate, channel_count)
        if frame.time is not None and not self._is_lossless:
            self._fill_gap(self._track, frame.time)
        for converted_frame in self._converter.resample(frame):
            values = np.frombuffer(converted_frame.planes[0], np.float32, converted_frame.samples * channel_count)
            self._pending_blocks.append(values.reshape(-1, channel_count))
            self._pending_sample_count += converted_frame.samples
        if self._pending_sample_count * channel_count >= BLOCK_VALUES:
            self._flush_blocks()

    def _fill_gap(self, track: SpooledTrack, timestamp_seconds: float) -> None:
        decoded_seconds = (track.sample_count + self._pending_sample_count) / track.rate
        if self._origin_seconds is None:
            self._origin_seconds = timestamp_seconds - decoded_seconds
        gap_seconds = timestamp_seconds - self._origin_seconds - decoded_seconds
        if gap_seconds >= _MIN_GAP_SECONDS:
            self._flush_blocks()
            track.append_gap(round(gap_seconds * track.rate))

    def _flush_blocks(self) -> None:
        if self._track and self._pending_blocks:
            self._track.append_block(np.concatenate(self._pending_blocks))
        self._pending_blocks.clear()
        self._pending_sample_count = 0
