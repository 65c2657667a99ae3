"""The `Transform` interface, its registry, and chains of transforms."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, ClassVar, Self, cast, get_args, override

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError
from spoofkit.registry import Registry
from spoofkit.seeding import create_rng
from spoofkit.transforms.stream import Audio

if TYPE_CHECKING:
    from spoofkit.runtime.job import Job

PLUGIN_COLUMN = "plugin"
"""`utt2plugin` lists the plug-in transforms that an utterance passed through, as PLUGIN:NAME joined by `+`."""

type OptionValue = bool | int | float | str | Sequence[OptionValue] | Mapping[str, OptionValue] | None
type Options = Mapping[str, OptionValue]
type ChannelValue = bool | int | float | str | Path
type ChannelOptions = Mapping[str, ChannelValue]

# By name, so that an annotation which is a string is recognised too.
_CHANNEL_OPTION_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float, "str": str, "Path": Path}


@dataclass(frozen=True, kw_only=True)
class Transform(ABC):
    """A frozen set of options that turns audio into audio. Subclasses set `name` and define `transform_audio`.

    As for a front-end, the fields are the options, and their names are public. `--through` can set those of type
    bool, int, float, str and Path. A transform neither limits nor quantises its result: `audio_writer` does both.

    Attributes
    ----------
    seed : int
        Seed of any randomness, together with the utterance id.
    """

    name: ClassVar[str]
    is_channel: ClassVar[bool] = True
    """False for a transform that `--through` must refuse, such as one that changes the speaker or the label."""
    draw_column: ClassVar[str | None] = None
    """The column in which the transform names the recording that it drew for an utterance."""

    seed: int = 0

    @abstractmethod
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        """Return the transformed `audio`, typically from `audio.replace_blocks`.

        Raises
        ------
        DataError
            If the utterance cannot be transformed. The caller adds its id and path.
        """

    def __call__(self, audio: Audio, utterance_id: str) -> Audio:
        """Return the result of `transform_audio`, with a plug-in's name recorded in its columns."""
        result = self.transform_audio(audio, utterance_id)
        plugin_name = _get_plugin_name(type(self))
        if plugin_name is None:
            return result
        entries = audio.extend_column_value(PLUGIN_COLUMN, f"{plugin_name}:{self.name}")
        return replace(result, columns={**audio.columns, **result.columns, PLUGIN_COLUMN: entries})

    def create_utterance_rng(self, utterance_id: str) -> np.random.Generator:
        """Return a random stream that depends only on `seed`, `name` and `utterance_id`."""
        return create_rng(self.seed, self.name, utterance_id)

    def check_range(self, option_name: str, minimum: float, maximum: float) -> None:
        """Raise `DataError` unless the option `option_name` is from `minimum` to `maximum`."""
        value = getattr(self, option_name)
        if not minimum <= value <= maximum:
            raise DataError(
                f"the option {option_name} of {self.name} is {value:g}, but must be from {minimum:g} to {maximum:g}"
            )

    @classmethod
    def get_channel_option_types(cls) -> dict[str, type]:
        """Return the type of each option that `--through` can set, by name. A `Path` is an input of the command."""
        option_types = {}
        for option in dataclasses.fields(cls):
            annotation = option.type
            if isinstance(annotation, UnionType):  # such as `int | None`
                annotation = get_args(annotation)[0]
            type_name = getattr(annotation, "__name__", str(annotation))
            if option.init and option.name != "seed" and type_name in _CHANNEL_OPTION_TYPES:
                option_types[option.name] = _CHANNEL_OPTION_TYPES[type_name]
        return option_types

    @classmethod
    def open_channel(cls, options: ChannelOptions, seed: int, job: Job) -> tuple[Self, list[str]]:
        """Return the transform with the `options` of `--through` and with `seed`, and the paths that it reads.

        An override can use `job` to decode the recordings that an option names.
        """
        constructor: Callable[..., Self] = cls
        return constructor(seed=seed, **options), [str(value) for value in options.values() if isinstance(value, Path)]

    @classmethod
    def list_required_options(cls) -> list[str]:
        """Return the names of the options that `--through` must give, because they have no default."""
        return [
            option.name
            for option in dataclasses.fields(cls)
            if option.default is dataclasses.MISSING and option.default_factory is dataclasses.MISSING
        ]

    def get_options(self) -> Options:
        """Return the options by name. A subclass with an option that JSON cannot hold overrides this."""
        return {option.name: getattr(self, option.name) for option in dataclasses.fields(self)}

    @classmethod
    def from_options(cls, options: Options) -> Self:
        """Invert `get_options`. A JSON list becomes a tuple, so that the transform is hashable."""
        constructor: Callable[..., Self] = cls
        return constructor(**{key: tuple(item) if isinstance(item, list) else item for key, item in options.items()})

    def to_dict(self) -> dict[str, OptionValue]:
        """Return `type`, `options` and, for a plug-in, `plugin`, as JSON values."""
        content: dict[str, OptionValue] = {"type": self.name, "options": self.get_options()}
        plugin_name = _get_plugin_name(type(self))
        if plugin_name:
            content["plugin"] = plugin_name
        return content

    @staticmethod
    def from_dict(content: Options) -> Transform:
        """Invert `to_dict`.

        Raises
        ------
        DataError
            If the type or an option is unknown, or a required option is missing.
        """
        transform_class = TRANSFORMS.get_class(str(content.get("type")), cast(str | None, content.get("plugin")))
        options = cast(Options, content.get("options", {}))
        try:
            return transform_class.from_options(options)
        except (KeyError, TypeError) as error:
            raise DataError(f"invalid options for the transform {transform_class.name!r}: {error}") from None


