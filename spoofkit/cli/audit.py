"""The `audit` command."""

import click

from spoofkit.cli.common import with_job
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.saved_results import write_json
from spoofkit.operations.audit_corpus import audit_corpus
from spoofkit.reports.audit_tables import build_cue_table, format_findings
from spoofkit.reports.tables import format_table
from spoofkit.runtime.job import Job

_TEXT_COLUMN_COUNT = 2


@click.command()
@click.option(
    "--key",
    "key_paths",
    type=INPUT_PATH,
    multiple=True,
    metavar="KEY",
    help="The labels. Give it once for all sets, or once for each set in order.  [default: each set's utt2label]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
@click.option("--save", "output_path", type=OUTPUT_PATH, metavar="FILE", help="Write the JSON to FILE, for `report`.")
@with_job()
@click.argument("audio_paths", type=SHARDED_INPUT_PATH, nargs=-1, required=True, metavar="AUDIO...")
def command(
    job: Job, key_paths: tuple[str, ...], as_json: bool, output_path: str | None, audio_paths: tuple[str, ...]
) -> None:
    """Gives the EER of leading silence, trailing silence, duration, level and bandwidth, each used as a score, and
    the speakers, identical recordings and derived copies that the sets share. Findings do not change the exit status.

    \b
    Example:
      spoofkit audit data/train data/dev data/eval
    """
    if job.shard and not output_path:
        raise click.UsageError("--shard needs --save: leaks show only when `spoofkit merge` has joined the shards.")
    audit = audit_corpus(audio_paths, key_paths, job, output_path or None)
    if audit is None:
        return
    if as_json:
        write_json(STANDARD_STREAM, audit, indent=2)
        return
    cue_table = build_cue_table(audit)
    if len(cue_table) > 1:
        click.echo(format_table(cue_table, _TEXT_COLUMN_COUNT) + "\n")
    findings = [[sentence] for sentence in format_findings(audit)]
    click.echo(format_table(findings, 1) or "No shortcut and no repeated recording was found.")
