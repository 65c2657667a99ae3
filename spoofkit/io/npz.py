"""NumPy's .npz format, with one array per utterance, read and written one array at a time."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from spoofkit.errors import DataError
from spoofkit.io.atomic import create_file
from spoofkit.io.kaldi_matrix import MatrixWriter, StoredMatrix

_MEMBER_SUFFIX = ".npy"


def read_npz(path: str) -> Iterator[tuple[str, StoredMatrix]]:
    """Yield each utterance id in the file `path` with its matrix. A vector becomes one row."""
    try:
        with zipfile.ZipFile(path) as zip_file:
            for name in zip_file.namelist():
                utterance_id = name.removesuffix(_MEMBER_SUFFIX)
                with zip_file.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
                    raise DataError(
                        f"{path}: {utterance_id} is {array.dtype} {array.shape}, not a matrix or vector of numbers"
                    )
                yield utterance_id, np.atleast_2d(array)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise DataError(f"{path}: is not a complete .npz file of numeric arrays ({error})") from None


@contextmanager
def create_npz(path: str) -> Iterator[MatrixWriter]:
    """Yield a function that adds an utterance's matrix, as float32, to the new file `path`."""
    with create_file(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as zip_file:

        def write_member(utterance_id: str, matrix: StoredMatrix) -> None:
            with zip_file.open(utterance_id + _MEMBER_SUFFIX, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, matrix.astype(np.float32, copy=False))

        yield write_member
