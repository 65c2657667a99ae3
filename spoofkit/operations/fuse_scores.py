"""Fusing score files: joining them by id, fitting a fusion or loading one, and writing the fused scores."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError, format_count, prefix_errors
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.metrics import CHANCE_EER, compute_interpolated_eer
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import (
    ColumnChoices,
    Trials,
    check_two_classes,
    match_rows,
    read_key,
    read_scores,
    write_scores,
)
from spoofkit.labels import NONTARGET, SPOOF
from spoofkit.numerics import score_fusion
from spoofkit.numerics.score_fusion import FusionParameters
from spoofkit.operations.stored_fusion import KIND, ScoreFusion
from spoofkit.operations.trial_selection import (
    SUBSET_COLUMN,
    RowFilter,
    find_official_subset,
    get_score_file_choices,
    get_subsystem_scores,
    read_skip_reasons,
    remove_skipped_trials,
)
from spoofkit.runtime.outputs import FUSED_SCORES, SKIPPED_LIST_SUFFIX, create_model_output_type, open_output

if TYPE_CHECKING:
    from spoofkit.runtime.job import Job

log = logging.getLogger(__name__)

_SASV_INPUT_COLUMNS = ("asv_score", "cm_score")


@dataclass(frozen=True, kw_only=True)
class ScoreFusionOptions:
    """How score files are fused. Either `method` or `load_path` is set.

    Attributes
    ----------
    method : str, optional
        The fusion to fit or apply.
    weights : sequence of float
        A weight per input, for the method "weights".
    key_path : path-like, optional
        The labels to fit on. Without them, a fitted method needs an input with a label column.
    row_filter : mapping of str to sequence of str
        The trials to fit on. Every trial is fused.
    column_choices : ColumnChoices
        The label and score columns of lists that are ambiguous.
    load_path, save_path : path-like, optional
        A stored fusion to apply, and the file in which to store this one.
    checks_order : bool
        Refuse inputs that appear to be in another order than those of the stored fusion.
    """

    method: str | None = None
    weights: Sequence[float] = ()
    key_path: StrPath | None = None
    row_filter: RowFilter = field(default_factory=dict)
    column_choices: ColumnChoices = field(default_factory=ColumnChoices)
    load_path: StrPath | None = None
    save_path: StrPath | None = None
    checks_order: bool = True


class FusionSummary(NamedTuple):
    """The `fusion` that was applied, and the number of scores that it wrote to `output_path`."""

    output_path: StrPath
    score_count: int
    fusion: ScoreFusion


def fuse_scores(input_paths: Sequence[StrPath], output_path: StrPath, options: ScoreFusionOptions) -> FusionSummary:
    """Fuse the score files `input_paths`, and write the score file `output_path`.

    An utterance that `--skip-bad` skipped in any input gets no fused score, and is listed in OUTPUT.skipped.
    """
    all_input_paths = [*input_paths, options.key_path, options.load_path]
    skip_reasons = {
        utterance_id: reason for path in input_paths for utterance_id, reason in read_skip_reasons(path).items()
    }
    with ExitStack() as stack:
        job = _create_skip_list_job(skip_reasons, output_path)
        stack.enter_context(open_output(output_path, FUSED_SCORES, all_input_paths, job))
        if options.save_path:
            stack.enter_context(open_output(options.save_path, create_model_output_type(KIND), all_input_paths))
        choices = get_score_file_choices(options.column_choices, has_key=options.key_path is not None)
        systems = [read_scores(path, choices=choices) for path in input_paths]
        if options.load_path:
            fusion = ScoreFusion.read_file(options.load_path)
            with prefix_errors(options.load_path):
                fusion.check_units(systems)
            trials, scores = _join_systems(systems, fusion.method, options)
            if options.checks_order:
                with prefix_errors(options.load_path):
                    fusion.check_order(systems, scores)
        else:
            assert options.method is not None
            trials, scores = _join_systems(systems, options.method, options)
            if options.method in score_fusion.FITTED_METHODS:
                parameters = _fit_parameters(options.method, systems, trials, scores, options, skip_reasons)
            else:
                parameters = _create_fixed_parameters(options.method, options.weights, len(systems))
            fusion = ScoreFusion.from_inputs(options.method, parameters, systems, scores)
        with np.errstate(over="ignore", invalid="ignore"):
            fused_scores = score_fusion.apply_fusion(fusion.method, fusion.parameters, scores)
        if not np.isfinite(fused_scores).all():
            trial_id = trials.format_id(int(np.isfinite(fused_scores).argmin()))
            raise DataError(f"the fused score of {trial_id} is not a finite number; use smaller weights or scores")
        write_scores(output_path, [trials.columns[name] for name in trials.id_names], fused_scores)
        if options.save_path:
            fusion.write_file(options.save_path)
    return FusionSummary(output_path, len(fused_scores), fusion)


def _create_skip_list_job(skip_reasons: dict[str, str], output_path: StrPath) -> Job | None:
    """Return a job through which `open_output` writes or removes OUTPUT.skipped, or None if neither is needed."""
    if not skip_reasons and not os.path.exists(os.fspath(output_path) + SKIPPED_LIST_SUFFIX):
        return None
    from spoofkit.runtime.job import Job, JobState  # This imports the audio decoder, which is slow to load.

    return Job(state=JobState(skipped=skip_reasons))


def _join_systems(systems: Sequence[Trials], method: str, options: ScoreFusionOptions) -> tuple[Trials, FloatArray]:
    """Return the trials to fuse, and their scores, shape (trial_count, system_count).

    The trials are those of the first input that has a score per trial, or else those of the first input.
    """
    reference = next((system for system in systems if system.paired), systems[0])
    trials = reference
    for system in systems:
        trials = remove_skipped_trials(trials, system)
    if method == "sasv" and (len(systems) != len(_SASV_INPUT_COLUMNS) or not systems[0].paired):
        raise DataError("--method sasv takes two inputs: ASV scores per trial, then countermeasure scores")
    uses_subsystem_columns = method == "sasv" and options.column_choices.score_column is None
    columns = []
    for index, system in enumerate(systems):
        column = get_subsystem_scores(system, _SASV_INPUT_COLUMNS[index] if uses_subsystem_columns else "score")
        columns.append(column[match_rows(trials, system, allow_extra_rows=True)])
        if system.paired == reference.paired and len(system) > len(trials):
            # This join raises an error that names the trials that only `system` has.
            expected_trials = remove_skipped_trials(system, reference)
            match_rows(expected_trials, reference, allow_extra_rows=True)
    return trials, np.stack(columns).T


def _create_fixed_parameters(method: str, weights: Sequence[float], input_count: int) -> FusionParameters:
    if method == "weights" and len(weights) != input_count:
        raise DataError(
            f"--weights has {format_count(len(weights), 'number')} for {format_count(input_count, 'input')}; "
            "give one weight per input, and the output's name last"
        )
    if method in score_fusion.LINEAR_METHODS:
        return score_fusion.create_linear_parameters(weights or [1] * input_count)
    return {}


def _read_training_key(systems: Sequence[Trials], trials: Trials, options: ScoreFusionOptions) -> Trials:
    if options.key_path:
        key = read_key(options.key_path, options.column_choices)
    else:
        labelled_systems = (system for system in systems if system.classes is not None)
        key = next((system for system in labelled_systems if system.paired == trials.paired), trials)
    official_subset = find_official_subset(key, options.row_filter)
    if not official_subset:
        return key.filter_rows(options.row_filter)
    log.warning(
        "%s: the fusion is fitted on the official subset, %s, so metrics on that subset will be optimistically biased; "
        "to keep it held out, fit with --where subset=progress",
        key.path,
        official_subset,
    )
    return key.filter_rows({**options.row_filter, SUBSET_COLUMN: [official_subset]})


def _fit_parameters(
    method: str,
    systems: Sequence[Trials],
    trials: Trials,
    scores: FloatArray,
    options: ScoreFusionOptions,
    skip_reasons: Mapping[str, str],
) -> FusionParameters:
    key = remove_skipped_trials(_read_training_key(systems, trials, options), trials, skip_reasons)
    classes = check_two_classes(key)
    scores = scores[match_rows(key, trials, allow_extra_rows=SUBSET_COLUMN in key.columns or bool(options.row_filter))]
    canonical_order = np.lexsort((classes, *scores.T))  # The rounding of sums must not depend on the list order.
    scores = scores[canonical_order]
    classes = classes[canonical_order]

    def compute_eer(fused_scores: FloatArray) -> float:
        return float(compute_interpolated_eer(Ranking(fused_scores, classes).curve, NONTARGET, SPOOF)[0])

    with prefix_errors(key.path):
        parameters = score_fusion.fit_fusion(method, scores, classes, compute_eer)
    if method in score_fusion.LINEAR_METHODS:
        for system, weight, column in zip(systems, parameters["weights"], scores.T, strict=True):
            if weight <= 0 and compute_eer(column) > CHANCE_EER:
                log.warning("%s: the scores appear to be inverted, so their weight is %.4g", system.path, weight)
    return parameters
