"""The tandem detection cost function (t-DCF) of a countermeasure (CM) in series with a speaker verifier (ASV)."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.evaluation.costs import Costs
from spoofkit.evaluation.curves import Curve, Ranking
from spoofkit.evaluation.metrics import MetricDraws, compute_min_cost, find_eer_points
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF


class AsvRates(NamedTuple):
    """The fractions of targets that the ASV system rejects, and of nontargets and spoofs that it accepts."""

    miss_rate: float
    nontarget_acceptance_rate: float
    spoof_acceptance_rate: float

    @property
    def is_defined(self) -> bool:
        """False if the rates come from trials that lack a class."""
        return all(map(math.isfinite, self.to_dict().values()))

    def to_dict(self) -> dict[str, float]:
        """Return the rates by JSON key."""
        return {
            "miss": self.miss_rate,
            "nontarget": self.nontarget_acceptance_rate,
            "spoof": self.spoof_acceptance_rate,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, float]) -> Self:
        """Invert `to_dict`."""
        return cls(content["miss"], content["nontarget"], content["spoof"])


ASVSPOOF5_RATES = AsvRates(0.01880141010575793, 0.01881016557566423, 0.4607082907604729)
"""The pooled rates of the organisers' ASV system, which the ASVspoof 5 scorer uses by default."""


def compute_asv_threshold(scores: FloatArray, classes: IndexArray, splits_ties: bool = False) -> float:
    """Return the EER threshold of the ASV `scores` of target and nontarget trials, shape (trial_count,).

    As in the ASVspoof scorers, it is the highest score that is rejected at the EER, and the error rates are then
    counted with scores equal to it accepted. `splits_ties` is as in `Ranking`.
    """
    ranking = Ranking(scores, classes, splits_ties=splits_ties)
    curve = ranking.curve
    eer_point = find_eer_points(curve.get_rejection_rates(POSITIVE), curve.get_acceptance_rates(NONTARGET))[0]
    return float(ranking.scores[ranking.cut_indices[eer_point] - 1]) if eer_point else -math.inf


def compute_min_tdcf(cm_curve: Curve, asv_rates: AsvRates, costs: Costs, *bonafide_classes: int) -> MetricDraws:
    """Return the minimum t-DCF in its 2019 and 2021 forms. `bonafide_classes` are those that the CM should accept.

    With U = min(C1 P_miss + C2 P_fa) over the CM's operating points, the 2019 form is U / min(C1, C2) and the 2021
    form is (C0 + U) / (C0 + min(C1, C2)). The 2019 form is undefined if the ASV system rejects every spoof.
    """
    c0 = (
        costs.p_target * costs.c_miss * asv_rates.miss_rate
        + costs.p_nontarget * costs.c_fa * asv_rates.nontarget_acceptance_rate
    )
    c1 = costs.p_target * costs.c_miss - c0
    c2 = costs.p_spoof * costs.c_fa_spoof * asv_rates.spoof_acceptance_rate
    miss_rates = cm_curve.get_rejection_rates(*bonafide_classes)
    if c1 >= 0:
        min_costs = compute_min_cost(miss_rates, cm_curve.get_acceptance_rates(SPOOF), c1, c2)
    else:
        min_costs = np.full(len(miss_rates), np.nan)
    return {"min_tdcf_2019": min_costs / min(c1, c2), "min_tdcf": (c0 + min_costs) / (c0 + min(c1, c2))}
