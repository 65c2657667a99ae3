"""Helpers for the tests that interrupt commands."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import psutil

DELAYED_COMMAND = [sys.executable, "-c", "import delayed_command; delayed_command.run_delayed_command()"]
STAGES = ("extraction", "training", "scoring")


def wait_until(condition, timeout_seconds=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was false for {timeout_seconds} s"
        time.sleep(0.01)
    return value


def list_orphan_processes():
    """Return the other live processes whose working directory is this test's."""
    return [
        process
        for process in psutil.process_iter(["cwd", "status"])
        if process.info["cwd"] == str(Path.cwd()) and process.info["status"] != "zombie" and process != psutil.Process()
    ]


@contextmanager
def start_until_checkpoint(*arguments):
    """Yield the process of a command with the output `out`, once it has stored part of its work."""
    # Dask workers import `delayed_command` too, when they unpickle a task.
    import_path = os.pathsep.join(filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH"))))
    command = [*DELAYED_COMMAND, *arguments, "out"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": import_path}
    ) as process:
        try:
            wait_until(lambda: process.poll() is not None or any(Path(".out.resume").glob("[0-9a-f]*")))
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()
    wait_until(lambda: not list_orphan_processes(), 20)


def read_content(path):
    """Return the text of a file, or the attributes and datasets of an HDF5 file, in a form that can be compared."""
    if not h5py.is_hdf5(path):
        return Path(path).read_text()
    with h5py.File(path, locking=False) as file:
        content = dict(file.attrs)

        def add_dataset(name, item):
            if isinstance(item, h5py.Dataset):
                content[name] = repr(item[()].tolist()) if item.dtype == object else item[()].tobytes()

        file.visititems(add_dataset)
    return content


def is_clean_result(workload_directory, stage):
    """Return whether the files are those of an uninterrupted run of `stage`, and `out` has the same content."""
    expected_paths = {path.name.replace(f"{stage}.", ""): path for path in workload_directory.glob(f"*{stage}.out*")}
    has_same_files = {path.name for path in Path().iterdir()} == set(expected_paths)
    return has_same_files and read_content("out") == read_content(expected_paths["out"])
