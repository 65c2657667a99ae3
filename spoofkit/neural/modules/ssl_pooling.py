"""A self-supervised encoder with a pooling head."""

from collections.abc import Mapping, Sequence
from typing import override

import torch
from torch import Tensor, nn

from spoofkit.arrays import FeatureMatrix
from spoofkit.neural.classifier_spec import MAX_SEGMENT_SECONDS
from spoofkit.neural.modules.ssl import SelfSupervisedModel
from spoofkit.neural.network_spec import Weights

_MAX_SEGMENT_SAMPLES = MAX_SEGMENT_SECONDS * 16000
_CLASS_COUNT = 2


class PooledEncoder(SelfSupervisedModel):
    """Maps waveforms, shape (batch_size, sample_count, 1), to the mean over time of the encoder's output."""

    def __init__(self, config: Mapping[str, object]) -> None:
        super().__init__(config)
        self.out_layer = nn.Linear(self.model.config.hidden_size, _CLASS_COUNT)

    @override
    def forward(self, waveforms: Tensor) -> Tensor:
        return self.compute_output(waveforms[..., 0]).mean(dim=1)

    def compute_mean_outputs(self, utterances: Sequence[FeatureMatrix], batch_size: int) -> FeatureMatrix:
        """Return what `forward` gives for `utterances` of any lengths, with `batch_size` segments per pass."""
        means = self.compute_moments(utterances, batch_size, self.select_output, _MAX_SEGMENT_SAMPLES)[0]
        return means.float().numpy()


def add_head_weights(encoder: nn.Module) -> Weights:
    """Return the weights of a `PooledEncoder`: those of `encoder`, a `SelfSupervisedModel`, and a head of zeros.

    A random head would pass random gradients to the pretrained layers in the first steps.
    """
    weights = encoder.state_dict()
    hidden_size = len(weights["model.feature_projection.projection.weight"])
    head = {"out_layer.weight": torch.zeros(_CLASS_COUNT, hidden_size), "out_layer.bias": torch.zeros(_CLASS_COUNT)}
    return weights | head
