"""Lists that assign utterances to speakers: utt2spk, spk2utt, or a table whose header names both columns."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.mappings import collect_mapping, read_mapping_rows, resolve_list_path
from spoofkit.io.provenance import PSEUDO_SPEAKER_COLUMN
from spoofkit.io.schemas import SPK2UTT_SCHEMA, UTT2SPK_SCHEMA
from spoofkit.io.tokeniser import WHITESPACE, split_line

_ID_SEPARATOR = re.compile("[,;]")


def read_speakers(path: StrPath) -> dict[str, str]:
    """Return the speaker of each utterance id, from a utt2spk or from the data directory `path`."""
    path = resolve_list_path(path, "utt2spk")
    table = read_mapping_rows(path, UTT2SPK_SCHEMA)
    rows = list(table.rows)
    if table.has_header:  # A metadata table may have several identical rows for one utterance.
        rows = list({tuple(cells): (number, separator, cells) for number, separator, cells in rows}.values())
    elif rows and all(_has_extra_columns(cells, separator) for _, separator, cells in rows):
        raise DataError(f"{path}: has more than two columns; add a header that names `utt` and `speaker`")
    return collect_mapping(path, rows)


def read_pseudo_speakers(path: StrPath) -> dict[str, str]:
    """Return the utt2pseudospk beside the utt2spk `path`, or in the data directory `path`; empty if there is none."""
    list_path = Path(resolve_list_path(path, "utt2spk")).with_name(f"utt2{PSEUDO_SPEAKER_COLUMN}")
    return read_speakers(list_path) if list_path.is_file() else {}


def read_speaker_utterances(path: StrPath, known_ids: Container[str]) -> dict[str, list[str]]:
    """Return the utterance ids of each speaker, from a spk2utt, an enrolment list or the data directory `path`.

    Spaces, commas and semicolons separate the ids within a cell, unless the cell is one of `known_ids`.
    """
    if os.path.isdir(path) and not os.path.exists(resolve_list_path(path, "spk2utt")):
        return group_pairs((speaker, utterance_id) for utterance_id, speaker in read_speakers(path).items())
    path = resolve_list_path(path, "spk2utt")
    table = read_mapping_rows(path, SPK2UTT_SCHEMA)
    rows = list(table.rows)
    # Under a header, a speaker may have a row per utterance. Each row must still have both cells.
    for checked_rows in ([row] for row in rows) if table.has_header else [rows]:
        collect_mapping(path, checked_rows)
    return group_pairs(
        (speaker, utterance_id)
        for _, _, (speaker, *cells) in rows
        for utterance_id in _split_utterance_ids(cells, known_ids)
    )


def group_pairs(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Return the members of each group, in order, from `pairs` of a group name and a member."""
    groups = defaultdict(list)
    for group_name, member in pairs:
        groups[group_name].append(member)
    return groups


def _has_extra_columns(cells: Sequence[str], separator: str) -> bool:
    return len(cells) > 2 or (separator == WHITESPACE and WHITESPACE in cells[-1])


def _split_utterance_ids(cells: Sequence[str], known_ids: Container[str]) -> Iterable[str]:
    for cell in cells:
        if cell in known_ids:
            yield cell
            continue
        for word in split_line(cell, WHITESPACE):
            yield from [word] if word in known_ids else filter(None, _ID_SEPARATOR.split(word))
