"""The benchmark recipe on a synthetic corpus."""

import csv
import shutil
from pathlib import Path

import pytest

from support import evaluate_metrics, read_numbers, read_results, run_command, run_recipe, write_lines


def test_models_and_score_files_on_two_corpora_and_a_codec(corpus):
    shutil.copy(corpus / "gmm.h5", "my gmm.h5")
    run_command("score", "--nj=1", "my gmm.h5", corpus / "data/dev", "dev.txt")
    rows = [(f"{name}.flac", score) for name, score in read_numbers("dev.txt").items()]
    write_lines("other toolkit/held out.csv", [("file", "score"), *rows], ",")
    arguments = ["--corpus", f"{corpus}/data/train,held out={corpus}/data/dev", "--systems=my gmm.h5", "--work=my work"]
    arguments += ["--scores", "theirs=other toolkit", "--conditions=clean,phone=g711:law=a", "--bootstrap=50", "--nj=1"]
    process = run_recipe("benchmark", *arguments)

    results = read_results("my work")
    run_command("apply-channel", "--nj=1", "--through=g711:law=a", corpus / "data/dev", "phone")
    run_command("score", "--nj=1", "my gmm.h5", "phone", "phone.txt")
    for system_name, condition_name, scores_path in [
        ("my gmm", "clean", "dev.txt"),
        ("theirs", "clean", "dev.txt"),
        ("my gmm", "phone", "phone.txt"),
    ]:
        expected = evaluate_metrics("--key", corpus / "data/dev", scores_path)["cllr"]
        assert float(results[system_name, "held out", condition_name, "all", "cllr"][0]) == pytest.approx(expected)
    with open("my work/tables/eer.csv", encoding="utf-8") as file:
        model_row, other_row = csv.DictReader(file)
    assert model_row["train marks"] == model_row["pooled marks"] == "\N{DAGGER}"
    assert "held out marks" not in model_row
    assert other_row["train"] == other_row["mean"] == ""
    assert "has no train.txt" in process.stderr
    assert "EER (%) by condition" in process.stdout
    assert "| system | clean | phone |" in Path("my work/tables/robustness.md").read_text()
    assert Path("my work/figures/eer-by-condition.pdf").exists()
    assert b"held out" in Path("my work/figures/eer-by-corpus.svg").read_bytes()
    assert run_recipe("benchmark", *arguments, "--stop-stage=2").stderr.count("up to date") == 6


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--corpus=missing", "--corpus missing: no such file"),
        ("--corpus=clips", "has no utt2label"),
        ("--systems=a/model,b/Model", "system name model occurs twice"),
        ("--conditions=babble-5", "needs --babble-from"),
    ],
)
def test_usage_errors_write_nothing(corpus, clips, option, expected):
    assert expected in run_recipe("benchmark", "--corpus", corpus / "data/dev", "--work=w", option, status=2).stderr
    assert not Path("w").exists()
