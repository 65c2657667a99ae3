"""Sampled statistics of a list's columns, from which their roles are inferred."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.headers import NUMERIC_TYPES, CellType, classify_cell, normalise_header_name
from spoofkit.io.schemas import FLAG_VALUES
from spoofkit.io.tokeniser import EMPTY_CELL
from spoofkit.labels import SPEAKER_LABELS, normalise_label

_MAJORITY = 0.5  # A column keeps its type despite a minority of invalid cells, which are then reported by line.


class ColumnChoices(NamedTuple):
    """The user's resolution of a list that has two plausible readings.

    Attributes
    ----------
    label_column, score_column
        A header name, or a column number from 1.
    positive_label
        The cell value that means bona fide or target, such as `1`, where the labels are not known words.
    """

    label_column: str | int | None = None
    score_column: str | int | None = None
    positive_label: str | None = None


class ColumnProfile:
    """One column: its `index` from 0, its normalised header `name` if it has one, and its sampled non-empty `cells`."""

    def __init__(self, index: int, name: str, cells: Sequence[str]) -> None:
        self.index = index
        self.name = name
        self.cells = cells

    @property
    def title(self) -> str:
        """How a message refers to the column."""
        return f"{self.index + 1} (`{self.name}`)" if self.name else f"{self.index + 1}"

    @cached_property
    def label_fraction(self) -> float:
        """The fraction of cells that are label words."""
        return self._compute_fraction(lambda cell: classify_cell(cell) is CellType.LABEL)

    @cached_property
    def has_speaker_labels(self) -> bool:
        """Whether a cell is a word such as `target`."""
        return any(normalise_label(cell) in SPEAKER_LABELS for cell in self.cells)

    @cached_property
    def is_label(self) -> bool:
        """Whether most cells are label words."""
        return self.label_fraction >= _MAJORITY

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers."""
        return self._compute_fraction(lambda cell: classify_cell(cell) in NUMERIC_TYPES) >= _MAJORITY

    @cached_property
    def is_float(self) -> bool:
        """Whether the column is numeric and has a cell that is not written as an integer."""
        return self.is_numeric and any(classify_cell(cell) is CellType.FLOAT for cell in self.cells)

    @cached_property
    def is_flag(self) -> bool:
        """Whether every cell is a Boolean, such as 0 or 1."""
        return bool(self.cells) and all(cell.lower() in FLAG_VALUES for cell in self.cells)

    @cached_property
    def distinct_count(self) -> int:
        """The number of different cells."""
        return len(set(self.cells))

    @property
    def is_unique(self) -> bool:
        """Whether no cell repeats."""
        return self.distinct_count == len(self.cells)

    @cached_property
    def has_bonafide_source(self) -> bool:
        """Whether a cell is `-` or a label word, as an attack column has for bona fide speech."""
        return EMPTY_CELL in self.cells or self.label_fraction > 0

    def _compute_fraction(self, predicate: Callable[[str], bool]) -> float:
        return sum(map(predicate, self.cells)) / max(len(self.cells), 1)


def profile_columns(rows: Sequence[Sequence[str]], names: Sequence[str]) -> list[ColumnProfile]:
    """Return a profile of `rows` for each of the column `names`, which are empty without a header."""
    return [
        ColumnProfile(index, name, [row[index] for row in rows if index < len(row) and row[index]])
        for index, name in enumerate(names)
    ]


def find_chosen_column(columns: Sequence[ColumnProfile], choice: str | int, option: str) -> ColumnProfile:
    """Return the one of `columns` that the name or number `choice`, given for the flag `option`, selects."""
    name = normalise_header_name(str(choice))
    for column in columns:
        if name in (column.name, str(column.index + 1)):
            return column
    titles = ", ".join(column.title for column in columns)
    raise DataError(f"{option} {choice} selects no column; the columns are {titles}")


def format_ambiguity(titles: Sequence[str], role: str) -> str:
    """Return the message for the columns `titles` that could each be the `role`, which is `label` or `score`."""
    return (
        f"columns {' and '.join(titles)} could each be the {role}; choose one with --{role}-column, "
        "or keep only one in the list"
    )


def select_only_column(candidates: Sequence[ColumnProfile], role: str) -> ColumnProfile | None:
    """Return the single candidate for `role`, or None if there is none. Several candidates are an error."""
    if len(candidates) > 1:
        raise DataError(format_ambiguity([column.title for column in candidates], role))
    return candidates[0] if candidates else None
