"""Describing and loading embedders: i-vector extractors and networks, which give a vector per utterance."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from spoofkit.arrays import FeatureMatrix
from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.embedder_paths import compute_model_digest
from spoofkit.extraction.feature_extractor import Embedder
from spoofkit.extraction.feature_spec import IVECTOR, EmbeddingSpec, FeatureSpec, FrontendSpec, parse_feature_spec
from spoofkit.extraction.frozen_options import freeze_options, thaw_options
from spoofkit.features import create_frontend
from spoofkit.features.options import format_flag
from spoofkit.io.atomic import StrPath
from spoofkit.io.file_types import detect_file_type, has_audio_extension
from spoofkit.io.model_file import StoredModel, read_model, read_model_header
from spoofkit.io.provenance import Provenance
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.extra import require_package
from spoofkit.neural.model_directory import SHARD_INDEX_SUFFIX
from spoofkit.neural.network_spec import NETWORKS, NetworkSpec, get_network_spec, list_network_specs
from spoofkit.neural.options import DEFAULT_LAYERS, EmbeddingOptions, FrontendOptions, PretrainedSettings, Task
from spoofkit.neural.pretrained_weights import is_published, resolve_model_path
from spoofkit.numerics.ivector import IvectorExtractor
from spoofkit.numerics.map_adaptation import check_frames_vary

if TYPE_CHECKING:
    from spoofkit.neural.checkpoints import LoadedNetwork

NETWORK = "nnet"
"""The kind of a model file that holds a network."""


def describe_embeddings(
    name: StrPath,
    signal: str | None = None,
    layers: Sequence[int] = (),
    first_window: bool = False,
    with_deltas: bool = False,
    needs_scores: bool = False,
) -> EmbeddingSpec:
    """Return the spec of the embeddings that a model gives.

    Parameters
    ----------
    name : path-like
        A model file, a checkpoint, a model directory, or the name of published weights.
    signal : str, optional
        The source signal that a network gets. The default is the one that it was trained on.
    layers, first_window, with_deltas
        See `EmbeddingOptions`.
    needs_scores : bool
        See `read_checkpoint`.

    Raises
    ------
    DataError
        If `name` is not an embedder, or does not take one of the given options.
    """
    name = os.fspath(name)
    path = os.path.abspath(resolve_model_path(name))
    sha256 = compute_model_digest(path)
    options = EmbeddingOptions(first_window, tuple(sorted(set(layers or DEFAULT_LAYERS))), with_deltas)
    if detect_file_type(path) == "hdf5":
        kind, input_spec = _read_embedder_header(name if os.path.isfile(name) else path)
    else:
        with prefix_errors(name):
            network = _read_checkpoint(path, options, needs_scores)
            kind = network.spec.name
            input_spec = create_network_input(network.spec, network.settings.frontend_options)
        _get_preloaded_networks().clear()
        _get_preloaded_networks()[path, sha256, kind, options] = network

    option_names = () if kind == IVECTOR else get_network_spec(kind).option_names
    with prefix_errors(f"{name}: is of kind {kind}"):
        _check_options({"layers": layers, "with_deltas": with_deltas, "first_window": first_window}, option_names)
        if signal and kind == IVECTOR:
            raise DataError("--signal is for networks; omit it")
        input_spec = select_signal(input_spec, signal)
    return EmbeddingSpec(
        kind,
        path,
        sha256,
        input_spec,
        freeze_options(options.to_dict(option_names)),
        published_name=name if is_published(name) else None,
        plugin_name=None if kind == IVECTOR else NETWORKS.get_plugin_name(kind),
    )


def create_network_input(network: NetworkSpec, frontend_options: FrontendOptions | None = None) -> FeatureSpec:
    """Return the front-end of `network`, with `frontend_options` overriding its own."""
    options = {**network.frontend_options, **(frontend_options or {})}
    return FrontendSpec.from_frontend(create_frontend(network.frontend_name, **options))


def select_signal(input_spec: FeatureSpec, signal: str | None) -> FeatureSpec:
    """Return the front-end `input_spec` applied to the source signal `signal`; if that is None, `input_spec`."""
    if signal is None:
        return input_spec
    if isinstance(input_spec, FrontendSpec) and "signal" in dict(input_spec.options):
        return input_spec.replace_options(signal=signal)
    if signal == "speech":
        return input_spec
    raise DataError(f"its front-end {input_spec.title} has no option --signal; omit it")


def is_network_kind(kind: str) -> bool:
    """Return whether `kind` is the name of a network."""
    return kind != IVECTOR and kind in NETWORKS


def is_countermeasure_kind(kind: str) -> bool:
    """Return whether `kind` is the name of a network that is trained as a countermeasure."""
    return is_network_kind(kind) and get_network_spec(kind).task is Task.COUNTERMEASURE


def check_embedder_kind(kind: str, plugin_name: str | None) -> None:
    """Raise `DataError` unless `kind`, which a file attributes to `plugin_name`, is a known kind of embedder."""
    if kind != IVECTOR:
        get_network_spec(kind, plugin_name)


def check_embedder_input(kind: str, features: FeatureMatrix) -> None:
    """Raise `DataError` if an embedder of `kind` cannot take one utterance's `features`."""
    if kind == IVECTOR:
        check_frames_vary(features)
    else:
        get_network_spec(kind).check_input(features)


def load_embedder(spec: EmbeddingSpec, device_options: DeviceOptions) -> Embedder:
    """Return the embedder of `spec`, whose path is resolved. A process loads it once per command."""
    if spec.kind == IVECTOR:
        return _load_ivector_embedder(spec)
    return _load_network_embedder(spec, device_options.resolve_device())


