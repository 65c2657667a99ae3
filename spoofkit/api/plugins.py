"""Selecting plug-in files."""

import os

from spoofkit.caches import clear_command_caches
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.plugins import list_plugin_paths, load_plugin_modules, set_plugin_paths


def add_plugin(path: StrPath) -> None:
    """Load the plug-in file `path`, as `--plugin` does, for this process and those that it starts."""
    previous_paths = list_plugin_paths()
    set_plugin_paths([*previous_paths, os.fspath(path)])
    clear_command_caches()
    try:
        load_plugin_modules()
    except DataError:
        set_plugin_paths(previous_paths)
        raise
