"""Labels along time: which ranges of each utterance are bona fide, and which are spoofed."""

import os
import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.evaluation.segments import BONAFIDE_VALUE, SPOOF_VALUE, TimedValues
from spoofkit.io.atomic import StrPath
from spoofkit.io.mappings import resolve_list_path
from spoofkit.io.pickled_arrays import read_pickled_arrays
from spoofkit.io.timed_lists import read_timed_table
from spoofkit.labels import LABELS, POSITIVE, SPOOF, normalise_label

SEGMENT_LABELS_FILE_NAME = "segment_labels"

_FRAME_LABELS_NAME = re.compile(r".*_seglab_(\d+\.\d*[1-9]\d*)\.npy")
_VALUE_BY_CLASS = {POSITIVE: BONAFIDE_VALUE, SPOOF: SPOOF_VALUE}


def read_segment_labels(path: StrPath) -> TimedValues:
    """Read `utt start end label` lines, RTTM, PartialSpoof's `SET_seglab_SECONDS.npy`, or a data directory's list."""
    path = resolve_list_path(path, SEGMENT_LABELS_FILE_NAME)
    match = _FRAME_LABELS_NAME.fullmatch(os.fspath(path))
    if match:
        return _read_frame_labels(path, float(match[1]))
    table = read_timed_table(path, "label", "give the labels of time ranges, in seconds")
    labels = table.text_columns["label"]
    values = np.array(
        [_VALUE_BY_CLASS.get(LABELS.get(normalise_label(word), -1), np.nan) for word in labels.list_distinct()]
    )
    values = values[labels.codes]
    for row in np.flatnonzero(np.isnan(values))[:1]:
        location = f"{path}, line {table.line_numbers[row]}"
        raise DataError(f"{location}: the label {labels.get_text(row)!r} is unknown; write bonafide or spoof")
    utterances = table.text_columns["utt"]
    times = table.numeric_columns
    return TimedValues(utterances.list_distinct(), utterances.codes, times["start"], times["end"], values)


def format_segment_labels(labels: TimedValues, utterance_ids: Collection[str]) -> str:
    """Return the `utt start end label` lines of `utterance_ids`, all of which `labels` must have."""
    missing_ids = sorted(set(utterance_ids).difference(labels.utterance_ids))
    if missing_ids:
        raise DataError(
            f"has no labels for {format_count(len(missing_ids), 'utterance')}: {format_truncated_list(missing_ids)}; "
            "use the labels of the same version as the protocol"
        )
    selected_ids = set(utterance_ids)
    columns = (labels.utterance_indices, labels.starts.round(6), labels.ends.round(6), labels.values == BONAFIDE_VALUE)
    return "".join(
        f"{labels.utterance_ids[index]} {start} {end} {'bonafide' if is_bonafide else 'spoof'}\n"
        for index, start, end, is_bonafide in zip(*(column.tolist() for column in columns), strict=True)
        if labels.utterance_ids[index] in selected_ids
    )


def _read_frame_labels(path: StrPath, frame_shift: float) -> TimedValues:
    """Return the runs of equal labels in a dict of frame labels, which are 1 or "1" for bona fide and 0 for spoof."""
    frames_by_id = read_pickled_arrays(path)
    if not isinstance(frames_by_id, dict) or not frames_by_id:
        raise DataError(f"{path}: holds no dict of frame labels by utterance; download it again")
    runs = []
    for index, (utterance_id, frames) in enumerate(frames_by_id.items()):
        frames = np.asarray(frames)
        is_bonafide, is_spoof = (frames == (str(flag) if frames.dtype.kind == "U" else flag) for flag in (1, 0))
        if frames.ndim != 1 or not frames.size or not (is_bonafide | is_spoof).all():
            raise DataError(f"{path}: the labels of {utterance_id} are not a sequence of 0 and 1; download it again")
        edges = [0, *(np.flatnonzero(is_spoof[1:] != is_spoof[:-1]) + 1).tolist(), len(frames)]
        runs += [(index, start, stop, is_bonafide[start]) for start, stop in pairwise(edges)]
    indices, starts, stops, flags = np.array(runs, np.int64).T
    values = np.where(flags, BONAFIDE_VALUE, SPOOF_VALUE)
    return TimedValues(list(map(str, frames_by_id)), indices, starts * frame_shift, stops * frame_shift, values)
