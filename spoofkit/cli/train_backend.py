"""The `train-backend` command."""

import click

from spoofkit.cli.common import create_key_option, log, seed_option
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, Number, RegisteredName
from spoofkit.errors import format_count
from spoofkit.models.backend import BackendOptions, is_backend_method, list_backend_methods, train_backend

_MLP = "mlp"


@click.command()
@create_key_option("A list of labels and speakers, or a data directory.", is_required=True)
@click.option(
    "--method",
    type=RegisteredName(lambda name: name == _MLP or is_backend_method(name), lambda: [*list_backend_methods(), _MLP]),
    help="One of the methods above, or the model kind of a plug-in.  [default: logistic; mlp for two inputs]",
)
@click.option(
    "--cost",
    type=Number(1e-9, 1e9),
    default=BackendOptions.cost,
    metavar="C",
    help="For logistic: the inverse of the L2 regularisation strength.",
)
@click.option(
    "--per-attack", is_flag=True, help="For logistic: fit a head per attack, which generalises better to unseen ones."
)
@click.option(
    "--trials",
    "trial_count",
    type=click.IntRange(1, 10**7),
    default=250_000,
    metavar="N",
    help="For mlp: the number of training trials to sample.",
)
@seed_option
@click.argument("archive_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="EMB.h5...")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(
    key_path: str,
    method: str | None,
    cost: float,
    per_attack: bool,
    trial_count: int,
    seed: int,
    archive_paths: tuple[str, ...],
    output_path: str,
) -> None:
    """The inputs have one vector per utterance. No method needs torch, either to train or to score embeddings.

    \b
      logistic   bona fide against spoof, by logistic regression
      one-class  the Mahalanobis distance from bona fide speech; spoofs in the input are ignored
      mlp        SASV 2022's Baseline 2, from speaker embeddings and then countermeasure embeddings; `enroll` with it

    \b
    Examples:
      spoofkit train-backend --key data/train ssl.h5 ssl-backend.h5
      spoofkit train-backend --key data/train ecapa.h5 aasist.h5 mlp.h5
    """
    method = method or (_MLP if len(archive_paths) > 1 else "logistic")
    expected_count = 2 if method == _MLP else 1
    if len(archive_paths) != expected_count:
        raise click.UsageError(f"--method {method} takes {format_count(expected_count, 'archive')}, then the output.")
    if method == _MLP:
        from spoofkit.models.tandem_backend import train_tandem_backend

        asv_path, cm_path = archive_paths
        losses = train_tandem_backend(asv_path, cm_path, key_path, output_path, trial_count, seed)
        log.info("%s: an MLP, whose loss went from %.4f to %.4f", output_path, losses[0], losses[-1])
    else:
        model = train_backend(method, archive_paths[0], key_path, output_path, BackendOptions(cost, per_attack, seed))
        log.info("%s: a %s model with %s", output_path, model.kind, format_count(len(model.head_names), "head"))
