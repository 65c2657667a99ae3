"""Reading the selected part of a recording as one continuous utterance."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.errors import DataError
from spoofkit.io.audio import (
    AUTOMATIC_CHANNEL,
    AudioOptions,
    AudioStream,
    DistinctChannelsError,
    Recording,
    convert_to_pcm,
    write_wav,
)
from spoofkit.io.audio_description import AudioDescription, describe_audio
from spoofkit.io.datadir import Utterance
from spoofkit.io.temporary_files import report_storage_errors
from spoofkit.verdicts.comparison.selection import SelectedRecording
from spoofkit.verdicts.comparison.time_ranges import TimeRange, intersect_ranges, map_to_recording

_MAX_OVERSHOOT_SECONDS = 0.5
_FADE_SECONDS = 0.005
_TEMPORARY_BITS = 32


@dataclass(frozen=True)
class SelectedAudio:
    """The audio of a selection.

    Attributes
    ----------
    selected : SelectedRecording
        The selection, whose time ranges end within the recording.
    description : AudioDescription
        The whole file.
    utterance : Utterance
        The concatenation of the time ranges.
    options : AudioOptions
        How `utterance` is read.
    """

    selected: SelectedRecording
    description: AudioDescription
    utterance: Utterance
    options: AudioOptions

    def open_recording(self) -> Recording:
        """Return the selected samples."""
        return Recording(self.utterance, self.options)

    def map_to_recording(self, start: float, end: float) -> list[TimeRange]:
        """Return the times in the file of the part of `utterance` from `start` to `end` seconds."""
        return list(map_to_recording(TimeRange(start, end), self.selected.time_ranges))


@contextmanager
def open_selected_audio(selected: SelectedRecording, options: AudioOptions) -> Iterator[SelectedAudio]:
    """Yield the audio of `selected`. Several time ranges are concatenated in a temporary file.

    Raises
    ------
    DataError
        If the file cannot be read, or the selection is empty, exceeds the recording, or needs a channel.
    """
    options = replace(options, channel=selected.channel, allow_upsample=True)
    try:
        description = describe_audio(selected.utterance.source, options.allow_pipes)
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror or error}") from None
    selected = replace(selected, time_ranges=_clip_ranges(selected.time_ranges, description.duration))
    segments = [selected.utterance._replace(start=start, end=end) for start, end in selected.time_ranges]
    try:
        rate = AudioStream(segments[0], None, options).rate
    except DistinctChannelsError as error:
        raise DataError(f"{error}, or for this side alone with --{selected.side}-channel") from None
    if len(segments) == 1:
        yield SelectedAudio(selected, description, segments[0], options)
        return
    with tempfile.TemporaryDirectory(prefix="spoofkit-") as directory:
        path = os.path.join(directory, "selection.wav")
        blocks = (block for segment in segments for block in _fade_edges(AudioStream(segment, None, options)))
        _write_selection(path, blocks, rate)
        utterance = Utterance(selected.utterance.id, path)
        yield SelectedAudio(selected, description, utterance, replace(options, channel=AUTOMATIC_CHANNEL))


def _clip_ranges(ranges: list[TimeRange], duration: float) -> list[TimeRange]:
    last_time = max((time for time_range in ranges for time in time_range if np.isfinite(time)), default=0)
    if last_time > duration + _MAX_OVERSHOOT_SECONDS:
        raise DataError(
            f"the selection reaches {last_time:g} s, and the recording lasts {duration:g} s; check that the times or "
            "labels are those of this recording"
        )
    clipped_ranges = intersect_ranges(ranges, [TimeRange(0, duration)])
    if not clipped_ranges:
        raise DataError("no audio is selected; check the time ranges, and that the speaker has a turn without overlap")
    return clipped_ranges


def _fade_edges(stream: AudioStream) -> Iterator[Samples]:
    """Yield the blocks of `stream` with a linear fade at both ends, so that a join makes no click."""
    sample_count = sum(map(len, stream))
    offset = 0
    for block in stream:
        positions = offset + np.arange(len(block)) + 0.5
        gains = np.minimum(np.minimum(positions, sample_count - positions) / (_FADE_SECONDS * stream.rate), 1)
        yield (block * gains).astype(np.float32)
        offset += len(block)


def _write_selection(path: str, blocks: Iterator[Samples], rate: int) -> None:
    with report_storage_errors():
        write_wav(path, (convert_to_pcm(block, _TEMPORARY_BITS) for block in blocks), rate)
