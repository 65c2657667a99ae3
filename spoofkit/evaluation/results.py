"""The result of evaluating one score file, and its JSON form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from spoofkit.evaluation.costs import Costs
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.tandem import AsvRates
from spoofkit.evaluation.tasks import TASKS, Task

type Interval = tuple[float, float]
type JsonObject = dict[str, Any]


def _parse_interval(bounds: Sequence[float]) -> Interval:
    low, high = bounds
    return float(low), float(high)


@dataclass(frozen=True)
class MetricValues:
    """The metrics of one set of trials. An undefined value is None, and `intervals` is None without a bootstrap."""

    values: Mapping[str, float | None] = field(default_factory=dict)
    intervals: Mapping[str, Interval] | None = None

    def get_interval(self, metric_name: str) -> Interval | None:
        """Return the confidence interval of a metric, if it has one."""
        return self.intervals.get(metric_name) if self.intervals else None

    def to_dict(self) -> JsonObject:
        """Return the JSON form."""
        if self.intervals is None:
            return dict(self.values)
        return {**self.values, "intervals": {name: list(bounds) for name, bounds in self.intervals.items()}}

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`. Other keys are ignored."""
        values = {name: None if content[name] is None else float(content[name]) for name in METRICS if name in content}
        if "intervals" not in content:
            return cls(values)
        return cls(values, {name: _parse_interval(bounds) for name, bounds in content["intervals"].items()})


@dataclass(frozen=True)
class Breakdown:
    """The metrics for each value of a key column, and their unweighted mean if there is any value."""

    by_value: Mapping[str, MetricValues] = field(default_factory=dict)
    mean: MetricValues | None = None


class PairedTest(NamedTuple):
    """A metric's difference from the baseline system's, with its bootstrap interval and two-sided p-value."""

    difference: float
    interval: Interval
    p_value: float

    def to_dict(self) -> JsonObject:
        """Return the JSON form."""
        return {"difference": self.difference, "interval": list(self.interval), "p_value": self.p_value}

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`."""
        return cls(float(content["difference"]), _parse_interval(content["interval"]), float(content["p_value"]))


class Comparison(NamedTuple):
    """The paired tests of a system against the system `baseline_name`, by metric name."""

    baseline_name: str
    tests: Mapping[str, PairedTest]

    def to_dict(self) -> JsonObject:
        """Return the JSON form."""
        return {"baseline": self.baseline_name, "metrics": {name: test.to_dict() for name, test in self.tests.items()}}

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`."""
        tests = content["metrics"]
        return cls(
            str(content["baseline"]), {name: PairedTest.from_dict(tests[name]) for name in METRICS if name in tests}
        )


class BootstrapSettings(NamedTuple):
    """How intervals were computed. `sampling_unit` names what was resampled, such as "speakers"."""

    draw_count: int
    sampling_unit: str
    confidence: float
    seed: int

    def to_dict(self) -> JsonObject:
        """Return the JSON form."""
        return {"draws": self.draw_count, "over": self.sampling_unit, "confidence": self.confidence, "seed": self.seed}

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`."""
        return cls(int(content["draws"]), str(content["over"]), float(content["confidence"]), int(content["seed"]))


