"""An output replaces only its own type: damaged files, directories and side files."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from spoofkit.runtime import outputs

from support import run_command, run_expecting_error, synthesise_clip, write_archive, write_audio, write_lines

ADD_NOISE = ("add-noise", "--nj=1", "--noise=white", "--snr=5", "clips")
EXTRACT = ("extract-feats", "--nj=1", "clips")


def truncate_to_half(path):
    os.truncate(path, os.path.getsize(path) // 2)
    return str(path)


def test_truncated_model_matches_only_its_own_kind(corpus):
    path = truncate_to_half(shutil.copy(corpus / "gmm.h5", "gmm.h5"))
    assert outputs.create_model_output_type("gmm").matches_file(path)
    assert not outputs.create_model_output_type("svm").matches_file(path)
    assert not outputs.ARCHIVE.matches_file(path)


def test_truncated_foreign_hdf5_file_is_kept(clips):
    with h5py.File("weights.h5", "w") as file:
        file["data"] = np.arange(9999)
    assert "exists and is not" in run_expecting_error(*EXTRACT, truncate_to_half("weights.h5"))


def test_truncated_archive_without_kind_marker_matches_archives_only():
    with h5py.File("old.h5", "w") as file:
        for name in ("data", "offsets", "keys"):
            file[name] = np.arange(9999)
    path = truncate_to_half("old.h5")
    assert outputs.ARCHIVE.matches_file(path)
    assert not outputs.create_model_output_type("gmm").matches_file(path)


def test_frontend_and_embedding_archives_are_distinct_types():
    path = str(write_archive("lfcc.h5", {"a": np.zeros((1, 60))}, "lfcc"))
    assert outputs.FRONTEND_ARCHIVE.matches_file(path)
    assert not outputs.EMBEDDING_ARCHIVE.matches_file(path)


@pytest.mark.parametrize("arguments", [ADD_NOISE, ("trim-silence", "--nj=1", "clips")])
def test_transform_keeps_a_prepared_data_directory(corpus, clips, arguments):
    shutil.copytree(corpus / "data/dev", "dev")
    assert "is not the output of a transform" in run_expecting_error(*arguments, "dev")


def test_figures_keep_a_data_directory(corpus):
    shutil.copytree(corpus / "data/dev", "dev")
    write_lines("key", [("x", "bonafide"), ("y", "spoof")])
    write_lines("scores", [("x", 1.5), ("y", -1.5)])
    run_command("report", "--nj=1", "--key=key", "--figures=dev", "scores", "report.html", status=1)
    assert sorted(os.listdir("dev")) == sorted(os.listdir(corpus / "data/dev"))


def test_plot_directory_is_recognised_by_its_files(corpus):
    write_lines("plots/det.svg", ["<svg/>"])
    assert outputs.PLOT_DIRECTORY.matches_file("plots")
    assert not outputs.PLOT_DIRECTORY.matches_file(str(corpus / "data/dev"))


def test_lists_do_not_replace_recordings(clips):
    run_command(*ADD_NOISE, "noisy")
    assert "holds recordings" in run_expecting_error("trim-silence", "--nj=1", "clips", "noisy")


def test_recording_edited_to_the_same_size_is_kept(clips):
    run_command(*ADD_NOISE, "noisy")
    byte_count = os.path.getsize("noisy/wav/a.wav")
    assert write_audio("noisy/wav/a.wav", synthesise_clip(9)).stat().st_size == byte_count
    assert "edited after spoofkit wrote them (wav/a.wav)" in run_expecting_error(*ADD_NOISE, "noisy")


def test_copied_directory_with_file_manager_metadata_is_replaced(clips):
    run_command(*ADD_NOISE, "noisy")
    shutil.copytree("noisy", "copy", copy_function=shutil.copyfile)
    write_lines("copy/Thumbs.db", ["thumbnails"])
    run_command("apply-channel", "--nj=1", "--through=4khz", "clips", "copy")
    assert not Path("copy/utt2snr").exists()


@pytest.mark.parametrize("suffix", [".skipped", ".shard"])
def test_user_file_named_like_a_side_file_is_kept(corpus, clips, suffix):
    notes_path = write_lines(f"scores{suffix}", ["notes on the run"])
    arguments = ("score", "--nj=1", "--skip-bad", corpus / "gmm.h5", "clips", "scores")
    run_command(*arguments)
    clips["a"].write_bytes(b"")
    run_command(*arguments)
    assert notes_path.read_text() == "notes on the run\n"


@pytest.mark.parametrize("relocate", [os.rename, shutil.copy])
def test_fuse_replaces_its_renamed_or_copied_output(relocate):
    for index, name in enumerate("abc"):
        write_lines(name, [("x", index + 0.5)])
    run_command("fuse", "--method=sum", "a", "b", "fused")
    relocate("fused", "other")
    run_command("fuse", "--method=sum", "a", "c", "other")
    assert Path("other").read_text() == "x 3.0\n"
