"""The convolutional encoder of AASIST.

Feature maps have shape (batch_size, channel_count, step_count, band_count) and channels-last layout, so that a range
of time steps is contiguous in memory.
"""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from spoofkit.dsp.filterbanks import convert_hz_to_mel, convert_mel_to_hz
from spoofkit.neural.modules.onednn_ops import apply_convolution, apply_linear
from spoofkit.neural.networks.aasist import SAMPLE_RATE

_POOL_SIZE = 3
_FILTER_COUNT = 70
_TAP_COUNT = 129
_NORM_MOMENTUM = 0.1  # This is the default of torch.
BAND_COUNT = _FILTER_COUNT // _POOL_SIZE

# With these tile sizes, a tile and its temporaries stay in the CPU cache.
_FILTER_TILE_SAMPLES = 512 * _POOL_SIZE
_BLOCK_TILE_ELEMENTS = 1 << 18


def create_sinc_filters() -> Tensor:
    """Return Hamming-windowed band-pass filters with edges evenly spaced in mel, shape (69, 129).

    The last of the 70 published filters is omitted, because pooling discards it. Row `k * BAND_COUNT + band` is the
    `k`th of the three filters that are pooled into `band`.
    """
    nyquist = SAMPLE_RATE / 2
    edges = convert_mel_to_hz(np.linspace(0, convert_hz_to_mel(nyquist), _FILTER_COUNT + 1)) / nyquist
    low_passes = edges * np.sinc(np.outer(np.arange(_TAP_COUNT) - _TAP_COUNT // 2, edges))
    band_passes = (np.diff(low_passes) * np.hamming(_TAP_COUNT)[:, None])[:, : _POOL_SIZE * BAND_COUNT]
    grouped_filters = band_passes.reshape(_TAP_COUNT, BAND_COUNT, _POOL_SIZE).T.astype(np.float32)
    return torch.from_numpy(grouped_filters).flatten(0, 1).contiguous()


def compute_band_peaks(waveforms: Tensor, filters: Tensor) -> Tensor:
    """Filter `waveforms`, shape (batch_size, sample_count), and max-pool the magnitudes over 3 samples and 3 `filters`.

    The result has shape (batch_size, 1, step_count, BAND_COUNT).
    """
    frames = waveforms.unfold(1, _TAP_COUNT, 1)
    tile_length = _FILTER_TILE_SAMPLES if waveforms.is_cpu else frames.shape[1]
    tiles = torch.split(frames[:, : frames.shape[1] // _POOL_SIZE * _POOL_SIZE], tile_length, dim=1)
    pooling_shape = (len(waveforms), -1, _POOL_SIZE**2, BAND_COUNT)
    peaks = [apply_linear(tile, filters).abs().view(pooling_shape).amax(2) for tile in tiles]
    return torch.cat(peaks, dim=1)[:, None]


class _Convolution(nn.Conv2d):
    """A convolution whose kernel axes are (band, time), as published, on maps whose axes are (time, band)."""

    @override
    def forward(self, maps: Tensor, adds_bias: bool = True) -> Tensor:
        bias = self.bias if adds_bias else None
        band_padding, step_padding = map(int, self.padding)
        if self.in_channels > 1:
            return apply_convolution(maps, self.weight.mT, bias, (step_padding, band_padding))
        # oneDNN is slow on a single channel, so the taps become the channels.
        band_tap_count, step_tap_count = self.kernel_size
        padded = functional.pad(maps[:, 0], (band_padding, band_padding, step_padding, step_padding))
        taps = padded.unfold(2, band_tap_count, 1).unfold(1, step_tap_count, 1).flatten(3)
        return apply_linear(taps, self.weight.flatten(1), bias).permute(0, 3, 1, 2)


class SingleChannelNorm(nn.BatchNorm2d):
    """Batch normalisation of one channel, by reductions. cuDNN's kernel took a quarter of a training step."""

    def __init__(self) -> None:
        super().__init__(1)

    @override
    def forward(self, maps: Tensor) -> Tensor:
        mean, variance = self.get_buffer("running_mean"), self.get_buffer("running_var")
        if self.training:
            batch_variance, batch_mean = torch.var_mean(maps.float(), correction=0)
            mean.lerp_(batch_mean.detach(), _NORM_MOMENTUM)
            variance.lerp_(batch_variance.detach() * maps.numel() / (maps.numel() - 1), _NORM_MOMENTUM)
            self.get_buffer("num_batches_tracked").add_(1)
            mean, variance = batch_mean, batch_variance
        return (maps - mean) * (self.weight * torch.rsqrt(variance + self.eps)) + self.bias


class ResidualBlock(nn.Module):
    """Two convolutions with a skip connection, followed by max-pooling over three time steps if `pools_time`."""

    def __init__(self, input_channels: int, output_channels: int, pools_time: bool) -> None:
        super().__init__()
        self.pools_time = pools_time
        self.conv1 = _Convolution(input_channels, output_channels, (2, 3), padding=(1, 1))
        self.bn2: nn.BatchNorm2d | nn.Identity = nn.BatchNorm2d(output_channels)
        self.conv2 = _Convolution(output_channels, output_channels, (2, 3), padding=(0, 1))
        self.conv_downsample: _Convolution | None = None
        if input_channels != output_channels:
            self.conv_downsample = _Convolution(input_channels, output_channels, (1, 3), padding=(0, 1))

    def fold_batch_norm(self) -> None:
        """Merge the batch normalisation into the first convolution. The block must be in evaluation mode."""
        if isinstance(self.bn2, nn.BatchNorm2d):
            self.conv1 = fuse_conv_bn_eval(self.conv1, self.bn2)
            self.bn2 = nn.Identity()

    @override
    def forward(self, maps: Tensor) -> Tensor:
        is_tiled = self.pools_time and maps.is_cpu and not self.training
        return self._run_tiled(maps) if is_tiled else self._run_layers(maps)

    def _run_layers(self, maps: Tensor) -> Tensor:
        """The biases commute with pooling, so they are added to its smaller result, which saves a GPU a pass."""
        output: Tensor = self.conv2(functional.selu(self.bn2(self.conv1(maps)), inplace=True), adds_bias=False)
        bias: Tensor = self.conv2.get_parameter("bias")
        if self.conv_downsample is None:
            output += maps
        else:
            output += self.conv_downsample(maps, adds_bias=False)
            bias = bias + self.conv_downsample.get_parameter("bias")
        return self._pool_steps(output).add_(bias.to(output.dtype)[:, None, None])

    def _pool_steps(self, maps: Tensor) -> Tensor:
        if not self.pools_time:
            return maps
        if self.training:
            return functional.max_pool2d(maps, (_POOL_SIZE, 1))
        # These maxima are faster than `max_pool2d`, which also computes indices.
        stop = maps.shape[2] // _POOL_SIZE * _POOL_SIZE
        first, second, third = (maps[:, :, start:stop:_POOL_SIZE] for start in range(_POOL_SIZE))
        return torch.maximum(torch.maximum(first, second), third)

    def _run_tiled(self, maps: Tensor) -> Tensor:
        """The receptive field extends two steps to each side, so an overlap of one pooled step makes tiles exact."""
        pooled_tile_length = _BLOCK_TILE_ELEMENTS // (self.conv2.out_channels * BAND_COUNT * _POOL_SIZE)
        outputs = []
        for start in range(0, maps.shape[2] // _POOL_SIZE, pooled_tile_length):
            overlap = min(start, 1)
            stop = start + pooled_tile_length + 1
            output = self._run_layers(maps[:, :, (start - overlap) * _POOL_SIZE : stop * _POOL_SIZE])
            outputs.append(output[:, :, overlap : overlap + pooled_tile_length].permute(0, 2, 3, 1))
        return torch.cat(outputs, dim=1).permute(0, 3, 1, 2)
