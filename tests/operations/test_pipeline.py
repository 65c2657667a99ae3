"""Features, fusion, training and scoring together."""

import random
from pathlib import Path

import numpy as np
import pytest

import spoofkit
from spoofkit.io.model_file import read_model

from support import (
    are_matrices_equal,
    evaluate_metrics,
    read_archive,
    read_numbers,
    run_command,
    run_expecting_error,
    write_archive,
    write_lines,
)


def test_results_depend_on_neither_list_order_nor_job_count(corpus):
    lines = (corpus / "data/train/wav.scp").read_text().splitlines()
    for job_count in (1, 3):
        write_lines("wav.scp", random.Random(job_count).sample(lines, len(lines)))
        run_command("extract-feats", "--nj", job_count, "--type=gfcc", "--dither=1", "wav.scp", f"feats{job_count}.h5")
        shuffled = random.Random(job_count).sample(list(read_archive(f"feats{job_count}.h5").items()), len(lines))
        write_archive("shuffled.h5", dict(shuffled), "gfcc", dither=1)
        run_command("train-gmm", "--nj", job_count, "--components=8", "shuffled.h5", f"gmm{job_count}.h5")
        run_command("score", "--nj", job_count, f"gmm{job_count}.h5", "wav.scp", f"scores{job_count}")
    assert are_matrices_equal(read_archive("feats1.h5"), read_archive("feats3.h5"))
    assert are_matrices_equal(read_model("gmm1.h5").arrays, read_model("gmm3.h5").arrays)
    assert Path("scores1").read_text() == Path("scores3").read_text()


def test_gmm_detects_vocoder_on_unseen_speakers(corpus):
    run_command("score", corpus / "gmm.h5", corpus / "data/dev", "scores")
    assert evaluate_metrics("--key", corpus / "data/dev", "scores")["by_attack"]["V01"]["eer"] < 0.05


@pytest.mark.parametrize("method", ["adaptive", "concat"])
def test_fused_model_scores_audio_and_archives_equally(corpus, method):
    for partition in ("train", "dev"):
        for frontend_name in ("envelope", "gfcc"):
            run_command(
                "extract-feats",
                "--type",
                frontend_name,
                "--vad",
                corpus / "data" / partition,
                f"{frontend_name}-{partition}.h5",
            )
    run_command("fuse", "--method", method, "--save=fit.h5", "envelope-train.h5", "gfcc-train.h5", "train.h5")
    run_command("fuse", "--load=fit.h5", "envelope-dev.h5", "gfcc-dev.h5", "dev.h5")
    run_command("train-gmm", "--components=4", "--key", corpus / "data/train", "train.h5", "gmm.h5")
    assert run_command("score", "gmm.h5", "dev.h5").stdout == run_command("score", "gmm.h5", corpus / "data/dev").stdout
    assert "(envelope, gfcc); give the inputs" in run_expecting_error(
        "fuse", "--load=fit.h5", "gfcc-dev.h5", "envelope-dev.h5", "dev.h5"
    )
    if method == "adaptive":
        run_command("fuse", "--method", method, "envelope-dev.h5", "gfcc-dev.h5", "leaky.h5")
        assert "fitted on other data" in run_expecting_error("score", "gmm.h5", "leaky.h5")


def test_adaptive_fusion_matches_closed_form():
    write_archive("a.h5", {"u": np.array([[-1.0], [1], [1], [1]])})  # scaled: 0 1 1 1, with mean 3/4
    write_archive("b.h5", {"u": np.array([[10.0], [10], [10], [30]])})  # scaled: 0 0 0 1, with mean 1/4
    run_command("fuse", "--method=adaptive", "--save=fit.h5", "a.h5", "b.h5", "out.h5")
    assert read_archive("out.h5")["u"].ravel() == pytest.approx([0, 0.75, 0.75, 1])
    write_archive("c.h5", {"u": np.array([[3.0]])})
    run_command("fuse", "--load=fit.h5", "c.h5", "c.h5", "out.h5")
    assert read_archive("out.h5")["u"].item() == pytest.approx(0.75 * 2 + 0.25 * -0.35)


@pytest.mark.parametrize(
    ("archive_name", "message"),
    [("ac", "inputs: b"), ("short", "5 and 4 frames"), ("slow", "10 and 15 ms"), ("narrow", "dimensions")],
)
def test_misaligned_streams_are_rejected(archive_name, message):
    rows = np.zeros((5, 2))
    write_archive("abc.h5", dict.fromkeys("abc", rows), "lfcc")
    write_archive("ac.h5", dict.fromkeys("ac", rows), "lfcc")
    write_archive("short.h5", dict.fromkeys("abc", rows[:4]), "lfcc")
    write_archive("slow.h5", dict.fromkeys("abc", rows), "lfcc", frame_shift=15)
    write_archive("narrow.h5", dict.fromkeys("abc", rows[:, :1]), "lfcc")
    assert message in run_expecting_error(
        "fuse", "--method=adaptive", "--save=fit.h5", "abc.h5", f"{archive_name}.h5", "out.h5"
    )


def test_different_features_of_equal_dimension_are_rejected(corpus, clips):
    run_command("extract-feats", "--type=mfcc", "--num-ceps=20", "--delta-order=2", "clips", "mfcc.h5")
    message = run_expecting_error("score", corpus / "gmm.h5", "mfcc.h5", "scores")
    assert "holds mfcc, not lfcc" in message
    assert "--frame-length is 25, not 20" in message


def test_model_of_imported_features_rejects_audio(clips):
    run_command("train-gmm", "--components=2", write_archive("a.h5", {"u": np.eye(4)}), "ubm.h5")
    assert "imported" in run_expecting_error("score", "ubm.h5", "clips")


def test_training_needs_a_label_for_every_utterance(corpus):
    write_lines("key", (corpus / "data/train/utt2label").read_text().splitlines()[1:])
    assert "no label for 1 of" in run_expecting_error("train-gmm", "--key=key", corpus / "lfcc.h5", "gmm.h5")


def test_python_api_matches_commands(corpus, clips):
    run_command("extract-feats", "--type=lfcc", "clips", "lfcc.h5")
    run_command("score", corpus / "gmm.h5", "clips", "scores")
    samples = spoofkit.read_audio(clips["a"])
    model = spoofkit.load_model(corpus / "gmm.h5")
    with spoofkit.open_archive("lfcc.h5") as archive:
        assert np.array_equal(archive["a"], spoofkit.frontend("lfcc")(samples))
        scores = {model.score(archive["a"]), model.score_samples(samples, 16000), model.score_file(clips["a"])}
    assert scores == {read_numbers("scores")["a"]}
