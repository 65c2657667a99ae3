"""Reading pickles of NumPy arrays in dicts and lists, such as PartialSpoof's, without running any of their code."""

import codecs
import pickle
from collections.abc import Callable
from typing import Any, Literal, override

import numpy as np

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath


class _PickledDtype:
    """Receives the arguments and state of a `numpy.dtype`, whose flags a file must not be able to set."""

    def __init__(self, code: str, *_options: object) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _PickledArray:
    """Receives the state of a `numpy.ndarray`. The `value` of an object array is its item, or a list of them."""

    value: object = None

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, shape, pickled_dtype, is_fortran, content = state
        if pickled_dtype.dtype.hasobject:
            self.value = content if shape else content[0]
        else:
            self.value = _create_array(content, pickled_dtype, shape, "F" if is_fortran else "C")


def _create_array(
    content: bytes, pickled_dtype: _PickledDtype, shape: tuple[int, ...], order: Literal["C", "F"]
) -> Any:
    return np.frombuffer(content, pickled_dtype.dtype).reshape(shape, order=order)


_CONSTRUCTORS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _PickledDtype,
    "numpy.ndarray": _PickledArray,
    "numpy.core.multiarray._reconstruct": _PickledArray,
    "numpy.core.multiarray.scalar": lambda pickled_dtype, content: _create_array(
        content, pickled_dtype, (), "C"
    ).item(),
    "numpy.core.numeric._frombuffer": _create_array,
    "collections.defaultdict": lambda *_factory: {},
    "collections.OrderedDict": dict,
    "builtins.list": list,
    "builtins.dict": dict,
    "_codecs.encode": lambda text, _encoding: codecs.latin_1_encode(text)[0],
}


class _ArrayUnpickler(pickle.Unpickler):
    @override
    def find_class(self, module_name: str, global_name: str, /) -> object:
        qualified_name = f"{module_name.replace('numpy._core', 'numpy.core')}.{global_name}"
        if qualified_name not in _CONSTRUCTORS:
            raise pickle.UnpicklingError(f"it refers to {qualified_name}")
        constructor = _CONSTRUCTORS[qualified_name]
        return lambda *arguments: constructor(*arguments)  # A pickle can set attributes on what it is given.


def read_pickled_arrays(path: StrPath) -> Any:
    """Return the content of a pickle, or of a `.npy` file of one object, if it holds only arrays, lists and dicts."""
    with open(path, "rb") as file:
        try:
            if file.peek().startswith(np.lib.format.MAGIC_PREFIX):
                np.lib.format.read_magic(file)
                np.lib.format.read_array_header_1_0(file)
            return _unwrap_arrays(_ArrayUnpickler(file).load())
        except Exception as error:  # Unpickling damaged data may raise any exception.
            raise DataError(
                f"{path}: is not a pickle of NumPy arrays in a dict or list ({error}); save its content as text"
            ) from None


def _unwrap_arrays(item: object) -> object:
    match item:
        case _PickledArray():
            return _unwrap_arrays(item.value)
        case dict():
            return {key: _unwrap_arrays(value) for key, value in item.items()}
        case list():
            return list(map(_unwrap_arrays, item))
    return item
