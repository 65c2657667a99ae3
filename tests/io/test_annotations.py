"""Reading RTTM, Audacity label and TextGrid files."""

from pathlib import Path

import pytest

from spoofkit.errors import DataError
from spoofkit.io.annotations import read_annotations

LABEL = 'Łukasz "L" ! = 3'
EXPECTED = [(1.5, 6.25, LABEL), (6.25, 12.0, "B")]
LONG_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = -0.5
xmax = 12
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "TextTier"
        name = "bell"
        xmin = -0.5
        xmax = 12
        points: size = 1
        points [1]:
            number = 2e-05
            mark = "item [1]:
<exists>"
    item [2]:
        class = "IntervalTier"
        name = "speaker"
        xmin = -0.5
        xmax = 12
        intervals: size = 3
        intervals [1]:
            xmin = -0.5
            xmax = 1.5
            text = ""
        intervals [2]:
            xmin = 1.5
            xmax = 6.25
            text = "Łukasz ""L"" ! = 3"
        intervals [3]:
            xmin = 6.25
            xmax = 12
            text = "B"
"""
SHORT_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

0
12
<exists>
1
"IntervalTier" "speaker" 0 12 ! a comment with 2 "values"
3
0 1.5 " "
1.5 6.25 "Łukasz ""L"" ! = 3"
6.25 12 "B"
"""
AUDACITY_LABELS = f'1.500000\t6.250000\t{LABEL}\n\\\t100.0\t4000.0\n3.0\t3.0\ta point\n"6,25"\t"12,0"\t"B"\n'
RTTM = """;; a comment
SPKR-INFO call 1 <NA> <NA> <NA> unknown A <NA> <NA>
SPEAKER call 1 1.50 4.75 <NA> <NA> A <NA> <NA>
SPEAKER\tother call\t2\t6.25\t5.75\t<NA>\t<NA>\tB\t<NA>
"""


@pytest.mark.parametrize("text", [LONG_TEXTGRID, SHORT_TEXTGRID, AUDACITY_LABELS], ids=["long", "short", "audacity"])
@pytest.mark.parametrize(
    ("prefix", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\n"), ("\ufeff", "utf-16-le", "\r\n")],
)
def test_every_form_and_encoding_gives_the_same_intervals(text, prefix, encoding, newline):
    Path("labels").write_text(prefix + text, encoding, newline=newline)
    assert [interval[:3] for interval in read_annotations("labels")] == EXPECTED


def test_rttm_has_durations_recordings_and_channels():
    Path("a.rttm").write_text(RTTM)
    assert read_annotations("a.rttm") == [(1.5, 6.25, "A", "", "call", "1"), (6.25, 12, "B", "", "other call", "2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG_TEXTGRID[:-30], "ends before its last interval"),
        (LONG_TEXTGRID.replace("size = 3", "size = 2"), "more intervals follow"),
        (LONG_TEXTGRID.replace("xmax = 6.25", "xmax = ?"), "labels:32: expected a number"),
        (SHORT_TEXTGRID.replace("TextGrid", "Pitch 1"), "is a Praat Pitch 1"),
        ("ooBinaryFile\x08TextGrid", "is a binary Praat file"),
        ("SPEAKER my call 1 0 2 <NA> <NA> A <NA> <NA>", "labels:1: has 11 fields"),
        ("SPEAKER call 1 5 -2 <NA> <NA> A <NA> <NA>", "labels:1: the interval ends at 3 s"),
        ("1\t2\tA\nnan\t3\tA", "labels:2: 'nan' is not a time"),
        (RTTM + "SPEAKR call 1 0 2 <NA> <NA> A <NA> <NA>", "labels:5: 'SPEAKR' is not an RTTM record type"),
        ("1\t1\tA", "labels no interval"),
        ("", "labels no interval"),
    ],
    ids=lambda value: value[-20:],
)
def test_malformed_file_is_an_error(text, message):
    Path("labels").write_text(text, "utf-8")
    with pytest.raises(DataError, match=message):
        read_annotations("labels")
