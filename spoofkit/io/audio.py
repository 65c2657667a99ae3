"""Reading recordings as mono float32 at a requested sample rate, and writing WAV files."""

import os
import wave
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice
from typing import IO

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.resampling import resample_blocks
from spoofkit.errors import DataError, format_count, prefix_errors
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio_channels import Sound
from spoofkit.io.audio_source import AudioSource, open_source
from spoofkit.io.audio_tracks import MultichannelBlock, Track
from spoofkit.io.datadir import Utterance
from spoofkit.io.provenance import RecordingHasher
from spoofkit.io.temporary_files import TemporaryStorageError

type AudioInput = StrPath | IO[bytes]
"""A path, or a binary file object that is read from its current position."""

AUTOMATIC_CHANNEL = -1
"""The value of `AudioOptions.channel` that selects the one sound that a recording holds."""

_MAX_BUFFERED_BLOCKS = 3
_MAX_SEGMENT_OVERSHOOT_SECONDS = 0.5  # As in Kaldi's extract-segments.


class DistinctChannelsError(DataError):
    """The channels of a recording hold different sounds, and none was selected."""


@dataclass(frozen=True)
class AudioOptions:
    """How audio is read.

    Attributes
    ----------
    channel : int
        Index of the channel to read, counted from 0 through all audio tracks, or `AUTOMATIC_CHANNEL`.
    allow_upsample : bool
        Accept audio whose sample rate is below the requested one.
    allow_pipes : bool
        Run sources that are shell commands.
    """

    channel: int = AUTOMATIC_CHANNEL
    allow_upsample: bool = False
    allow_pipes: bool = False


class AudioStream:
    """The mono samples of an utterance, as blocks that can be iterated repeatedly. Only a short one stays in memory.

    Parameters
    ----------
    utterance : Utterance
        The recording or segment.
    rate : int or None
        The requested sample rate in Hz; None keeps the native rate.
    options : AudioOptions
        How the audio is read.
    source : AudioSource, optional
        The utterance's recording, if it is already open.

    Attributes
    ----------
    rate, native_rate : int
        The sample rates of the blocks and of the file, in Hz.
    """

    def __init__(
        self, utterance: Utterance, rate: int | None, options: AudioOptions, source: AudioSource | None = None
    ) -> None:
        with _report_read_errors():
            source = source or open_source(utterance.source, utterance.is_segment, options.allow_pipes)
            sound = _select_sound(source, options.channel)
        self._track = source.tracks[sound.track_index]
        self._channel_indices = sound.channel_indices
        self._sample_range = _compute_sample_range(utterance, self._track)
        self.native_rate = self._track.rate
        self.rate = rate or self.native_rate
        _check_upsampling(self.native_rate, self.rate, options.allow_upsample)
        self._fingerprint: int | None = None
        blocks = self._read_blocks()
        self._first_blocks = list(islice(blocks, _MAX_BUFFERED_BLOCKS))
        self._remaining_blocks = deque([blocks])  # Only the first iteration, in any thread, can pop them.

    def __iter__(self) -> Iterator[Samples]:
        if len(self._first_blocks) < _MAX_BUFFERED_BLOCKS:
            return iter(self._first_blocks)
        try:
            return chain(self._first_blocks, self._remaining_blocks.pop())
        except IndexError:
            return self._read_blocks()

    def compute_fingerprint(self) -> int:
        """Return the fingerprint of the mono samples at their native rate. It costs nothing after one whole pass."""
        if self._fingerprint is None:
            deque(self, maxlen=0)
        assert self._fingerprint is not None
        return self._fingerprint

    def _read_blocks(self) -> Iterator[Samples]:
        return iter(convert_rate(self._read_native_blocks(), self.native_rate, self.rate, allow_upsample=True))

    def _read_native_blocks(self) -> Iterator[Samples]:
        hasher = RecordingHasher()
        with _report_read_errors():
            for block in self._track.read_blocks(*self._sample_range):
                samples = _average_channels(block, self._channel_indices)
                if self._fingerprint is None:
                    hasher.add_block(samples)
                yield samples
        if self._fingerprint is None:
            self._fingerprint = hasher.compute_fingerprint()


