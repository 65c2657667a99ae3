"""What every way of assigning roles to the columns of a key, score file or trial list takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from spoofkit.io.column_profiles import ColumnChoices, ColumnProfile, find_chosen_column, select_only_column

VERIFICATION_FLAG_LABELS = ("target", "nontarget")
COUNTERMEASURE_FLAG_LABELS = ("bonafide", "spoof")


class ListType(Enum):
    """The type of list that a caller expects."""

    KEY = auto()
    SCORES = auto()
    TRIALS = auto()


class ListRequest(NamedTuple):
    """The expected `list_type`, the user's `choices`, and whether rows are expected to name two ids (`paired`)."""

    list_type: ListType
    choices: ColumnChoices = ColumnChoices()
    paired: bool = False


@dataclass
class ColumnRoles:
    """The meaning of a list's columns.

    Attributes
    ----------
    names
        The role (`utt`, `speaker`, `attack`, `label` or `score`) or other name of each column to read, by index.
    flag_labels
        The labels of a true and of a false cell, where the layout or the header defines a Boolean label column.
    label_error
        Why the label column could not be determined. It is an error only where labels are needed.
    names_trials
        Whether the layout or the header shows that a row is a verification trial.
    has_logit_pairs
        Whether a score cell is a list `[spoof_logit, bonafide_logit]`.
    """

    names: dict[int, str] = field(default_factory=dict)
    flag_labels: tuple[str, str] | None = None
    label_error: str | None = None
    names_trials: bool = False
    has_logit_pairs: bool = False

    def assign_names(self, columns: Sequence[ColumnProfile], names: Sequence[str]) -> None:
        """Give each of `columns` the corresponding one of `names`."""
        self.names.update((column.index, name) for column, name in zip(columns, names, strict=True))

    def list_unassigned(self, columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
        """Return those of `columns` that have cells and no name yet."""
        return [column for column in columns if column.cells and column.index not in self.names]


def find_chosen_label(columns: Sequence[ColumnProfile], choices: ColumnChoices) -> ColumnProfile | None:
    """Return the column that `choices.label_column` selects, or else the one that holds `choices.positive_label`."""
    if choices.label_column is not None:
        return find_chosen_column(columns, choices.label_column, "--label-column")
    if choices.positive_label is None or any(column.is_label for column in columns):
        return None
    positive_label = str(choices.positive_label).lower()
    candidates = [
        column for column in columns if column.distinct_count <= 2 and positive_label in map(str.lower, column.cells)
    ]
    return select_only_column(candidates, "label")
