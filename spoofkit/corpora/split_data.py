"""Splitting a data directory into parts that share no speaker and no recording."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, compress
from pathlib import Path

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.corpora.part_writer import PartSummary, write_parts
from spoofkit.corpora.recording_copies import list_copy_keys
from spoofkit.errors import DataError, format_count
from spoofkit.io.atomic import StrPath
from spoofkit.io.datadir import DataDir, read_audio_set
from spoofkit.io.provenance import normalise_speaker
from spoofkit.labels import CLASSES, LABELS, POSITIVE, normalise_label
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng


def split_data(
    audio_path: StrPath,
    weights: Mapping[str, float],
    output_directory: StrPath,
    min_class_count: int,
    seed: int,
    job: Job,
) -> list[PartSummary]:
    """Write a data directory for each part. A speaker, and all copies of a recording, stay in one part.

    Parameters
    ----------
    audio_path : path-like
        The utterances to split, in any form that `read_audio_set` accepts.
    weights : mapping of str to float
        The relative size of each part, by name. It applies to each class.
    output_directory : path-like
        The parent of the parts.
    min_class_count : int
        The minimum number of utterances of each class in each part.
    seed : int
        Seed of the order of equally large groups.
    job : Job
        Reads the audio to find copies.
    """
    data = read_audio_set(audio_path)
    data.check_speakers(audio_path)
    speaker_ids = data.list_speakers()
    speaker_keys = {speaker_id: ("speaker", normalise_speaker(speaker_id)) for speaker_id in set(speaker_ids)}
    keys = chain(enumerate(map(speaker_keys.__getitem__, speaker_ids)), list_copy_keys(data, job))
    group_indices = find_connected_groups(len(speaker_ids), keys)
    class_counts = _count_classes(data, group_indices)
    group_parts = assign_groups(class_counts, np.array(list(weights.values())), create_rng(seed, "split"))

    smallest_count = min(class_counts[group_parts == index].sum(axis=0).min() for index in range(len(weights)))
    if smallest_count < min_class_count:
        speaker_count = len(set(speaker_keys.values()))
        group_count = format_count(len(class_counts), "group")
        has_links = len(class_counts) < speaker_count
        cause = f" (copies of recordings join its {speaker_count:,} speakers into {group_count})" if has_links else ""
        raise DataError(
            f"{audio_path}: has too few speakers or recordings{cause}: a part would get {smallest_count} of one class, "
            f"and --fewest is {min_class_count}; add recordings of more speakers"
        )
    utterance_parts = group_parts[group_indices]
    parts = {
        name: DataDir(list(compress(data.utterances, (utterance_parts == index).tolist())), data.columns)
        for index, name in enumerate(weights)
    }
    return write_parts(parts, audio_path, Path(output_directory), list(dict.fromkeys(data.list_files())))


def find_connected_groups(item_count: int, keys: Iterable[tuple[int, Hashable]]) -> IndexArray:
    """Return the connected component of each item, shape (item_count,), numbered in order of first occurrence.

    `keys` yields pairs of an item index and a key; items that share a key are connected. The method is union-find
    with path halving, in which the root of a component is its lowest index.
    """
    parents = list(range(item_count))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_indices: dict[Hashable, int] = {}
    for index, key in keys:
        first_index = first_indices.setdefault(key, index)
        if first_index != index:
            lower_root, higher_root = sorted((find_root(first_index), find_root(index)))
            parents[higher_root] = lower_root
    roots = np.array([find_root(index) for index in range(item_count)])
    return np.unique(roots, return_inverse=True)[1]


def assign_groups(class_counts: IndexArray, weights: FloatArray, rng: np.random.Generator) -> IndexArray:
    """Return the part index of each group, shape (group_count,).

    Let s[g, c] be the fraction of class c that is in group g, and h[p, c] the fraction assigned to part p so far. In
    order of decreasing sum over c of s[g, c], each group goes to the part that minimises (h[p] . s[g]) / weights[p].

    Parameters
    ----------
    class_counts : ndarray of shape (group_count, class_count)
        The utterances of each class in each group.
    weights : ndarray of shape (part_count,)
        The relative sizes of the parts.
    rng : Generator
        Orders groups of equal size.
    """
    group_fractions = class_counts / class_counts.sum(axis=0)
    target_fractions = weights / sum(weights.tolist())
    assigned_fractions = np.zeros((len(weights), class_counts.shape[1]))
    part_indices = np.empty(len(class_counts), np.intp)
    shuffled_groups = rng.permutation(len(class_counts))
    for group_index in shuffled_groups[np.argsort(-group_fractions[shuffled_groups].sum(axis=1), kind="stable")]:
        part_index = (assigned_fractions @ group_fractions[group_index] / target_fractions).argmin()
        assigned_fractions[part_index] += group_fractions[group_index]
        part_indices[group_index] = part_index
    return part_indices


def _count_classes(data: DataDir, group_indices: IndexArray) -> IndexArray:
    """Return the utterance counts, shape (group_count, class_count), for the classes that occur in `data`."""
    label_column = data.columns.get("label", {})
    labels = [label_column.get(utterance_id, "") for utterance_id in data.list_ids()]
    class_by_label = {label: LABELS.get(normalise_label(label), POSITIVE) for label in set(labels)}
    class_counts = np.zeros((group_indices.max() + 1, len(CLASSES)), np.intp)
    np.add.at(class_counts, (group_indices, np.array([class_by_label[label] for label in labels])), 1)
    return class_counts[:, class_counts.any(axis=0)]
