"""Training GMMs on an archive by EM: one per class, or one UBM."""

import logging
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError, format_count
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import check_compatible
from spoofkit.io.archive import Archive, ArchiveReference, Span
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import read_model, read_model_header
from spoofkit.io.provenance import Provenance
from spoofkit.io.trials import check_two_classes, read_labels
from spoofkit.labels import POSITIVE
from spoofkit.models.base import ModelMetadata, restore_model
from spoofkit.models.gmm import GmmModel
from spoofkit.models.training_data import list_training_files, read_identities
from spoofkit.models.ubm import UbmModel
from spoofkit.numerics.gmm import Gmm
from spoofkit.numerics.gmm_em import (
    GmmStatistics,
    accumulate_statistics,
    compute_variance_floor,
    initialise_gmm,
    update_gmm,
)
from spoofkit.runtime.archive_batches import read_row_blocks, sample_spans, split_frame_batches
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.runtime.resume_cache import ResumeCache, run_resumable_iterations
from spoofkit.runtime.worker_pool import WorkerPool
from spoofkit.seeding import create_rng

log = logging.getLogger(__name__)

# The names of the GMMs. Each is also a prefix of stored arrays and selects a random stream.
_UBM = "ubm"
_POSITIVE = "positive"
_NEGATIVE = "negative"

_KMEANS_SAMPLE_FRAMES = 65536
_MIN_KMEANS_FRAMES_PER_COMPONENT = 32
_FLOOR_SAMPLE_FRAMES = 4096  # with --init, the sample only sets the variance floor


@dataclass(frozen=True)
class GmmOptions:
    """The options of `train-gmm`.

    Attributes
    ----------
    component_count : int
        Gaussians per GMM.
    iteration_count : int
        EM iterations.
    variance_floor : float
        The minimum variance, as a fraction of the initial mean variance within components.
    seed : int
        Seed of the initialisation.
    key_path : str, optional
        The labels. Without them, a UBM is trained on all utterances.
    init_path : str, optional
        A model to start from. Of a system file, the first subsystem is taken.
    is_one_class : bool
        Train one GMM, on the bona fide utterances only.
    """

    component_count: int = 512
    iteration_count: int = 10
    variance_floor: float = 1e-6
    seed: int = 0
    key_path: str | None = None
    init_path: str | None = None
    is_one_class: bool = False


class _EmState(NamedTuple):
    gmm: Gmm
    variance_floor: FloatArray
    log_likelihoods: list[float]  # per frame, for each finished iteration


@dataclass
class _Batch[T]:
    """Rows of the archive, and what the worker needs beside them."""

    spans: Sequence[Span]
    payload: T

    def __len__(self) -> int:
        return len(self.spans)


def train_gmm(archive_path: StrPath, output_path: StrPath, options: GmmOptions, workers: WorkerPool) -> None:
    """Train on the frames in `archive_path`, spreading the E step over `workers`, and write `output_path`.

    An interrupted run resumes after its last finished iteration.
    """
    output_type = create_model_output_type(GmmModel.kind, UbmModel.kind)
    with Archive(archive_path) as archive:
        input_paths = [*list_training_files(archive), options.key_path, options.init_path]
        with open_output(output_path, output_type, input_paths) as output:
            _train_model(archive, options, workers, output.resume_cache).save(output.path)


def _train_model(
    archive: Archive, options: GmmOptions, workers: WorkerPool, resume_cache: ResumeCache
) -> GmmModel | UbmModel:
    ids_by_gmm, provenance = _select_utterances(archive, options)
    initial_gmms: dict[str, Gmm] = {}
    if options.init_path:
        initial_gmms, initial_provenance = _read_initial_gmms(options.init_path, archive, list(ids_by_gmm))
        provenance = Provenance.combine([provenance, initial_provenance])
        options = replace(options, component_count=len(next(iter(initial_gmms.values())).weights))
    frame_counts = {name: _count_frames(archive, name, ids, options) for name, ids in ids_by_gmm.items()}
    states = _run_em(archive, ids_by_gmm, initial_gmms, options, workers, resume_cache)

    training: dict[str, object] = {
        "components": options.component_count,
        "iters": options.iteration_count,
        "variance_floor": options.variance_floor,
        "seed": options.seed,
    }
    for name, state in states.items():
        training[name] = {
            "utterances": len(ids_by_gmm[name]),
            "frames": frame_counts[name],
            "log_likelihoods": state.log_likelihoods,
        }
    metadata = ModelMetadata(parse_archive_spec(archive), training, provenance)
    if _UBM in states:
        return UbmModel(metadata, states[_UBM].gmm)
    return GmmModel(metadata, states[_POSITIVE].gmm, states[_NEGATIVE].gmm)


