"""The integrated loudness of ITU-R BS.1770, for one channel."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spoofkit.arrays import Samples
from spoofkit.dsp.framing import Framing
from spoofkit.dsp.resampling import resample_blocks

ABSOLUTE_GATE_LUFS = -70
_RELATIVE_GATE = 0.1  # 10 dB below the mean power
_OFFSET_DB = -0.691
_FILTER_RATE = 48000
# The standard's K-weighting at `_FILTER_RATE`, as second-order sections: a high shelf and a high-pass filter.
_K_WEIGHTING = (
    (1.53512485958697, -2.69169618940638, 1.19839281085285, 1.0, -1.69065929318241, 0.73248077421585),
    (1.0, -2.0, 1.0, 1.0, -1.99004745483398, 0.99007225036621),
)
_HOP_SIZE = _FILTER_RATE // 10
_HOPS_PER_WINDOW = 4
_HOPS_PER_SPAN = 64


def measure_loudness(blocks: Iterable[Samples], rate: int) -> float:
    """Return the gated loudness in LUFS of `blocks` at `rate` Hz, or minus infinity if no window passes the gates.

    Windows last 400 ms and start every 100 ms. Shorter audio counts as one window.
    """
    hop_powers = np.fromiter(_iterate_hop_powers(blocks, rate), np.float64)
    if not len(hop_powers):
        return -math.inf
    powers = sliding_window_view(hop_powers, min(_HOPS_PER_WINDOW, len(hop_powers))).mean(axis=1)
    powers = powers[powers > 10 ** ((ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not len(powers):
        return -math.inf
    return _OFFSET_DB + 10 * math.log10(powers[powers > _RELATIVE_GATE * powers.mean()].mean())


def _iterate_hop_powers(blocks: Iterable[Samples], rate: int) -> Iterator[float]:
    """Yield the K-weighted mean square of each whole hop, or that of the signal if it is shorter than a hop."""
    from scipy.signal import sosfilt

    resampled_blocks = blocks if rate == _FILTER_RATE else resample_blocks(blocks, rate, _FILTER_RATE)
    state = np.zeros((len(_K_WEIGHTING), 2))
    for index, span in enumerate(Framing(1, 1).iterate_spans(resampled_blocks, _HOPS_PER_SPAN * _HOP_SIZE)):
        weighted_samples, state = sosfilt(_K_WEIGHTING, span, zi=state)
        hop_size = min(_HOP_SIZE, len(span)) if index == 0 else _HOP_SIZE
        hops = weighted_samples[: len(span) - len(span) % hop_size].reshape(-1, hop_size)
        yield from np.vecdot(hops, hops) / hop_size
