"""The JSON key, table heading and number format of each metric."""

from typing import NamedTuple


class Metric(NamedTuple):
    """How a metric is displayed.

    Attributes
    ----------
    title : str
        The name in tables and plots.
    is_rate : bool
        True if the value is a fraction, which is displayed as a percentage.
    is_higher_better : bool
        False for error rates and costs.
    needs_llrs : bool
        True if the metric interprets scores as natural-log likelihood ratios (LLRs).
    """

    title: str
    is_rate: bool = False
    is_higher_better: bool = False
    needs_llrs: bool = False

    @property
    def heading(self) -> str:
        """The title with its unit."""
        return f"{self.title} %" if self.is_rate else self.title

    def format_value(self, value: float | None, is_compact: bool = False) -> str:
        """Return `value` as text, or `-` for None. `is_compact` drops the last decimal."""
        if value is None:
            return "-"
        if self.is_rate:
            return format(100 * value, ".2f" if is_compact else ".3f")
        return format(value, ".3f" if is_compact else ".4f")


METRICS = {
    "eer": Metric("EER", is_rate=True),
    "sasv_eer": Metric("SASV-EER", is_rate=True),
    "sv_eer": Metric("SV-EER", is_rate=True),
    "spf_eer": Metric("SPF-EER", is_rate=True),
    "min_adcf": Metric("min a-DCF"),
    "teer": Metric("t-EER", is_rate=True),
    "min_tdcf_2019": Metric("min t-DCF 2019"),
    "min_tdcf": Metric("min t-DCF"),
    "detection_rate": Metric("detection rate", is_rate=True, is_higher_better=True),
    "false_alarm_rate": Metric("false-alarm rate", is_rate=True),
    "shift_error": Metric("shift error"),
    "min_dcf": Metric("min DCF"),
    "act_dcf": Metric("act DCF", needs_llrs=True),
    "cllr": Metric("Cllr", needs_llrs=True),
    "min_cllr": Metric("min Cllr"),
    "paper_cost": Metric("paper cost"),
}
"""The metrics by JSON key, in the order of table columns."""
