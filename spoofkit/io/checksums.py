"""The checksums of an HDF5 file's contents. A file or an array that has none is read unchecked.

HDF5's Fletcher-32 filter is not used, because it accepts a chunk that was zeroed together with its checksum.
"""

import zlib
from collections.abc import Mapping

import h5py
import numpy as np
from numpy.typing import NDArray

_CRC_ATTRIBUTE = "crc32"


class ChecksumError(ValueError):
    """Stored values do not match their checksum. The argument names them."""


def write_array(group: h5py.Group, name: str, array: NDArray[np.generic]) -> None:
    """Store `array` as the dataset `name` of `group`, with its CRC-32."""
    dataset = group.create_dataset(name, data=array)
    write_crc(dataset, np.ascontiguousarray(array))
    dataset.id.close()  # HDF5 buffers a small array until then, and a finaliser could only print a failed write.


def read_array[T: np.generic](dataset: h5py.Dataset) -> NDArray[T]:
    """Return all of `dataset`, after checking its CRC-32."""
    array: NDArray[T] = dataset[()]
    check_crc(dataset, np.ascontiguousarray(array, dataset.dtype))
    return array


def write_crc(dataset: h5py.Dataset, content: bytes | NDArray[np.generic]) -> None:
    """Store the CRC-32 of `content` as an attribute of `dataset`."""
    dataset.attrs[_CRC_ATTRIBUTE] = np.uint32(zlib.crc32(content))


def check_crc(dataset: h5py.Dataset, content: bytes | NDArray[np.generic]) -> None:
    """Raise `ChecksumError` if `dataset` has a CRC-32 that is not that of `content`."""
    if _CRC_ATTRIBUTE in dataset.attrs and dataset.attrs[_CRC_ATTRIBUTE] != zlib.crc32(content):
        raise ChecksumError(f"the array {dataset.name.lstrip('/')}")


def write_text_attributes(file: h5py.File, texts: Mapping[str, str]) -> None:
    """Store `texts` as attributes of `file`, which must track creation order, each followed by `NAME_crc32`."""
    for name, text in texts.items():
        file.attrs[name] = text
        file.attrs[f"{name}_{_CRC_ATTRIBUTE}"] = np.uint32(zlib.crc32(text.encode()))


def read_text_attribute(file: h5py.File, name: str) -> str:
    """Return the attribute `name` of `file`, after checking its CRC-32.

    An attribute that is newer than its checksum was rewritten through HDF5, not damaged, and is returned unchecked.
    """
    text = str(file.attrs[name])
    crc_name = f"{name}_{_CRC_ATTRIBUTE}"
    if crc_name in file.attrs and file.attrs[crc_name] != zlib.crc32(text.encode()):
        text_order, crc_order = (h5py.h5a.get_info(file.id, item.encode()).corder for item in (name, crc_name))
        if text_order <= crc_order:
            raise ChecksumError(f"the attribute {name}")
    return text
