"""Describing a file as a case report lists it: its digest, container, codec and duration."""

import os
from dataclasses import dataclass

from spoofkit.io.audio_source import open_source
from spoofkit.io.file_types import get_cached_sha256
from spoofkit.io.pipes import is_command


@dataclass(frozen=True)
class AudioDescription:
    """The properties of a whole recording.

    Attributes
    ----------
    sha256 : str, optional
        The digest of the file; None if the audio came from a command or a pipe.
    byte_count : int
        The size of the encoded audio.
    container, codec : str, optional
        FFmpeg's names of the format and of the codecs of the audio tracks; None if FFmpeg cannot probe the file.
    rate : int
        The sample rate of the first track in Hz.
    channel_count : int
        The number of channels in all tracks.
    duration : float
        The decoded length of the longest track in seconds.
    """

    sha256: str | None
    byte_count: int
    container: str | None
    codec: str | None
    rate: int
    channel_count: int
    duration: float

    def to_dict(self) -> dict[str, object]:
        """Return the entries of a recording in `compare --json`."""
        return {
            "sha256": self.sha256,
            "bytes": self.byte_count,
            "container": self.container,
            "codec": self.codec,
            "rate": self.rate,
            "channels": self.channel_count,
            "duration": self.duration,
        }


def describe_audio(source: str, allow_pipes: bool) -> AudioDescription:
    """Describe `source`, a path or a command that ends in `|`. It stays cached for reading its segments.

    Raises
    ------
    DataError
        If the recording cannot be decoded whole.
    OSError
        If the file cannot be read.
    """
    audio_source = open_source(source, True, allow_pipes)
    is_file = not is_command(source) and os.path.isfile(source)
    container, codec = _probe_format(source) if is_file else (None, None)
    tracks = audio_source.tracks
    return AudioDescription(
        sha256=get_cached_sha256(source) if is_file else None,
        byte_count=audio_source.encoded_bytes,
        container=container,
        codec=codec,
        rate=tracks[0].rate,
        channel_count=sum(track.channel_count for track in tracks),
        duration=max(track.sample_count / track.rate for track in tracks),
    )


def _probe_format(path: str) -> tuple[str | None, str | None]:
    import av

    try:
        # With no protocol allowed, FFmpeg opens no file or address that the content names.
        with (
            open(path, "rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container,
        ):
            codecs = [
                stream.codec_context.codec.long_name for stream in container.streams.audio if stream.codec_context
            ]
            return container.format.long_name, ", ".join(dict.fromkeys(codecs)) or None
    except av.FFmpegError:
        return None, None
