"""Dataclass fields that carry their own help and limits, so that flags, conf lines and checks derive from them."""

import dataclasses
import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from spoofkit.errors import DataError

TRUTH_VALUES = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class Option(NamedTuple):
    """The name, type, default, help text and valid values of one option."""

    name: str
    kind: type
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    def parse_value(self, value: object) -> Any:
        """Convert `value`, a Python value or the text of a flag, to this option's type, or raise `DataError`."""
        text = str(value).strip().lower()
        if self.kind is bool:
            if text in TRUTH_VALUES:
                return TRUTH_VALUES[text]
            expected = "true or false"
        elif self.kind is str:
            if text in self.choices:
                return text
            expected = "one of " + ", ".join(self.choices)
        else:
            try:
                number = float(text)
                if self.low <= number <= self.high and math.isfinite(number) and self.kind(number) == number:
                    return self.kind(number)
            except ValueError:
                pass
            expected = "a whole number" if self.kind is int else "a number"
            expected += f" from {self.low:g} to {self.high:g}" if math.isfinite(self.high) else ""
        raise DataError(f"{format_flag(self.name)} is {str(value)!r}, but must be {expected}")


def option(default: Any, help: str, **limits: Any) -> Any:
    """Declare an option. A subclass changes the default by plain assignment and inherits the rest."""
    return dataclasses.field(default=default, metadata={"help": help, **limits})


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`."""
    return "--" + name.replace("_", "-")


def format_option_value(value: object) -> str:
    """Return `value` in the syntax of a conf file."""
    if isinstance(value, list):
        return ",".join(map(format_option_value, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value).lower()


@cache
def _collect_options(option_class: Any) -> dict[str, Option]:
    declared = {
        field.name: field.metadata
        for base in reversed(option_class.__mro__[:-1])
        for field in dataclasses.fields(base)
        if field.metadata
    }
    return {
        field.name: Option(field.name, field.type, field.default, **declared[field.name])  # type: ignore[arg-type]
        for field in dataclasses.fields(option_class)
    }


@dataclasses.dataclass(frozen=True, kw_only=True)
class Configurable:
    """A dataclass whose fields are options, which are converted and validated on construction."""

    def __post_init__(self) -> None:
        for name, spec in self.list_options().items():
            object.__setattr__(self, name, spec.parse_value(getattr(self, name)))

    @classmethod
    def list_options(cls) -> dict[str, Option]:
        """Return the options by name, in field order."""
        return _collect_options(cls)  # type: ignore[arg-type]

    @classmethod
    def check_option_names(cls, names: Iterable[str]) -> None:
        """Raise `DataError`, with the closest match, if one of `names` is not an option."""
        for name in names:
            if name not in cls.list_options():
                from difflib import get_close_matches

                close_matches = get_close_matches(name, cls.list_options(), 1)
                remedy = (
                    f"did you mean {format_flag(close_matches[0])}?"
                    if close_matches
                    else "see `spoofkit extract-feats --help`"
                )
                raise DataError(f"{getattr(cls, 'name', cls.__name__)} has no option {format_flag(name)}; {remedy}")
