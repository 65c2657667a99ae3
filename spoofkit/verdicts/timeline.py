"""The timeline of a recording: an LLR for each half second, from overlapping windows with their own calibration."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.numerics.calibration import Calibration, fit_calibration
from spoofkit.verdicts.error_rates import ErrorCounts

WINDOW_SECONDS = 1.5

_CELL_SECONDS = 0.5
_MAX_SECONDS_WITH_OVERLAP = 300
_MIN_WINDOW_SHIFT_SECONDS = 0.01
_DEFAULT_THRESHOLD = -math.log(10)
_NO_WINDOW = -1


class ScoredWindow(NamedTuple):
    """A window's `start` in seconds, and its subsystem `scores`, shape (subsystem_count,)."""

    start: float
    scores: FloatArray


@dataclass(frozen=True)
class TimelineInterval:
    """The time from `start` to `end` in seconds, its `llr`, and the subsystem that contributed most to that."""

    start: float
    end: float
    llr: float
    subsystem_name: str

    def to_dict(self) -> dict[str, object]:
        """Return an item of `timeline` or `stretches` in `check --json`."""
        return {
            "start": self.start,
            "end": self.end,
            "log_likelihood_ratio": self.llr,
            "subsystem": self.subsystem_name,
        }


@dataclass(frozen=True)
class WindowCalibration:
    """The calibration of windows, whose scores are distributed differently from those of whole recordings.

    Attributes
    ----------
    calibration : Calibration
        The map from a window's subsystem scores to its LLR.
    threshold : float
        The LLR below which a window is marked.
    counts : ErrorCounts
        The errors on the calibration windows at that threshold.
    """

    calibration: Calibration
    threshold: float
    counts: ErrorCounts

    @classmethod
    def fit_scores(cls, scores: FloatArray, is_bonafide: BoolArray, head_counts: Sequence[int]) -> Self:
        """Fit to one window per recording. The parameters are those of `fit_calibration`."""
        calibration = fit_calibration(scores, is_bonafide, head_counts)
        threshold = max(_DEFAULT_THRESHOLD, calibration.min_llr / 2)
        counts = ErrorCounts.from_llrs(calibration.compute_llrs(scores), is_bonafide, threshold)
        return cls(calibration, threshold, counts)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        return self._describe_windows() | {"calibration": self.calibration.to_dict()}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(Calibration.from_dict(content["calibration"]), content["threshold"], ErrorCounts.from_dict(content))

    def compute_error_rates(self) -> dict[str, object]:
        """Return the `window_error_rates` entry of `check --json`."""
        return self._describe_windows() | self.counts.compute_rates()

    def _describe_windows(self) -> dict[str, object]:
        return {"seconds": WINDOW_SECONDS, "threshold": self.threshold, **self.counts.to_dict()}


@dataclass(frozen=True)
class Timeline:
    """The evidence along time.

    Attributes
    ----------
    cells : list of TimelineInterval
        The half seconds that a window with speech covers.
    stretches : list of TimelineInterval
        The runs of cells below the threshold, each with the LLR and subsystem of its lowest cell.
    window_calibration : WindowCalibration
        What gave the LLRs and the threshold.
    """

    cells: list[TimelineInterval]
    stretches: list[TimelineInterval]
    window_calibration: WindowCalibration


def compute_window_starts(start: float, end: float) -> list[float]:
    """Return the start times of the windows for the speech from `start` to `end`, all in seconds."""
    last_start = end - WINDOW_SECONDS
    if last_start < start:
        return []
    shift = _CELL_SECONDS if end - start <= _MAX_SECONDS_WITH_OVERLAP else WINDOW_SECONDS
    return [*np.arange(start, last_start - _MIN_WINDOW_SHIFT_SECONDS, shift).tolist(), last_start]


def build_timeline(
    windows: Sequence[ScoredWindow],
    start: float,
    end: float,
    window_calibration: WindowCalibration,
    subsystem_names: Sequence[str],
) -> Timeline:
    """Give each half second the lowest LLR of the windows that cover it, as a partly fake window may score as real.

    Parameters
    ----------
    windows : sequence of ScoredWindow
        One or more windows with speech.
    start, end : float
        The times in seconds at which the speech starts and ends.
    window_calibration : WindowCalibration
        The system's calibration of windows.
    subsystem_names : sequence of str
        The name of each column of the scores.
    """
    edges = [*np.arange(start, end - _CELL_SECONDS / 2, _CELL_SECONDS).tolist(), end]
    cell_centres = np.add(edges[:-1], edges[1:]) / 2
    calibration = window_calibration.calibration
    scores = np.array([window.scores for window in windows])
    lowest_window_indices = np.full(len(cell_centres), _NO_WINDOW)
    for index in np.argsort(-calibration.fuse_scores(scores)):
        window_start = windows[index].start
        first_cell, stop_cell = np.searchsorted(cell_centres, (window_start, window_start + WINDOW_SECONDS))
        lowest_window_indices[first_cell:stop_cell] = index

    llrs = calibration.compute_llrs(scores).tolist()
    subsystem_indices = calibration.compute_contributions(scores).argmax(axis=1)
    cells = [
        TimelineInterval(cell_start, cell_end, llrs[index], subsystem_names[subsystem_indices[index]])
        for cell_start, cell_end, index in zip(edges[:-1], edges[1:], lowest_window_indices, strict=True)
        if index != _NO_WINDOW
    ]
    marked_cells = [cell for cell in cells if cell.llr < window_calibration.threshold]
    return Timeline(cells, _merge_adjacent_cells(marked_cells), window_calibration)


def format_time_range(interval: TimelineInterval) -> str:
    """Return the times of `interval`, as in `58.5 s to 1:02.0`."""
    return f"{format_time(interval.start)} to {format_time(interval.end)}"


def format_time(seconds: float) -> str:
    """Return `seconds` as in `58.5 s`, or from one minute on as in `1:02.0`."""
    minutes, remainder = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{remainder:04.1f}" if minutes else f"{remainder:.1f} s"


def _merge_adjacent_cells(cells: Sequence[TimelineInterval]) -> list[TimelineInterval]:
    stretches: list[TimelineInterval] = []
    for cell in cells:
        if stretches and stretches[-1].end == cell.start:
            lowest = min(stretches[-1], cell, key=lambda interval: interval.llr)
            stretches[-1] = replace(lowest, start=stretches[-1].start, end=cell.end)
        else:
            stretches.append(cell)
    return stretches
