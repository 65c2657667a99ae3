"""A program of `torch.export` as a module, from waveforms to logits."""

import json
import re
from collections.abc import Mapping
from typing import Any, override

import torch
from torch import Tensor, nn

from spoofkit.errors import DataError
from spoofkit.neural.class_labels import parse_class_labels
from spoofkit.neural.export_graph import DEVICE_NAME, DTYPES, Graph
from spoofkit.neural.network_spec import Weights
from spoofkit.neural.networks.exported import EXPORT_REMEDY, INPUT_PREFIX, PROGRAM_NAME

_DEFAULT_SAMPLE_RATE = "16000"
_SYMBOL = re.compile(r"Symbol\('(\w+)'[^()]*\)")
_MIN_WINDOW_LENGTH = 400  # A shorter fixed axis holds features, not samples.


class ExportedModule(nn.Module):
    """Runs the program in `weights`, the result of `read_export_archive`, on shape (batch_size, sample_count).

    Attributes
    ----------
    bonafide_flags : tuple of bool
        Whether each logit is bona fide.
    sample_rate : int
        The sample rate of the input in Hz.
    window_length : int or None
        The number of samples, if the program fixes it.
    min_length, max_length : int or None
        The limits of a dynamic number of samples.
    """

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        try:
            for name, tensor in weights.items():
                self.register_buffer(name, tensor)
            program = json.loads(weights[PROGRAM_NAME].numpy().tobytes())
            self._graph = Graph(program["graph"])
            self._read_settings(program["settings"])
            self._read_input_layout(program)
        except AttributeError, LookupError, TypeError, ValueError:
            raise DataError(f"has a graph of an unknown form; {EXPORT_REMEDY}") from None

    def _read_settings(self, settings: Mapping[str, str]) -> None:
        if "labels" not in settings:
            raise DataError(
                "does not say which logit is bona fide; save it with their order, as in "
                "torch.export.save(program, path, extra_files={'labels': 'spoof,bonafide'})"
            )
        self.bonafide_flags = parse_class_labels(settings["labels"].strip().split(","), "the extra file labels")
        sample_rate = settings.get("sample_rate", _DEFAULT_SAMPLE_RATE).strip()
        if not sample_rate.isdecimal():
            raise DataError(f"the extra file sample_rate is {sample_rate!r}; set it to an integer in Hz")
        self.sample_rate = int(sample_rate)

    def _read_input_layout(self, program: Mapping[str, Any]) -> None:
        requirement = "it must take one float32 tensor of waveforms, shape (batch_size, sample_count)"
        if len(program["input_names"]) != 1:
            raise DataError(f"takes {len(program['input_names'])} tensors; {requirement}")
        (self._input_name,) = program["input_names"]
        layout = program["graph"]["tensor_values"][self._input_name]
        sizes = [size.get("as_int") for size in layout["sizes"]]  # A dynamic size is None.
        time_axis = len(sizes) - (2 if sizes[-1] == 1 else 1)
        self.window_length: int | None = sizes[time_axis]
        has_one_channel = all(size == 1 for axis, size in enumerate(sizes) if axis not in (0, time_axis))
        is_waveform = has_one_channel and (self.window_length or _MIN_WINDOW_LENGTH) >= _MIN_WINDOW_LENGTH
        if not is_waveform or DTYPES.get(layout["dtype"]) != torch.float32:
            raise DataError(f"takes {DTYPES.get(layout['dtype'])} of shape {tuple(sizes)}; {requirement}")
        self._input_shape = [-1 if axis == time_axis else 1 for axis in range(len(sizes))]
        self._has_batch_axis = time_axis > 0
        self._batch_size: int | None = sizes[0] if self._has_batch_axis else 1

        limits = {}
        if self.window_length is None:
            symbol = _SYMBOL.fullmatch(layout["sizes"][time_axis]["as_expr"]["expr_str"])
            if symbol is None:
                raise DataError("takes only multiples of a length; export it with a fixed or a free sample_count")
            limits = program["range_constraints"].get(symbol[1], {})
        self.min_length: int | None = limits.get("min_val")
        self.max_length: int | None = limits.get("max_val")

    @override
    def forward(self, waveforms: Tensor) -> Tensor:
        sample_count = waveforms.shape[1]
        if sample_count < (self.min_length or 0):
            raise DataError(f"too short: {sample_count} samples, and the network needs {self.min_length}")
        batches = torch.split(waveforms, self._batch_size or len(waveforms))
        return torch.cat(list(map(self._run_batch, batches)))

    def _run_batch(self, waveforms: Tensor) -> Tensor:
        """A program with a fixed batch size gets repeated rows."""
        batch_size = self._batch_size or len(waveforms)
        batch = waveforms[torch.arange(batch_size) % len(waveforms)]
        shape = [batch_size, *self._input_shape[1:]] if self._has_batch_axis else self._input_shape
        inputs = {
            name.removeprefix(INPUT_PREFIX): tensor for name, tensor in self.named_buffers(remove_duplicate=False)
        }
        outputs = self._graph.compute_outputs(inputs | {self._input_name: batch.view(shape), DEVICE_NAME: batch.device})
        label_count = len(self.bonafide_flags)
        logits = [item for item in outputs if isinstance(item, Tensor) and item.numel() == batch_size * label_count]
        if len(logits) != 1:
            shapes = [tuple(item.shape) for item in outputs if isinstance(item, Tensor)]
            raise DataError(f"returns the shapes {shapes}; exactly one must be that of {label_count} logits per input")
        return logits[0].reshape(batch_size, label_count)[: len(waveforms)]
