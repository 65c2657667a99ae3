"""Error counts, their intervals, and the stored form of a system."""

import json

import numpy as np
import pytest
import scipy.stats

import spoofkit
from spoofkit.io.model_file import read_model_header
from spoofkit.verdicts.error_rates import ErrorCounts
from spoofkit.verdicts.timeline import format_time

from support import ROOT, run_command, run_expecting_error

RELEASED_DIRECTORY = ROOT / "tests/released"


def test_intervals_are_wilson_intervals():
    rates = ErrorCounts.from_dict({"real": 280, "real_flagged": 0, "fake": 400, "fake_missed": 126}).compute_rates()
    for name, error_count, total_count in (("real_flagged", 0, 280), ("fake_missed", 126, 400)):
        expected = scipy.stats.binomtest(error_count, total_count).proportion_ci(method="wilson")
        assert rates[f"{name}_interval"] == pytest.approx(expected, abs=1e-4)


def test_llr_at_threshold_counts_as_real():
    counts = ErrorCounts.from_llrs(np.array([0.0, -1, 2, 0, -3]), np.array([True, True, True, False, False]))
    assert counts.to_dict() == {"real": 3, "real_flagged": 1, "fake": 2, "fake_missed": 1}


@pytest.mark.parametrize(("seconds", "expected"), [(0.04, "0.0 s"), (59.96, "1:00.0"), (3725.5, "62:05.5")])
def test_times_are_formatted_as_minutes_and_seconds(seconds, expected):
    assert format_time(seconds) == expected


@pytest.mark.parametrize("name", ["system.tested.h5", "system.ivector.h5", "system.shift.h5"])
def test_released_system_is_saved_without_loss(name):
    path = RELEASED_DIRECTORY / "0.2.1" / name
    system = spoofkit.load_model(path)
    system.save("copy.h5")
    expected = read_model_header(path)[1]
    description = read_model_header("copy.h5")[1]
    for entry in ("calibration", "conditions", "negative", "subsystems"):
        assert description[entry] == expected[entry]
    assert description.get("timeline") == expected.get("timeline")
    assert description["parts"].keys() == expected["parts"].keys()
    for rates, expected_rates in zip(description["error_rates"], expected["error_rates"], strict=True):
        assert rates | expected_rates == rates
    clip_path = RELEASED_DIRECTORY / "clip.flac"
    assert spoofkit.load_model("copy.h5").score_file(clip_path) == system.score_file(clip_path)


def test_check_replaces_only_its_own_outputs(experiment):
    for _ in range(2):
        stdout = run_command("check", "--json", "--save=out.json", "--html=out.html", "system.h5", "clip.wav").stdout
    with open("out.json") as file:
        assert json.load(file) == json.loads(stdout)
    assert "test.key" in run_expecting_error("check", "--save=test.key", "system.h5", "clip.wav")
