"""Joining lists of trials by id."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.errors import DataError, format_count
from spoofkit.io.columns import NO_MATCH
from spoofkit.io.file_types import has_audio_extension, strip_audio_extension
from spoofkit.io.trial_table import Trials, check_unique_ids, combine_codes

log = logging.getLogger(__name__)

_MAX_LOOKUP_ENTRIES_PER_ROW = 4  # Beyond this, a direct lookup table takes more memory than a binary search.


def match_rows(
    target: Trials, source: Trials, noun: str = "score", allow_extra_rows: bool = False, allow_missing: bool = False
) -> IndexArray:
    """Return the index of the row of `source` that has the id of each row of `target`, shape (len(target),).

    A source row for an utterance serves all trials of that utterance. Ids without an exact match are compared without
    their audio extensions, and as a path with a trailing part of that path.

    Parameters
    ----------
    target, source
        The lists to join.
    noun
        What a row of `source` is called in messages.
    allow_extra_rows
        Whether to omit the warning that counts the unused rows of `source`.
    allow_missing
        Whether a row without a match gives `NO_MATCH` instead of an error. Some row must still match.
    """
    for trials in (target, source):
        if not trials.id_names:
            raise DataError(f"{trials.path}: has no ids, so it cannot be joined to another list; use it on its own")
    id_names = target.id_names if source.paired else source.id_names
    if id_names != source.id_names:
        remedy = f"but {target.path} names utterances, not trials; give the trial list as the key"
        check_unique_ids(source, id_names, remedy)
    source_columns = [source.columns[name] for name in id_names]
    source_codes = combine_codes([column.codes for column in source_columns], source_columns)
    target_codes = combine_codes([_translate_codes(target, source, name) for name in id_names], source_columns)
    if np.array_equal(source_codes, target_codes):
        return np.arange(len(target))
    rows = _search_codes(source_codes, target_codes)
    missing_rows = np.flatnonzero(source_codes[rows] != target_codes)
    is_disjoint = len(missing_rows) == len(target)
    if len(missing_rows) and (is_disjoint or not allow_missing):
        example = f"; its ids look like {source.format_id(0)}" if is_disjoint else ""
        raise DataError(
            f"{source.path}: has no {noun} for {len(missing_rows):,} of the {len(target):,} in {target.path}: "
            f"{target.format_ids(missing_rows)}{example}"
        )
    rows[missing_rows] = NO_MATCH
    if not allow_extra_rows:
        is_used = np.zeros(len(source), bool)
        is_used[rows[rows != NO_MATCH] if len(missing_rows) else rows] = True
        extra_count = len(source) - int(np.count_nonzero(is_used))
        if extra_count:
            log.warning("%s: left out %s beyond %s", source.path, format_count(extra_count, noun), target.path)
    return rows


def join_scores(key: Trials, scores: Trials, allow_extra_rows: bool = False, allow_missing: bool = False) -> Trials:
    """Return the rows of `key` with their `scores`, and with the columns that only the score file has.

    With `allow_missing`, the rows without a score are dropped. `allow_extra_rows` is as in `match_rows`.
    """
    rows = match_rows(key, scores, "score", allow_extra_rows, allow_missing)
    if allow_missing and rows.min() == NO_MATCH:
        key = key.select_rows(np.flatnonzero(rows != NO_MATCH))
        rows = rows[rows != NO_MATCH]
    extra_columns = {
        name: column.select_rows(rows) for name, column in scores.columns.items() if name not in key.columns
    }
    joined_scores = {name: values[rows] for name, values in scores.scores.items()}
    return replace(key, columns=extra_columns | key.columns, scores=joined_scores)


def _search_codes(source_codes: IndexArray, target_codes: IndexArray) -> IndexArray:
    """Return the index in `source_codes` of each of `target_codes`, or an arbitrary valid index if it is absent."""
    table_size = int(source_codes.max()) + 1
    if table_size <= _MAX_LOOKUP_ENTRIES_PER_ROW * len(source_codes):
        row_by_code = np.zeros(table_size, np.int32)
        row_by_code[source_codes] = np.arange(len(source_codes), dtype=np.int32)
        return row_by_code.take(target_codes, mode="clip")
    source_order = np.argsort(source_codes)
    target_order = np.argsort(target_codes)  # A binary search for sorted values stays in the CPU cache.
    positions = np.searchsorted(source_codes[source_order], target_codes[target_order])
    rows = np.empty(len(target_codes), np.int64)
    rows[target_order] = source_order.take(positions, mode="clip")
    return rows


def _translate_codes(target: Trials, source: Trials, name: str) -> IndexArray:
    """Return, for each row of `target`, the code of its value in the column `name` of `source`, or `NO_MATCH`."""
    target_column = target.columns[name]
    source_column = source.columns[name]
    if np.array_equal(target_column.names, source_column.names):
        return target_column.codes
    translation = source_column.find_codes(target_column.names)
    unmatched_codes = np.flatnonzero(translation == NO_MATCH)
    if len(unmatched_codes):
        is_unused = np.ones(len(source_column.names), bool)
        is_unused[translation[translation != NO_MATCH]] = False
        code_by_source_id = {source_column.names[code].decode(): code for code in np.flatnonzero(is_unused)}
        target_ids = [name.decode() for name in target_column.names[unmatched_codes].tolist()]
        has_exact_matches = len(unmatched_codes) < len(translation)
        matches = _match_paths(target_ids, list(code_by_source_id), has_exact_matches)
        _check_one_to_one(matches, target, source)
        translation[unmatched_codes] = [
            code_by_source_id[matches[target_id][0]] if target_id in matches else NO_MATCH for target_id in target_ids
        ]
    return translation[target_column.codes]


def _match_paths(target_ids: Sequence[str], source_ids: Sequence[str], has_exact_matches: bool) -> dict[str, list[str]]:
    """Return the source ids that denote the same file as each target id that has any.

    Where the lists have exact matches, they follow one convention, so another directory or extension is another file.
    """
    ids_by_stem = defaultdict(list)
    for source_id in source_ids:
        ids_by_stem[_normalise_path(source_id)].append(source_id)
    stem_by_id = {target_id: _normalise_path(target_id) for target_id in target_ids}
    matches = {target_id: ids_by_stem[stem] for target_id, stem in stem_by_id.items() if stem in ids_by_stem}
    if has_exact_matches:
        return {
            target_id: candidates
            for target_id, candidates in matches.items()
            if not _differ_in_extension(target_id, candidates[0])
        }
    if matches:
        return matches
    ids_by_suffix: defaultdict[str, list[str]] = defaultdict(list)
    for stem, ids in ids_by_stem.items():
        for suffix in _list_path_suffixes(stem):
            ids_by_suffix[suffix] += ids
    for target_id, stem in stem_by_id.items():
        shorter_ids = (ids_by_stem[suffix] for suffix in _list_path_suffixes(stem) if suffix in ids_by_stem)
        candidates = ids_by_suffix.get(stem) or next(shorter_ids, None)
        if candidates:
            matches[target_id] = candidates
    return matches


def _normalise_path(path: str) -> str:
    """Return `path` in Unicode NFC, with forward slashes and without its audio extension."""
    return strip_audio_extension(unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./"))


def _differ_in_extension(first_path: str, second_path: str) -> bool:
    have_extensions = has_audio_extension(first_path) and has_audio_extension(second_path)
    return have_extensions and first_path.rpartition(".")[2].lower() != second_path.rpartition(".")[2].lower()


def _list_path_suffixes(path: str) -> Iterator[str]:
    """Yield `b/c` and then `c` for `a/b/c`."""
    while "/" in path:
        path = path.partition("/")[2]
        yield path


def _check_one_to_one(matches: Mapping[str, Sequence[str]], target: Trials, source: Trials) -> None:
    target_by_source: dict[str, str] = {}
    for target_id, (source_id, *other_source_ids) in matches.items():
        if other_source_ids:
            raise _create_collision_error(source, (source_id, other_source_ids[0]), target, target_id)
        first_target_id = target_by_source.setdefault(source_id, target_id)
        if first_target_id != target_id:
            raise _create_collision_error(target, (first_target_id, target_id), source, source_id)


def _create_collision_error(trials: Trials, ids: Sequence[str], other: Trials, other_id: str) -> DataError:
    return DataError(
        f"{other.path}: the id {other_id} is ambiguous, because two files have that name in {trials.path}: "
        f"{' and '.join(sorted(ids))}; use the same ids in both lists"
    )
