"""Evaluating scores along time against the labels of partly spoofed utterances."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.errors import DataError, prefix_errors
from spoofkit.evaluation.metrics import CHANCE_EER
from spoofkit.evaluation.segments import SegmentResult, TimedValues, measure_segments
from spoofkit.io.atomic import StrPath
from spoofkit.io.columns import Column
from spoofkit.io.segment_labels import read_segment_labels
from spoofkit.io.segment_scores import read_segment_scores
from spoofkit.io.trials import Trials, match_rows
from spoofkit.operations.evaluate_scores import derive_system_names

log = logging.getLogger(__name__)

# Frames may omit or pad the end of an utterance. A shift that is wrong by a factor of 2 exceeds this ratio.
_MAX_DURATION_RATIO = 1.5


class SystemSegments(NamedTuple):
    """The `result` of the system `system_name` at one resolution."""

    system_name: str
    result: SegmentResult

    def to_dict(self) -> dict[str, object]:
        """Return one object of `eval-segments --json`."""
        return {"system": self.system_name, **self.result.to_dict()}


def evaluate_segments(
    key_path: StrPath,
    scores_paths: Sequence[StrPath],
    resolutions: Sequence[float],
    frame_shift: float | None = None,
    splits_ties: bool = False,
) -> list[SystemSegments]:
    """Return the segment-level EER of each score file at each resolution.

    Parameters
    ----------
    key_path : path-like
        The labels; see `read_segment_labels`.
    scores_paths : sequence of path-like
        The scores; see `read_segment_scores`. Each file must have every utterance of the key.
    resolutions : sequence of float
        The segment lengths in seconds.
    frame_shift : float, optional
        The seconds from one frame score to the next.
    splits_ties : bool
        Order equal scores as the PartialSpoof scorer does.
    """
    labels = read_segment_labels(key_path)
    results = []
    for scores_path, system_name in zip(scores_paths, derive_system_names(scores_paths), strict=True):
        scores = read_segment_scores(scores_path, frame_shift)
        if not scores.utterance_ids:
            raise DataError(f"{scores_path}: holds no scores")
        score_indices = match_rows(_list_utterances(labels, key_path), _list_utterances(scores, scores_path))
        with prefix_errors(scores_path):
            if not scores.default_values:
                _check_time_scale(labels, scores, score_indices)
            system_results = [
                measure_segments(labels, scores, score_indices, length, splits_ties) for length in resolutions
            ]
        if min(result.eer for result in system_results) > CHANCE_EER:
            log.warning("%s: the EER is worse than chance; higher scores must mean bonafide", scores_path)
        results += [SystemSegments(system_name, result) for result in system_results]
    return results


def _list_utterances(ranges: TimedValues, path: StrPath) -> Trials:
    row_numbers = np.arange(1, len(ranges.utterance_ids) + 1)
    return Trials(path, {"utt": Column.from_text(ranges.utterance_ids)}, row_numbers, False)


def _check_time_scale(labels: TimedValues, scores: TimedValues, score_indices: IndexArray) -> None:
    labelled_seconds = labels.compute_durations().sum()
    scored_seconds = scores.compute_durations()[score_indices].sum()
    if not labelled_seconds / _MAX_DURATION_RATIO <= scored_seconds <= labelled_seconds * _MAX_DURATION_RATIO:
        raise DataError(
            f"the scores span {scored_seconds:,.1f} s and the labels {labelled_seconds:,.1f} s; "
            "check --frame-shift, that times are in seconds, and that both files cover whole utterances"
        )
