"""Comparing countermeasures across corpora: per-corpus, mean and pooled metrics, with paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.evaluation.bootstrap import MAX_GROUP_COUNT
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.results import EvaluationResult
from spoofkit.labels import POSITIVE, SPOOF

CLEAN_CONDITION = "clean"
MEAN_SET = "mean"
POOLED_SET = "pooled"

type SystemCorpus = tuple[str, str]
"""A system's name and a corpus's name."""


class CorpusScores(NamedTuple):
    """The trials of one corpus under one condition. Every array has shape (trial_count,).

    Attributes
    ----------
    classes : ndarray of int
        `POSITIVE` or `SPOOF`.
    groups : ndarray of int
        The bootstrap group of each trial, counted from 0.
    sampling_unit : str
        What the groups are, such as "speakers".
    scores : mapping of str to ndarray
        The scores of each system that has any for this corpus.
    skipped_counts : mapping of str to int
        By label, the trials that are excluded because some system skipped them.
    """

    classes: IndexArray
    groups: IndexArray
    sampling_unit: str
    scores: Mapping[str, FloatArray]
    skipped_counts: Mapping[str, int]

    @property
    def absent_class(self) -> int | None:
        """The class of which the corpus has no trial, if there is one."""
        return next((index for index in (POSITIVE, SPOOF) if index not in self.classes), None)


class TrainingOverlap(NamedTuple):
    """What a system was fitted on, within one corpus.

    Attributes
    ----------
    recording_count : int
        The utterances whose recording is in the system's provenance.
    speaker_count : int
        The other utterances whose speaker id is in it.
    is_declared : bool
        True if the user says that the system was trained on the corpus.
    """

    recording_count: int = 0
    speaker_count: int = 0
    is_declared: bool = False


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The results of several systems on several corpora.

    Attributes
    ----------
    system_names, corpus_names, condition_names : sequence of str
        In table order. The first system is the baseline of the paired tests.
    results : mapping of (str, str, str) to EvaluationResult
        By system, set and condition. A set is a corpus, `MEAN_SET` or `POOLED_SET`.
    overlaps : mapping of (str, str) to TrainingOverlap
        By system and corpus, what the system's provenance or the user says of its training data.
    one_class_corpus_names : sequence of str
        The corpora that are evaluated against the other class of the remaining corpora.
    """

    system_names: Sequence[str]
    corpus_names: Sequence[str]
    condition_names: Sequence[str]
    results: Mapping[tuple[str, str, str], EvaluationResult]
    overlaps: Mapping[SystemCorpus, TrainingOverlap]
    one_class_corpus_names: Sequence[str]

    @property
    def has_several_corpora(self) -> bool:
        """Whether the sets `MEAN_SET` and `POOLED_SET` exist."""
        return len(self.corpus_names) > 1

    @property
    def set_names(self) -> list[str]:
        """The corpora, followed by their mean and their union if there are several."""
        return [*self.corpus_names, MEAN_SET, POOLED_SET] if self.has_several_corpora else list(self.corpus_names)

    @property
    def summary_set_name(self) -> str:
        """The set that represents all corpora."""
        return MEAN_SET if self.has_several_corpora else self.corpus_names[0]

    def select_results(self, set_name: str, condition_name: str) -> dict[str, EvaluationResult]:
        """Return the results on one set under one condition, by system name."""
        keys = {name: (name, set_name, condition_name) for name in self.system_names}
        return {name: self.results[key] for name, key in keys.items() if key in self.results}


class CorpusPool:
    """The union of `corpora`, by name. One matrix of bootstrap weights resamples every corpus and every system.

    Attributes
    ----------
    group_count : int
        The number of bootstrap groups. No two corpora share a group unless there are more than `MAX_GROUP_COUNT`.
    """

    def __init__(self, corpora: Mapping[str, CorpusScores]) -> None:
        self._corpora = corpora
        self._groups = {}
        group_offset = 0
        for name, corpus in corpora.items():
            self._groups[name] = (corpus.groups + group_offset) % MAX_GROUP_COUNT
            group_offset += int(corpus.groups.max()) + 1
        self.group_count = min(group_offset, MAX_GROUP_COUNT)

    def rank_scores(self, system_name: str, set_name: str) -> Ranking | None:
        """Return a system's ranking on a corpus or on `POOLED_SET`, or None if it lacks some of those scores.

        A corpus that has one class, such as a set of fakes, is joined by the other class of all corpora.
        """
        rows_by_corpus = self._select_rows(set_name)
        if not all(system_name in self._corpora[name].scores for name in rows_by_corpus):
            return None
        parts = [
            (self._corpora[name].scores[system_name][rows], self._corpora[name].classes[rows], self._groups[name][rows])
            for name, rows in rows_by_corpus.items()
        ]
        scores, classes, groups = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Ranking(scores, classes, groups)

    def _select_rows(self, set_name: str) -> dict[str, IndexArray | slice]:
        if set_name == POOLED_SET:
            return dict.fromkeys(self._corpora, slice(None))
        rows_by_corpus: dict[str, IndexArray | slice] = {set_name: slice(None)}
        absent_class = self._corpora[set_name].absent_class
        if absent_class is not None:
            for name, corpus in self._corpora.items():
                if corpus.absent_class != absent_class:
                    rows_by_corpus[name] = np.flatnonzero(corpus.classes == absent_class)
        return rows_by_corpus
