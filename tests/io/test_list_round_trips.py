"""spoofkit reads every list that it writes, and the NumPy tokeniser agrees with the line tokeniser."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spoofkit.io.columns import Column
from spoofkit.io.mappings import format_mapping_lines, read_mapping
from spoofkit.io.schemas import WAV_SCP_SCHEMA
from spoofkit.io.speaker_lists import read_speaker_utterances, read_speakers
from spoofkit.io.tokeniser import TokenisedBlock, split_line
from spoofkit.io.trials import read_key, read_scores, write_scores

from support import write_lines

SPECIAL_IDS = [
    *("audio", "recording", "utt", "speaker", "id", "value", "score", "label", "path", "test", "enrol", "Output"),
    *("real", "fake", "target", "bonafide", "0", "1", "17", "1.5", "nan", "-", "a", "b"),
    *("#", "# 1 take", "#1", "sep=,", "a b", " a", "a,b", "a;b", "a|b", '"a"', 'a "b', "a\tb", "a\u202fb", "é/日"),
]
IDS = st.sampled_from(SPECIAL_IDS) | st.text('ab1 ,;"#.\xa0', min_size=1, max_size=5)
property_settings = settings(derandomize=True, deadline=None)


def write_mapping(path, mapping):
    Path(path).write_text("".join(format_mapping_lines(mapping)), encoding="utf-8")
    return path


@property_settings
@given(mapping=st.dictionaries(IDS, IDS, min_size=1, max_size=4))
@example(mapping={"a": "s", "utt": "speaker"})
@example(mapping={"id": "value"})
def test_mappings(mapping):
    assert read_mapping(write_mapping("utt2note", mapping)) == mapping
    assert read_mapping(write_mapping("wav.scp", mapping), columns=WAV_SCP_SCHEMA) == mapping
    assert read_speakers(write_mapping("utt2spk", mapping)) == mapping


@property_settings
@given(mapping=st.dictionaries(IDS, st.lists(IDS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_spk2utt(mapping):
    known_ids = {utterance_id for utterance_ids in mapping.values() for utterance_id in utterance_ids}
    assert read_speaker_utterances(write_mapping("spk2utt", mapping), known_ids) == mapping


@property_settings
@given(mapping=st.dictionaries(IDS, st.sampled_from(["bonafide", "spoof"]), min_size=1, max_size=4))
@example(mapping={"fake": "bonafide", "real": "spoof"})
def test_keys(mapping):
    key = read_key(write_mapping("key", mapping))
    assert dict(zip(key.columns["utt"].list_texts(), key.columns["label"].list_texts(), strict=True)) == mapping


@property_settings
@given(rows=st.lists(st.tuples(IDS), min_size=1, max_size=4, unique=True))
def test_utterance_scores(rows):
    check_score_round_trip(rows)


@property_settings
@given(rows=st.lists(st.tuples(IDS, IDS), min_size=1, max_size=4, unique=True))
def test_trial_scores(rows):
    check_score_round_trip(rows)


def check_score_round_trip(rows):
    values = np.arange(len(rows)) / 3
    write_scores("scores", [Column.from_text(ids) for ids in zip(*rows, strict=True)], values)
    trials = read_scores("scores")
    assert list(zip(*(trials.columns[name].list_texts() for name in trials.id_names), strict=True)) == rows
    assert trials.scores["score"].tolist() == values.tolist()


def test_ordinary_lists_keep_the_kaldi_format():
    assert format_mapping_lines({"audio": "audio", "s": ["real", "17"]}) == ["audio audio\n", "s real 17\n"]
    write_scores("scores", [Column.from_text(["17", "real", "audio"])], np.array([0.5, 1.0, -2.0]))
    assert Path("scores").read_text() == "17 0.5\nreal 1.0\naudio -2.0\n"


@pytest.mark.parametrize(
    "lines",
    [
        ["a 0.5", "b 1.5", "my clip\t2.5"],
        ["a\t0.5", "b\t1.5", "my_clip 2.5"],
        ["utt,score", "a,0.5", "\ufeffutt,score", "b,1.5", "# a remark", "c,2.5"],
    ],
)
def test_concatenated_score_files(lines):
    assert read_scores(write_lines("scores", lines)).scores["score"].tolist() == [0.5, 1.5, 2.5]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(lines=st.lists(st.text("aé ,\t", max_size=6), min_size=1, max_size=3), separator=st.sampled_from(" ,\t"))
def test_a_regular_block_has_the_cells_of_split_line(lines, separator):
    expected_rows = [row for row in (split_line(line, separator) for line in lines) if row]
    column_count = len(expected_rows[0]) if expected_rows else 1
    tokens = TokenisedBlock("".join(line + "\n" for line in lines), separator, column_count)
    if not tokens.is_regular():
        tokens = TokenisedBlock.from_rows([row[:1] for row in expected_rows], 1)
        expected_rows = [[row[0] or "-"] for row in expected_rows]
    columns = [tokens.extract_cells(*tokens.locate_cells(index)) for index in range(tokens.column_count)]
    assert [[cell.decode() for cell in row] for row in zip(*columns, strict=True)] == expected_rows


def test_a_quoted_cell_may_span_lines():
    write_lines("key", ["file,speaker,notes,label", 'a,s,"first,', 'second",real', "b,t,,fake"])
    key = read_key("key")
    assert key.columns["notes"].list_texts() == ["first, second", "-"]
    assert key.lines.tolist() == [2, 4]
    assert read_speakers("key") == {"a": "s", "b": "t"}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["utt duration_s", "a 5", "b 6"], {"a": "5", "b": "6"}),
        (["a x", "clip source", "c y"], {"a": "x", "clip": "source", "c": "y"}),
        (["# 1 take\tx", "# a comment", "b\ty"], {"# 1 take": "x", "b": "y"}),
        (["my clip,x", "b,y"], {"my clip": "x", "b": "y"}),
        (["Durations", "dur;file", "2,5;a"], {"a": "2,5"}),
    ],
)
def test_rows_are_distinguished_from_headers_and_comments(lines, expected):
    assert read_mapping(write_lines("list", lines)) == expected


def test_tabs_may_align_columns():
    key = read_key(write_lines("key", ["a_long_id\treal", "b\t\tfake"]))
    assert key.columns["label"].list_texts() == ["real", "fake"]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_rows_and_line_numbers_across_blocks(monkeypatch, separator):
    monkeypatch.setattr("spoofkit.io.text.BLOCK_CHARACTERS", 64)
    rows = [(f"u{index}", "spoof", "tts") if index % 40 > 30 else (f"u{index}", "real") for index in range(100)]
    key = read_key(write_lines("key", [*rows[:50], "", *rows[50:]], separator))
    assert key.columns["utt"].list_texts() == [row[0] for row in rows]
    assert key.columns["attack"].list_texts() == [(*row, "-")[2] for row in rows]
    assert key.lines.tolist() == [*range(1, 51), *range(52, 102)]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 60_000), st.integers(1000, 40_000))
def test_a_long_column_encodes_each_distinct_value_once(value_count, row_count):
    values = [f"id{number}" for number in np.random.default_rng(value_count).integers(value_count, size=row_count)]
    column = Column.from_text(values)
    assert column.list_texts() == values
    assert column.list_distinct() == Column.from_text(sorted(set(values))).list_distinct()
