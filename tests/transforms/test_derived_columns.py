"""Lineage, pseudo-speakers and length columns of derived data directories."""

from pathlib import Path

import numpy as np
import pytest

from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import Utterance, read_audio_set

from support import (
    read_numbers,
    read_pairs,
    run_command,
    run_expecting_error,
    synthesise_clip,
    write_audio,
    write_lines,
)

COMMANDS = [
    "add-noise --noise=white --snr=10",
    "apply-channel --through=4khz",
    "augment --speeds=1,1.1",
    "disguise --semitones=3 --keep-originals",
    "trim-silence",
]


def compute_lineage(path):
    return f"{AudioStream(Utterance('', str(path)), None, AudioOptions()).compute_fingerprint():016x}"


@pytest.mark.parametrize("command", COMMANDS)
def test_lineage_is_fingerprint_of_source(clips, command):
    run_command(*command.split(), "clips", "out")
    expected = {utterance.id: compute_lineage(clips[utterance.id[0]]) for utterance in read_audio_set("out").utterances}
    assert read_pairs("out/utt2lineage") == expected


@pytest.mark.parametrize("seed", range(3))
def test_lineage_and_pseudo_speakers_are_preserved_in_any_command_order(clips, seed):
    input_path = clips["a"]
    for index in np.random.default_rng(seed).permutation(len(COMMANDS)):
        run_command(*COMMANDS[index].split(), input_path, f"step{index}")
        input_path = f"step{index}"
    columns = read_audio_set(input_path).columns
    assert len(columns["lineage"]) == 4
    assert set(columns["lineage"].values()) == {compute_lineage(clips["a"])}
    assert columns["pseudospk"] == columns["spk"]
    assert set(columns["spk"].values()) == {"a", "a-speed1.1"}


def test_only_unknown_speakers_are_marked(clips):
    write_lines("data/wav.scp", [(utterance_id, clips[utterance_id]) for utterance_id in "ab"])
    write_lines("data/utt2spk", ["a alice", "b b"])
    run_command("augment", "--through=4khz", "data", "out")
    assert read_pairs("out/utt2spk") == {"a": "alice", "a-4khz": "alice", "b": "b", "b-4khz": "b"}
    assert read_pairs("out/utt2pseudospk") == {"a": "-", "a-4khz": "-", "b": "b", "b-4khz": "b"}


@pytest.fixture
def padded_directory():
    """Write a directory with length columns, whose one utterance has 1 s of noise between two of silence."""
    noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    write_lines("data/wav.scp", [("a", write_audio("a.wav", np.pad(noise, 16000)))])
    for name, value in {"dur": 3, "num_samples": 48000, "num_frames": 298, "gender": "f"}.items():
        write_lines(f"data/utt2{name}", [("a", value)])
    write_lines("data/reco2dur", ["a 3"])
    return "data"


@pytest.mark.parametrize(
    ("command", "expected_durations"),
    [("augment --speeds=1,1.25", {"a": 3, "a-speed1.25": 2.4}), ("trim-silence", {"a": 1})],
)
def test_length_change_recomputes_or_drops_length_columns(padded_directory, command, expected_durations):
    run_command(*command.split(), padded_directory, "out")
    assert read_numbers("out/utt2dur") == pytest.approx(expected_durations)
    assert read_numbers("out/utt2num_samples") == {
        utterance_id: round(16000 * duration) for utterance_id, duration in expected_durations.items()
    }
    assert set(read_pairs("out/utt2gender").values()) == {"f"}
    assert not Path("out/utt2num_frames").exists()
    assert not Path("out/reco2dur").exists()


def test_unchanged_length_keeps_frame_counts(padded_directory):
    run_command("add-noise", "--noise=white", "--snr=10", padded_directory, "out")
    assert read_pairs("out/utt2num_frames") == {"a": "298"}


def test_segments_of_one_recording_have_distinct_lineages():
    write_lines("data/wav.scp", [("call", write_audio("call.wav", synthesise_clip()))])
    write_lines("data/segments", ["first call 0 0.5", "second call 0.5 1"])
    run_command("apply-channel", "--through=mono", "data", "out")
    assert read_pairs("out/utt2lineage") == {
        name: compute_lineage(f"out/wav/{name}.wav") for name in ("first", "second")
    }
    assert len(set(read_pairs("out/utt2lineage").values())) == 2


def test_skipped_utterance_leaves_no_audio(clips):
    write_audio("clips/silent.wav", np.zeros(16000))
    run_command("augment", "--skip-bad", "--noise=white", "--snrs=10", "clips", "out")
    assert sorted(path.stem for path in Path("out/wav").iterdir()) == list(read_pairs("out/utt2source"))
    assert Path("out.skipped").read_text().startswith("silent\t")


def test_trim_silence_rejects_standard_input():
    assert "AUDIO cannot be -" in run_expecting_error("trim-silence", "-", "out", status=2)