def load_network(spec: EmbeddingSpec) -> LoadedNetwork:
    """Return a new copy, on the CPU, of the network of `spec`, whose path is resolved."""
    if detect_file_type(spec.path) != "hdf5":
        options = EmbeddingOptions.from_dict(thaw_options(spec.settings))
        preloaded_network = _get_preloaded_networks().pop((spec.path, spec.sha256, spec.kind, options), None)
        with prefix_errors(spec.path):
            return preloaded_network or _read_checkpoint(spec.path, options, is_countermeasure_kind(spec.kind))
    require_package("torch")
    from spoofkit.neural.checkpoints import LoadedNetwork
    from spoofkit.neural.state_dicts import import_weights

    stored = read_model(spec.path, NETWORK, part=spec.part or "")
    settings = PretrainedSettings(config=stored.description.get("config") or {})
    with prefix_errors(spec.path):
        network = get_network_spec(spec.kind, spec.plugin_name)
        return LoadedNetwork(network, network.restore_module(import_weights(stored.arrays), settings.config), settings)


def read_embedder_provenance(spec: EmbeddingSpec) -> Provenance:
    """Return the training data of the embedder of `spec`, whose path is resolved. A checkpoint's is unknown."""
    if detect_file_type(spec.path) != "hdf5":
        return Provenance()
    return read_model(spec.path, part=spec.part or "").provenance


def describe_network(network_name: str, config: Mapping[str, object]) -> dict[str, object]:
    """Return the entries by which the description of a model file identifies its network."""
    optional_entries = {"config": dict(config), "plugin": NETWORKS.get_plugin_name(network_name)}
    return {"architecture": network_name} | {key: value for key, value in optional_entries.items() if value}


def export_embedder(spec: EmbeddingSpec) -> tuple[str, StoredModel]:
    """Return a part name for the embedder of `spec`, and the embedder in spoofkit's format."""
    # A network is exported without the layers after the last one that is used, so the part name includes that layer.
    settings = thaw_options(spec.settings)
    last_layer = max(EmbeddingOptions.from_dict(settings).layers) if "layers" in settings else ""
    part_name = f"{spec.kind}{last_layer}-{spec.sha256[:8]}"
    if detect_file_type(spec.path) == "hdf5":
        return part_name, read_model(spec.path, part=spec.part or "")
    network = load_network(spec)
    from spoofkit.neural.state_dicts import export_weights

    description = describe_network(spec.kind, network.settings.config) | {"input": spec.input_spec.to_dict()}
    return part_name, StoredModel(NETWORK, description, export_weights(network.module))


def _read_embedder_header(path: str) -> tuple[str, FeatureSpec]:
    """Return the kind of the embedder in the model file `path`, and its input."""
    model_kind, description = read_model_header(path, IVECTOR, NETWORK)
    kind = description["architecture"] if model_kind == NETWORK else model_kind
    with prefix_errors(path):
        check_embedder_kind(kind, description.get("plugin"))
        return kind, parse_feature_spec(description["input"])


def _check_options(values: Mapping[str, object], accepted_names: Sequence[str]) -> None:
    for option_name, value in values.items():
        if value and option_name not in accepted_names:
            network_names = [network.name for network in list_network_specs() if option_name in network.option_names]
            raise DataError(f"{format_flag(option_name)} is for {', '.join(network_names)}; omit it")


@cache_per_command(max_size=1)
def _get_preloaded_networks() -> dict[tuple[str, str, str, EmbeddingOptions], LoadedNetwork]:
    """Return the last network that `describe_embeddings` loaded, by path, SHA-256, kind and options.

    `load_network` removes and returns it, so that a process does not hold a checkpoint in memory twice.
    """
    return {}


def _read_checkpoint(path: str, options: EmbeddingOptions, needs_scores: bool) -> LoadedNetwork:
    may_be_checkpoint = detect_file_type(path) == "binary" or path.endswith(SHARD_INDEX_SUFFIX)
    if has_audio_extension(path) or not may_be_checkpoint:
        raise DataError(
            "is audio, text or empty, so neither a spoofkit model nor a checkpoint; check the order of arguments"
        )
    require_package("torch")
    from spoofkit.neural.checkpoints import read_checkpoint

    return read_checkpoint(path, options, needs_scores)


@dataclass(frozen=True)
class _LoadedEmbedder:
    """An `Embedder` that is composed of two functions."""

    input_check: Callable[[FeatureMatrix], None]
    embedding_function: Callable[[Sequence[FeatureMatrix]], FeatureMatrix]

    def check_input(self, features: FeatureMatrix) -> None:
        self.input_check(features)

    def compute_embeddings(self, utterances: Sequence[FeatureMatrix]) -> FeatureMatrix:
        return self.embedding_function(utterances)


@cache_per_command(max_size=4)
def _load_ivector_embedder(spec: EmbeddingSpec) -> Embedder:
    extractor = IvectorExtractor.from_arrays(read_model(spec.path, IVECTOR, part=spec.part or "").arrays)
    return _LoadedEmbedder(check_frames_vary, extractor)


@cache_per_command(max_size=4)
def _load_network_embedder(spec: EmbeddingSpec, device_options: DeviceOptions) -> Embedder:
    from spoofkit.neural.inference import run_network

    network, module, _ = load_network(spec)
    network.prepare_inference(module)
    module.to(device_options.device)
    options = EmbeddingOptions.from_dict(thaw_options(spec.settings))
    return _LoadedEmbedder(network.check_input, partial(run_network, network, module, device_options, options))
