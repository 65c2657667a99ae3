"""The three evaluation tasks, which the classes of a key select."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import IndexArray
from spoofkit.evaluation.costs import COUNTERMEASURE_COSTS, TANDEM_COSTS, VERIFICATION_COSTS, Costs
from spoofkit.labels import CLASSES, NONTARGET, POSITIVE, SPOOF


class Task(NamedTuple):
    """An evaluation task.

    Attributes
    ----------
    name : str
        The value of the JSON key `task`.
    class_names : mapping of int to str
        The label of each class index that the task has.
    primary_metric : str
        The metric that summary tables and plots display.
    default_costs : Costs
        The priors and costs of a system that is not evaluated in a tandem.
    """

    name: str
    class_names: Mapping[int, str]
    primary_metric: str
    default_costs: Costs

    @property
    def negative_classes(self) -> list[int]:
        """The indices of the classes that a system should reject."""
        return [class_index for class_index in self.class_names if class_index != POSITIVE]

    def count_trials(self, classes: IndexArray) -> dict[str, int]:
        """Return the number of trials by label, given their `classes` of shape (trial_count,)."""
        class_counts = count_classes(classes)
        return {name: class_counts[class_index] for class_index, name in self.class_names.items()}


COUNTERMEASURE = Task("countermeasure", {POSITIVE: "bonafide", SPOOF: "spoof"}, "eer", COUNTERMEASURE_COSTS)
VERIFICATION = Task("verification", {POSITIVE: "target", NONTARGET: "nontarget"}, "eer", VERIFICATION_COSTS)
SASV = Task("sasv", {POSITIVE: "target", NONTARGET: "nontarget", SPOOF: "spoof"}, "sasv_eer", TANDEM_COSTS)
TASKS = {task.name: task for task in (COUNTERMEASURE, VERIFICATION, SASV)}


def count_classes(classes: IndexArray) -> list[int]:
    """Return the number of trials by class index, given their `classes` of shape (trial_count,)."""
    return [int(np.count_nonzero(classes == class_index)) for class_index in CLASSES]


def infer_task(classes: IndexArray) -> Task:
    """Return the task of trials with `classes`, shape (trial_count,), which include positive and negative ones."""
    class_counts = count_classes(classes)
    if all(class_counts):
        return SASV
    return VERIFICATION if class_counts[NONTARGET] else COUNTERMEASURE
