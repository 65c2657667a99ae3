"""The speaker verifier (ASV) that the t-DCF assumes, and its error rates under each condition of a breakdown."""

import math
from collections.abc import Sequence

import numpy as np

from spoofkit.arrays import BoolArray
from spoofkit.evaluation.scorers import DEFAULT_SCORER, Scorer
from spoofkit.evaluation.tandem import AsvRates, compute_asv_threshold
from spoofkit.io.trials import Trials
from spoofkit.labels import CLASSES, POSITIVE, SPOOF
from spoofkit.operations.trial_grouping import Condition
from spoofkit.operations.trial_selection import get_subsystem_scores


class AsvReference:
    """An ASV system, or none.

    Parameters
    ----------
    fixed_rates : AsvRates, optional
        Its error rates under every condition.
    trials : Trials, optional
        Without `fixed_rates`, labelled trials with its scores.
    scorer : Scorer
        How the rates are derived from the scores.
    """

    def __init__(
        self, fixed_rates: AsvRates | None = None, trials: Trials | None = None, scorer: Scorer = DEFAULT_SCORER
    ) -> None:
        self._fixed_rates = fixed_rates
        self._trials = trials
        self._scorer = scorer
        self._masks: dict[Condition, BoolArray] = {}
        self._thresholds: dict[tuple[Condition, ...], float] = {}

    def compute_rates(self, conditions: Sequence[Condition] = ()) -> AsvRates | None:
        """Return the rates on the trials that meet `conditions`, which are NaN if a class is absent.

        A condition on a column that the ASV trials lack is ignored. The result is None if there is no system.
        """
        trials = self._trials
        if self._fixed_rates or trials is None:
            return self._fixed_rates
        assert trials.classes is not None
        conditions = [condition for condition in conditions if condition.column_name in trials.columns]
        is_selected = np.ones(len(trials), bool)
        for condition in conditions:
            is_selected &= self._get_mask(trials, condition)
        class_masks = [is_selected & (trials.classes == class_index) for class_index in CLASSES]
        if not all(mask.any() for mask in class_masks):
            return AsvRates(math.nan, math.nan, math.nan)

        scores = get_subsystem_scores(trials, "asv_score")
        bonafide_conditions = tuple(condition for condition in conditions if POSITIVE not in condition.common_classes)
        if bonafide_conditions not in self._thresholds:  # All attacks share a threshold, which takes a sort to find.
            rows = np.flatnonzero(is_selected & ~class_masks[SPOOF])
            threshold = compute_asv_threshold(scores[rows], trials.classes[rows], self._scorer.splits_ties)
            self._thresholds[bonafide_conditions] = threshold
        is_accepted = scores >= self._thresholds[bonafide_conditions]
        target_rate, nontarget_rate, spoof_rate = (
            int(np.count_nonzero(mask & is_accepted)) / int(np.count_nonzero(mask)) for mask in class_masks
        )
        return AsvRates(
            1 - target_rate, nontarget_rate, 1 - spoof_rate if self._scorer.inverts_asv_spoof_rate else spoof_rate
        )

    def _get_mask(self, trials: Trials, condition: Condition) -> BoolArray:
        """Return which of `trials` meet `condition`, shape (trial_count,)."""
        if condition not in self._masks:
            is_match = trials.columns[condition.column_name].match_values([condition.value])
            for class_index in condition.common_classes:
                is_match |= trials.classes == class_index
            self._masks[condition] = is_match
        return self._masks[condition]
