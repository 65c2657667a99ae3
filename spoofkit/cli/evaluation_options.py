"""The options of an evaluation, which `eval-metrics` and `report` have in common."""

from typing import Any, cast

import click

from spoofkit.cli.common import Function, seed_option, stack_decorators
from spoofkit.cli.list_options import add_list_options
from spoofkit.cli.parameters import INPUT_PATH, CommaSeparated, Number
from spoofkit.evaluation.scorers import SCORERS
from spoofkit.labels import CLASSES
from spoofkit.operations.evaluation_request import DEFAULT_CONFIDENCE, EvaluationKeywords, EvaluationRequest

_MAX_COST = 1e12
_MAX_DRAW_COUNT = 100_000
_PRIOR_HELP = {
    "--p-target": "The prior of a target trial.  [default: 0.9405, or 0.01 for a verification key]",
    "--p-nontarget": "The prior of a nontarget trial.  [default: 0.0095]",
    "--p-spoof": "The prior of a spoof trial.  [default: 0.05]",
}
_COST_HELP = {
    "--c-miss": "The cost of rejecting a target or bona fide trial.  [default: 1]",
    "--c-fa": "The cost of accepting a nontarget trial.  [default: 10, or 1 for a verification key]",
    "--c-fa-spoof": "The cost of accepting a spoof trial.  [default: the value of --c-fa]",
}


def add_evaluation_options(default_draw_count: int) -> Function:
    """Return a decorator that adds the options that `parse_evaluation_request` reads."""
    return stack_decorators(
        click.option(
            "--key",
            type=INPUT_PATH,
            metavar="KEY",
            help="A list of labels, or a data directory. Score files with a label column need none.",
        ),
        add_list_options,
        click.option(
            "--asv-scores", type=INPUT_PATH, metavar="FILE", help="Speaker verification scores, for t-DCF and t-EER."
        ),
        click.option(
            "--asv-key",
            type=INPUT_PATH,
            metavar="KEY",
            help="The labels of --asv-scores, if neither that file nor --key has them.",
        ),
        click.option(
            "--asv-rates",
            type=CommaSeparated(Number(0, 1)),
            metavar="M,F,S",
            help="The speaker verifier's miss rate and its nontarget and spoof acceptance rates, for t-DCF.",
        ),
        click.option(
            "--cm-scores",
            type=INPUT_PATH,
            metavar="FILE",
            help="Countermeasure scores, for t-DCF and t-EER with a three-class key.",
        ),
        click.option(
            "--by",
            type=CommaSeparated(click.STRING),
            multiple=True,
            metavar="COLUMN",
            help="Compute the metrics for each value of this key column, as well as for each attack. "
            "A:B gives each pair of values of two columns.",
        ),
        click.option(
            "--scorer",
            type=click.Choice(list(SCORERS)),
            help="Reproduce this challenge's scorer where it departs from the metrics' definitions, as on tied scores.",
        ),
        click.option(
            "--threshold",
            type=Number(-1e300, 1e300),
            metavar="X",
            help="Add the detection and false-alarm rates, with a score below X counted as a detection.",
        ),
        click.option(
            "--estimates",
            type=INPUT_PATH,
            multiple=True,
            metavar="FILE",
            help="Estimated pitch shifts in semitones, for the shift error. Give it once per score file.",
        ),
        *(click.option(flag, type=Number(0, 1), metavar="P", help=text) for flag, text in _PRIOR_HELP.items()),
        *(click.option(flag, type=Number(0, _MAX_COST), metavar="C", help=text) for flag, text in _COST_HELP.items()),
        click.option(
            "--bootstrap",
            type=click.IntRange(0, _MAX_DRAW_COUNT),
            default=default_draw_count,
            metavar="N",
            help="The number of bootstrap draws for confidence intervals and paired tests.",
        ),
        click.option(
            "--confidence",
            type=Number(0.5, 0.999),
            default=DEFAULT_CONFIDENCE,
            metavar="P",
            help="The confidence level of the intervals.",
        ),
        seed_option,
    )


def parse_evaluation_request(options: dict[str, Any]) -> EvaluationRequest:
    """Return the request that the values of the options of `add_evaluation_options` describe."""
    if options["asv_rates"] is not None and len(options["asv_rates"]) != len(CLASSES):
        raise click.UsageError("--asv-rates takes three numbers: the miss, nontarget and spoof rates.")
    if options["asv_key"] and not options["asv_scores"]:
        raise click.UsageError("--asv-key needs --asv-scores.")
    column_names = ["attack", *(name.lower() for names in options["by"] for name in names)]
    keywords = dict(options)
    keywords["by"] = list(dict.fromkeys(column_names))
    key_path = keywords.pop("key")
    return EvaluationRequest.from_keywords(key_path, cast(EvaluationKeywords, keywords))
