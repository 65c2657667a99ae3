"""Computing all metrics of a task on one set of trials, with their bootstrap draws."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.evaluation import metrics
from spoofkit.evaluation.bootstrap import compute_interval, compute_p_value, resample_rankings
from spoofkit.evaluation.costs import Costs
from spoofkit.evaluation.curves import Ranking, ScoredTrials
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.metrics import MetricDraws
from spoofkit.evaluation.results import MetricValues, PairedTest
from spoofkit.evaluation.scorers import DEFAULT_SCORER, Scorer
from spoofkit.evaluation.tandem import AsvRates, compute_min_tdcf
from spoofkit.evaluation.tasks import COUNTERMEASURE, SASV, VERIFICATION, Task
from spoofkit.evaluation.teer import compute_local_teer, compute_teer
from spoofkit.labels import NONTARGET, POSITIVE

_PROBABILITY_REASON = "all scores lie between 0 and 1, so they are probabilities and not log-likelihood ratios"


@dataclass
class Measurement:
    """Metric `values`, which are NaN where undefined, and their bootstrap `draws`, which are empty without one."""

    values: dict[str, float]
    draws: MetricDraws

    def add_trial_mean(
        self, metric_name: str, trial_values: FloatArray, groups: IndexArray | None, weights: FloatArray | None
    ) -> None:
        """Add a metric that is a mean over trials, unless no trial has a value.

        Parameters
        ----------
        metric_name : str
            A key of `METRICS`.
        trial_values : ndarray of shape (trial_count,)
            NaN excludes a trial.
        groups : ndarray of shape (trial_count,), optional
            The bootstrap group of each trial.
        weights : ndarray of shape (draw_count, group_count), optional
            The bootstrap weights.
        """
        is_included = ~np.isnan(trial_values)
        if not is_included.any():
            return
        self.values[metric_name] = float(trial_values[is_included].mean())
        if groups is not None and weights is not None:
            group_sums = np.bincount(groups[is_included], trial_values[is_included], weights.shape[1])
            group_sizes = np.bincount(groups[is_included], minlength=weights.shape[1])
            with np.errstate(invalid="ignore"):
                self.draws[metric_name] = weights @ group_sums / (weights @ group_sizes)

    def omit_metrics(self, metric_names: Collection[str]) -> None:
        """Mark metrics as undefined."""
        for name in metric_names:
            self.values[name] = math.nan
            self.draws.pop(name, None)

    def summarise_draws(self, confidence: float) -> MetricValues:
        """Return the values with their intervals at the level `confidence`, a fraction."""
        values = {name: value if math.isfinite(value) else None for name, value in self.values.items()}
        if not self.draws:
            return MetricValues(values)
        intervals = {name: compute_interval(self.values[name], draws, confidence) for name, draws in self.draws.items()}
        return MetricValues(values, {name: interval for name, interval in intervals.items() if interval})


def find_inapplicable_metrics(task: Task, scores: FloatArray) -> dict[str, str]:
    """Return the reason for each metric of `task` that has no meaning for `scores`, shape (trial_count,)."""
    are_probabilities = 0 <= scores.min() < scores.max() <= 1
    if task is SASV or not are_probabilities:
        return {}
    return {name: _PROBABILITY_REASON for name, metric in METRICS.items() if metric.needs_llrs}


def measure_task(
    task: Task,
    rankings: Mapping[str, Ranking],
    costs: Costs,
    asv_rates: AsvRates | None = None,
    weights: FloatArray | None = None,
    scorer: Scorer = DEFAULT_SCORER,
) -> Measurement:
    """Compute every metric of a task.

    Parameters
    ----------
    task : Task
        The task of the trials.
    rankings : mapping of str to Ranking
        The system's scores under "score" and, for a tandem, those of its parts under "cm_score" and "asv_score".
    costs : Costs
        The priors and costs.
    asv_rates : AsvRates, optional
        The error rates of the ASV system, which the t-DCF needs.
    weights : ndarray of shape (draw_count, group_count), optional
        The bootstrap weights.
    scorer : Scorer
        Selects the search for the t-EER's point estimate.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        estimates = _compute_task_metrics(task, rankings, costs, asv_rates, scorer)
        resampled_names = [name for name in METRICS if name in estimates]
        if task is not SASV:
            estimates["min_cllr"] = metrics.compute_min_cllr(rankings["score"].curve, *task.negative_classes)
        values = {name: float(estimates[name][0]) for name in METRICS if name in estimates}
        if weights is None:
            return Measurement(values, {})
        batches = [
            _compute_task_metrics(task, resampled_trials, costs, asv_rates, DEFAULT_SCORER)
            for resampled_trials in resample_rankings(rankings, weights)
        ]
    return Measurement(values, {name: np.concatenate([batch[name] for batch in batches]) for name in resampled_names})


def average_measurements(measurements: Sequence[Measurement]) -> Measurement:
    """Return the unweighted mean of the metrics that all `measurements` have."""
    mean = Measurement({}, {})
    for name in measurements[0].values:
        if all(name in measurement.values for measurement in measurements):
            mean.values[name] = sum(measurement.values[name] for measurement in measurements) / len(measurements)
            if name in measurements[0].draws:
                mean.draws[name] = np.mean([measurement.draws[name] for measurement in measurements], axis=0)
    return mean


def compare_measurements(system: Measurement, baseline: Measurement, confidence: float) -> dict[str, PairedTest]:
    """Return a paired test of `system` minus `baseline` by metric name. Both were resampled with the same weights."""
    tests = {}
    for name in system.draws:
        if name in baseline.draws:
            difference = system.values[name] - baseline.values[name]
            draw_differences = system.draws[name] - baseline.draws[name]
            interval = compute_interval(difference, draw_differences, confidence)
            if interval:
                tests[name] = PairedTest(difference, interval, compute_p_value(draw_differences))
    return tests


def _compute_task_metrics(
    task: Task, trials: Mapping[str, ScoredTrials], costs: Costs, asv_rates: AsvRates | None, scorer: Scorer
) -> MetricDraws:
    if task is VERIFICATION:
        return metrics.compute_verification_metrics(trials["score"], costs)
    if task is COUNTERMEASURE:
        draws = metrics.compute_countermeasure_metrics(trials["score"], costs)
        if asv_rates:
            draws |= compute_min_tdcf(trials["score"].curve, asv_rates, costs, POSITIVE)
        return draws
    draws = metrics.compute_sasv_metrics(trials["score"], costs)
    if "cm_score" in trials and asv_rates:
        draws |= compute_min_tdcf(trials["cm_score"].curve, asv_rates, costs, POSITIVE, NONTARGET)
    if "cm_score" in trials and "asv_score" in trials:
        search_teer = compute_local_teer if scorer.searches_teer_locally else compute_teer
        draws["teer"] = search_teer(trials["asv_score"].curve, trials["cm_score"].curve)
    return draws
