"""Training models. Each function writes the model file that the command of the same name writes."""

import os
from collections.abc import Sequence
from typing import Literal, Unpack

from spoofkit.api.arguments import JobKeywords, Key, check_minimum, open_job, open_key, open_optional_key
from spoofkit.errors import DataError
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.models import backend, gmm_training, nnet_training, svm_training
from spoofkit.models.backend import BackendOptions
from spoofkit.models.gmm_training import GmmOptions
from spoofkit.models.nnet_plan import NetworkTrainingOptions
from spoofkit.models.svm_training import SvmOptions
from spoofkit.transforms.channel_spec import parse_channel

_MIN_POSITIVE_VALUE = 1e-9


def train_gmm(
    features: StrPath,
    output: StrPath,
    *,
    key: Key | None = None,
    components: int = GmmOptions.component_count,
    iters: int = GmmOptions.iteration_count,
    variance_floor: float = GmmOptions.variance_floor,
    one_class: bool = False,
    init: StrPath | None = None,
    seed: int = 0,
    nj: int = 1,
    cluster: str | None = None,
) -> None:
    """Train a GMM per class on the archive `features`, or a UBM if there is no `key`, and write `output`.

    The keywords are the flags of `train-gmm`.
    """
    check_minimum(1, components=components)
    check_minimum(0, iters=iters, variance_floor=variance_floor, seed=seed)
    if one_class and key is None:
        raise DataError("one_class needs a key")
    with open_job({"nj": nj, "cluster": cluster}) as job, open_optional_key(key) as key_path:
        options = GmmOptions(
            component_count=components,
            iteration_count=iters,
            variance_floor=variance_floor,
            seed=seed,
            key_path=key_path,
            init_path=None if init is None else os.fspath(init),
            is_one_class=one_class,
        )
        gmm_training.train_gmm(features, output, options, job.workers)


def train_backend(
    vectors: StrPath,
    output: StrPath,
    *,
    key: Key,
    method: str = "logistic",
    cost: float = BackendOptions.cost,
    per_attack: bool = False,
    seed: int = 0,
) -> None:
    """Train a countermeasure on the archive `vectors`, which has one row per utterance, and write `output`.

    The keywords are the flags of `train-backend`. `method` is "logistic", "one-class" or the kind of a plug-in.
    """
    check_minimum(_MIN_POSITIVE_VALUE, cost=cost)
    check_minimum(0, seed=seed)
    with open_job({}), open_key(key) as key_path:
        backend.train_backend(method, vectors, key_path, output, BackendOptions(cost, per_attack, seed))


def train_svm(
    vectors: StrPath,
    output: StrPath,
    *,
    key: Key,
    kernel: Literal["linear", "rbf"] = "linear",
    cost: float | None = None,
    gamma: float | None = None,
    column: str | None = None,
    estimate: str | None = None,
    first_values: int | None = None,
    seed: int = 0,
    nj: int = 1,
    cluster: str | None = None,
) -> None:
    """Train an SVM on the archive `vectors`, which has one row per utterance, and write `output`.

    The keywords are the flags of `train-svm`.
    """
    check_minimum(_MIN_POSITIVE_VALUE, cost=cost, gamma=gamma)
    check_minimum(1, first_values=first_values)
    check_minimum(0, seed=seed)
    if kernel not in ("linear", "rbf") or (gamma and kernel != "rbf"):
        raise DataError(f"kernel is {kernel!r}; it must be 'rbf', or 'linear' without gamma")
    if column and estimate:
        raise DataError("give column or estimate, not both")
    options = SvmOptions(
        kernel=kernel,
        cost=cost,
        gamma=gamma,
        class_column=column,
        target_column=estimate,
        dimension=first_values,
        seed=seed,
    )
    with open_job({"nj": nj, "cluster": cluster}) as job, open_key(key) as key_path:
        svm_training.train_svm(vectors, key_path, output, options, job.workers)


def train_nnet(
    audio: StrPath,
    output: StrPath,
    *,
    architecture: str | None = None,
    init: StrPath | None = None,
    layers: int | None = None,
    key: Key | None = None,
    signal: str | None = None,
    epochs: int = NetworkTrainingOptions.epoch_count,
    seconds: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    through: str | Sequence[str] = (),
    through_probability: float = NetworkTrainingOptions.channel_probability,
    dev: StrPath | None = None,
    dev_key: Key | None = None,
    early_stopping: int | None = None,
    precision: Literal["float32", "bfloat16"] | None = None,
    seed: int = 0,
    **job: Unpack[JobKeywords],
) -> None:
    """Train the network `architecture`, or fine-tune the model `init`, on `audio`, and write `output`.

    The keywords are the flags of `train-nnet`. By default the labels are those of the data directory `audio`.
    `through` is one channel, or a sequence of them.
    """
    check_minimum(1, epochs=epochs, layers=layers, early_stopping=early_stopping)
    check_minimum(2, batch_size=batch_size)
    check_minimum(_MIN_POSITIVE_VALUE, seconds=seconds, learning_rate=learning_rate)
    check_minimum(0, seed=seed)
    if (architecture is None) == (init is None):
        raise DataError("give exactly one of architecture and init")
    if not 0 <= through_probability <= 1:
        raise DataError(f"through_probability is {through_probability!r}; it must be between 0 and 1")
    if precision not in ("float32", "bfloat16", None):
        raise DataError(f"precision is {precision!r}; it must be 'float32' or 'bfloat16'")
    with open_job(job) as opened_job, open_optional_key(key) as key_path, open_optional_key(dev_key) as dev_key_path:
        options = NetworkTrainingOptions(
            architecture=architecture,
            init_name=None if init is None else os.fspath(init),
            layer_count=layers,
            key_path=key_path,
            signal=signal,
            epoch_count=epochs,
            crop_seconds=seconds,
            batch_size=batch_size,
            learning_rate=learning_rate,
            channels=tuple(map(parse_channel, [through] if isinstance(through, str) else through)),
            channel_probability=through_probability,
            dev_path=None if dev is None else os.fspath(dev),
            dev_key_path=dev_key_path,
            early_stopping_epochs=early_stopping,
            precision=precision,
            seed=seed,
        )
        nnet_training.train_network(RecordingSource(audio), output, options, opened_job)
