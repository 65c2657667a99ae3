"""Training an SVM on an archive of vectors, with hyperparameters chosen by cross-validation over speakers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.table import parse_number
from spoofkit.io.trials import Trials
from spoofkit.models.base import ModelMetadata
from spoofkit.models.svm import SvmClassifier, SvmCountermeasure, SvmModel, SvmRegressor
from spoofkit.models.training_data import LabelledVectors, read_labelled_vectors
from spoofkit.numerics import svm_training
from spoofkit.numerics.svm import Svm
from spoofkit.numerics.svm_training import SvmHyperparameters, SvmProblem
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.runtime.worker_pool import WorkerPool
from spoofkit.seeding import create_rng

log = logging.getLogger(__name__)

_MAX_VALUES = 1 << 27
_MAX_RBF_VECTORS = 200_000
_MAX_CLASSES = 200


@dataclass(frozen=True)
class SvmOptions:
    """The options of `train-svm`.

    Attributes
    ----------
    kernel : str
        "linear" or "rbf".
    cost, gamma : float, optional
        The hyperparameters; those that are None are chosen by cross-validation.
    class_column : str, optional
        The key column whose values a classifier learns to name.
    target_column : str, optional
        The key column whose numbers a regressor learns to estimate.
    dimension : int, optional
        Use only this many leading values of each vector.
    seed : int
        Seed of the cross-validation folds.
    """

    kernel: str = "linear"
    cost: float | None = None
    gamma: float | None = None
    class_column: str | None = None
    target_column: str | None = None
    dimension: int | None = None
    seed: int = 0


def train_svm(
    archive_path: StrPath, key_path: StrPath, output_path: StrPath, options: SvmOptions, workers: WorkerPool
) -> SvmModel:
    """Train on the vectors in `archive_path` with the labels in `key_path`; write the model to `output_path`."""
    data = read_labelled_vectors(archive_path, key_path)
    if (options.dimension or 0) > data.vectors.shape[1]:
        raise DataError(f"{archive_path}: has only {data.vectors.shape[1]} values per vector; lower --first-values")
    has_too_many_vectors = options.kernel == "rbf" and len(data.vectors) > _MAX_RBF_VECTORS
    if data.vectors.size > _MAX_VALUES or has_too_many_vectors:
        raise DataError(f"{archive_path}: exceeds the limit of 2^27 values, or {_MAX_RBF_VECTORS:,} vectors for an RBF")
    with open_output(output_path, create_model_output_type(SvmModel.kind), data.file_paths) as output:
        model = _train_model(data, options, workers)
        model.save(output.path)
    return model


def _train_model(data: LabelledVectors, options: SvmOptions, workers: WorkerPool) -> SvmModel:
    def fit_targets(vectors: FeatureMatrix, labels: Trials, targets: np.ndarray) -> tuple[ModelMetadata, Svm]:
        svm, training = _search_and_fit(vectors, labels, targets, options, workers)
        return ModelMetadata(data.spec, training, data.provenance), svm

    if options.target_column:
        vectors, labels = _drop_missing_targets(data, options.target_column)
        metadata, svm = fit_targets(vectors, labels, _parse_targets(labels, options.target_column))
        return SvmRegressor(metadata, svm, options.target_column)
    if options.class_column:
        class_names, class_indices = _encode_classes(data.labels, options.class_column)
        return SvmClassifier(*fit_targets(data.vectors, data.labels, class_indices), class_names)
    return SvmCountermeasure(*fit_targets(data.vectors, data.labels, data.find_bonafide_rows().astype(int)))


def _drop_missing_targets(data: LabelledVectors, column_name: str) -> tuple[FeatureMatrix, Trials]:
    is_missing = data.labels.get_column(column_name).match_values(["-"])
    if is_missing.all() or not is_missing.any():
        return data.vectors, data.labels
    missing_count = format_count(int(is_missing.sum()), "utterance")
    log.warning("%s: left out %s without %s", data.labels.path, missing_count, column_name)
    return data.vectors[~is_missing], data.labels.select_rows(np.flatnonzero(~is_missing))


def _parse_targets(labels: Trials, column_name: str) -> FloatArray:
    column = labels.get_column(column_name)
    numbers = {text: parse_number(text) for text in column.list_distinct()}
    invalid_texts = [text for text, number in numbers.items() if number is None or not np.isfinite(number)]
    if invalid_texts:
        raise DataError(
            f"{labels.path}: --estimate needs numbers, and {column_name} has {format_truncated_list(invalid_texts)}"
        )
    return np.take(np.array(list(numbers.values()), np.float64), column.codes)


def _encode_classes(labels: Trials, column_name: str) -> tuple[tuple[str, ...], IndexArray]:
    """Bona fide speech has no attack, so its label serves as its class."""
    rows = zip(labels.get_column(column_name).list_texts(), labels.get_column("label").list_texts(), strict=True)
    row_classes = [label.lower() if value == "-" else value for value, label in rows]
    class_names, class_indices = np.unique(row_classes, return_inverse=True)
    if not 2 <= len(class_names) <= _MAX_CLASSES:
        raise DataError(f"{labels.path}: {column_name} has {len(class_names):,} values; 2 to {_MAX_CLASSES} are needed")
    return tuple(class_names.tolist()), class_indices


def _search_and_fit(
    vectors: FeatureMatrix, labels: Trials, targets: np.ndarray, options: SvmOptions, workers: WorkerPool
) -> tuple[Svm, dict[str, object]]:
    """Return the SVM, and its training entries for the description."""
    if "speaker" not in labels.columns:
        log.warning("%s: names no speakers, so cross-validation may find one speaker on both sides", labels.path)
    groups = labels.columns.get("speaker", labels.columns["utt"]).codes
    problem = SvmProblem(vectors[:, : options.dimension], targets, groups)
    candidates = svm_training.list_candidates(options.kernel, options.cost, options.gamma)
    best = candidates[0]
    training: dict[str, object] = {}
    if len(candidates) > 1:
        losses = _cross_validate(problem, candidates, options.seed, workers, labels.path)
        best = candidates[int(np.argmin(losses))]
        training["cross_validated_error"] = round(min(losses), 4)
    training.update(kernel=best.kernel, cost=best.cost, gamma=best.gamma, utterances=len(labels), seed=options.seed)
    return svm_training.fit_svm(problem, best).pad_to_dimension(vectors.shape[1]), training


def _cross_validate(
    problem: SvmProblem, candidates: Sequence[SvmHyperparameters], seed: int, workers: WorkerPool, key_path: StrPath
) -> list[float]:
    """Return the loss of each candidate over all test folds."""
    folds = list(svm_training.split_folds(problem, create_rng(seed, "folds")))
    if not folds:
        raise DataError(f"{key_path}: has too few speakers of each class to cross-validate; give --cost and --gamma")
    batches = [(problem.select_rows(train_rows), problem.select_rows(test_rows)) for train_rows, test_rows in folds]
    outputs_by_fold = list(workers.map(partial(_predict_fold, candidates), batches, "cross-validating"))
    targets = np.concatenate([problem.targets[test_rows] for _, test_rows in folds])
    outputs_by_candidate = zip(*outputs_by_fold, strict=True)
    return [svm_training.compute_loss(np.concatenate(outputs), targets) for outputs in outputs_by_candidate]


def _predict_fold(candidates: Sequence[SvmHyperparameters], fold: tuple[SvmProblem, SvmProblem]) -> list[FloatArray]:
    train_problem, test_problem = fold
    return [svm_training.fit_svm(train_problem, candidate)(test_problem.vectors) for candidate in candidates]
