"""Screening a directory with `check`."""

import csv
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from spoofkit.verdicts.check_recordings import CheckTask
from spoofkit.verdicts.screening_formats import CsvFormat, JsonLinesFormat, Row

from support import run_command, run_expecting_error, write_audio

both_formats = pytest.mark.parametrize("results_path", ["results.csv", "results.jsonl"])


@pytest.fixture(autouse=True)
def inbox(experiment_directory):
    Path("inbox").mkdir()
    shutil.copy(experiment_directory / "system.h5", ".")
    for label in ("fake", "real"):
        shutil.copy(experiment_directory / f"audio/dev/dev-0-{label}-0.wav", f"inbox/{label}.wav")


@pytest.fixture
def checked_ids(monkeypatch):
    """Record the id of each recording that is analysed."""
    utterance_ids = []
    check_utterance = CheckTask.check_utterance

    def record_call(self, utterance, lineage):
        utterance_ids.append(utterance.id)
        return check_utterance(self, utterance, lineage)

    monkeypatch.setattr(CheckTask, "check_utterance", record_call)
    return utterance_ids


def run_screening(results_path, *options, status=0):
    return run_command("check", "--nj=1", "--save", results_path, *options, "system.h5", "inbox", status=status)


def read_rows(path, delimiter=","):
    with open(path, encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        if path.endswith(".jsonl"):
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter=delimiter))


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def write_two_channel_recording():
    channels = [soundfile.read(f"inbox/{label}.wav")[0] for label in ("fake", "real")]
    sample_count = min(map(len, channels))
    write_audio("inbox/stereo.wav", np.stack([channels[0][:sample_count], channels[1][sample_count - 1 :: -1]], axis=1))


def test_json_lines_equal_findings_with_any_worker_count():
    findings = json.loads(run_command("check", "--nj=1", "--json", "system.h5", os.path.abspath("inbox")).stdout)
    lines = run_command("check", "--nj=2", "--jsonl", "system.h5", "inbox").stdout.splitlines()
    assert len(findings) == 2
    for finding, row in zip(findings, map(json.loads, lines), strict=True):
        assert {key: row[key] for key in finding} == finding


def test_every_file_has_hash_and_status_except_results_file():
    Path("inbox/.hidden").mkdir()
    contents = {".hidden/notes.txt": b"text", "._real.wav": b"\0\5\x16\7", "broken.wav": b"RIFF", "empty.mp3": b""}
    for name, content in contents.items():
        Path("inbox", name).write_bytes(content)
    os.mkfifo("inbox/pipe.wav")
    os.symlink("absent", "inbox/link.wav")
    os.symlink(".", "inbox/cycle")
    for _ in range(2):
        run_screening("inbox/results.csv")
        rows = {os.path.relpath(row["file"], "inbox"): row for row in read_rows("inbox/results.csv")}
        assert rows.keys() == {*contents, "pipe.wav", "link.wav", "fake.wav", "real.wav"}
    for name in (*contents, "fake.wav"):
        assert rows[name]["sha256"] == hashlib.sha256(Path("inbox", name).read_bytes()).hexdigest()
    assert {rows[name]["status"] for name in ("broken.wav", "empty.mp3", "pipe.wav", "link.wav")} == {"unreadable"}
    assert {rows[name]["status"] for name in (".hidden/notes.txt", "._real.wav")} == {"not-audio"}
    assert rows["fake.wav"]["status"] == "judged"


@both_formats
def test_rerun_checks_only_new_and_changed_files(results_path, checked_ids):
    run_screening(results_path)
    first_content = Path(results_path).read_bytes()
    assert "2 reused, 0 checked" in run_screening(results_path).stderr
    assert Path(results_path).read_bytes() == first_content

    shutil.copy("inbox/fake.wav", "inbox/new.wav")
    metadata = os.stat("inbox/real.wav")
    Path("inbox/real.wav").write_bytes(Path("inbox/real.wav").read_bytes()[:-2] + b"\1\1")
    os.utime("inbox/real.wav", ns=(metadata.st_atime_ns, metadata.st_mtime_ns))
    assert "1 reused, 2 checked" in run_screening(results_path).stderr
    assert checked_ids == ["fake", "real", "new", "real"]
    assert [row["id"] for row in read_rows(results_path)] == ["fake", "new", "real"]


