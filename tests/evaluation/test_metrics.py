"""The metrics against literal implementations of their definitions, and their invariances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.isotonic import IsotonicRegression

from spoofkit import DataError, compute_metrics, evaluate
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.teer import compute_teer
from spoofkit.labels import LABELS, NONTARGET, POSITIVE, SPOOF

from support import evaluate_metrics, run_command, run_expecting_error, write_lines

CM_LABELS = ("bonafide", "spoof")
ASV_LABELS = ("target", "nontarget")
SASV_LABELS = ("target", "nontarget", "spoof")


@st.composite
def generate_trials(draw, label_sets=(CM_LABELS, ASV_LABELS, SASV_LABELS)):
    """Return scores with many ties, and labels among which every label of one set occurs."""
    label_set = draw(st.sampled_from(label_sets))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    label_indices = np.r_[np.arange(len(label_set)), rng.integers(len(label_set), size=draw(st.integers(0, 300)))]
    scores = np.round(rng.normal(draw(st.floats(-1, 4)) * (label_indices == 0)), draw(st.integers(0, 3)))
    if scores.min() >= 0:
        scores -= scores.min() + 1  # Scores between 0 and 1 would count as probabilities.
    return scores, np.array(label_set)[label_indices]


def count_error_rates(scores, positive_mask, *negative_masks):
    thresholds = np.r_[np.unique(scores), np.inf][:, None]
    miss_rates = (scores[positive_mask] < thresholds).mean(axis=1)
    return [miss_rates, *((scores[mask] >= thresholds).mean(axis=1) for mask in negative_masks)]


@given(generate_trials(), st.randoms())
def test_metrics_are_invariant_to_row_order(trials, rng):
    scores, labels = trials
    order = rng.sample(range(len(scores)), len(scores))
    assert compute_metrics(scores[order], labels[order]) == compute_metrics(scores, labels)


@given(generate_trials())
def test_monotone_transform_changes_only_calibration_metrics(trials):
    scores, labels = trials
    original = compute_metrics(scores, labels)
    transformed = compute_metrics(np.exp(scores) + 3, labels)
    assert {name for name in original if original[name] != transformed[name]} <= {"act_dcf", "cllr"}
    assert "cllr" not in original or original["cllr"] != transformed["cllr"]


@given(generate_trials([CM_LABELS]))
def test_countermeasure_metrics_match_definitions(trials):
    scores, labels = trials
    is_bonafide = labels == "bonafide"
    metrics = compute_metrics(scores, labels)
    miss_rates, false_alarm_rates = count_error_rates(scores, is_bonafide, ~is_bonafide)
    eer_point = np.abs(miss_rates - false_alarm_rates).argmin()
    assert metrics["eer"] == pytest.approx((miss_rates[eer_point] + false_alarm_rates[eer_point]) / 2)
    assert metrics["min_dcf"] == pytest.approx((1.9 * miss_rates + false_alarm_rates).min())
    assert metrics["paper_cost"] == pytest.approx((0.9405 * miss_rates + 0.595 * false_alarm_rates).min())
    assert metrics["min_dcf"] <= metrics["act_dcf"] + 1e-12
    weights = np.where(is_bonafide, 1 / is_bonafide.sum(), 1 / (~is_bonafide).sum())
    posteriors = IsotonicRegression().fit_transform(scores, is_bonafide, sample_weight=weights)
    expected_min_cllr = -weights @ np.log2(np.where(is_bonafide, posteriors, 1 - posteriors)) / 2
    assert metrics["min_cllr"] == pytest.approx(expected_min_cllr, abs=1e-9)
    assert metrics["min_cllr"] <= metrics["cllr"] + 1e-12


@given(generate_trials([SASV_LABELS]), st.integers(0, 3))
def test_teer_equals_exhaustive_search(trials, decimal_count):
    asv_scores, labels = trials
    classes = np.array([LABELS[label] for label in labels])
    cm_scores = np.round(np.random.default_rng(len(classes)).normal(1.5 * (classes != SPOOF)), decimal_count)
    cm_miss, cm_false_alarm = count_error_rates(cm_scores, classes != SPOOF, classes == SPOOF)
    asv_rates = count_error_rates(asv_scores, classes == POSITIVE, classes == NONTARGET, classes == SPOOF)
    candidates = []
    with np.errstate(all="ignore"):
        for asv_miss, asv_nontarget, asv_spoof in zip(*asv_rates, strict=True):
            tandem_miss = cm_miss + (1 - cm_miss) * asv_miss
            tandem_false_alarm = ((1 - cm_miss) * asv_nontarget + cm_false_alarm * asv_spoof) / 2
            differences = np.abs(tandem_miss - tandem_false_alarm)
            if np.count_nonzero(differences < differences.min() + 1e-12) > 1:
                return  # Rounding would decide between two tied operating points.
            point = differences.argmin()
            mismatch = abs(asv_nontarget / asv_spoof - cm_false_alarm[point] / (1 - cm_miss[point]))
            if asv_miss < (asv_nontarget + asv_spoof) / 2 and np.isfinite(mismatch):
                candidates.append((mismatch, asv_spoof * cm_false_alarm[point]))
        actual = compute_teer(Ranking(asv_scores, classes).curve, Ranking(cm_scores, classes).curve)[0]
    expected = [teer for mismatch, teer in candidates if mismatch < min(candidates)[0] + 1e-12]
    assert np.isclose(actual, expected).any() if expected else np.isnan(actual)


def test_gaussian_scores_match_closed_forms():
    quantiles = norm.ppf((np.arange(20000) + 0.5) / 20000)
    metrics = compute_metrics(np.r_[2 + 2 * quantiles, 2 * quantiles - 2], np.repeat(ASV_LABELS, 20000))
    assert metrics["eer"] == pytest.approx(norm.cdf(-1), abs=1e-4)
    threshold = np.log(99)
    expected_dcf = norm.cdf((threshold - 2) / 2) + 99 * norm.sf((threshold + 2) / 2)
    assert (metrics["min_dcf"], metrics["act_dcf"]) == pytest.approx((expected_dcf, expected_dcf), abs=5e-3)
    assert metrics["cllr"] == pytest.approx(metrics["min_cllr"], abs=1e-3)


def test_cllr_does_not_overflow():
    assert compute_metrics([-1e5, -1e5], CM_LABELS)["cllr"] == pytest.approx(1e5 / np.log(2) / 2)


def test_options_override_priors_and_costs():
    write_lines("scores", ["a - real 3", "b - real 1", "c A fake 2", "d A fake 0"])
    assert evaluate_metrics("scores")["min_dcf"] == pytest.approx(0.5)
    assert evaluate_metrics("--p-spoof=0.5", "--c-fa=1", "scores")["act_dcf"] == pytest.approx(1)
    assert evaluate("scores", p_spoof=0.5, c_fa=2)["act_dcf"] == pytest.approx(1)
    assert "add up" in run_expecting_error("eval-metrics", "--p-spoof=0.5", "--p-target=0.9", "scores")


def test_unknown_keywords_raise_data_error():
    with pytest.raises(DataError, match="p_fake"):
        compute_metrics([2, -2], CM_LABELS, p_fake=0.5)
    with pytest.raises(DataError, match="draws"):
        evaluate("scores", draws=10)


def test_2019_tdcf_is_undefined_when_asv_rejects_every_spoof():
    asv_rows = ["bonafide target 5", "bonafide nontarget 1", "bonafide nontarget 0", "A1 spoof -1", "A2 spoof 9"]
    write_lines("asv", asv_rows)
    write_lines("scores", ["a - real 1", "b A1 fake 0", "c A2 fake 0"])
    by_attack = evaluate_metrics("--asv-scores=asv", "scores")["by_attack"]
    assert by_attack["A1"]["min_tdcf_2019"] is None
    assert by_attack["A1"]["min_tdcf"] == 1
    assert by_attack["A2"]["min_tdcf_2019"] == 0


def test_breakdowns_apply_to_filtered_trials():
    rows = [
        ("alaw src - bonafide notrim eval bonafide", 1),
        ("alaw src A1 spoof notrim eval neural", 0),
        ("gsm src - bonafide notrim eval bonafide", 11),
        ("gsm src A2 spoof notrim eval waveform", 10),
        ("gsm src A2 spoof notrim progress waveform", 99),
    ]
    write_lines("key", [f"S u{index} {metadata} - - - -" for index, (metadata, _) in enumerate(rows)])
    write_lines("scores", [(f"u{index}", score) for index, (_, score) in enumerate(rows)])
    result = evaluate_metrics("--key=key", "--where=subset=eval", "--by=compression,vocoder", "scores")
    assert (result["eer"], result["trials"]) == (0.5, {"bonafide": 2, "spoof": 2})
    assert [metrics["eer"] for metrics in result["by_compression"].values()] == [0, 0]
    assert result["by_vocoder"] == {"neural": result["by_attack"]["A1"], "waveform": result["by_attack"]["A2"]}
    assert result["mean_by_attack"]["eer"] == (0.0 + 0.75) / 2
    assert "it has" in run_expecting_error("eval-metrics", "--key=key", "--by=codec", "scores")


def test_value_of_one_class_is_evaluated_against_all_of_opposite_class():
    write_lines("key", ["utt label distance", "a real D1", "b real D2", "c fake d1", "d fake d2"])
    write_lines("scores", ["a 9", "b -9", "c 5", "d -20"])
    by_distance = evaluate_metrics("--key=key", "--by=distance", "scores")["by_distance"]
    expected = {
        "D1": compute_metrics([9, 5, -20], ["real", "fake", "fake"]),
        "D2": compute_metrics([-9, 5, -20], ["real", "fake", "fake"]),
        "d1": compute_metrics([9, -9, 5], ["real", "real", "fake"]),
        "d2": compute_metrics([9, -9, -20], ["real", "real", "fake"]),
    }
    assert by_distance == expected


@pytest.mark.parametrize("labels", [CM_LABELS, ASV_LABELS])
def test_probabilities_omit_only_llr_metrics(labels):
    is_positive = np.arange(200) % 2 == 0
    llrs = np.random.default_rng(0).normal(np.where(is_positive, 2, -2), 2)
    probabilities = 1 / (1 + np.exp(-llrs))
    trial_labels = np.where(is_positive, *labels)
    expected = compute_metrics(llrs, trial_labels) | {"act_dcf": None, "cllr": None}
    assert compute_metrics(probabilities, trial_labels) == expected

    write_lines("key", [(f"u{index}", label, f"A{index % 4}") for index, label in enumerate(trial_labels)])
    write_lines("scores", [(f"u{index}", probability) for index, probability in enumerate(probabilities)])
    result = evaluate_metrics("--key=key", "--bootstrap=20", "scores")
    assert {name: result[name] for name in expected} == expected
    assert "cllr" not in result["intervals"]
    assert all(metrics["cllr"] is None for metrics in result["by_attack"].values())
    assert "probabilities" in result["omitted_metrics"]["cllr"]
    output = run_command("eval-metrics", "--key=key", "scores")
    assert "act DCF" not in output.stdout
    assert "probabilities" in output.stderr


def test_constant_zero_llrs_have_cllr_of_one_bit():
    assert compute_metrics([0, 0], CM_LABELS)["cllr"] == pytest.approx(1)
