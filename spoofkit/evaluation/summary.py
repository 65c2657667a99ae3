"""`spoofkit.compute_metrics`: the pooled metrics of scores in memory."""

import logging
from collections.abc import Sequence

import numpy as np

from spoofkit.errors import DataError
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.measurement import find_inapplicable_metrics, measure_task
from spoofkit.evaluation.tasks import count_classes, infer_task
from spoofkit.labels import LABELS, POSITIVE, normalise_label

log = logging.getLogger(__name__)


def compute_metrics(scores: Sequence[float], labels: Sequence[str], **costs: float) -> dict[str, float | None]:
    """Compute the pooled metrics that apply to the classes in `labels`.

    Parameters
    ----------
    scores : array-like of shape (trial_count,)
        Higher scores favour bona fide or target.
    labels : array-like of shape (trial_count,)
        Label words, such as "bonafide" and "spoof".
    **costs : float
        Any of `p_target`, `p_nontarget`, `p_spoof`, `c_miss`, `c_fa` and `c_fa_spoof`.

    Returns
    -------
    dict
        The values by JSON key. Rates are fractions. An undefined metric is None, as are `act_dcf` and `cllr` if the
        scores are probabilities.
    """
    distinct_labels, label_indices = np.unique(np.asarray(labels, str), return_inverse=True)
    for label in distinct_labels.tolist():
        if normalise_label(label) not in LABELS:
            raise DataError(f"unknown label {label!r}; use {', '.join(LABELS)}")
    classes = np.array([LABELS[normalise_label(label)] for label in distinct_labels], np.int8)[label_indices]
    score_array = np.asarray(scores, float)
    if score_array.shape != classes.shape or classes.ndim != 1:
        raise DataError(f"scores has shape {score_array.shape} and labels {classes.shape}; give one score per label")
    if not np.isfinite(score_array).all():
        raise DataError(f"scores[{np.isfinite(score_array).argmin()}] is NaN or infinite; every score must be finite")
    if not 0 < count_classes(classes)[POSITIVE] < len(classes):
        raise DataError("the labels have only one class; positive and negative trials are both needed")
    task = infer_task(classes)
    rankings = {"score": Ranking(score_array, classes)}
    measurement = measure_task(task, rankings, task.default_costs.apply_overrides(costs))
    inapplicable_metrics = find_inapplicable_metrics(task, score_array)
    for name, reason in inapplicable_metrics.items():
        log.warning("%s is omitted: %s", name, reason)
    measurement.omit_metrics(inapplicable_metrics)
    return dict(measurement.summarise_draws(confidence=0).values)
