"""Evaluating one score file: joining it to the key, then computing its pooled metrics and breakdowns."""

import logging
import os

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.evaluation.bootstrap import sample_group_weights
from spoofkit.evaluation.costs import TANDEM_COSTS
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.measurement import Measurement, average_measurements, find_inapplicable_metrics, measure_task
from spoofkit.evaluation.metrics import CHANCE_EER
from spoofkit.evaluation.results import BootstrapSettings, Breakdown, EvaluationResult
from spoofkit.evaluation.tandem import AsvRates
from spoofkit.evaluation.tasks import VERIFICATION, infer_task
from spoofkit.io.atomic import StrPath
from spoofkit.io.table import parse_number
from spoofkit.io.trials import Trials, check_two_classes, join_scores, match_rows, read_scores
from spoofkit.labels import POSITIVE
from spoofkit.operations.evaluation_request import EvaluationRequest
from spoofkit.operations.tandem_inputs import prepare_tandem
from spoofkit.operations.trial_grouping import assign_bootstrap_groups, split_subsets
from spoofkit.operations.trial_selection import (
    SUBSET_COLUMN,
    find_official_subset,
    get_score_file_choices,
    remove_skipped_trials,
)
from spoofkit.reports.plot_data import compute_plot_data

log = logging.getLogger(__name__)

_ALL_ROWS = slice(None)


