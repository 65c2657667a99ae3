"""The `synthesize-corpus` command."""

import click

from spoofkit.cli.common import log, seed_option, with_workers
from spoofkit.cli.parameters import OUTPUT_PATH
from spoofkit.corpora.synthetic import LAYOUTS, synthesise_corpus
from spoofkit.runtime.worker_pool import WorkerPool


@click.command()
@click.option(
    "--layout", type=click.Choice(list(LAYOUTS)), default="asvspoof2019_la", help="The corpus whose layout is used."
)
@click.option("--speakers", "speaker_count", type=click.IntRange(1, 999), default=10, help="Speakers in each part.")
@click.option("--clips", "clip_count", type=click.IntRange(3, 499), default=12, help="Unmodified clips per speaker.")
@seed_option
@with_workers
@click.argument("output_directory", type=OUTPUT_PATH, metavar="DIR")
def command(
    workers: WorkerPool, layout: str, speaker_count: int, clip_count: int, seed: int, output_directory: str
) -> None:
    """A source-filter synthesiser produces the bona fide clips, and three vocoders produce the fakes. The corpus is
    for trying the toolkit; results on it do not carry over to real speech.

    \b
    Example:
      spoofkit synthesize-corpus exp/corpus
    """
    total_count = synthesise_corpus(output_directory, layout, speaker_count, clip_count, seed, workers)
    log.info("%s: %d clips of synthetic speech", output_directory, total_count)