def test_system_option_and_version_invalidate_rows(experiment_directory, monkeypatch):
    os.remove("inbox/real.wav")
    run_screening("results.csv")
    shutil.copy(experiment_directory / "untrimmed.h5", "system.h5")
    assert "0 reused" in run_screening("results.csv").stderr
    monkeypatch.setattr("spoofkit.runtime.resume_cache.__version__", "99")
    assert "0 reused" in run_screening("results.csv").stderr
    assert "0 reused" in run_screening("results.csv", "--channel=0").stderr
    assert len(read_rows("results.csv")) == 1


@both_formats
def test_truncated_file_resumes_and_rechecks_incomplete_channels(results_path, checked_ids):
    write_two_channel_recording()
    run_screening(results_path)
    content = Path(results_path).read_bytes()
    assert [str(row["channel"]) for row in read_rows(results_path)[2:]] == ["0", "1"]
    Path(results_path).write_bytes(content[:-90])
    checked_ids.clear()
    run_screening(results_path)
    assert checked_ids == ["stereo"]
    assert Path(results_path).read_bytes() == content


@pytest.mark.parametrize("row_format", [CsvFormat(), JsonLinesFormat()])
def test_truncation_at_any_byte_keeps_complete_rows(row_format):
    values = {"id": 'a,"é"\nb', "file": "/a", "status": "judged", "verdict": "fake", "sha256": "f" * 64}
    row = Row(values | {"current": True, "row_count": 1, "settings": "e" * 32})
    line = row_format.encode_row(row)
    for byte_count in range(len(line)):
        Path("rows").write_bytes(row_format.encode_header() + line + line[:byte_count])
        rows = [item for item in row_format.read_rows("rows") if item.get_text("settings") == "e" * 32]
        expected_count = 2 if byte_count >= len(line.rstrip()) else 1
        assert [item.get_text("id") for item in rows] == [values["id"]] * expected_count


def test_interrupted_run_keeps_finished_rows(monkeypatch):
    check_utterance = CheckTask.check_utterance

    def interrupt_second_call(self, utterance, lineage):
        if utterance.id == "real":
            assert [row["id"] for row in read_rows("results.csv")] == ["fake"]
            raise KeyboardInterrupt
        return check_utterance(self, utterance, lineage)

    with monkeypatch.context() as patch:
        patch.setattr(CheckTask, "check_utterance", interrupt_second_call)
        run_screening("results.csv", status=1)
    assert "1 reused, 1 checked" in run_screening("results.csv").stderr


def test_spreadsheet_layout_and_user_columns_survive():
    run_screening("results.csv")
    rows = [{"note": f"=1+1; {row['id']}\né", **row, "current": "TRUE"} for row in read_rows("results.csv")]
    write_rows("results.csv", rows[::-1], ";", "utf-8-sig")
    shutil.copy("inbox/fake.wav", "inbox/real.wav")
    assert "1 reused, 1 checked" in run_screening("results.csv").stderr
    assert Path("results.csv").read_bytes().startswith(b"\xef\xbb\xbfnote;id;")
    new_rows = read_rows("results.csv", ";")
    assert [row["note"] for row in new_rows] == [row["note"] for row in rows]
    assert [row["sha256"] for row in new_rows] == [rows[0]["sha256"]] * 2


def test_user_column_with_reserved_name_is_an_error():
    Path("results.csv").write_bytes(b"status," + CsvFormat().encode_header())
    assert "two columns named status" in run_expecting_error("check", "--save=results.csv", "system.h5", "inbox")


def test_renamed_file_keeps_its_row_and_deleted_file_is_not_current(checked_ids):
    run_screening("results.csv")
    write_rows("results.csv", [row | {"note": row["id"]} for row in read_rows("results.csv")])
    os.rename("inbox/real.wav", "inbox/renamed.wav")
    os.remove("inbox/fake.wav")
    run_screening("results.csv", "--fail-on=fake")
    rows = [(row["id"], row["note"], row["current"]) for row in read_rows("results.csv")]
    assert rows == [("renamed", "real", "true"), ("fake", "fake", "false")]
    assert checked_ids == ["fake", "real"]


