"""The `eval-segments` command."""

import click

from spoofkit.cli.parameters import INPUT_PATH, CommaSeparated, Number
from spoofkit.evaluation.metric_names import METRICS
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.saved_results import write_json
from spoofkit.operations.evaluate_segments import evaluate_segments
from spoofkit.reports.tables import format_table

_SECONDS = Number(0.001, 3600)
_HEADER = ("system", "resolution s", "segment EER %", "bonafide", "spoof", "unscored")


@click.command()
@click.option(
    "--key",
    "key_path",
    type=INPUT_PATH,
    required=True,
    metavar="KEY",
    help="`utt start end label` lines, RTTM, PartialSpoof's SET_seglab_0.01.npy, or its data directory.",
)
@click.option(
    "--resolution",
    "resolutions",
    type=CommaSeparated(_SECONDS),
    default="0.16",
    metavar="SECONDS,...",
    help="The segment lengths.",
)
@click.option("--frame-shift", type=_SECONDS, metavar="SECONDS", help="The time from one frame score to the next.")
@click.option(
    "--scorer",
    "scorer_name",
    type=click.Choice(["partialspoof"]),
    help="Rank equal scores with bona fide below spoof, as this scorer does.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with an object per score file and resolution.")
@click.argument("scores_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="SCORES...")
def command(
    key_path: str,
    resolutions: list[float],
    frame_shift: float | None,
    scorer_name: str | None,
    as_json: bool,
    scores_paths: tuple[str, ...],
) -> None:
    """A segment is spoofed if any part of it is, and has the lowest score that overlaps it. Higher means bona fide.

    \b
    SCORES is one of:
      a .json or .jsonl file from `check`, whose timelines are evaluated
      a list of `utt start end score` lines, with times in seconds
      with --frame-shift: `utt score score ...` lines, or a .pkl or .npy file of frame scores

    \b
    Examples:
      spoofkit eval-segments --key data/eval --resolution 0.16,0.64 findings.json
      spoofkit eval-segments --key eval_seglab_0.01.npy --frame-shift 0.02 --resolution 0.02 frames.txt
    """
    results = evaluate_segments(key_path, scores_paths, resolutions, frame_shift, splits_ties=bool(scorer_name))
    if as_json:
        write_json(STANDARD_STREAM, [result.to_dict() for result in results], indent=2)
        return
    rows = [
        (
            system_name,
            f"{result.resolution:g}",
            METRICS["eer"].format_value(result.eer),
            *(f"{count:,}" for count in (*result.segment_counts.values(), result.unscored_count)),
        )
        for system_name, result in results
    ]
    click.echo(format_table([_HEADER, *rows], text_columns=1))
