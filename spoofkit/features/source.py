"""Front-ends that may take the voice source in place of the speech."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.dsp.residual import SIGNAL_TYPES, compute_source_signal
from spoofkit.features.base import Frontend
from spoofkit.features.options import option
from spoofkit.features.spectral import check_lpc_order

_LPC_FRAMES_PER_SECOND = 50  # The analysis frame lasts 20 ms.


@dataclass(frozen=True, kw_only=True)
class SourceSignalFrontend(Frontend):
    """A front-end whose input is the speech, or the excitation source signal that `signal` names."""

    signal: str = option(
        "speech", "Input: speech, or its LP residual, Hilbert envelope or phase.", choices=SIGNAL_TYPES
    )
    lpc_order: int = option(18, "Order of the linear prediction.", low=1, high=64)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        check_lpc_order(self.lpc_order, self.sample_frequency // _LPC_FRAMES_PER_SECOND)

    @override
    def transform_signal(self, blocks: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
        return compute_source_signal(blocks, self.signal, self.sample_frequency, self.lpc_order)
