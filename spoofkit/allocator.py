"""Control of when glibc returns freed memory to the system."""

from contextlib import suppress
from functools import cache

_BLOCK_BYTES = 30 << 20  # just below glibc's largest dynamic threshold


@cache
def enlarge_allocator_thresholds() -> None:
    """Allocate and free one large block, after which glibc keeps freed memory up to that size.

    Otherwise, the temporaries of each utterance are faulted in again, which halves the speed of feature extraction.
    The effect is that of freeing any array of this size; no allocator setting is changed.
    """
    bytes(_BLOCK_BYTES)


def release_freed_memory() -> None:
    """Return the free pages of a fragmented heap to the system."""
    import ctypes

    with suppress(AttributeError):  # only glibc has malloc_trim
        ctypes.CDLL(None).malloc_trim(0)
