"""Files that label intervals of a recording: RTTM, Audacity's label text, and Praat's TextGrid."""

import csv
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.text import read_blocks

ANNOTATION_EXTENSIONS = (".rttm", ".textgrid", ".txt")

_RTTM_TURN_TYPE = "SPEAKER"
_RTTM_IGNORED_TYPE = re.compile(
    r"[;#].*|SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
)
_RTTM_FIELD_COUNTS = range(8, 11)  # Older tools omit the last one or two fields.
_RTTM_SPEAKER_INDEX = 7
_RTTM_LINE = re.compile(r"\s*(SPEAKER|SPKR-INFO)\s")
_AUDACITY_CONTINUATION = "\\"  # Starts a line with the frequency range of the label before it.
_PRAAT_BINARY_SIGNATURE = b"ooBinaryFile"
# Praat reads strings, flags and free-standing numbers, and skips all other words and `!` comments. The long and the
# short form differ only in those other words.
_PRAAT_TOKEN = re.compile(r'(?P<string>"(?:[^"]|"")*")|(?P<flag><\w+>)|(?P<number>[-+]?\d\S*)|!.*|[^\s=]+')


class LabelledInterval(NamedTuple):
    """An interval of a recording.

    Attributes
    ----------
    start, end : float
        The times in seconds.
    label : str
        The speaker's name in RTTM, and the label's text in the other formats.
    tier : str
        The name of the TextGrid tier; empty in the other formats.
    recording_id, channel_id : str
        The file and channel fields of RTTM; empty in the other formats.
    """

    start: float
    end: float
    label: str
    tier: str = ""
    recording_id: str = ""
    channel_id: str = ""


def read_annotations(path: StrPath) -> list[LabelledInterval]:
    """Return the intervals in `path`, whose content decides the format, without points and blank TextGrid intervals.

    Raises
    ------
    DataError
        If the file is malformed or truncated, or labels no interval.
    """
    if not os.path.isfile(path):
        raise DataError(f"{path}: no such file; give an RTTM, Audacity label or TextGrid file")
    with open(path, "rb") as file:
        if file.read(len(_PRAAT_BINARY_SIGNATURE)) == _PRAAT_BINARY_SIGNATURE:
            raise DataError(f'{path}: is a binary Praat file; use "Save as text file" in Praat')
    text = "".join(read_blocks(path))
    lines = text.split("\n")
    if text.startswith('"Praat chronological'):
        raise DataError(f'{path}: is a chronological TextGrid; use "Save as text file" in Praat')
    if '"ooTextFile' in text:
        intervals = list(_parse_textgrid(_PraatTokens(text, path)))
    elif any(map(_RTTM_LINE.match, lines)):
        intervals = list(_parse_rttm(lines, path))
    else:
        intervals = list(_parse_audacity_labels(lines, path))
    intervals = [interval for interval in intervals if interval.end > interval.start]
    if not intervals:
        raise DataError(f"{path}: labels no interval; label the speaker's turns as regions, not as points")
    return intervals


def _parse_seconds(text: str, location: str) -> float:
    """Audacity reads a decimal comma too, and none of the formats has a thousands separator."""
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise DataError(f"{location}: {text!r} is not a time in seconds; give an RTTM, Audacity label or TextGrid file")
    return seconds


def _create_interval(start: float, end: float, label: str, location: str) -> LabelledInterval:
    """The part before time 0, which Audacity and Praat allow, has no samples."""
    if end < start:
        raise DataError(f"{location}: the interval ends at {end:g} s, before its start at {start:g} s; correct it")
    return LabelledInterval(max(start, 0.0), end, " ".join(label.split()))


