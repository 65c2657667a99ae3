"""The HTML report, its plots and its tables."""

import base64
import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from spoofkit.evaluation.results import EvaluationResult

from support import evaluate_metrics, run_command, run_expecting_error, write_lines

ATTACKS = ["-", "<script>alert(1)</script>", "=1+1", "$\\bad{$", "+4"]


@pytest.fixture
def scores_path():
    rng = np.random.default_rng(0)
    rows = []
    for index, attack in enumerate(ATTACKS * 40):
        label, mean = ("real", 2) if attack == "-" else ("fake", 0)
        rows.append((f"u{index}", attack, label, rng.normal(mean)))
    return write_lines("<b>_system.txt", rows)


def test_names_are_escaped_and_page_is_self_contained(scores_path):
    run_command("report", "--table=results.tsv", "--title=<i>", "--bootstrap=50", scores_path, "report.html")
    page = Path("report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<i>|<b>_|https?:", page)
    images = [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall('base64,([^"]+)', page)]
    assert len(images) == 3
    assert ATTACKS[3] in "".join(images[2].itertext())
    with open("results.tsv") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert header == ["system", "set", "condition", "subset", "metric", "value", "low", "high"]
    assert {row[3] for row in rows} == {"all", "mean", ATTACKS[1], "'=1+1", ATTACKS[3], "+4"}
    assert len({tuple(row[:5]) for row in rows}) == len(rows)
    eer, lower_bound, upper_bound = map(float, rows[0][5:])
    assert lower_bound < eer == evaluate_metrics(scores_path)["eer"] < upper_bound


def test_saved_conditions_give_figure_files_and_noise_tables(scores_path):
    conditions = ("clean", "white-10", "white--5")
    for condition in conditions:
        run_command("eval-metrics", "--set=eval", "--condition", condition, f"--save={condition}.json", scores_path)
    saved_paths = [f"{condition}.json" for condition in conditions]
    tables = run_command("report", "--figures=figures", "--by-snr", *saved_paths, "report.html").stdout
    assert Path("figures/snr_eval_white.pdf").read_bytes().startswith(b"%PDF")
    assert Path("figures/det_eval_clean.png").read_bytes().startswith(b"\x89PNG")
    eer_text = f"{100 * evaluate_metrics(scores_path)['eer']:.2f}"
    assert re.search(rf"\n10 +{eer_text}\n-5 +{eer_text}\nmean +{eer_text}\n", tables)
    Path("duplicate.json").write_text(Path("clean.json").read_text())
    assert "more than once" in run_expecting_error("report", "clean.json", "duplicate.json", "report.html")


def test_saved_json_round_trips(scores_path):
    options = ("--bootstrap=20", "--threshold=1", "--asv-rates=0.1,0.1,0.5", "--system=a", "--system=b", "--set=dev")
    run_command("eval-metrics", *options, "--save=saved.json", scores_path, scores_path)
    content = json.loads(Path("saved.json").read_text())
    assert "comparison" in content[1]
    assert [EvaluationResult.from_dict(item).to_dict() for item in content] == content


def test_incomplete_saved_json_is_an_error():
    Path("saved.json").write_text('[{"system": "a", "trials": {}}]')
    assert "saved.json: a result" in run_expecting_error("report", "saved.json", "report.html")


def test_constant_three_class_scores_give_chance_eer():
    labels = ["target", "nontarget", "spoof"]
    write_lines("constant", [("s", f"u{index}", "A", label, 1) for index, label in enumerate(labels)])
    assert "50.00" in run_command("report", "constant", "report.html").stdout


def test_omitted_output_argument_is_usage_error(scores_path):
    assert ".html" in run_expecting_error("report", scores_path, scores_path, status=2)


@pytest.mark.parametrize("option", ["--table", "--save"])
def test_outputs_do_not_overwrite_unrelated_files(scores_path, option):
    write_lines("key.txt", ["u0 real"])
    arguments = ["report", scores_path, "report.html"] if option == "--table" else ["eval-metrics", scores_path]
    assert "key.txt: exists" in run_expecting_error(*arguments, option, "key.txt")


@pytest.mark.parametrize("options", [(), ("--vad", "--vad-energy-threshold=9"), ("--pool=mean-std",)])
def test_feature_plots_from_audio_and_archive_are_identical(clips, options):
    run_command("extract-feats", *options, "clips", "feats.h5")
    run_command("plot-feats", "--utt=b", "feats.h5", "archive.png")
    run_command("plot-feats", *options, clips["b"], "audio.png")
    assert Path("archive.png").read_bytes() == Path("audio.png").read_bytes()
    assert "a, b, c" in run_expecting_error("plot-feats", "feats.h5", "archive.png")
