"""What `calibrate`, `record-test` and `check` accept, refuse and report about the independence of data."""

import json
import shutil
from pathlib import Path

import pytest
import soundfile

from spoofkit.io.model_file import read_model, write_model
from spoofkit.io.provenance import Provenance

from support import ROOT, read_numbers, read_pairs, run_command, run_expecting_error, write_audio, write_lines

pytestmark = pytest.mark.usefixtures("experiment")


def run_serially(command):
    name, *arguments = command.split()
    return run_command(name, "--nj=1", *arguments)


def get_error(command):
    name, *arguments = command.split()
    return run_expecting_error(name, "--nj=1", *arguments)


def check_clip(system_path, clip_path="clip.wav"):
    return json.loads(run_serially(f"check --json {system_path} {clip_path}").stdout)[0]


def record_test(key_path, scores_path="scores", system_path="system.h5"):
    """Return the error rates that `check` quotes first after `record-test`."""
    run_serially(f"record-test --key={key_path} {system_path} {scores_path} tested.h5")
    return check_clip("tested.h5")["error_rates"][0]


def rename_speakers(part, rename):
    write_lines(f"{part}/utt2spk", [(id_, rename(speaker)) for id_, speaker in read_pairs(f"{part}/utt2spk").items()])


def copy_as_flac(part, output_directory, gain_by_label=None):
    """Copy a part to FLAC files with new utterance and speaker ids."""
    labels = read_pairs(f"{part}/utt2label")
    speakers = read_pairs(f"{part}/utt2spk")
    rows = []
    for index, (utterance_id, path) in enumerate(read_pairs(f"{part}/wav.scp").items()):
        label = labels[utterance_id]
        samples = soundfile.read(path)[0] * (gain_by_label[label] if gain_by_label else 1)
        copy_path = write_audio(f"{output_directory}-audio/u{index}.flac", samples)
        rows.append((f"u{index}", copy_path, f"renamed-{speakers[utterance_id]}", label))
    for column, name in enumerate(("wav.scp", "utt2spk", "utt2label"), 1):
        write_lines(f"{output_directory}/{name}", [(row[0], row[column]) for row in rows])


@pytest.mark.parametrize("key_path", ["test", "test/utt2label", "test.key"])
def test_independent_test_set_is_held_out(key_path):
    run_serially("score system.h5 test scores")
    rates = record_test(key_path)
    scores = read_numbers("scores")
    assert (rates["held_out"], rates["caveats"], rates["real"], rates["fake"]) == (True, [], 12, 12)
    assert rates["fake_missed"] == len([id_ for id_, score in scores.items() if "fake" in id_ and score >= 0])
    assert "(held out" in run_serially("check tested.h5 clip.wav").stdout


def test_tested_system_accepts_scores_of_untested_copy():
    run_serially("score system.h5 test scores")
    record_test("test")
    shutil.move("tested.h5", "first.h5")
    assert record_test("test.key", system_path="first.h5")["held_out"]


def test_calibrate_refuses_training_set():
    assert "train-0-fake-0" in get_error("calibrate gmm.h5 train out.h5")


def test_calibrate_refuses_renamed_lossless_copies():
    copy_as_flac("train", "copy")
    assert "24 utterances (u0," in get_error("calibrate --allow-speaker-overlap gmm.h5 copy out.h5")


def test_calibrate_refuses_derived_copies():
    run_serially("add-noise --noise=white --snr=30 train noisy")
    assert "copies of them" in get_error("calibrate --allow-speaker-overlap gmm.h5 noisy out.h5")


def test_calibrate_refuses_originals_of_augmented_training_set():
    run_serially("add-noise --noise=white --snr=30 dev noisy")
    run_serially("extract-feats --type=lfcc noisy noisy.h5")
    run_serially("train-gmm --components=2 --iters=1 --key=noisy noisy.h5 second.h5")
    assert "copies of them" in get_error("calibrate --allow-speaker-overlap gmm.h5 second.h5 dev out.h5")


