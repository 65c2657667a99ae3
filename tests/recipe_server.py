"""Runs a recipe's spoofkit commands in the test process, so that libraries are imported and kernels are loaded once."""

import marshal
import os
import select
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from spoofkit.cli import spoofkit

CLIENT_PATH = Path(__file__).with_name("recipe_client.py")
POLL_SECONDS = 0.05


def run_script(command):
    """Return the completed process of the recipe `command`, after serving each of its spoofkit commands."""
    with tempfile.TemporaryDirectory() as directory, socket.socket(socket.AF_UNIX) as listener:
        socket_path, launcher_path, stdout_path, stderr_path = (
            Path(directory, name) for name in ("socket", "python", "stdout", "stderr")
        )
        client_command = shlex.join([sys.executable, "-IS", str(CLIENT_PATH), str(socket_path)])
        launcher_path.write_text(f'#!/bin/sh\nexec {client_command} "$@"\n')
        launcher_path.chmod(0o755)
        listener.bind(str(socket_path))
        listener.listen()
        environment = os.environ | {"SPOOFKIT_PYTHON": str(launcher_path)}
        with (
            open(stdout_path, "ab") as stdout,
            open(stderr_path, "ab") as stderr,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment) as shell,
            render_only_svg(),
            listener,  # closed first, so that the shell exits after an exception
        ):
            while shell.poll() is None:
                if select.select([listener], [], [], POLL_SECONDS)[0]:
                    serve_command(listener.accept()[0])
        return subprocess.CompletedProcess(command, shell.returncode, stdout_path.read_text(), stderr_path.read_text())


def serve_command(connection):
    with connection, connection.makefile("rb") as request:
        _, (stdin_descriptor, stdout_descriptor, stderr_descriptor), _, _ = socket.recv_fds(connection, 1, 3)
        arguments, working_directory, environment = marshal.load(request)
        with (
            open(stdin_descriptor, "rb") as stdin,
            open(stdout_descriptor, "wb") as stdout,
            open(stderr_descriptor, "wb") as stderr,
            redirect_stdin_descriptor(stdin_descriptor),
            chdir(working_directory),
            mock.patch.dict(os.environ, environment, clear=True),
        ):
            result = CliRunner().invoke(spoofkit, arguments, stdin, catch_exceptions=False, prog_name="spoofkit")
            stdout.write(result.stdout_bytes)
            stderr.write(result.stderr_bytes)
        connection.sendall(bytes([result.exit_code]))


@contextmanager
def redirect_stdin_descriptor(descriptor):
    """Make file descriptor 0, which `step --lock` locks, a duplicate of `descriptor`."""
    saved_descriptor = os.dup(0)
    os.dup2(descriptor, 0)
    try:
        yield
    finally:
        os.dup2(saved_descriptor, 0)
        os.close(saved_descriptor)


def render_only_svg():
    """Return a patch under which figures are rendered as SVG, and their PDF and PNG files are empty.

    Those two formats take three quarters of the time of `report`. The tests of `report` and of the demo render them.
    """
    from matplotlib.figure import Figure

    save_figure = Figure.savefig

    def save_svg(figure, file, **options):
        if options.get("format") not in ("pdf", "png"):
            save_figure(figure, file, **options)

    return mock.patch.object(Figure, "savefig", save_svg)
