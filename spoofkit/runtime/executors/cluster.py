"""Connecting to what --cluster names: a scheduler's address, a cluster file, or the directory of a running cluster."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spoofkit.errors import DataError, format_install_hint
from spoofkit.resources import get_resource_directory
from spoofkit.runtime.executors.cluster_file import QUEUES, read_cluster_file

# The files in the directory of a cluster that spoofkit started.
ADDRESS_FILE = "address"
KEY_FILE = "key.pem"
CERTIFICATE_FILE = "certificate.pem"
FAILURE_FILE = "failure"

SUCCESS_MESSAGE = b"succeeded"
"""Tells the supervisor, on its standard input, that the logs may be deleted."""

_ADDRESS_PATTERN = re.compile(r"(\w+://)?[\w.\[\]:-]+:\d+")
_SUPERVISOR_MODULE = f"{__package__}.cluster_supervisor"


@dataclass
class Connection:
    """How to reach a scheduler.

    Attributes
    ----------
    address : str
        The scheduler's address.
    directory : str
        The directory with the logs and the TLS key, if spoofkit started the cluster; otherwise empty.
    has_failed : bool
        Set by the user of the connection, so that the logs are kept.
    """

    address: str
    directory: str = ""
    has_failed: bool = False

    def create_security(self) -> Any:
        """Return Dask's TLS settings, or None for a cluster that spoofkit did not start.

        One certificate is both the only authority and the only identity, so no other client is admitted.
        """
        if not self.directory:
            return None
        _, distributed = import_dask()
        key_path = os.path.join(self.directory, KEY_FILE)
        certificate_path = os.path.join(self.directory, CERTIFICATE_FILE)
        paths = {}
        for role in ("client", "scheduler", "worker"):
            paths[f"tls_{role}_key"] = key_path
            paths[f"tls_{role}_cert"] = certificate_path
        return distributed.Security(require_encryption=True, tls_ca_file=certificate_path, **paths)

    def read_failure(self) -> str:
        """Return why the supervisor stopped the cluster, or an empty string."""
        path = Path(self.directory, FAILURE_FILE)
        return path.read_text("utf-8") if self.directory and path.exists() else ""


def import_dask() -> tuple[Any, Any]:
    """Return the modules `dask` and `distributed`."""
    import dask
    import distributed

    return dask, distributed


def resolve_cluster(cluster: str) -> str:
    """Validate the value `cluster` of --cluster before any work, and return it as an address or an absolute path.

    `slurm`, `slurm.yaml` and `conf/slurm.yaml` denote the shipped example, unless such a file exists.
    """
    if not all(map(find_spec, ("distributed", "dask_jobqueue", "cryptography"))):
        raise DataError(f"--cluster needs Dask; {format_install_hint('cluster')}")
    if not os.path.exists(cluster):
        if _ADDRESS_PATTERN.fullmatch(cluster):
            return cluster
        queue = cluster.removeprefix("conf/").removesuffix(".yaml")
        if queue not in QUEUES:
            raise DataError(f"--cluster {cluster}: is neither a file nor an address such as tcp://host:8786")
        cluster = str(get_resource_directory("conf") / f"{queue}.yaml")
    if os.path.isfile(cluster):
        read_cluster_file(cluster)
    elif not os.path.exists(os.path.join(cluster, ADDRESS_FILE)):
        failure = Connection("", cluster).read_failure()
        raise DataError(failure or f"--cluster {cluster}: is not the directory of a running cluster")
    return os.path.abspath(cluster)


@contextmanager
def connect_to_cluster(cluster: str) -> Iterator[Connection]:
    """Yield the connection to `cluster`, a result of `resolve_cluster`.

    For a cluster file, a supervisor process runs the scheduler and the jobs while its standard input stays open. The
    jobs are therefore cancelled however this process ends, even by SIGKILL.
    """
    if not os.path.isfile(cluster):
        yield _read_connection(cluster) if os.path.isdir(cluster) else Connection(cluster)
        return
    command = [sys.executable, "-P", "-m", _SUPERVISOR_MODULE, cluster]
    supervisor = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert supervisor.stdout
    final_message = b""
    try:
        reply = os.fsdecode(supervisor.stdout.readline()).strip()
        if not os.path.isdir(reply):
            raise DataError(f"{cluster}: {reply or 'the scheduler did not start'}")
        connection = _read_connection(reply)
        yield connection
        if not connection.has_failed:
            final_message = SUCCESS_MESSAGE
    finally:
        with suppress(BrokenPipeError):
            supervisor.communicate(final_message)


def _read_connection(directory: str) -> Connection:
    return Connection(Path(directory, ADDRESS_FILE).read_text("utf-8"), directory)
