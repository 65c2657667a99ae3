"""Enrolment and trial scoring through the command line."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

from spoofkit import load_model, read_audio
from spoofkit.io.model_file import read_model

from support import (
    evaluate_metrics,
    read_archive,
    read_numbers,
    read_pairs,
    run_command,
    run_expecting_error,
    write_archive,
    write_audio,
    write_lines,
)


@pytest.fixture(scope="module")
def model_directory(voices, tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    run_command("prepare-data", "timit", voices, root)
    for partition in ("train", "test"):
        run_command("extract-feats", root / partition, root / f"{partition}.h5")
    run_command("train-gmm", "--components", 8, root / "train.h5", root / "ubm.h5")
    run_command("train-ivector", "--rank", 10, root / "ubm.h5", root / "train.h5", root / "ivector.h5")
    run_command("extract-embeddings", "--model", root / "ivector.h5", root / "train.h5", root / "vectors.h5")
    run_command("train-plda", root / "train", root / "vectors.h5", root / "plda.h5")
    return root


@pytest.fixture(autouse=True)
def copy_models(model_directory, isolate_working_directory):
    shutil.copytree(model_directory, ".", dirs_exist_ok=True)


def compute_scores(*arguments):
    run_command("score", *arguments, "scores")
    return read_numbers("scores")


@pytest.mark.parametrize("model", ["ubm.h5", "ivector.h5", "plda.h5"])
def test_audio_and_archives_give_equal_discriminative_scores(model):
    run_command("enroll", model, "test/enrol", "test.h5", "speakers.h5")
    expected = compute_scores("--trials", "test/trials", "speakers.h5", "test.h5")
    assert evaluate_metrics("--key", "test/trials", "scores")["eer"] < 0.25
    assert list(expected) == list(read_pairs("test/trials"))
    run_command("enroll", "--nj", 2, model, "test/enrol", "test", "speakers.h5")
    from_audio = compute_scores("--nj", 2, "--trials", "test/trials", "speakers.h5", "test")
    assert from_audio == pytest.approx(expected, abs=1e-3)
    assert compute_scores("speakers.h5", "test").items() >= from_audio.items()
    speaker, utterance_id = next(iter(expected)).split()
    actual = load_model("speakers.h5").score_file(read_pairs("test/wav.scp")[utterance_id])
    assert actual[speaker] == from_audio[f"{speaker} {utterance_id}"]


def test_ivector_score_is_cosine():
    run_command("extract-embeddings", "--model", "ivector.h5", "test", "test-vectors.h5")
    (first_id, first), (second_id, second), *_ = read_archive("test-vectors.h5").items()
    run_command("enroll", "ivector.h5", write_lines("list", [("me", first_id)]), "test-vectors.h5", "speakers.h5")
    cosine = np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)
    assert compute_scores("speakers.h5", "test-vectors.h5")[f"me {second_id}"] == pytest.approx(cosine, abs=1e-6)


@pytest.mark.parametrize(("method", "top_count"), [("z", 0), ("t", 0), ("s", 0), ("s", 4)])
def test_normalisation_matches_explicit_cohort_scoring(method, top_count):
    def compute_score_matrix(speakers, source):
        actual = compute_scores(speakers, source)
        return np.reshape(list(actual.values()), (len(read_archive(source)), -1))

    def standardise_scores(raw, impostors):
        impostors = np.sort(impostors, axis=1)[:, -top_count:]
        return (raw - impostors.mean(axis=1, keepdims=True)) / impostors.std(axis=1, keepdims=True)

    run_command("enroll", "ubm.h5", "test", "test.h5", "plain.h5")
    run_command("enroll", "ubm.h5", "train", "train.h5", "cohort.h5")
    raw = compute_score_matrix("plain.h5", "test.h5")
    z = standardise_scores(raw.T, compute_score_matrix("plain.h5", "train.h5").T).T
    t = standardise_scores(raw, compute_score_matrix("cohort.h5", "test.h5"))
    run_command(
        "enroll",
        "--cohort",
        "train",
        "--norm",
        method,
        "--cohort-top",
        top_count,
        "ubm.h5",
        "test",
        "test.h5",
        "normed.h5",
    )
    assert compute_score_matrix("normed.h5", "test.h5") == pytest.approx(
        {"z": z, "t": t, "s": (z + t) / 2}[method], abs=1e-4
    )


def test_trial_list_formats_give_equal_scores():
    run_command("enroll", "ubm.h5", "test/enrol", "test.h5", "speakers.h5")
    expected = compute_scores("--trials", "test/trials", "speakers.h5", "test.h5")
    rows = [line.split() for line in Path("test/trials").read_text().splitlines()]
    Path("pairs.gz").write_bytes(gzip.compress("".join(f"{a} {b}\r\n" for a, b, _ in rows[::-1]).encode()))
    write_lines("sheet.csv", [("\ufefftest", "enrol"), *((b, a) for a, b, _ in rows)], ";")
    write_lines("voxceleb", [(int(label == "target"), a, b) for a, b, label in rows])
    for name in ("pairs.gz", "sheet.csv", "voxceleb"):
        assert compute_scores("--trials", name, "speakers.h5", "test.h5") == expected
    files = write_lines("files", [(a, f"{b}.wav") for a, b, _ in rows])
    assert list(compute_scores("--trials", files, "speakers.h5", "test.h5").values()) == list(expected.values())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score --trials unknown-speaker speakers.h5 test.h5 out", "lacks 1 speaker"),
        ("score --trials unknown-utterance speakers.h5 test.h5 out", "lacks 1 utterance"),
        ("score --trials test/trials ubm.h5 test.h5 out", "spoofkit enroll"),
        ("enroll ubm.h5 test/utt2spk test.h5 out.h5", "give spk2utt"),
        ("train-plda train train.h5 out.h5", "holds frames"),
        ("train-plda test vectors.h5 out.h5", "no speaker for"),
        ("train-plda --lda-dim 11 train vectors.h5 out.h5", "at most"),
        ("train-ivector --rank 500 ubm.h5 train.h5 out.h5", "lower it"),
    ],
)
def test_invalid_input_error_names_cause(command, message):
    run_command("enroll", "ubm.h5", "test", "test.h5", "speakers.h5")
    utterance_id, speaker = next(iter(read_pairs("test/utt2spk").items()))
    write_lines("unknown-speaker", [("nobody", utterance_id)])
    write_lines("unknown-utterance", [(speaker, "nothing")])
    assert message in run_expecting_error(*command.split())


def test_feature_mismatch_error_names_option():
    run_command("enroll", "ubm.h5", "test", "test.h5", "speakers.h5")
    run_command("extract-feats", "--cepstral-lifter", 0, "test", "other.h5")
    assert "--cepstral-lifter is 0, not 22" in run_expecting_error("score", "speakers.h5", "other.h5", "out")


def test_extractor_is_resolved_relative_to_model_and_verified():
    Path("away").mkdir()
    run_command("train-ivector", "--rank", 10, "--seed", 1, "ubm.h5", "train.h5", "other.h5")
    run_command("enroll", "other.h5", "test", "test.h5", "away/speakers.h5")
    expected = compute_scores("away/speakers.h5", "test")
    assert "not the same file" in run_expecting_error("score", "away/speakers.h5", "vectors.h5", "out")
    shutil.move("other.h5", "away")
    assert compute_scores("away/speakers.h5", "test") == expected
    shutil.copy("ivector.h5", "away/other.h5")
    assert "missing or has changed" in run_expecting_error("score", "away/speakers.h5", "test", "out")


def test_skipped_audio_omits_only_its_trials():
    sources = read_pairs("test/wav.scp")
    missing_id = next(iter(sources))
    write_lines("test/wav.scp", (sources | {missing_id: "missing.wav"}).items())
    run_command("enroll", "--skip-bad", "ubm.h5", "test/enrol", "test", "speakers.h5")
    actual = compute_scores("--skip-bad", "--trials", "test/trials", "speakers.h5", "test")
    assert list(actual) == [trial for trial in read_pairs("test/trials") if not trial.endswith(missing_id)]


def test_augmented_copies():
    write_audio("tone/a.wav", np.linspace(0.1, 0.3, 16000) * np.sin(np.pi / 20 * np.arange(16000)))
    run_command("augment", "--speeds", "1,1.25", "--noise", "white", "--snrs", 10, "tone", "more")
    run_command("add-noise", "--noise", "white", "--snr", 10, "tone", "tested")
    audio = {utterance_id: read_audio(path) for utterance_id, path in read_pairs("more/wav.scp").items()}
    assert read_pairs("more/utt2source") == dict.fromkeys(audio, "a")
    assert list(read_pairs("more/utt2spk").values()) == ["a", "a-speed1.25", "a-speed1.25", "a"]
    assert len(audio["a-speed1.25"]) == 12800
    assert np.abs(np.fft.rfft(audio["a-speed1.25"], 16000)).argmax() == 500
    for clean in ("a", "a-speed1.25"):
        noise = audio[f"{clean}-white-10"] - audio[clean]
        assert 10 * np.log10(audio[clean].var() / noise.var()) == pytest.approx(10, abs=0.05)
    noises = audio["a-white-10"] - audio["a"], read_audio("tested/wav/a.wav") - audio["a"]
    assert abs(np.corrcoef(noises)[0, 1]) < 0.05
    run_command("enroll", "--copies", "more", "ubm.h5", write_lines("one", ["me a"]), "more", "copies.h5")
    run_command("enroll", "ubm.h5", write_lines("all", [("me", *audio)]), "more", "listed.h5")
    assert compute_scores("copies.h5", "test.h5") == compute_scores("listed.h5", "test.h5")


def test_integer_column_keeps_quantisation_variance():
    rng = np.random.default_rng(0)
    write_archive("whole.h5", {"a": np.column_stack((rng.integers(2, 5, 4000), rng.normal(0, 0.01, 4000)))})
    run_command("train-gmm", "--components", 8, "whole.h5", "whole-ubm.h5")
    variances = read_model("whole-ubm.h5").arrays["ubm/variances"]
    assert variances[:, 0].min() == pytest.approx(1 / 12)
    assert variances[:, 1].max() < 1e-3


@pytest.mark.parametrize(
    "command",
    [
        "enroll ubm.h5 test test.h5 test/spk2utt",
        "train-plda train vectors.h5 train/utt2spk",
        "train-plda train vectors.h5 ivector.h5",
        "enroll plda.h5 test test ivector.h5",
    ],
)
def test_implicit_inputs_are_not_overwritten(command):
    assert "would replace the input" in run_expecting_error(*command.split())


def test_speaker_csv_is_accepted_for_training_and_enrolment():
    rows = [
        (speaker, number, utterance_id)
        for number, (utterance_id, speaker) in enumerate(read_pairs("train/utt2spk").items())
    ]
    write_lines("sheet.csv", [("Speaker", "session", "Utterance"), *rows], ";")
    run_command("train-plda", "sheet.csv", "vectors.h5", "sheet-plda.h5")
    run_command("enroll", "sheet-plda.h5", "sheet.csv", "vectors.h5", "one.h5")
    run_command("enroll", "plda.h5", "train", "vectors.h5", "other.h5")
    assert compute_scores("one.h5", "vectors.h5") == compute_scores("other.h5", "vectors.h5")
    assert "add a header" in run_expecting_error(
        "train-plda", write_lines("three", [row[::-1] for row in rows]), "vectors.h5", "x.h5"
    )


@pytest.mark.parametrize("model", ["ubm.h5", "plda.h5"])
def test_digital_silence_is_rejected(model):
    run_command("enroll", model, "test", "test.h5", "speakers.h5")
    assert "says nothing of a speaker" in run_expecting_error(
        "score", "speakers.h5", write_audio("quiet.wav", np.zeros(8000))
    )
