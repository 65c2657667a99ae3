"""The interface of the countermeasures that `train-backend` fits on one vector per utterance."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.models.base import MODELS, Countermeasure
from spoofkit.models.training_data import LabelledVectors, read_labelled_vectors
from spoofkit.runtime.outputs import create_model_output_type, open_output

_KIND_BY_METHOD = {"logistic": "linear"}  # any other method has the name of its model kind
_BUILTIN_KINDS = ("linear", "one-class", "tandem-backend")


@dataclass(frozen=True)
class BackendOptions:
    """The options of `train-backend` for one archive.

    Attributes
    ----------
    cost : float
        The inverse of the regularisation strength.
    per_attack : bool
        Fit a head against each attack.
    seed : int
        Seed of any random choice.
    """

    cost: float = 0.01
    per_attack: bool = False
    seed: int = 0


class Backend(Countermeasure):
    """A countermeasure on one vector per utterance. `train-backend --method KIND` trains any subclass."""

    @classmethod
    @abstractmethod
    def fit_vectors(cls, data: LabelledVectors, options: BackendOptions) -> Self:
        """Return the model fitted on `data`, whose vectors it may overwrite, as `options` say."""


def is_backend_method(method: str) -> bool:
    """Return whether `method` names a `Backend`, built in or from a plug-in."""
    kind = _KIND_BY_METHOD.get(method, method)
    return kind in MODELS and issubclass(MODELS.get_class(kind), Backend)


def list_backend_methods() -> list[str]:
    """Return the names for which `is_backend_method` holds."""
    method_by_kind = {kind: method for method, kind in _KIND_BY_METHOD.items()}
    return [method_by_kind.get(kind, kind) for kind in MODELS.list_names() if is_backend_method(kind)]


def train_backend(
    method: str, archive_path: StrPath, key_path: StrPath, output_path: StrPath, options: BackendOptions
) -> Backend:
    """Fit the back-end `method` on the vectors in `archive_path` with the labels in `key_path`; write `output_path`."""
    model_class = MODELS.get_class(_KIND_BY_METHOD.get(method, method))
    if not issubclass(model_class, Backend):
        raise DataError(f"--method {method}: is not a back-end; choose from {', '.join(list_backend_methods())}")
    data = read_labelled_vectors(archive_path, key_path)
    output_type = create_model_output_type(*dict.fromkeys((model_class.kind, *_BUILTIN_KINDS)))
    with open_output(output_path, output_type, data.file_paths) as output:
        model = model_class.fit_vectors(data, options)
        model.save(output.path)
    return model
