"""Directories of audio: which files are taken, their ids, and the report of the others."""

import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.io.audio_listing import derive_utterance_ids
from spoofkit.io.datadir import read_audio_set

from support import read_archive, run_command, synthesise_clip, write_audio


def write_container(path, codec_name):
    frame = av.AudioFrame.from_ndarray((synthesise_clip()[None] * 32768).astype(np.int16), "s16", "mono")
    frame.sample_rate = 16000
    frame.pts = 0
    with av.open(path, "w") as container:
        stream = container.add_stream(
            codec_name, 16000, layout="mono", format="s16p" if codec_name == "wavpack" else "s16"
        )
        container.mux(stream.encode(frame) + stream.encode())


def test_ids_are_relative_paths_without_extensions():
    for name in ("s1/a.WAV", "s1/a b.flac", "é.v2.wav"):
        write_audio(f"in/{name}", synthesise_clip())
    Path("in/._é.wav").write_text("macOS")
    Path("in/notes.txt").write_text("notes")
    assert read_audio_set("in").list_ids() == ["s1/a", "s1/a b", "é.v2"]


def test_files_with_one_stem_keep_extensions():
    for seed, name in enumerate(("a", "a.wav", "a.flac", "a.wav.flac", "b.wav")):
        write_audio(f"in/{name}", synthesise_clip(seed), format="WAV")
    utterances = read_audio_set("in").utterances
    assert [utterance.id for utterance in utterances] == ["a", "a.flac", "a.wav", "a.wav.flac", "b"]
    assert all(utterance.source == f"in/{utterance.id}" for utterance in utterances[:-1])


@given(st.sets(st.lists(st.sampled_from(["a", "b", "wav", "flac", "1"]), min_size=1, max_size=3).map(".".join)))
def test_distinct_names_get_distinct_ids(names):
    utterance_ids = derive_utterance_ids(names)
    assert len(set(utterance_ids.values())) == len(names)
    assert all(name.startswith(utterance_ids[name]) for name in names)


def test_video_and_unrecognised_extensions_are_read(clips):
    for name, codec_name in (
        ("mov.MOV", "pcm_s16le"),
        ("mkv.mkv", "flac"),
        ("avi.avi", "pcm_s16le"),
        ("wv.wv", "wavpack"),
    ):
        write_container(f"clips/{name}", codec_name)
    for name in ("bare", "2024.01.05", "export.dat"):
        shutil.copy(clips["a"], f"clips/{name}")
    result = run_command("extract-feats", "--nj=1", "clips", "out.h5")
    features = read_archive("out.h5")
    assert list(features) == ["2024.01.05", "a", "avi", "b", "bare", "c", "export", "mkv", "mov", "wv"]
    for utterance_id in features.keys() - {"b", "c"}:
        assert np.array_equal(features[utterance_id], features["a"])
    assert "skipped" not in result.stderr


def test_skipped_entries_are_counted_in_one_line(clips):
    for name in ("notes.txt", "README", "._a.wav", ".DS_Store"):
        Path("clips", name).write_text("text")
    os.mkfifo("clips/fifo")
    shutil.copy(clips["a"], "clips/.draft.wav")
    messages = run_command("audit", "--nj=1", "clips", "clips/").stderr
    assert messages == "clips: skipped 3 non-audio files (README, fifo, notes.txt), 1 hidden path (.draft.wav)\n"


@pytest.mark.parametrize("output_directory", ["clips/noisy", "clips/exp/data/noisy"])
def test_output_inside_input_is_not_read_back(clips, output_directory):
    for _ in range(2):
        result = run_command("add-noise", "--nj=1", "--noise=white", "--snr=10", "clips", output_directory)
    assert "1 spoofkit output" in result.stderr
    assert read_audio_set(output_directory).list_ids() == ["a", "b", "c"]
    assert read_audio_set("clips").list_ids() == ["a", "b", "c"]


def test_symlinks_are_followed_without_cycles(clips):
    write_audio("other/d.wav", synthesise_clip(3))
    Path("clips/other").symlink_to("../other")
    Path("other/back").symlink_to("../clips")
    Path("clips/parent").symlink_to("..")
    assert read_audio_set("clips").list_ids() == ["a", "b", "c", "other/d"]


def test_dash_reads_recording_from_stdin(clips):
    run_command("extract-feats", "clips", "expected.h5")
    run_command("extract-feats", "-", "out.h5", input=clips["a"].read_bytes())
    assert np.array_equal(read_archive("out.h5")["stdin"], read_archive("expected.h5")["a"])