def _parse_rttm(lines: Sequence[str], path: StrPath) -> Iterator[LabelledInterval]:
    for line_number, line in enumerate(lines, 1):
        fields = line.split("\t") if line.count("\t") >= _RTTM_SPEAKER_INDEX else line.split()
        fields = [field.strip() for field in fields if field.strip()]
        if not fields or _RTTM_IGNORED_TYPE.fullmatch(fields[0]):
            continue
        location = f"{path}:{line_number}"
        if fields[0].upper() != _RTTM_TURN_TYPE:
            raise DataError(f"{location}: {fields[0]!r} is not an RTTM record type; start a comment with ;;")
        if len(fields) not in _RTTM_FIELD_COUNTS:
            raise DataError(
                f"{location}: has {len(fields)} fields, and RTTM has 10: `SPEAKER file channel onset duration <NA> "
                "<NA> speaker <NA> <NA>`; remove any space from the names"
            )
        start, duration = (_parse_seconds(field, location) for field in fields[3:5])
        interval = _create_interval(start, start + duration, fields[_RTTM_SPEAKER_INDEX], location)
        yield interval._replace(recording_id=fields[1], channel_id=fields[2])


def _parse_audacity_labels(lines: Sequence[str], path: StrPath) -> Iterator[LabelledInterval]:
    for line_number, line in enumerate(lines, 1):
        fields = next(csv.reader([line], delimiter="\t")) if line.startswith('"') else line.split(maxsplit=2)
        if not fields or fields[0] == _AUDACITY_CONTINUATION:
            continue
        location = f"{path}:{line_number}"
        start = _parse_seconds(fields[0], location)
        if len(fields) == 1:
            raise DataError(f"{location}: has no end time; an Audacity label is `start end text`")
        yield _create_interval(start, _parse_seconds(fields[1], location), "".join(fields[2:]), location)


class _PraatTokens:
    """The values in the `text` of the Praat file `path`, which are read in order."""

    def __init__(self, text: str, path: StrPath) -> None:
        self._text = text
        self._path = path
        self._matches = (match for match in _PRAAT_TOKEN.finditer(text) if match.lastgroup)
        self._offset = 0
        self._line_number = 1

    @property
    def location(self) -> str:
        """The file and line of the last value."""
        return f"{self._path}:{self._line_number}"

    def read_token(self, kind: str) -> str:
        """Return the next value, which must be of `kind`: `string`, `flag` or `number`."""
        match = next(self._matches, None)
        if match is None:
            raise DataError(f"{self._path}: the TextGrid ends before its last interval; save or copy it again")
        self._line_number += self._text.count("\n", self._offset, match.start())
        self._offset = match.start()
        if match.lastgroup != kind:
            raise DataError(f"{self.location}: expected a {kind}, not {match[0][:40]!r}; save the file again in Praat")
        return match[0]

    def read_string(self) -> str:
        """Return the next string, in which a doubled quote stands for one."""
        return self.read_token("string")[1:-1].replace('""', '"')

    def read_number(self) -> float:
        """Return the next number."""
        return _parse_seconds(self.read_token("number"), self.location)

    def read_range(self) -> tuple[float, float]:
        """Return the next start and end time."""
        return self.read_number(), self.read_number()

    def check_exhausted(self) -> None:
        """Raise `DataError` if values remain, which a wrong `size` would otherwise drop."""
        if next(self._matches, None):
            raise DataError(f"{self.location}: more intervals follow than `size` declares; save it again in Praat")


def _parse_textgrid(tokens: _PraatTokens) -> Iterator[LabelledInterval]:
    tokens.read_string()
    object_class = tokens.read_string()
    if object_class != "TextGrid":
        raise DataError(f"{tokens.location}: is a Praat {object_class}; save the TextGrid alone as a text file")
    tokens.read_range()
    tier_count = int(tokens.read_number()) if tokens.read_token("flag") == "<exists>" else 0
    for _ in range(tier_count):
        is_interval_tier = tokens.read_string() == "IntervalTier"
        tier_name = tokens.read_string().strip()
        tokens.read_range()
        for _ in range(int(tokens.read_number())):
            start = tokens.read_number()
            end = tokens.read_number() if is_interval_tier else start
            interval = _create_interval(start, end, tokens.read_string(), tokens.location)
            if interval.label:
                yield interval._replace(tier=tier_name)
    tokens.check_exhausted()
