"""Opening a recording from a path, a command or a file object, and keeping it open for its other segments."""

import logging
import os
import re
import shutil
import stat
import threading
from collections import OrderedDict
from collections.abc import Hashable
from functools import cached_property
from typing import IO, Self

from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError
from spoofkit.io.audio_channels import Sound, list_sounds
from spoofkit.io.audio_tracks import BLOCK_VALUES, MemoryTrack
from spoofkit.io.byte_range import ByteRange, FileDescriptor
from spoofkit.io.decoding import decode_tracks
from spoofkit.io.file_types import get_file_identity
from spoofkit.io.pipes import is_command, open_command_output
from spoofkit.io.temporary_files import spool_stream

log = logging.getLogger(__name__)

_MAX_MEMORY_VALUES = 4 * BLOCK_VALUES
_MAX_CACHED_SOURCES = 1024
_MAX_DESCRIPTORS_PER_SOURCE = 4  # A source usually holds 2, which leaves half of the process's limit free.
_MAX_CACHE_BYTES = 4 << 30
_MAX_FREE_SPACE_FRACTION = 0.25


class AudioSource:
    """The decoded tracks of the file `content`. Its files are closed when the last reference to it is dropped.

    Parameters
    ----------
    content : ByteRange
        The encoded file.
    name : str
        Identifies the recording in warnings.

    Attributes
    ----------
    tracks : list of Track
        The audio tracks.
    encoded_bytes : int
        The size of `content`.
    """

    def __init__(self, content: ByteRange, name: str) -> None:
        self.tracks = decode_tracks(content)
        self.encoded_bytes = content.size
        gap_seconds = max(track.gap_seconds for track in self.tracks)
        if gap_seconds:
            log.warning("%s: gaps in the timestamps, %.2f s in total, are read as silence", name, gap_seconds)

    @classmethod
    def from_file(cls, file: IO[bytes], name: str) -> Self:
        """Read the binary `file` from its current position to its end, and leave it open."""
        return cls(spool_stream(file), name)

    @cached_property
    def sounds(self) -> list[Sound]:
        """The distinct sounds of the whole recording, so that all of its segments use the same channels."""
        return list_sounds(self.tracks)

    def list_channels(self) -> list[Sound]:
        """Return each channel of each track, in the order in which `--channel` counts them."""
        return [
            Sound(track_index, (channel_index,))
            for track_index, track in enumerate(self.tracks)
            for channel_index in range(track.channel_count)
        ]

    def list_sound_channels(self) -> list[int]:
        """Return, for each of `sounds`, the index of its first channel in `list_channels`."""
        channels = self.list_channels()
        return [channels.index(Sound(sound.track_index, sound.channel_indices[:1])) for sound in self.sounds]

    def load_short_tracks(self) -> None:
        """Keep short multichannel tracks in memory, since `sounds` and the reader would each decode them."""
        for index, track in enumerate(self.tracks):
            if track.channel_count > 1 and track.sample_count * track.channel_count <= _MAX_MEMORY_VALUES:
                self.tracks[index] = MemoryTrack(track)


def open_source(source: str, is_segment: bool, allow_pipes: bool) -> AudioSource:
    """Open a recording.

    Parameters
    ----------
    source : str
        A path, or a shell command that ends in `|`.
    is_segment : bool
        Only a part will be read, so the recording is cached for its other segments.
    allow_pipes : bool
        Whether a command may run.

    Raises
    ------
    DataError
        If the recording cannot be decoded whole, or if its command fails.
    OSError
        If the file cannot be read.
    """
    if not is_segment:
        audio_source = AudioSource(_open_content(source, allow_pipes), source)
        audio_source.load_short_tracks()
        return audio_source
    cache = _get_source_cache(os.getpid())
    cache_key = (os.getcwd(), source, allow_pipes, get_file_identity(source))
    cached_source = cache.get_source(cache_key)
    if cached_source:
        return cached_source
    audio_source = AudioSource(_open_content(source, allow_pipes), source)
    temporary_bytes = sum(track.temporary_bytes for track in audio_source.tracks)
    if is_command(source):
        temporary_bytes += audio_source.encoded_bytes
    cache.add_source(cache_key, audio_source, temporary_bytes)
    return audio_source


def _open_content(source: str, allow_pipes: bool) -> ByteRange:
    if is_command(source):
        with open_command_output(source, allow_pipes) as output_file:
            return ByteRange.from_descriptor(FileDescriptor(os.dup(output_file.fileno())))
    try:
        descriptor = FileDescriptor(os.open(source, os.O_RDONLY))
    except OSError:
        if re.search(r"\.ark:\d+$", source):
            raise DataError("is an offset in a Kaldi ark; list it as the command `wav-copy FILE.ark:N - |`") from None
        raise
    status = os.fstat(descriptor.fileno)
    if stat.S_ISREG(status.st_mode):
        return ByteRange(descriptor, 0, status.st_size)
    with open(descriptor.fileno, "rb", closefd=False) as stream:
        return spool_stream(stream)


class _SourceCache:
    """The most recently used sources, within limits on descriptors and temporary space. It is thread-safe."""

    def __init__(self) -> None:
        self._sources: OrderedDict[Hashable, AudioSource] = OrderedDict()
        self._lock = threading.Lock()
        self._max_count = min(_MAX_CACHED_SOURCES, os.sysconf("SC_OPEN_MAX") // _MAX_DESCRIPTORS_PER_SOURCE)
        self._byte_counts: dict[Hashable, int] = {}
        self._total_bytes = 0

    def get_source(self, cache_key: Hashable) -> AudioSource | None:
        """Return the source stored under `cache_key`, if any."""
        with self._lock:
            if cache_key in self._sources:
                self._sources.move_to_end(cache_key)
            return self._sources.get(cache_key)

    def add_source(self, cache_key: Hashable, source: AudioSource, temporary_bytes: int) -> None:
        """Store `source`, which holds `temporary_bytes`, and evict the least recently used others beyond the limits."""
        max_bytes = _compute_max_cache_bytes() if temporary_bytes else _MAX_CACHE_BYTES
        with self._lock:
            if cache_key in self._sources:
                return
            self._sources[cache_key] = source
            self._byte_counts[cache_key] = temporary_bytes
            self._total_bytes += temporary_bytes
            while len(self._sources) > 1 and (len(self._sources) > self._max_count or self._total_bytes > max_bytes):
                evicted_key, _ = self._sources.popitem(last=False)
                self._total_bytes -= self._byte_counts.pop(evicted_key)


def _compute_max_cache_bytes() -> int:
    """The limit follows the free space, which the other workers' caches also reduce."""
    import tempfile

    return min(_MAX_CACHE_BYTES, int(_MAX_FREE_SPACE_FRACTION * shutil.disk_usage(tempfile.gettempdir()).free))


@cache_per_command(max_size=1)
def _get_source_cache(_process_id: int) -> _SourceCache:
    """A forked worker gets a new cache, because inherited decoders would share file positions with its parent."""
    return _SourceCache()
