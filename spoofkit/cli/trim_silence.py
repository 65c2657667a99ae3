"""The `trim-silence` command."""

import click

from spoofkit.cli.common import log, with_job
from spoofkit.cli.parameters import OUTPUT_PATH, SHARDED_INPUT_PATH, Number
from spoofkit.errors import format_count
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.datadir import read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.silence_trimming import trim_silence


@click.command()
@click.option(
    "--top-db",
    type=Number(1, 150),
    default=40,
    help="A 10 ms frame is silent if it lies this many dB below the utterance's loudest frame.",
)
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(job: Job, top_db: float, audio_path: str, output_path: str) -> None:
    """Writes a data directory whose `segments` point into the same recordings. Pauses inside an utterance stay.

    \b
    Example:
      spoofkit trim-silence data/eval data/eval-trimmed
    """
    if audio_path == STANDARD_STREAM:
        raise click.UsageError("The segments must point into a file, so AUDIO cannot be -; save the audio first.")
    summary = trim_silence(read_audio_set(audio_path), top_db, output_path, job)
    count_text = format_count(summary.utterance_count, "utterance")
    log.info("%s: %s, each %.2f s shorter on average", output_path, count_text, summary.mean_removed_seconds)
