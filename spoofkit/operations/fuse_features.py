"""Fusing feature archives frame by frame."""

import operator
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial, reduce

from spoofkit.errors import DataError, format_count, format_truncated_list, prefix_errors
from spoofkit.extraction.feature_extractor import fuse_streams
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import FusionSpec, check_compatible, parse_feature_spec
from spoofkit.extraction.frozen_options import freeze_options
from spoofkit.features.base import Features
from spoofkit.io.archive import Archive, ArchiveReference, ArchiveSummary, Span, create_archive
from spoofkit.io.archive_notes import ArchiveNotes
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel, read_model, write_model
from spoofkit.models.training_data import list_training_files
from spoofkit.numerics.feature_fusion import ColumnStatistics, fit_adaptive_fusion
from spoofkit.runtime.archive_batches import read_row_blocks, split_frame_batches
from spoofkit.runtime.outputs import FUSED_ARCHIVE, create_model_output_type, open_output
from spoofkit.runtime.worker_pool import WorkerPool

_KIND = "feature-fusion"


def fuse_archives(
    input_paths: Sequence[StrPath],
    output_path: StrPath,
    workers: WorkerPool,
    method: str | None = None,
    load_path: StrPath | None = None,
    save_path: StrPath | None = None,
) -> ArchiveSummary:
    """Fuse the archives `input_paths`, which hold the same utterances, and write the archive `output_path`.

    The fusion is read from `load_path`, or else `method` is fitted on the inputs, using `workers`, and stored in
    `save_path` if that is given.
    """
    with ExitStack() as stack:
        archives = [stack.enter_context(Archive(path)) for path in input_paths]
        file_paths = [load_path, *(path for archive in archives for path in list_training_files(archive))]
        stack.enter_context(open_output(output_path, FUSED_ARCHIVE, file_paths))
        if save_path:
            stack.enter_context(open_output(save_path, create_model_output_type(_KIND), file_paths))
        _check_alignment(archives)
        spec = _read_fusion(load_path, archives) if load_path else _fit_fusion(method or "", archives, workers)
        fusion = spec.create_fusion()
        utterance_ids = sorted(archives[0])
        streams = zip(*(archive.iterate_matrices(utterance_ids) for archive in archives), strict=True)
        identities = archives[0].read_identities(utterance_ids)
        with create_archive(output_path, spec.to_dict()) as writer:
            writer.notes = reduce(operator.or_, (ArchiveNotes.from_dict(archive.description) for archive in archives))
            for utterance_id, items, identity in zip(utterance_ids, streams, identities, strict=True):
                with prefix_errors(utterance_id):
                    features = fuse_streams(fusion, [Features(matrix, frames) for _, matrix, frames in items])
                writer.add_matrix(utterance_id, features.data, features.frames, identity.tolist())
            if save_path:
                write_model(save_path, StoredModel(_KIND, {"input": spec.to_dict()}, {}))
    return writer.create_summary()


def _check_alignment(archives: Sequence[Archive]) -> None:
    all_ids = {utterance_id for archive in archives for utterance_id in archive}
    for archive in archives:
        missing_ids = sorted(all_ids.difference(archive))
        if missing_ids:
            raise DataError(
                f"{archive.path}: lacks {format_count(len(missing_ids), 'utterance')} of the other inputs: "
                f"{format_truncated_list(missing_ids)}; extract all inputs from the same list"
            )
    shifts = sorted({shift for archive in archives for shift in parse_archive_spec(archive).list_frame_shifts()})
    if len(shifts) > 1:
        raise DataError(
            f"{format_truncated_list([archive.path for archive in archives])}: have frame shifts of "
            f"{' and '.join(f'{shift:g}' for shift in shifts)} ms; extract them with one --frame-shift"
        )


def _read_fusion(path: StrPath, archives: Sequence[Archive]) -> FusionSpec:
    description = read_model(path, _KIND).description
    with prefix_errors(path):
        spec = parse_feature_spec(description["input"])
    assert isinstance(spec, FusionSpec)
    if len(spec.inputs) != len(archives):
        raise DataError(f"{path}: is for {spec.title}, so it needs {len(spec.inputs)} inputs, not {len(archives)}")
    actual_specs = list(map(parse_archive_spec, archives))
    expected_titles = [input_spec.title for input_spec in spec.inputs]
    actual_titles = [input_spec.title for input_spec in actual_specs]
    if actual_titles != expected_titles and sorted(actual_titles) == sorted(expected_titles):
        raise DataError(f"{path}: is for {spec.title}; give the inputs in that order")
    for expected_spec, actual_spec, archive in zip(spec.inputs, actual_specs, archives, strict=True):
        check_compatible(expected_spec, actual_spec, path, archive.path)
    return spec


def _fit_fusion(method: str, archives: Sequence[Archive], workers: WorkerPool) -> FusionSpec:
    input_specs = tuple(map(parse_archive_spec, archives))
    if method != "adaptive":
        return FusionSpec(method, input_specs)
    if len({archive.width for archive in archives}) > 1:
        dimensions = ", ".join(f"{archive.path} has {archive.width}" for archive in archives)
        raise DataError(f"adaptive fusion adds its inputs, so their dimensions must agree: {dimensions}; or use concat")
    parameters = fit_adaptive_fusion([_compute_column_statistics(archive, workers) for archive in archives])
    return FusionSpec(method, input_specs, freeze_options(parameters))


def _compute_column_statistics(archive: Archive, workers: WorkerPool) -> ColumnStatistics:
    batches = split_frame_batches(archive, sorted(archive))
    return reduce(operator.add, workers.map(partial(_accumulate_batch, archive.reference), batches, "range"))


def _accumulate_batch(archive: ArchiveReference, spans: Sequence[Span]) -> ColumnStatistics:
    return reduce(operator.add, map(ColumnStatistics.from_frames, read_row_blocks(archive, spans)))