def _select_utterances(archive: Archive, options: GmmOptions) -> tuple[dict[str, list[str]], Provenance]:
    """Return the sorted ids that train each GMM, and their provenance."""
    utterance_ids = sorted(archive)
    labels = read_labels(archive.path, utterance_ids, options.key_path) if options.key_path else None
    identities = read_identities(archive, utterance_ids, labels)
    if labels is None:
        return {_UBM: utterance_ids}, Provenance.from_identities(identities)
    is_positive = check_two_classes(labels) == POSITIVE
    positive_ids = [utterance_ids[row] for row in np.flatnonzero(is_positive)]
    if options.is_one_class:
        return {_UBM: positive_ids}, Provenance.from_identities(identities[is_positive])
    negative_ids = [utterance_ids[row] for row in np.flatnonzero(~is_positive)]
    return {_POSITIVE: positive_ids, _NEGATIVE: negative_ids}, Provenance.from_identities(identities)


def _count_frames(archive: Archive, name: str, utterance_ids: Sequence[str], options: GmmOptions) -> int:
    frame_count = sum(stop - start for start, stop in map(archive.spans.__getitem__, utterance_ids))
    if frame_count < options.component_count:
        raise DataError(
            f"{archive.path}: the {name} GMM has {format_count(frame_count, 'frame')} for {options.component_count} "
            "components; lower --components or add data"
        )
    return frame_count


def _read_initial_gmms(path: StrPath, archive: Archive, names: Sequence[str]) -> tuple[dict[str, Gmm], Provenance]:
    """A UBM may start either class, but two classes cannot start a UBM."""
    part = "subsystem1" if read_model_header(path)[0] == "system" else ""
    kinds = [UbmModel.kind] if _UBM in names else [UbmModel.kind, GmmModel.kind]
    model = restore_model(read_model(path, *kinds, part=part), path)
    check_compatible(model.input_spec, parse_archive_spec(archive), path, archive.path)
    if isinstance(model, GmmModel):
        return {_POSITIVE: model.positive, _NEGATIVE: model.negative}, model.metadata.provenance
    assert isinstance(model, UbmModel)
    return dict.fromkeys(names, model.gmm), model.metadata.provenance


def _run_em(
    archive: Archive,
    ids_by_gmm: Mapping[str, Sequence[str]],
    initial_gmms: Mapping[str, Gmm],
    options: GmmOptions,
    workers: WorkerPool,
    resume_cache: ResumeCache,
) -> dict[str, _EmState]:
    """All GMMs advance together, so that the workers synchronise once per iteration."""
    span_batches = {name: split_frame_batches(archive, ids) for name, ids in ids_by_gmm.items()}

    def initialise_states() -> dict[str, _EmState]:
        kmeans_frame_count = max(_KMEANS_SAMPLE_FRAMES, _MIN_KMEANS_FRAMES_PER_COMPONENT * options.component_count)
        frame_count = _FLOOR_SAMPLE_FRAMES if initial_gmms else kmeans_frame_count
        batches = []
        for name, utterance_ids in ids_by_gmm.items():
            rng = create_rng(options.seed, "gmm", name)
            spans = sample_spans(archive, utterance_ids, frame_count, rng)
            batches.append(_Batch(spans, (initial_gmms.get(name), rng)))
        states = workers.map(partial(_initialise_state, archive.reference, options), batches, "initialising")
        return dict(zip(ids_by_gmm, states, strict=True))

    def run_iteration(states: dict[str, _EmState], number: int) -> dict[str, _EmState]:
        label = f"iteration {number}/{options.iteration_count}"
        batches = [_Batch(spans, state.gmm) for name, state in states.items() for spans in span_batches[name]]
        results = workers.map(partial(_accumulate_batch, archive.reference), batches, label)
        new_states = {}
        for name, state in states.items():
            statistics = reduce(operator.add, islice(results, len(span_batches[name])))
            gmm, replaced_count = update_gmm(state.gmm, statistics, state.variance_floor)
            log_likelihood = statistics.log_likelihood / statistics.frame_count
            new_states[name] = _EmState(gmm, state.variance_floor, [*state.log_likelihoods, log_likelihood])
            note = f"; replaced {format_count(replaced_count, 'empty component')}" if replaced_count else ""
            log.info("%s %s: log-likelihood %.4f per frame%s", name, label, log_likelihood, note)
        return new_states

    inputs = (archive.reference, ids_by_gmm, options, initial_gmms)
    return run_resumable_iterations(resume_cache, inputs, options.iteration_count, initialise_states, run_iteration)


def _initialise_state(
    archive: ArchiveReference, options: GmmOptions, batch: _Batch[tuple[Gmm | None, np.random.Generator]]
) -> _EmState:
    frames = archive.read_rows(batch.spans)
    initial_gmm, rng = batch.payload
    gmm = initial_gmm or initialise_gmm(frames, options.component_count, rng)
    return _EmState(gmm, compute_variance_floor(gmm, options.variance_floor, frames), [])


def _accumulate_batch(archive: ArchiveReference, batch: _Batch[Gmm]) -> GmmStatistics:
    blocks = read_row_blocks(archive, batch.spans)
    return reduce(operator.add, (accumulate_statistics(batch.payload, frames) for frames in blocks))
