"""FeatureSpec: the description of how features are computed, which every archive and model stores as JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, override

from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.extraction.feature_extractor import (
    EmbeddingExtractor,
    FeatureExtractor,
    FrontendExtractor,
    FusionExtractor,
)
from spoofkit.extraction.frozen_options import (
    OptionItems,
    OptionValue,
    compare_options,
    format_options,
    freeze_options,
    thaw_options,
)
from spoofkit.features import FRONTENDS, create_frontend
from spoofkit.features.base import Frontend
from spoofkit.features.options import format_option_value
from spoofkit.io.container import Description
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.feature_fusion import METHODS as FUSION_METHODS
from spoofkit.numerics.feature_fusion import FeatureFusion

IVECTOR = "ivector"


@dataclass(frozen=True)
class FeatureSpec(ABC):
    """A node in a frozen, hashable tree of front-ends, fusions, embeddings and imported features."""

    @property
    @abstractmethod
    def title(self) -> str:
        """A short name for messages, such as `adaptive(envelope, gfcc)`."""

    @abstractmethod
    def to_dict(self) -> dict[str, object]:
        """Return the JSON object that files store. `parse_feature_spec` is the inverse."""

    @abstractmethod
    def list_settings(self) -> list[tuple[str, str]]:
        """Return the name and value of each setting, for display. A name is the command-line flag if there is one."""

    @abstractmethod
    def build_extractor(self, device_options: DeviceOptions) -> FeatureExtractor:
        """Return the object that computes these features from audio, with any network run as `device_options` say."""

    def list_differences(self, other: FeatureSpec) -> list[str]:
        """Return a phrase for each setting of `other` that gives other features. An empty list means compatible."""
        return [] if other.title == self.title else [f"it holds {other.title}, not {self.title}"]

    def list_frame_shifts(self) -> set[float]:
        """Return the frame shifts in milliseconds, rounded to whole samples. Vectors and imports have none."""
        return set()

    def list_embeddings(self) -> list[EmbeddingSpec]:
        """Return the embedding nodes of the tree."""
        return []

    def replace_embeddings(self, function: Callable[[EmbeddingSpec], EmbeddingSpec]) -> FeatureSpec:
        """Return a copy of the tree with `function` applied to each embedding node."""
        return self

    @property
    def has_network(self) -> bool:
        """Whether computing the features runs a neural network."""
        return any(embedding.kind != IVECTOR for embedding in self.list_embeddings())


@dataclass(frozen=True)
class FrontendSpec(FeatureSpec):
    """The output of one front-end.

    Attributes
    ----------
    name : str
        The feature type.
    options : tuple of (str, value)
        Every option of the front-end. Those that a stored file lacks have their defaults.
    """

    name: str
    options: OptionItems

    @classmethod
    def from_frontend(cls, frontend: Frontend) -> Self:
        """Describe `frontend`."""
        return cls(frontend.name, tuple((name, getattr(frontend, name)) for name in frontend.list_options()))

    @property
    def frontend(self) -> Frontend:
        """The front-end. A process builds it, and so its filterbanks, once."""
        return _create_cached_frontend(self)

    def replace_options(self, **options: OptionValue) -> Self:
        """Return the spec of the same front-end with `options` changed."""
        return self.from_frontend(create_frontend(self.name, **(dict(self.options) | options)))

    @property
    @override
    def title(self) -> str:
        return self.name

    @override
    def to_dict(self) -> dict[str, object]:
        content: dict[str, object] = {"type": self.name, "options": dict(self.options)}
        plugin_name = FRONTENDS.get_plugin_name(self.name)
        if plugin_name:
            content["plugin"] = plugin_name
        return content

    @override
    def list_settings(self) -> list[tuple[str, str]]:
        return [("--type", self.name), *format_options(self.options)]

    @override
    def build_extractor(self, device_options: DeviceOptions) -> FeatureExtractor:
        return FrontendExtractor(self.frontend)

    @override
    def list_differences(self, other: FeatureSpec) -> list[str]:
        differences = super().list_differences(other)
        if isinstance(other, FrontendSpec):
            # Another seed draws other dither, which is the same feature.
            options = tuple(item for item in self.options if item[0] != "seed")
            differences += compare_options(options, other.options)
        return differences

    @override
    def list_frame_shifts(self) -> set[float]:
        frontend = self.frontend
        return {1000 * frontend.framing.shift / frontend.sample_frequency} if frontend.pool == "none" else set()


@dataclass(frozen=True)
class FusionSpec(FeatureSpec):
    """Feature streams that are joined frame by frame.

    Attributes
    ----------
    method : str
        "concat" or "adaptive".
    inputs : tuple of FeatureSpec
        The streams, in order.
    fitted : tuple of (str, value)
        The parameters of an adaptive fusion.
    """

    method: str
    inputs: tuple[FeatureSpec, ...]
    fitted: OptionItems = ()

    def __post_init__(self) -> None:
        if self.method not in FUSION_METHODS:
            raise DataError(f"unknown feature fusion {self.method!r}; choose from {', '.join(FUSION_METHODS)}")

    def create_fusion(self) -> FeatureFusion:
        """Return the function that joins the streams' matrices."""
        return FeatureFusion(self.method, thaw_options(self.fitted))

    @property
    @override
    def title(self) -> str:
        return f"{self.method}({', '.join(spec.title for spec in self.inputs)})"

    @override
    def to_dict(self) -> dict[str, object]:
        inputs = [spec.to_dict() for spec in self.inputs]
        return {"fusion": self.method, "fitted": thaw_options(self.fitted), "inputs": inputs}

    @override
    def list_settings(self) -> list[tuple[str, str]]:
        settings = [("fusion", self.method)]
        weights = dict(self.fitted).get("weights")
        if isinstance(weights, tuple):
            settings.append(("fusion weights", ", ".join(map(format_option_value, weights))))
        for number, spec in enumerate(self.inputs, 1):
            settings += [(f"input {number} {name}", value) for name, value in spec.list_settings()]
        return settings

    @override
    def build_extractor(self, device_options: DeviceOptions) -> FeatureExtractor:
        return FusionExtractor(self.create_fusion(), [spec.build_extractor(device_options) for spec in self.inputs])

    @override
    def list_differences(self, other: FeatureSpec) -> list[str]:
        differences = super().list_differences(other)
        if differences or not isinstance(other, FusionSpec):
            return differences
        for expected_input, actual_input in zip(self.inputs, other.inputs, strict=True):
            differences += expected_input.list_differences(actual_input)
        if self.fitted != other.fitted:
            differences.append("its fusion was fitted on other data (fit with `fuse --save`, then use `fuse --load`)")
        return differences

    @override
    def list_frame_shifts(self) -> set[float]:
        return {shift for spec in self.inputs for shift in spec.list_frame_shifts()}

    @override
    def list_embeddings(self) -> list[EmbeddingSpec]:
        return [embedding for spec in self.inputs for embedding in spec.list_embeddings()]

    @override
    def replace_embeddings(self, function: Callable[[EmbeddingSpec], EmbeddingSpec]) -> FeatureSpec:
        return replace(self, inputs=tuple(spec.replace_embeddings(function) for spec in self.inputs))