class Recording:
    """An utterance that is decoded once and read at any number of sample rates. Calling it with a rate opens a stream.

    Parameters
    ----------
    utterance : Utterance
        The recording or segment.
    options : AudioOptions
        How the audio is read.
    file : binary file object, optional
        Is read instead of `utterance.source`.

    Attributes
    ----------
    native_rate : int
        The sample rate of the file in Hz. It is set when the first stream is opened.
    """

    native_rate: int

    def __init__(self, utterance: Utterance, options: AudioOptions, file: IO[bytes] | None = None) -> None:
        self.utterance = utterance
        self._options = options
        self._file = file
        self._streams: dict[int | None, AudioStream] = {}

    def __call__(self, rate: int) -> AudioStream:
        """Return the audio at `rate` Hz."""
        stream = self.open_with_upsampling(rate)
        _check_upsampling(stream.native_rate, rate, self._options.allow_upsample)
        return stream

    def open_with_upsampling(self, rate: int | None) -> AudioStream:
        """Return the audio at `rate` Hz, even if the native rate is lower. None keeps the native rate."""
        if rate not in self._streams:
            options = replace(self._options, allow_upsample=True)
            self._streams[rate] = AudioStream(self.utterance, rate, options, self._source)
            self.native_rate = self._streams[rate].native_rate
        return self._streams[rate]

    def compute_fingerprint(self) -> int:
        """Return the recording's fingerprint; see `AudioStream.compute_fingerprint`."""
        any_open_rate = next(iter(self._streams), None)
        return self.open_with_upsampling(any_open_rate).compute_fingerprint()

    @cached_property
    def _source(self) -> AudioSource:
        with _report_read_errors():
            if self._file is not None:
                return AudioSource.from_file(self._file, self.utterance.source)
            return open_source(self.utterance.source, self.utterance.is_segment, self._options.allow_pipes)


def open_recording(audio_input: AudioInput, options: AudioOptions) -> Recording:
    """Return the whole of `audio_input` as a `Recording`, whose `utterance.source` names it in messages."""
    if isinstance(audio_input, str | os.PathLike):
        return Recording(Utterance("", os.fspath(audio_input)), options)
    name = getattr(audio_input, "name", f"<{type(audio_input).__name__}>")
    return Recording(Utterance("", str(name)), options, audio_input)


def read_audio(
    path: AudioInput, rate: int = 16000, *, channel: int = AUTOMATIC_CHANNEL, allow_upsample: bool = False
) -> Samples:
    """Read a whole recording as mono float32 samples with full scale at 1, shape (sample_count,).

    Parameters
    ----------
    path : path or binary file object
        The recording. A file object, such as `io.BytesIO`, is read from its current position and left open.
    rate : int
        Sample rate of the result in Hz.
    channel : int
        Index of the channel to read, from 0. The default, -1, reads the one sound that the channels hold.
    allow_upsample : bool
        Accept a recording whose sample rate is below `rate`.

    Raises
    ------
    DataError
        If the recording cannot be read whole, or if its channels differ and none is selected.
    """
    recording = open_recording(path, AudioOptions(channel, allow_upsample))
    with prefix_errors(recording.utterance.source):
        return np.concatenate(list(recording(rate)))


def list_distinct_channels(utterance: Utterance, options: AudioOptions) -> list[int]:
    """Return a value of `AudioOptions.channel` for each distinct, non-silent sound of the utterance's recording.

    The result is `[options.channel]` if that selects a channel, or if the recording holds one sound.
    """
    if options.channel != AUTOMATIC_CHANNEL:
        return [options.channel]
    with _report_read_errors():
        source = open_source(utterance.source, utterance.is_segment, options.allow_pipes)
        return [AUTOMATIC_CHANNEL] if len(source.sounds) == 1 else source.list_sound_channels()


