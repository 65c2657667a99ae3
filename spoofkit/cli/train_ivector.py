"""The `train-ivector` command."""

import click

from spoofkit.cli.common import seed_option, with_workers
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.models.ivector import IvectorOptions, train_ivector
from spoofkit.runtime.worker_pool import WorkerPool


@click.command()
@click.option("--rank", type=click.IntRange(1, 1000), default=IvectorOptions.rank, help="Dimension of an i-vector.")
@click.option(
    "--iters",
    "iteration_count",
    type=click.IntRange(1, 10000),
    default=IvectorOptions.iteration_count,
    help="Number of EM iterations.",
)
@seed_option
@with_workers
@click.argument("ubm_path", type=INPUT_PATH, metavar="UBM.h5")
@click.argument("archive_path", type=INPUT_PATH, metavar="FEATS.h5")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(workers: WorkerPool, ubm_path: str, archive_path: str, output_path: str, **options: int) -> None:
    """The model is a total variability matrix over a diagonal UBM. Training needs no labels, and memory does not grow
    with the archive.

    \b
    Example:
      spoofkit train-ivector --rank 100 ubm.h5 mfcc.h5 ivector.h5
    """
    train_ivector(ubm_path, archive_path, output_path, IvectorOptions(**options), workers)
