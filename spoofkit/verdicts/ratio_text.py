"""Likelihood ratios as text."""

import math


def format_ratio(llr: float) -> str:
    """Return `exp(llr)` to two significant digits, as in `160` or `1/25`."""
    magnitude = round_significant(math.exp(abs(llr)))
    return magnitude if llr >= 0 else f"1/{magnitude}"


def round_significant(value: float) -> str:
    """Return `value` to two significant digits, with thousands separators."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,g}"
