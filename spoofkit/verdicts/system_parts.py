"""The models and embedders that a system file holds as parts, so that it works without any other file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from spoofkit.errors import DataError
from spoofkit.extraction.embedder import export_embedder, read_embedder_provenance
from spoofkit.extraction.embedder_paths import resolve_embedder_paths
from spoofkit.extraction.feature_spec import EmbeddingSpec
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.model_file import StoredModel, read_model
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import Model, restore_model

SHIFT_PART = "shift"
SUBSYSTEM_PART_PREFIX = "subsystem"


def read_part[M](path: str, part_name: str, model_class: type[M]) -> M:
    """Return the part `part_name` of the system file `path`, which must be a `model_class`."""
    model = restore_model(read_model(path, part=part_name), path)
    if not isinstance(model, model_class):
        raise DataError(f"{path}: the part {part_name} is of kind {model.kind}; copy or calibrate the system again")
    return model


def export_parts(models: Mapping[str, Model]) -> dict[str, StoredModel]:
    """Return the stored form of `models`, which are keyed by part name, and of every embedder that they use."""
    parts: dict[str, StoredModel] = {}
    for part_name, model in models.items():
        input_spec = model.input_spec.replace_embeddings(partial(_add_embedder, parts, model.path))
        stored = model.to_stored()
        parts[part_name] = stored._replace(description=stored.description | {"input": input_spec.to_dict()})
    return parts


def collect_training_provenance(model: Model) -> Provenance:
    """Return the data that trained `model` and the embedders that spoofkit trained for it.

    The data of a third-party encoder under a back-end is not known, and does not count.
    """
    embedder_provenances = [
        read_embedder_provenance(embedding)
        for embedding in model.resolved_spec.list_embeddings()
        if detect_file_type(embedding.path) == "hdf5"
    ]
    return Provenance.combine([model.metadata.provenance, *embedder_provenances])


def _add_embedder(parts: dict[str, StoredModel], owner_path: str, spec: EmbeddingSpec) -> EmbeddingSpec:
    """Add the embedder of `spec` to `parts`, and return a spec that refers to that part."""
    resolved_spec = resolve_embedder_paths(spec, owner_path)
    assert isinstance(resolved_spec, EmbeddingSpec)
    part_name, embedder = export_embedder(resolved_spec)
    parts[part_name] = embedder
    return replace(spec, part=part_name, path=spec.published_name or os.path.basename(spec.path))