def create_resampling_cache(
    samples: Samples, native_rate: int, allow_upsample: bool = True
) -> Callable[[int], list[Samples]]:
    """Return a function from a rate in Hz to blocks of `samples` at that rate, like a `Recording` in memory."""
    return cache(lambda rate: list(convert_rate([samples], native_rate, rate, allow_upsample)))


def convert_rate(blocks: Iterable[Samples], native_rate: int, rate: int, allow_upsample: bool) -> Iterable[Samples]:
    """Resample `blocks` from `native_rate` to `rate`, in Hz. A higher `rate` is an error unless `allow_upsample`."""
    _check_upsampling(native_rate, rate, allow_upsample)
    return blocks if rate == native_rate else resample_blocks(blocks, native_rate, rate)


def _check_upsampling(native_rate: int, rate: int, allow_upsample: bool) -> None:
    if native_rate < rate and not allow_upsample:
        raise DataError(
            f"the audio is at {native_rate} Hz and the features need {rate} Hz, so the top of the band would be empty; "
            f"pass --allow-upsample to accept that, or train at {native_rate} Hz (--sample-frequency; `run own --rate`)"
        )


@contextmanager
def _report_read_errors() -> Iterator[None]:
    try:
        yield
    except TemporaryStorageError:
        raise
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror or error}") from None


def _select_sound(source: AudioSource, channel: int) -> Sound:
    if channel >= 0:
        channels = source.list_channels()
        if channel >= len(channels):
            raise DataError(
                f"--channel={channel} does not exist: the file has {format_count(len(channels), 'channel')}, "
                "counted from 0"
            )
        return channels[channel]
    if len(source.sounds) > 1:
        subject = "channels" if len(source.tracks) == 1 else f"{len(source.tracks)} audio tracks"
        choices = " or ".join(map(str, source.list_sound_channels()))
        raise DistinctChannelsError(f"its {subject} hold different sounds; select one with --channel ({choices})")
    return source.sounds[0]


def _compute_sample_range(utterance: Utterance, track: Track) -> tuple[int, int]:
    duration = track.sample_count / track.rate
    end = duration if utterance.end is None else utterance.end
    if utterance.start > duration or end > duration + _MAX_SEGMENT_OVERSHOOT_SECONDS:
        raise DataError(
            f"the segment from {utterance.start:g} to {end:g} s runs past the recording's {duration:g} s; "
            "correct its times in `segments`"
        )
    return round(utterance.start * track.rate), min(round(end * track.rate), track.sample_count)


def _average_channels(block: MultichannelBlock, channel_indices: tuple[int, ...]) -> Samples:
    if len(channel_indices) == 1:
        return np.ascontiguousarray(block[:, channel_indices[0]])
    weights = np.zeros(block.shape[1], np.float32)
    weights[list(channel_indices)] = 1 / len(channel_indices)
    return block @ weights


def convert_to_pcm(samples: FloatArray, bits: int = 16) -> NDArray[np.signedinteger]:
    """Round `samples`, with full scale at 1, to integers of `bits` bits (16 or 32), and clip them to that range."""
    scale = 2.0 ** (bits - 1)
    scaled = np.multiply(samples, scale, dtype=np.float32 if bits == 16 else np.float64)
    np.rint(scaled, out=scaled)
    np.clip(scaled, -scale, scale - 1, out=scaled)
    pcm: NDArray[np.signedinteger] = scaled.astype(f"int{bits}")
    return pcm


def write_wav(path: StrPath, blocks: Iterable[NDArray[np.signedinteger]], rate: int) -> None:
    """Write integer `blocks` as a mono WAV file at `rate` Hz. If there is no block, no file is created.

    It uses the `wave` module, which reports a full disk, as libsndfile does not.
    """
    remaining_blocks = iter(blocks)
    first_block = next(remaining_blocks, None)
    if first_block is None:
        return
    with open(path, "wb") as file, wave.open(file, "wb") as writer:
        writer.setparams((1, first_block.itemsize, rate, len(first_block), "NONE", ""))
        for block in chain([first_block], remaining_blocks):
            writer.writeframesraw(block.data)
