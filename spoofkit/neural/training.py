"""The optimisation loop of `train-nnet`, with a state that can be saved after any epoch and restored."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import override

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.neural.distributed import ProcessGroup
from spoofkit.neural.inference import copy_to_device, embed_batch, report_out_of_memory
from spoofkit.neural.losses import BalancedCrossEntropy
from spoofkit.neural.network_spec import NetworkSpec
from spoofkit.neural.state_dicts import WeightArrays, export_weights

_WARM_UP_FRACTION = 0.05
_FINAL_RATE_FRACTION = 0.02
_WEIGHT_DECAY = 0.05
_MAX_MASKED_FRAMES = 10
_MAX_MASKED_BANDS = 8
_MIN_BFLOAT16_CAPABILITY = (8, 0)
_STEPS_PER_LOSS_CHECK = 20  # Reading a loss waits for the GPU.
_HEAD_PREFIX = "network.out_layer."
_OPTIMISER_SEPARATOR = "/"  # The state names an optimiser's value PARAMETER_INDEX/KEY.


@contextmanager
def configure_torch(seed: int, thread_count: int) -> Iterator[None]:
    """Seed the initial weights with `seed`, select deterministic kernels, and use `thread_count` CPU threads.

    The thread count is restored afterwards, because OpenMP deadlocks in a forked worker that uses several threads.
    """
    previous_thread_count = torch.get_num_threads()
    torch.manual_seed(seed)
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)
        torch.set_flush_denormal(False)


def measure_embedding_dimension(spec: NetworkSpec, module: nn.Module, features: FeatureMatrix) -> int:
    """Return the dimension of the embedding that `module` gives for `features`, shape (row_count, dimension)."""
    with torch.no_grad():
        return int(embed_batch(spec, module.eval(), features[None]).shape[1])


def apply_spec_augment(features: Tensor) -> Tensor:
    """Return `features`, shape (batch_size, frame_count, band_count), with SpecAugment's masks (Park et al., 2019).

    In each example, one run of up to 10 frames and one of up to 8 bands are set to 0, the mean of the features.
    """
    for axis, other_axis, max_length in ((1, 2, _MAX_MASKED_FRAMES), (2, 1, _MAX_MASKED_BANDS)):
        starts = torch.randint(features.shape[axis], (len(features), 1))
        lengths = torch.randint(max_length + 1, (len(features), 1))
        indices = torch.arange(features.shape[axis])
        is_masked = (indices >= starts) & (indices < starts + lengths)
        features = features.masked_fill(is_masked.unsqueeze(other_axis).to(features.device), 0)
    return features


def compute_rate_factor(progress: float) -> float:
    """Return the learning rate as a fraction of its peak, when the fraction `progress` of the steps is done.

    It is the minimum of a linear warm-up, `progress / 0.05`, and a cosine decay from 1 to 0.02.
    """
    decay = _FINAL_RATE_FRACTION + (1 - _FINAL_RATE_FRACTION) * (1 + math.cos(math.pi * progress)) / 2
    return min(progress / _WARM_UP_FRACTION, decay)


def supports_mixed_precision(device: str) -> bool:
    """Return whether `device` is a GPU that computes in bfloat16."""
    return device.startswith("cuda") and torch.cuda.get_device_capability(device) >= _MIN_BFLOAT16_CAPABILITY


def _check_losses(losses: list[Tensor]) -> None:
    """Raise `DataError` unless all of the steps' `losses` are finite."""
    total_loss = float(torch.stack(losses).sum())
    if not math.isfinite(total_loss):
        raise DataError(f"training diverged: the loss is {total_loss}; lower --learning-rate")


@dataclass(frozen=True)
class TrainerSettings:
    """How a `Trainer` runs.

    Attributes
    ----------
    peak_rate : float
        The learning rate that `compute_rate_factor` scales.
    step_count : int
        The number of steps in all epochs.
    device : str
        A torch device name.
    uses_mixed_precision : bool
        Run the network under bfloat16 autocast. Weights, gradients, the loss and validation stay in float32.
    group : ProcessGroup
        The processes among which each batch is divided. They must be connected.
    """

    peak_rate: float
    step_count: int
    device: str
    uses_mixed_precision: bool
    group: ProcessGroup


class _Objective(nn.Module):
    """A network and its loss as one module, which is what `DistributedDataParallel` needs."""

    def __init__(self, spec: NetworkSpec, network: nn.Module, loss: nn.Module, uses_mixed_precision: bool) -> None:
        super().__init__()
        self.spec = spec
        self.network = network
        self.loss = loss
        self.uses_mixed_precision = uses_mixed_precision
        # A network may have parameters that a step does not use. `DistributedDataParallel` warns if it finds none.
        self.unused_parameter = nn.Parameter(torch.zeros(1))

    @override
    def forward(self, features: Tensor, class_indices: Tensor, progress: float) -> Tensor:
        with torch.autocast(features.device.type, torch.bfloat16, enabled=self.uses_mixed_precision):
            embeddings = self.spec.run_module(self.network, self.spec.augment_batch(features))
        loss: Tensor = self.loss(self.network, embeddings.float(), class_indices, progress)
        return loss


