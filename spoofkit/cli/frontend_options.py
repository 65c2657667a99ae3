"""The flags of the front-ends, which are derived from their dataclasses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import override

import click

from spoofkit.cli.common import stack_decorators
from spoofkit.cli.parameters import INPUT_PATH, RegisteredName
from spoofkit.features import FRONTENDS
from spoofkit.features.base import Frontend
from spoofkit.features.options import TRUTH_VALUES, Option, format_flag, format_option_value

_METAVARS = {bool: "BOOL", int: "N", float: "X", str: "WORD"}

_DEFAULT_FRONTEND = "mfcc"


class _TypeOption(click.Option):
    """The option --type. Listing the front-ends imports all of them, so its help text is built on demand."""

    @override
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        names = ", ".join(FRONTENDS.list_builtin_names())
        self.help = f"The front-end: {names}, or that of a plug-in.  [default: {_DEFAULT_FRONTEND}]"
        return super().get_help_record(ctx)


frontend_options = stack_decorators(
    click.option(
        "--type",
        "frontend_name",
        metavar="NAME",
        type=RegisteredName(lambda name: name.lower() in FRONTENDS, FRONTENDS.list_names),
        cls=_TypeOption,
    ),
    click.option(
        "--config",
        "config_names",
        type=INPUT_PATH,
        multiple=True,
        metavar="FILE",
        help="A file of --name=value lines, or the name of a shipped one, such as `rp`.",
    ),
)
"""Adds --type and --config to a `FrontendCommand`."""


class _FrontendFlag(click.Option):
    """The flag of a front-end option. Its value stays text until the front-end is known."""

    is_boolean: bool


class FrontendCommand(click.Command):
    """A command with a flag for each option of every front-end, which it receives as keyword arguments.

    As in Kaldi, a boolean may be written `--vad` or `--vad=false`, and underscores may replace dashes.
    """

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        arguments = list(map(_replace_underscores, args))
        frontend_name = _find_frontend_name(arguments)
        self._set_frontend_flags([frontend_name] if frontend_name in FRONTENDS else [])
        known_flags = {flag for parameter in self.params for flag in parameter.opts}
        used_flags = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
        if not used_flags <= known_flags or "-h" in arguments or ctx.resilient_parsing:
            # Help, shell completion and unknown flags need every front-end, which would slow other runs.
            self._set_frontend_flags(FRONTENDS.list_names())
        return super().parse_args(ctx, self._complete_booleans(arguments))

    def _set_frontend_flags(self, frontend_names: Sequence[str]) -> None:
        frontend_classes = tuple(map(FRONTENDS.get_class, frontend_names))
        fixed_parameters = [parameter for parameter in self.params if not isinstance(parameter, _FrontendFlag)]
        self.params = [*fixed_parameters, *_create_flags(frontend_classes)]

    def _complete_booleans(self, arguments: Sequence[str]) -> list[str]:
        boolean_flags = {flag.opts[0] for flag in self.params if isinstance(flag, _FrontendFlag) and flag.is_boolean}
        completed = []
        for argument, next_argument in zip(arguments, [*arguments[1:], ""], strict=False):
            flag, _, value = argument.partition("=")
            if argument in boolean_flags and next_argument.lower() not in ("true", "false"):
                completed.append(f"{flag}=true")
            elif flag == "--allow-upsample" and value.lower() in TRUTH_VALUES:  # a click flag takes no value
                completed += [flag] if TRUTH_VALUES[value.lower()] else []
            else:
                completed.append(argument)
        return completed


def _find_frontend_name(arguments: Sequence[str]) -> str:
    """Return the value of the last --type in `arguments`, or the default."""
    frontend_name = _DEFAULT_FRONTEND
    for argument, next_argument in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, separator, value = argument.partition("=")
        if flag == "--type":
            frontend_name = value if separator else next_argument
    return frontend_name.lower()


def _replace_underscores(argument: str) -> str:
    flag, separator, value = argument.partition("=")
    return flag.replace("_", "-") + separator + value if flag.startswith("--") else argument


def _create_flags(frontend_classes: Sequence[type[Frontend]]) -> list[_FrontendFlag]:
    options_by_name: dict[str, dict[str, Option]] = defaultdict(dict)
    for frontend_class in frontend_classes:
        for name, option in frontend_class.list_options().items():
            options_by_name[name][frontend_class.name] = option
    return [_create_flag(name, options, len(frontend_classes)) for name, options in options_by_name.items()]


def _create_flag(name: str, option_by_frontend: Mapping[str, Option], frontend_count: int) -> _FrontendFlag:
    option = next(iter(option_by_frontend.values()))
    choices = dict.fromkeys(choice for option in option_by_frontend.values() for choice in option.choices)
    choices_help = f" One of {', '.join(choices)}." if choices else ""
    help_text = f"{option.help}{choices_help}  [{_format_defaults(option_by_frontend, frontend_count)}]"
    flag = _FrontendFlag([format_flag(name), name], metavar=_METAVARS[option.kind], help=help_text)
    flag.is_boolean = option.kind is bool
    return flag


def _format_defaults(option_by_frontend: Mapping[str, Option], frontend_count: int) -> str:
    """List the front-ends by default value, the most common value last."""
    frontends_by_default = defaultdict(list)
    for frontend_name, option in option_by_frontend.items():
        frontends_by_default[format_option_value(option.default)].append(frontend_name)
    groups = sorted(frontends_by_default.items(), key=lambda group: len(group[1]))
    labels = [", ".join(frontend_names) for _, frontend_names in groups]
    if len(option_by_frontend) == frontend_count:
        labels[-1] = "others" if len(groups) > 1 else "default"
    return "; ".join(f"{label}: {default}" for label, (default, _) in zip(labels, groups, strict=True))
