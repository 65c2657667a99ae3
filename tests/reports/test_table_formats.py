"""Tables as text, LaTeX, Markdown and CSV."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.reports.table_formats import format_csv_table, format_latex_table, format_markdown_table
from spoofkit.reports.tables import Cell, Row, Table, format_wrapped_table

from support import run_command, write_lines

CELL = Cell("-1.50", ("-2.00", "0.25"), is_best=True, marks="*\N{DAGGER}")


def create_table(name):
    return Table("EER (%)", ["system"], ["la_eval", "wild"], [Row([name], [CELL, Cell()])])


@pytest.fixture(autouse=True)
def use_default_line_length(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def scores_paths():
    rng = np.random.default_rng(0)
    rows = [(f"u{index}", "real" if index % 2 else "fake", index % 2 + rng.normal()) for index in range(40)]
    return [write_lines(f"{name}.txt", rows) for name in ("a", "long-name-" * 12)]


def test_latex_escapes_names():
    text = format_latex_table(create_table(r"[a]_\input{x}&50%--$~^#"))
    assert r"\caption{EER (\%).}" in text
    assert "\\toprule\nsystem & la\\_eval & wild \\\\\n\\midrule\n" in text
    assert (
        r"{[}a{]}\_\textbackslash{}input\{x\}\&50\%-{}-\$\textasciitilde{}\textasciicircum{}\# & "
        r"\textbf{$-$1.50}\textsuperscript{{*}\textdagger{}} {\scriptsize [$-$2.00, 0.25]} & - \\"
    ) in text


def test_wide_latex_table_has_intervals_below_values():
    table = Table("EER", ["system"], list("abcd"), [Row(["x"], [Cell("1", ("0", "2")), Cell(), Cell("3"), Cell("4")])])
    assert "x & 1 & - & 3 & 4 \\\\[-0.6ex]\n & {\\scriptsize [0, 2]} &  &  &  \\\\\n" in format_latex_table(table)


def test_markdown_escapes_names():
    assert (
        "| system | la\\_eval | wild |\n| --- | --: | --: |\n"
        "| a\\|\\<b\\>[c\\](d) | **-1.50**\\*\N{DAGGER} [-2.00, 0.25] | - |\n"
    ) in format_markdown_table(create_table("a|<b>[c](d)"))


def test_csv_has_numeric_columns_and_no_formula():
    assert list(csv.reader(io.StringIO(format_csv_table(create_table('=a,"b"'))))) == [
        ["system", "la_eval", "la_eval low", "la_eval high", "la_eval marks", "wild"],
        ['\'=a,"b"', "-1.50", "-2.00", "0.25", "*\N{DAGGER}", ""],
    ]


@given(st.lists(st.integers(1, 150), min_size=3, max_size=12))
def test_wrapped_table_fits_and_loses_no_value(cell_lengths):
    letters = "abcdefghijkl"[: len(cell_lengths)]
    row = [letter * length for letter, length in zip(letters, cell_lengths, strict=True)]
    text = format_wrapped_table([row], text_columns=2)
    assert max(map(len, text.splitlines())) <= 100
    assert [text.count(letter) for letter in letters[2:]] == cell_lengths[2:]


def test_eval_metrics_fits_100_columns_unless_terminal_is_wider(scores_paths):
    arguments = ("eval-metrics", "--bootstrap=20", "--threshold=0", "--asv-rates=0.1,0.1,0.5", *scores_paths)
    wrapped = run_command(*arguments).stdout
    wide = run_command(*arguments, env={"COLUMNS": "500"}).stdout
    assert max(map(len, wrapped.splitlines())) <= 100 < max(map(len, wide.splitlines()))
    assert sorted(re.findall(r"\d\.\d+", wrapped)) == sorted(re.findall(r"\d\.\d+", wide))


@pytest.mark.parametrize(
    ("name", "expected"), [("t.tex", "\\toprule\nsystem & set"), ("t.MD", "| system | set"), ("t.csv", "system,set")]
)
def test_extension_selects_format_and_only_own_table_is_replaced(scores_paths, name, expected):
    write_lines("saved.json", [run_command("eval-metrics", "--json", scores_paths[0]).stdout])
    arguments = ("report", "--nj=1", "--table", name, "saved.json", "report.html")
    write_lines(name, ["system,my own notes"])
    assert f"{name}: exists" in run_command(*arguments, status=1).stderr
    assert Path(name).read_text() == "system,my own notes\n"
    Path(name).unlink()
    run_command(*arguments)
    assert expected in Path(name).read_text()
    write_lines("saved.json", [run_command("eval-metrics", "--json", "--system=renamed", scores_paths[0]).stdout])
    run_command(*arguments)
    assert "renamed" in Path(name).read_text()
