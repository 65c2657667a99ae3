"""The EER of a network on development data, and the choice of an epoch by it."""

from collections.abc import Sequence

import numpy as np

from spoofkit.arrays import BoolArray, FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.evaluation.summary import compute_metrics
from spoofkit.neural.network_spec import NetworkModule, NetworkSpec
from spoofkit.neural.options import Task

_MAX_PAIRED_UTTERANCES = 1500
_FIRST_RANK = 2  # Scores from 0 to 1 would be reported as probabilities.


def compute_dev_eer(
    network: NetworkSpec, module: NetworkModule, embeddings: FeatureMatrix, class_indices: IndexArray
) -> float:
    """Return the EER, as a fraction, of a countermeasure's scores or of the cosines of all pairs of speaker embeddings.

    `embeddings` has shape (utterance_count, dimension), and `class_indices` is that of `TrainingSet`.
    """
    if not np.isfinite(embeddings).all():
        raise DataError("training diverged: the output on --dev holds NaN or infinity; lower --learning-rate")
    if network.task is Task.COUNTERMEASURE:
        (weights,), _ = network.read_score_head(module)
        return _compute_eer(embeddings @ weights, class_indices.astype(bool))
    # Runs of utterances of one speaker are kept, so that a subset still has target trials.
    class_sizes = np.bincount(class_indices)
    indices = np.lexsort((class_indices, class_sizes[class_indices] == 1))
    if len(indices) > _MAX_PAIRED_UTTERANCES:
        starts = np.linspace(0, len(indices) - 2, _MAX_PAIRED_UTTERANCES // 2).astype(int)
        indices = indices[np.union1d(starts, starts + 1)]
    vectors = embeddings[indices] / np.linalg.norm(embeddings[indices], axis=1, keepdims=True)
    rows, columns = np.triu_indices(len(indices), 1)
    speakers = class_indices[indices]
    return _compute_eer((vectors @ vectors.T)[rows, columns], speakers[rows] == speakers[columns])


def find_best_epoch(dev_eers: Sequence[float]) -> int:
    """Return the number, from 1, of the last epoch that has the lowest of `dev_eers`."""
    return len(dev_eers) - int(np.argmin(dev_eers[::-1]))


def count_epochs_since_improvement(dev_eers: Sequence[float]) -> int:
    """Return the number of epochs after the first one that has the lowest of `dev_eers`."""
    return len(dev_eers) - 1 - int(np.argmin(dev_eers))


def _compute_eer(scores: FloatArray, is_positive: BoolArray) -> float:
    ranks = np.unique_inverse(scores).inverse_indices + _FIRST_RANK
    eer = compute_metrics(ranks.tolist(), np.where(is_positive, "bonafide", "spoof").tolist())["eer"]
    assert eer is not None
    return eer
