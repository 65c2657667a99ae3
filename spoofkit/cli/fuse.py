"""The `fuse` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
import numpy as np

from spoofkit.cli.common import create_key_option, log, with_workers
from spoofkit.cli.list_options import add_list_options
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, CommaSeparated, Number
from spoofkit.errors import DataError, format_count
from spoofkit.io.file_types import detect_file_type
from spoofkit.numerics import feature_fusion, score_fusion
from spoofkit.runtime.worker_pool import WorkerPool

if TYPE_CHECKING:
    from spoofkit.operations.fuse_scores import FusionSummary

_METHODS = (*feature_fusion.METHODS, *score_fusion.FIXED_METHODS, *score_fusion.FITTED_METHODS)
_MULTIPLE_INPUT_METHODS = ("sum", "search", "sasv", *feature_fusion.METHODS)
_PARAMETER_TITLES = {"weights": "weights", "offset": "offset", "spoof_share": "spoof prior"}


@click.command()
@click.option("--method", type=click.Choice(_METHODS), metavar="METHOD", help="The fusion method, from the list above.")
@click.option(
    "--weights", type=CommaSeparated(Number(-1e300, 1e300)), help="One weight per input, for --method weights."
)
@create_key_option("The labels to fit on. A score file with a label column needs none.")
@add_list_options
@click.option("--save", "save_path", type=OUTPUT_PATH, metavar="FILE", help="Store the fusion for --load.")
@click.option(
    "--load",
    "load_path",
    type=INPUT_PATH,
    metavar="FILE",
    help="Apply a stored fusion to the same systems, in the same order.",
)
@click.option("--keep-order", is_flag=True, help="With --load, accept score files that appear to be in another order.")
@with_workers
@click.argument("input_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="IN...")
@click.argument("output_path", type=OUTPUT_PATH, metavar="OUT")
def command(
    workers: WorkerPool,
    method: str | None,
    weights: list[float] | None,
    key_path: str | None,
    label_column: str | int | None,
    score_column: str | int | None,
    positive_label: str | None,
    where: dict[str, list[str]],
    save_path: str | None,
    load_path: str | None,
    keep_order: bool,
    input_paths: tuple[str, ...],
    output_path: str,
) -> None:
    """Inputs are joined by id, and an utterance's score is used for every trial that tests that utterance.
    Fit on train or dev with --save, and apply to other sets with --load.

    \b
    Methods for archives:
      adaptive         a weighted sum of min-max scaled streams of equal dimension
      concat           concatenation along the feature axis
    Methods for score files:
      sum              the unweighted sum
      weights          a sum weighted by --weights
      search           a sum with the weights that give the lowest EER on --key
      logistic         logistic regression on --key; with one input, a calibration
      product-sigmoid  the product of the inputs' sigmoids
      sasv             calibrated non-linear fusion of ASV scores, then countermeasure scores

    \b
    Examples:
      spoofkit fuse --method adaptive --save fusion.h5 rp.h5 gfcc.h5 rp-gfcc.h5
      spoofkit fuse --method sasv --key dev.trials --save sasv.h5 asv-dev.txt cm-dev.txt dev.txt
      spoofkit fuse --load sasv.h5 asv-eval.txt cm-eval.txt eval.txt
    """
    if not load_path:
        method = _resolve_method(method, weights, key_path, len(input_paths))
    elif method or weights or key_path or save_path:
        raise click.UsageError("--load applies a stored fusion, so it takes no --method, --weights, --key or --save.")
    if where and method not in score_fusion.FITTED_METHODS:
        raise click.UsageError("--where selects the trials to fit on, so it needs --method search, logistic or sasv.")
    if _check_input_types(input_paths, method):
        from spoofkit.cli.summaries import format_archive_summary
        from spoofkit.operations.fuse_features import fuse_archives

        archive_summary = fuse_archives(input_paths, output_path, workers, method, load_path, save_path)
        log.info("%s", format_archive_summary(archive_summary))
        return
    from spoofkit.io.trials import ColumnChoices
    from spoofkit.operations.fuse_scores import ScoreFusionOptions, fuse_scores

    options = ScoreFusionOptions(
        method=method,
        weights=weights or (),
        key_path=key_path,
        row_filter=where,
        column_choices=ColumnChoices(label_column, score_column, positive_label),
        load_path=load_path,
        save_path=save_path,
        checks_order=not keep_order,
    )
    log.info("%s", _format_fusion_summary(fuse_scores(input_paths, output_path, options), is_loaded=bool(load_path)))


def _resolve_method(method: str | None, weights: Sequence[float] | None, key_path: str | None, input_count: int) -> str:
    """Return `method`, or the method that --weights or --key implies, after checking it against the other options."""
    if method is None:
        if not weights and not key_path:
            raise click.UsageError("Give --method or --load.")
        method = "weights" if weights else "logistic"
    if bool(weights) != (method == "weights"):
        raise click.UsageError("--method weights needs --weights, and no other method takes that option.")
    if input_count == 1 and method in _MULTIPLE_INPUT_METHODS:
        raise click.UsageError(f"--method {method} takes two or more inputs, and then the output.")
    if key_path and method not in score_fusion.FITTED_METHODS:
        log.warning("--method %s fits nothing to labels, so --key is not used", method)
    return method


def _check_input_types(input_paths: Sequence[str], method: str | None) -> bool:
    """Return whether the inputs are archives. They must all be of the type that `method`, or else the first, has."""
    are_archives = [detect_file_type(path) == "hdf5" for path in input_paths]
    expects_archives = method in feature_fusion.METHODS if method else are_archives[0]
    for path, is_archive in zip(input_paths, are_archives, strict=True):
        if is_archive and not expects_archives:
            raise DataError(f"{path}: is an archive or a model, and this fusion takes score files; see `fuse --help`")
        if expects_archives and not is_archive:
            raise DataError(f"{path}: is not an archive, and this fusion takes archives; see `fuse --help`")
    return expects_archives


def _format_fusion_summary(summary: FusionSummary, is_loaded: bool) -> str:
    fusion = summary.fusion
    parts = [f"{summary.output_path}: {format_count(summary.score_count, 'score')} by {fusion.method}"]
    for name, title in _PARAMETER_TITLES.items():
        if name in fusion.parameters:
            parts.append(" ".join((title, *(f"{value:.6g}" for value in np.ravel(fusion.parameters[name])))))
    if fusion.fitted_paths and is_loaded:
        parts.append(f"fitted on {' '.join(fusion.fitted_paths)}")
    return "; ".join(parts)
