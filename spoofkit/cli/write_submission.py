"""The `write-submission` command."""

import click

from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.operations.write_submission import SUBMISSION_FORMATS, write_submission


@click.command()
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(SUBMISSION_FORMATS)),
    required=True,
    metavar="FORMAT",
    help="The format, from the list above.",
)
@click.option(
    "--key",
    "key_path",
    type=INPUT_PATH,
    metavar="KEY",
    help="The key or trial list, which gives the rows and their order. A missing score is then an error.",
)
@click.option(
    "--cm-scores", "cm_path", type=INPUT_PATH, metavar="FILE", help="For track 2: the countermeasure's scores."
)
@click.option("--asv-scores", "asv_path", type=INPUT_PATH, metavar="FILE", help="For track 2: the verifier's scores.")
@click.argument("scores_path", type=INPUT_PATH, metavar="SCORES")
@click.argument("output_path", type=OUTPUT_PATH, metavar="OUT")
def command(
    format_name: str,
    key_path: str | None,
    cm_path: str | None,
    asv_path: str | None,
    scores_path: str,
    output_path: str,
) -> None:
    """The file is the input of the organisers' scorer, with scores at full precision.

    \b
    Formats:
      asvspoof2019       utt attack label score
      asvspoof2021       utt score
      asvspoof5-track1   filename cm-score, with tabs and a header
      asvspoof5-track2   spk filename cm-score asv-score sasv-score, likewise
      voxsrc             score enrol test

    \b
    Examples:
      spoofkit write-submission --format asvspoof5-track1 --key data/eval eval.txt score.tsv
      spoofkit write-submission --format voxsrc --key veri_test2.txt scores.txt submission.txt
    """
    subsystem_paths = (cm_path, asv_path) if cm_path and asv_path else None
    if (cm_path or asv_path) and not (subsystem_paths and format_name == "asvspoof5-track2"):
        raise click.UsageError("--cm-scores and --asv-scores go together, with --format asvspoof5-track2.")
    write_submission(SUBMISSION_FORMATS[format_name], scores_path, output_path, key_path, subsystem_paths)
