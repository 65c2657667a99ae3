"""Each kind of invalid or unusual audio, through every command that reads audio."""

import resource
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soxr

from support import COMMAND, run_command, run_expecting_error, synthesise_clip, write_audio, write_lines

AUDIO_COMMANDS = [
    "validate-data {}",
    "audit {}",
    "trim-silence {} out",
    "add-noise --noise white --snr 10 {} out",
    "apply-channel --through mp3 {} out",
    "disguise --semitones 2 {} out",
    "augment --speeds 1.1 {} out",
    "extract-feats {} out",
    "extract-embeddings --model 0.1.0/ivector.h5 {} out",
    "extract-embeddings --model 0.2.0/nnet.h5 --batch-size 2 {} out",
    "enroll 0.1.0/ubm.h5 everyone {} out",
    "score 0.1.0/gmm.h5 {} out",
    "score 0.1.0/speakers.h5 {} out",
    "score 0.2.0/system.h5 {} out",
    "check 0.2.0/system.h5 {}",
]
pytestmark = pytest.mark.parametrize("command", AUDIO_COMMANDS)


@pytest.fixture(autouse=True)
def copy_released_models(command):
    if "0.2.0" in command:
        pytest.importorskip("torch")
    shutil.copytree(Path(__file__).parents[1] / "released", ".", dirs_exist_ok=True)


def test_invalid_files_are_reported_or_skipped(command):
    complete_file = write_audio("audio/good één.wav", synthesise_clip()).read_bytes()
    write_audio(
        "audio/fast.WAV", np.tile(soxr.resample(synthesise_clip(1), 16000, 44100)[:, None], 2), 44100, format="NIST"
    )
    Path("audio/cut.wav").write_bytes(complete_file[: len(complete_file) * 2 // 3])
    Path("audio/empty.flac").touch()
    write_audio("audio/nan.wav", np.append(synthesise_clip(), np.nan), subtype="FLOAT")
    write_audio("audio/call.wav", np.column_stack((synthesise_clip(1), synthesise_clip(2))))
    write_lines("everyone", ["s\tgood één\tfast\tcut\tempty\tnan\tcall"])
    message = run_expecting_error(*command.format("audio").split())
    accepts_calls = command.startswith("check")  # it judges each channel
    invalid_count = 3 if accepts_calls else 4
    for expected_text in (f"{invalid_count} of 6", "cut.wav: the file is cut", "empty.flac: the file is empty", "NaN"):
        assert expected_text in message
    assert "--skip-bad" in message
    assert ("--channel" in message) != accepts_calls
    assert f"skipped {invalid_count} utterances" in run_command(*command.format("audio").split(), "--skip-bad").stderr


def test_pipes_require_allow_pipes(command):
    write_audio("a.wav", synthesise_clip())
    write_lines("everyone", ["s a"])
    write_lines("wav.scp", [f"a touch ran; cat {Path.cwd()}/a.wav |"])
    assert "--allow-pipes" in run_expecting_error(*command.format("wav.scp").split())
    run_command(*command.format("wav.scp").split(), "--allow-pipes")
    assert Path("ran").exists()


def test_thousand_hour_header_is_rejected_within_resource_limits(command):
    if "0.2.0" in command:
        pytest.skip("torch alone maps more than the address space limit")
    content = bytearray(write_audio("a.flac", synthesise_clip()).read_bytes())
    content[18:26] = struct.pack(">Q", struct.unpack(">Q", content[18:26])[0] >> 36 << 36 | 1000 * 3600 * 16000)
    Path("a.flac").write_bytes(content)
    write_lines("everyone", ["s a"])

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    process = subprocess.run(
        [*COMMAND, *command.format("a.flac").split()], capture_output=True, text=True, preexec_fn=set_resource_limits
    )
    assert (process.returncode, "1,000 hours is past the limit" in process.stderr) == (1, True)
