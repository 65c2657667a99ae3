"""`fuse --load` refuses permuted inputs, and accepts the fitted order without a warning."""

from itertools import permutations

import numpy as np
import pytest

from spoofkit.io.model_file import read_model, write_model
from spoofkit.numerics.fusion_order import InputSignature, infer_order_from_signatures

from support import read_numbers, run_command, run_expecting_error, write_lines

TRIAL_COUNT = 400
IS_BONAFIDE = np.arange(TRIAL_COUNT) % 2 == 0


def write_systems(paths, scales, seed, trial_count=TRIAL_COUNT):
    """Write systems with separations of 3, 2, ... standard deviations, multiplied by `scales`."""
    rng = np.random.default_rng(seed)
    for index, (path, scale) in enumerate(zip(paths, scales, strict=True)):
        scores = scale * rng.normal((3 - index) * (IS_BONAFIDE - 0.5))
        write_lines(path, [(f"u{row}", scores[row]) for row in range(trial_count)])


def fit_fusion(paths, scales, method="logistic"):
    write_lines("key", [(f"u{row}", label) for row, label in enumerate(np.where(IS_BONAFIDE, "real", "fake"))])
    write_systems(paths, scales, seed=0)
    run_command("fuse", "--method", method, "--key=key", "--save=fusion.h5", *paths, "fused")


def assert_permutations_are_rejected(paths):
    correct_order, *wrong_orders = permutations(paths)
    assert "Warning" not in run_command("fuse", "--load=fusion.h5", *correct_order, "fused").stderr
    for order in wrong_orders:
        assert f"is {' '.join(paths)};" in run_expecting_error("fuse", "--load=fusion.h5", *order, "fused")


@pytest.mark.parametrize(
    ("dev_paths", "eval_paths"),
    [
        (["dev/lfcc.txt", "dev/cqcc.txt"], ["eval/lfcc.txt", "eval/cqcc.txt"]),
        (["lfcc/dev.txt", "cqcc/dev.txt"], ["lfcc/eval.txt", "cqcc/eval.txt"]),
        (["gmm_dev", "gmm_large_dev"], ["eval-gmm.txt", "eval-gmm-large.txt"]),
        (["dev.sys1", "dev.sys2", "dev.sys10"], ["eval.sys1", "eval.sys2", "eval.sys10"]),
    ],
)
def test_paths_identify_systems_of_equal_scale(dev_paths, eval_paths):
    scales = [1] * len(dev_paths)
    fit_fusion(dev_paths, scales)
    write_systems(eval_paths, scales, seed=1)
    assert_permutations_are_rejected(eval_paths)


@pytest.mark.parametrize("trial_count", [2, TRIAL_COUNT])
def test_distributions_identify_systems_with_unrelated_paths(trial_count):
    fit_fusion(["a", "b"], [0.1, 10])
    write_systems(["x", "y"], [0.1, 10], seed=1, trial_count=trial_count)
    assert_permutations_are_rejected(["x", "y"])


def test_distributions_override_paths_that_only_number_the_inputs():
    fit_fusion(["dev/1", "dev/2"], [0.1, 10])
    write_systems(["eval/2", "eval/1"], [0.1, 10], seed=1)
    assert_permutations_are_rejected(["eval/2", "eval/1"])


@pytest.mark.parametrize("method", ["logistic", "search"])
def test_weights_identify_systems_of_file_without_signatures(method):
    fit_fusion(["a", "b"], [0.1, 10], method)
    model = read_model("fusion.h5")
    del model.description["input_signatures"]
    write_model("fusion.h5", model)
    write_systems(["x", "y"], [0.1, 10], seed=1)
    assert_permutations_are_rejected(["x", "y"])


def test_keep_order_applies_weights_by_position():
    write_lines("a", ["u 1", "v 2"])
    write_lines("b", ["u 10", "v 30"])
    run_command("fuse", "--weights=1,2", "--save=fusion.h5", "a", "b", "fused")
    run_command("fuse", "--load=fusion.h5", "--keep-order", "b", "a", "fused")
    assert read_numbers("fused") == {"u": 12, "v": 34}


def test_symmetric_fusion_accepts_any_order():
    write_lines("a", ["u 1", "v 2"])
    write_lines("b", ["u 10", "v 30"])
    run_command("fuse", "--method=sum", "--save=fusion.h5", "a", "b", "fused")
    run_command("fuse", "--load=fusion.h5", "b", "a", "fused")
    assert read_numbers("fused") == {"u": 11, "v": 32}


def test_domain_shift_does_not_reject_fitted_order():
    rng = np.random.default_rng(0)
    for _ in range(300):
        scales = np.exp(rng.normal(0, 1.5, 3))
        means = rng.normal(0, scales)
        shifted_scales = scales * rng.uniform(0.7, 1.4, 3)
        shifted_means = means + scales * rng.uniform(-1, 0, 3)
        fitted = list(map(InputSignature, "abc", means, scales, strict=True))
        actual = list(map(InputSignature, "xyz", shifted_means, shifted_scales, strict=True))
        assert infer_order_from_signatures(fitted, actual, trial_count=1000) == [0, 1, 2]
