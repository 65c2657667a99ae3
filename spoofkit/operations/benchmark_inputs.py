"""Reading the keys and score files of a benchmark, and what they say of each system's training data."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.evaluation.benchmark import MEAN_SET, POOLED_SET, CorpusScores, SystemCorpus, TrainingOverlap
from spoofkit.evaluation.tasks import COUNTERMEASURE
from spoofkit.io.trials import Trials, match_rows, read_key, read_scores
from spoofkit.labels import NONTARGET
from spoofkit.operations.trial_grouping import assign_bootstrap_groups
from spoofkit.operations.trial_selection import SUBSET_COLUMN, find_official_subset, remove_skipped_trials
from spoofkit.runtime.output_record import read_output_record


class BenchmarkEntry(NamedTuple):
    """The scores of one system on one corpus under one condition, and their key."""

    system_name: str
    corpus_name: str
    condition_name: str
    key_path: str
    scores_path: str


def check_entries(entries: Sequence[BenchmarkEntry], trained_on: Collection[SystemCorpus]) -> None:
    """Raise `DataError` if `entries` are ambiguous, or lack a system or a corpus that `trained_on` names."""
    name_counts = Counter((entry.system_name, entry.corpus_name, entry.condition_name) for entry in entries)
    for (system_name, corpus_name, condition_name), count in name_counts.items():
        if count > 1:
            raise DataError(f"{system_name} on {corpus_name}, {condition_name} is given {count} times; give it once")
        if corpus_name in (MEAN_SET, POOLED_SET):
            raise DataError(f"the corpus name {corpus_name} is that of a summary column; choose another")
    key_paths: dict[tuple[str, str], str] = {}
    for entry in entries:
        key_path = key_paths.setdefault((entry.corpus_name, entry.condition_name), entry.key_path)
        if key_path != entry.key_path:
            raise DataError(f"{entry.corpus_name}: has the keys {key_path} and {entry.key_path}; give every system one")
    scored_pairs = {(entry.system_name, entry.corpus_name) for entry in entries}
    for system_name, corpus_name in trained_on:
        if (system_name, corpus_name) not in scored_pairs:
            raise DataError(f"--trained-on: there are no scores of a system {system_name} on a corpus {corpus_name}")


class ConditionReader:
    """Reads the corpora of one condition. A score file that serves several corpora must give each its own rows.

    Parameters
    ----------
    seed : int
        The seed of the bootstrap groups.

    Attributes
    ----------
    overlaps : dict of (str, str) to TrainingOverlap
        By system and corpus, the training data among the trials that have been read.
    """

    def __init__(self, seed: int) -> None:
        self.overlaps: dict[SystemCorpus, TrainingOverlap] = {}
        self._seed = seed
        self._used_rows: dict[tuple[str, str], list[IndexArray]] = {}

    def read_corpus(self, entries: Sequence[BenchmarkEntry]) -> CorpusScores:
        """Join the score files of `entries`, which have one key, on the trials that no system skipped."""
        key = _read_countermeasure_key(entries[0].key_path)
        score_lists = [read_scores(entry.scores_path) for entry in entries]
        trials = key
        for score_list in score_lists:
            trials = remove_skipped_trials(trials, score_list)
            if not len(trials):
                raise DataError(f"{score_list.path}: no trial of {key.path} has the scores of all systems")
        scores = {}
        for entry, score_list in zip(entries, score_lists, strict=True):
            rows = match_rows(trials, score_list, allow_extra_rows=True)
            self._check_rows_unused(entry, score_list, rows)
            scores[entry.system_name] = score_list.scores["score"][rows]
            self.overlaps[entry.system_name, entry.corpus_name] = _read_overlap(score_list, rows)
        assert key.classes is not None and trials.classes is not None
        trial_counts = COUNTERMEASURE.count_trials(trials.classes)
        key_counts = COUNTERMEASURE.count_trials(key.classes)
        skipped_counts = {label: count - trial_counts[label] for label, count in key_counts.items()}
        sampling_unit, groups = assign_bootstrap_groups(trials, trials.classes, self._seed)
        return CorpusScores(trials.classes, groups, sampling_unit, scores, skipped_counts)

    def _check_rows_unused(self, entry: BenchmarkEntry, score_list: Trials, rows: IndexArray) -> None:
        used_rows = self._used_rows.setdefault((entry.system_name, os.path.realpath(entry.scores_path)), [])
        for other_rows in used_rows:
            common_rows = np.intersect1d(rows, other_rows)
            if len(common_rows):
                raise DataError(
                    f"{entry.scores_path}: the ids {score_list.format_ids(common_rows)} occur in {entry.corpus_name} "
                    "and in another corpus; give a score file per corpus"
                )
        used_rows.append(rows)


def _read_countermeasure_key(path: str) -> Trials:
    key = read_key(path)
    if key.classes is None:
        raise DataError(f"{path}: has no labels; a benchmark needs bonafide and spoof labels")
    if key.paired or NONTARGET in key.classes:
        labels = format_truncated_list(sorted(key.get_column("label").list_distinct()))
        raise DataError(f"{path}: holds verification trials ({labels}); a benchmark needs bonafide and spoof labels")
    subset_name = find_official_subset(key, ())
    return key.filter_rows({SUBSET_COLUMN: [subset_name]}) if subset_name else key


def _read_overlap(score_list: Trials, rows: IndexArray) -> TrainingOverlap:
    """Count the `rows` of a score file that `score` recorded as the model's training data."""
    record = read_output_record(score_list.path) or {}
    utterances = score_list.get_column("utt")
    recording_count, speaker_count = (
        int(utterances.match_values(set(record[name]))[rows].sum()) if record.get(name) else 0
        for name in ("seen_recordings", "seen_speakers")
    )
    return TrainingOverlap(recording_count, speaker_count)
