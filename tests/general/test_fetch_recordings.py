"""`fetch-recordings`, on a Git repository and a directory that stands for the server."""

import hashlib
import subprocess
from pathlib import Path

import pytest

from spoofkit.corpora.listed_recordings import read_recording_list

from support import ROOT, read_pairs, run_command, run_expecting_error, synthesise_clip, write_audio, write_lines

HEADER = ["source", "label", "kind", "generator", "use", "repository", "commit", "path", "sha256"]


@pytest.fixture
def rows():
    """The rows of a list of two files, which are in the clone `clones/demo` and below the directory `server`."""
    names = ("real/a b.wav", "fake/c.wav")
    for seed, name in enumerate(names):
        write_audio(f"clones/demo/{name}", synthesise_clip(seed))
    git = ["git", "-C", "clones/demo", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add samples"]):
        subprocess.run([*git, *arguments], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    Path("server/lab/demo").mkdir(parents=True)
    Path("server/lab/demo", commit).symlink_to(Path("clones/demo").absolute())
    digests = [hashlib.sha256(Path("clones/demo", name).read_bytes()).hexdigest()[:16] for name in names]
    return [
        ["demo", "real", "-", "-", "any", "lab/demo", commit, names[0], digests[0]],
        ["demo", "fake", "vocoder", "HiFi GAN", "measure", "lab/demo", commit, names[1], digests[1]],
    ]


@pytest.mark.parametrize("option", ["--clones", "--server"])
def test_files_and_columns_are_written(rows, option):
    write_lines("list.tsv", [HEADER, *rows], "\t")
    location = "clones" if option == "--clones" else Path("server").absolute().as_uri()
    run_command("fetch-recordings", option, location, "list.tsv", "out")
    real_id, fake_id = (f"demo-{row[-1][:12]}" for row in rows)
    assert Path(read_pairs("out/data/wav.scp")[real_id]).read_bytes() == Path("clones/demo/real/a b.wav").read_bytes()
    assert read_pairs("out/data/utt2label") == {real_id: "real", fake_id: "fake"}
    assert read_pairs("out/data/utt2attack")[fake_id] == "HiFi_GAN"
    assert read_pairs("out/data/utt2use")[fake_id] == "measure"
    run_command("fetch-recordings", "--server", Path("absent").absolute().as_uri(), "list.tsv", "out")


def test_wrong_digest_is_an_error_unless_skipped(rows):
    rows[1][-1] = "0" * 16
    write_lines("list.tsv", [HEADER, *rows], "\t")
    result = run_command("fetch-recordings", "--clones", "clones", "list.tsv", "out", status=1)
    assert "fake/c.wav (its SHA-256 differs)" in result.stderr
    assert not Path("out/data").exists()
    run_command("fetch-recordings", "--skip-bad", "--clones", "clones", "list.tsv", "out")
    assert list(read_pairs("out/data/utt2label").values()) == ["real"]


def test_source_cannot_leave_the_output_directory(rows):
    rows[0][0] = "../demo"
    write_lines("list.tsv", [HEADER, *rows], "\t")
    assert "list.tsv:2: '../demo' is not a valid source" in run_expecting_error("fetch-recordings", "list.tsv", "out")


def test_shipped_list_is_the_field_set():
    recordings = read_recording_list(ROOT / "recipes/general/recordings.tsv.gz")
    assert len(recordings) == 5909
    assert sum(recording.label == "real" for recording in recordings) == 2136
