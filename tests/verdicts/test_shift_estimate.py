"""The interval of a pitch shift, and its agreement with the verdict."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit import load_model
from spoofkit.verdicts.shift_estimate import ShiftEstimate, fit_error_factor

from support import run_command, write_lines


def test_error_factor_is_the_normal_quantile_of_the_worse_class():
    rng = np.random.default_rng(0)
    true_semitones = rng.choice((0, 4, np.nan), 30000)
    scales = rng.uniform(0.3, 2, len(true_semitones))
    errors = scales * rng.standard_normal(len(scales)) * np.where(true_semitones == 0, 1, 2)
    estimates = np.column_stack((np.nan_to_num(true_semitones, nan=99) + errors, scales))
    assert fit_error_factor(estimates, true_semitones) == pytest.approx(2 * 1.96, rel=0.03)


@given(st.floats(-12, 12), st.floats(0, 12), st.sampled_from((-3, 3)))
def test_verdict_is_allowed_only_if_the_interval_agrees(semitones, radius, llr):
    estimate = ShiftEstimate(semitones, radius)
    low, high = estimate.interval
    assert low - 1e-9 <= semitones - radius <= semitones + radius <= high + 1e-9
    assert (not estimate.list_conflicts(llr)) == ((low <= 0 <= high) == (llr > 0))


@pytest.mark.parametrize(("semitones", "llr", "conflict_count"), [(-0.2, -3, 1), (-4, -3, 0), (-4, 3, 0)])
def test_estimate_without_interval_needs_one_semitone(semitones, llr, conflict_count):
    assert len(ShiftEstimate(semitones, None).list_conflicts(llr)) == conflict_count


def test_system_with_svm_gives_interval_and_abstains_if_it_includes_zero(experiment):
    for part in ("train", "dev"):
        utterance_ids = [line.split()[0] for line in Path(f"{part}.key").read_text().splitlines()]
        rows = [(key, "disguised", 6) if "fake" in key else (key, "original", 0) for key in utterance_ids]
        write_lines(f"{part}.shifts", [("utt", "label", "semitones"), *rows])
    run_command("extract-feats", "--nj=1", "--type=lfcc", "--pool=mean-std", "train", "vectors.h5")
    run_command(
        "train-svm", "--nj=1", "--key=train.shifts", "--estimate=semitones", "--cost=1", "vectors.h5", "shift.h5"
    )
    run_command("calibrate", "--nj=1", "--key=dev.shifts", "--shift=shift.h5", "gmm.h5", "dev", "disguise.h5")
    system = load_model("disguise.h5")
    errors = [abs(load_model("shift.h5").score_file(f"audio/dev/{key}.wav") - semitones) for key, _, semitones in rows]
    assert system.shift_error_factor == pytest.approx(max(errors), abs=1)

    for error_factor, verdict, status in ((0.1, "disguised", "judged"), (50, "inconclusive", "conflicting-shift")):
        replace(system, shift_error_factor=error_factor).save(f"{status}.h5")
        (finding,) = json.loads(run_command("check", "--json", f"{status}.h5", "audio/dev/dev-0-fake-0.wav").stdout)
        assert (finding["verdict"], finding["status"]) == (verdict, status)
        expected_interval = [finding["semitones"] - error_factor, finding["semitones"] + error_factor]
        assert finding["semitones_interval"] == pytest.approx(expected_interval, abs=0.1)
