"""Named settings in the hashable form that a FeatureSpec holds."""

from collections.abc import Iterator, Mapping

from spoofkit.errors import DataError
from spoofkit.features.options import format_flag, format_option_value

type OptionValue = bool | int | float | str | tuple[OptionValue, ...]
type OptionItems = tuple[tuple[str, OptionValue], ...]
"""A hashable mapping: (name, value) pairs, with tuples for JSON's lists."""


def freeze_options(options: Mapping[str, object]) -> OptionItems:
    """Return the JSON object `options`, of scalars and nested lists, in hashable form, sorted by name."""
    return tuple((name, _freeze_value(options[name])) for name in sorted(options))


def thaw_options(options: OptionItems) -> dict[str, object]:
    """Invert `freeze_options`."""
    return {name: _thaw_value(value) for name, value in options}


def _freeze_value(value: object) -> OptionValue:
    if isinstance(value, list | tuple):
        return tuple(map(_freeze_value, value))
    if isinstance(value, bool | int | float | str):
        return value
    raise DataError(f"the setting {value!r} is not a number, a string or a list")


def _thaw_value(value: OptionValue) -> object:
    return list(map(_thaw_value, value)) if isinstance(value, tuple) else value


def format_options(options: OptionItems) -> Iterator[tuple[str, str]]:
    """Yield the flag and the value of each of `options`, as a command line spells them."""
    for name, value in thaw_options(options).items():
        yield format_flag(name), format_option_value(value)


def compare_options(expected: OptionItems, actual: OptionItems) -> list[str]:
    """Return a phrase for each option that both `expected` and `actual` have, with different values."""
    actual_values = thaw_options(actual)
    return [
        f"{format_flag(name)} is {format_option_value(actual_values[name])}, not {format_option_value(value)}"
        for name, value in thaw_options(expected).items()
        if actual_values.get(name, value) != value
    ]
