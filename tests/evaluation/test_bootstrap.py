"""Bootstrap intervals and paired tests, against explicit resampling and closed forms."""

import json

import numpy as np
import pytest

from spoofkit.evaluation.bootstrap import sample_group_weights
from spoofkit.evaluation.costs import TANDEM_COSTS
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.measurement import measure_task
from spoofkit.evaluation.tasks import COUNTERMEASURE, SASV
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF

from support import evaluate_metrics, run_command, write_lines

TRIAL_COUNT = 4000
SPEAKER_COUNT = 40
IS_BONAFIDE = np.arange(TRIAL_COUNT) % 2 == 0
SPEAKER_INDICES = np.arange(TRIAL_COUNT) * SPEAKER_COUNT // TRIAL_COUNT


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def write_shuffled_scores(path, scores, rng, with_speakers=True):
    labels = np.where(IS_BONAFIDE, "real", "fake")
    rows = []
    for index in rng.permutation(TRIAL_COUNT):
        id_columns = f"s{SPEAKER_INDICES[index]} u{index} - -" if with_speakers else f"u{index} -"
        rows.append((id_columns, labels[index], scores[index]))
    return write_lines(path, rows)


def sample_speaker_effects(rng):
    return IS_BONAFIDE * rng.normal(size=SPEAKER_COUNT)[SPEAKER_INDICES]


@pytest.mark.parametrize(("trial_count", "tolerance"), [(600, 1e-9), (60000, 2e-3)])
@pytest.mark.parametrize("task", [COUNTERMEASURE, SASV], ids=lambda task: task.name)
def test_weighted_draw_equals_evaluation_of_resampled_trials(task, trial_count, tolerance):
    rng = np.random.default_rng(1)
    classes = rng.choice(list(task.class_names), trial_count)
    groups = rng.integers(12, size=trial_count)
    acceptance_masks = {"score": classes == POSITIVE, "asv_score": classes != NONTARGET, "cm_score": classes != SPOOF}
    columns = {name: rng.normal(2.0 * mask) for name, mask in acceptance_masks.items()}
    weights = sample_group_weights(group_count=12, draw_count=3, seed=0)
    rankings = {name: Ranking(scores, classes, groups) for name, scores in columns.items()}
    measurement = measure_task(task, rankings, TANDEM_COSTS, weights=weights)
    for draw_index, group_weights in enumerate(weights):
        rows = np.repeat(np.arange(trial_count), group_weights[groups].astype(int))
        resampled_rankings = {name: Ranking(scores[rows], classes[rows]) for name, scores in columns.items()}
        expected = measure_task(task, resampled_rankings, TANDEM_COSTS).values
        for name, draws in measurement.draws.items():
            assert draws[draw_index] == pytest.approx(expected[name], abs=tolerance), name


def test_interval_has_binomial_length_and_grows_with_speaker_effects(rng):
    scores = rng.normal(np.where(IS_BONAFIDE, 1, -1))
    independent = evaluate_metrics("--bootstrap=1000", write_shuffled_scores("a", scores, rng, with_speakers=False))
    expected_length = 2 * 1.96 * np.sqrt(independent["eer"] * (1 - independent["eer"]) / TRIAL_COUNT)
    assert np.ptp(independent["intervals"]["eer"]) == pytest.approx(expected_length, rel=0.25)
    scores += sample_speaker_effects(rng)
    clustered = evaluate_metrics("--bootstrap=1000", write_shuffled_scores("b", scores, rng))
    assert clustered["bootstrap"]["over"] == "speakers"
    assert np.ptp(clustered["intervals"]["eer"]) > 2.5 * expected_length


def test_intervals_depend_on_seed_and_not_on_row_order(rng):
    scores = rng.normal(IS_BONAFIDE)
    intervals = [
        evaluate_metrics("--bootstrap=100", f"--seed={seed}", write_shuffled_scores("a", scores, rng))["intervals"]
        for seed in (0, 0, 1)
    ]
    assert intervals[0] == intervals[1] != intervals[2]


def test_paired_test_detects_gain_despite_overlapping_intervals(rng):
    scores = rng.normal(IS_BONAFIDE) + sample_speaker_effects(rng)
    gains = {"baseline": 0, "improved": 0.1, "identical": 0}
    paths = [write_shuffled_scores(name, scores + gain * IS_BONAFIDE, rng) for name, gain in gains.items()]
    baseline, improved, identical = json.loads(run_command("eval-metrics", "--json", "--bootstrap=1000", *paths).stdout)
    assert improved["intervals"]["eer"][1] > baseline["eer"]
    assert improved["comparison"]["metrics"]["eer"]["p_value"] < 0.01
    assert identical["comparison"]["metrics"]["eer"] == {"difference": 0, "interval": [0, 0], "p_value": 1}
    assert "better" in run_command("eval-metrics", "--bootstrap=1000", *paths).stdout
