"""The options that select one speaker in the known or the questioned recordings."""

from functools import wraps
from typing import Any

import click

from spoofkit.cli.common import Decorator, Function, stack_decorators
from spoofkit.cli.parameters import INPUT_PATH
from spoofkit.errors import DataError
from spoofkit.verdicts.comparison.selection import Selection
from spoofkit.verdicts.comparison.time_ranges import parse_time_ranges


def with_selection(side: str) -> Decorator:
    """Return a decorator that adds the options `--SIDE-*` to a command, and passes it `SIDE_selection`."""
    add_options = stack_decorators(
        click.option(
            f"--{side}-channel", type=click.IntRange(0), metavar="N", help=f"The {side} speaker's channel, from 0."
        ),
        click.option(
            f"--{side}-time",
            multiple=True,
            metavar="START-END,...",
            help=f"The times at which the {side} speaker talks, in seconds or M:SS.",
        ),
        click.option(
            f"--{side}-labels",
            type=INPUT_PATH,
            multiple=True,
            metavar="FILE",
            help=f"An RTTM, Audacity label or TextGrid file for the {side} recordings, or a directory of them.",
        ),
        click.option(
            f"--{side}-speaker",
            multiple=True,
            metavar="NAME",
            help=f"The speaker, label or tier to select in --{side}-labels.",
        ),
    )

    def decorate(function: Function) -> Function:
        @add_options
        @wraps(function)
        def run_with_selection(**arguments: Any) -> None:
            channel, times, label_paths, speakers = (
                arguments.pop(f"{side}_{name}") for name in ("channel", "time", "labels", "speaker")
            )
            try:
                time_ranges = [time_range for text in times for time_range in parse_time_ranges(text)]
            except DataError as error:
                raise click.BadParameter(f"{error}.", param_hint=f"--{side}-time") from None
            function(**{f"{side}_selection": Selection(channel, time_ranges, label_paths, speakers)}, **arguments)

        return run_with_selection

    return decorate