class Trainer:
    """Trains `module` of the network `spec` in place by AdamW. It and `loss` are moved to the device of `settings`."""

    def __init__(self, spec: NetworkSpec, module: nn.Module, loss: nn.Module, settings: TrainerSettings) -> None:
        self._spec = spec
        self._module = module
        self._loss = loss
        self._settings = settings
        self._trained_modules = _Objective(spec, module, loss, settings.uses_mixed_precision).to(settings.device)
        self._objective: nn.Module = self._trained_modules
        if settings.group.size > 1:
            self._objective = DistributedDataParallel(self._trained_modules, find_unused_parameters=True)
        parameters = dict(self._trained_modules.named_parameters())
        head_parameters = [parameters.pop(name) for name in list(parameters) if name.startswith(_HEAD_PREFIX)]
        parameter_groups = [{"params": list(parameters.values())}, {"params": head_parameters}]
        self._rate_factors = (1, spec.training_defaults.head_rate_factor)
        self._optimiser = torch.optim.AdamW(parameter_groups, weight_decay=_WEIGHT_DECAY, fused=True)

    def run_epoch(self, batches: Iterable[tuple[FloatArray, IndexArray]], first_step: int, seed: int) -> float:
        """Take one step per batch, and return the mean loss.

        Parameters
        ----------
        batches : iterable of (ndarray, ndarray)
            The features of this process's shard of a batch, shape (shard_size, row_count, dimension), and the class
            indices of the whole batch, shape (batch_size,).
        first_step : int
            The number of steps in earlier epochs.
        seed : int
            Each step is seeded by this, its index and the rank, so a resumed run equals an uninterrupted one.
        """
        group = self._settings.group
        self._trained_modules.train()
        losses = []
        for step, (features, class_indices) in enumerate(batches, first_step):
            torch.manual_seed(seed + step * group.size + group.rank)
            losses.append(self._run_step(features, class_indices, (step + 1) / self._settings.step_count))
            if len(losses) % _STEPS_PER_LOSS_CHECK == 0:
                _check_losses(losses[-_STEPS_PER_LOSS_CHECK:])
        if group.size > 1:  # The last step left each process with its own running statistics.
            for buffer in self._trained_modules.buffers():
                distributed.broadcast(buffer, 0)
        _check_losses(losses)
        return float(torch.stack(losses).cpu().double().mean())

    def _run_step(self, features: FloatArray, class_indices: IndexArray, progress: float) -> Tensor:
        group = self._settings.group
        for parameter_group, factor in zip(self._optimiser.param_groups, self._rate_factors, strict=True):
            parameter_group["lr"] = factor * self._settings.peak_rate * compute_rate_factor(progress)
        self._optimiser.zero_grad()
        targets = copy_to_device(class_indices, self._module)
        with report_out_of_memory("lower --batch-size or --seconds"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Grad strides do not match")  # They differ on axes of size 1.
            loss: Tensor = self._objective(copy_to_device(features, self._module), targets[group.shard_slice], progress)
            if group.size > 1:
                loss = loss * self._compute_shard_weight(targets)
            torch.autograd.backward(loss)
        loss = loss.detach() / group.size
        if group.size > 1:
            distributed.all_reduce(loss)
        self._optimiser.step()
        return loss

    def _compute_shard_weight(self, targets: Tensor) -> Tensor:
        """Return the factor that makes the mean of the processes' losses equal the loss of the whole batch."""
        group = self._settings.group
        is_weighted = isinstance(self._loss, BalancedCrossEntropy)
        weights = self._loss.get_buffer("class_weights")[targets] if is_weighted else torch.ones_like(targets)
        return group.size * weights[group.shard_slice].sum() / weights.sum()

    def embed_batches(self, batches: Iterable[FloatArray]) -> list[FeatureMatrix]:
        """Return the embeddings of each of `batches` of features, in evaluation mode."""
        self._trained_modules.eval()
        with torch.no_grad(), report_out_of_memory("lower --batch-size or --seconds"):
            return [embed_batch(self._spec, self._module, features) for features in batches]

    def export_state(self) -> dict[str, NDArray[np.generic]]:
        """Return the weights of the module and the loss, and the state of the optimiser."""
        state = export_weights(self._trained_modules)
        for parameter_index, tensors in self._optimiser.state_dict()["state"].items():
            for key, tensor in tensors.items():
                state[f"{parameter_index}{_OPTIMISER_SEPARATOR}{key}"] = tensor.cpu().numpy()
        return state

    def restore_state(self, state: WeightArrays) -> None:
        """Invert `export_state`."""
        weights = {}
        optimiser_state = self._optimiser.state_dict()
        for name, array in state.items():
            parameter_index, separator, key = name.partition(_OPTIMISER_SEPARATOR)
            if separator:
                optimiser_state["state"].setdefault(int(parameter_index), {})[key] = torch.tensor(array)
            else:
                weights[name] = torch.tensor(array)
        self._trained_modules.load_state_dict(weights)
        self._optimiser.load_state_dict(optimiser_state)
