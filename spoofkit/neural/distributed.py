"""The processes that torchrun starts for one training run. Importing this module does not import torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.extra import require_package

_TIMEOUT = timedelta(hours=2)  # A process may wait for the others to decode a whole corpus.


@dataclass(frozen=True)
class ProcessGroup:
    """The index `rank` of this process among `size`, and its `local_rank` among the `local_size` on this machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        """Return the group that torchrun's variables describe; without them, a group of one."""
        values = [os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")]
        return cls(*map(int, values)) if all(map(str.isdecimal, values)) else cls()

    @property
    def shard_slice(self) -> slice:
        """Selects the items of a batch that belong to this process."""
        return slice(self.rank, None, self.size)

    def select_device(self, device: str) -> str:
        """Resolve the value of `--device`. Of several processes, each takes the GPU with its local rank."""
        if self.size > 1 and device in ("auto", "cuda"):
            require_package("torch")
            import torch

            if torch.cuda.is_available():
                device = f"cuda:{self.local_rank}"
        return DeviceOptions(device).resolve_device().device

    @contextmanager
    def connect_processes(self, device: str) -> Iterator[None]:
        """Join the other processes for the duration of the block, through NCCL on GPUs and Gloo on CPUs."""
        if self.size == 1:
            yield
            return
        import torch
        from torch import distributed

        is_cuda = device.startswith("cuda")
        if is_cuda:
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if is_cuda else "gloo", timeout=_TIMEOUT)
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def gather_values[T](self, value: T) -> list[T]:
        """Return the `value` of each process, in order of rank. Every process must call this."""
        values = [value] * self.size
        if self.size > 1:
            from torch import distributed

            distributed.all_gather_object(values, value)
        return values
