"""Fixed frequency responses: a telephone's band limit, and approximations of physical disguises."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.fir import Fir

type FrequencyResponse = Mapping[int, int]
"""Gains in dB by ascending frequency in Hz. The gain is linear in dB between them, and constant above the last."""

TELEPHONE_LOW_PASS: FrequencyResponse = {0: 0, 3750: 0, 3900: -120}
# These change only the spectral envelope. A real disguise also changes articulation.
DISGUISE_RESPONSES: Mapping[str, FrequencyResponse] = {
    "covered-mouth": {0: 2, 500: 1, 1000: -3, 2000: -10, 4000: -18, 8000: -26},
    "pinched-nostrils": {0: -4, 250: 3, 450: -1, 750: -9, 1100: 0, 2000: 5, 2700: -6, 3500: 0, 8000: -3},
    "bite-block": {0: -2, 350: -4, 700: 4, 1300: 2, 2200: -5, 3200: -2, 5000: -7, 8000: -9},
}
_HALF_LENGTH_SECONDS = 0.032
_GRID_SIZE_PER_HALF_LENGTH = 8
_KAISER_BETA = 10


def apply_frequency_response(blocks: Iterable[Samples], rate: int, response: FrequencyResponse) -> Iterator[Samples]:
    """Yield `blocks`, at `rate` Hz, through a zero-phase filter with the gains `response`. The length is unchanged."""
    fir = _design_filter(rate, tuple(response), tuple(response.values()))
    return (filtered_block for _, filtered_block in fir(blocks))


@lru_cache(maxsize=8)
def _design_filter(rate: int, frequencies: tuple[int, ...], gains_db: tuple[int, ...]) -> Fir:
    """Use the window method, as `scipy.signal.firwin2` does, whose import takes longer than filtering a clip."""
    half_length = round(rate * _HALF_LENGTH_SECONDS)
    tap_count = 2 * half_length + 1
    grid_frequencies = np.fft.rfftfreq(_GRID_SIZE_PER_HALF_LENGTH * half_length, 1 / rate)
    magnitudes = 10 ** (np.interp(grid_frequencies, frequencies, gains_db) / 20)
    impulse_response = np.roll(np.fft.irfft(magnitudes), half_length)[:tap_count]
    return Fir(impulse_response * np.kaiser(tap_count, _KAISER_BETA))
