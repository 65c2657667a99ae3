"""The convolutional feature encoder of wav2vec 2.0, HuBERT and WavLM, with a row per time step.

It gives the values of `transformers` for each waveform alone, whatever the padding of its batch. On a CPU it runs in
tiles of time, because the first layer's output for a whole segment would take 100 MB.
"""

from typing import Any

import torch
from torch import Tensor, nn

from spoofkit.errors import DataError
from spoofkit.neural.modules.onednn_ops import apply_linear

_CPU_TILE_FRAMES = 50


def count_frames(encoder: Any, sample_counts: Tensor) -> Tensor:
    """Return the number of frames that `encoder`, a model's `feature_extractor`, gives for each of `sample_counts`."""
    receptive_field, frame_shift = _compute_frame_layout(encoder.conv_layers)
    return (sample_counts - receptive_field) // frame_shift + 1


def create_length_mask(lengths: Tensor, padded_length: int) -> Tensor:
    """Return shape (batch_size, padded_length), true at the first `lengths` indices of each row."""
    return torch.arange(padded_length, device=lengths.device) < lengths[:, None]


def encode_waveforms(encoder: Any, waveforms: Tensor, sample_counts: Tensor | None) -> Tensor:
    """Return the output of `encoder`, shape (batch_size, frame_count, channel_count).

    `waveforms` has shape (batch_size, sample_count). `sample_counts` gives their lengths, or is None if there is no
    padding. The published models give a frame per 320 samples. Frames after `count_frames` are undefined.
    """
    first_layer, *later_layers = encoder.conv_layers
    kernel_size, stride = _compute_frame_layout([first_layer])
    windows = waveforms.unfold(1, kernel_size, stride)
    filters = first_layer.conv.weight[None, :, 0]
    bias = first_layer.conv.bias
    if isinstance(getattr(first_layer, "layer_norm", None), nn.GroupNorm):
        window_counts = None if sample_counts is None else (sample_counts - kernel_size) // stride + 1
        windows, filters = _fold_group_norm(windows, window_counts, filters, first_layer.layer_norm)
        bias = first_layer.layer_norm.bias

    receptive_field, frame_shift = _compute_frame_layout(later_layers)  # Both are counted in windows.
    frame_count = (windows.shape[1] - receptive_field) // frame_shift + 1
    if frame_count < 1:
        raise DataError(f"too short: {waveforms.shape[1]} samples are less than one frame of the network")

    tile_frames = _CPU_TILE_FRAMES if waveforms.is_cpu else frame_count
    tile_length = (tile_frames - 1) * frame_shift + receptive_field
    outputs = []
    for start in range(0, frame_count * frame_shift, tile_frames * frame_shift):
        rows = _normalise_and_activate(
            first_layer, _apply_filters(windows[:, start : start + tile_length], filters, bias)
        )
        for layer in later_layers:
            rows = _normalise_and_activate(layer, layer.conv(rows.mT).mT)
        outputs.append(rows)
    return torch.cat(outputs, dim=1)


def _compute_frame_layout(layers: Any) -> tuple[int, int]:
    """Return the receptive field and the shift of one output of `layers`, in steps of their input."""
    receptive_field = 1
    frame_shift = 1
    for layer in layers:
        receptive_field += (layer.conv.kernel_size[0] - 1) * frame_shift
        frame_shift *= layer.conv.stride[0]
    return receptive_field, frame_shift


def _apply_filters(windows: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
    """`filters` has shape (1 or batch_size, channel_count, kernel_size). Reduced precision would quantise the audio."""
    with torch.autocast(windows.device.type, enabled=False):
        if len(filters) == 1:
            return apply_linear(windows, filters[0], bias)
        return torch.baddbmm(filters.new_zeros(()) if bias is None else bias, windows, filters.mT)


def _normalise_and_activate(layer: Any, rows: Tensor) -> Tensor:
    norm = getattr(layer, "layer_norm", None)
    output: Tensor = layer.activation(norm(rows) if isinstance(norm, nn.LayerNorm) else rows)
    return output


def _fold_group_norm(
    windows: Tensor, window_counts: Tensor | None, filters: Tensor, norm: nn.GroupNorm
) -> tuple[Tensor, Tensor]:
    """Return `windows` centred, and `filters` scaled for each waveform as `norm` would scale their outputs.

    `norm` has a group per channel. The output variance of a filter `w` is `w' C w`, where `C` is the covariance of the
    first `window_counts` windows.
    """
    if window_counts is None:
        window_counts = torch.full((len(windows),), windows.shape[1], device=windows.device)
    mask = create_length_mask(window_counts, windows.shape[1])[..., None]
    counts = window_counts[:, None, None]
    centred_windows = (windows - (windows * mask).sum(dim=1, keepdim=True) / counts) * mask
    precise_windows = centred_windows.double()
    covariances = precise_windows.mT @ precise_windows / counts
    variances = ((filters.double() @ covariances) * filters).sum(dim=2)
    return centred_windows, filters * (norm.weight * torch.rsqrt(variances + norm.eps).float())[..., None]
