"""`prepare-data`: plug-ins, keys, corpus spellings and reruns."""

import shutil
from pathlib import Path

import pytest

from spoofkit.io.datadir import read_audio_set

from support import read_pairs, run_command, run_expecting_error, write_lines

PLUGIN_SOURCE = """
from spoofkit.corpora.base import Corpus, CorpusOption
from spoofkit.io.datadir import DataDir, Utterance

class SingleFile(Corpus):
    name = "single-file"
    summary = "Selects one recording."
    options = (CorpusOption("--stem", "NAME", "The name of the recording."),)

    def read_parts(self, root_path, option_values):
        return {"one": DataDir([Utterance("u", str(root_path / f"{option_values['--stem']}.wav"))])}
"""


def create_timit(root, convert_case=str, extensions=(".WAV",)):
    for speaker_directory in ("TRAIN/DR1/FAAA0", "TEST/DR1/MBBB0", "TEST/DR2/MCCC0"):
        for sentence in ("SA1", "SX10"):
            for extension in extensions:
                write_lines(Path(root, convert_case(f"{speaker_directory}/{sentence}{extension}")), [])


def test_plugin_adds_corpus_option_and_help(clips):
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    environment = {"SPOOFKIT_PLUGINS": "plugin.py"}
    result = run_command("prepare-data", "--stem=b", "single-file", "clips", "data", env=environment)
    assert read_pairs("data/one/wav.scp") == {"u": str(clips["b"].absolute())}
    assert "no part includes 2 audio files: a.wav, c.wav" in result.stderr
    assert "Selects one recording." in run_command("prepare-data", "--help", env=environment).stdout
    assert "timit" in run_expecting_error("prepare-data", "single-file", "clips", "data", status=2)


def test_option_of_another_corpus_is_usage_error(clips):
    message = run_expecting_error("prepare-data", "--attacks=A01", "folder", "clips", "data", status=2)
    assert "--attacks does not apply to folder" in message


def test_key_supplies_labels_and_speakers(clips):
    write_lines("key.csv", ["file,speaker,label", "c,s2,fake", "a,s1,real", "b,S1,fake"])
    run_command("prepare-data", "--key", "key.csv", "folder", "clips", "data")
    assert read_pairs("data/utt2label") == {"a": "real", "b": "fake", "c": "fake"}
    assert Path("data/spk2utt").read_text() == "s1 a b\ns2 c\n"


def test_unlabelled_recordings_are_counted_and_omitted(clips):
    write_lines("key", ["c fake", "a real"])
    result = run_command("prepare-data", "--key", "key", "folder", "clips", "data")
    assert "has no label for 1 recording of the 3 in clips; omitted b" in result.stderr
    assert read_pairs("data/utt2label") == {"a": "real", "c": "fake"}
    assert list(read_pairs("data/wav.scp")) == ["a", "c"]


def test_key_without_matching_id_is_error(clips):
    write_lines("key", ["x fake", "y real"])
    assert "has no label" in run_expecting_error("prepare-data", "--key", "key", "folder", "clips", "data")


@pytest.mark.parametrize("convert_case", [str.upper, str.lower])
@pytest.mark.parametrize("extensions", [(".WAV",), (".WAV", ".WAV.wav", ".PHN")])
def test_timit_spellings_give_same_lists(convert_case, extensions):
    create_timit("download/data/TIMIT", convert_case, extensions)
    run_command("prepare-data", "timit", "download", "data")
    assert Path("data/test/spk2utt").read_text() == "MBBB0 MBBB0_SA1 MBBB0_SX10\nMCCC0 MCCC0_SA1 MCCC0_SX10\n"
    assert read_pairs("data/train/wav.scp")["FAAA0_SA1"].endswith(convert_case("FAAA0/SA1.WAV"))


def test_output_inside_timit_is_not_taken_as_corpus():
    create_timit("download/TIMIT")
    for _ in range(2):
        run_command("prepare-data", "timit", "download", "download/data")
    assert read_audio_set("download/data/train").list_ids() == ["FAAA0_SA1", "FAAA0_SX10"]


def test_la_parent_directory_gives_same_lists(corpus):
    run_command("prepare-data", "asvspoof2019_la", corpus, "data")
    for name in ("train/wav.scp", "dev/utt2label", "eval/trials", "eval.enrol/spk2utt"):
        assert Path("data", name).read_text() == (corpus / "data" / name).read_text()


def test_la_audio_outside_protocols_is_counted(corpus):
    shutil.copytree(corpus / "LA", "LA", ignore=shutil.ignore_patterns("*asv_protocols"))
    assert "no part includes 20 audio files" in run_command("prepare-data", "asvspoof2019_la", "LA", "data").stderr


def test_second_preparation_removes_stale_parts(corpus):
    run_command("prepare-data", "asvspoof2019_la", corpus / "LA", "data")
    write_lines("data/notes.txt", ["notes"])
    create_timit("TIMIT")
    run_command("prepare-data", "timit", "TIMIT", "data")
    assert sorted(path.name for path in Path("data").iterdir()) == ["notes.txt", "test", "train"]


def test_parts_are_not_written_into_data_directory(clips):
    run_command("prepare-data", "folder", "clips", "data")
    create_timit("TIMIT")
    assert "is a data directory" in run_expecting_error("prepare-data", "timit", "TIMIT", "data")


def test_rerun_does_not_replace_edited_list(clips):
    run_command("prepare-data", "folder", "clips", "data")
    write_lines("data/utt2spk", ["a alice", "b alice", "c bob"])
    assert "utt2spk" in run_expecting_error("prepare-data", "folder", "clips", "data")


def test_stdin_is_refused_as_source():
    assert "standard input" in run_expecting_error("prepare-data", "folder", "-", "data")
