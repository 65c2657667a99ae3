"""The tutorial of docs/benchmark.md, run as it is printed on miniatures of its corpora."""

import os
import re
from pathlib import Path

import pytest

from recipe_server import run_script
from support import (
    DATA,
    ROOT,
    evaluate_metrics,
    needs_data,
    read_results,
    synthesise_clip,
    write_audio,
    write_lines,
)

# Sends each command to the test process, which `spoofkit run` would bypass.
SHELL_PRELUDE = """
spoofkit() {
  if [ "$1" = run ]; then bash "$RECIPES/$2/run.sh" "${@:3}" --nj 1; else "$SPOOFKIT_PYTHON" -P -m spoofkit "$@"; fi
}
"""


def read_code_block(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/benchmark.md").read_text(), re.DOTALL)[1]


def write_miniatures():
    """Write `LA` and `release_in_the_wild`. Each test set has one utterance of each class."""
    for part, suffix, count in (("train", "trn", 4), ("dev", "trl", 2), ("eval", "trl", 2)):
        rows = []
        for index in range(count):
            name = f"LA_{part[0].upper()}_{index}"
            write_audio(f"LA/ASVspoof2019_LA_{part}/flac/{name}.flac", synthesise_clip(tuple(name.encode()), seconds=2))
            rows.append((f"LA_{part}", name, "-", *(("A01", "spoof") if index % 2 else ("-", "bonafide"))))
        write_lines(f"LA/ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.{part}.{suffix}.txt", rows)
    for index in range(2):
        write_audio(f"release_in_the_wild/{index}.wav", synthesise_clip(index, seconds=2))
    write_lines("release_in_the_wild/meta.csv", ["file,speaker,label", "0.wav,A B,spoof", "1.wav,C D,bona-fide"])


@needs_data
def test_model_to_latex_table(monkeypatch):
    write_miniatures()
    model_source = read_code_block("python")
    assert len(model_source.splitlines()) <= 30
    Path("my_model.py").write_text(model_source)
    monkeypatch.setenv("RECIPES", str(ROOT / "recipes"))
    monkeypatch.setenv("SPOOFKIT_MIRROR", (DATA / "aasist").as_uri())
    monkeypatch.setenv("SPOOFKIT_CACHE", os.path.abspath("cache"))
    process = run_script(["bash", "-ec", SHELL_PRELUDE + read_code_block("sh")])
    assert process.returncode == 0, process.stderr

    latex = Path(re.search(r"\\input\{(.*)\}", read_code_block("latex"))[1]).read_text()
    assert "system & LA19 & In-the-Wild & mean & pooled & pooled Cllr" in latex
    rows = {name: cells for name, *cells in (line.split(" & ") for line in latex.splitlines())}
    is_marked = [["dagger" in cell for cell in rows[name][:2]] for name in ("general", "AASIST", "mine")]
    assert is_marked == [[False, False], [True, False], [True, False]]
    results = read_results("exp")
    for name in ("general", "AASIST", "mine"):
        expected = evaluate_metrics("--key=data/wild", f"exp/scores/clean/In-the-Wild/{name}.txt")["min_cllr"]
        assert float(results[name, "In-the-Wild", "clean", "all", "min_cllr"][0]) == pytest.approx(expected)
