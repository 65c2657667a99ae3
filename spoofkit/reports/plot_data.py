"""Reducing any number of scores to the few kilobytes that a report's plots need."""

import numpy as np

from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.results import PlotData
from spoofkit.evaluation.tasks import Task
from spoofkit.labels import POSITIVE

_DET_POINTS_PER_CLASS = 200
_BIN_COUNT = 60
_TRIALS_PER_OUTLIER = 200


def compute_plot_data(task: Task, ranking: Ranking) -> PlotData:
    """Return points of the DET curve and a histogram per class.

    The histogram's range excludes the lowest and highest 0.5 % of each class, which are counted in the end bins.
    """
    points = ranking.subsample_points(_DET_POINTS_PER_CLASS)
    class_scores = {label: ranking.scores[ranking.classes == index] for index, label in task.class_names.items()}
    low = float(min(scores[len(scores) // _TRIALS_PER_OUTLIER] for scores in class_scores.values()))
    high = float(max(scores[-1 - len(scores) // _TRIALS_PER_OUTLIER] for scores in class_scores.values()))
    # The lower limits keep the edges distinct when the range is zero or close to the floating-point resolution.
    margin = max(0.02 * (high - low), 1e-6 * abs(high), 1e-300) if high > low else max(0.5, abs(high) / 2)
    bin_edges = np.linspace(low - margin, high + margin, _BIN_COUNT + 1)
    return PlotData(
        miss_rates=ranking.curve.get_rejection_rates(POSITIVE)[0, points].tolist(),
        false_alarm_rates=ranking.curve.get_acceptance_rates(*task.negative_classes)[0, points].tolist(),
        bin_edges=bin_edges.tolist(),
        histograms={
            label: np.diff(np.searchsorted(scores, bin_edges[1:-1]), prepend=0, append=len(scores)).tolist()
            for label, scores in class_scores.items()
        },
    )
