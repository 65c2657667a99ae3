"""Scores along time: the timelines of `check`, lists of time ranges, and frame scores."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError
from spoofkit.evaluation.segments import TimedValues
from spoofkit.io.atomic import StrPath
from spoofkit.io.pickled_arrays import read_pickled_arrays
from spoofkit.io.saved_results import read_json
from spoofkit.io.text import read_numbered_lines
from spoofkit.io.timed_lists import read_timed_table

_PICKLE_EXTENSIONS = (".pkl", ".pickle", ".npy")
_NEUTRAL_LLR = 0.0
_BONAFIDE_SCORE_COLUMN = 2  # of PartialSpoof's rows: utterance, spoof score, bona fide score and label


def read_segment_scores(path: StrPath, frame_shift: float | None) -> TimedValues:
    """Read scores along time.

    Parameters
    ----------
    path : path-like
        A `.json` or `.jsonl` file of `check`, a list of `utt start end score` lines, or frame scores.
    frame_shift : float, optional
        The seconds from one frame to the next. It marks a text file as `utt score score ...` lines, and a pickle
        needs it.
    """
    name = os.fspath(path).lower().removesuffix(".gz")
    if name.endswith((".json", ".jsonl")):
        return _read_timelines(path, has_json_lines=name.endswith(".jsonl"))
    is_pickle = name.endswith(_PICKLE_EXTENSIONS)
    if frame_shift is None:
        if is_pickle:
            raise DataError(f"{path}: holds frame scores, which have no times; give --frame-shift")
        remedy = "give --frame-shift for frame scores, and name the output of `check` FILE.json"
        table = read_timed_table(path, "score", remedy)
        utterances = table.text_columns["utt"]
        numbers = table.numeric_columns
        return TimedValues(
            utterances.list_distinct(), utterances.codes, numbers["start"], numbers["end"], numbers["score"]
        )
    frames_by_id = _read_pickled_frames(path) if is_pickle else _read_text_frames(path)
    if not frames_by_id:
        raise DataError(f"{path}: holds no scores")
    for utterance_id, frames in frames_by_id.items():
        if frames.ndim != 1 or not np.isfinite(frames).all():
            raise DataError(
                f"{path}: {utterance_id} does not have one finite score per frame; its shape is {frames.shape}"
            )
    return TimedValues.from_frames(frames_by_id, frame_shift)


def _read_timelines(path: StrPath, has_json_lines: bool) -> TimedValues:
    """Read the findings of `check`.

    Time outside a timeline, such as silence, holds no evidence. A recording that is too short for a timeline has its
    own LLR throughout.
    """
    indices_by_id: dict[str, int] = {}
    default_values: dict[str, float] = {}
    cells = []
    try:
        findings = (json.loads(line) for _, line in read_numbered_lines(path)) if has_json_lines else read_json(path)
        for finding in findings:
            if finding["verdict"] == "unreadable":
                continue
            utterance_id = finding["id"]
            index = indices_by_id.setdefault(utterance_id, len(indices_by_id))
            cells += [(index, cell["start"], cell["end"], cell["log_likelihood_ratio"]) for cell in finding["timeline"]]
            llr = None if finding["timeline"] else finding["log_likelihood_ratio"]
            default_values[utterance_id] = min(llr or _NEUTRAL_LLR, default_values.get(utterance_id, np.inf))
        indices, starts, ends, llrs = np.array(cells, np.float64).reshape(-1, 4).T
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{path}: is not a list of findings with timelines ({error!r}); write it with `check --json`"
        ) from None
    return TimedValues(list(indices_by_id), indices.astype(np.int64), starts, ends, llrs, default_values)


def _read_text_frames(path: StrPath) -> dict[str, FloatArray]:
    """Read a line per utterance, with or without the brackets of a Kaldi vector, or an `utt score` line per frame."""
    scores_by_id: dict[str, list[FloatArray]] = defaultdict(list)
    for line_number, line in read_numbered_lines(path):
        utterance_id, *cells = line.split()
        try:
            scores = np.array(" ".join(cells).strip("[]").split(), np.float64)
        except ValueError as error:
            raise DataError(f"{path}, line {line_number}: {error}; give `utt score score ...` lines") from None
        if utterance_id in scores_by_id and len(scores) != 1:
            raise DataError(
                f"{path}, line {line_number}: {utterance_id} repeats with {len(scores)} numbers; give one line per "
                "utterance or one score per line, or omit --frame-shift for `utt start end score` lines"
            )
        scores_by_id[utterance_id].append(scores)
    return {utterance_id: np.concatenate(parts) for utterance_id, parts in scores_by_id.items()}


def _read_pickled_frames(path: StrPath) -> dict[str, FloatArray]:
    """Read a dict of frame scores by utterance, or PartialSpoof's list with a table per utterance."""
    content: Any = read_pickled_arrays(path)
    try:
        if not isinstance(content, Mapping):
            content = {table[0, 0]: table[:, _BONAFIDE_SCORE_COLUMN] for table in content}
        return {str(utterance_id): np.asarray(frames, np.float64) for utterance_id, frames in content.items()}
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(
            f"{path}: is not a dict of frame scores by utterance ({error}); save the scores as text"
        ) from None
