"""The class priors and error costs of the detection cost functions."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

from spoofkit.errors import DataError

PRIOR_NAMES = ("p_target", "p_nontarget", "p_spoof")
COST_PARAMETER_NAMES = (*PRIOR_NAMES, "c_miss", "c_fa", "c_fa_spoof")
"""The JSON keys of `Costs`, which are also keywords of `evaluate` and `compute_metrics`."""

_PRIOR_SUM_TOLERANCE = 1e-9


class Costs(NamedTuple):
    """The parameters of a detection cost function.

    Attributes
    ----------
    p_target, p_nontarget, p_spoof : float
        The class priors, which sum to 1.
    c_miss, c_fa, c_fa_spoof : float
        The costs of rejecting a target, of accepting a nontarget and of accepting a spoof.
    """

    p_target: float
    p_nontarget: float
    p_spoof: float
    c_miss: float
    c_fa: float
    c_fa_spoof: float

    def to_dict(self) -> dict[str, float]:
        """Return the parameters by JSON key."""
        values = (self.p_target, self.p_nontarget, self.p_spoof, self.c_miss, self.c_fa, self.c_fa_spoof)
        return dict(zip(COST_PARAMETER_NAMES, values, strict=True))

    @classmethod
    def from_dict(cls, content: Mapping[str, float]) -> Self:
        """Invert `to_dict`."""
        return cls(*(content[name] for name in COST_PARAMETER_NAMES))

    def apply_overrides(self, overrides: Mapping[str, float | None]) -> Self:
        """Return a copy with the values in `overrides`, whose None entries are ignored.

        The other priors are rescaled so that the sum stays 1. `c_fa` is also the default of `c_fa_spoof`.
        """
        values = {name: value for name, value in overrides.items() if value is not None}
        for name, value in values.items():
            if name not in COST_PARAMETER_NAMES:
                raise DataError(f"unknown prior or cost {name!r}; choose from {', '.join(COST_PARAMETER_NAMES)}")
            if not 0 <= value < math.inf:
                raise DataError(f"{name} is {value}; priors and costs must be finite and not negative")
        if "c_fa" in values:
            values.setdefault("c_fa_spoof", values["c_fa"])
        defaults = self.to_dict()
        free_priors = {name: defaults[name] for name in PRIOR_NAMES if name not in values}
        remainder = 1 - sum(values.get(name, 0) for name in PRIOR_NAMES)
        is_sum_too_high = remainder < -_PRIOR_SUM_TOLERANCE
        is_sum_too_low = not free_priors and remainder > _PRIOR_SUM_TOLERANCE
        if is_sum_too_high or is_sum_too_low:
            raise DataError(f"the priors add up to {1 - remainder:g}; they must add up to 1")
        if len(free_priors) < len(PRIOR_NAMES):
            free_sum = sum(free_priors.values())
            for name, prior in free_priors.items():
                values[name] = max(0.0, remainder) * (prior / free_sum if free_sum else 1)
        return self.from_dict(defaults | values)


TANDEM_COSTS = Costs(0.9405, 0.0095, 0.05, 1, 10, 10)
"""The parameters of the t-DCF in ASVspoof 2019 and 2021, and of the a-DCF in ASVspoof 5."""
COUNTERMEASURE_COSTS = Costs(0.95, 0, 0.05, 1, 10, 10)
"""The parameters of the DCF in ASVspoof 5 track 1."""
VERIFICATION_COSTS = Costs(0.01, 0.99, 0, 1, 1, 1)
"""The defaults of Kaldi's `compute_min_dcf.py`."""
