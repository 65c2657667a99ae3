"""The options that select the columns and rows of keys and score files."""

from collections.abc import Sequence

import click

from spoofkit.cli.common import stack_decorators


def _parse_column(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() else text


def _parse_row_filter(
    _context: click.Context, _parameter: click.Parameter, conditions: Sequence[str]
) -> dict[str, list[str]]:
    row_filter: dict[str, list[str]] = {}
    for condition in conditions:
        column_name, _, values = condition.partition("=")
        if not values:
            raise click.BadParameter(f"{condition!r} is not COLUMN=VALUE, such as subset=eval.")
        row_filter.setdefault(column_name.strip().lower(), []).extend(value.strip() for value in values.split(","))
    return row_filter


add_list_options = stack_decorators(
    click.option(
        "--label-column",
        callback=_parse_column,
        metavar="COLUMN",
        help="The column that holds the labels: a header name, or a number from 1.  [default: detected]",
    ),
    click.option(
        "--score-column",
        callback=_parse_column,
        metavar="COLUMN",
        help="The column that holds the scores: a header name, or a number from 1.  [default: detected]",
    ),
    click.option("--positive-label", metavar="VALUE", help="The label that means bona fide or target, such as 1 or 0."),
    click.option(
        "--where",
        multiple=True,
        callback=_parse_row_filter,
        metavar="COLUMN=A,B",
        help="Use only the key's trials that have one of these values.  [default: subset=eval for ASVspoof 2021]",
    ),
)
"""Decorator that passes `label_column`, `score_column`, `positive_label` and `where` to a command."""
