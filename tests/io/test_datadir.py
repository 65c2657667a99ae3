"""Reading and writing the lists of a data directory."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit import frontend, read_audio
from spoofkit.io.datadir import DataDir, Utterance, read_audio_set, write_data_dir

from support import read_archive, run_command, run_expecting_error, write_lines

ORDINARY_IDS = st.sampled_from(["audio", "real", "fake", "utt", "speaker", "# 1 take", "a b", "a,b", "id", "path", "é"])
GENERATED_IDS = st.text("ab1 #,;'\"é/.-", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@pytest.mark.parametrize(
    "text",
    [
        "a clips/first take.wav\r\né/b clips/é.wav",
        "\ufeffa\tclips/first take.wav\n\n  \né/b\tclips/é.wav\n",
        'utt,path\na,"clips/first take.wav"\né/b,clips/é.wav\n',
        "a;clips/first take.wav\né/b;clips/é.wav\n",
    ],
)
@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_wav_scp_dialects_give_same_utterances(text, encode):
    Path("list.scp").write_bytes(encode(text.encode()))
    expected = [Utterance("a", "clips/first take.wav"), Utterance("é/b", "clips/é.wav")]
    assert read_audio_set("list.scp").utterances == expected


@given(
    speaker_ids=st.dictionaries(ORDINARY_IDS | GENERATED_IDS, ORDINARY_IDS, min_size=1, max_size=4),
    end=st.sampled_from([None, 1.5]),
)
def test_written_lists_round_trip(tmp_path_factory, speaker_ids, end):
    directory = tmp_path_factory.mktemp("data")
    utterances = [Utterance(name, f"/audio/{name.encode().hex()} 1.wav", 0.0, end) for name in sorted(speaker_ids)]
    columns = {"spk": speaker_ids, "label": dict.fromkeys(speaker_ids, "real"), "attack": speaker_ids}
    write_data_dir(directory, DataDir(utterances, columns))
    data = read_audio_set(directory)
    assert data.utterances == utterances
    assert data.columns == columns


def test_written_lists_have_kaldi_format():
    utterances = [Utterance("b", "/x.wav", 1.0, None), Utterance("B", "/x.wav", 0.0, 1.0), Utterance("a", "sox y - |")]
    write_data_dir(Path(), DataDir(utterances, {"spk": {"a": "t", "b": "s", "B": "s"}}))
    assert Path("wav.scp").read_text() == "B /x.wav\na sox y - |\n"
    assert Path("segments").read_text() == "B B 0.0 1.0\na a 0.0 -1\nb B 1.0 -1\n"
    assert Path("utt2spk").read_text() == "B s\na t\nb s\n"
    assert Path("spk2utt").read_text() == "s B b\nt a\n"


def test_duplicate_id_error_gives_line_numbers(clips):
    write_lines("wav.scp", [*clips.items(), ("a", clips["b"])])
    assert "lines 1 and 4" in run_expecting_error("extract-feats", "wav.scp", "out.h5")


def test_utf16_wav_scp_is_read(clips):
    Path("wav.scp").write_text("a clips/a.wav\n", encoding="utf-16")
    assert read_audio_set("wav.scp").utterances == [Utterance("a", "clips/a.wav")]


def test_segments_select_sample_ranges(clips):
    write_lines("data/wav.scp", [("tape", clips["a"])])
    write_lines("data/segments", ["late tape 0.5 -1", "early tape 0.1 0.6"])
    run_command("extract-feats", "data", "out.h5")
    samples = read_audio(clips["a"])
    features = read_archive("out.h5")
    assert np.array_equal(features["early"], frontend("mfcc")(samples[1600:9600]))
    assert np.array_equal(features["late"], frontend("mfcc")(samples[8000:]))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["u a 5 6"], "runs past"),
        (["u a 0 0.5 1"], "five fields"),
        (["u a 0.5"], "expected `recording start end`"),
        (["u z 0 0.5"], "z is not in wav.scp"),
        (["u a 0.5 0.2"], "cannot run from 0.5 to 0.2"),
        (["u a 0 nan"], "cannot run"),
        ([], "segments: is empty"),
    ],
)
def test_invalid_segments_are_errors(clips, lines, cause):
    write_lines("data/wav.scp", clips.items())
    write_lines("data/segments", lines)
    assert cause in run_expecting_error("validate-data", "data")


@pytest.mark.parametrize("title_lines", [[], ["sep=,", "Exported by the lab,", ","]])
@pytest.mark.parametrize("column_step", [1, -1])
def test_header_selects_columns_by_name(clips, title_lines, column_step):
    tables = {
        "wav.scp": [("id", "path"), ("r", clips["a"])],
        "segments": [("utt", "recording", "start", "end"), ("u1", "r", 0, 0.4), ("u2", "r", 0.5, 0.9)],
        "utt2spk": [("utt", "speaker", "sex"), ("u1", "s", "f"), ("u2", "s", "f")],
    }
    for name, rows in tables.items():
        write_lines(f"data/{name}", [*title_lines, *(row[::column_step] for row in rows)], ",")
    data = read_audio_set("data")
    assert data.utterances == [("u1", str(clips["a"]), 0, 0.4), ("u2", str(clips["a"]), 0.5, 0.9)]
    assert data.columns["spk"] == {"u1": "s", "u2": "s"}


@pytest.mark.parametrize(
    ("lines", "cause"), [([], "lacks 3"), (["a s"], "lacks 2"), (["a s m1", "b s m2", "c t m1"], "two columns")]
)
def test_incomplete_or_ambiguous_utt2spk_is_error(clips, lines, cause):
    write_lines("data/wav.scp", clips.items())
    write_lines("data/utt2spk", lines)
    assert cause in run_expecting_error("split-data", "data", "parts")
    assert cause in run_expecting_error("prepare-data", "folder", "data", "prepared")


def test_header_allows_punctuation_in_unused_columns(clips):
    write_lines("data/wav.scp", clips.items())
    write_lines("data/utt2spk", ["No.,speaker,utt,sex (m/f)", "1,s,a,f", "2,s,b,f", "3,t,c,m"])
    assert read_audio_set("data").columns["spk"] == {"a": "s", "b": "s", "c": "t"}


def test_comment_is_not_parsed_as_header(clips):
    write_lines("data/wav.scp", ["# the path of each id", *clips.items()])
    write_lines("data/utt2spk", ["# utt speaker", "a s", "b s", "c t"])
    assert "3 utterances, 2 speakers" in run_command("validate-data", "data").stdout
