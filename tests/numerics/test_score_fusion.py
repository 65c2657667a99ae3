"""Score fusion and calibration, against closed forms, scikit-learn and a published result."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from spoofkit import DataError
from spoofkit.io.model_file import read_model
from spoofkit.numerics.score_fusion import apply_fusion, create_linear_parameters, fit_logistic_regression

from support import DATA, evaluate_metrics, needs_data, read_numbers, run_command, run_expecting_error, write_lines

TRIAL_COUNT = 20000
IS_BONAFIDE = np.arange(TRIAL_COUNT) % 4 == 0
LLRS = np.random.default_rng(0).normal(np.where(IS_BONAFIDE, 2, -2), 2, (2, TRIAL_COUNT))
"""The calibrated log-likelihood ratios of two independent systems."""


def write_shuffled_systems(seed, **scores_by_path):
    rng = np.random.default_rng(seed)
    write_lines("key", [(f"u{index}", label) for index, label in enumerate(np.where(IS_BONAFIDE, "real", "fake"))])
    for path, scores in scores_by_path.items():
        write_lines(path, [(f"u{index}", scores[index]) for index in rng.permutation(TRIAL_COUNT)])


def test_fixed_methods_join_by_id_and_broadcast_utterance_scores_to_trials():
    write_lines("asv", ["s a 1", "t a 2", "s b 3"])
    write_lines("cm", ["b 0", "unused 5", "a 10"])
    run_command("fuse", "--method=sum", "cm", "asv", "fused")
    assert read_numbers("fused") == {"s a": 11, "t a": 12, "s b": 3}
    run_command("fuse", "--method=weights", "--weights=0.9,0.1", "asv", "cm", "fused")
    assert read_numbers("fused") == pytest.approx({"s a": 1.9, "t a": 2.8, "s b": 2.7})
    run_command("fuse", "--method=product-sigmoid", "asv", "cm", "fused")
    assert read_numbers("fused")["s b"] == pytest.approx(0.5 / (1 + np.exp(-3)))


@pytest.mark.parametrize("id_lists", [("abc", "ac"), ("ac", "abc")])
def test_error_names_missing_id(id_lists):
    paths = [write_lines(ids, [(utterance_id, 1) for utterance_id in ids]) for ids in id_lists]
    assert "in abc: b" in run_expecting_error("fuse", "--method=sum", *paths, "fused")


def test_omitted_output_argument_does_not_overwrite_last_input():
    paths = [write_lines(name, ["u 1", "v 2"]) for name in "abc"]
    assert "c: exists" in run_expecting_error("fuse", "--method=sum", *paths)


def test_unknown_method_is_an_error():
    with pytest.raises(DataError, match="median"):
        apply_fusion("median", create_linear_parameters([1, 1]), LLRS.T)


def test_logistic_regression_matches_scikit_learn():
    weights, offset = fit_logistic_regression(LLRS.T, IS_BONAFIDE)
    expected = LogisticRegression(alpha=1e-9, class_weight="balanced", tol=1e-9).fit(LLRS.T, IS_BONAFIDE)
    np.testing.assert_allclose([*weights, offset], [*expected.coef_[0], *expected.intercept_], atol=0.01)


def test_stored_calibration_recovers_llrs_of_another_set():
    write_shuffled_systems(0, dev=100 * LLRS[0] + 7, eval=100 * LLRS[1] + 7)
    run_command("fuse", "--method=logistic", "--key=key", "--save=fusion.h5", "dev", "fused")
    run_command("fuse", "--load=fusion.h5", "eval", "fused")
    fused_scores = read_numbers("fused")
    assert np.abs([fused_scores[f"u{index}"] for index in range(TRIAL_COUNT)] - LLRS[1]).mean() < 0.1
    assert "same systems" in run_expecting_error("fuse", "--load=fusion.h5", "dev", "eval", "fused")


def test_separable_classes_give_finite_llrs():
    weights, offset = fit_logistic_regression(np.array([[0.0], [0], [1], [1]]), np.array([False, False, True, True]))
    assert (offset, weights[0] + offset) == pytest.approx((-np.log(3), np.log(3)), abs=1e-5)


def test_weight_search_compensates_for_scale_and_ignores_row_order():
    write_shuffled_systems(0, a=LLRS[0], b=9 * LLRS[1])
    run_command("fuse", "--method=search", "--key=key", "--save=fusion.h5", "a", "b", "fused")
    np.testing.assert_allclose(read_model("fusion.h5").arrays["weights"], [0.9, 0.1], atol=0.03)
    expected_lines = sorted(Path("fused").read_text().splitlines())
    write_shuffled_systems(1, a=LLRS[0], b=9 * LLRS[1])
    run_command("fuse", "--method=search", "--key=key", "a", "b", "fused")
    assert sorted(Path("fused").read_text().splitlines()) == expected_lines


@needs_data
def test_sasv_fusion_fitted_on_dev_reaches_published_eer():
    corpus_path = DATA / "asvspoof2019"
    key_paths = {name: corpus_path / f"protocols/ASVspoof2019.LA.asv.{name}.gi.trl.txt.gz" for name in ("dev", "eval")}
    scores_paths = {
        name: [corpus_path / f"scores/{system}_{name}.txt.gz" for system in ("ecapa", "aasist")] for name in key_paths
    }
    run_command("fuse", "--method=sasv", "--key", key_paths["dev"], "--save=fusion.h5", *scores_paths["dev"], "dev")
    run_command("fuse", "--load=fusion.h5", *scores_paths["eval"], "eval")
    assert evaluate_metrics("--key", key_paths["eval"], "eval")["sasv_eer"] <= 0.0142
    assert "same order" in run_expecting_error("fuse", "--load=fusion.h5", *reversed(scores_paths["eval"]), "eval")
