"""The `merge` command."""

import click

from spoofkit.cli.common import log
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.errors import format_count


@click.command()
@click.argument("shard_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="SHARD...")
@click.argument("output_path", type=OUTPUT_PATH, metavar="OUT")
def command(shard_paths: tuple[str, ...], output_path: str) -> None:
    """The shards are archives, score files, data directories, enrolled speakers, audits or findings, in any order.
    OUT is what an unsharded run writes. A missing, repeated or stale shard is an error that names it.

    \b
    Example:
      spoofkit merge scores.1.txt scores.2.txt scores.txt
    """
    from spoofkit.operations.merge_shards import merge_shards

    log.info("%s: %s merged", output_path, format_count(merge_shards(shard_paths, output_path), "shard"))
