"""Detecting a second speaker in a recording, by clustering the embeddings of short windows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.verdicts.comparison.time_ranges import TimeRange, map_to_recording, merge_ranges
from spoofkit.verification.speaker_windows import WindowEmbeddings

_MAX_SIMILARITY_RATIO = 0.87
_MIN_CLUSTER_WINDOWS = 3
_MIN_CLUSTER_FRACTION = 0.05  # A smaller cluster of a long recording is often laughter or noise.
_MAX_WINDOWS = 400  # The cost is cubic, so a longer recording is sampled evenly.


@dataclass(frozen=True)
class SpeakerClusters:
    """The most dissimilar split of a recording's windows into two clusters.

    Attributes
    ----------
    similarity_ratio : float, optional
        The mean cosine between the clusters divided by the mean cosine within them. It is near 1 for one speaker,
        whatever the channel. None if there are too few windows for two clusters.
    second_speaker_ranges : sequence of TimeRange
        The times of the smaller cluster in seconds of the file; empty unless `has_several_speakers`.
    """

    similarity_ratio: float | None
    second_speaker_ranges: Sequence[TimeRange] = ()

    @property
    def has_several_speakers(self) -> bool:
        """Whether the clusters differ as two speakers do."""
        return self.similarity_ratio is not None and self.similarity_ratio < _MAX_SIMILARITY_RATIO

    def to_dict(self) -> dict[str, object]:
        """Return the `speaker_clusters` entry of `compare --json`."""
        return {
            "similarity_ratio": self.similarity_ratio,
            "threshold": _MAX_SIMILARITY_RATIO,
            "second_speaker": [time_range.to_dict() for time_range in self.second_speaker_ranges],
        }


def cluster_speakers(windows: WindowEmbeddings, time_ranges: Sequence[TimeRange]) -> SpeakerClusters:
    """Split `windows`, which lie in the concatenation of a file's `time_ranges`, into two clusters.

    The candidates are each node of Ward's dendrogram against all other windows.
    """
    step = max(1, math.ceil(len(windows.embeddings) / _MAX_WINDOWS))
    embeddings = windows.embeddings[::step].astype(np.float64)
    if len(embeddings) < 2 * _MIN_CLUSTER_WINDOWS:
        return SpeakerClusters(None)
    cosines = embeddings @ embeddings.T
    window_indices = step * np.arange(len(embeddings))
    is_independent = np.abs(window_indices[:, None] - window_indices) > 1  # Consecutive windows share samples.

    def compute_similarity_ratio(is_member: BoolArray) -> float:
        is_same_cluster = is_member[:, None] == is_member
        return float(cosines[~is_same_cluster].mean() / cosines[is_same_cluster & is_independent].mean())

    is_member = min(_list_candidate_clusters(embeddings), key=compute_similarity_ratio, default=None)
    if is_member is None:
        return SpeakerClusters(1.0)
    clusters = SpeakerClusters(compute_similarity_ratio(is_member))
    if not clusters.has_several_speakers:
        return clusters
    if is_member.mean() > 0.5:
        is_member = ~is_member
    distances = [
        np.linalg.norm(windows.embeddings - embeddings[mask].mean(axis=0), axis=1) for mask in (is_member, ~is_member)
    ]
    is_second_speaker = distances[0] < distances[1]
    starts = windows.start_seconds[is_second_speaker].tolist()
    window_ranges = merge_ranges(map(TimeRange, starts, windows.end_seconds[is_second_speaker].tolist(), strict=True))
    file_ranges = [part for window_range in window_ranges for part in map_to_recording(window_range, time_ranges)]
    return SpeakerClusters(clusters.similarity_ratio, file_ranges)


def _list_candidate_clusters(embeddings: FloatArray) -> Iterator[BoolArray]:
    from scipy.cluster.hierarchy import linkage

    window_count = len(embeddings)
    min_size = max(_MIN_CLUSTER_WINDOWS, _MIN_CLUSTER_FRACTION * window_count)
    memberships = list(np.eye(window_count, dtype=bool))
    for first_index, second_index, _, size in linkage(embeddings, "ward").astype(int):
        memberships.append(memberships[first_index] | memberships[second_index])
        if min_size <= size <= window_count - min_size:
            yield memberships[-1]
