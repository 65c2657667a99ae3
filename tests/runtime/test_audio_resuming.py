"""Commands that write audio, after an interruption."""

import os
from pathlib import Path

import numpy as np
import pytest

from spoofkit import read_audio

from faults import start_until_checkpoint
from support import run_command, synthesise_clip, write_audio

PLUGIN_SOURCE = """
from dataclasses import dataclass
from pathlib import Path

from spoofkit.transforms import ArrayTransform


@dataclass(frozen=True, kw_only=True)
class Scale(ArrayTransform):
    name = "scale"
    path: Path

    def transform_samples(self, samples, rate, rng):
        gain = float((self.path / "gain").read_text())
        return samples * gain
"""


def interrupt_command(*arguments):
    with start_until_checkpoint(*arguments, "--nj=2"):
        pass
    assert not Path("out").exists()


def read_outputs(directory):
    paths = [*Path(directory).glob("wav/*"), *Path(directory).glob("utt2*")]
    return {path.name: path.read_bytes() for path in paths}


def test_finished_audio_is_kept_and_not_written_again(workload):
    arguments = ("add-noise", "--noise=white", "--snr=10", str(workload[0] / "wav.scp"))
    interrupt_command(*arguments)
    finished_times = {path.stat().st_mtime_ns for path in Path(".out.resume/wav").iterdir()}
    assert "resuming" in run_command(*arguments, "out").stderr
    assert any(path.stat().st_mtime_ns in finished_times for path in Path("out/wav").iterdir())
    run_command(*arguments, "expected")
    assert read_outputs("out") == read_outputs("expected")
    assert sorted(os.listdir()) == ["expected", "out"]


@pytest.mark.parametrize("change", ["option", "noise file", "deleted audio", "another run"])
def test_stale_audio_is_not_used(workload, change):
    write_audio("noise.wav", synthesise_clip(10))
    arguments = ["add-noise", "--noise=noise.wav", "--snr=10", str(workload[0] / "wav.scp")]
    interrupt_command(*arguments)
    if change == "option":
        arguments[2] = "--snr=20"
    elif change == "noise file":
        write_audio("noise.wav", synthesise_clip(11))
    else:
        for path in Path(".out.resume/wav").iterdir():
            path.unlink()
            if change == "another run":
                write_audio(path, synthesise_clip(12, 6))
        write_audio(".out.resume/wav/unlisted.wav", synthesise_clip())
    assert "resuming" not in run_command(*arguments, "out").stderr
    run_command(*arguments, "expected")
    assert read_outputs("out") == read_outputs("expected")


def test_an_edited_plugin_or_a_directory_that_it_reads_starts_again(workload):
    Path("settings").mkdir()
    arguments = ("apply-channel", "--plugin=scale.py", "--through=scale:path=settings", str(workload[0] / "wav.scp"))
    for edited_path, text in (("settings/gain", "0.25"), ("scale.py", PLUGIN_SOURCE.replace("* gain", "* -gain"))):
        Path("scale.py").write_text(PLUGIN_SOURCE)
        Path("settings/gain").write_text("0.5")
        interrupt_command(*arguments)
        Path(edited_path).write_text(text)
        assert "resuming" not in run_command(*arguments, "out").stderr
        Path("out").rename(f"out-{len(text)}")


def test_a_plugin_that_cannot_be_pickled_runs_without_workers(workload):
    method = '\n    def __post_init__(self):\n        object.__setattr__(self, "function", lambda: 0)\n'
    Path("scale.py").write_text(PLUGIN_SOURCE + method)
    Path("settings").mkdir()
    Path("settings/gain").write_text("0.5")
    arguments = ("--plugin=scale.py", "--through=scale:path=settings", "--nj=1", workload[0] / "wav.scp")
    run_command("apply-channel", *arguments, "out")
    np.testing.assert_allclose(read_audio("out/wav/u0000.wav"), read_audio(workload[0] / "0.wav") / 2, atol=2**-15)
