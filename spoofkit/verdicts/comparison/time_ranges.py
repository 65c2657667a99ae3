"""Sets of time ranges: parsing, union, difference, and times within their concatenation."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spoofkit.errors import DataError

_TIME = r"(?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)"
_TIME_RANGE = re.compile(rf"\s*({_TIME})\s*[-\N{{EN DASH}}]\s*({_TIME})?\s*")
_SEXAGESIMAL_BASE = 60


class TimeRange(NamedTuple):
    """The time from `start` to `end` in seconds. An infinite `end` is the end of the recording."""

    start: float
    end: float

    def to_dict(self) -> dict[str, float]:
        """Return the form that `compare --json` prints."""
        return {"start": self.start, "end": self.end}


def parse_time_ranges(text: str) -> list[TimeRange]:
    """Return the ranges in `text`, such as `5-20.5,1:10-1:45,1:02:00-`.

    Raises
    ------
    DataError
        If an item is not `START-END` or `START-`, or does not end after its start.
    """
    ranges = []
    for item in text.split(","):
        match = _TIME_RANGE.fullmatch(item)
        if not match:
            raise DataError(f"{item.strip()!r} is not START-END in seconds or M:SS, such as 5-20.5 or 1:10-1:45")
        time_range = TimeRange(_parse_time(match[1]), _parse_time(match[2]) if match[2] else float("inf"))
        if time_range.end <= time_range.start:
            raise DataError(f"{item.strip()!r} does not end after its start; give START-END")
        ranges.append(time_range)
    return ranges


def _parse_time(text: str) -> float:
    seconds, *fields = map(float, text.split(":"))
    for field in fields:
        if field >= _SEXAGESIMAL_BASE:
            raise DataError(f"{text!r} has 60 or more minutes or seconds; give M:SS or H:MM:SS")
        seconds = seconds * _SEXAGESIMAL_BASE + field
    return seconds


def sum_durations(ranges: Iterable[TimeRange]) -> float:
    """Return the total length of `ranges` in seconds."""
    return sum(end - start for start, end in ranges)


def merge_ranges(ranges: Iterable[TimeRange]) -> list[TimeRange]:
    """Return the union of `ranges` as sorted, disjoint ranges."""
    merged: list[TimeRange] = []
    for time_range in sorted(ranges):
        if merged and time_range.start <= merged[-1].end:
            merged[-1] = TimeRange(merged[-1].start, max(merged[-1].end, time_range.end))
        else:
            merged.append(time_range)
    return merged


def intersect_ranges(first: Sequence[TimeRange], second: Sequence[TimeRange]) -> list[TimeRange]:
    """Return the times that are in both `first` and `second`, each of which is sorted and disjoint."""
    ranges = []
    first_index = 0
    second_index = 0
    while first_index < len(first) and second_index < len(second):
        starts, ends = zip(first[first_index], second[second_index], strict=True)
        if max(starts) < min(ends):
            ranges.append(TimeRange(max(starts), min(ends)))
        if ends[0] < ends[1]:
            first_index += 1
        else:
            second_index += 1
    return ranges


def subtract_ranges(ranges: Sequence[TimeRange], excluded_ranges: Sequence[TimeRange]) -> list[TimeRange]:
    """Return the times in `ranges` that are not in `excluded_ranges`. Each is sorted and disjoint."""
    gap_starts = [0.0, *(end for _, end in excluded_ranges)]
    gap_ends = [*(start for start, _ in excluded_ranges), float("inf")]
    return intersect_ranges(ranges, list(map(TimeRange, gap_starts, gap_ends, strict=True)))


def map_to_recording(concatenated_range: TimeRange, ranges: Sequence[TimeRange]) -> Iterator[TimeRange]:
    """Yield the times in the recording of `concatenated_range`, which is a part of the concatenation of `ranges`."""
    offset = 0.0
    for start, end in ranges:
        mapped_start = max(start, start + concatenated_range.start - offset)
        mapped_end = min(end, start + concatenated_range.end - offset)
        if mapped_start < mapped_end:
            yield TimeRange(mapped_start, mapped_end)
        offset += end - start
