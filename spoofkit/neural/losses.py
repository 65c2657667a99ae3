"""Training losses.

A loss is called as `loss(module, embeddings, class_indices, progress)`. `embeddings` is the output of `module`, shape
(batch_size, embedding_dimension); `class_indices` has shape (batch_size,); `progress` is the fraction of steps done.
"""

import math
from collections.abc import Sequence
from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError

SPOOF_CLASS = 0
BONAFIDE_CLASS = 1
_CLASS_COUNT = 2

_MARGIN_RADIANS = 0.2
_LOGIT_SCALE = 30.0
_MARGIN_GROWTH_RATE = 3  # The full margin stalls a small network, so it is reached after a third of the steps.
_MAX_COSINE = 0.9999  # The derivative of arccos is infinite at 1.


class AngularMarginLoss(nn.Module):
    """Additive angular margin softmax (Deng et al., CVPR 2019) over `class_count` classes.

    The logit of a class is `s cos(theta)`, or `s cos(theta + m)` for the true class, where `theta` is the angle between
    the embedding and the class centre. The values s = 30 and m = 0.2 are those of the ECAPA-TDNN paper.
    """

    def __init__(self, class_count: int, embedding_dimension: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(nn.init.xavier_uniform_(torch.empty(class_count, embedding_dimension)))

    @override
    def forward(self, module: nn.Module, embeddings: Tensor, class_indices: Tensor, progress: float) -> Tensor:
        cosines = functional.normalize(embeddings) @ functional.normalize(self.centres).T
        margin = _MARGIN_RADIANS * min(1, _MARGIN_GROWTH_RATE * progress)
        target_angles = cosines.gather(1, class_indices[:, None]).clamp(-_MAX_COSINE, _MAX_COSINE).acos()
        target_cosines = (target_angles + margin).clamp(max=math.pi).cos()
        logits = _LOGIT_SCALE * cosines.scatter(1, class_indices[:, None], target_cosines)
        return functional.cross_entropy(logits, class_indices)


class BalancedCrossEntropy(nn.Module):
    """Cross-entropy of a countermeasure's logits, with each class weighted by the inverse of `class_sizes`.

    The logits are those of the module's output layer or, if `takes_logits`, the embeddings themselves.
    """

    def __init__(self, class_sizes: Sequence[int], takes_logits: bool = False) -> None:
        super().__init__()
        self.takes_logits = takes_logits
        self.class_weights = nn.Buffer(1 / torch.tensor(class_sizes, dtype=torch.float32))

    @override
    def forward(self, module: nn.Module, embeddings: Tensor, class_indices: Tensor, progress: float) -> Tensor:
        logits = embeddings if self.takes_logits else get_output_layer(module)(embeddings)
        return functional.cross_entropy(logits, class_indices, self.class_weights)


def get_output_layer(module: nn.Module) -> nn.Linear:
    """Return the `out_layer` of a countermeasure's `module`, or raise `DataError` if it has none with two logits."""
    layer = getattr(module, "out_layer", None)
    if not isinstance(layer, nn.Linear) or layer.out_features != _CLASS_COUNT:
        raise DataError(
            f"{type(module).__name__} is the module of a countermeasure, "
            f"so it needs the attribute out_layer = nn.Linear(embedding_dimension, {_CLASS_COUNT})"
        )
    return layer


def read_output_layer(module: nn.Module) -> tuple[FloatArray, FloatArray]:
    """Return the weights, shape (2, embedding_dimension), and offsets, shape (2,), of `get_output_layer(module)`."""
    layer = get_output_layer(module)
    offsets = np.zeros(_CLASS_COUNT, np.float32) if layer.bias is None else layer.bias.numpy(force=True)
    return layer.weight.numpy(force=True), offsets


def read_bonafide_logit(module: nn.Module) -> tuple[FloatArray, FloatArray]:
    """Return the weights, shape (1, embedding_dimension), and offset, shape (1,), of the bona fide logit."""
    weights, offsets = read_output_layer(module)
    return weights[[BONAFIDE_CLASS]], offsets[[BONAFIDE_CLASS]]
