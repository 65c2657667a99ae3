"""EERs by noise type and signal-to-noise ratio (SNR), in the layout of Tables 3 to 6 of Jiang and others."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.evaluation.results import EvaluationResult
from spoofkit.reports.metric_tables import build_metric_cell
from spoofkit.reports.tables import escape_control_characters, format_wrapped_table

_NOISE_CONDITION = re.compile(r"(?P<noise>[^+]+?)-(?P<snr>-?\d+(\.\d+)?)(?P<treatments>(\+.*)?)")


@dataclass(frozen=True)
class NoiseCondition:
    """A noise type, with any further treatments, at an SNR in dB."""

    noise_name: str
    snr_db: float


def parse_noise_condition(condition_name: str) -> NoiseCondition | None:
    """Parse NOISE-SNR, or return None for another name. `white-10+matched` is `white+matched` at 10 dB."""
    match = _NOISE_CONDITION.fullmatch(condition_name)
    return NoiseCondition(match["noise"] + match["treatments"], float(match["snr"])) if match else None


def format_noise_tables(results: Sequence[EvaluationResult], baseline_name: str | None) -> str:
    """Return, for each set, a table per noise type or other condition, and a table of their mean EERs.

    That last table also has each mean's relative change from the system `baseline_name`, if it is given.
    """
    results_by_set = defaultdict(list)
    for result in results:
        set_name, _ = result.section
        results_by_set[set_name].append(result)
    return "\n\n".join(
        table
        for set_name, set_results in results_by_set.items()
        for table in _format_set_tables(set_name, set_results, baseline_name)
    )


def _format_set_tables(set_name: str, results: Sequence[EvaluationResult], baseline_name: str | None) -> Iterator[str]:
    system_names = list(dict.fromkeys(result.system_name for result in results))
    results_by_series: defaultdict[str, list[tuple[float, EvaluationResult]]] = defaultdict(list)
    for result in results:
        _, condition_name = result.section
        condition = parse_noise_condition(condition_name) or NoiseCondition(condition_name, np.inf)
        results_by_series[condition.noise_name].append((condition.snr_db, result))

    mean_eers = {}
    noisy_mean_eers = []
    for series_name, series in results_by_series.items():
        snrs = sorted({snr_db for snr_db, _ in series}, reverse=True)
        eers = np.full((len(snrs), len(system_names)), np.nan)
        for snr_db, result in series:
            eers[snrs.index(snr_db), system_names.index(result.system_name)] = result.primary_eer
        mean_eers[series_name] = eers.mean(axis=0)
        if snrs == [np.inf]:
            rows = [["system", "EER %"]]
            for _, result in series:
                rows.append(
                    [result.system_name, build_metric_cell(result.pooled, result.task.primary_metric).full_text]
                )
        else:
            rows = [["SNR dB", *system_names]]
            rows += [_format_eer_row(f"{snr_db:g}", row) for snr_db, row in zip(snrs, eers, strict=True)]
            rows.append(_format_eer_row("mean", mean_eers[series_name]))
            noisy_mean_eers.append(mean_eers[series_name])
        yield _format_titled_table(f"EER % on {set_name}, {series_name}", rows)
    if len(noisy_mean_eers) > 1:
        mean_eers["all noise"] = np.mean(noisy_mean_eers, axis=0)
    yield _format_titled_table(f"Mean EER % on {set_name}", _list_mean_rows(mean_eers, system_names, baseline_name))


def _list_mean_rows(
    mean_eers: Mapping[str, FloatArray], system_names: list[str], baseline_name: str | None
) -> list[list[str]]:
    rows = [["", *system_names], *(_format_eer_row(series_name, eers) for series_name, eers in mean_eers.items())]
    if baseline_name in system_names:
        for series_name, eers in mean_eers.items():
            baseline_eer = eers[system_names.index(baseline_name)]
            if baseline_eer > 0:
                changes = ("-" if np.isnan(eer) else f"{eer / baseline_eer - 1:+.0%}" for eer in eers)
                rows.append([f"{series_name}, against {baseline_name}", *changes])
    return rows


def _format_eer_row(row_name: str, eers: FloatArray) -> list[str]:
    return [row_name, *(METRICS["eer"].format_value(None if np.isnan(eer) else eer, is_compact=True) for eer in eers)]


def _format_titled_table(title: str, rows: Sequence[Sequence[str]]) -> str:
    return f"{escape_control_characters(title)}\n{format_wrapped_table(rows, text_columns=1)}"
