"""The `disguise` command."""

from pathlib import Path

import numpy as np
import pytest

from spoofkit import read_audio

from support import read_pairs, run_command, run_expecting_error, write_audio, write_lines


def test_single_shift_keeps_ids(clips):
    run_command("disguise", "--semitones", -4, "clips", "shifted")
    assert read_pairs("shifted/utt2attack") == dict.fromkeys("abc", "sola-4")


def test_multiple_copies_get_id_suffixes(clips):
    options = ("--semitones=-1:1,2.5", "--simulate=bite-block", "--keep-originals")
    run_command("disguise", *options, clips["a"], "copies")
    assert read_pairs("copies/utt2semitones") == {
        "a": "0",
        "a-simulated-bite-block": "0",
        "a-sola+1": "1",
        "a-sola+2.5": "2.5",
        "a-sola-1": "-1",
    }
    assert read_pairs("copies/utt2label")["a"] == "original"
    assert set(read_pairs("copies/utt2spk").values()) == {"a"}


def test_repeated_shifts_accumulate(clips):
    run_command("disguise", "--semitones", -4, "clips", "once")
    run_command("disguise", "--semitones", 3, "once", "twice")
    assert read_pairs("twice/utt2semitones")["a"] == "-1"


def test_keep_originals_does_not_shift_disguised_utterances(clips):
    run_command("disguise", "--semitones", -4, "clips", "once")
    run_command("disguise", "--semitones", 3, "--keep-originals", "once", "twice")
    assert read_pairs("twice/utt2attack") == read_pairs("once/utt2attack")


def test_keep_originals_does_not_relabel_spoofs(clips):
    key_path = write_lines("key", ["a real", "b fake", "c spoof"])
    run_command("prepare-data", "--key", key_path, "folder", "clips", "data")
    run_command("disguise", "--semitones", 3, "--keep-originals", "data", "out")
    labels = read_pairs("out/utt2label")
    assert [utterance_id for utterance_id, label in labels.items() if label == "original"] == ["a"]


def test_random_shift_depends_only_on_id_and_seed(clips):
    run_command("disguise", "--semitones", "random", "--vary", "--nj", 2, "clips", "all")
    run_command("disguise", "--semitones", "random", "--vary", clips["c"], "last")
    assert len(set(read_pairs("all/utt2semitones").values())) > 1
    assert Path("all/wav/c.wav").read_bytes() == Path("last/wav/c.wav").read_bytes()


@pytest.mark.parametrize("semitones", ["0", "12", "nan", "x", "", "-20:3"])
def test_invalid_semitones_are_usage_errors(clips, semitones):
    assert "Error" in run_expecting_error("disguise", f"--semitones={semitones}", "clips", "out", status=2)


def test_undo_restores_pitch_without_clipping():
    write_audio("a.wav", 0.99 * np.sign(np.sin(2 * np.pi * 200 / 16000 * np.arange(16000))))
    run_command("disguise", "--semitones", 7, "a.wav", "raised")
    run_command("disguise", "--undo", write_lines("shifts", ["a 7"]), "raised", "restored")
    samples = read_audio("restored/wav/a.wav")
    assert np.abs(np.fft.rfft(samples)).argmax() == 200
    assert np.count_nonzero(np.abs(samples) > 0.9999) < 10
    assert read_pairs("restored/utt2undone") == {"a": "7"}
    assert read_pairs("restored/utt2semitones") == {"a": "0"}


@pytest.mark.parametrize(("line", "message"), [("b 7", "has no shift for"), ("a 30", "past 22 semitones")])
def test_undo_rejects_invalid_shift_list(clips, line, message):
    assert message in run_expecting_error("disguise", "--undo", write_lines("shifts", [line]), clips["a"], "out")
