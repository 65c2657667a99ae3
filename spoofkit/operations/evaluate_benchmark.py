"""Evaluating every system of a benchmark on every corpus and condition."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spoofkit.errors import DataError
from spoofkit.evaluation.benchmark import (
    CLEAN_CONDITION,
    MEAN_SET,
    POOLED_SET,
    Benchmark,
    CorpusPool,
    CorpusScores,
    SystemCorpus,
    TrainingOverlap,
)
from spoofkit.evaluation.bootstrap import sample_group_weights
from spoofkit.evaluation.measurement import (
    Measurement,
    average_measurements,
    compare_measurements,
    find_inapplicable_metrics,
    measure_task,
)
from spoofkit.evaluation.metrics import CHANCE_EER
from spoofkit.evaluation.results import BootstrapSettings, Comparison, EvaluationResult
from spoofkit.evaluation.tasks import COUNTERMEASURE
from spoofkit.operations.benchmark_inputs import BenchmarkEntry, ConditionReader, check_entries
from spoofkit.operations.evaluation_request import DEFAULT_CONFIDENCE
from spoofkit.reports.plot_data import compute_plot_data

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BenchmarkOptions:
    """The options of `report-benchmark` that affect its results.

    Attributes
    ----------
    trained_on : collection of (str, str)
        Systems, each with a corpus that it was trained on, in addition to those that the score files record.
    draw_count, seed : int
        The number of bootstrap draws, and their seed.
    """

    trained_on: Collection[SystemCorpus] = ()
    draw_count: int = 1000
    seed: int = 0


def evaluate_benchmark(entries: Sequence[BenchmarkEntry], options: BenchmarkOptions) -> Benchmark:
    """Evaluate `entries`, and test each system against the first. Names keep the order in which they first occur."""
    check_entries(entries, options.trained_on)
    system_names = list(dict.fromkeys(entry.system_name for entry in entries))
    corpus_names = list(dict.fromkeys(entry.corpus_name for entry in entries))
    condition_names = sorted(dict.fromkeys(entry.condition_name for entry in entries), key=CLEAN_CONDITION.__ne__)
    results = {}
    overlaps: dict[SystemCorpus, TrainingOverlap] = {}
    one_class_names: set[str] = set()
    for condition_name in condition_names:
        reader = ConditionReader(options.seed)
        corpora = {}
        for corpus_name in corpus_names:
            section = (corpus_name, condition_name)
            corpus_entries = [entry for entry in entries if (entry.corpus_name, entry.condition_name) == section]
            if corpus_entries:
                corpora[corpus_name] = reader.read_corpus(corpus_entries)
        overlaps = reader.overlaps | overlaps
        one_class_names.update(name for name, corpus in corpora.items() if corpus.absent_class is not None)
        has_summary_sets = len(corpora) == len(corpus_names) > 1
        is_main_condition = condition_name == condition_names[0]
        evaluator = _ConditionEvaluator(condition_name, corpora, options, has_summary_sets, is_main_condition)
        for result in evaluator.evaluate_systems(system_names):
            results[result.system_name, *result.section] = result
    for pair in options.trained_on:
        overlaps[pair] = overlaps[pair]._replace(is_declared=True)
    benchmark = Benchmark(
        system_names=system_names,
        corpus_names=corpus_names,
        condition_names=condition_names,
        results=results,
        overlaps=overlaps,
        one_class_corpus_names=[name for name in corpus_names if name in one_class_names],
    )
    _warn_of_inverted_scores(benchmark)
    return benchmark


class _ConditionEvaluator:
    """Evaluates systems on the `corpora` of one condition, all with the same bootstrap draws."""

    def __init__(
        self,
        condition_name: str,
        corpora: Mapping[str, CorpusScores],
        options: BenchmarkOptions,
        has_summary_sets: bool,
        with_plot_data: bool,
    ) -> None:
        absent_classes = {corpus.absent_class for corpus in corpora.values()}
        for class_index, label in COUNTERMEASURE.class_names.items():
            if absent_classes == {class_index}:
                raise DataError(f"{', '.join(corpora)}: no trial is {label}; add a corpus that has such trials")
        self._condition_name = condition_name
        self._corpora = corpora
        self._options = options
        self._has_summary_sets = has_summary_sets
        self._with_plot_data = with_plot_data
        self._pool = CorpusPool(corpora)
        self._weights = None
        if options.draw_count:
            self._weights = sample_group_weights(self._pool.group_count, options.draw_count, options.seed)

    def evaluate_systems(self, system_names: Sequence[str]) -> Iterator[EvaluationResult]:
        """Yield each system's result on each set, with paired tests against the first of `system_names`."""
        baseline_name = system_names[0]
        baselines: dict[tuple[str, str], Measurement] = {}
        for system_name in system_names:
            for result, measurement in self._evaluate_system(system_name):
                if system_name == baseline_name:
                    baselines[result.section] = measurement
                elif measurement.draws and result.section in baselines:
                    tests = compare_measurements(measurement, baselines[result.section], DEFAULT_CONFIDENCE)
                    result = replace(result, comparison=Comparison(baseline_name, tests))
                yield result

    def _evaluate_system(self, system_name: str) -> Iterator[tuple[EvaluationResult, Measurement]]:
        all_scores = [corpus.scores[system_name] for corpus in self._corpora.values() if system_name in corpus.scores]
        if not all_scores:
            return
        omitted_metrics = find_inapplicable_metrics(COUNTERMEASURE, np.concatenate(all_scores))
        corpus_measurements: list[Measurement] = []
        for set_name in [*self._corpora, POOLED_SET] if self._has_summary_sets else self._corpora:
            ranking = self._pool.rank_scores(system_name, set_name)
            if ranking is None:
                continue
            costs = COUNTERMEASURE.default_costs
            measurement = measure_task(COUNTERMEASURE, {"score": ranking}, costs, weights=self._weights)
            measurement.omit_metrics(omitted_metrics)
            included_corpora = list(self._corpora.values()) if set_name == POOLED_SET else [self._corpora[set_name]]
            result = EvaluationResult(
                system_name=system_name,
                scores_path=system_name,
                set_name=set_name,
                condition_name=self._condition_name,
                task=COUNTERMEASURE,
                trial_counts=COUNTERMEASURE.count_trials(ranking.classes),
                skipped_counts=sum((Counter(corpus.skipped_counts) for corpus in included_corpora), Counter()),
                pooled=measurement.summarise_draws(DEFAULT_CONFIDENCE),
                breakdowns={},
                costs=costs,
                omitted_metrics=omitted_metrics,
                bootstrap=self._describe_bootstrap(included_corpora),
                plot_data=compute_plot_data(COUNTERMEASURE, ranking) if self._with_plot_data else None,
            )
            if set_name == POOLED_SET:
                mean = average_measurements(corpus_measurements)
                mean_values = mean.summarise_draws(DEFAULT_CONFIDENCE)
                yield replace(result, set_name=MEAN_SET, pooled=mean_values, plot_data=None), mean
            else:
                corpus_measurements.append(measurement)
            yield result, measurement

    def _describe_bootstrap(self, corpora: Sequence[CorpusScores]) -> BootstrapSettings | None:
        if not self._options.draw_count:
            return None
        sampling_units = {corpus.sampling_unit for corpus in corpora}
        sampling_unit = sampling_units.pop() if len(sampling_units) == 1 else "speakers and recordings"
        return BootstrapSettings(self._options.draw_count, sampling_unit, DEFAULT_CONFIDENCE, self._options.seed)


def _warn_of_inverted_scores(benchmark: Benchmark) -> None:
    for system_name in benchmark.system_names:
        result = benchmark.results.get((system_name, benchmark.summary_set_name, benchmark.condition_names[0]))
        if result and min(result.pooled.get_interval("eer") or [result.primary_eer]) > CHANCE_EER:
            log.warning(
                "%s: the EER is %.1f %%, which is worse than chance. Higher scores must mean bonafide; if these are "
                "inverted, negate them with `spoofkit fuse --method weights --weights=-1`",
                system_name,
                100 * result.primary_eer,
            )
