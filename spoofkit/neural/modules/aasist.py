"""The AASIST network (Jung et al., ICASSP 2022)."""

from itertools import pairwise
from typing import NamedTuple, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from spoofkit.neural.modules.aasist_encoder import (
    BAND_COUNT,
    ResidualBlock,
    SingleChannelNorm,
    compute_band_peaks,
    create_sinc_filters,
)
from spoofkit.neural.modules.aasist_graphs import GraphAttention, GraphPool, HeterogeneousAttention

_FIRST_CHANNEL_COUNTS = (1, 32, 32)
_LAST_BLOCK_COUNT = 4
_BRANCH_NAMES = ("1", "2")
_BRANCH_DIMENSION = 32
_READOUT_COUNT = 5  # The maximum and mean of the temporal and of the spectral nodes, and the stack node.
_BRANCH_DROPOUT = 0.2
_EMBEDDING_DROPOUT = 0.5


class AasistSize(NamedTuple):
    """The hyperparameters in which AASIST and AASIST-L differ.

    Attributes
    ----------
    channel_count : int
        Channels of the last four residual blocks, and the node dimension of the first graphs.
    spectral_fraction, temporal_fraction, branch_fraction : float
        The fraction of nodes that pooling keeps in the spectral graph, the temporal graph and each branch.
    """

    channel_count: int
    spectral_fraction: float
    temporal_fraction: float
    branch_fraction: float


SIZES = {"aasist": AasistSize(64, 0.5, 0.7, 0.5), "aasist-l": AasistSize(24, 0.4, 0.5, 0.7)}


class AasistBackend(nn.Module):
    """The layers after the front-end: residual blocks on maps of `band_count` bands, and the graph layers.

    Each block pools three time steps if `pools_time`.
    """

    def __init__(self, size: AasistSize, band_count: int, pools_time: bool) -> None:
        super().__init__()
        dimension = size.channel_count
        channel_counts = (*_FIRST_CHANNEL_COUNTS, *[dimension] * _LAST_BLOCK_COUNT)
        self.first_bn = SingleChannelNorm()
        blocks = (ResidualBlock(*pair, pools_time) for pair in pairwise(channel_counts))
        self.encoder = nn.Sequential(*map(nn.Sequential, blocks))
        self.pos_S = nn.Parameter(torch.randn(1, band_count, dimension))
        self.GAT_layer_S = GraphAttention(dimension, dimension)
        self.GAT_layer_T = GraphAttention(dimension, dimension)
        self.pool_S = GraphPool(dimension, size.spectral_fraction)
        self.pool_T = GraphPool(dimension, size.temporal_fraction)
        for branch in _BRANCH_NAMES:
            self.register_parameter(f"master{branch}", nn.Parameter(torch.randn(1, 1, dimension)))
            self.add_module(f"HtrgGAT_layer_ST{branch}1", HeterogeneousAttention(dimension, _BRANCH_DIMENSION))
            self.add_module(f"HtrgGAT_layer_ST{branch}2", HeterogeneousAttention(_BRANCH_DIMENSION, _BRANCH_DIMENSION))
            self.add_module(f"pool_hT{branch}", GraphPool(_BRANCH_DIMENSION, size.branch_fraction))
            self.add_module(f"pool_hS{branch}", GraphPool(_BRANCH_DIMENSION, size.branch_fraction))
        self.out_layer = nn.Linear(_READOUT_COUNT * _BRANCH_DIMENSION, 2)

    def encode_maps(self, maps: Tensor) -> Tensor:
        """Return the output of the residual blocks for `maps`, shape (batch_size, 1, step_count, band_count)."""
        output: Tensor = self.encoder(functional.selu(self.first_bn(maps)))
        return output

    def embed_nodes(self, spectral: Tensor, temporal: Tensor) -> Tensor:
        """Return the embeddings, shape (batch_size, 160), of nodes of shape (batch_size, node_count, dimension)."""
        spectral = self.pool_S(self.GAT_layer_S(spectral + self.pos_S))
        temporal = self.pool_T(self.GAT_layer_T(temporal))
        branch_outputs = [self._run_branch(branch, temporal, spectral) for branch in _BRANCH_NAMES]
        temporal, spectral, stack_node = map(torch.maximum, *branch_outputs, strict=True)
        readouts = [
            readout for nodes in (temporal, spectral) for readout in (nodes.abs().amax(dim=1), nodes.mean(dim=1))
        ]
        return functional.dropout(torch.cat((*readouts, stack_node[:, 0]), dim=1), _EMBEDDING_DROPOUT, self.training)

    def _run_branch(self, branch: str, temporal: Tensor, spectral: Tensor) -> list[Tensor]:
        """Return the temporal, spectral and stack nodes after two attention layers and a skip connection."""
        first_layer = self.get_submodule(f"HtrgGAT_layer_ST{branch}1")
        second_layer = self.get_submodule(f"HtrgGAT_layer_ST{branch}2")
        temporal, spectral, stack_node = first_layer(temporal, spectral, self.get_parameter(f"master{branch}"))
        temporal = self.get_submodule(f"pool_hT{branch}")(temporal)
        spectral = self.get_submodule(f"pool_hS{branch}")(spectral)
        residuals = second_layer(temporal, spectral, stack_node)
        return [
            functional.dropout(nodes + residual, _BRANCH_DROPOUT, self.training)
            for nodes, residual in zip((temporal, spectral, stack_node), residuals, strict=True)
        ]

    def fold_batch_norms(self) -> None:
        """Merge the encoder's batch normalisations into its convolutions. The module must be in evaluation mode."""
        for block in self.modules():
            if isinstance(block, ResidualBlock):
                block.fold_batch_norm()


class Aasist(AasistBackend):
    """Maps waveforms, shape (batch_size, sample_count, 1), to embeddings, shape (batch_size, 160)."""

    def __init__(self, size: AasistSize) -> None:
        super().__init__(size, BAND_COUNT, pools_time=True)
        self.filters = nn.Buffer(create_sinc_filters(), persistent=False)

    @override
    def forward(self, waveforms: Tensor) -> Tensor:
        with torch.autocast(waveforms.device.type, enabled=False):  # Reduced precision would quantise the audio.
            band_peaks = compute_band_peaks(waveforms[..., 0], self.filters)
        maps = self.encode_maps(band_peaks).abs()
        with torch.autocast(waveforms.device.type, enabled=False):  # Pooling ranks nodes, so it amplifies rounding.
            return self.embed_nodes(maps.amax(dim=2).mT.float(), maps.amax(dim=3).mT.float())
