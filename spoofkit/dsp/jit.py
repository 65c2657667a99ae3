"""Cached numba compilation. Importing numba is slow, so only kernel modules import this module."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np

# Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
_JIT_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy", "nogil": True}


class _PerKeyCacheFile:
    """A numba cache file with a separate index per cache key.

    numba numbers all compiled versions of a function in one index. Two processes that compile concurrently for
    different types or CPUs can therefore associate one's index entry with the other's code. Separate indices prevent
    this race.
    """

    def __init__(self, shared_file: Any) -> None:
        self._shared_file = shared_file
        self.flush = shared_file.flush

    def load(self, key: object) -> Any:
        return self._get_cache_file(key).load(key)

    def save(self, key: object, data: object) -> None:
        with suppress(OSError):  # A failed write only causes recompilation in the next process.
            self._get_cache_file(key).save(key, data)

    def _get_cache_file(self, key: object) -> Any:
        shared_file = self._shared_file
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return type(shared_file)(
            shared_file._cache_path, shared_file._index_name.removesuffix("nbi") + digest, shared_file._source_stamp
        )


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` in nopython mode on its first call, with a disk cache if a directory is writable."""
    try:
        kernel = numba.njit(cache=True, **_JIT_OPTIONS)(function)  # type: ignore[call-overload]
    except RuntimeError:  # No cache directory is writable.
        return numba.njit(**_JIT_OPTIONS)(function)  # type: ignore[call-overload, no-any-return]
    with suppress(AttributeError):  # These attributes are private to numba and can change.
        kernel._cache._cache_file = _PerKeyCacheFile(kernel._cache._cache_file)
    return cast("Callable[..., Any]", kernel)


@compile_kernel
def multiply_complex(first: np.complex64, second: np.complex64) -> np.complex64:
    """Return the product of finite numbers. numba's `*` also recovers infinities, in a call that is not inlined."""
    real = first.real * second.real - first.imag * second.imag
    return np.complex64(complex(real, first.real * second.imag + first.imag * second.real))


def _define_population_count(context: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


# numba has no population count for kernels. This intrinsic emits the LLVM instruction, which vectorises.
count_set_bits: Any = numba.extending.intrinsic(_define_population_count)
