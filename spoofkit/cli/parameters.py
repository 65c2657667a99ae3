"""Click parameter types. A command declares with them which of its parameters are inputs and outputs."""

import enum
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, override

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class PathRole(enum.Enum):
    """How a command uses a path, which decides how shard digests and `spoofkit step` treat it."""

    INPUT = enum.auto()
    """A file or directory that every shard reads."""
    MODEL = enum.auto()
    """A model file or directory, or the name of a published network."""
    SHARDED_INPUT = enum.auto()
    """The audio or archive whose utterances `--shard` divides."""
    OUTPUT = enum.auto()


class PathParameter(click.ParamType[str]):
    """A path with a `role`. It is passed on as typed; the library checks it and words the errors."""

    name = "path"

    def __init__(self, role: PathRole) -> None:
        self.role = role

    @override
    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

    @override
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(incomplete, type="file")]


INPUT_PATH = PathParameter(PathRole.INPUT)
MODEL_PATH = PathParameter(PathRole.MODEL)
SHARDED_INPUT_PATH = PathParameter(PathRole.SHARDED_INPUT)
OUTPUT_PATH = PathParameter(PathRole.OUTPUT)


class CompositeParameter[T](click.ParamType[T]):
    """A value that holds input paths among other settings. Shard digests and `spoofkit step` cover those files."""

    @abstractmethod
    def list_input_paths(self, value: T) -> list[str]:
        """Return the paths in the converted `value`."""


class Number(click.FloatRange):
    """A float within a range. Unlike `click.FloatRange`, it refuses NaN."""

    @override
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("is not a number.", param, ctx)
        return number


class CommaSeparated[T](click.ParamType[list[T]]):
    """Values of `item_type`, joined by commas."""

    name = "a,b"

    def __init__(self, item_type: click.ParamType[T]) -> None:
        self.item_type = item_type

    @override
    def convert(self, value: str | Sequence[str], param: click.Parameter | None, ctx: click.Context | None) -> list[T]:
        parts = value.split(",") if isinstance(value, str) else value
        return [self.item_type.convert(part.strip(), param, ctx) for part in parts if part.strip()]


class RegisteredName(click.ParamType[str]):
    """A name in a registry, so that a plug-in's names are accepted. Names are listed only on an error or completion.

    Parameters
    ----------
    is_known : callable
        Tells whether a name is valid.
    list_names : callable
        Returns the valid names.
    """

    name = "name"

    def __init__(self, is_known: Callable[[str], bool], list_names: Callable[[], Sequence[str]]) -> None:
        self._is_known = is_known
        self._list_names = list_names

    @override
    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not self._is_known(str(value)):
            self.fail(f"{value!r} is not one of {', '.join(self._list_names())}.", param, ctx)
        return str(value)

    @override
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(name) for name in self._list_names() if name.startswith(incomplete)]
