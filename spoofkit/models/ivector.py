"""The i-vector extractor as a model kind, and its training on an archive."""

import itertools
import logging
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, Self, override

from spoofkit.arrays import FeatureMatrix
from spoofkit.batching import batch_by_cost
from spoofkit.errors import DataError, format_count
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import check_compatible
from spoofkit.io.archive import Archive, ArchiveReference, Span, split_rows
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import Model, ModelMetadata
from spoofkit.models.loading import load_model_of_class
from spoofkit.models.ubm import UbmModel
from spoofkit.numerics import ivector
from spoofkit.numerics.gmm import Gmm
from spoofkit.numerics.ivector import IvectorExtractor, IvectorStatistics
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.runtime.resume_cache import ResumeCache, run_resumable_iterations
from spoofkit.runtime.worker_pool import WorkerPool
from spoofkit.seeding import create_rng

log = logging.getLogger(__name__)

# A batch's statistics are as large as the model, so batches are few and large.
_TARGET_BATCH_COUNT = 16
_MIN_BATCH_UTTERANCES = 256
_MAX_BATCH_UTTERANCES = 4096
_ROWS_PER_READ = 32768
_MAX_MODEL_VALUES = 1 << 29


@dataclass(frozen=True, eq=False)
class IvectorModel(Model):
    """A total variability `extractor`. It gives embeddings, and scores through `spoofkit enroll`."""

    kind = "ivector"
    extractor: IvectorExtractor

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        return cls(ModelMetadata.from_stored(stored, path), IvectorExtractor.from_arrays(stored.arrays))

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.extractor.to_arrays())


@dataclass(frozen=True)
class IvectorOptions:
    """The options of `train-ivector`: the i-vectors' `rank`, the EM `iteration_count`, and the initial `seed`."""

    rank: int = 100
    iteration_count: int = 10
    seed: int = 0


class _EmState(NamedTuple):
    extractor: IvectorExtractor
    log_likelihood_gains: list[float]  # per frame over the UBM, for each finished iteration


def train_ivector(
    ubm_path: StrPath, archive_path: StrPath, output_path: StrPath, options: IvectorOptions, workers: WorkerPool
) -> None:
    """Train an extractor over the UBM in `ubm_path` on the frames in `archive_path`, and write `output_path`.

    The E step is spread over `workers`. An interrupted run resumes after its last finished iteration.
    """
    ubm = load_model_of_class(ubm_path, UbmModel)
    component_count, dimension = ubm.gmm.means.shape
    if component_count * options.rank * max(options.rank // 2, dimension) > _MAX_MODEL_VALUES:
        raise DataError(f"{ubm_path}: {component_count} components at this rank exceed 2 GiB; lower --rank")
    output_type = create_model_output_type(IvectorModel.kind)
    with open_output(output_path, output_type, [ubm_path, archive_path]) as output, Archive(archive_path) as archive:
        spec = parse_archive_spec(archive)
        check_compatible(ubm.input_spec, spec, ubm_path, archive_path)
        if options.rank > min(len(archive), ubm.gmm.means.size):
            raise DataError(
                f"{archive_path}: {format_count(len(archive), 'utterance')} and {ubm.gmm.means.size:,} UBM means "
                f"cannot support --rank={options.rank}; lower it"
            )
        state = _run_em(archive, ubm.gmm, options, workers, output.resume_cache)
        training = {
            "rank": options.rank,
            "iters": options.iteration_count,
            "seed": options.seed,
            "utterances": len(archive),
            "log_likelihood_gains": state.log_likelihood_gains,
        }
        archive_provenance = Provenance.from_identities(archive.read_identities(list(archive)))
        provenance = Provenance.combine([ubm.metadata.provenance, archive_provenance])
        IvectorModel(ModelMetadata(spec, training, provenance), state.extractor).save(output.path)


def _run_em(
    archive: Archive, ubm: Gmm, options: IvectorOptions, workers: WorkerPool, resume_cache: ResumeCache
) -> _EmState:
    spans = [archive.spans[utterance_id] for utterance_id in sorted(archive)]
    batch_size = min(max(len(spans) // _TARGET_BATCH_COUNT, _MIN_BATCH_UTTERANCES), _MAX_BATCH_UTTERANCES)
    batches = list(itertools.batched(spans, batch_size, strict=False))

    def initialise_state() -> _EmState:
        return _EmState(ivector.initialise_extractor(ubm, options.rank, create_rng(options.seed, "ivector")), [])

    def run_iteration(state: _EmState, number: int) -> _EmState:
        label = f"iteration {number}/{options.iteration_count}"
        results = workers.map(partial(_accumulate_batch, state.extractor, archive.reference), batches, label)
        statistics = reduce(operator.add, results)
        gain = statistics.gain / statistics.frame_count
        log.info("%s: log-likelihood %.4f per frame above the UBM's", label, gain)
        return _EmState(ivector.update_extractor(state.extractor, statistics), [*state.log_likelihood_gains, gain])

    inputs = (archive.reference, ubm, options)
    return run_resumable_iterations(resume_cache, inputs, options.iteration_count, initialise_state, run_iteration)


def _accumulate_batch(
    extractor: IvectorExtractor, archive: ArchiveReference, spans: Sequence[Span]
) -> IvectorStatistics:
    def read_utterances() -> Iterator[FeatureMatrix]:
        for read_spans in batch_by_cost(spans, (stop - start for start, stop in spans), _ROWS_PER_READ):
            yield from split_rows(archive.read_rows(read_spans), read_spans)

    return ivector.accumulate_statistics(extractor, read_utterances())
