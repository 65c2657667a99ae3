"""Model files: named plain arrays and a JSON description. Nothing is pickled.

A model may hold others as parts. Each is a group of arrays, and an entry under `parts` in the description.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError
from spoofkit.io.archive import KIND as ARCHIVE_KIND
from spoofkit.io.atomic import StrPath
from spoofkit.io.checksums import read_array, write_array
from spoofkit.io.container import Container, Description, create_container, report_read_errors
from spoofkit.io.provenance import Provenance

MAX_ARRAY_BYTES = 1 << 31
_PARTS_GROUP = "parts"
_PROVENANCE_PREFIX = "provenance/"

type _ArraysByName = dict[str, NDArray[Any]]


class StoredModel(NamedTuple):
    """The contents of a model file.

    Attributes
    ----------
    kind : str
        The name of the model's class in the registry of model kinds.
    description : dict
        The JSON description.
    arrays : dict of str to ndarray
        The parameters, by dataset name.
    provenance : Provenance
        The recordings and speakers that the model was fitted on.
    """

    kind: str
    description: Description
    arrays: _ArraysByName
    provenance: Provenance = Provenance()


class _RequiredArrays(dict[str, NDArray[Any]]):
    """The arrays of the model file `path`. Looking up a missing one is a `DataError`."""

    def __init__(self, path: StrPath) -> None:
        self._path = path

    def __missing__(self, name: str) -> NDArray[np.generic]:
        raise DataError(f"{self._path}: the model is damaged: it lacks the array {name}; copy or train it again")


def read_model_header(path: StrPath, *kinds: str) -> tuple[str, Description]:
    """Return the kind and the description of the model `path`, which must be of one of `kinds` if any are given."""
    with Container(path) as container:
        _check_kind(path, container.kind, kinds)
        return container.kind, container.description


def read_model(path: StrPath, *kinds: str, part: str = "") -> StoredModel:
    """Return the model in `path` without the arrays of its parts, or else the part named `part`.

    It must be of one of `kinds` if any are given.
    """
    arrays = _RequiredArrays(path)
    provenance_arrays = _RequiredArrays(path)

    def read_item(name: str, item: object) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith(f"{_PARTS_GROUP}/"):
            return
        if item.nbytes > MAX_ARRAY_BYTES:
            raise DataError(f"{path}: the array {name} is past the limit of {MAX_ARRAY_BYTES >> 30} GiB")
        destination = provenance_arrays if name.startswith(_PROVENANCE_PREFIX) else arrays
        destination[name.removeprefix(_PROVENANCE_PREFIX)] = read_array(item)

    with Container(path) as container, report_read_errors(path):
        kind = container.kind
        description = container.description
        group = container.file
        if part:
            description = dict(description[_PARTS_GROUP][part])
            kind = description.pop("kind")
            group = group[_PARTS_GROUP][part]
        _check_kind(path, kind, kinds)
        group.visititems(read_item)
    provenance = Provenance.from_arrays(provenance_arrays) if provenance_arrays else Provenance()
    return StoredModel(kind, description, arrays, provenance)


def write_model(path: StrPath, model: StoredModel, parts: Mapping[str, StoredModel] | None = None) -> None:
    """Write `model` to `path` atomically, with the named `parts` inside it."""
    description = dict(model.description)
    arrays = _collect_arrays(model)
    for part_name, part in (parts or {}).items():
        description.setdefault(_PARTS_GROUP, {})[part_name] = part.description | {"kind": part.kind}
        arrays |= {f"{_PARTS_GROUP}/{part_name}/{name}": array for name, array in _collect_arrays(part).items()}
    with create_container(path, model.kind, description) as file:
        for name, array in arrays.items():
            write_array(file, name, array)


def _collect_arrays(model: StoredModel) -> _ArraysByName:
    provenance_arrays = {_PROVENANCE_PREFIX + name: array for name, array in model.provenance.to_arrays().items()}
    return model.arrays | provenance_arrays


def _check_kind(path: StrPath, kind: str, expected_kinds: tuple[str, ...]) -> None:
    if kind == ARCHIVE_KIND or (expected_kinds and kind not in expected_kinds):
        expected = " or ".join(expected_kinds) or "model"
        raise DataError(f"{path}: is of kind {kind}, where a {expected} file is needed; check the order of arguments")
