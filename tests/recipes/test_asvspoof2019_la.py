"""The ASVspoof 2019 LA recipe, on a synthetic corpus in its layout."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import spoofkit
from spoofkit.corpora import asvspoof2019_la
from spoofkit.io.trials import read_key

from support import (
    DATA,
    needs_data,
    read_numbers,
    read_pairs,
    read_results,
    run_command,
    run_expecting_error,
    run_recipe,
    synthesise_clip,
    write_audio,
    write_lines,
)

QUICK_OPTIONS = ("--components", "4", "--iters", "2", "--bootstrap", "20")
EVAL_CLIP = "ASVspoof2019_LA_eval/flac/SYN_E000_000.wav"


def get_modification_times(work_directory):
    paths = (path for name in ("feats", "models", "scores") for path in Path(work_directory, name).rglob("[!.]*.*"))
    return {str(path.relative_to(work_directory)): path.stat().st_mtime_ns for path in paths}


def test_default_systems_report_eer_and_tdcf(corpus, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")  # one line for each row
    shutil.copytree(corpus / "LA", "my corpus/LA")
    asv_lines = ["bonafide target 2", "bonafide nontarget 0", "bonafide nontarget -1", "V01 spoof 3", "V02 spoof 3"]
    write_lines("my corpus/LA/ASVspoof2019_LA_asv_scores/ASVspoof2019.LA.asv.dev.gi.trl.scores.txt", asv_lines)
    table = run_recipe("asvspoof2019_la", "--corpus", "my corpus", "--work", "my work", "--nj=1", *QUICK_OPTIONS).stdout
    assert len(table.splitlines()) == 1 + 6 * 2
    results = read_results("my work")
    assert ("cqcc-gmm", "dev", "clean", "all", "min_tdcf") in results
    assert ("cqcc-gmm", "eval", "clean", "all", "min_tdcf") not in results
    *attack_eers, mean_eer = (
        float(results["rp-gfcc-gmm", "eval", "clean", subset, "eer"][0]) for subset in ("V01", "V02", "V03", "mean")
    )
    assert mean_eer == pytest.approx(sum(attack_eers) / 3)
    assert "Audit of the data" in Path("my work/report.html").read_text()


def test_matched_condition_is_scored_by_model_trained_in_that_condition(corpus):
    conditions = ["white-0", "white-0+matched", "babble-10", "trimmed+matched"]
    arguments = ("--corpus", corpus / "LA", "--work=exp", "--systems=lfcc-gmm", "--nj=1", *QUICK_OPTIONS)
    run_recipe("asvspoof2019_la", *arguments, "--conditions", ",".join(conditions))
    results = read_results("exp")
    assert {condition for _, _, condition, _, _ in results} == set(conditions)
    unmatched_cllr, matched_cllr = (
        float(results["lfcc-gmm", "dev", name, "all", "cllr"][0]) for name in conditions[:2]
    )
    assert matched_cllr < min(unmatched_cllr, 1)

    for condition, suffix in (("white-0", ""), ("white-0+matched", ".white-0")):
        run_command("extract-feats", "--nj=1", "--type=lfcc", f"exp/data/train{suffix}", "lfcc.h5")
        run_command("train-gmm", "--nj=1", "--components=4", "--iters=2", "--key=exp/data/train", "lfcc.h5", "gmm.h5")
        run_command("calibrate", "--nj=1", "--keep-silence", "gmm.h5", f"exp/data/dev{suffix}", "system.h5")
        run_command("score", "--nj=1", "system.h5", "exp/data/eval.white-0", "expected.txt")
        expected_scores = read_numbers("expected.txt")
        assert read_numbers(f"exp/scores/{condition}/eval/lfcc-gmm.txt") == pytest.approx(expected_scores, abs=1e-5)


def test_rerun_rewrites_only_outputs_that_a_change_affects(corpus):
    shutil.copytree(corpus / "LA", "LA")
    arguments = ("asvspoof2019_la", "--corpus=LA", "--work=exp", "--systems=lfcc-gmm", *QUICK_OPTIONS)

    def list_rewritten_files(*options):
        previous_times = get_modification_times("exp")
        run_recipe(*arguments, *options)
        return {name for name, time in get_modification_times("exp").items() if previous_times.get(name) != time}

    eval_outputs = {"scores/clean/eval/lfcc-gmm.txt", "models/lfcc-gmm.h5"}  # the system holds its error rates on eval
    assert list_rewritten_files("--stop-stage=2") == {"feats/lfcc.clean.h5", "models/lfcc-gmm.h5"}
    assert list_rewritten_files("--stage=3") == {"scores/clean/dev/lfcc-gmm.txt", *eval_outputs}
    assert list_rewritten_files("--nj=1") == set()
    write_audio(f"LA/{EVAL_CLIP}", synthesise_clip())
    assert list_rewritten_files() == eval_outputs
    assert list_rewritten_files("--iters=3") == set(get_modification_times("exp")) - {"feats/lfcc.clean.h5"}

    assert not spoofkit.load_model("exp/models/lfcc-gmm.h5").trims_silence
    assert list_rewritten_files("--iters=3", "--silence=trim", "--stage=2", "--stop-stage=2") == {"models/lfcc-gmm.h5"}
    assert spoofkit.load_model("exp/models/lfcc-gmm.h5").trims_silence


def test_demo_states_that_speech_is_synthetic():
    process = run_recipe("demo", "--systems=lfcc-gmm", "--conditions=clean", "--bootstrap=20", in_process=False)
    assert "synthetic" in process.stdout
    assert "synthetic" in Path("exp/demo/report.html").read_text()
    assert float(read_results("exp/demo")["lfcc-gmm", "dev", "clean", "all", "eer"][0]) < 0.3


@pytest.mark.parametrize(
    "option", ["--systems=lfcc", "--conditions=pink-3", "--nj=many", "--colour=red", "--silence=cut", "--stage"]
)
def test_invalid_option_is_usage_error_before_any_work(option):
    assert "--help" in run_recipe("asvspoof2019_la", "--corpus=missing", "--work=exp", option, status=2).stderr
    assert not Path("exp").exists()


def test_missing_corpus_error_gives_download_address():
    assert "datashare.ed.ac.uk" in run_recipe("asvspoof2019_la", "--corpus=missing", "--work=exp", status=1).stderr
    assert not Path("exp").exists()


def test_help_has_example():
    assert "Example" in run_recipe("asvspoof2019_la", "--help", in_process=False).stdout


def test_copied_recipe_runs_and_is_not_overwritten():
    script_path = run_command("run", "--copy", "copy", "asvspoof2019_la").stdout.strip()
    assert "Usage" in subprocess.run([script_path, "--help"], capture_output=True, text=True, check=True).stdout
    assert "your edits" in run_expecting_error("run", "--copy", "copy", "demo")


def test_unknown_attack_error_lists_attacks_of_corpus(corpus):
    message = run_expecting_error("prepare-data", "--attacks=tts", "asvspoof2019_la", corpus / "LA", "data")
    assert "it has V01, V02, V03" in message


def test_missing_audio_error_names_utterance(corpus):
    shutil.copytree(corpus / "LA", "LA")
    Path("LA", EVAL_CLIP).unlink()
    assert "SYN_E000_000" in run_expecting_error("prepare-data", "asvspoof2019_la", "LA", "data")


@needs_data
def test_official_protocols_give_published_class_counts(monkeypatch):
    shutil.copytree(DATA / "asvspoof2019/protocols", "LA/ASVspoof2019_LA_cm_protocols")
    keys = map(read_key, Path("LA").glob("*/*.cm.*"))
    audio_paths = {id_: f"{id_}.flac" for key in keys for id_ in key.columns["utt"].list_texts()}
    with monkeypatch.context() as patch:
        patch.setattr(asvspoof2019_la, "index_audio_files", lambda directory: audio_paths)
        run_command("prepare-data", "asvspoof2019_la", ".", "data")
        run_command("prepare-data", "--attacks=tts", "asvspoof2019_la", ".", "tts")
    for part, expected_counts in (("train", (2580, 22800)), ("dev", (2548, 22296)), ("eval", (7355, 63882))):
        label_counts = Counter(read_pairs(f"data/{part}/utt2label").values())
        assert (label_counts["bonafide"], label_counts["spoof"]) == expected_counts
    assert set(read_pairs("tts/eval/utt2attack").values()) == {"-", *(f"A{number:02}" for number in range(7, 17))}
    assert len(read_pairs("tts/train/wav.scp")) == 2580 + 4 * 3800