def test_calibrate_refuses_training_data_of_embedder():
    run_serially("extract-feats --type=lfcc dev dev.h5")
    run_serially("train-gmm --components=2 --iters=1 dev.h5 ubm.h5")
    run_serially("train-ivector --rank=2 --iters=1 ubm.h5 dev.h5 ivector.h5")
    run_serially("extract-embeddings --model=ivector.h5 train.h5 vectors.h5")
    run_command("train-backend", "--key=train", "vectors.h5", "backend.h5")
    assert "dev-0-fake-0" in get_error("calibrate backend.h5 dev out.h5")


def test_calibrate_refuses_training_data_of_shift_model():
    run_serially("disguise --semitones=4,-4 --method=sola dev shifted")
    run_serially("extract-feats --num-ceps=3 --pool=mean-std shifted shifted.h5")
    run_serially("train-svm --estimate=semitones --key=shifted shifted.h5 shift.h5")
    assert "dev-0-fake-0" in get_error("calibrate --shift=shift.h5 gmm.h5 dev out.h5")


def test_speaker_overlap_is_refused_or_prevents_held_out_claim():
    rename_speakers("dev", lambda speaker: speaker.replace("dev-speaker0", "TRAIN-Speaker1"))
    assert "(TRAIN-Speaker1), in 8 utterances" in get_error("calibrate gmm.h5 dev out.h5")
    run_serially("calibrate --allow-speaker-overlap gmm.h5 dev system.h5")
    run_serially("score system.h5 test scores")
    assert not record_test("test")["held_out"]
    assert "speaker ids that also occur" in check_clip("tested.h5")["caveats"][0]


@pytest.mark.parametrize("part", ["train", "dev"])
@pytest.mark.parametrize("key_suffix", ["", ".key"])
def test_record_test_refuses_training_and_calibration_sets(part, key_suffix):
    run_serially(f"score system.h5 {part} scores")
    assert f"24 utterances ({part}-0" in get_error(f"record-test --key={part}{key_suffix} system.h5 scores out.h5")


def test_record_test_refuses_scores_from_training_archive():
    run_serially("score untrimmed.h5 train.h5 scores")
    assert "trained or calibrated" in get_error("record-test --key=train.key untrimmed.h5 scores out.h5")


def test_record_test_refuses_renamed_copies_without_record():
    copy_as_flac("dev", "copy")
    Path("scores").write_text(run_serially("score system.h5 copy").stdout)
    assert "trained or calibrated" in get_error("record-test --key=copy system.h5 scores out.h5")


def test_key_that_selects_unseen_part_of_scores_is_held_out():
    for name in ("wav.scp", "utt2spk"):
        write_lines(f"both/{name}", (read_pairs(f"dev/{name}") | read_pairs(f"test/{name}")).items())
    run_serially("score system.h5 both scores")
    assert record_test("test.key")["held_out"]


@pytest.mark.parametrize("command", ["score --skip-bad system.h5 test scores", "score system.h5 test.h5 scores"])
def test_utterances_that_scoring_skipped_are_left_out(command):
    write_lines("test/wav.scp", (read_pairs("test/wav.scp") | {"test-0-real-1": "missing.wav"}).items())
    run_serially("extract-feats --skip-bad --type=lfcc test test.h5")
    run_serially(command)
    rates = record_test("test")
    assert (rates["held_out"], rates["real"], rates["fake"]) == (True, 11, 12)


def test_merged_shards_keep_their_record():
    for part in ("test", "dev"):
        for index in (1, 2):
            run_serially(f"score --shard={index}/2 system.h5 {part} {part}.{index}")
        run_command("merge", f"{part}.1", f"{part}.2", f"{part}.txt")
    assert record_test("test.key", "test.txt")["held_out"]
    assert "24 utterances" in get_error("record-test --key=dev.key system.h5 dev.txt out.h5")


def test_record_test_refuses_scores_of_another_system():
    run_serially("score untrimmed.h5 test scores")
    run_serially("calibrate --seed=1 --most=11 gmm.h5 dev system.h5")
    assert "another model's" in get_error("record-test --key=test.key system.h5 scores out.h5")


