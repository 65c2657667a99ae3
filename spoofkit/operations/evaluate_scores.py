"""Evaluating score files against a key, and comparing their systems."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError
from spoofkit.evaluation.measurement import Measurement, compare_measurements
from spoofkit.evaluation.results import Comparison, EvaluationResult
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import read_key
from spoofkit.operations.evaluation_request import EvaluationRequest
from spoofkit.operations.system_evaluator import SystemEvaluator

log = logging.getLogger(__name__)

_SCORE_FILE_EXTENSIONS = re.compile(r"(\.(txt|tsv|csv|scores?|gz))+$")


class _EvaluatedSystem(NamedTuple):
    """A result with what a paired test needs: the pooled draws, and the distinct values of each id column."""

    result: EvaluationResult
    pooled: Measurement
    distinct_ids: list[NDArray[np.generic]]

    def has_same_trials(self, other: _EvaluatedSystem) -> bool:
        are_columns_equal = map(np.array_equal, self.distinct_ids, other.distinct_ids, strict=False)
        has_same_ids = bool(self.distinct_ids) and all(are_columns_equal)
        return has_same_ids and self.result.trial_counts == other.result.trial_counts


def evaluate_files(
    scores_paths: Sequence[StrPath],
    request: EvaluationRequest,
    system_names: Sequence[str] = (),
    with_plot_data: bool = False,
) -> list[EvaluationResult]:
    """Return a result per score file. With a bootstrap, each later file is tested against the first.

    Parameters
    ----------
    scores_paths : sequence of path-like
        The score files.
    request : EvaluationRequest
        The key and the options.
    system_names : sequence of str
        A name per score file. By default, names are derived from the paths.
    with_plot_data : bool
        Also compute the DET points and histograms of a report.
    """
    if request.estimates_paths and len(request.estimates_paths) != len(scores_paths):
        raise DataError(
            f"--estimates is given {len(request.estimates_paths)} times; give it once for each score file "
            f"({len(scores_paths)})"
        )
    key = (
        read_key(request.key_path, request.column_choices, select_columns=request.select_key_columns)
        if request.key_path
        else None
    )
    estimates_paths: Sequence[StrPath | None] = request.estimates_paths or [None] * len(scores_paths)
    system_names = system_names or derive_system_names(scores_paths)
    baseline = None
    results = []
    for scores_path, system_name, estimates_path in zip(scores_paths, system_names, estimates_paths, strict=True):
        system = _evaluate_system(
            SystemEvaluator(scores_path, key, request, estimates_path), system_name, with_plot_data
        )
        if baseline and request.draw_count:
            results.append(replace(system.result, comparison=_compare_systems(system, baseline, request.confidence)))
        else:
            results.append(system.result)
        baseline = baseline or system
    return results


def _evaluate_system(evaluator: SystemEvaluator, system_name: str, with_plot_data: bool) -> _EvaluatedSystem:
    result, pooled = evaluator.compute_result(system_name, with_plot_data)
    trials = evaluator.trials
    return _EvaluatedSystem(result, pooled, [trials.columns[name].names for name in trials.id_names])


def _compare_systems(system: _EvaluatedSystem, baseline: _EvaluatedSystem, confidence: float) -> Comparison | None:
    if system.has_same_trials(baseline) and system.result.bootstrap == baseline.result.bootstrap:
        return Comparison(baseline.result.system_name, compare_measurements(system.pooled, baseline.pooled, confidence))
    log.info(
        "%s: has no paired test, because its trials differ from those of %s",
        system.result.scores_path,
        baseline.result.scores_path,
    )
    return None


def derive_system_names(scores_paths: Sequence[StrPath]) -> list[str]:
    """Return the file names without their extensions, or the paths if those names are not distinct."""
    names = [_SCORE_FILE_EXTENSIONS.sub("", os.path.basename(path)) for path in scores_paths]
    are_distinct = len(set(names)) == len(names) and all(names)
    return names if are_distinct else [os.fspath(path) for path in scores_paths]
