"""The batch jobs of a cluster: submitting them, replacing those that end, and cancelling them.

dask-jobqueue writes and submits the job scripts. Its own cluster class is not used, because it neither replaces a job
that is cancelled while it waits in the queue, nor reports jobs that keep failing at start-up.
"""

import asyncio
import itertools
import os
import shlex
import sys
import time
from contextlib import suppress
from typing import Any

from spoofkit.errors import DataError
from spoofkit.runtime.executors import THREAD_VARIABLES, tls
from spoofkit.runtime.executors.cluster import Connection
from spoofkit.runtime.executors.cluster_file import ClusterFile
from spoofkit.runtime.executors.job_options import hide_deprecated_settings, import_job_class, select_job_options

DASHBOARD_ADDRESS = "127.0.0.1:0"
"""Dask always opens an HTTP port, which TLS does not cover, so it is bound to loopback."""

DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.use-file-locking": False,
    # At the defaults of the next three, an idle worker takes 3 % of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}
WORKER_VARIABLES = {
    **{
        f"DASK_{name.upper().replace('.', '__').replace('-', '_')}": str(value) for name, value in DASK_SETTINGS.items()
    },
    **dict.fromkeys(THREAD_VARIABLES, "1"),
}

_RESTART_TIMEOUT_SECONDS = 5  # for a job to restart its own workers
_WORKER_POLL_SECONDS = 0.5
_MIN_QUEUE_POLL_SECONDS = 5.0
_MAX_QUEUE_POLL_SECONDS = 60.0
_QUEUE_POLL_GROWTH = 1.2
_MAX_FAILED_STARTS_PER_JOB = 3
_CANCEL_POLL_SECONDS = 0.25
_MAX_CANCEL_POLLS = 20


class BatchJobs:
    """Keeps the jobs of `cluster_file` running for the Dask `scheduler`, whose key and logs `connection` locates."""

    def __init__(self, cluster_file: ClusterFile, scheduler: Any, connection: Connection) -> None:
        self._cluster_file = cluster_file
        self._scheduler = scheduler
        self._log_directory = connection.directory
        self._queue = cluster_file.queue
        self._job_class = import_job_class(cluster_file.queue)
        self._job_options = build_job_options(cluster_file, connection)
        self._job_numbers = itertools.count(1)
        self._jobs: dict[str, Any] = {}
        self._last_connected_times: dict[str, float] = {}

    def create_job(self, name: str) -> Any:
        """Return the dask-jobqueue job `name`, not yet submitted."""
        with hide_deprecated_settings(self._queue):
            return self._job_class(self._scheduler.address, name, **self._job_options)

    async def submit_missing_jobs(self) -> None:
        """Submit jobs until there are as many as the cluster file requests."""
        while len(self._jobs) < self._cluster_file.job_count:
            name = f"job{next(self._job_numbers)}"
            self._jobs[name] = self.create_job(name)
            await self._jobs[name].start()

    async def supervise_jobs(self, stop_event: asyncio.Event) -> None:
        """Replace jobs that are cancelled or reach their time limit, until `stop_event` is set.

        Raises
        ------
        DataError
            If jobs keep ending before any worker connects.
        """
        queue_poll_seconds = _MIN_QUEUE_POLL_SECONDS
        last_queue_poll_time = time.monotonic()
        failed_start_count = 0
        while not stop_event.is_set():
            now = time.monotonic()
            connected_names = {str(worker.name).partition("-")[0] for worker in self._scheduler.workers.values()}
            self._last_connected_times.update(dict.fromkeys(connected_names, now))
            ended_names = {
                name
                for name in self._jobs
                if now > self._last_connected_times.get(name, now) + _RESTART_TIMEOUT_SECONDS
            }
            if now > last_queue_poll_time + queue_poll_seconds:
                unconnected_names = [name for name in self._jobs if name not in self._last_connected_times]
                failed_job_names = await self._find_dequeued_jobs(unconnected_names)
                ended_names.update(failed_job_names)
                failed_start_count = 0 if connected_names else failed_start_count + len(failed_job_names)
                last_queue_poll_time = now
                queue_poll_seconds = min(_QUEUE_POLL_GROWTH * queue_poll_seconds, _MAX_QUEUE_POLL_SECONDS)
            if failed_start_count >= _MAX_FAILED_STARTS_PER_JOB * self._cluster_file.job_count:
                raise DataError(
                    f"the jobs keep ending before their workers connect; see the logs in {self._log_directory}"
                )
            for name in ended_names:
                await self._jobs.pop(name).close()
            try:
                await self.submit_missing_jobs()
            except OSError, RuntimeError:
                if not connected_names:  # otherwise the work continues, and a busy queue is tried again
                    raise
                self._jobs.popitem()
                await asyncio.sleep(_RESTART_TIMEOUT_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop_event.wait(), _WORKER_POLL_SECONDS)

    async def cancel_jobs(self) -> None:
        """Cancel all jobs and, on Slurm, wait briefly until they have left the queue."""
        await asyncio.gather(*(job.close() for job in self._jobs.values()), return_exceptions=True)
        if self._cluster_file.queue != "slurm":
            return
        for _ in range(_MAX_CANCEL_POLLS):
            if len(await self._find_dequeued_jobs(list(self._jobs))) == len(self._jobs):
                return
            await asyncio.sleep(_CANCEL_POLL_SECONDS)

    async def _find_dequeued_jobs(self, names: list[str]) -> list[str]:
        """Only Slurm is queried; on other queues, a job that never connects looks like one that is still waiting."""
        if self._cluster_file.queue != "slurm" or not names:
            return []
        command = ("squeue", "--all", "--noheader", "--format=%i", f"--user={os.getuid()}")
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL
            )
        except OSError:
            return []
        stdout, _ = await process.communicate()
        if process.returncode != 0:
            return []
        queued_ids = stdout.decode().split()
        return [name for name in names if self._jobs[name].job_id not in queued_ids]


def build_job_options(cluster_file: ClusterFile, connection: Connection) -> dict[str, Any]:
    """Return the arguments of dask-jobqueue's job class: those of `cluster_file`, and TLS for `connection`."""

    def get_list_option(name: str) -> list[str]:
        value = cluster_file.get_option(name) or []
        return [value] if isinstance(value, str) else list(map(str, value))

    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in WORKER_VARIABLES.items())
    core_count = cluster_file.get_option("cores") or 1
    return {
        "death_timeout": 60,
        "job_name": "spoofkit",
        "python": shlex.quote(sys.executable),
        **select_job_options(cluster_file.options),
        "cores": core_count,
        "processes": core_count,
        "security": connection.create_security(),
        "protocol": "tls://",
        "log_directory": connection.directory,
        "job_script_prologue": [*get_list_option("job_script_prologue"), f"export {assignments}"],
        "worker_extra_args": [
            *("--no-dashboard", "--dashboard-address", DASHBOARD_ADDRESS),
            *("--preload", tls.__name__, "--preload-nanny", tls.__name__),
            *get_list_option("worker_extra_args"),
        ],
    }