class SystemEvaluator:
    """Reads one score file, and evaluates it.

    Parameters
    ----------
    scores_path : path-like
        The score file.
    key : Trials, optional
        The labels. Without them, the score file must have a label column.
    request : EvaluationRequest
        The options.
    estimates_path : path-like, optional
        The system's estimated pitch shifts, in semitones.

    Attributes
    ----------
    trials : Trials
        The evaluated trials, with their scores.
    """

    def __init__(
        self, scores_path: StrPath, key: Trials | None, request: EvaluationRequest, estimates_path: StrPath | None
    ) -> None:
        self._scores_path = scores_path
        self._request = request
        choices = get_score_file_choices(request.column_choices, has_key=key is not None)
        scores = read_scores(scores_path, paired=key is not None and key.paired, choices=choices)
        trials = scores if key is None else key
        row_filter = dict(request.row_filter)
        self._subset_name = find_official_subset(trials, [*row_filter, *request.breakdown_columns])
        if self._subset_name:
            row_filter[SUBSET_COLUMN] = [self._subset_name]
        trials = trials.filter_rows(row_filter)
        key_classes = check_two_classes(trials)
        self._task = infer_task(key_classes)
        self._key_counts = self._task.count_trials(key_classes)
        if key is not None:
            trials = join_scores(remove_skipped_trials(trials, scores), scores, allow_extra_rows=bool(row_filter))
        del scores  # A large list's id columns would otherwise stay in memory twice.

        self.trials, self._asv_reference = prepare_tandem(trials, self._task, request)
        assert self.trials.classes is not None
        self._classes: IndexArray = self.trials.classes
        self._trial_counts = self._task.count_trials(self._classes)
        for label, count in self._trial_counts.items():
            if not count:
                raise DataError(f"{scores_path}: --skip-bad skipped every {label} trial; repair that audio and rescore")
        self._pooled_asv_rates = self._asv_reference.compute_rates()
        default_costs = TANDEM_COSTS if self._pooled_asv_rates else self._task.default_costs
        self._costs = default_costs.apply_overrides(request.cost_overrides)
        inapplicable_metrics = find_inapplicable_metrics(self._task, self.trials.scores["score"])
        self._omitted_metrics = {} if request.scorer.assumes_llrs else inapplicable_metrics
        self._trial_values = self._compute_trial_values(estimates_path)

        self._bootstrap: BootstrapSettings | None = None
        self._groups: IndexArray | None = None
        self._weights: FloatArray | None = None
        if request.draw_count:
            sampling_unit, self._groups = assign_bootstrap_groups(self.trials, self._classes, request.seed)
            self._weights = sample_group_weights(int(self._groups.max()) + 1, request.draw_count, request.seed)
            self._bootstrap = BootstrapSettings(request.draw_count, sampling_unit, request.confidence, request.seed)

    def compute_result(self, system_name: str, with_plot_data: bool) -> tuple[EvaluationResult, Measurement]:
        """Return the result, and the pooled measurement, whose bootstrap draws a paired test needs."""
        rankings = self._rank_scores(_ALL_ROWS)
        asv_rates = self._pooled_asv_rates
        pooled = self._measure_rows(_ALL_ROWS, rankings, asv_rates)
        plot_data = compute_plot_data(self._task, rankings["score"]) if with_plot_data else None
        del rankings  # The breakdowns reuse this memory.
        eer = pooled.values[self._task.primary_metric]
        if eer > CHANCE_EER:
            log.warning(
                "%s: the EER is %.1f %%, which is worse than chance. Higher scores must mean %s; if these are "
                "inverted, negate them with `spoofkit fuse --method weights --weights=-1`",
                self._scores_path,
                100 * eer,
                self._task.class_names[POSITIVE],
            )
        skipped_counts = {label: count - self._trial_counts[label] for label, count in self._key_counts.items()}
        result = EvaluationResult(
            system_name=system_name,
            scores_path=os.fspath(self._scores_path),
            task=self._task,
            trial_counts=self._trial_counts,
            skipped_counts=skipped_counts if any(skipped_counts.values()) else {},
            pooled=pooled.summarise_draws(self._request.confidence),
            breakdowns={name: self._compute_breakdown(name) for name in self._request.breakdown_columns},
            costs=self._costs,
            asv_rates=asv_rates if asv_rates and asv_rates.is_defined else None,
            subset_name=self._subset_name,
            scorer_name=self._request.scorer.name,
            omitted_metrics=self._omitted_metrics,
            bootstrap=self._bootstrap,
            plot_data=plot_data,
        )
        return result, pooled

    def _compute_breakdown(self, column_name: str) -> Breakdown:
        if column_name == "attack" and column_name not in self.trials.columns:
            return Breakdown()
        confidence = self._request.confidence
        measurements = {}
        for subset in split_subsets(self.trials, self._classes, column_name):
            trial_counts = self._task.count_trials(self._classes[subset.rows])
            absent_labels = " or ".join(label for label, count in trial_counts.items() if not count)
            if absent_labels and len(subset.conditions) > 1:  # A cross-tabulation usually has empty cells.
                continue
            if absent_labels:
                log.warning(
                    "%s: %s %s has no %s trials, so it has no metrics",
                    self.trials.path,
                    column_name,
                    subset.name,
                    absent_labels,
                )
                continue
            asv_rates = self._asv_reference.compute_rates(subset.conditions)
            measurements[subset.name] = self._measure_rows(subset.rows, self._rank_scores(subset.rows), asv_rates)
        if not measurements:
            return Breakdown()
        return Breakdown(
            {value: measurement.summarise_draws(confidence) for value, measurement in measurements.items()},
            average_measurements(list(measurements.values())).summarise_draws(confidence),
        )

    def _measure_rows(
        self, rows: IndexArray | slice, rankings: dict[str, Ranking], asv_rates: AsvRates | None
    ) -> Measurement:
        measurement = measure_task(self._task, rankings, self._costs, asv_rates, self._weights, self._request.scorer)
        if self._request.scorer.splits_dcf_ties_by_row and self._task is VERIFICATION:
            ranks = np.argsort(np.argsort(self.trials.scores["score"][rows], kind="stable"))
            row_rankings = {"score": Ranking(ranks.astype(np.float64), self._classes[rows])}
            measurement.values["min_dcf"] = measure_task(self._task, row_rankings, self._costs).values["min_dcf"]
        measurement.omit_metrics(self._omitted_metrics)
        for metric_name, trial_values in self._trial_values.items():
            measurement.add_trial_mean(metric_name, trial_values[rows], self._select_groups(rows), self._weights)
        return measurement

    def _select_groups(self, rows: IndexArray | slice) -> IndexArray | None:
        return None if self._groups is None else self._groups[rows]

    def _rank_scores(self, rows: IndexArray | slice) -> dict[str, Ranking]:
        """Return a ranking for each score column. Columns that are the same array are sorted once."""
        classes = self._classes[rows]
        groups = self._select_groups(rows)
        splits_ties = self._request.scorer.splits_ties
        distinct_arrays = {id(scores): scores for scores in self.trials.scores.values()}
        rankings = {
            array_id: Ranking(scores[rows], classes, groups, splits_ties)
            for array_id, scores in distinct_arrays.items()
        }
        return {name: rankings[id(scores)] for name, scores in self.trials.scores.items()}

    def _compute_trial_values(self, estimates_path: StrPath | None) -> dict[str, FloatArray]:
        """Return each trial's term of the metrics that are means over trials. NaN excludes a trial."""
        trial_values: dict[str, FloatArray] = {}
        if self._request.threshold is not None:
            is_detected = self.trials.scores["score"] < self._request.threshold
            trial_values["detection_rate"] = np.where(self._classes != POSITIVE, is_detected, np.nan)
            trial_values["false_alarm_rate"] = np.where(self._classes == POSITIVE, is_detected, np.nan)
        if estimates_path:
            estimates = read_scores(estimates_path)
            column = self.trials.get_column("semitones")
            nonzero_shifts = np.array([parse_number(text) or np.nan for text in column.list_distinct()])[column.codes]
            rows = match_rows(self.trials, estimates, "estimate", allow_extra_rows=True)
            trial_values["shift_error"] = np.abs(estimates.scores["score"][rows] - nonzero_shifts)
        return trial_values
