"""Memoisation of values that depend on files, and so are valid for one command only."""

import functools
from collections.abc import Callable
from typing import cast

_clear_functions: list[Callable[[], None]] = []


def cache_per_command[**P, R](max_size: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator like `functools.lru_cache` whose cache `clear_command_caches` empties.

    Parameters
    ----------
    max_size : int
        Number of results to keep.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        cached_function = functools.lru_cache(max_size)(function)
        _clear_functions.append(cached_function.cache_clear)
        return cast(Callable[P, R], cached_function)

    return decorate


def clear_command_caches() -> None:
    """Empty every `cache_per_command` cache. A Dask worker outlives a command, and files may change before the next."""
    for clear_cache in _clear_functions:
        clear_cache()