@dataclass(frozen=True)
class EmbeddingSpec(FeatureSpec):
    """One vector per utterance, from an i-vector extractor or a network.

    An embedder is too large to copy into every file that is derived from it, so the spec refers to it.

    Attributes
    ----------
    kind : str
        "ivector", or the name of a network.
    path : str
        The embedder's file when the spec was made.
    sha256 : str
        The digest that identifies that file wherever it is.
    input_spec : FeatureSpec
        The features that the embedder takes.
    settings : tuple of (str, value)
        Options of the network, such as `layers`, sorted by name.
    published_name : str, optional
        The name by which the weights can be downloaded.
    part : str, optional
        The name of the embedder's copy inside a system file.
    plugin_name : str, optional
        The plug-in that provides the network.
    """

    kind: str
    path: str
    sha256: str
    input_spec: FeatureSpec
    settings: OptionItems = ()
    published_name: str | None = None
    part: str | None = None
    plugin_name: str | None = None

    @property
    @override
    def title(self) -> str:
        return f"{self.kind}({self.input_spec.title})"

    @override
    def to_dict(self) -> dict[str, object]:
        content: dict[str, object] = {
            "embedding": self.kind,
            "path": self.path,
            "sha256": self.sha256,
            "inputs": [self.input_spec.to_dict()],
        }
        optional_entries = {
            "settings": thaw_options(self.settings),
            "name": self.published_name,
            "part": self.part,
            "plugin": self.plugin_name,
        }
        return content | {key: value for key, value in optional_entries.items() if value}

    @override
    def list_settings(self) -> list[tuple[str, str]]:
        embedder = ("extractor", f"{self.kind}, {self.path}, SHA-256 {self.sha256}")
        return [embedder, *format_options(self.settings), *self.input_spec.list_settings()]

    @override
    def build_extractor(self, device_options: DeviceOptions) -> FeatureExtractor:
        from spoofkit.extraction.embedder import load_embedder

        return EmbeddingExtractor(load_embedder(self, device_options), self.input_spec.build_extractor(device_options))

    @override
    def list_differences(self, other: FeatureSpec) -> list[str]:
        differences = super().list_differences(other)
        if differences or not isinstance(other, EmbeddingSpec):
            return differences
        differences += self.input_spec.list_differences(other.input_spec)
        if self.sha256 != other.sha256:
            differences.append(f"its extractor ({other.path}) is not the same file as {self.path}")
        return differences + compare_options(self.settings, other.settings)

    @override
    def list_embeddings(self) -> list[EmbeddingSpec]:
        return [self, *self.input_spec.list_embeddings()]

    @override
    def replace_embeddings(self, function: Callable[[EmbeddingSpec], EmbeddingSpec]) -> EmbeddingSpec:
        return function(replace(self, input_spec=self.input_spec.replace_embeddings(function)))


