"""Merging archives, and converting them to and from Kaldi's tables and .npz files."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import FeatureSpec, FrontendSpec, check_compatible
from spoofkit.io.archive import COMMAND_ATTRIBUTE, Archive, FrameNumbers, create_archive
from spoofkit.io.archive_notes import ArchiveNotes
from spoofkit.io.archive_writer import BUFFER_BYTES
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.container import Container
from spoofkit.io.kaldi_ark import Specifier, create_table, list_table_files, parse_specifier, read_table
from spoofkit.io.kaldi_matrix import MatrixWriter, StoredMatrix
from spoofkit.io.npz import create_npz, read_npz
from spoofkit.io.provenance import UtteranceIdentity
from spoofkit.runtime.outputs import ARCHIVE, KALDI_ARK, KALDI_SCP, NPZ, create_archive_output_type, open_output
from spoofkit.runtime.shard_manifest import sort_shards

_COMMAND_NAME = "copy-feats"


class _Entry(NamedTuple):
    utterance_id: str
    matrix: StoredMatrix
    frames: FrameNumbers | None = None
    identity: Sequence[int] = UtteranceIdentity()


def is_external_format(name: str) -> bool:
    """Return whether the argument `name` denotes a Kaldi table or a .npz file, rather than an archive."""
    return parse_specifier(name, allow_bare_path=True) is not None or name.lower().endswith(".npz")


def copy_features(
    input_names: Sequence[str],
    output_name: str,
    allow_pipes: bool = False,
    pooling: str | None = None,
    as_vectors: bool = False,
) -> int:
    """Copy the utterances of all inputs to one output, and return their count.

    Parameters
    ----------
    input_names : sequence of str
        Archives, or else Kaldi specifiers and .npz files.
    output_name : str
        An archive, a Kaldi specifier or a .npz file.
    allow_pipes : bool
        Run the commands in Kaldi specifiers and scp files.
    pooling : str, optional
        A value of the front-ends' `pool` option, to reduce each utterance to one row.
    as_vectors : bool
        Write Kaldi vectors instead of one-row matrices.
    """
    specifier = _parse_output_specifier(output_name, as_vectors)
    is_export = is_external_format(output_name)
    archive_paths = [name for name in input_names if not is_external_format(name)]
    if 0 < len(archive_paths) < len(input_names):
        raise DataError("archives describe their front-end and imported features do not, so they cannot be merged")
    if len(input_names) > 1 or not (is_export or pooling):  # a single shard may be exported or pooled
        sort_shards(archive_paths)
    input_paths = [path for name in input_names for path in _list_input_files(name)]

    with ExitStack() as stack:
        archives = [stack.enter_context(Archive(path)) for path in archive_paths]
        entries = _merge_entries(archives) if archives else _import_entries(input_names, allow_pipes)
        spec = parse_archive_spec(archives[0]) if archives else None
        if pooling:
            spec, entries = _pool_entries(spec, entries, pooling, input_names[0])

        if not is_export:
            is_earlier_copy = partial(_is_copy_of, archives, spec)
            copy_type = create_archive_output_type("an archive that `copy-feats` wrote", is_earlier_copy)
            stack.enter_context(open_output(output_name, copy_type if archives else ARCHIVE, input_paths))
            return _write_archive(output_name, entries, spec, archives, _COMMAND_NAME)

        if specifier:
            for path, output_type in ((specifier.ark, KALDI_ARK), (specifier.scp, KALDI_SCP)):
                if path:
                    stack.enter_context(open_output(path, output_type, input_paths))
        else:
            stack.enter_context(open_output(output_name, NPZ, input_paths))
        existing_id = None if archives else _read_first_id(output_name)
        output = create_table(specifier, as_vectors) if specifier else create_npz(output_name)
        return _export_entries(entries, output, output_name, existing_id)


def merge_archives(input_paths: Sequence[str], output_path: str) -> None:
    """Write the union of the archives `input_paths` to `output_path`, which the caller has checked."""
    with ExitStack() as stack:
        archives = [stack.enter_context(Archive(path)) for path in input_paths]
        _write_archive(output_path, _merge_entries(archives), parse_archive_spec(archives[0]), archives, None)


def _parse_output_specifier(output_name: str, as_vectors: bool) -> Specifier | None:
    specifier = parse_specifier(output_name, allow_bare_path=True)
    if as_vectors and not specifier:
        raise DataError(f"{output_name}: --vectors is for Kaldi's tables; write ark:FILE, or drop it")
    if not specifier or specifier.ark:
        return specifier
    if specifier.scp == STANDARD_STREAM:
        raise DataError("scp:- has no ark to point into; write ark,scp:FILE.ark,-")
    return specifier._replace(ark=f"{specifier.scp}.ark")


def _list_input_files(name: str) -> set[str]:
    specifier = parse_specifier(name, allow_bare_path=True)
    return list_table_files(specifier) if specifier else {name}


def _is_copy_of(archives: Sequence[Archive], spec: FeatureSpec | None, container: Container) -> bool:
    """Return whether the existing output `container` is an earlier copy, rather than one more archive to merge."""
    if container.read_attribute(COMMAND_ATTRIBUTE) == _COMMAND_NAME:
        return True
    with Archive(container.path) as existing:
        is_reproducible = all(any(utterance_id in archive for archive in archives) for utterance_id in existing)
        return is_reproducible and parse_archive_spec(existing) == spec


def _read_first_id(name: str) -> str | None:
    """Return the first utterance id of the table or .npz file `name`, or None if it has none that can be read."""
    if not all(map(os.path.isfile, _list_named_files(name))):
        return None
    try:
        return next((entry.utterance_id for entry in _import_entries([name], allow_pipes=False)), None)
    except DataError:
        return None


def _list_named_files(name: str) -> Iterable[str]:
    specifier = parse_specifier(name, allow_bare_path=True)
    return filter(None, (specifier.ark, specifier.scp)) if specifier else [name]


def _merge_entries(archives: Sequence[Archive]) -> Iterator[_Entry]:
    """Return the entries of `archives` in order of id, after checking that they can share an archive."""
    first_spec = parse_archive_spec(archives[0])
    archive_by_id: dict[str, Archive] = {}
    for archive in archives:
        check_compatible(first_spec, parse_archive_spec(archive), archives[0].path, archive.path)
        for utterance_id in archive:
            first_archive = archive_by_id.setdefault(utterance_id, archive)
            if first_archive is not archive:
                raise DataError(
                    f"{archive.path}: repeats the id {utterance_id} of {first_archive.path}; give each input once"
                )
    buffer_bytes = max(1, BUFFER_BYTES // len(archives))  # each input holds one buffer in memory
    sorted_entries = [_read_sorted_entries(archive, buffer_bytes) for archive in archives]
    return heapq.merge(*sorted_entries, key=lambda entry: entry.utterance_id)


def _read_sorted_entries(archive: Archive, buffer_bytes: int) -> Iterator[_Entry]:
    utterance_ids = sorted(archive)
    items = archive.iterate_matrices(utterance_ids, buffer_bytes)
    for item, identity in zip(items, archive.read_identities(utterance_ids), strict=True):
        yield _Entry(*item, identity.tolist())


def _import_entries(input_names: Sequence[str], allow_pipes: bool) -> Iterator[_Entry]:
    for name in input_names:
        specifier = parse_specifier(name, allow_bare_path=True)
        for utterance_id, matrix in read_table(specifier, allow_pipes) if specifier else read_npz(name):
            yield _Entry(utterance_id, matrix)


def _pool_entries(
    spec: FeatureSpec | None, entries: Iterator[_Entry], pooling: str, input_name: str
) -> tuple[FeatureSpec, Iterator[_Entry]]:
    if not isinstance(spec, FrontendSpec) or spec.frontend.pool != "none":
        raise DataError(f"{input_name}: --pool needs frames as extract-feats wrote them; pool before fusing")
    pooled_spec = spec.replace_options(pool=pooling)
    pool_frames: Callable[..., StoredMatrix] = pooled_spec.frontend.pool_frames
    return pooled_spec, (entry._replace(matrix=pool_frames(entry.matrix), frames=None) for entry in entries)


def _write_archive(
    path: str,
    entries: Iterable[_Entry],
    spec: FeatureSpec | None,
    source_archives: Sequence[Archive],
    command_name: str | None,
) -> int:
    with create_archive(path, spec.to_dict() if spec else None, command_name=command_name) as writer:
        for archive in source_archives:
            writer.notes += ArchiveNotes.from_dict(archive.description)
        for entry in entries:
            writer.add_matrix(*entry)
    return len(writer)


def _export_entries(
    entries: Iterable[_Entry], output: AbstractContextManager[MatrixWriter], output_name: str, existing_id: str | None
) -> int:
    """Write `entries` to `output`. It is abandoned if `existing_id`, of the file that it replaces, would be lost."""
    written_ids: set[str] = set()
    with output as write_matrix:
        for entry in entries:
            if entry.utterance_id in written_ids:
                raise DataError(f"the id {entry.utterance_id} appears twice in the inputs; keep one")
            written_ids.add(entry.utterance_id)
            write_matrix(entry.utterance_id, entry.matrix)
        if not written_ids:
            raise DataError("the inputs hold no utterance, so there is nothing to write")
        if existing_id is not None and existing_id not in written_ids:
            raise DataError(
                f"{output_name}: exists and holds {existing_id}, which no input has, so it may be an input; "
                "delete it, or add the output's name at the end"
            )
    return len(written_ids)
