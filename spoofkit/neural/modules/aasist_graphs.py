"""The graph layers of AASIST (Jung et al., 2022, section 3). Nodes have shape (batch_size, node_count, dimension)."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

_ATTENTION_DROPOUT = 0.2
_POOLING_DROPOUT = 0.3
_HOMOGENEOUS_TEMPERATURE = 2
_HETEROGENEOUS_TEMPERATURE = 100
_EDGE_TYPE_COUNT = 3  # An edge joins zero, one or two spectral nodes.


def _create_attention_vector(dimension: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(dimension, 1)))


class _AttentionLayer(nn.Module):
    """The parts that the two attention layers share. Their graphs are fully connected."""

    def __init__(self, input_dimension: int, output_dimension: int, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.att_proj = nn.Linear(input_dimension, output_dimension)
        self.proj_with_att = nn.Linear(input_dimension, output_dimension)
        self.proj_without_att = nn.Linear(input_dimension, output_dimension)
        self.bn = nn.BatchNorm1d(output_dimension)

    def _compute_edge_features(self, nodes: Tensor) -> Tensor:
        """Return shape (batch_size, node_count, node_count, output_dimension)."""
        return torch.tanh(self.att_proj(nodes[:, :, None] * nodes[:, None]))

    def _update_nodes(self, nodes: Tensor, edge_logits: Tensor) -> Tensor:
        """`edge_logits` has shape (batch_size, node_count, node_count)."""
        aggregated = torch.softmax(edge_logits / self.temperature, dim=2) @ nodes
        projected = self.proj_with_att(aggregated) + self.proj_without_att(nodes)
        return functional.selu(self.bn(projected.flatten(0, 1)).view_as(projected))


class GraphAttention(_AttentionLayer):
    """Attention among nodes of one type, from `input_dimension` to `output_dimension`."""

    def __init__(self, input_dimension: int, output_dimension: int) -> None:
        super().__init__(input_dimension, output_dimension, _HOMOGENEOUS_TEMPERATURE)
        self.att_weight = _create_attention_vector(output_dimension)

    @override
    def forward(self, nodes: Tensor) -> Tensor:
        nodes = functional.dropout(nodes, _ATTENTION_DROPOUT, self.training)
        return self._update_nodes(nodes, self._compute_edge_features(nodes) @ self.att_weight[:, 0])


class HeterogeneousAttention(_AttentionLayer):
    """The HS-GAL layer: attention among temporal and spectral nodes, and a stack node that attends to all of them."""

    def __init__(self, input_dimension: int, output_dimension: int) -> None:
        super().__init__(input_dimension, output_dimension, _HETEROGENEOUS_TEMPERATURE)
        self.proj_type1 = nn.Linear(input_dimension, input_dimension)
        self.proj_type2 = nn.Linear(input_dimension, input_dimension)
        self.att_projM = nn.Linear(input_dimension, output_dimension)
        self.proj_with_attM = nn.Linear(input_dimension, output_dimension)
        self.proj_without_attM = nn.Linear(input_dimension, output_dimension)
        self.att_weight11 = _create_attention_vector(output_dimension)
        self.att_weight12 = _create_attention_vector(output_dimension)
        self.att_weight22 = _create_attention_vector(output_dimension)
        self.att_weightM = _create_attention_vector(output_dimension)

    @override
    def forward(self, temporal: Tensor, spectral: Tensor, stack: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        temporal_count = temporal.shape[1]
        nodes = torch.cat((self.proj_type1(temporal), self.proj_type2(spectral)), dim=1)
        nodes = functional.dropout(nodes, _ATTENTION_DROPOUT, self.training)

        stack_logits = torch.tanh(self.att_projM(nodes * stack)) @ self.att_weightM
        stack_weights = torch.softmax(stack_logits / self.temperature, dim=1)
        stack = self.proj_with_attM(stack_weights.mT @ nodes) + self.proj_without_attM(stack)

        node_types = torch.where(torch.arange(nodes.shape[1], device=nodes.device) < temporal_count, 0, 1)
        edge_type_masks = functional.one_hot(node_types[:, None] + node_types, _EDGE_TYPE_COUNT)
        attention_vectors = torch.cat((self.att_weight11, self.att_weight12, self.att_weight22), dim=1)
        logits_by_edge_type = self._compute_edge_features(nodes) @ attention_vectors
        nodes = self._update_nodes(nodes, (logits_by_edge_type * edge_type_masks).sum(dim=3))
        return nodes[:, :temporal_count], nodes[:, temporal_count:], stack


class GraphPool(nn.Module):
    """Keeps the fraction `pooling_ratio` of the nodes with the highest learnt scores, each scaled by its score."""

    def __init__(self, dimension: int, pooling_ratio: float) -> None:
        super().__init__()
        self.pooling_ratio = pooling_ratio
        self.proj = nn.Linear(dimension, 1)

    @override
    def forward(self, nodes: Tensor) -> Tensor:
        scores = torch.sigmoid(self.proj(functional.dropout(nodes, _POOLING_DROPOUT, self.training)))
        top_indices = scores.topk(max(1, int(nodes.shape[1] * self.pooling_ratio)), dim=1).indices
        return torch.take_along_dim(nodes * scores, top_indices, dim=1)
