"""Files that each release wrote, from synthetic speech, and the scores that it gave with them. Never rewrite them."""

import json
from pathlib import Path

import pytest
from released.files import copy_released_files

from support import run_command

HERE = Path(__file__).parent
CASES = [case for path in sorted(HERE.glob("*/expected.json")) for case in json.loads(path.read_text())]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["commands"][0])
def test_released_files_give_recorded_scores(case):
    copy_released_files()
    printed = [run_command(*command.split()).stdout for command in case["commands"]][-1]
    assert [float(line.split()[-1]) for line in printed.splitlines()] == pytest.approx(
        case["scores"], rel=1e-3, abs=1e-4
    )


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.h5*")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_info_reports_kind_of_released_file(path):
    copy_released_files()
    kind = path.name.partition(".")[0]
    path = Path(path.parent.name, path.name.removesuffix(".gz"))
    assert json.loads(run_command("info", "--json", path).stdout)["kind"] == kind
    assert kind in run_command("info", path).stdout
