"""The YAML file that describes the batch jobs of a cluster."""

from dataclasses import dataclass
from typing import Any

from spoofkit.errors import DataError
from spoofkit.io.text import open_text
from spoofkit.runtime.executors.job_options import JOB_CLASS_NAMES, rename_deprecated_options, validate_options

QUEUES = tuple(JOB_CLASS_NAMES)
_MAX_JOB_COUNT = 10000


@dataclass(frozen=True)
class ClusterFile:
    """The contents of a cluster file.

    Attributes
    ----------
    queue : str
        The batch system, one of `QUEUES`.
    job_count : int
        The number of jobs to keep running.
    options : dict
        The options of dask-jobqueue, with underscores.
    """

    queue: str
    job_count: int
    options: dict[str, Any]

    def get_option(self, name: str) -> Any:
        """Return the option `name` from this file, or else from the site's Dask configuration; None if unset."""
        import dask

        return self.options.get(name) or dask.config.get(f"jobqueue.{self.queue}.{name}", None)


def read_cluster_file(path: str) -> ClusterFile:
    """Read and validate the cluster file `path`."""
    import yaml

    try:
        with open_text(path) as stream:
            document = yaml.safe_load(stream)
    except yaml.YAMLError as error:
        raise DataError(f"{path}: is not YAML: {' '.join(str(error).split())[:200]}") from None
    sections = dict(document) if isinstance(document, dict) else {}
    job_count = sections.pop("jobs", 1)
    queue_sections = sections.get("jobqueue", sections)
    queues = [
        name for name in QUEUES if isinstance(queue_sections, dict) and isinstance(queue_sections.get(name), dict)
    ]
    if len(queues) != 1 or len(sections) != 1:
        raise DataError(f"{path}: needs `jobs: N` and the settings of one of {', '.join(QUEUES)}; see conf/slurm.yaml")
    if type(job_count) is not int or not 1 <= job_count <= _MAX_JOB_COUNT:
        raise DataError(f"{path}: jobs is {job_count!r}, but must be a whole number from 1 to {_MAX_JOB_COUNT:,}")
    queue = queues[0]
    options = {str(name).replace("-", "_"): value for name, value in queue_sections[queue].items() if value is not None}
    if isinstance(options.get("walltime"), int):  # YAML reads 1:00:00 as 3600, which Slurm would take for minutes
        raise DataError(f'{path}: put the walltime in quotes, as in "1:00:00"')
    options = rename_deprecated_options(queue, options)
    validate_options(path, queue, options)
    return ClusterFile(queue, job_count, options)
