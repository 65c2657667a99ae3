"""Selecting one speaker by channel, time range and annotation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.errors import DataError
from spoofkit.io.audio import AudioOptions
from spoofkit.io.datadir import Utterance
from spoofkit.verdicts.comparison import time_ranges
from spoofkit.verdicts.comparison.selected_audio import open_selected_audio
from spoofkit.verdicts.comparison.selection import Selection, apply_selection

from support import synthesise_clip, write_audio, write_lines

integer_ranges = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)), max_size=6).map(
    lambda pairs: [time_ranges.TimeRange(start, start + length) for start, length in pairs]
)


def list_seconds(ranges):
    return [second for start, end in ranges for second in range(int(start), int(end))]


def select_recordings(sources, **criteria):
    return apply_selection([Utterance(source, source) for source in sources], Selection(**criteria), "known", -1)


def write_rttm(path, turns):
    lines = [
        f"SPEAKER {name} {channel} {start} {seconds} <NA> <NA> {speaker} <NA> <NA>"
        for name, channel, start, seconds, speaker in turns
    ]
    return str(write_lines(path, lines))


def write_textgrid(path, tiers):
    lines = ['"ooTextFile" "TextGrid" 0 20 <exists>', str(len(tiers))]
    for name, intervals in tiers.items():
        lines += [
            f'"IntervalTier" "{name}" 0 20 {len(intervals)}',
            *(f'{start} {end} "{text}"' for start, end, text in intervals),
        ]
    return str(write_lines(path, lines))


@given(integer_ranges, integer_ranges)
def test_range_operations_equal_set_operations(first, second):
    first_set, second_set = set(list_seconds(first)), set(list_seconds(second))
    first, second = time_ranges.merge_ranges(first), time_ranges.merge_ranges(second)
    assert list_seconds(first) == sorted(first_set)
    assert list_seconds(time_ranges.intersect_ranges(first, second)) == sorted(first_set & second_set)
    assert list_seconds(time_ranges.subtract_ranges(first, second)) == sorted(first_set - second_set)
    assert list_seconds(time_ranges.map_to_recording(time_ranges.TimeRange(2, 9), first)) == sorted(first_set)[2:9]


def test_time_ranges_are_parsed():
    assert time_ranges.parse_time_ranges("5-20.5, 1:10 - 1:45,1:02:00-") == [(5, 20.5), (70, 105), (3720, math.inf)]


@pytest.mark.parametrize("text", ["", "5", "9-3", "1,5-3", "1:75-3:00", "-4-5", "nan-inf"])
def test_invalid_time_range_is_an_error(text):
    with pytest.raises(DataError):
        time_ranges.parse_time_ranges(text)


def test_rttm_selects_each_recording_without_overlapping_speech():
    turns = [("a", 1, 0, 5, "Zoë"), ("a", 1, 4, 3, "B"), ("a", 2, 0, 9, "C"), ("b", 1, 2, 1, "Zoë")]
    path = write_rttm("all.rttm", turns)
    first, second = select_recordings(["x/a.wav", "B.mp3"], label_paths=[path], speakers=["zoe\u0308"])
    assert (first.time_ranges, first.labels.overlap_seconds, second.time_ranges) == ([(0, 4)], 1, [(2, 3)])


def test_textgrid_speaker_is_a_tier_or_a_text_and_a_transcription_is_no_overlap():
    words = [(0, 4, "hello"), (8, 12, "again")]
    write_textgrid("labels/a.TextGrid", {"A": words, "A words": words, "B": [(3, 8, "yes")]})
    write_textgrid(
        "labels/b.TextGrid", {"speaker": [(0, 2, "B"), (2, 6, "A")], "words": [(2, 3, "no"), (3, 6, "never")]}
    )
    first, second = select_recordings(["a.wav", "b.wav"], label_paths=["labels"], speakers=["A"])
    assert (first.time_ranges, second.time_ranges) == ([(0, 3), (8, 12)], [(2, 6)])


def test_single_label_needs_no_speaker_and_combines_with_times():
    write_lines("Label Track.txt", ["1\t4\t", "6\t9\t"])
    [recording] = select_recordings(["a.wav"], label_paths=["Label Track.txt"], time_ranges=[(3, 7)])
    assert recording.time_ranges == [(3, 4), (6, 7)]


@pytest.mark.parametrize(
    ("sources", "criteria", "message"),
    [
        (["a.wav"], {"label_paths": ["a.txt"]}, "several labels; select one of 'A', 'B' with --known-speaker"),
        (["a.wav"], {"label_paths": ["a.txt"], "speakers": ["A", "C"]}, "has no speaker 'C'"),
        (["a.wav", "b.wav"], {"label_paths": ["a.txt"], "speakers": ["A"]}, "b.wav: .* but not this recording"),
        (["x/a.wav", "y/a.wav"], {"label_paths": ["a.txt"], "speakers": ["A"]}, "matches both x/a.wav and y/a.wav"),
        (["a.wav", "b.wav"], {"time_ranges": [(0, 1)]}, "--known-time is for one recording"),
        (["a.wav"], {"speakers": ["A"]}, "give that with --known-labels"),
    ],
)
def test_ambiguous_selection_is_an_error(sources, criteria, message):
    write_lines("a.txt", ["0\t1\tA", "1\t2\tB"])
    with pytest.raises(DataError, match=message):
        select_recordings(sources, **criteria)


def test_selected_audio_is_the_concatenation_of_one_channel():
    channels = np.column_stack([synthesise_clip(seed, 2) for seed in (0, 1)])
    write_audio("call.wav", channels)
    [selected] = select_recordings(["call.wav"], channel=1, time_ranges=[(1.5, math.inf), (0.25, 0.75)])
    with open_selected_audio(selected, AudioOptions()) as audio:
        samples = np.concatenate(list(audio.open_recording()(16000)))
        assert audio.map_to_recording(0.25, 0.75) == [(0.5, 0.75), (1.5, 1.75)]
    expected = np.stack((channels[4000:12000, 1], channels[24000:, 1]))
    np.testing.assert_array_equal(samples.reshape(2, -1)[:, 80:-80], expected[:, 80:-80])

    for criteria, message in [({}, "--known-channel"), ({"channel": 0, "time_ranges": [(1, 9)]}, "reaches 9 s")]:
        [selected] = select_recordings(["call.wav"], **criteria)
        with pytest.raises(DataError, match=message), open_selected_audio(selected, AudioOptions()):
            pass
