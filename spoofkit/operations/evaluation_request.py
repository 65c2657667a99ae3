"""The options of an evaluation, which `eval-metrics`, `report` and `spoofkit.evaluate` share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypedDict, cast

from spoofkit.errors import DataError
from spoofkit.evaluation.costs import COST_PARAMETER_NAMES
from spoofkit.evaluation.scorers import DEFAULT_SCORER, SCORERS, Scorer
from spoofkit.evaluation.tandem import AsvRates
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import ColumnChoices
from spoofkit.labels import CLASSES
from spoofkit.operations.trial_grouping import CROSS_SEPARATOR
from spoofkit.operations.trial_selection import SUBSET_COLUMN, RowFilter

DEFAULT_CONFIDENCE = 0.95


class EvaluationKeywords(TypedDict, total=False):
    """The keywords of `spoofkit.evaluate`. Each is the option of `eval-metrics` that has the same name."""

    asv_scores: StrPath | None
    asv_key: StrPath | None
    asv_rates: str | Sequence[float] | None
    cm_scores: StrPath | None
    label_column: str | int | None
    score_column: str | int | None
    positive_label: str | int | None
    by: str | Sequence[str]
    where: Mapping[str, str | Sequence[str]] | None
    scorer: str | None
    threshold: float | None
    estimates: StrPath | Sequence[StrPath]
    p_target: float | None
    p_nontarget: float | None
    p_spoof: float | None
    c_miss: float | None
    c_fa: float | None
    c_fa_spoof: float | None
    bootstrap: int
    confidence: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest:
    """How score files are evaluated.

    Attributes
    ----------
    key_path : path-like, optional
        The labels. Without them, each score file must have a label column.
    column_choices : ColumnChoices
        The label and score columns of lists that are ambiguous.
    asv_scores_path, asv_key_path : path-like, optional
        The scores of the speaker verifier in a tandem, and their labels.
    asv_rates : AsvRates, optional
        Fixed error rates of that verifier.
    cm_scores_path : path-like, optional
        The scores of the countermeasure in a tandem.
    breakdown_columns : sequence of str
        The key columns for each value of which metrics are computed. `A:B` names every pair of values of two columns.
    row_filter : mapping of str to sequence of str
        The trials to evaluate.
    cost_overrides : mapping of str to float
        The priors and costs that replace the task's defaults.
    scorer : Scorer
        The conventions of a challenge's scorer, or those of the metrics' definitions.
    threshold : float, optional
        The score below which a trial counts as detected.
    estimates_paths : sequence of path-like
        Estimated pitch shifts in semitones: one file per score file, or none.
    draw_count, confidence, seed : int, float, int
        The number of bootstrap draws, the level of the intervals as a fraction, and the seed.
    """

    key_path: StrPath | None = None
    column_choices: ColumnChoices = field(default_factory=ColumnChoices)
    asv_scores_path: StrPath | None = None
    asv_key_path: StrPath | None = None
    asv_rates: AsvRates | None = None
    cm_scores_path: StrPath | None = None
    breakdown_columns: Sequence[str] = ("attack",)
    row_filter: RowFilter = field(default_factory=dict)
    cost_overrides: Mapping[str, float | None] = field(default_factory=dict)
    scorer: Scorer = DEFAULT_SCORER
    threshold: float | None = None
    estimates_paths: Sequence[StrPath] = ()
    draw_count: int = 0
    confidence: float = DEFAULT_CONFIDENCE
    seed: int = 0

    def list_input_paths(self) -> list[StrPath | None]:
        """Return the files that an evaluation reads besides the score files."""
        return [self.key_path, self.asv_scores_path, self.asv_key_path, self.cm_scores_path, *self.estimates_paths]

    def select_key_columns(self, column_names: list[str]) -> list[str]:
        """Return those of a key's `column_names` that the evaluation uses, or all if it needs one that is absent."""
        named_columns = {
            *self.row_filter,
            *(name for item in self.breakdown_columns for name in item.split(CROSS_SEPARATOR)),
        }
        if self.draw_count or self.estimates_paths or not named_columns <= {*column_names, "attack"}:
            return column_names
        return [name for name in column_names if name in (*named_columns, "attack", SUBSET_COLUMN)]

    @classmethod
    def from_keywords(cls, key_path: StrPath | None, keywords: EvaluationKeywords) -> Self:
        """Build a request from the keywords of `spoofkit.evaluate`. A list may be one comma-separated string."""
        known_names = EvaluationKeywords.__optional_keys__
        for name in keywords:
            if name not in known_names:
                raise DataError(f"evaluate has no option {name}; it has {', '.join(sorted(known_names))}")
        breakdown_columns = keywords.get("by", "attack")
        estimates = keywords.get("estimates", ())
        positive_label = keywords.get("positive_label")
        where = keywords.get("where") or {}
        return cls(
            key_path=key_path,
            column_choices=ColumnChoices(
                keywords.get("label_column"),
                keywords.get("score_column"),
                None if positive_label is None else str(positive_label),
            ),
            asv_scores_path=keywords.get("asv_scores"),
            asv_key_path=keywords.get("asv_key"),
            asv_rates=_parse_asv_rates(keywords.get("asv_rates")),
            cm_scores_path=keywords.get("cm_scores"),
            breakdown_columns=breakdown_columns.split(",") if isinstance(breakdown_columns, str) else breakdown_columns,
            row_filter={name: [values] if isinstance(values, str) else values for name, values in where.items()},
            cost_overrides={name: cast(float | None, keywords.get(name)) for name in COST_PARAMETER_NAMES},
            scorer=_find_scorer(keywords.get("scorer")),
            threshold=keywords.get("threshold"),
            estimates_paths=[estimates] if isinstance(estimates, str | os.PathLike) else estimates,
            draw_count=keywords.get("bootstrap", 0),
            confidence=keywords.get("confidence", DEFAULT_CONFIDENCE),
            seed=keywords.get("seed", 0),
        )


def _find_scorer(name: str | None) -> Scorer:
    if name is not None and name not in SCORERS:
        raise DataError(f"scorer is {name!r}; give one of {', '.join(SCORERS)}")
    return DEFAULT_SCORER if name is None else SCORERS[name]


def _parse_asv_rates(values: str | Sequence[float] | None) -> AsvRates | None:
    if values is None:
        return None
    rates = list(map(float, values.split(",") if isinstance(values, str) else values))
    if len(rates) != len(CLASSES) or not all(0 <= rate <= 1 for rate in rates):
        raise DataError(f"asv_rates is {values!r}; give the miss, nontarget and spoof rates as three fractions")
    return AsvRates(*rates)