class PlotData(NamedTuple):
    """Points of the DET curve, and a score histogram by label. `bin_edges` has one more entry than a histogram."""

    miss_rates: Sequence[float]
    false_alarm_rates: Sequence[float]
    bin_edges: Sequence[float]
    histograms: Mapping[str, Sequence[int]]

    def to_dict(self) -> JsonObject:
        """Return the JSON form."""
        return {
            "miss": self.miss_rates,
            "false_alarm": self.false_alarm_rates,
            "edges": self.bin_edges,
            "histograms": self.histograms,
        }

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`."""
        return cls(content["miss"], content["false_alarm"], content["edges"], content["histograms"])


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """The evaluation of one score file.

    Attributes
    ----------
    system_name, scores_path : str
        The system and its score file.
    set_name, condition_name : str, optional
        The names under which a report lists the result.
    task : Task
        The task that the key's classes selected.
    trial_counts, skipped_counts : mapping of str to int
        By label, the evaluated trials, and the trials that have no score because of `--skip-bad`.
    pooled : MetricValues
        The metrics over all evaluated trials.
    breakdowns : mapping of str to Breakdown
        The metrics by key column.
    costs : Costs
        The priors and costs.
    asv_rates : AsvRates, optional
        The ASV error rates of the pooled t-DCF.
    subset_name : str, optional
        The subset of an ASVspoof 2021 key that was selected by default.
    scorer_name : str, optional
        The challenge scorer whose conventions were followed.
    omitted_metrics : mapping of str to str
        For each metric that does not apply to these scores, the reason.
    bootstrap : BootstrapSettings, optional
        How the intervals were computed.
    comparison : Comparison, optional
        The paired tests against the first score file.
    plot_data : PlotData, optional
        The input of a report's plots.
    """

    system_name: str
    scores_path: str
    set_name: str | None = None
    condition_name: str | None = None
    task: Task
    trial_counts: Mapping[str, int]
    skipped_counts: Mapping[str, int] = field(default_factory=dict)
    pooled: MetricValues
    breakdowns: Mapping[str, Breakdown]
    costs: Costs
    asv_rates: AsvRates | None = None
    subset_name: str | None = None
    scorer_name: str | None = None
    omitted_metrics: Mapping[str, str] = field(default_factory=dict)
    bootstrap: BootstrapSettings | None = None
    comparison: Comparison | None = None
    plot_data: PlotData | None = None

    @property
    def section(self) -> tuple[str, str]:
        """The set and condition names in a report, with their defaults."""
        return self.set_name or "test", self.condition_name or "clean"

    @property
    def primary_eer(self) -> float:
        """The pooled EER, or the SASV-EER for a three-class key, as a fraction."""
        return self.pooled.values[self.task.primary_metric] or 0.0

    @property
    def attack_breakdown(self) -> Breakdown:
        """The breakdown by attack, which is empty if the key names no attacks."""
        return self.breakdowns.get("attack", Breakdown())

    @property
    def skipped_count(self) -> int:
        """The number of trials that have no score because of `--skip-bad`."""
        return sum(self.skipped_counts.values())

    def to_dict(self) -> JsonObject:
        """Return one object of `eval-metrics --json`. Optional members that have no value are absent."""
        optional_members = {
            "set": self.set_name,
            "condition": self.condition_name,
            "subset": self.subset_name,
            "scorer": self.scorer_name,
            "skipped": self.skipped_count,
            "skipped_by_label": dict(self.skipped_counts),
            "omitted_metrics": dict(self.omitted_metrics),
            "asv_rates": self.asv_rates and self.asv_rates.to_dict(),
            "bootstrap": self.bootstrap and self.bootstrap.to_dict(),
            "comparison": self.comparison and self.comparison.to_dict(),
            "sketch": self.plot_data and self.plot_data.to_dict(),
        }
        content = {
            "system": self.system_name,
            "scores": self.scores_path,
            "task": self.task.name,
            "trials": dict(self.trial_counts),
            **self.pooled.to_dict(),
            "costs": self.costs.to_dict(),
            **{name: value for name, value in optional_members.items() if value},
        }
        for column_name, breakdown in self.breakdowns.items():
            content[f"by_{column_name}"] = {value: metrics.to_dict() for value, metrics in breakdown.by_value.items()}
            if breakdown.mean:
                content[f"mean_by_{column_name}"] = breakdown.mean.to_dict()
        return content

    @classmethod
    def from_dict(cls, content: JsonObject) -> Self:
        """Invert `to_dict`. Malformed content raises KeyError, TypeError, ValueError or AttributeError."""
        task = TASKS[content["task"]]
        pooled = MetricValues.from_dict(content)
        if pooled.values[task.primary_metric] is None:
            raise ValueError(f"{task.primary_metric} is null")
        breakdowns = {}
        for name in content:
            if name.startswith("by_"):
                by_value = {value: MetricValues.from_dict(metrics) for value, metrics in content[name].items()}
                mean = MetricValues.from_dict(content[f"mean_{name}"]) if f"mean_{name}" in content else None
                breakdowns[name.removeprefix("by_")] = Breakdown(by_value, mean)
        return cls(
            system_name=str(content["system"]),
            scores_path=str(content["scores"]),
            set_name=content.get("set"),
            condition_name=content.get("condition"),
            task=task,
            trial_counts={label: int(count) for label, count in content["trials"].items()},
            skipped_counts={label: int(count) for label, count in content.get("skipped_by_label", {}).items()},
            pooled=pooled,
            breakdowns=breakdowns,
            costs=Costs.from_dict(content["costs"]),
            asv_rates=AsvRates.from_dict(content["asv_rates"]) if "asv_rates" in content else None,
            subset_name=content.get("subset"),
            scorer_name=content.get("scorer"),
            omitted_metrics=content.get("omitted_metrics", {}),
            bootstrap=BootstrapSettings.from_dict(content["bootstrap"]) if "bootstrap" in content else None,
            comparison=Comparison.from_dict(content["comparison"]) if "comparison" in content else None,
            plot_data=PlotData.from_dict(content["sketch"]) if "sketch" in content else None,
        )
