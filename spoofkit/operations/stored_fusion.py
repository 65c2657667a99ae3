"""The file that `fuse --save` writes for score files, and the checks that `fuse --load` makes on its inputs."""

import os
from collections.abc import Sequence
from typing import NamedTuple, Self

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.output_streams import is_stream
from spoofkit.io.trials import Trials
from spoofkit.numerics.fusion_order import InputSignature, infer_order_from_parameters, infer_order_from_signatures
from spoofkit.numerics.score_fusion import FusionParameters

KIND = "score-fusion"


class ScoreFusion(NamedTuple):
    """A fusion of score files.

    Attributes
    ----------
    method : str
        The name that `fuse --method` takes.
    parameters : mapping of str to ndarray
        The method's arrays.
    input_units : sequence of str
        For each input, whether it has a score per "trial" or per "utterance".
    input_signatures : sequence of InputSignature
        The inputs at fitting. It is empty for a file written by version 0.2.1 or earlier.
    """

    method: str
    parameters: FusionParameters
    input_units: Sequence[str]
    input_signatures: Sequence[InputSignature]

    @property
    def fitted_paths(self) -> list[str]:
        """The input paths at fitting, or none if any is unknown."""
        paths = [signature.path for signature in self.input_signatures]
        return paths if all(paths) else []

    @classmethod
    def from_inputs(
        cls, method: str, parameters: FusionParameters, systems: Sequence[Trials], scores: FloatArray
    ) -> Self:
        """Describe a fusion of `systems`, whose joined `scores` have shape (trial_count, system_count)."""
        return cls(method, parameters, _list_units(systems), _compute_signatures(systems, scores))

    @classmethod
    def read_file(cls, path: StrPath) -> Self:
        """Read the fusion that `write_file` stored at `path`."""
        from spoofkit.io.model_file import read_model

        model = read_model(path, KIND)
        signatures = list(map(InputSignature.from_dict, model.description.get("input_signatures", ())))
        return cls(model.description["method"], model.arrays, model.description["inputs"], signatures)

    def write_file(self, path: StrPath) -> None:
        """Store the fusion at `path`."""
        from spoofkit.io.model_file import StoredModel, write_model

        description = {
            "method": self.method,
            "inputs": list(self.input_units),
            "input_signatures": [signature.to_dict() for signature in self.input_signatures],
        }
        write_model(path, StoredModel(KIND, description, dict(self.parameters)))

    def check_units(self, systems: Sequence[Trials]) -> None:
        """Raise a DataError unless `systems` have the fitted number of inputs, and each the fitted unit."""
        units = _list_units(systems)
        if units != list(self.input_units):
            raise DataError(
                f"was fitted on scores per {', per '.join(self.input_units)}, and these are per "
                f"{', per '.join(units)}; give the same systems in the same order"
            )

    def check_order(self, systems: Sequence[Trials], scores: FloatArray) -> None:
        """Raise a DataError if `systems`, with `scores` of shape (trial_count, system_count), appear to be permuted."""
        has_equal_weights = "weights" in self.parameters and len(set(self.parameters["weights"].tolist())) == 1
        if has_equal_weights or self.method == "product-sigmoid":
            return
        if self.input_signatures:
            order = infer_order_from_signatures(
                self.input_signatures, _compute_signatures(systems, scores), len(scores)
            )
        else:
            order = infer_order_from_parameters(self.method, self.parameters, scores)
        is_permuted = order != sorted(order)
        has_fitted_units = _list_units([systems[index] for index in order]) == list(self.input_units)
        if is_permuted and has_fitted_units:
            fitted_inputs = f"on {' '.join(self.fitted_paths)}" if self.fitted_paths else "in another order"
            inferred_paths = " ".join(os.fspath(systems[index].path) for index in order)
            raise DataError(
                f"was fitted {fitted_inputs}; by their names or score distributions, the same order here is "
                f"{inferred_paths}; give the inputs in that order, or pass --keep-order if yours is right"
            )


def _list_units(systems: Sequence[Trials]) -> list[str]:
    return ["trial" if system.paired else "utterance" for system in systems]


def _compute_signatures(systems: Sequence[Trials], scores: FloatArray) -> list[InputSignature]:
    return [
        InputSignature.from_scores("" if is_stream(system.path) else os.fspath(system.path), column)
        for system, column in zip(systems, scores.T, strict=True)
    ]
