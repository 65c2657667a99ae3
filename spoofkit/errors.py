"""The error that users see, and the functions that format its message."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class DataError(Exception):
    """Input that cannot be used. The message names the file, the line or key, the cause and the remedy."""


class InterruptedWorkError(DataError):
    """The work stopped for a reason other than its input, so a rerun may finish it."""


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Prefix `subject`, a file or an id, to the message of a `DataError` from code that sees only arrays."""
    try:
        yield
    except DataError as error:
        error.args = (f"{subject}: {error}",)
        raise


def format_truncated_list(items: Sequence[object], total_count: int | None = None, max_count: int = 5) -> str:
    """Return up to `max_count` of `items`, as in `a, b, c and 7 more`.

    `total_count` is the length of the whole list, if `items` holds only its start.
    """
    listed_items = items[:max_count]
    omitted_count = (len(items) if total_count is None else total_count) - len(listed_items)
    return ", ".join(map(str, listed_items)) + (f" and {omitted_count:,} more" if omitted_count else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun` in the matching number, as in `1,000 utterances`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_install_hint(extra: str) -> str:
    """Return the remedy for a missing optional dependency, which the package's `extra` provides."""
    return f"install the `{extra}` extra: pip install 'spoofkit[{extra}]'"
