"""Moving weights into and out of a module, with errors that name each weight that does not fit."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.neural.network_spec import Weights

_BATCH_COUNTER = "num_batches_tracked"  # Older checkpoints lack this buffer of batch normalisation.
_LOSS_PREFIXES = ("loss", "criterion")  # A training wrapper may store class weights beside the network's.
_MAX_LISTED_MISMATCHES = 3

type WeightArrays = Mapping[str, NDArray[np.generic]]
"""A state dict as a model file stores it."""


def list_mismatches(module: nn.Module, weights: Weights) -> list[str]:
    """Return a phrase for each of `weights` that is missing, unexpected, or of another shape than in `module`."""
    expected_weights = module.state_dict()
    mismatches = []
    for name, expected in expected_weights.items():
        if name not in weights:
            if not name.endswith(_BATCH_COUNTER):
                mismatches.append(f"{name} is missing")
        elif weights[name].shape != expected.shape:
            mismatches.append(f"{name} has shape {tuple(weights[name].shape)}, not {tuple(expected.shape)}")
        elif expected.is_floating_point() and not weights[name].is_floating_point():
            mismatches.append(f"{name} is quantised to {weights[name].dtype}")
    extra_names = [name for name in weights if name not in expected_weights and not name.startswith(_LOSS_PREFIXES)]
    return mismatches + [f"{name} is extra" for name in extra_names]


def assign_weights(module: nn.Module, weights: Weights, network_name: str) -> None:
    """Make `weights`, converted to the module's data types, the weights of `module`, which may be on the meta device.

    Raises
    ------
    DataError
        If a name or shape does not match, or a value is not finite. The message names `network_name`.
    """
    mismatches = list_mismatches(module, weights)
    converted_weights = {}
    if not mismatches:
        for name, expected in module.state_dict().items():
            converted_weights[name] = weights.get(name, torch.zeros(())).to(expected.dtype)
            if not np.isfinite(converted_weights[name].numpy()).all():
                mismatches.append(f"{name} holds NaN or infinity")
    check_no_mismatches(mismatches, network_name)
    module.load_state_dict(converted_weights, assign=True)


def check_no_mismatches(mismatches: Sequence[str], network_name: str) -> None:
    """Raise `DataError` that lists `mismatches`, a phrase per weight that does not fit `network_name`, if any."""
    if mismatches:
        listed_mismatches = format_truncated_list(mismatches, None, _MAX_LISTED_MISMATCHES)
        raise DataError(
            f"does not fit {network_name} in {format_count(len(mismatches), 'weight')}: {listed_mismatches}; "
            "give a checkpoint of the unmodified network"
        )


def export_weights(module: nn.Module) -> dict[str, NDArray[np.generic]]:
    """Return the state dict of `module` as arrays."""
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def import_weights(arrays: WeightArrays) -> Weights:
    """Return tensors that share the memory of `arrays`."""
    return {name: torch.from_numpy(np.asarray(array)) for name, array in arrays.items()}
