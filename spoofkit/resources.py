"""The paths of the shipped recipes, conf files and built-in systems, and of the cache."""

import os
from pathlib import Path

DEFAULT_SYSTEM = "general"
BUILTIN_SYSTEMS = (DEFAULT_SYSTEM, "pitch-shift", "voice")


def find_builtin_system(name: str) -> str | None:
    """Return the file of the built-in system `name`; None if there is none, or if `name` is a local file."""
    if name not in BUILTIN_SYSTEMS or os.path.isfile(name):
        return None
    return str(Path(__file__).resolve().parent / "builtin" / f"{name}.h5")


def get_resource_directory(name: str) -> Path:
    """Return the directory `name`, "recipes" or "conf": inside an installed package, or beside it in a checkout."""
    package_directory = Path(__file__).resolve().parent
    installed_directory = package_directory / "share"
    return (installed_directory if installed_directory.is_dir() else package_directory.parent) / name


def get_cache_directory() -> Path:
    """Return `SPOOFKIT_CACHE`, or else the directory `spoofkit` in the user's cache directory."""
    default_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spoofkit")
    return Path(os.environ.get("SPOOFKIT_CACHE") or default_directory).absolute()