def test_edited_score_is_refused_with_audio_and_unverified_without():
    run_serially("score system.h5 test scores")
    write_lines("scores", (read_numbers("scores") | {"test-1-fake-2": -0.123}).items())
    assert "1 utterance (test-1-fake-2)" in get_error("record-test --key=test system.h5 scores out.h5")
    rates = record_test("test.key")
    assert not rates["held_out"]
    assert "could not be traced" in rates["caveats"][0]


@pytest.mark.parametrize("input_path", ["test", "test.h5"])
def test_redirected_scores_are_verified_from_audio(input_path):
    run_serially("extract-feats --type=lfcc test test.h5")
    Path("scores").write_text(run_serially(f"score system.h5 {input_path}").stdout)
    assert record_test("test")["held_out"]


def test_new_recordings_of_seen_speaker_are_not_held_out():
    run_serially("score system.h5 audio/test scores")
    assert record_test("test")["held_out"]
    rename_speakers("test", lambda speaker: speaker.replace("test-speaker0", "dev-speaker2"))
    rates = record_test("test")
    assert not rates["held_out"]
    assert "8 utterances (test-0-" in rates["caveats"][0]


def test_unknown_test_speakers_are_not_held_out():
    run_serially("score system.h5 audio/test scores")
    rates = record_test("test.key")
    assert not rates["held_out"]
    assert "unknown speakers" in rates["caveats"][0]


def test_copies_of_recordings_with_unknown_speakers_are_not_held_out():
    Path("test/utt2spk").unlink()
    run_serially("augment --through=4khz test copies")
    run_serially("score system.h5 copies scores")
    assert "unknown speakers" in record_test("copies")["caveats"][0]


def test_unknown_calibration_speakers_appear_in_every_report():
    run_serially("calibrate --key=dev.key gmm.h5 audio/dev system.h5")
    run_serially("score system.h5 test scores")
    assert not record_test("test")["held_out"]
    (caveat,) = check_clip("tested.h5")["caveats"]
    assert "unknown speakers" in caveat
    assert caveat in " ".join(run_serially("check --html=page.html tested.h5 clip.wav").stdout.split())
    assert caveat in Path("page.html").read_text()


def test_model_without_provenance_calibrates_but_makes_no_claim():
    write_model("old.h5", read_model("gmm.h5")._replace(provenance=Provenance()))
    for model_path in ("old.h5", ROOT / "tests/released/0.2.1/gmm.h5"):
        run_command("calibrate", "--nj=1", model_path, "dev", "system.h5")
        run_serially("score system.h5 test scores")
        assert not record_test("test")["held_out"]
        assert "training recordings are not known" in check_clip("tested.h5")["caveats"][0]


def test_level_shortcut_in_calibration_set_prevents_held_out_claim():
    copy_as_flac("dev", "biased", {"real": 1, "fake": 0.25})
    run_serially("calibrate gmm.h5 biased system.h5")
    run_serially("score system.h5 test scores")
    assert not record_test("test")["held_out"]
    assert {"cue": "level", "data": "biased", "eer": 0} in check_clip("tested.h5")["shortcuts"]
    assert "level is a shortcut" in run_serially("check tested.h5 clip.wav").stdout


def test_shortcut_in_saved_audit_withdraws_earlier_claim():
    copy_as_flac("train", "biased", {"real": 1, "fake": 0.25})
    run_serially("audit --save=audit.json biased")
    run_serially("score system.h5 test scores")
    assert record_test("test")["held_out"]
    run_serially("record-test --key=test --audit=audit.json tested.h5 scores audited.h5")
    finding = check_clip("audited.h5")
    assert [rates["held_out"] for rates in finding["error_rates"]] == [False, False, False]
    assert {"cue": "level", "data": "biased", "eer": 0} in finding["shortcuts"]


@pytest.mark.parametrize(("part", "is_seen"), [("train", True), ("dev", True), ("test", False)])
def test_check_reports_recording_that_system_has_seen(part, is_seen):
    write_audio("exhibit.flac", soundfile.read(f"audio/{part}/{part}-0-real-0.wav")[0])
    finding = check_clip("system.h5", "exhibit.flac")
    assert finding["seen_by_system"] == is_seen
    assert ("used to train or calibrate" in finding["summary"]) == is_seen
