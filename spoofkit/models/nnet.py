"""A trained network as a model file, and a countermeasure network as a scoring model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, override

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.embedder import (
    NETWORK,
    check_embedder_kind,
    describe_embeddings,
    describe_network,
    is_countermeasure_kind,
    is_network_kind,
    load_network,
    read_embedder_provenance,
)
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import Model, ModelMetadata
from spoofkit.models.linear import LinearModel
from spoofkit.neural.network_spec import get_network_spec
from spoofkit.neural.options import Task
from spoofkit.neural.pretrained_weights import resolve_model_path


@dataclass(frozen=True, eq=False)
class NetworkModel(Model):
    """The weights of a network as plain arrays. `spoofkit.extraction.embedder` runs them.

    Attributes
    ----------
    network_name : str
        The name in `NETWORKS`.
    weights : mapping of str to ndarray
        The state dict.
    config : mapping
        JSON values that the network needs in addition to the weights.
    """

    kind = NETWORK
    network_name: str
    weights: Mapping[str, NDArray[np.generic]]
    config: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        network_name = stored.description["architecture"]
        with prefix_errors(path):
            check_embedder_kind(network_name, stored.description.get("plugin"))
        config = stored.description.get("config") or {}
        return cls(ModelMetadata.from_stored(stored, path), network_name, stored.arrays, config)

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.weights, **describe_network(self.network_name, self.config))


def load_network_countermeasure(name: StrPath, first_window: bool) -> LinearModel:
    """Return a countermeasure network as a linear model, its output layer, over the network's embeddings.

    Parameters
    ----------
    name : path-like
        A model file, a checkpoint, or the name of published weights.
    first_window : bool
        Score only the first window of an utterance.

    Raises
    ------
    DataError
        If the network is not a countermeasure.
    """
    spec = describe_embeddings(name, first_window=first_window, needs_scores=True)
    if is_network_kind(spec.kind) and get_network_spec(spec.kind).task is Task.REPRESENTATION:
        raise DataError(f"{name}: gives embeddings and no score; see `spoofkit train-backend --help`")
    if not is_countermeasure_kind(spec.kind):
        raise DataError(f"{name}: is of kind {spec.kind}, and has no enrolled speakers; run `spoofkit enroll` with it")
    network = load_network(spec)
    with prefix_errors(name):
        weights, offsets = network.spec.read_score_head(network.module)
    metadata = ModelMetadata(spec, provenance=read_embedder_provenance(spec), path=resolve_model_path(os.fspath(name)))
    return LinearModel(metadata, weights, offsets)
