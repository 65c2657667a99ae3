"""`prepare-data own`: speakers and kinds of fake from directory names."""

import unicodedata
from pathlib import Path

import pytest

from spoofkit.io.datadir import read_audio_set

from support import run_command, run_expecting_error, write_lines


def create_files(*patterns, speaker_count=6, kind_count=6):
    """Create an empty file `in/PATTERN/SPEAKER-KIND.wav` for each speaker and kind; `prepare-data` decodes nothing."""
    for pattern in patterns:
        for speaker in range(speaker_count):
            for kind in range(kind_count):
                path = Path("in", pattern.format(speaker=speaker, kind=kind), f"{speaker}-{kind}.wav")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()


def prepare_columns(*options):
    assert "Warning" not in run_command("prepare-data", *options, "own", "in", "data").stderr
    return read_audio_set("data").columns


def check_column(column, pattern, label):
    utterance_ids = [utterance_id for utterance_id in column if utterance_id.startswith(label)]
    assert utterance_ids
    for utterance_id in utterance_ids:
        speaker, kind = utterance_id.rpartition("/")[2].split("-")
        assert column[utterance_id] == pattern.format(speaker=speaker, kind=kind)


@pytest.mark.parametrize(
    "real_pattern", ["s{speaker}", "studio/s{speaker}", "mic{kind}/s{speaker}", "s{speaker}/day{kind}"]
)
@pytest.mark.parametrize("fake_pattern", ["tts{kind}/s{speaker}", "S{speaker}/tts{kind}"])
def test_names_of_real_speakers_identify_speaker_level(real_pattern, fake_pattern):
    create_files(f"real/{real_pattern}", f"fake/{fake_pattern}")
    columns = prepare_columns()
    check_column(columns["spk"], "s{speaker}", "real")
    check_column(columns["spk"], "s{speaker}", "fake")
    check_column(columns["attack"], "tts{kind}", "fake")


def test_unicode_forms_are_one_speaker():
    create_files("real/José{speaker}", unicodedata.normalize("NFD", "fake/josé{speaker}"))
    columns = prepare_columns()
    check_column(columns["spk"], "José{speaker}", "fake")
    assert "attack" not in columns


@pytest.mark.parametrize(
    ("fake_pattern", "layout"),
    [("v{speaker}", "speaker"), ("tts{kind}/v{speaker}", "kind/speaker"), ("v{speaker}/tts{kind}", "speaker/kind")],
)
def test_ambiguous_directories_require_fake_layout(fake_pattern, layout):
    create_files("real/s{speaker}", f"fake/{fake_pattern}")
    assert "--fake-layout" in run_expecting_error("prepare-data", "own", "in", "data")
    columns = prepare_columns("--fake-layout", layout)
    check_column(columns["spk"], "v{speaker}", "fake")
    if "kind" in layout:
        check_column(columns["attack"], "tts{kind}", "fake")


def test_kind_layout_leaves_speakers_unknown():
    create_files("real/s{speaker}", "fake/tts{kind}")
    assert "--fake-layout" in run_expecting_error("prepare-data", "own", "in", "data")
    result = run_command("prepare-data", "--fake-layout=kind", "own", "in", "data")
    assert "36 recordings have no known speaker" in result.stderr
    check_column(read_audio_set("data").columns["attack"], "tts{kind}", "fake")


def test_few_kinds_above_many_directories_need_no_option():
    create_files("real/s{speaker}", "fake/tts{kind}/v{speaker}", kind_count=2)
    check_column(prepare_columns()["spk"], "v{speaker}", "fake")


def test_real_layout_accepts_few_speakers():
    create_files("real/s{speaker}", "fake/s{speaker}", speaker_count=3)
    check_column(prepare_columns("--real-layout=speaker")["spk"], "s{speaker}", "fake")


def test_unknown_layout_word_is_error():
    create_files("real", "fake", speaker_count=1)
    assert "'voice' is invalid" in run_expecting_error("prepare-data", "--fake-layout=voice", "own", "in", "data")


def test_speaker_list_matches_files_with_one_stem():
    for name in ("real/a.wav", "real/a.flac", "fake/b.wav"):
        write_lines(f"in/{name}", [])
    write_lines("speakers.csv", ["file,speaker", "a.wav,alice", "a.flac,bob", "fake\\b.wav,Alice"])
    expected = {"real/a.wav": "alice", "real/a.flac": "bob", "fake/b": "alice"}
    speaker_ids = prepare_columns("--speakers=speakers.csv")["spk"]
    assert {utterance_id: name.lower() for utterance_id, name in speaker_ids.items()} == expected
    assert len(set(speaker_ids.values())) == 2


def test_audio_outside_class_directories_is_counted():
    create_files("real/s{speaker}", "fake/s{speaker}", "unsorted", ".", kind_count=1)
    assert "no part includes 12 audio files" in run_command("prepare-data", "own", "in", "data").stderr


def test_data_directories_keep_speakers_and_lineage(clips):
    write_lines("in/real/wav.scp", clips.items())
    write_lines("in/real/utt2spk", ["a alice", "b alice", "c bob"])
    run_command("apply-channel", "--nj=1", "--through=4khz", "in/real", "in/fake")
    columns = prepare_columns()
    assert Path("data/spk2utt").read_text() == "alice fake/a fake/b real/a real/b\nbob fake/c real/c\n"
    assert columns["lineage"]["fake/a"] == read_audio_set("in/fake").columns["lineage"]["a"]