@pytest.mark.parametrize(
    ("path", "content"),
    [("a.csv", "id,file\n1,2\n"), ("a.jsonl", '{"id": "a"}'), ("a.jsonl", "notes"), ("a.jsonl", '[{"id": "a"}]\n')],
)
def test_unrelated_file_is_kept(path, content):
    Path(path).write_text(content)
    assert "exists and is not" in run_expecting_error("check", "--save", path, "system.h5", "inbox")


@both_formats
def test_damage_before_last_line_is_an_error(results_path):
    run_screening(results_path)
    lines = Path(results_path).read_bytes().splitlines(keepends=True)
    Path(results_path).write_bytes(b"".join([*lines[:-1], b'"stray\n', lines[-1]]))
    assert re.search(r"line \d is not", run_expecting_error("check", "--save", results_path, "system.h5", "inbox"))


def test_second_run_on_one_file_is_refused():
    script = (
        "import fcntl; f = open('.results.csv.lock', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        message = run_screening("results.csv", status=1).stderr
        process.communicate(b"\n")
    assert "another `check` is writing it" in message
    assert not Path("results.csv").exists()
    run_screening("results.csv")
    assert not Path(".results.csv.lock").exists()


def test_file_saved_during_run_is_kept(monkeypatch):
    def overwrite_results(_self, _utterance, _lineage):
        Path("results.csv").write_text("edited")
        return []

    monkeypatch.setattr(CheckTask, "check_utterance", overwrite_results)
    assert "another program changed it" in run_screening("results.csv", status=1).stderr
    assert Path("results.csv").read_text() == "edited"


def test_fail_on_counts_new_and_reused_rows():
    run_screening("results.csv", "--fail-on=fake", status=3)
    assert "2 reused" in run_screening("results.csv", "--fail-on=fake", status=3).stderr
    run_screening("results.csv", "--fail-on=unreadable")
    Path("inbox/broken.wav").touch()
    run_screening("results.csv", "--fail-on=inconclusive,unreadable", status=3)
    run_command("check", "--fail-on=fake", "system.h5", "inbox/fake.wav", status=3)
    run_command("check", "--fail-on=fake", "system.h5", "inbox/real.wav")


@both_formats
def test_unusual_names_round_trip(results_path):
    names = ["=SUM(1)", "'=quoted", 'a,"b"', "line\r\nbreak", os.fsdecode(b"latin-\xe9")]
    for name in names:
        Path("inbox", name).write_text(name, errors="surrogateescape")
    os.rename("inbox/real.wav", b"inbox/@a\n\xff.wav")
    run_screening(results_path)
    assert "7 reused" in run_screening(results_path).stderr
    utterance_ids = {row["id"] for row in read_rows(results_path)}
    if results_path.endswith(".csv"):
        assert not any(utterance_id.startswith(("=", "@")) for utterance_id in utterance_ids)
        utterance_ids = {utterance_id.removeprefix("'") for utterance_id in utterance_ids}
    assert utterance_ids == {*names, os.fsdecode(b"@a\n\xff.wav"), "fake"}


def test_csv_on_standard_output_includes_reused_rows():
    first_output = run_screening("results.jsonl", "--csv").stdout
    assert [row["verdict"] for row in csv.DictReader(io.StringIO(first_output))] == ["fake", "real"]
    assert run_screening("results.jsonl", "--csv").stdout == first_output


def test_empty_directory_is_no_error_but_missing_one_is():
    Path("empty").mkdir()
    for options in (["--jsonl"], [], ["--save=a.csv"], ["--save=a.jsonl"], ["--save=a.json", "--html=a.html"]) * 2:
        assert run_command("check", "--fail-on=fake", *options, "system.h5", "empty").stdout == ""
    assert json.loads(Path("a.json").read_text()) == []
    assert "no such file" in run_expecting_error("check", "--save=b.csv", "system.h5", "absent")


@pytest.mark.parametrize(
    "options",
    ["--json --csv", "--jsonl --save=a.csv", "--csv --save=a.json", "--csv --html=a.html", "--csv --shard=1/2"],
)
def test_conflicting_options_are_usage_errors(options):
    assert "Error" in run_expecting_error("check", *options.split(), "system.h5", "inbox", status=2)
