"""Loading a model of any kind, in this process or by reference in a worker."""

import os
from typing import NamedTuple, Self

from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.file_types import detect_file_type, get_file_identity
from spoofkit.io.model_file import read_model, read_model_header
from spoofkit.models.base import Model, ScoringModel, restore_model
from spoofkit.neural.pretrained_weights import resolve_model_path

_NETWORK_KIND = "nnet"
_FUSION_KINDS = ("feature-fusion", "score-fusion")


def load_model(path: StrPath, *, first_window: bool = False) -> ScoringModel[object]:
    """Return the model in a file, for scoring.

    Parameters
    ----------
    path : path-like
        A model file, a network's checkpoint, or the name of a published network.
    first_window : bool
        For a network with a fixed input length, such as AASIST: score the first window, not the least bona fide one.

    Raises
    ------
    DataError
        If the file is not a model that gives scores.
    """
    file_path = resolve_model_path(os.fspath(path))
    kind = read_model_header(file_path)[0] if detect_file_type(file_path) == "hdf5" else _NETWORK_KIND
    if kind == _NETWORK_KIND:
        from spoofkit.models.nnet import load_network_countermeasure

        return load_network_countermeasure(path, first_window)
    if kind in _FUSION_KINDS:
        raise DataError(f"{path}: is of kind {kind}, which gives no score; apply it with `spoofkit fuse --load`")
    model = restore_model(read_model(file_path), file_path)
    if not isinstance(model, ScoringModel):
        raise DataError(f"{path}: is of kind {kind}, and knows no speakers; run `spoofkit enroll` with it first")
    if first_window:
        raise DataError(f"{path}: is of kind {kind}, and --first-window is for a network with a fixed input length")
    return model


def load_model_of_class[M: Model](path: StrPath, model_class: type[M]) -> M:
    """Return the model in the file `path`, or raise `DataError` if its kind is not that of `model_class`."""
    model = restore_model(read_model(path, model_class.kind), path)
    assert isinstance(model, model_class)
    return model


class ModelReference(NamedTuple):
    """What is sent to a worker in place of a model, which each worker loads once.

    Attributes
    ----------
    name : str
        The argument of `load_model`.
    first_window : bool
        Its option.
    identity : tuple
        The file's absolute path, size and modification time, by which a replaced file is detected.
    """

    name: str
    first_window: bool
    identity: tuple[object, ...]

    @classmethod
    def from_name(cls, name: StrPath, first_window: bool = False) -> Self:
        """Refer to `load_model(name, first_window=first_window)`."""
        path = resolve_model_path(os.fspath(name))
        return cls(os.fspath(name), first_window, (os.path.abspath(path), *get_file_identity(path)))

    def load_model(self) -> ScoringModel[object]:
        """Return the model."""
        return _load_referenced_model(self)

    def load_model_as[M](self, model_class: type[M]) -> M:
        """Return the model, which the caller has already checked to be a `model_class`."""
        model = self.load_model()
        assert isinstance(model, model_class)
        return model


@cache_per_command(max_size=64)
def _load_referenced_model(reference: ModelReference) -> ScoringModel[object]:
    if ModelReference.from_name(reference.name, reference.first_window) != reference:
        raise DataError(f"{reference.name}: was replaced while it was being used; rerun")
    return load_model(reference.name, first_window=reference.first_window)
