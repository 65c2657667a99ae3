"""The network of Tak et al. (Odyssey 2022): XLS-R, residual blocks, attention pooling and AASIST's graph layers."""

from collections.abc import Mapping
from typing import override

from torch import Tensor, nn
from torch.nn import functional

from spoofkit.neural.modules.aasist import AasistBackend, AasistSize
from spoofkit.neural.modules.ssl import SelfSupervisedModel

_SIZE = AasistSize(channel_count=64, spectral_fraction=0.5, temporal_fraction=0.5, branch_fraction=0.5)
_PROJECTION_DIMENSION = 128
_ATTENTION_DIMENSION = 128
_POOL_SIZE = 3
_TIME_AXIS = 2
_BAND_AXIS = 3


class XlsrAasist(AasistBackend):
    """Maps waveforms, shape (batch_size, sample_count, 1), to embeddings, shape (batch_size, 160).

    `config` is that of `SelfSupervisedModel`.
    """

    def __init__(self, config: Mapping[str, object]) -> None:
        super().__init__(_SIZE, _PROJECTION_DIMENSION // _POOL_SIZE, pools_time=False)
        self.ssl_model = SelfSupervisedModel(config)
        self.LL = nn.Linear(self.ssl_model.model.config.hidden_size, _PROJECTION_DIMENSION)
        self.first_bn1 = nn.BatchNorm2d(_SIZE.channel_count)
        self.attention = nn.Sequential(
            nn.Conv2d(_SIZE.channel_count, _ATTENTION_DIMENSION, 1),
            nn.SELU(),
            nn.BatchNorm2d(_ATTENTION_DIMENSION),
            nn.Conv2d(_ATTENTION_DIMENSION, _SIZE.channel_count, 1),
        )

    @override
    def forward(self, waveforms: Tensor) -> Tensor:
        frames = self.LL(self.ssl_model.compute_output(waveforms[..., 0]))
        maps = functional.selu(self.first_bn1(self.encode_maps(functional.max_pool2d(frames[:, None], _POOL_SIZE))))
        logits = self.attention(maps)
        spectral, temporal = ((maps * logits.softmax(axis)).sum(axis).mT for axis in (_TIME_AXIS, _BAND_AXIS))
        return self.embed_nodes(spectral, temporal)
