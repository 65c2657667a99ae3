"""Maps the keys of a cluster file to the parameters of dask-jobqueue's job classes."""

import inspect
from contextlib import AbstractContextManager
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from spoofkit.errors import DataError

JOB_CLASS_NAMES = {"slurm": "SLURMJob", "sge": "SGEJob", "pbs": "PBSJob", "lsf": "LSFJob", "htcondor": "HTCondorJob"}
_PARAMETER_NAMES = {"name": "job_name"}  # keys whose parameter has another name
_CLUSTER_KEYS = {"scheduler_options", "shared_temp_directory"}  # valid keys that are not parameters of a job
_REPLACEMENT_KEYS = {  # by the key that dask-jobqueue has deprecated, which sites' files still use
    "env_extra": "job_script_prologue",
    "extra": "worker_extra_args",
    "header_skip": "job_directives_skip",
    "job_extra": "job_extra_directives",
}


def import_job_class(queue: str) -> Any:
    """Return dask-jobqueue's job class for `queue`, a key of `JOB_CLASS_NAMES`."""
    return getattr(import_module(f"dask_jobqueue.{queue}"), JOB_CLASS_NAMES[queue])


def select_job_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments for the job class from a cluster file's `options`."""
    return {_PARAMETER_NAMES.get(key, key): value for key, value in options.items() if key not in _CLUSTER_KEYS}


def rename_deprecated_options(queue: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with current keys, and with the values that the site's Dask configuration has under old ones."""
    import dask

    import_job_class(queue)  # registers the defaults of the queue's configuration
    site_options = {key.replace("-", "_"): value for key, value in dask.config.get(f"jobqueue.{queue}").items()}
    renamed_options = {key: value for key, value in options.items() if key not in _REPLACEMENT_KEYS}
    for key, replacement in _REPLACEMENT_KEYS.items():
        site_value = None if site_options.get(replacement) else site_options.get(key)
        value = options.get(key) or site_value
        if value:
            renamed_options.setdefault(replacement, value)
    return renamed_options


def hide_deprecated_settings(queue: str) -> AbstractContextManager[object]:
    """Return a context in which the site's Dask configuration has no deprecated key, so a job class does not warn."""
    import dask

    return dask.config.set({f"jobqueue.{queue}.{_format_key(key)}": None for key in _REPLACEMENT_KEYS})


def validate_options(path: str, queue: str, options: dict[str, Any]) -> None:
    """Raise `DataError` if `options`, read from `path`, has a key that is unknown for `queue`."""
    valid_keys = _list_valid_keys(queue)
    for key in options:
        if key not in valid_keys:
            matches = get_close_matches(key, valid_keys, n=1)
            hint = f"did you mean {_format_key(matches[0])}?" if matches else "see dask-jobqueue's documentation"
            raise DataError(f"{path}: unknown key {queue}.{_format_key(key)}; {hint}")


def _list_valid_keys(queue: str) -> set[str]:
    """Return the keys that a cluster file may set for `queue`, with underscores."""
    job_class = import_job_class(queue)
    parameter_names = {name for base in job_class.__mro__ for name in inspect.getfullargspec(base.__init__).args[1:]}
    return {*parameter_names, *_PARAMETER_NAMES, *_CLUSTER_KEYS} - {"scheduler", *_REPLACEMENT_KEYS}


def _format_key(key: str) -> str:
    """Return `key` with hyphens, as cluster files spell it."""
    return key.replace("_", "-")
