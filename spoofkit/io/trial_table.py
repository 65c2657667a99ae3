"""The rows of a key, score file or trial list in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.columns import NO_MATCH, Column
from spoofkit.labels import CLASSES, POSITIVE, SPOOF

MAX_EXAMPLE_ROWS = 5
"""The number of rows that an error message quotes."""

_MAX_EXAMPLE_VALUES = 20


@dataclass
class Trials:
    """A list of trials. Every array and column has one entry per row.

    Attributes
    ----------
    path
        The file that messages name.
    columns
        The text columns by name, such as `utt`, `speaker`, `label` and `attack`.
    lines
        The line number of each row.
    paired
        Whether a row is identified by `speaker` and `utt`, rather than by `utt` alone.
    classes
        `POSITIVE`, `NONTARGET` or `SPOOF`, or None if the list has no usable labels.
    scores
        The column `score` of a score file and, for a tandem system, `cm_score` and `asv_score`.
    label_error
        Why the labels that a score file carries are not usable, if they are ambiguous.
    """

    path: StrPath
    columns: dict[str, Column]
    lines: IndexArray
    paired: bool
    classes: IndexArray | None = None
    scores: dict[str, FloatArray] = field(default_factory=dict)
    label_error: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def id_names(self) -> tuple[str, ...]:
        """The names of the columns that identify a row. A list without ids has none."""
        if self.paired:
            return ("speaker", "utt")
        return ("utt",) if "utt" in self.columns else ()

    def format_id(self, row: int) -> str:
        """Return the id of the row at index `row`, or its line number if the list has no ids."""
        return " ".join(self.columns[name].get_text(row) for name in self.id_names) or f"line {self.lines[row]}"

    def format_ids(self, rows: IndexArray) -> str:
        """Return the ids of the first few of the indices `rows`, and the count of the rest."""
        return format_truncated_list([self.format_id(row) for row in rows[:MAX_EXAMPLE_ROWS]], len(rows))

    def get_column(self, name: str) -> Column:
        """Return the column `name`. An unknown name is a `DataError`."""
        if name not in self.columns:
            raise DataError(f"{self.path}: has no column {name!r}; it has {', '.join(self.columns)}")
        return self.columns[name]

    def filter_rows(self, conditions: Mapping[str, Sequence[str]]) -> Trials:
        """Return the rows that have, in each column named in `conditions`, one of the values listed for it.

        A condition on `attack` applies only to spoofs, so it keeps all bona fide rows.
        """
        if not conditions:
            return self
        is_selected = np.ones(len(self), bool)
        for name, values in conditions.items():
            column = self.get_column(name)
            distinct_values = column.list_distinct()
            for value in values:
                if value not in distinct_values:
                    examples = format_truncated_list(sorted(distinct_values), None, _MAX_EXAMPLE_VALUES)
                    raise DataError(f"{self.path}: no {name} is {value!r}; there are {examples}")
            is_match = column.match_values(values)
            if name == "attack" and self.classes is not None:
                is_match |= self.classes != SPOOF
            is_selected &= is_match
        return self.select_rows(np.flatnonzero(is_selected))

    def select_rows(self, rows: IndexArray, with_columns: bool = True) -> Trials:
        """Return the rows at the indices `rows`, without the text columns unless `with_columns` is true."""
        return replace(
            self,
            columns={name: column.select_rows(rows) for name, column in self.columns.items()} if with_columns else {},
            lines=self.lines[rows],
            classes=None if self.classes is None else self.classes[rows],
            scores={name: values[rows] for name, values in self.scores.items()},
        )


def check_two_classes(trials: Trials) -> IndexArray:
    """Return the classes of `trials`, after checking that it has labels and both positive and negative rows."""
    if trials.classes is None:
        raise DataError(trials.label_error or f"{trials.path}: carries no labels; give them with --key")
    positive_count = np.bincount(trials.classes, minlength=len(CLASSES))[POSITIVE]
    if positive_count in (0, len(trials)):
        class_name = "positive" if positive_count else "negative"
        raise DataError(
            f"{trials.path}: has only one class: all {len(trials):,} are {class_name} "
            f"({trials.format_ids(np.arange(len(trials)))}); both are needed"
        )
    return trials.classes


def check_unique_ids(trials: Trials, id_names: Sequence[str], remedy: str) -> None:
    """Raise a `DataError` that ends in `remedy` if two rows of `trials` are equal in the columns `id_names`."""
    if not id_names or len(trials.columns["utt"].names) == len(trials):
        return
    columns = [trials.columns[name] for name in id_names]
    id_codes = combine_codes([column.codes for column in columns], columns)
    sorted_codes = np.sort(id_codes)
    repeated_codes = sorted_codes[1:][sorted_codes[1:] == sorted_codes[:-1]]
    if not len(repeated_codes):
        return
    repeated_codes = np.unique(repeated_codes)
    rows = np.flatnonzero(id_codes == id_codes[np.isin(id_codes, repeated_codes).argmax()])
    repeated_id = " ".join(column.get_text(rows[0]) for column in columns)
    other_ids = f", as do {len(repeated_codes) - 1:,} more ids" if len(repeated_codes) > 1 else ""
    line_numbers = format_truncated_list(trials.lines[rows].tolist())
    raise DataError(f"{trials.path}, lines {line_numbers}: the id {repeated_id} repeats{other_ids}; {remedy}")


def combine_codes(code_arrays: Sequence[IndexArray], columns: Sequence[Column]) -> IndexArray:
    """Return one mixed-radix integer per row from its codes in `columns`, or `NO_MATCH` if any code is `NO_MATCH`."""
    fits_int32 = math.prod(len(column.names) for column in columns) <= np.iinfo(np.int32).max
    combined_codes: IndexArray = np.zeros(len(code_arrays[0]), np.int32 if fits_int32 else np.int64)
    is_unmatched = np.zeros(len(combined_codes), bool)
    for codes, column in zip(code_arrays, columns, strict=True):
        combined_codes *= len(column.names)
        combined_codes += codes
        is_unmatched |= codes == NO_MATCH
    combined_codes[is_unmatched] = NO_MATCH
    return combined_codes
