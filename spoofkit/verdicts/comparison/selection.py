"""Selecting one speaker in a recording: by channel, by time range, or by the labels of an annotation file."""

import logging
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.annotations import ANNOTATION_EXTENSIONS, LabelledInterval, read_annotations
from spoofkit.io.datadir import Utterance
from spoofkit.io.file_types import compute_sha256
from spoofkit.verdicts.comparison.time_ranges import (
    TimeRange,
    intersect_ranges,
    merge_ranges,
    subtract_ranges,
    sum_durations,
)

log = logging.getLogger(__name__)

KNOWN = "known"
QUESTIONED = "questioned"

_MAX_OVERLAP_FRACTION = 0.5  # A label or tier that covers more of the selection is a transcription or a section title.
_MAX_LISTED_NAMES = 10


@dataclass(frozen=True)
class Selection:
    """The part of each recording of one side that holds the speaker. The criteria that are given must all hold.

    Attributes
    ----------
    channel : int, optional
        The channel, counted from 0.
    time_ranges : sequence of (float, float)
        Start and end times in seconds. The side must then be one recording.
    label_paths : sequence of str
        RTTM, Audacity label or TextGrid files, or directories of them.
    speakers : sequence of str
        The speaker's names in those files: an RTTM speaker, a label's text, or a TextGrid tier.
    """

    channel: int | None = None
    time_ranges: Sequence[tuple[float, float]] = ()
    label_paths: Sequence[str] = ()
    speakers: Sequence[str] = ()

    def list_label_files(self) -> list[str]:
        """Return `label_paths`, with each directory replaced by the annotation files in it."""
        file_paths = []
        for path in self.label_paths:
            if not os.path.isdir(path):
                file_paths.append(path)
                continue
            names = [name for name in sorted(os.listdir(path)) if name.lower().endswith(ANNOTATION_EXTENSIONS)]
            if not names:
                raise DataError(f"{path}: holds no .rttm, .TextGrid or .txt file; give the annotation files")
            file_paths += [os.path.join(path, name) for name in names if not name.startswith(".")]
        return list(dict.fromkeys(file_paths))


@dataclass(frozen=True)
class LabelSource:
    """The annotation file `path` with digest `sha256`, the `speaker` selected in it, and the excluded overlap."""

    path: str
    sha256: str
    speaker: str
    overlap_seconds: float

    def to_dict(self) -> dict[str, object]:
        """Return the `labels` entry of a recording in `compare --json`."""
        return {
            "file": self.path,
            "sha256": self.sha256,
            "speaker": self.speaker,
            "overlap_seconds": self.overlap_seconds,
        }


@dataclass(frozen=True)
class SelectedRecording:
    """An `utterance` of a `side`, its `channel`, sorted `time_ranges` in its file, and any `labels` that gave them."""

    side: str
    utterance: Utterance
    channel: int
    time_ranges: list[TimeRange]
    labels: LabelSource | None = None


class _Annotation(NamedTuple):
    """The `intervals` that the file `path` has for the recording `name`."""

    path: str
    name: str
    intervals: list[LabelledInterval]


def apply_selection(
    utterances: Sequence[Utterance], selection: Selection, side: str, default_channel: int
) -> list[SelectedRecording]:
    """Return the selected part of each of `utterances`. No audio is read.

    Parameters
    ----------
    utterances : sequence of Utterance
        The recordings of one side.
    selection : Selection
        The criteria.
    side : str
        `known` or `questioned`, which starts the names of the options in messages.
    default_channel : int
        The channel if `selection` has none.
    """
    source_count = len({utterance.source for utterance in utterances})
    if selection.time_ranges and source_count > 1:
        raise DataError(
            f"--{side}-time is for one recording, and there are {source_count:,}; give each an annotation file "
            f"with --{side}-labels"
        )
    if selection.speakers and not selection.label_paths:
        raise DataError(f"--{side}-speaker names a speaker in an annotation file; give that with --{side}-labels")
    annotations = [annotation for path in selection.list_label_files() for annotation in _split_by_recording(path)]
    channel = default_channel if selection.channel is None else selection.channel
    _check_speakers_exist(selection.speakers, annotations, side)
    recordings = []
    sources_by_annotation: dict[tuple[str, str], str] = {}
    for utterance in utterances:
        recording = SelectedRecording(side, utterance, channel, [TimeRange(utterance.start, utterance.end or math.inf)])
        if selection.time_ranges:
            requested_ranges = merge_ranges(TimeRange(*time_range) for time_range in selection.time_ranges)
            recording = replace(recording, time_ranges=intersect_ranges(recording.time_ranges, requested_ranges))
        if annotations:
            annotation = _find_annotation(utterance, annotations, side, is_only_recording=source_count == 1)
            source = sources_by_annotation.setdefault((annotation.path, annotation.name), utterance.source)
            if source != utterance.source:
                raise DataError(
                    f"{annotation.path}: its name {annotation.name} matches both {source} and {utterance.source}; "
                    "give the recordings distinct file names"
                )
            recording = _select_speaker(recording, annotation, selection.speakers, side)
        recordings.append(recording)
    return recordings


