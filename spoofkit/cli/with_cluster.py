"""The `with-cluster` command."""

import os
import signal
import subprocess
import sys

import click

from spoofkit.cli.process import SIGNAL_EXIT_OFFSET
from spoofkit.runtime.executors.cluster import connect_to_cluster, resolve_cluster


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("cluster", metavar="FILE|ADDRESS")
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="PROGRAM...")
def command(cluster: str, arguments: tuple[str, ...]) -> None:
    """Every spoofkit command that PROGRAM runs uses the same workers, so the jobs wait in the queue only once. They
    are cancelled when PROGRAM ends or is interrupted. A recipe's --cluster option uses this command.

    \b
    Example:
      spoofkit with-cluster conf/slurm.yaml bash my-experiment.sh
    """
    with connect_to_cluster(resolve_cluster(cluster)) as connection:
        environment = os.environ | {"SPOOFKIT_CLUSTER": connection.directory or connection.address}
        with subprocess.Popen(arguments, env=environment) as process:
            for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(signal_number, lambda *_: process.terminate())
        connection.has_failed = process.returncode != 0
    was_killed = process.returncode < 0
    sys.exit(SIGNAL_EXIT_OFFSET - process.returncode if was_killed else process.returncode)
