"""Loading a network from a checkpoint: reading the file, finding the weights and identifying their network."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from spoofkit.errors import DataError, format_truncated_list, prefix_errors
from spoofkit.neural.export_archive import is_export_archive, read_export_archive
from spoofkit.neural.extra import require_package
from spoofkit.neural.model_directory import list_shard_paths
from spoofkit.neural.network_spec import (
    NetworkSpec,
    Weights,
    get_architecture_spec,
    get_network_spec,
    list_network_specs,
)
from spoofkit.neural.networks.audio_classifier import AudioClassifierSpec, is_audio_classifier
from spoofkit.neural.networks.ssl import count_encoder_blocks
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings
from spoofkit.neural.torch_pickle import PickleContent, read_torch_file

# `torch.compile`, activation checkpointing and FSDP insert these components at any depth of a name.
_WRAPPER_COMPONENT = re.compile(r"\b(_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.")
# Of several copies of a network, such as a model and its moving average, the one under these keys is taken.
_PRIMARY_KEYS = re.compile(r"((state_dict|model_state_dict|model|module)\.)*")
_SAFETENSORS_HEADER_OFFSET = 8
_MAX_NESTING_DEPTH = 8
_MAX_LISTED_NAMES = 2


class LoadedNetwork(NamedTuple):
    """A `module` with its weights, the `spec` of its network, and the `settings` that came with the weights."""

    spec: NetworkSpec
    module: nn.Module
    settings: PretrainedSettings


class _Match(NamedTuple):
    spec: NetworkSpec
    location: str  # The keys of the enclosing containers and the prefix of the names, joined by dots.
    weights: Weights
    signature: frozenset[str]  # The names that identified the network, each preceded by `location`.


def new_network(architecture: str) -> nn.Module:
    """Return a module of `architecture`, a value of `train-nnet --architecture`, with random weights."""
    return get_architecture_spec(architecture).create_module(architecture)


def read_checkpoint(path: str, options: EmbeddingOptions, needs_scores: bool = False) -> LoadedNetwork:
    """Return the network in a checkpoint, whatever containers and name prefixes enclose its weights.

    Parameters
    ----------
    path : str
        A file of `torch.save` or `torch.export.save`, a safetensors file, or the index of a sharded model.
    options : EmbeddingOptions
        How it will be run. Layers that these options do not need may be omitted.
    needs_scores : bool
        Of a classifier that has a self-supervised encoder, take the whole model instead of that encoder.

    Raises
    ------
    DataError
        If the file is damaged, holds no registered network or several, or has settings that cannot be applied.
    """
    content = _read_content(path)
    if is_audio_classifier(path) and (needs_scores or count_encoder_blocks(path) is None):
        _, weights = next(_iterate_state_dicts(content.value), ("", {}))
        match = _Match(get_network_spec(AudioClassifierSpec.name), "", weights, frozenset())
    else:
        match = _select_match(content)
    settings = match.spec.read_pretrained_settings(path, match.weights, options)
    return LoadedNetwork(match.spec, match.spec.restore_module(match.weights, settings.config), settings)


def _read_content(path: str) -> PickleContent:
    shard_paths = list_shard_paths(path)
    if not shard_paths:
        return _read_file(path)
    weights: dict[str, Tensor] = {}
    for shard_path in shard_paths:
        with prefix_errors(os.path.basename(shard_path)):
            if not os.path.isfile(shard_path):
                raise DataError("this shard is missing; get the model again")
            for _, shard_weights in _iterate_state_dicts(_read_file(shard_path).value):
                weights.update(shard_weights)
    return PickleContent(weights, [])


def _read_file(path: str) -> PickleContent:
    with open(path, "rb") as file:
        file.seek(_SAFETENSORS_HEADER_OFFSET)
        is_safetensors = file.read(2) == b'{"'
    if not is_safetensors:
        return PickleContent(read_export_archive(path), []) if is_export_archive(path) else read_torch_file(path)
    require_package("safetensors")
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return PickleContent(load_file(path), [])
    except SafetensorError as error:
        raise DataError(f"is a truncated or damaged safetensors file ({error}); copy it again") from None


def _iterate_state_dicts(content: object) -> Iterator[tuple[str, Weights]]:
    """Yield the location and the tensors of each mapping in `content` that has tensors, outermost first."""
    pending = [("", content)]
    visited_ids = set()
    for location, container in pending:
        if id(container) in visited_ids or not isinstance(container, Mapping | list | tuple):
            continue
        visited_ids.add(id(container))
        if isinstance(container, Mapping):
            items = [(key, value) for key, value in container.items() if isinstance(key, str | int)]
            weights = {_WRAPPER_COMPONENT.sub("", str(key)): value for key, value in items if isinstance(value, Tensor)}
            if weights:
                yield location, weights
        else:
            items = list(enumerate(container))
        if location.count(".") < _MAX_NESTING_DEPTH:
            pending += [(f"{location}{key}.", value) for key, value in items]


def _iterate_matches(spec: NetworkSpec, state_dicts: Sequence[tuple[str, Weights]]) -> Iterator[_Match]:
    """Yield the weights under each prefix that, put before every name of the signature of `spec`, gives a weight."""
    signature_names = spec.list_signature_names()
    for location, weights in state_dicts if signature_names else ():
        prefixes = [name.removesuffix(signature_names[0]) for name in weights if name.endswith(signature_names[0])]
        for prefix in prefixes:
            ends_at_component = not prefix or prefix.endswith(".")
            if ends_at_component and all(prefix + name in weights for name in signature_names):
                selected = {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}
                signature = frozenset(location + prefix + name for name in signature_names)
                yield _Match(spec, location + prefix, selected, signature)


def _select_match(content: PickleContent) -> _Match:
    state_dicts = list(_iterate_state_dicts(content.value))
    specs = list_network_specs()
    matches = [match for spec in specs for match in _iterate_matches(spec, state_dicts)]
    if not matches:
        raise DataError(_describe_unknown_content(state_dicts, content.skipped_names, specs))
    matches = [match for match in matches if not any(_is_part_of(match, other) for other in matches)]
    primary_matches = [match for match in matches if _PRIMARY_KEYS.fullmatch(match.location)]
    lightning_matches = [match for match in matches if match.location.startswith("state_dict.")]
    matches = primary_matches or lightning_matches or matches
    if not all(_are_matches_equal(matches[0], match) for match in matches[1:]):
        locations = [f"{match.spec.name} under {match.location.rstrip('.')!r}" for match in matches]
        raise DataError(f"holds several networks ({format_truncated_list(locations)}); save the state_dict of one")
    return matches[0]


def _is_part_of(match: _Match, other: _Match) -> bool:
    """Return whether `other` is identified by the same weights and more, as a network is that contains an encoder."""
    return match.signature < other.signature


def _are_matches_equal(first: _Match, second: _Match) -> bool:
    if first.spec.name != second.spec.name or first.weights.keys() != second.weights.keys():
        return False
    return all(torch.equal(tensor, second.weights[name]) for name, tensor in first.weights.items())


def _describe_unknown_content(
    state_dicts: Sequence[tuple[str, Weights]], skipped_names: Sequence[str], specs: Sequence[NetworkSpec]
) -> str:
    weight_names = [location + name for location, weights in state_dicts for name in weights]
    if weight_names:
        network_names = [spec.name for spec in specs if spec.list_signature_names()]
        return (
            f"is a checkpoint of none of the networks {', '.join(network_names)} (its weights are "
            f"{format_truncated_list(weight_names, None, _MAX_LISTED_NAMES)}); give the network's file with --plugin"
        )
    if skipped_names:
        return (
            f"holds Python objects ({format_truncated_list(skipped_names, None, _MAX_LISTED_NAMES)}) and no named "
            "weights; loading those could run code, so save only the model's state_dict"
        )
    return "holds no named weights; save the model's state_dict"
