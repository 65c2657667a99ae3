"""A data directory with its own audio reads that audio after it is moved or copied."""

import shutil
from pathlib import Path

import pytest

from spoofkit.io.datadir import read_audio_set

from support import read_pairs, run_command, run_expecting_error, write_lines


def add_noise(output_directory, snr):
    run_command("add-noise", "--nj=1", "--noise=white", f"--snr={snr}", "clips", output_directory)


def list_sources(path):
    return [str(Path(utterance.source).relative_to(Path.cwd())) for utterance in read_audio_set(path).utterances]


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("input_path", ["new name", "new name/wav.scp"])
def test_relocated_directory_reads_local_audio(clips, relocate, input_path):
    add_noise("noisy", 10)
    assert read_pairs("noisy/wav.scp")["a"] == str(Path("noisy/wav/a.wav").absolute())
    relocate("noisy", "new name")
    add_noise("noisy", 0)
    assert list_sources(input_path) == [f"new name/wav/{name}.wav" for name in "abc"]


def test_copy_without_hidden_files_reads_local_audio(clips):
    add_noise("noisy", 10)
    shutil.copytree("noisy", "copy", ignore=shutil.ignore_patterns(".*"))
    assert list_sources("copy") == [f"copy/wav/{name}.wav" for name in "abc"]


def test_plain_contents_list_marks_relocatable_directory(clips):
    shutil.copytree("clips", "old/wav")
    write_lines("old/wav.scp", [(name, Path(f"old/wav/{name}.wav").absolute()) for name in clips])
    write_lines("old/.spoofkit", ["wav.scp", *(f"wav/{name}.wav" for name in clips)])
    shutil.copytree("old", "new")
    assert list_sources("new") == [f"new/wav/{name}.wav" for name in "abc"]


def test_missing_local_file_is_not_taken_from_original(clips):
    add_noise("noisy", 10)
    shutil.copytree("noisy", "copy")
    Path("copy/wav/b.wav").unlink()
    assert "copy/wav/b.wav" in run_expecting_error("validate-data", "--nj=1", "copy")


def test_entry_for_other_directory_is_not_redirected(clips):
    add_noise("noisy", 10)
    add_noise("other", 0)
    with open("noisy/wav.scp", "a") as stream:
        print("z", Path("other/wav/a.wav").absolute(), file=stream)
    assert list_sources("noisy")[-1] == "other/wav/a.wav"
    shutil.move("noisy", "moved")
    assert list_sources("moved") == ["moved/wav/a.wav", "moved/wav/b.wav", "moved/wav/c.wav", "other/wav/a.wav"]


def test_user_list_is_redirected_only_if_its_directory_is_missing(clips):
    shutil.copytree("clips", "corpus/wav")
    shutil.copytree("clips", "data/wav")
    write_lines("data/wav.scp", [("a", Path("corpus/wav/a.wav").absolute())])
    assert list_sources("data") == ["corpus/wav/a.wav"]
    shutil.rmtree("corpus")
    assert list_sources("data") == ["data/wav/a.wav"]
