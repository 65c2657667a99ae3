"""Access to the files that releases wrote."""

import gzip
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent


def copy_released_files():
    """Copy this directory into the working directory, and decompress each `.h5.gz` archive."""
    shutil.copytree(HERE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.py", "__pycache__", "snapshots"))
    for path in list(Path().glob("*/*.h5.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
