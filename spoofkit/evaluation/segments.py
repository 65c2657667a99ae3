"""The segment-level EER of partly spoofed utterances, as PartialSpoof defines it.

Each utterance is cut into consecutive segments of one length. A segment is spoofed if any part of it is, and its score
is the lowest of the scores that overlap it. The EER pools the segments of all utterances.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.metrics import compute_nearest_eer
from spoofkit.evaluation.tasks import COUNTERMEASURE
from spoofkit.labels import POSITIVE, SPOOF

BONAFIDE_VALUE = 1.0
SPOOF_VALUE = 0.0

_OVERLAP_TOLERANCE = 1e-6  # in segments; an overlap below this is the rounding error of a time
_MAX_SEGMENT_COUNT = 1 << 28


@dataclass(frozen=True)
class TimedValues:
    """Scores or labels of time ranges. The arrays have shape (range_count,).

    Attributes
    ----------
    utterance_ids : sequence of str
        The distinct utterances.
    utterance_indices : ndarray of int
        Each range's index in `utterance_ids`.
    starts, ends : ndarray
        Seconds from the start of the utterance.
    values : ndarray
        A score, or `BONAFIDE_VALUE` or `SPOOF_VALUE`.
    default_values : mapping of str to float
        By utterance id, the value of the segments that no range overlaps. Other utterances have none.
    """

    utterance_ids: Sequence[str]
    utterance_indices: IndexArray
    starts: FloatArray
    ends: FloatArray
    values: FloatArray
    default_values: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_frames(cls, frames_by_id: Mapping[str, FloatArray], frame_shift: float) -> Self:
        """Convert each utterance's values, shape (frame_count,), of consecutive frames of `frame_shift` seconds."""
        frame_counts = [len(frames) for frames in frames_by_id.values()]
        frame_indices = np.concatenate([np.arange(frame_count, dtype=np.int32) for frame_count in frame_counts])
        return cls(
            list(frames_by_id),
            np.repeat(np.arange(len(frame_counts), dtype=np.int32), frame_counts),
            frame_indices * frame_shift,
            (frame_indices + 1) * frame_shift,
            np.concatenate(list(frames_by_id.values())),
        )

    def compute_durations(self) -> FloatArray:
        """Return the end of each utterance's last range in seconds, shape (utterance_count,)."""
        durations = np.zeros(len(self.utterance_ids))
        np.maximum.at(durations, self.utterance_indices, self.ends)
        return durations


class SegmentResult(NamedTuple):
    """The `eer` of segments of `resolution` seconds, their counts by label, and the count without a score."""

    resolution: float
    eer: float
    segment_counts: Mapping[str, int]
    unscored_count: int

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form."""
        return {
            "resolution": self.resolution,
            "segment_eer": self.eer,
            "segments": dict(self.segment_counts),
            "unscored": self.unscored_count,
        }


def measure_segments(
    labels: TimedValues, scores: TimedValues, score_indices: IndexArray, resolution: float, splits_ties: bool
) -> SegmentResult:
    """Return the EER of the segments that have both a label and a score.

    Parameters
    ----------
    labels, scores : TimedValues
        The reference and the system's output.
    score_indices : ndarray of shape (labelled_utterance_count,)
        For each utterance of `labels`, its index in `scores.utterance_ids`.
    resolution : float
        The length of a segment in seconds.
    splits_ties : bool
        As in `Ranking`.
    """
    durations = labels.compute_durations()
    if durations.sum() / resolution > _MAX_SEGMENT_COUNT:
        raise DataError(
            f"the labels span {durations.sum():,.0f} s, which exceeds {_MAX_SEGMENT_COUNT:,} segments of "
            f"{resolution:g} s; give times in seconds, or a larger --resolution"
        )
    segment_counts = np.ceil(durations / resolution - _OVERLAP_TOLERANCE).astype(np.int64)
    offsets = np.cumsum(segment_counts) - segment_counts
    segment_labels = _compute_segment_minima(labels, offsets, segment_counts, resolution)

    # A scored utterance that has no labels gets no segments.
    score_offsets, score_counts = np.zeros((2, len(scores.utterance_ids)), np.int64)
    score_offsets[score_indices] = offsets
    score_counts[score_indices] = segment_counts
    segment_scores = _compute_segment_minima(scores, score_offsets, score_counts, resolution)

    is_labelled = np.isfinite(segment_labels)
    is_evaluated = is_labelled & np.isfinite(segment_scores)
    classes = np.where(segment_labels[is_evaluated] == BONAFIDE_VALUE, np.int8(POSITIVE), np.int8(SPOOF))
    counts_by_label = COUNTERMEASURE.count_trials(classes)
    for label, count in counts_by_label.items():
        if not count:
            raise DataError(f"no {label} segment of {resolution:g} s has a score; both classes are needed")
    curve = Ranking(segment_scores[is_evaluated], classes, splits_ties=splits_ties).curve
    eer = compute_nearest_eer(curve.get_rejection_rates(POSITIVE), curve.get_acceptance_rates(SPOOF))[0]
    return SegmentResult(resolution, float(eer), counts_by_label, int(is_labelled.sum()) - len(classes))


def _compute_segment_minima(
    ranges: TimedValues, offsets: IndexArray, segment_counts: IndexArray, resolution: float
) -> FloatArray:
    """Return the lowest value that overlaps each segment, or else the default value or infinity.

    Utterance `i` of `ranges` has `segment_counts[i]` segments, which start at index `offsets[i]` of the result.
    """
    limits = segment_counts[ranges.utterance_indices]
    first_segments = np.minimum(np.floor(ranges.starts / resolution + _OVERLAP_TOLERANCE), limits).astype(np.int64)
    stop_segments = np.minimum(np.ceil(ranges.ends / resolution - _OVERLAP_TOLERANCE), limits).astype(np.int64)
    lengths = np.maximum(stop_segments - first_segments, 0)
    first_indices = offsets[ranges.utterance_indices] + first_segments
    segment_indices = np.repeat(first_indices - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    minima = np.full(int(segment_counts.sum()), np.inf)
    np.minimum.at(minima, segment_indices, np.repeat(ranges.values, lengths))
    for utterance_id, offset, segment_count in zip(ranges.utterance_ids, offsets, segment_counts, strict=True):
        if utterance_id in ranges.default_values:
            utterance_minima = minima[offset : offset + segment_count]
            utterance_minima[np.isinf(utterance_minima)] = ranges.default_values[utterance_id]
    return minima
