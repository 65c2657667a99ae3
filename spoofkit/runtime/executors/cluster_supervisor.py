"""A program that runs a Dask scheduler and its batch jobs until its standard input closes.

Its argument is a cluster file. It prints the cluster's directory once the jobs are submitted, or else an error message.
"""

import asyncio
import logging
import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from spoofkit.errors import DataError
from spoofkit.resources import get_cache_directory
from spoofkit.runtime.executors.batch_jobs import DASHBOARD_ADDRESS, DASK_SETTINGS, BatchJobs
from spoofkit.runtime.executors.cluster import (
    ADDRESS_FILE,
    CERTIFICATE_FILE,
    FAILURE_FILE,
    KEY_FILE,
    SUCCESS_MESSAGE,
    Connection,
    import_dask,
)
from spoofkit.runtime.executors.cluster_file import ClusterFile, read_cluster_file
from spoofkit.runtime.executors.tls import isolate_tls_errors

_MAX_MESSAGE_CHARACTERS = 400


def main(cluster_path: str) -> None:
    """Supervise the cluster of the file `cluster_path`. Its logs are kept only if it started and the work failed."""
    try:
        cluster_file = read_cluster_file(cluster_path)
        directory = _create_cluster_directory(cluster_file)
    except Exception as error:  # the parent process reports it
        _send_reply(_format_error(error))
        return
    keeps_logs = False
    try:
        keeps_logs = not asyncio.run(_run_cluster(cluster_file, directory))
    except Exception as error:
        keeps_logs = (directory / ADDRESS_FILE).exists()
        _send_reply(_format_error(error))
    finally:
        (directory / KEY_FILE).unlink(missing_ok=True)
        (directory / ADDRESS_FILE).unlink(missing_ok=True)
        if not keeps_logs:
            shutil.rmtree(directory, ignore_errors=True)


def _create_cluster_directory(cluster_file: ClusterFile) -> Path:
    parent = Path(cluster_file.options.get("log_directory") or get_cache_directory()).expanduser().absolute()
    if len(str(parent).split()) > 1:
        raise DataError(f"{parent} holds a space, which job scripts cannot take; set log-directory")
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="cluster-", dir=parent))  # only its owner can read the TLS key


async def _run_cluster(cluster_file: ClusterFile, directory: Path) -> bool:
    """Return whether the parent process reported success."""
    dask, distributed = import_dask()
    dask.config.set(DASK_SETTINGS)
    isolate_tls_errors()
    _redirect_logs(directory / "scheduler.log")
    credentials = distributed.Security.temporary()
    (directory / KEY_FILE).write_text(credentials.tls_scheduler_key)
    (directory / CERTIFICATE_FILE).write_text(credentials.tls_scheduler_cert)
    connection = Connection("", str(directory))

    stop_event = asyncio.Event()
    final_message = bytearray()
    loop = asyncio.get_running_loop()

    def read_final_message() -> None:
        final_message.extend(os.read(sys.stdin.fileno(), len(SUCCESS_MESSAGE)))
        loop.remove_reader(sys.stdin.fileno())
        stop_event.set()

    loop.add_reader(sys.stdin.fileno(), read_final_message)
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(signal_number, stop_event.set)

    async with distributed.Scheduler(**_build_scheduler_options(cluster_file, connection)) as scheduler:
        jobs = BatchJobs(cluster_file, scheduler, connection)
        try:
            await jobs.submit_missing_jobs()
            (directory / ADDRESS_FILE).write_text(scheduler.address)
            _send_reply(str(directory))
            await jobs.supervise_jobs(stop_event)
        except Exception as error:
            (directory / FAILURE_FILE).write_text(_format_error(error), "utf-8")
            raise
        finally:
            await jobs.cancel_jobs()
    return final_message == SUCCESS_MESSAGE


def _redirect_logs(log_path: Path) -> None:
    logging.getLogger("distributed").handlers = [logging.FileHandler(log_path)]
    logging.basicConfig(filename=log_path)
    logging.captureWarnings(True)


def _build_scheduler_options(cluster_file: ClusterFile, connection: Connection) -> dict[str, Any]:
    configured_options = cluster_file.get_option("scheduler_options") or {}
    options = {"port": 0} | {name.replace("-", "_"): value for name, value in configured_options.items()}
    if "host" not in options:
        options.setdefault("interface", cluster_file.get_option("interface"))
    return options | {
        "security": connection.create_security(),
        "protocol": "tls",
        "dashboard": False,
        "dashboard_address": DASHBOARD_ADDRESS,
    }


def _format_error(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return f"cannot run {error.filename}; start spoofkit on a node that submits jobs"
    # dask-jobqueue ends its message with the standard error of the submit command.
    _, stderr_marker, detail = str(error).rpartition("stderr:")
    default_message = (
        "the queue refused the job; check its queue, project and walltime" if stderr_marker else repr(error)
    )
    return " ".join(detail.split())[:_MAX_MESSAGE_CHARACTERS] or default_message


def _send_reply(line: str) -> None:
    with suppress(OSError):  # the parent process may have died
        os.write(sys.stdout.fileno(), os.fsencode(line) + b"\n")


if __name__ == "__main__":
    main(sys.argv[1])
