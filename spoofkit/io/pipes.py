"""List entries that end in `|` are shell commands, as in Kaldi. They run only if the user allows it."""

import os
from typing import IO

from spoofkit.errors import DataError
from spoofkit.io.temporary_files import copy_to_temporary_file, create_temporary_file

PIPES_DISABLED_MESSAGE = "is a shell command; if you trust the list, pass --allow-pipes or set SPOOFKIT_ALLOW_PIPES=1"
_SIGPIPE_STATUS = 128 + 13  # A later stage of the pipeline, such as `sox ... trim`, stopped reading early.
_MAX_MESSAGE_CHARACTERS = 400


def is_command(source: str) -> bool:
    """Return whether the list entry `source` is a shell command and not a path."""
    return source.endswith("|")


def open_command_output(source: str, allow_pipes: bool) -> IO[bytes]:
    """Run the command `source` to completion, and return its standard output as a file that the caller closes.

    Raises
    ------
    DataError
        If `allow_pipes` is false, or if any stage of the pipeline fails.
    """
    if not allow_pipes:
        raise DataError(PIPES_DISABLED_MESSAGE)
    output_file = create_temporary_file()
    try:
        _run_command(source.removesuffix("|"), output_file.fileno())
    except BaseException:
        output_file.close()
        raise
    return output_file


def _run_command(command: str, output_descriptor: int) -> None:
    """Copy the output in this process, so that a full temporary directory is not taken for a failure of `command`."""
    import subprocess

    arguments = ["bash", "-o", "pipefail", "-c", command]
    with create_temporary_file() as error_file:
        with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=error_file) as shell:
            assert shell.stdout is not None
            copy_to_temporary_file(shell.stdout, output_descriptor)
        if shell.returncode not in (os.EX_OK, _SIGPIPE_STATUS):
            error_file.seek(0)
            message = " ".join(error_file.read().decode(errors="replace").split())[-_MAX_MESSAGE_CHARACTERS:]
            raise DataError(f"the command failed with status {shell.returncode}: {message or 'no message'}")
