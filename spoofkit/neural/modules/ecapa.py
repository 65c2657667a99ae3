"""The ECAPA-TDNN network (Desplanques, Thienpondt and Demuynck, Interspeech 2020), as SpeechBrain defines it.

Feature maps have shape (batch_size, frame_count, channel_count), so that every convolution is one matrix product.
"""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple, Self, override

import numpy as np
import torch
from torch import Tensor, nn

from spoofkit.arrays import FeatureMatrix
from spoofkit.dsp.chunking import split_into_segments
from spoofkit.neural.inference import copy_to_device
from spoofkit.neural.modules.onednn_ops import apply_linear
from spoofkit.neural.network_spec import Weights

_FIRST_TAP_COUNT = 5
_BLOCK_TAP_COUNT = 3
_BLOCK_DILATIONS = (2, 3, 4)
_RES2NET_SCALE = 8
_MIN_VARIANCE = 1e-12
_MAX_SEGMENT_FRAMES = 15000
_FRAMES_PER_BATCH_ITEM = 1000  # Longer segments reduce the batch size in proportion.


class EcapaSize(NamedTuple):
    """The layer sizes. The defaults are those of the published model.

    Attributes
    ----------
    block_channels, pooled_channels : int
        Channels of the SE-Res2Net blocks, and of the layer that aggregates them.
    attention_channels, squeeze_channels : int
        The bottleneck sizes of attentive pooling and of squeeze-excitation.
    embedding_dimension, band_count : int
        The dimensions of the output and of the input.
    """

    block_channels: int = 1024
    pooled_channels: int = 3072
    attention_channels: int = 128
    squeeze_channels: int = 128
    embedding_dimension: int = 192
    band_count: int = 80

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        """Read the sizes from the shapes of `weights`. A missing weight gives the default; loading then reports it."""

        def get_size(layer_name: str, axis: int, default: int) -> int:
            tensor = weights.get(f"{layer_name}.conv.weight")
            return default if tensor is None or tensor.ndim <= axis else tensor.shape[axis]

        defaults = cls()
        return cls(
            get_size("blocks.0.conv", 0, defaults.block_channels),
            get_size("mfa.conv", 0, defaults.pooled_channels),
            get_size("asp.tdnn.conv", 0, defaults.attention_channels),
            get_size("blocks.1.se_block.conv1", 0, defaults.squeeze_channels),
            get_size("fc", 0, defaults.embedding_dimension),
            get_size("blocks.0.conv", 1, defaults.band_count),
        )


SIZES = {"ecapa": EcapaSize(), "ecapa-narrow": EcapaSize(128, 384, 64, 64)}


