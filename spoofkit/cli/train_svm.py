"""The `train-svm` command."""

from typing import Any

import click

from spoofkit.cli.common import create_key_option, log, seed_option, with_workers
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, Number
from spoofkit.models.svm_training import SvmOptions, train_svm
from spoofkit.runtime.worker_pool import WorkerPool


@click.command()
@create_key_option("A list of labels and speakers, or a data directory.", is_required=True)
@click.option(
    "--kernel", type=click.Choice(["linear", "rbf"]), default="linear", help="The kernel, on standardised vectors."
)
@click.option(
    "--cost",
    type=Number(1e-9, 1e9),
    metavar="C",
    help="The penalty C of a training error.  [default: chosen by cross-validation]",
)
@click.option(
    "--gamma",
    type=Number(1e-9, 1e9),
    help="The RBF kernel's gamma, multiplied by the dimension.  [default: chosen by cross-validation]",
)
@click.option("--column", "class_column", metavar="NAME", help="Train a classifier of this key column, such as attack.")
@click.option(
    "--estimate", "target_column", metavar="NAME", help="Train a regressor of this key column, such as semitones."
)
@click.option(
    "--first-values",
    "dimension",
    type=click.IntRange(1),
    metavar="N",
    help="Use only the first N dimensions of each vector.",
)
@seed_option
@with_workers
@click.argument("archive_path", type=INPUT_PATH, metavar="VECTORS.h5")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(workers: WorkerPool, key_path: str, archive_path: str, output_path: str, **options: Any) -> None:
    """VECTORS.h5 has one row per utterance. Classes are balanced, and cross-validation keeps speakers apart. With the
    model, `score` gives a margin that is above 0 for original speech, or a class and its margin, or an estimate.

    \b
    Examples:
      spoofkit train-svm --key data/train vectors.h5 svm.h5
      spoofkit train-svm --key data/train --kernel rbf --estimate semitones vectors.h5 shift.h5
    """
    svm_options = SvmOptions(**options)
    if svm_options.class_column and svm_options.target_column:
        raise click.UsageError("Give --column or --estimate, not both.")
    if svm_options.gamma and svm_options.kernel != "rbf":
        raise click.UsageError("--gamma needs --kernel rbf.")
    training = train_svm(archive_path, key_path, output_path, svm_options, workers).metadata.training
    log.info("%s: %s", output_path, ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in training.items()))
