"""Threads for the blocks of one long input. NumPy, numba and ONNX Runtime release the GIL while they compute."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from itertools import chain, islice

_MAX_THREADS = 8  # More would mostly wait for the GIL, or for the thread that reads the input.
_BLOCKS_PER_THREAD = 2
_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)


def count_available_cores() -> int:
    """Return the number of cores that this process may use, which in a cluster job is below the machine's."""
    return os.process_cpu_count() or 1


def use_threads(thread_count: int) -> AbstractContextManager[object]:
    """Return the context in which `map_in_threads` may use `thread_count` threads. Outside one, it starts none."""
    return _thread_count.set(min(max(1, thread_count), _MAX_THREADS))


def map_in_threads[A, T](function: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """Yield `function(item)` for each of `items`, in order. `function` must be thread-safe.

    `items` are consumed by the calling thread, a bounded number ahead of the results. That thread also computes the
    first result, so that anything which `function` loads or compiles on first use is loaded once.
    """
    thread_count = _thread_count.get()
    remaining_items = iter(items)
    yield from map(function, islice(remaining_items, 1 if thread_count > 1 else None))
    next_items = list(islice(remaining_items, 1))
    if not next_items:
        return
    from concurrent.futures import ThreadPoolExecutor

    read_errors: list[Exception] = []

    def read_items() -> Iterator[A]:
        """Defer an error of `items` until the earlier results are yielded, as it is without threads."""
        try:
            yield from chain(next_items, remaining_items)
        except Exception as error:
            read_errors.append(error)

    with use_threads(1):
        context = copy_context()  # It carries `numpy.errstate`.
    buffer_size = _BLOCKS_PER_THREAD * thread_count
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(lambda item: context.copy().run(function, item), read_items(), buffersize=buffer_size)
    if read_errors:
        raise read_errors[0]
