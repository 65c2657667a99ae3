"""An output appears complete or not at all, and never replaces an input."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from support import (
    COMMAND,
    read_archive,
    run_command,
    run_expecting_error,
    snapshot_files,
    synthesise_clip,
    write_archive,
    write_audio,
    write_lines,
)

MAX_FILE_BYTES = 20000
MIN_PARTIAL_BYTES = 1e6


def test_output_that_is_an_input_is_refused(clips, corpus):
    run_command("extract-feats", "--type=lfcc", "clips", "feats.h5")
    os.symlink("feats.h5", "link.h5")
    write_lines("wav.scp", clips.items())
    for arguments in (
        ("copy-feats", "feats.h5", "link.h5"),
        ("train-gmm", "feats.h5", "./feats.h5"),
        ("extract-feats", "wav.scp", "wav.scp"),
        ("score", corpus / "gmm.h5", "feats.h5", "feats.h5"),
        ("add-noise", "--noise=white", "--snr=0", "clips", "clips"),
    ):
        assert "would replace the input" in run_expecting_error(*arguments)


def test_omitted_output_keeps_the_last_recording(clips, corpus):
    assert "is not a score file" in run_expecting_error("score", corpus / "gmm.h5", clips["a"], clips["b"])
    assert "named like a recording" in run_expecting_error("score", corpus / "gmm.h5", clips["a"], "new.wav")


@pytest.mark.parametrize(
    "command", ["extract-feats --type=lfcc clips out", "add-noise --noise=white --snr=0 clips new"]
)
def test_full_disk_keeps_the_previous_output(clips, command):
    write_archive("out", {"previous": [[1]]}, "lfcc")
    files_before = snapshot_files()
    process = subprocess.run(
        COMMAND + command.split(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES)),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "cannot write: File too large; free some space" in process.stderr
    assert "Traceback" not in process.stderr
    assert snapshot_files() == files_before


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_signal_keeps_the_previous_output_and_stops_workers(signal_number):
    audio_path = write_audio("long.wav", np.tile(synthesise_clip(), 20))
    write_lines("wav.scp", [(index, audio_path) for index in range(2000)])
    previous_content = write_archive("out.h5", {"previous": [[1]]}, "lfcc").read_bytes()
    process = subprocess.Popen(
        [*COMMAND, "extract-feats", "--nj=2", "wav.scp", "out.h5"],
        stderr=subprocess.PIPE,
        # A signal between `open` and its `with` leaves the file to the finaliser, which users do not see.
        env=os.environ | {"PYTHONWARNINGS": "error,ignore::ResourceWarning"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(path.stat().st_size > MIN_PARTIAL_BYTES for path in Path().glob(".out.h5*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal_number)
    _, stderr = process.communicate(timeout=20)  # returns only once every worker has closed the pipe too
    assert process.returncode != 0
    assert b"Traceback" not in stderr
    assert Path("out.h5").read_bytes() == previous_content
    run_command("extract-feats", audio_path, "out.h5")
    assert list(read_archive("out.h5")) == ["long"]
    assert not list(Path().glob(".out.h5*"))
