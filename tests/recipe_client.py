"""Replaces Python in a recipe, and sends each command to recipe_server.py with this process's streams and environment.

Usage: recipe_client.py SOCKET PYTHON_ARGUMENT...
"""

import marshal
import os
import socket
import sys

socket_path, *arguments = sys.argv[1:]
# `run` and `with-cluster` start a recipe, whose commands the server could not accept while it runs theirs.
if arguments[:3] != ["-P", "-m", "spoofkit"] or arguments[3] in ("run", "with-cluster"):
    os.execv(sys.executable, [sys.executable, *arguments])
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(socket_path)
    socket.send_fds(connection, [b"\0"], [0, 1, 2])
    connection.sendall(marshal.dumps((arguments[3:], os.getcwd(), dict(os.environ))))
    exit_status = connection.recv(1)
sys.exit(exit_status[0] if exit_status else "the command raised an exception in the test process")
