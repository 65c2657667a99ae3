"""Cross-validating a detector's calibration and verdicts, with intervals from resampling whole sources."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.evaluation.bootstrap import (
    GroupStatistics,
    ResampledTrials,
    compute_interval,
    sample_group_weights,
)
from spoofkit.evaluation.costs import COUNTERMEASURE_COSTS
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.metrics import compute_countermeasure_metrics
from spoofkit.evaluation.results import Interval
from spoofkit.labels import POSITIVE, SPOOF
from spoofkit.reports.tables import Cell, Row, Table, format_titled_table
from spoofkit.transforms.detector_copies import CODED_COPIES, DEGRADED_COPIES, TREATMENTS, UNALTERED, UNALTERED_COPIES
from spoofkit.verdicts.error_rates import DataRole, DecidedCounts, ErrorCounts, ErrorRates, Proportion
from spoofkit.verdicts.windowed.calibration import CopyTable, apply_conditions, fit_conditions

_DRAW_COUNT = 1000
_CONFIDENCE = 0.95
_MIN_SOURCES_FOR_INTERVALS = 10
_HEADINGS = {
    "eer": "EER %",
    "cllr": "Cllr",
    "real_flagged": "real as fake %",
    "fake_missed": "fake as real %",
    "decided": "decided %",
}


@dataclass(frozen=True)
class CrossValidation:
    """The `llrs` of the rows of `table`, and whether each `is_decided`, by the other folds' calibrations."""

    table: CopyTable
    llrs: FloatArray
    is_decided: BoolArray

    @classmethod
    def from_table(cls, table: CopyTable, is_accepted: BoolArray) -> Self:
        """Cross-validate. A row that is not `is_accepted` is refused whatever its score, and fits nothing."""
        llrs = np.zeros(len(table.copies))
        is_decided = is_accepted.copy()
        for fold in np.unique(table.folds):
            is_held_out = table.folds == fold
            calibrations = fit_conditions(table, is_accepted & table.is_fittable & ~is_held_out)
            fold_llrs, is_neutral = apply_conditions(table, calibrations)
            llrs[is_held_out] = fold_llrs[is_held_out]
            is_decided &= ~(is_held_out & is_neutral)
        has_score = np.array([len(copy.window_scores) > 0 for copy in table.copies])
        return cls(table, np.where(has_score, llrs, 0), is_decided)

    @property
    def is_error(self) -> BoolArray:
        """Whether each row has the wrong verdict."""
        return np.asarray(self.is_decided & ((self.llrs < 0) == self.table.is_bonafide))

    def list_rows(self) -> Iterator[dict[str, object]]:
        """Yield the figures for each kind of copy, and for each kind of fake among the unaltered copies."""
        table = self.table
        for name in (*UNALTERED_COPIES, *DEGRADED_COPIES, *CODED_COPIES, *TREATMENTS):
            is_selected = table.match_copies(name)
            subsets = {"all": is_selected}
            if name == UNALTERED:
                subsets |= {kind: is_selected & (table.is_bonafide | self._match_kind(kind)) for kind in self._kinds}
            for subset, is_member in subsets.items():
                if table.has_both_classes(is_member):
                    yield {"condition": name, "subset": subset, **self._compute_figures(is_member)}

    def compute_error_rates(self, is_selected: BoolArray, data_name: str, role: DataRole) -> ErrorRates:
        """Return the wrong verdicts among the selected rows, which must include both classes."""
        is_bonafide = is_selected & self.table.is_bonafide
        is_spoof = is_selected & ~self.table.is_bonafide
        kinds = [kind for kind in self._kinds if (is_spoof & self._match_kind(kind)).any()]
        return ErrorRates(
            data_name=data_name,
            role=role,
            counts=ErrorCounts(self._count_errors(is_bonafide), self._count_errors(is_spoof)),
            misses_by_attack={kind: self._count_errors(is_spoof & self._match_kind(kind)) for kind in kinds},
            is_held_out=role == DataRole.TEST,
            decided_counts=DecidedCounts(int(self.is_decided[is_bonafide].sum()), int(self.is_decided[is_spoof].sum())),
        )

    @property
    def _kinds(self) -> Sequence[str]:
        return sorted({recording.kind for recording in self.table.recordings} - {""})

    def _match_kind(self, kind: str) -> BoolArray:
        return np.array([recording.kind == kind for recording in self.table.recordings])

    def _sample_source_weights(self) -> FloatArray:
        return sample_group_weights(int(self.table.source_indices.max()) + 1, _DRAW_COUNT, seed=0)

    def _count_errors(self, is_selected: BoolArray) -> Proportion:
        """The interval is the union of those over sources and over recordings: the first is empty without errors."""
        proportion = Proportion(int(self.is_error[is_selected].sum()), int(is_selected.sum()))
        _, source_interval = self._estimate_rate(self.is_error, is_selected)
        bounds = (*proportion.compute_interval(), *(source_interval or ()))
        return proportion._replace(interval=(min(bounds), max(bounds)))

    def _estimate_rate(self, is_event: BoolArray, is_selected: BoolArray) -> tuple[float, Interval | None]:
        weights = self._sample_source_weights()
        sources = self.table.source_indices
        event_counts = np.bincount(sources[is_selected & is_event], minlength=weights.shape[1])
        total_counts = np.bincount(sources[is_selected], minlength=weights.shape[1])
        with np.errstate(invalid="ignore"):  # a draw may lack the selected rows
            draws = weights @ event_counts / (weights @ total_counts)
        return self._add_interval(float(event_counts.sum() / total_counts.sum()), draws)

    def _add_interval(self, estimate: float, draws: FloatArray) -> tuple[float, Interval | None]:
        has_enough_sources = len(np.unique(self.table.source_indices)) >= _MIN_SOURCES_FOR_INTERVALS
        return estimate, compute_interval(estimate, draws, _CONFIDENCE) if has_enough_sources else None

    def _compute_figures(self, is_selected: BoolArray) -> dict[str, object]:
        table = self.table
        weights = self._sample_source_weights()
        classes = np.where(table.is_bonafide, POSITIVE, SPOOF)
        ranking = Ranking(self.llrs[is_selected], classes[is_selected], table.source_indices[is_selected])
        estimates = compute_countermeasure_metrics(ranking, COUNTERMEASURE_COSTS)
        with np.errstate(invalid="ignore", divide="ignore"):
            resampled = ResampledTrials(GroupStatistics(ranking, weights.shape[1]), weights)
            draws = compute_countermeasure_metrics(resampled, COUNTERMEASURE_COSTS)
        figures = {name: self._add_interval(estimates[name].item(), draws[name]) for name in ("eer", "cllr")}
        figures["real_flagged"] = self._estimate_rate(self.is_error, is_selected & table.is_bonafide)
        figures["fake_missed"] = self._estimate_rate(self.is_error, is_selected & ~table.is_bonafide)
        figures["decided"] = self._estimate_rate(self.is_decided, is_selected)
        content: dict[str, object] = {"recordings": int(is_selected.sum())}
        return content | {name: [value, *(interval or ())] for name, (value, interval) in figures.items()}

    def format_scores(self) -> Iterator[str]:
        """Yield the lines of a score file for the unaltered recordings. `speaker` is the source, for the bootstrap."""
        is_unaltered = self.table.match_copies(UNALTERED)
        yield "utt\tspeaker\tattack\tlabel\tscore\n"
        for item, llr in zip(
            compress(self.table.recordings, is_unaltered), self.llrs[is_unaltered].tolist(), strict=True
        ):
            attack, label = ("-", "bonafide") if item.is_bonafide else (item.kind or "unknown", "spoof")
            yield f"{item.utterance_id}\tsource{item.source_index}\t{attack}\t{label}\t{llr!r}\n"


def format_validation(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return the results of `CrossValidation.list_rows` as a table for the terminal."""

    def create_cell(name: str, values: Sequence[float]) -> Cell:
        text, *bounds = (f"{value:.2f}" if name == "cllr" else f"{100 * value:.1f}" for value in values)
        return Cell(text, (bounds[0], bounds[1]) if bounds else None)

    table_rows = [
        Row(
            [row["condition"] if row["subset"] == "all" else f"- {row['subset']}"],
            [Cell(f"{row['recordings']:,}"), *(create_cell(name, row[name]) for name in _HEADINGS)],
        )
        for row in rows
    ]
    notes = ["The 95 % intervals resample whole sources."]
    return format_titled_table(Table("Cross-validation", ["copies"], ["count", *_HEADINGS.values()], table_rows, notes))