@dataclass(frozen=True)
class ImportedSpec(FeatureSpec):
    """Features that another program computed. Only their `dimension` is known."""

    dimension: int

    @property
    @override
    def title(self) -> str:
        return f"imported features of dimension {self.dimension}"

    @override
    def to_dict(self) -> dict[str, object]:
        return {"imported": self.dimension}

    @override
    def list_settings(self) -> list[tuple[str, str]]:
        return [("features", self.title)]

    @override
    def build_extractor(self, device_options: DeviceOptions) -> FeatureExtractor:
        raise DataError("was trained on imported features, so it cannot start from audio; give an archive of them")


def parse_feature_spec(content: Description) -> FeatureSpec:
    """Return the spec that the JSON object `content` stores.

    Raises
    ------
    DataError
        If it names an unknown front-end, fusion or network, or a plug-in that is not loaded.
    """
    if "type" in content:
        FRONTENDS.get_class(content["type"], content.get("plugin"))
        return FrontendSpec.from_frontend(create_frontend(content["type"], **content["options"]))
    if "imported" in content:
        return ImportedSpec(content["imported"])
    inputs = tuple(map(parse_feature_spec, content.get("inputs", ())))
    if "fusion" in content:
        return FusionSpec(content["fusion"], inputs, freeze_options(content["fitted"]))
    if "embedding" not in content:
        raise DataError(f"has a feature description of an unknown form (keys {', '.join(content)}); upgrade spoofkit")
    from spoofkit.extraction.embedder import check_embedder_kind

    check_embedder_kind(content["embedding"], content.get("plugin"))
    return EmbeddingSpec(
        kind=content["embedding"],
        path=content["path"],
        sha256=content["sha256"],
        input_spec=inputs[0],
        settings=freeze_options(content.get("settings", {})),
        published_name=content.get("name"),
        part=content.get("part"),
        plugin_name=content.get("plugin"),
    )


def check_compatible(expected: FeatureSpec, actual: FeatureSpec, expected_path: object, actual_path: object) -> None:
    """Raise `DataError` if the features `actual` are computed otherwise than `expected`, even at equal dimension.

    The message names the files `expected_path` and `actual_path`, and the settings that differ.
    """
    differences = expected.list_differences(actual)
    if differences:
        raise DataError(
            f"{actual_path}: does not match {expected_path}: {format_truncated_list(differences, None, 8)}; "
            "compute it with the same settings"
        )


@cache_per_command(max_size=32)
def get_extractor(spec: FeatureSpec, device_options: DeviceOptions) -> FeatureExtractor:
    """Return `spec.build_extractor(device_options)`, built once per process, so that only specs are sent to workers."""
    return spec.build_extractor(device_options)


@cache_per_command(max_size=32)
def _create_cached_frontend(spec: FrontendSpec) -> Frontend:
    return create_frontend(spec.name, **dict(spec.options))
