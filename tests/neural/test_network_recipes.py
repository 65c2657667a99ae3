"""The recipes that run networks, on a synthetic corpus."""

import shutil
from pathlib import Path

import pytest

from spoofkit.models import tandem_backend
from spoofkit.neural.networks.aasist import AasistSpec
from spoofkit.numerics.mlp import fit_mlp

from support import evaluate_metrics, read_numbers, read_results, run_command, run_recipe


@pytest.fixture(autouse=True)
def shorten_aasist_window(monkeypatch):
    """The network has random weights, and its time is proportional to the window, which is otherwise 4 s."""
    monkeypatch.setattr(AasistSpec, "window_length", 4000)


def test_system_files_contain_their_networks(save_ssl_model, aasist_path):
    save_ssl_model()
    run_command("synthesize-corpus", "--speakers=2", "--clips=3", "LA")
    options = ("--ssl-model=model", "--ssl-layers=1,2", f"--aasist={aasist_path}", "--bootstrap=0", "--nj=1")
    run_recipe("asvspoof2019_la", "--corpus=LA", "--work=exp", "--systems=ssl,aasist", *options)
    assert ("ssl", "eval", "clean", "exposure=unseen", "min_cllr") in read_results("exp")
    shutil.rmtree("model")
    Path(aasist_path).unlink()
    for system in ("ssl", "aasist"):
        shutil.move(f"exp/models/{system}.h5", "moved.h5")
        expected_line = Path(f"exp/scores/clean/eval/{system}.txt").read_text().splitlines(keepends=True)[0]
        assert run_command("score", "moved.h5", "LA/ASVspoof2019_LA_eval/flac/SYN_E000_000.wav").stdout == expected_line


def test_sasv_recipe_reports_the_metrics_of_each_system(aasist_path, monkeypatch):
    run_command("synthesize-corpus", "--speakers=3", "--clips=3", "LA")
    arguments = ("sasv2022", "--corpus=LA", "--work=exp", f"--aasist={aasist_path}")
    arguments += ("--components=4", "--iters=2", "--bootstrap=0", "--nj=1")
    monkeypatch.setattr(tandem_backend, "fit_mlp", lambda examples, _trial_count, rng: fit_mlp(examples, 5000, rng))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", "empty")
    # huggingface_hub reads these variables when it is imported.
    assert "ecapa-narrow or --speaker-model ivector" in run_recipe(*arguments, status=1, in_process=False).stderr
    systems = ("baseline1", "mfcc-rpcc", "calibrated", "gmm-tandem")
    run_recipe(*arguments, "--speaker-model=ivector", "--rank=4", f"--systems={','.join(systems)}")

    results = read_results("exp")
    for system in systems:
        expected = evaluate_metrics("--key=exp/data/eval/trials", f"exp/scores/parts/{system}.eval.txt")
        for metric in ("sv_eer", "spf_eer", "sasv_eer", "min_adcf"):
            assert float(results[system, "eval", "clean", "all", metric][0]) == pytest.approx(
                expected[metric], abs=1e-4
            )
    teers = {system: results.get((system, "eval", "clean", "all", "teer")) for system in systems}
    assert teers["baseline1"] == teers["calibrated"]  # Both systems have the same ASV and countermeasure scores.
    assert teers["mfcc-rpcc"] is None
    assert 0 <= float(teers["baseline1"][0]) <= 1
    assert 0 <= float(teers["gmm-tandem"][0]) <= 1
    assert float(results["gmm-tandem", "dev", "clean", "all", "sasv_eer"][0]) < 0.35

    asv_scores = read_numbers("exp/scores/parts/asv.eval.txt")
    cm_scores = read_numbers("exp/scores/parts/cm.eval.txt")
    expected_sums = {trial: score + cm_scores[trial.split()[1]] for trial, score in asv_scores.items()}
    assert read_numbers("exp/scores/parts/baseline1.eval.txt") == pytest.approx(expected_sums)
