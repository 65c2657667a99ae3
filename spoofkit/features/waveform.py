"""The samples themselves, one per row: what AASIST and wav2vec 2.0 take."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from spoofkit.dsp.framing import Framing
from spoofkit.errors import DataError
from spoofkit.features.options import option
from spoofkit.features.source import SourceSignalFrontend


@dataclass(frozen=True, kw_only=True)
class Waveform(SourceSignalFrontend):
    """The signal as a matrix of shape (sample_count, 1)."""

    name = "waveform"
    frames_per_span = 1 << 20

    frame_length: float = option(0.0, "Frame length in ms.", low=0, high=0)
    frame_shift: float = option(0.0, "Frame shift in ms.", low=0, high=0)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vad or self.endpoints:
            raise DataError("a waveform has no frames to drop; use `spoofkit trim-silence` first")

    @cached_property
    @override
    def framing(self) -> Framing:
        return Framing(1, 1)

    @override
    def compute_static_features(self, span: np.ndarray) -> np.ndarray:
        return span[:, None].copy()
