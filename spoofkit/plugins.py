"""Plug-in files: Python modules outside the package, named by `--plugin FILE` or `SPOOFKIT_PLUGINS`.

Only those two settings cause a file to be imported. The plug-in name in an archive or model is used in error messages
and never as a path.
"""

import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError

PLUGINS_VARIABLE = "SPOOFKIT_PLUGINS"
MODULE_PREFIX = "spoofkit_plugin_"
_ENTRY_POINT_PREFIX = "spoofkit."


def list_plugin_paths() -> list[str]:
    """Return the absolute paths in `SPOOFKIT_PLUGINS`, which separates them as `PATH` does."""
    paths = filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep))
    return list(dict.fromkeys(map(os.path.abspath, paths)))


def list_installed_plugin_files() -> list[str]:
    """Return the Python source files of the installed packages that declare a spoofkit entry point."""
    # This filter avoids the import of `importlib.metadata`, which would slow every up-to-date recipe step.
    declaration_paths = (path for directory in sys.path for path in Path(directory).glob("*-info/entry_points.txt"))
    if not any(f"[{_ENTRY_POINT_PREFIX}".encode() in path.read_bytes() for path in declaration_paths):
        return []
    from importlib.metadata import entry_points

    package_names = {
        entry_point.module.partition(".")[0]
        for entry_point in entry_points()
        if entry_point.group.startswith(_ENTRY_POINT_PREFIX)
    }
    source_paths: set[str] = set()
    for module_spec in filter(None, map(importlib.util.find_spec, package_names)):
        source_paths.update(filter(None, [module_spec.origin]))
        for directory in module_spec.submodule_search_locations or ():
            source_paths.update(map(str, Path(directory).rglob("*.py")))
    return sorted(source_paths)


def set_plugin_paths(paths: Iterable[str]) -> None:
    """Select the plug-in files `paths` for this process and for the workers and recipes that it starts."""
    value = os.pathsep.join(map(os.path.abspath, paths))
    if value:
        os.environ[PLUGINS_VARIABLE] = value
    else:
        os.environ.pop(PLUGINS_VARIABLE, None)


def load_plugin_modules() -> list[ModuleType]:
    """Import the selected plug-in files, once per command, and return their modules.

    Raises
    ------
    DataError
        If a file is missing or raises an exception.
    """
    return [_import_file(path) for path in list_plugin_paths()]


@cache_per_command(max_size=1024)
def _import_file(path: str) -> ModuleType:
    if not os.path.isfile(path):
        raise DataError(f"{path}: no such plug-in file; correct --plugin or {PLUGINS_VARIABLE}")
    # Pickles refer to classes by module name, so every process must derive the same name from the path.
    module_name = f"{MODULE_PREFIX}{zlib.crc32(os.fsencode(path)):08x}"
    module_spec = importlib.util.spec_from_file_location(module_name, path)
    if module_spec is None or module_spec.loader is None:
        raise DataError(f"{path}: a plug-in file must be Python source with the extension .py")
    module = importlib.util.module_from_spec(module_spec)
    sys.modules[module_name] = module
    try:
        module_spec.loader.exec_module(module)
    except Exception as error:  # the plug-in's own code may raise anything
        del sys.modules[module_name]
        raise DataError(f"{path}: importing the plug-in raised {type(error).__name__}: {error}") from error
    return module
