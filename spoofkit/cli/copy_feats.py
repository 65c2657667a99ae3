"""The `copy-feats` command."""

import click

from spoofkit.cli.common import log, pipes_option
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.errors import format_count
from spoofkit.features.base import POOLS


@click.command()
@click.option(
    "--pool",
    "pooling",
    type=click.Choice(POOLS),
    help="Reduce each utterance's frames to one vector, as `extract-feats --pool` does.",
)
@click.option(
    "--vectors",
    "as_vectors",
    is_flag=True,
    help="Write Kaldi vectors, which its ivector-* tools need, instead of one-row matrices.",
)
@pipes_option
@click.argument("input_names", type=INPUT_PATH, nargs=-1, required=True, metavar="IN...")
@click.argument("output_name", type=OUTPUT_PATH, metavar="OUT")
def command(
    pooling: str | None, as_vectors: bool, allow_pipes: bool, input_names: tuple[str, ...], output_name: str
) -> None:
    """Each name is an archive, a .npz file, or one of Kaldi's ark:FILE, ark,t:FILE, scp:FILE and ark,scp:ARK,SCP.
    ark:- is the standard stream. Archives are merged in order of id, and must have the same feature settings.
    Outputs of --shard must be all the shards of one run, as for `spoofkit merge`.

    \b
    Examples:
      spoofkit copy-feats part1.h5 part2.h5 all.h5
      spoofkit copy-feats lfcc.h5 ark,scp:lfcc.ark,lfcc.scp
      spoofkit copy-feats scp:data/train/feats.scp mfcc.h5
    """
    from spoofkit.operations.copy_features import copy_features, is_external_format
    from spoofkit.runtime.shard_manifest import read_shard_manifest

    is_conversion = pooling or as_vectors or is_external_format(output_name)
    if not is_conversion and any(map(read_shard_manifest, input_names)):
        from spoofkit.operations.merge_shards import merge_shards

        log.info("%s: %s merged", output_name, format_count(merge_shards(input_names, output_name), "shard"))
    else:
        utterance_count = copy_features(input_names, output_name, allow_pipes, pooling, as_vectors)
        log.info("%s: %s", output_name, format_count(utterance_count, "utterance"))
