"""The `validate-data` command."""

import click

from spoofkit.cli.common import with_job
from spoofkit.cli.parameters import SHARDED_INPUT_PATH
from spoofkit.corpora.validate_data import validate_data
from spoofkit.errors import format_count
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import report_skipped

_SECONDS_PER_HOUR = 3600


@click.command()
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="DIR")
def command(job: Job, audio_path: str) -> None:
    """Reports every problem at once: lists that disagree, unknown labels, and audio that is missing, truncated or
    empty. DIR may also be a wav.scp or a directory of audio.

    \b
    Example:
      spoofkit validate-data data/train
    """
    summary = validate_data(audio_path, job)
    report_skipped(job)
    totals = [format_count(summary.utterance_counts.total(), "utterance")]
    if summary.speaker_count is not None:
        totals.append(format_count(summary.speaker_count, "speaker"))
    totals.append(f"{summary.duration_seconds / _SECONDS_PER_HOUR:.3f} hours")
    rate_counts = [f"{count:,} at {rate} Hz" for rate, count in sorted(summary.utterance_counts.items())]
    click.echo(f"{audio_path}: {', '.join(totals)}; {', '.join(rate_counts)}")
