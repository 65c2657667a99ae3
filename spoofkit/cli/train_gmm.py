"""The `train-gmm` command."""

from typing import Any

import click

from spoofkit.cli.common import create_key_option, seed_option, with_workers
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, Number
from spoofkit.models.gmm_training import GmmOptions, train_gmm
from spoofkit.runtime.worker_pool import WorkerPool


@click.command()
@create_key_option("A label list, or a data directory with utt2label. Without it, a UBM is trained.")
@click.option("--one-class", "is_one_class", is_flag=True, help="Train one GMM, on the bona fide utterances of --key.")
@click.option(
    "--components",
    "component_count",
    type=click.IntRange(1, 16384),
    default=GmmOptions.component_count,
    help="Number of Gaussians per GMM.",
)
@click.option(
    "--iters",
    "iteration_count",
    type=click.IntRange(0, 10000),
    default=GmmOptions.iteration_count,
    help="Number of EM iterations.",
)
@click.option(
    "--variance-floor",
    type=Number(0, 1),
    default=GmmOptions.variance_floor,
    help="Minimum variance, as a fraction of the initial mean variance within components.",
)
@click.option(
    "--init",
    "init_path",
    type=INPUT_PATH,
    metavar="MODEL.h5",
    help="Start from this GMM or UBM, with its number of components. Of a system file, the first subsystem is taken.",
)
@seed_option
@with_workers
@click.argument("archive_path", type=INPUT_PATH, metavar="FEATS.h5")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(workers: WorkerPool, archive_path: str, output_path: str, **options: Any) -> None:
    """The covariances are diagonal. EM runs over all frames from a k-means start, and memory does not grow with the
    archive.

    \b
    Examples:
      spoofkit train-gmm --key data/train lfcc.h5 lfcc-gmm.h5
      spoofkit train-gmm --components 1024 mfcc.h5 ubm.h5
    """
    gmm_options = GmmOptions(**options)
    if gmm_options.is_one_class and not gmm_options.key_path:
        raise click.UsageError("--one-class needs --key.")
    train_gmm(archive_path, output_path, gmm_options, workers)