def _normalise_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _split_by_recording(path: str) -> list[_Annotation]:
    intervals_by_name = defaultdict(list)
    for interval in read_annotations(path):
        intervals_by_name[interval.recording_id or Path(path).stem].append(interval)
    return [_Annotation(path, name, intervals) for name, intervals in intervals_by_name.items()]


def _list_names(intervals: Sequence[LabelledInterval]) -> list[str]:
    """Return the distinct tiers, and then the distinct labels."""
    tiers = [interval.tier for interval in intervals if interval.tier]
    return list(dict.fromkeys([*tiers, *(interval.label for interval in intervals)]))


def _create_speaker_error(path: str, cause: str, intervals: Sequence[LabelledInterval], side: str) -> DataError:
    choices = format_truncated_list(list(map(repr, _list_names(intervals))), None, _MAX_LISTED_NAMES)
    return DataError(f"{path}: {cause}; select one of {choices} with --{side}-speaker")


def _check_speakers_exist(speakers: Sequence[str], annotations: Sequence[_Annotation], side: str) -> None:
    intervals = [interval for annotation in annotations for interval in annotation.intervals]
    names = set(map(_normalise_name, _list_names(intervals)))
    for speaker in speakers:
        if _normalise_name(speaker) not in names:
            raise _create_speaker_error(annotations[0].path, f"has no speaker {speaker!r}", intervals, side)


def _find_annotation(
    utterance: Utterance, annotations: Sequence[_Annotation], side: str, is_only_recording: bool
) -> _Annotation:
    source = Path(utterance.source)
    names = set(map(_normalise_name, (utterance.id, source.name, source.stem)))
    matches = [annotation for annotation in annotations if _normalise_name(annotation.name) in names]
    if len(matches) > 1:
        paths = format_truncated_list([annotation.path for annotation in matches])
        raise DataError(f"{utterance.source}: is annotated in each of {paths}; give one of them to --{side}-labels")
    if matches:
        return matches[0]
    if is_only_recording and len(annotations) == 1:
        [annotation] = annotations
        if annotation.intervals[0].recording_id:
            log.warning("%s: names the recording %s, and is applied to %s", annotation.path, annotation.name, source)
        return annotation
    annotated_names = format_truncated_list([annotation.name for annotation in annotations])
    raise DataError(
        f"{utterance.source}: --{side}-labels annotates {annotated_names}, but not this recording; add a file named "
        f"{source.stem}.txt or {source.stem}.TextGrid, or RTTM lines with the file id {source.stem}"
    )


def _select_speaker(
    recording: SelectedRecording, annotation: _Annotation, speakers: Sequence[str], side: str
) -> SelectedRecording:
    """Return `recording` restricted to the turns of `speakers`, without the times at which another speaker talks."""
    turns_by_name = _group_turns(annotation.intervals, speakers)
    requested_names = set(map(_normalise_name, speakers))
    selected_names = [name for name in turns_by_name if not speakers or _normalise_name(name) in requested_names]
    if not selected_names or (not speakers and len(selected_names) > 1):
        cause = "has no turn of that speaker" if speakers else "has several labels"
        raise _create_speaker_error(annotation.path, f"for {annotation.name}, {cause}", annotation.intervals, side)

    turns = [turn for name in selected_names for turn in turns_by_name.pop(name)]
    channel_ids = {turn.channel_id for turn in turns}
    speaker_ranges = _merge_turns(turns)
    overlaps = []
    for other_turns in turns_by_name.values():
        other_ranges = _merge_turns([turn for turn in other_turns if turn.channel_id in channel_ids])
        overlap = intersect_ranges(speaker_ranges, other_ranges)
        is_rttm = bool(other_turns[0].recording_id)
        if is_rttm or sum_durations(overlap) <= _MAX_OVERLAP_FRACTION * sum_durations(speaker_ranges):
            overlaps += overlap
    ranges_with_overlap = intersect_ranges(recording.time_ranges, speaker_ranges)
    time_ranges = subtract_ranges(ranges_with_overlap, merge_ranges(overlaps))
    overlap_seconds = sum_durations(ranges_with_overlap) - sum_durations(time_ranges)
    labels = LabelSource(annotation.path, compute_sha256(annotation.path), ", ".join(selected_names), overlap_seconds)
    return replace(recording, time_ranges=time_ranges, labels=labels)


def _group_turns(intervals: Sequence[LabelledInterval], speakers: Sequence[str]) -> dict[str, list[LabelledInterval]]:
    """Group by tier if one of `speakers` names a tier, and otherwise by label within the tiers that have it."""
    tier_names = {_normalise_name(interval.tier) for interval in intervals if interval.tier}
    requested_names = set(map(_normalise_name, speakers))
    has_tier_per_speaker = not tier_names.isdisjoint(requested_names)
    speaker_tiers = {interval.tier for interval in intervals if _normalise_name(interval.label) in requested_names}
    turns_by_name = defaultdict(list)
    for interval in intervals:
        if has_tier_per_speaker:
            turns_by_name[interval.tier].append(interval)
        elif not speakers or interval.tier in speaker_tiers:
            turns_by_name[interval.label].append(interval)
    return turns_by_name


def _merge_turns(turns: Sequence[LabelledInterval]) -> list[TimeRange]:
    return merge_ranges(TimeRange(turn.start, turn.end) for turn in turns)