TRANSFORMS = Registry[Transform](Transform, "transform", "spoofkit.transforms", "spoofkit.transforms")


@cache_per_command(max_size=64)
def _get_plugin_name(transform_class: type[Transform]) -> str | None:
    is_builtin = transform_class.__module__.startswith("spoofkit.")
    return None if is_builtin else TRANSFORMS.get_plugin_name(transform_class.name)


def is_channel_name(name: str) -> bool:
    """Tell whether `--through` accepts `name`."""
    return name in TRANSFORMS and TRANSFORMS.get_class(name).is_channel


def list_channel_names() -> list[str]:
    """Return the names that `--through` accepts, sorted."""
    return list(filter(is_channel_name, TRANSFORMS.list_names()))


@dataclass(frozen=True, kw_only=True)
class ArrayTransform(Transform):
    """A transform of whole arrays, which holds one utterance in memory. Subclasses define `transform_samples`."""

    @abstractmethod
    def transform_samples(self, samples: Samples, rate: int, rng: np.random.Generator) -> FloatArray:
        """Return the transformed samples, at the same rate and of any length.

        Parameters
        ----------
        samples : ndarray of float32, shape (sample_count,)
            Mono audio with full scale at 1. It may be modified in place.
        rate : int
            Sample rate in Hz.
        rng : Generator
            The random stream of this utterance.
        """

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        rng = self.create_utterance_rng(utterance_id)
        samples = np.asarray(self.transform_samples(np.concatenate(list(audio.blocks)), audio.rate, rng))
        if samples.ndim != 1 or not np.issubdtype(samples.dtype, np.floating):
            raise DataError(
                f"the transform {self.name!r} returned {samples.dtype} of shape {samples.shape}; "
                "transform_samples must return floats of shape (sample_count,)"
            )
        blocks = [np.ascontiguousarray(samples, np.float32)]
        return audio.replace_blocks(lambda: blocks)


@dataclass(frozen=True, kw_only=True)
class TransformChain(Transform):
    """Transforms applied in order, with no quantisation between them.

    Attributes
    ----------
    transforms : tuple of Transform
        The members. Each uses its own seed.
    """

    name = "chain"
    is_channel = False

    transforms: tuple[Transform, ...]

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        for transform in self.transforms:
            audio = transform(audio, utterance_id)
        return audio

    @override
    def get_options(self) -> Options:
        return {"transforms": [transform.to_dict() for transform in self.transforms]}

    @classmethod
    @override
    def from_options(cls, options: Options) -> Self:
        return cls(transforms=tuple(map(Transform.from_dict, cast(Sequence[Options], options["transforms"]))))
