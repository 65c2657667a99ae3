"""Finding the speaker verifier (ASV) and countermeasure (CM) scores that the tandem metrics need."""

from dataclasses import replace

import numpy as np

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.evaluation.tandem import ASVSPOOF5_RATES
from spoofkit.evaluation.tasks import COUNTERMEASURE, VERIFICATION, Task, count_classes
from spoofkit.io.atomic import StrPath
from spoofkit.io.trial_table import check_unique_ids
from spoofkit.io.trials import Trials, are_columns_equal, join_scores, match_rows, read_key, read_scores
from spoofkit.labels import SPOOF
from spoofkit.operations.asv_reference import AsvReference
from spoofkit.operations.evaluation_request import EvaluationRequest
from spoofkit.operations.trial_selection import (
    SUBSET_COLUMN,
    find_official_subset,
    get_subsystem_scores,
    remove_skipped_trials,
)


def prepare_tandem(trials: Trials, task: Task, request: EvaluationRequest) -> tuple[Trials, AsvReference]:
    """Return `trials` with the score columns that `task` evaluates, and the ASV system of the t-DCF."""
    if task is VERIFICATION:
        if request.asv_scores_path or request.cm_scores_path or request.asv_rates:
            raise DataError(
                f"{trials.path}: has no spoof trials, so there is no tandem to evaluate; "
                "omit --asv-scores, --asv-rates and --cm-scores"
            )
        return _select_single_system(trials, "asv_score", request), AsvReference()
    if task is COUNTERMEASURE:
        if request.cm_scores_path:
            raise DataError(f"{trials.path}: --cm-scores needs a key of target, nontarget and spoof trials")
        asv_trials = _read_asv_trials(request.asv_scores_path, request, trials) if request.asv_scores_path else None
        return _select_single_system(trials, "cm_score", request), AsvReference(
            request.asv_rates, asv_trials, request.scorer
        )
    return _prepare_sasv(trials, request)


def _select_single_system(trials: Trials, column_name: str, request: EvaluationRequest) -> Trials:
    is_column_explicit = request.column_choices.score_column is not None
    scores = trials.scores["score"] if is_column_explicit else get_subsystem_scores(trials, column_name)
    return replace(trials, scores={"score": scores})


def _prepare_sasv(trials: Trials, request: EvaluationRequest) -> tuple[Trials, AsvReference]:
    """Follow the ASVspoof 5 scorer: the t-EER uses a submission's ASV scores, and the t-DCF the reference system."""
    is_tandem_submission = "cm_score" in trials.scores
    if request.cm_scores_path:
        trials = _join_subsystem(trials, read_scores(request.cm_scores_path), "cm_score")
    if request.asv_scores_path and request.asv_key_path and "asv_score" in trials.scores:
        asv_trials = _read_asv_trials(request.asv_scores_path, request, trials)
    elif request.asv_scores_path:
        asv_trials = _join_subsystem(trials, read_scores(request.asv_scores_path, paired=True), "asv_score")
        if "asv_score" not in trials.scores:
            trials = asv_trials
    else:
        asv_trials = None

    # The evaluated file itself is the subsystem that no option supplies.
    scores = dict(trials.scores)
    if request.cm_scores_path:
        scores.setdefault("asv_score", scores["score"])
    elif request.asv_scores_path or request.asv_rates:
        scores.setdefault("cm_score", scores["score"])
    trials = replace(trials, scores=scores)

    if request.asv_rates or asv_trials is not None:
        return trials, AsvReference(request.asv_rates, asv_trials, request.scorer)
    if is_tandem_submission:
        return trials, AsvReference(ASVSPOOF5_RATES)
    return trials, AsvReference(None, trials if "asv_score" in scores else None, request.scorer)


def _join_subsystem(trials: Trials, subsystem: Trials, column_name: str) -> Trials:
    trials = remove_skipped_trials(trials, subsystem)
    scores = get_subsystem_scores(subsystem, column_name)[match_rows(trials, subsystem, allow_extra_rows=True)]
    return replace(trials, scores=trials.scores | {column_name: scores})


def _have_equal_ids(key: Trials, scores: Trials) -> bool:
    """Return whether two lists have the same ids in the same order."""
    has_same_id_columns = bool(key.id_names) and key.id_names == scores.id_names
    return has_same_id_columns and all(
        are_columns_equal(key.columns[name], scores.columns[name]) for name in key.id_names
    )


def _read_asv_trials(scores_path: StrPath, request: EvaluationRequest, cm_trials: Trials) -> Trials:
    """Read labelled ASV scores for the same subset, conditions and attacks as `cm_trials`.

    The two lists are related by the values of their columns, because the ASV ids of ASVspoof 2021 differ from the CM
    ids.
    """
    scores = read_scores(scores_path, paired=True, allow_repeated_ids=True)
    key = read_key(request.asv_key_path, allow_repeated_ids=True) if request.asv_key_path else scores
    if request.asv_key_path and _have_equal_ids(key, scores):
        key = replace(key, scores=scores.scores)  # A stage-1 key has `-` for every speaker, so only the rows pair it.
    else:
        for trials in (scores, key):
            check_unique_ids(trials, trials.id_names, "keep one")
    row_filter = {
        name: values for name, values in request.row_filter.items() if name in key.columns and name != "attack"
    }
    if SUBSET_COLUMN in key.columns and SUBSET_COLUMN in cm_trials.columns:
        row_filter[SUBSET_COLUMN] = cm_trials.columns[SUBSET_COLUMN].list_distinct()
    official_subset = find_official_subset(key, row_filter)
    if official_subset:
        row_filter[SUBSET_COLUMN] = [official_subset]
    asv_trials = key.filter_rows(row_filter)
    if not asv_trials.scores:
        asv_trials = join_scores(remove_skipped_trials(asv_trials, scores), scores, allow_extra_rows=True)
    if asv_trials.classes is None:
        raise DataError(f"{scores_path}: carries no labels; give the ASV trial list with --asv-key")
    if not all(count_classes(asv_trials.classes)):
        raise DataError(
            f"{scores_path}: the t-DCF needs ASV scores of target, nontarget and spoof trials, and one class is missing"
        )
    if "attack" not in cm_trials.columns or "attack" not in asv_trials.columns:
        return asv_trials
    attacks = cm_trials.columns["attack"].select_rows(np.flatnonzero(cm_trials.classes == SPOOF)).list_distinct()
    is_spoof = asv_trials.classes == SPOOF
    has_evaluated_attack = is_spoof & asv_trials.columns["attack"].match_values(attacks)
    if not has_evaluated_attack.any():
        raise DataError(
            f"{scores_path}: has none of the key's attacks ({format_truncated_list(sorted(attacks))}); "
            "give the ASV scores of the same set"
        )
    return asv_trials.select_rows(np.flatnonzero(~is_spoof | has_evaluated_attack))
