"""Reading the files of `torch.save` without running code.

`torch.load(weights_only=True)` refuses the format from before torch 1.6, and any file that holds other objects beside
the weights, such as an `argparse.Namespace` or a NumPy scalar. The unpickler here imports nothing that a file names: it
builds tensors and built-in containers, and substitutes an inert `OpaqueObject` for every other class or function.
"""

import os
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from typing import IO, NamedTuple, override

import torch
from torch import Tensor

from spoofkit.errors import DataError

_ZIP_SIGNATURE = b"PK\x03\x04"
_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_LEGACY_ELEMENT_COUNT = struct.Struct("<q")
_STORAGE_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
    "ComplexFloatStorage": torch.complex64,
    "ComplexDoubleStorage": torch.complex128,
}
_READ_CHUNK_BYTES = 1 << 20


class OpaqueObject(dict[object, object]):
    """The substitute for an object whose class is not imported. It keeps the items of a mapping and drops the rest."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: object) -> None:
        super().__init__()

    def __call__(self, *arguments: object) -> OpaqueObject:
        """Return a substitute for the result of a call."""
        return OpaqueObject()

    def __setstate__(self, state: object) -> None:
        pass

    def extend(self, items: object) -> None:
        """Discard the `items` of a subclass of `list`."""


class PickleContent(NamedTuple):
    """The `value` in a file, and the qualified names of the classes and functions that were not imported for it."""

    value: object
    skipped_names: list[str]


def _rebuild_tensor(
    storage: object, offset: int, shape: Sequence[int], strides: Sequence[int], *_autograd_state: object
) -> object:
    return storage.as_strided(shape, strides, offset) if isinstance(storage, Tensor) else OpaqueObject()


def _rebuild_parameter(tensor: object, *_autograd_state: object) -> object:
    return tensor


_ALLOWED_GLOBALS = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor": _rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": _rebuild_tensor,
    "torch._utils._rebuild_parameter": _rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _rebuild_parameter,
} | {f"{module}.{name}": dtype for module in ("torch", "torch.cuda") for name, dtype in _STORAGE_DTYPES.items()}


class _RestrictedUnpickler(pickle.Unpickler):
    """Builds tensors as views of `storages`, which are allocated but not filled. The caller fills them by key."""

    def __init__(self, file: IO[bytes], max_storage_bytes: int = 0) -> None:
        super().__init__(file, encoding="latin-1")  # Python 2 pickles hold byte strings.
        self.storages: dict[str, Tensor] = {}
        self.skipped_names: list[str] = []
        self._remaining_bytes = max_storage_bytes

    @override
    def find_class(self, module_name: str, global_name: str, /) -> object:
        qualified_name = f"{module_name}.{global_name}"
        if qualified_name in _ALLOWED_GLOBALS:
            return _ALLOWED_GLOBALS[qualified_name]
        self.skipped_names.append(qualified_name)
        return OpaqueObject

    @override
    def persistent_load(self, persistent_id: tuple[str, object, str, str, int], /) -> object:
        if persistent_id[0] != "storage":  # The legacy format records the class of a pickled module in this way.
            return OpaqueObject
        _, dtype, key, _device, element_count = persistent_id[:5]
        if not isinstance(dtype, torch.dtype):
            return OpaqueObject()
        if any(persistent_id[5:]):
            raise DataError("holds views of storages, a format from before torch 0.4; save its state_dict again")
        if key not in self.storages:
            self._remaining_bytes -= element_count * dtype.itemsize
            if self._remaining_bytes < 0:
                raise EOFError("the declared storages are larger than the file")
            self.storages[key] = torch.empty(element_count, dtype=dtype)
        return self.storages[key]


def read_torch_file(path: str) -> PickleContent:
    """Return the content of the file `path`, which `torch.save` wrote in its ZIP or its legacy format.

    Raises
    ------
    DataError
        If the file is truncated, damaged or of another format.
    """
    with open(path, "rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
        file.seek(0)
        try:
            return _read_zip_format(file) if is_zip else _read_legacy_format(file)
        except DataError:
            raise
        except Exception:  # A damaged pickle may raise any exception.
            raise DataError("is neither a spoofkit model nor an intact PyTorch checkpoint; copy it again") from None


def _read_zip_format(file: IO[bytes]) -> PickleContent:
    """The archive has one directory, with the pickle `data.pkl` and a member `data/KEY` per storage."""
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        if "constants.pkl" in members:
            raise DataError("is a TorchScript program, and loading it could run code; save only its state_dict")
        for member in members.values():
            if not member.CRC:  # `torch.serialization.set_crc32_options(False)` writes zeros.
                del member.CRC
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise DataError("holds big-endian tensors; save it again on a little-endian machine")
        with archive.open(members["data.pkl"]) as stream:
            unpickler = _RestrictedUnpickler(stream, sum(member.file_size for member in members.values()))
            value = unpickler.load()
        for key, storage in unpickler.storages.items():
            with archive.open(members[f"data/{key}"]) as stream:
                _fill_storage(storage, stream)
    return PickleContent(value, unpickler.skipped_names)


def _read_legacy_format(file: IO[bytes]) -> PickleContent:
    """The file has five pickles (magic number, version, system, content, storage keys), and then the storages."""
    if _RestrictedUnpickler(file).load() != _LEGACY_MAGIC_NUMBER:
        raise pickle.UnpicklingError("the magic number is missing")
    for _ in ("version", "system"):
        _RestrictedUnpickler(file).load()
    unpickler = _RestrictedUnpickler(file, os.fstat(file.fileno()).st_size)
    value = unpickler.load()
    keys = _RestrictedUnpickler(file).load()
    if set(keys) != unpickler.storages.keys():
        raise pickle.UnpicklingError("the storage keys differ from those of the tensors")
    for key in keys:
        (element_count,) = _LEGACY_ELEMENT_COUNT.unpack(file.read(_LEGACY_ELEMENT_COUNT.size))
        if element_count != len(unpickler.storages[key]):
            raise pickle.UnpicklingError("the size of a storage differs from its declaration")
        _fill_storage(unpickler.storages[key], file)
    return PickleContent(value, unpickler.skipped_names)


def _fill_storage(storage: Tensor, stream: IO[bytes]) -> None:
    if not len(storage):
        return
    buffer = memoryview(storage.view(torch.uint8).numpy().data)
    for start in range(0, len(buffer), _READ_CHUNK_BYTES):
        chunk = buffer[start : start + _READ_CHUNK_BYTES]
        chunk[:] = stream.read(len(chunk))  # A short read raises ValueError.
