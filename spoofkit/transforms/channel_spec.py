"""The syntax of `--through`: transforms joined by `+`, each as `NAME:OPTION=VALUE:OPTION=VALUE`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from spoofkit.errors import DataError
from spoofkit.features.options import TRUTH_VALUES, format_option_value
from spoofkit.transforms.base import TRANSFORMS, ChannelOptions, ChannelValue, is_channel_name, list_channel_names

_ESCAPED_SEPARATOR = re.compile(r"\\([+:,])")
_TYPE_DESCRIPTIONS: dict[type, str] = {bool: "true or false", int: "an integer", float: "a number"}


@dataclass(frozen=True)
class StageSpec:
    """One transform of a channel: its registered `name`, and the `options` that were given."""

    name: str
    options: ChannelOptions

    def format_label(self) -> str:
        """Return a form that suits an utterance id, such as `opus-kbps14`. A path counts by its stem."""
        words = [
            Path(os.path.abspath(value)).stem if isinstance(value, Path) else name + format_option_value(value)
            for name, value in self.options.items()
        ]
        return "-".join([self.name, *(re.sub(r"[^\w.-]", "_", word) for word in words)])


@dataclass(frozen=True)
class ChannelSpec:
    """A parsed `--through` value: the `stages` in the order in which they are applied."""

    stages: tuple[StageSpec, ...]

    def format_label(self) -> str:
        """Return a form that suits an utterance id, such as `room-rirs+opus-kbps14`."""
        return "+".join(stage.format_label() for stage in self.stages)

    def add_default_options(self, transform_name: str, defaults: ChannelOptions) -> ChannelSpec:
        """Return the channel with `defaults` for the options that its stages called `transform_name` do not give."""
        stages = [
            StageSpec(stage.name, {**defaults, **stage.options}) if stage.name == transform_name else stage
            for stage in self.stages
        ]
        return ChannelSpec(tuple(stages))

    def list_paths(self) -> list[str]:
        """Return the files and directories that the options name."""
        return [str(value) for stage in self.stages for value in stage.options.values() if isinstance(value, Path)]


def split_unescaped(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` that does not follow a backslash."""
    return re.split(rf"(?<!\\){re.escape(separator)}", text)


def parse_channel(text: str) -> ChannelSpec:
    """Parse `text`, such as `room:path=rirs+opus:kbps=14`. No file is read.

    Raises
    ------
    DataError
        If a transform or an option is unknown, a required option is missing, or a value has the wrong type.
    """
    if is_channel_name(text):  # a plug-in's name may contain a separator
        return ChannelSpec((_parse_stage(text, []),))
    stage_fields = [split_unescaped(stage_text, ":") for stage_text in split_unescaped(text, "+")]
    return ChannelSpec(tuple(_parse_stage(name.strip(), assignments) for name, *assignments in stage_fields))


def _parse_stage(name: str, assignments: list[str]) -> StageSpec:
    if not is_channel_name(name):
        raise DataError(f"{name!r} is not one of {', '.join(list_channel_names())}")
    transform_class = TRANSFORMS.get_class(name)
    option_types = transform_class.get_channel_option_types()
    options: dict[str, ChannelValue] = {}
    for assignment in assignments:
        option_name, _, value = assignment.partition("=")
        option_name = option_name.replace("-", "_")
        if option_name not in option_types:
            choices = ", ".join(f"{choice}=VALUE" for choice in option_types) or "none"
            raise DataError(f"{name} has no option {option_name!r}; it takes {choices}")
        if not value or option_name in options:
            raise DataError(f"the option {option_name} of {name} needs one value; write {name}:{option_name}=VALUE")
        option_type = option_types[option_name]
        try:
            options[option_name] = _parse_value(_ESCAPED_SEPARATOR.sub(r"\1", value), option_type)
        except KeyError, ValueError:
            raise DataError(
                f"the option {option_name} of {name} is {value!r}, but must be {_TYPE_DESCRIPTIONS[option_type]}"
            ) from None
    for option_name in transform_class.list_required_options():
        if option_name not in options:
            raise DataError(f"{name} needs the option {option_name}; write {name}:{option_name}=VALUE")
    return StageSpec(name, options)


def _parse_value(text: str, option_type: type) -> ChannelValue:
    if option_type is bool:
        return TRUTH_VALUES[text.lower()]
    if option_type is Path:
        return Path(os.path.expanduser(text))  # a shell does not expand `~` inside an argument
    value: ChannelValue = option_type(text)
    return value