class _Padding:
    """The lengths of the utterances in a batch that is padded to `padded_length` frames.

    `frame_weights`, shape (batch_size, padded_length, 1), averages over the frames of each utterance.
    """

    def __init__(self, frame_counts: Tensor, padded_length: int) -> None:
        self._last_indices = frame_counts[:, None, None] - 1
        self._frame_indices = torch.arange(padded_length, device=frame_counts.device)[:, None]
        self.frame_weights = (self._frame_indices <= self._last_indices) / frame_counts[:, None, None]

    def stack_context(self, feature_maps: Tensor, tap_count: int, dilation: int) -> Tensor:
        """Concatenate each frame's `tap_count` neighbours, reflecting each utterance at its first and last frame."""
        offsets = dilation * torch.arange(-(tap_count // 2), tap_count // 2 + 1, device=feature_maps.device)
        indices = (self._frame_indices + offsets).abs()
        indices = (self._last_indices - (self._last_indices - indices).abs()).clamp(min=0)
        flat_indices = (
            indices + feature_maps.shape[1] * torch.arange(len(feature_maps), device=feature_maps.device)[:, None, None]
        )
        return feature_maps.flatten(0, 1).index_select(0, flat_indices.flatten()).view(*feature_maps.shape[:2], -1)


def _compute_statistics(feature_maps: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted mean and standard deviation over time, shape (batch_size, 1, 2 * channel_count)."""
    mean = (weights * feature_maps).sum(dim=1, keepdim=True)
    variance = (weights * (feature_maps - mean).square()).sum(dim=1, keepdim=True)
    return torch.cat((mean, variance.clamp(_MIN_VARIANCE).sqrt()), dim=2)


class _Convolution(nn.Module):
    def __init__(self, input_channels: int, output_channels: int, tap_count: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv1d(input_channels, output_channels, tap_count)
        self.tap_count = tap_count
        self.dilation = dilation

    @override
    def forward(self, feature_maps: Tensor, padding: _Padding) -> Tensor:
        if self.tap_count > 1:
            feature_maps = padding.stack_context(feature_maps, self.tap_count, self.dilation)
        return apply_linear(feature_maps, self.conv.weight.mT.flatten(1), self.conv.bias)


class _BatchNorm(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channel_count)

    @override
    def forward(self, feature_maps: Tensor) -> Tensor:
        normalised_maps: Tensor = self.norm(feature_maps.flatten(0, 1))
        return normalised_maps.view_as(feature_maps)


class _TdnnLayer(nn.Module):
    def __init__(self, input_channels: int, output_channels: int, tap_count: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = _Convolution(input_channels, output_channels, tap_count, dilation)
        self.norm = _BatchNorm(output_channels)

    @override
    def forward(self, feature_maps: Tensor, padding: _Padding) -> Tensor:
        output: Tensor = self.norm(self.conv(feature_maps, padding).relu_())
        return output


class _SeRes2NetBlock(nn.Module):
    def __init__(self, size: EcapaSize, dilation: int) -> None:
        super().__init__()
        channel_count = size.block_channels
        group_size = channel_count // _RES2NET_SCALE
        self.tdnn1 = _TdnnLayer(channel_count, channel_count)
        self.tdnn2 = _TdnnLayer(channel_count, channel_count)
        layers = (_TdnnLayer(group_size, group_size, _BLOCK_TAP_COUNT, dilation) for _ in range(_RES2NET_SCALE - 1))
        self.res2net_block = nn.ModuleDict({"blocks": nn.ModuleList(layers)})
        squeeze_layer = _Convolution(channel_count, size.squeeze_channels)
        excitation_layer = _Convolution(size.squeeze_channels, channel_count)
        self.se_block = nn.ModuleDict({"conv1": squeeze_layer, "conv2": excitation_layer})

    @override
    def forward(self, feature_maps: Tensor, padding: _Padding) -> Tensor:
        groups = list(self.tdnn1(feature_maps, padding).chunk(_RES2NET_SCALE, dim=2))
        for index, layer in enumerate(self.res2net_block["blocks"].children(), 1):
            layer_input = groups[index] + groups[index - 1] if index > 1 else groups[index]
            groups[index] = layer(layer_input, padding)
        residual = self.tdnn2(torch.cat(groups, dim=2), padding)
        squeezed_maps = self.se_block["conv1"](padding.frame_weights.mT @ residual, padding).relu()
        return torch.addcmul(feature_maps, residual, self.se_block["conv2"](squeezed_maps, padding).sigmoid())


class _AttentivePooling(nn.Module):
    """Attentive statistics pooling. The attention input is each frame with the utterance's mean and deviation."""

    def __init__(self, size: EcapaSize) -> None:
        super().__init__()
        self.tdnn = _TdnnLayer(3 * size.pooled_channels, size.attention_channels)
        self.conv = _Convolution(size.attention_channels, size.pooled_channels)

    @override
    def forward(self, feature_maps: Tensor, padding: _Padding) -> Tensor:
        # The utterance's statistics are the same for every frame, so their term is computed once.
        first_layer = self.tdnn.conv.conv
        channel_count = feature_maps.shape[2]
        statistics = _compute_statistics(feature_maps, padding.frame_weights)
        utterance_term = apply_linear(statistics, first_layer.weight[:, channel_count:, 0], first_layer.bias)
        frame_terms = apply_linear(feature_maps, first_layer.weight[:, :channel_count, 0])
        hidden = self.tdnn.norm((frame_terms + utterance_term).relu_()).tanh()
        attention_logits = self.conv(hidden, padding) + padding.frame_weights.log()
        return _compute_statistics(feature_maps, attention_logits.softmax(dim=1))


class Ecapa(nn.Module):
    """Maps log-mel features, shape (batch_size, frame_count, band_count), to speaker embeddings.

    `forward` takes the `frame_counts`, shape (batch_size,), of a padded batch as its second argument.
    """

    def __init__(self, size: EcapaSize) -> None:
        super().__init__()
        self.embedding_dimension = size.embedding_dimension
        self.blocks = nn.ModuleList([_TdnnLayer(size.band_count, size.block_channels, _FIRST_TAP_COUNT)])
        self.blocks.extend(_SeRes2NetBlock(size, dilation) for dilation in _BLOCK_DILATIONS)
        self.mfa = _TdnnLayer(len(_BLOCK_DILATIONS) * size.block_channels, size.pooled_channels)
        self.asp = _AttentivePooling(size)
        self.asp_bn = _BatchNorm(2 * size.pooled_channels)
        self.fc = _Convolution(2 * size.pooled_channels, size.embedding_dimension)

    @override
    def forward(self, feature_maps: Tensor, frame_counts: Tensor | None = None) -> Tensor:
        if frame_counts is None:
            frame_counts = torch.full((len(feature_maps),), feature_maps.shape[1], device=feature_maps.device)
        padding = _Padding(frame_counts, feature_maps.shape[1])
        block_outputs = []
        for block in self.blocks:
            feature_maps = block(feature_maps, padding)
            block_outputs.append(feature_maps)
        aggregated_maps = self.mfa(torch.cat(block_outputs[1:], dim=2), padding)
        embeddings: Tensor = self.fc(self.asp_bn(self.asp(aggregated_maps, padding)), padding)
        return embeddings[:, 0]

    def compute_embeddings(self, utterances: Sequence[FeatureMatrix], batch_size: int) -> FeatureMatrix:
        """Return the embeddings of `utterances`, shape (utterance_count, embedding_dimension), in batches by length.

        An utterance of more than 15,000 frames gets the mean embedding of equal segments of at most that length.
        """
        segments = [
            (index, segment)
            for index, features in enumerate(utterances)
            for segment in split_into_segments(features, _MAX_SEGMENT_FRAMES)
        ]
        segments.sort(key=lambda item: len(item[1]))
        max_length = len(segments[-1][1])
        batch_size = max(1, min(batch_size, batch_size * _FRAMES_PER_BATCH_ITEM // max_length))
        embeddings = np.zeros((len(utterances), self.embedding_dimension), np.float32)
        for batch in batched(segments, batch_size, strict=False):
            padded_batch = nn.utils.rnn.pad_sequence(
                [copy_to_device(rows, self) for _, rows in batch], batch_first=True
            )
            frame_counts = copy_to_device(np.array([len(rows) for _, rows in batch]), self)
            for (index, segment), embedding in zip(batch, self(padded_batch, frame_counts).cpu().numpy(), strict=True):
                embeddings[index] += embedding * (len(segment) / len(utterances[index]))
        return embeddings
