"""Matrix products and convolutions that run through oneDNN on a CPU. torch's default, MKL, is half as fast on AMD."""

import os
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

# oneDNN caches a compiled kernel per input shape, by default 1,024 of them, so memory would grow with the number of
# distinct utterance lengths. It reads this variable once per process, and so every network shares one value.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")

_HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
_MAX_CUDNN_TAPS = 32  # With the 128 taps of a positional convolution, cuDNN does not use tensor cores.
_MIN_ONEDNN_ROWS = 32  # For fewer rows, reordering the weights costs more than oneDNN saves.


def _can_use_onednn(tensor: Tensor) -> bool:
    """Neither autocast nor `torch.export` supports a direct call of oneDNN."""
    return _HAS_ONEDNN and tensor.is_cpu and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_exporting())


def apply_convolution(
    maps: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    padding: tuple[int, int] = (0, 0),
    stride: tuple[int, int] = (1, 1),
    group_count: int = 1,
) -> Tensor:
    """Return `functional.conv2d` of `maps`, shape (batch_size, channel_count, height, width), channels last."""
    weights = weights.contiguous(memory_format=torch.channels_last)
    if _can_use_onednn(maps):
        return torch.mkldnn_convolution(maps, weights, bias, padding, stride, (1, 1), group_count)
    return functional.conv2d(maps, weights, bias, stride, padding, groups=group_count)


def apply_linear(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weights.T + bias`, for `rows` of shape (..., input_dimension), as a 1 x 1 convolution."""
    input_dimension = rows.shape[-1]
    uses_onednn = _can_use_onednn(rows) and rows.numel() >= _MIN_ONEDNN_ROWS * input_dimension
    if not uses_onednn:
        return functional.linear(rows, weights, bias)
    # The batch axis is kept, because torch computes the gradient for a batch of one without oneDNN.
    batch_size = len(rows) if rows.ndim > weights.ndim else 1
    maps = rows.contiguous().view(batch_size, -1, 1, input_dimension).permute(0, 3, 1, 2)
    return apply_convolution(maps, weights[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)


def create_linear_forward(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """Return a forward function for `layer`, for inference, that computes the transposed product.

    oneDNN reorders a convolution's filters on every call. A clip has fewer frames than `layer` has outputs, so passing
    the frames as the filters reorders the smaller operand.
    """

    def compute_output(rows: Tensor) -> Tensor:
        if not _can_use_onednn(rows):
            return functional.linear(rows, layer.weight, layer.bias)
        product = apply_linear(layer.weight, rows.flatten(0, -2)).T.contiguous().view(*rows.shape[:-1], -1)
        return product if layer.bias is None else product.add_(layer.bias)

    return compute_output


def convolve_by_matrix_products(maps: Tensor, layer: nn.Conv1d) -> Tensor:
    """Return `layer(maps)`, for a stride of 1 and `maps` of shape (batch_size, channel_count, step_count).

    The taps are taken 32 at a time, which bounds the memory of the unfolded input.
    """
    dtype = torch.get_autocast_dtype(maps.device.type) if torch.is_autocast_enabled(maps.device.type) else maps.dtype
    padding = int(layer.padding[0])
    rows = functional.pad(maps.mT.to(dtype), (0, 0, padding, padding))
    # The axes of both are (group, ..., tap, input channel).
    windows = torch.unflatten(rows, 2, (layer.groups, -1)).unfold(1, layer.kernel_size[0], 1).permute(2, 0, 1, 4, 3)
    filters = torch.unflatten(layer.weight.to(dtype), 0, (layer.groups, -1)).mT
    products = [
        window_part.contiguous().flatten(3).flatten(1, 2) @ filter_part.flatten(2).mT
        for window_part, filter_part in zip(
            torch.split(windows, _MAX_CUDNN_TAPS, 3), torch.split(filters, _MAX_CUDNN_TAPS, 2), strict=True
        )
    ]
    output = torch.stack(products).sum(0).transpose(0, 1).reshape(len(maps), -1, layer.out_channels)
    return (output if layer.bias is None else output + layer.bias).mT


def create_convolution_forward(layer: nn.Conv1d) -> Callable[[Tensor], Tensor]:
    """Convert the weights of `layer` to channels-last layout, and return a forward function that keeps that layout."""
    layer.weight.data = layer.weight.data.mT.contiguous().mT
    padding = (0, int(layer.padding[0]))
    stride = (1, layer.stride[0])

    def compute_output(maps: Tensor) -> Tensor:
        if maps.is_cuda and layer.kernel_size[0] > _MAX_CUDNN_TAPS and layer.stride[0] == 1:
            return convolve_by_matrix_products(maps, layer)
        weights = layer.weight[:, :, None]
        return apply_convolution(maps[:, :, None], weights, layer.bias, padding, stride, layer.groups)[:, :, 0]

    return compute_output
