"""The `train-plda` command."""

import click

from spoofkit.cli.common import log
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.errors import format_count
from spoofkit.models.plda import train_plda


@click.command()
@click.option(
    "--lda-dim",
    "lda_dimension",
    type=click.IntRange(1),
    metavar="N",
    help="Number of dimensions that LDA keeps.  [default: all that the data supports, up to 200]",
)
@click.option(
    "--scoring", type=click.Choice(["plda", "cosine"]), default="plda", help="How vectors are compared after LDA."
)
@click.argument("utt2spk_path", type=INPUT_PATH, metavar="UTT2SPK")
@click.argument("archive_path", type=INPUT_PATH, metavar="EMB.h5")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(lda_dimension: int | None, scoring: str, utt2spk_path: str, archive_path: str, output_path: str) -> None:
    """The back-end is standardisation, LDA, length normalisation, and then PLDA or the cosine. UTT2SPK may be a data
    directory. EMB.h5 has one vector per utterance, from extract-embeddings or from extract-feats --pool.

    \b
    Example:
      spoofkit train-plda data/train/utt2spk ivectors.h5 plda.h5
    """
    summary = train_plda(utt2spk_path, archive_path, output_path, lda_dimension, scoring)
    dimensions = format_count(summary.lda_dimension, "dimension")
    log.info("%s: %s in %s, from %s", output_path, scoring, dimensions, format_count(summary.speaker_count, "speaker"))
