"""Warnings about test utterances that are not held out from enrolment or training."""

import shutil

import pytest

from support import read_archive, run_command, synthesise_clip, write_archive, write_audio, write_lines

ENROLMENT_WARNING = "1 test utterance also enrolled the speaker of a trial"


@pytest.fixture(autouse=True)
def enrol_speakers(isolate_working_directory):
    for seed, utterance_id in enumerate(["train1", "train2", "ann1", "ann2", "bob1", "bob2"]):
        partition = "train" if utterance_id.startswith("train") else "test"
        write_audio(f"{partition}/{utterance_id}.wav", synthesise_clip(seed))
    write_lines("train-data/wav.scp", ["train1 train/train1.wav", "train2 train/train2.wav"])
    write_lines("train-data/utt2spk", ["train1 carol", "train2 dave"])
    write_lines("enrolment", ["ann ann1", "bob bob1"])
    run_command("extract-feats", "train-data", "train.h5")
    run_command("extract-feats", "test", "test.h5")
    run_command("train-gmm", "--components=2", "train.h5", "ubm.h5")
    run_command("enroll", "ubm.h5", "enrolment", "test.h5", "speakers.h5")


def score_trials(trials, input_path):
    """Score the lines `trials` against `input_path`, and return the warning lines."""
    result = run_command("score", "--trials", write_lines("trials", trials), "speakers.h5", input_path, "scores")
    return [line for line in result.stderr.splitlines() if line.startswith("Warning")]


def assert_enrolment_warning(warnings, utterance_id):
    assert len(warnings) == 1
    assert ENROLMENT_WARNING in warnings[0]
    assert warnings[0].endswith(utterance_id)


@pytest.mark.parametrize("input_path", ["test", "test.h5"])
def test_held_out_trials_give_no_warning(input_path):
    assert score_trials(["ann ann2", "ann bob2", "bob bob2", "bob ann1"], input_path) == []


@pytest.mark.parametrize("input_path", ["test", "test.h5"])
def test_enrolment_utterance_is_reported(input_path):
    assert_enrolment_warning(score_trials(["ann ann1", "ann ann2"], input_path), "ann1")


def test_renamed_copy_is_reported():
    shutil.copy("test/ann1.wav", "test/renamed.wav")
    assert_enrolment_warning(score_trials(["ann renamed", "ann ann2"], "test"), "renamed")


def test_noisy_copy_is_reported():
    run_command("add-noise", "--noise=white", "--snr=10", "test", "noisy")
    assert_enrolment_warning(score_trials(["ann ann1", "ann ann2"], "noisy"), "ann1")


def test_imported_features_are_reported():
    for partition in ("train", "test"):
        write_archive(f"imported-{partition}.h5", read_archive(f"{partition}.h5"))
    run_command("train-gmm", "--components=2", "imported-train.h5", "ubm.h5")
    run_command("enroll", "ubm.h5", "enrolment", "imported-test.h5", "speakers.h5")
    assert_enrolment_warning(score_trials(["ann ann1", "ann ann2"], "imported-test.h5"), "ann1")


@pytest.mark.parametrize("speaker", ["ann", "bob"])
def test_merged_shards_keep_enrolment_utterances(speaker):
    for index in (1, 2):
        run_command("enroll", f"--shard={index}/2", "ubm.h5", "enrolment", "test.h5", f"shard{index}.h5")
    run_command("merge", "shard1.h5", "shard2.h5", "speakers.h5")
    trials = [f"{speaker} {speaker}1", "ann ann2", "bob bob2"]
    assert_enrolment_warning(score_trials(trials, "test.h5"), f"{speaker}1")


def test_ubm_training_speaker_is_reported():
    write_lines("test-data/wav.scp", ["ann2 test/ann2.wav", "bob2 test/bob2.wav"])
    write_lines("test-data/utt2spk", ["ann2 ann", "bob2 carol"])
    (warning,) = score_trials(["ann ann2", "ann bob2"], "test-data")
    assert "speakers who trained the model" in warning
    assert warning.endswith("bob2")


def test_ubm_training_recording_is_reported():
    (warning,) = score_trials(["ann train1"], "train.h5")
    assert "also trained the model" in warning
    assert warning.endswith("train1")
