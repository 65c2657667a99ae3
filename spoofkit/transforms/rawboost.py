"""RawBoost (Tak et al., ICASSP 2022): random distortions that imitate transmission and recording, for training.

The parameters are the published defaults.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.transforms.base import ArrayTransform

_NOTCH_COUNT = 5
_CENTRE_RANGE_HZ = (20, 8000)
_BANDWIDTH_RANGE_HZ = (100, 1000)
_TAP_COUNT_RANGE = (10, 100)
_EDGE_MARGIN_HZ = 1e-3
_RESPONSE_FFT_SIZE = 1024
_HIGHEST_POWER = 5
_LINEAR_GAIN_RANGE_DB = (0, 0)
_NONLINEAR_GAIN_RANGE_DB = (-5, -20)
_IMPULSE_FRACTION_RANGE = (0, 0.1)
_IMPULSE_GAIN = 2
_SNR_RANGE_DB = (10, 40)

type _Distortion = Callable[[FloatArray, int, np.random.Generator], FloatArray]


def _draw_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    """Unlike `rng.uniform`, this takes descending `bounds`."""
    return bounds[0] + (bounds[1] - bounds[0]) * rng.random()


def _limit_peak(samples: FloatArray) -> FloatArray:
    return samples / max(1.0, float(np.abs(samples).max()))


def _apply_random_notches(
    samples: FloatArray, rate: int, gain_range_db: tuple[float, float], rng: np.random.Generator
) -> FloatArray:
    """Filter `samples` by a cascade of random band-stop filters, whose peak gain is drawn from `gain_range_db`."""
    from scipy.signal import firwin, oaconvolve

    nyquist = rate / 2
    taps = np.ones(1)
    for _ in range(_NOTCH_COUNT):
        centre = _draw_uniform((_CENTRE_RANGE_HZ[0], min(_CENTRE_RANGE_HZ[1], nyquist)), rng)
        bandwidth = _draw_uniform(_BANDWIDTH_RANGE_HZ, rng)
        tap_count = int(_draw_uniform(_TAP_COUNT_RANGE, rng)) | 1
        edges = np.clip([centre - bandwidth / 2, centre + bandwidth / 2], _EDGE_MARGIN_HZ, nyquist - _EDGE_MARGIN_HZ)
        taps = np.convolve(taps, firwin(tap_count, edges, fs=rate))
    peak_gain = np.abs(np.fft.rfft(taps, _RESPONSE_FFT_SIZE)[:-1]).max()
    taps *= 10 ** (_draw_uniform(gain_range_db, rng) / 20) / peak_gain
    delay = (len(taps) + 1) // 2  # As published, this is one sample more than the group delay.
    return np.asarray(oaconvolve(samples, taps)[delay : delay + len(samples)])


def _add_convolutive_noise(samples: FloatArray, rate: int, rng: np.random.Generator) -> FloatArray:
    """Return the sum of the first five powers of `samples`, each through its own filter."""
    output = _apply_random_notches(samples, rate, _LINEAR_GAIN_RANGE_DB, rng)
    power = samples
    for _ in range(_HIGHEST_POWER - 1):
        power = power * samples
        output += _apply_random_notches(power, rate, _NONLINEAR_GAIN_RANGE_DB, rng)
    return _limit_peak(output - output.mean())


def _add_impulsive_noise(samples: FloatArray, rate: int, rng: np.random.Generator) -> FloatArray:
    """Return `samples` with a random gain on up to a tenth of them."""
    impulse_count = int(len(samples) * _draw_uniform(_IMPULSE_FRACTION_RANGE, rng))
    indices = rng.permutation(len(samples))[:impulse_count]
    output = samples.copy()
    output[indices] *= 1 + _IMPULSE_GAIN * np.prod(2 * rng.random((2, impulse_count)) - 1, axis=0)
    return _limit_peak(output)


def _add_coloured_noise(samples: FloatArray, rate: int, rng: np.random.Generator) -> FloatArray:
    """Return `samples` with filtered Gaussian noise at a random SNR."""
    noise = _apply_random_notches(rng.standard_normal(len(samples)), rate, _LINEAR_GAIN_RANGE_DB, rng)
    noise_gain = np.linalg.norm(samples) / np.linalg.norm(noise) / 10 ** (_draw_uniform(_SNR_RANGE_DB, rng) / 20)
    return np.asarray(samples + noise_gain * noise)


def _add_parallel_noise(samples: FloatArray, rate: int, rng: np.random.Generator) -> FloatArray:
    return _limit_peak(_add_convolutive_noise(samples, rate, rng) + _add_impulsive_noise(samples, rate, rng))


_DISTORTIONS_BY_ALGORITHM: dict[int, tuple[_Distortion, ...]] = {
    1: (_add_convolutive_noise,),
    2: (_add_impulsive_noise,),
    3: (_add_coloured_noise,),
    4: (_add_convolutive_noise, _add_impulsive_noise, _add_coloured_noise),
    5: (_add_convolutive_noise, _add_impulsive_noise),
    6: (_add_convolutive_noise, _add_coloured_noise),
    7: (_add_impulsive_noise, _add_coloured_noise),
    8: (_add_parallel_noise,),
}


@dataclass(frozen=True, kw_only=True)
class RawBoost(ArrayTransform):
    """Convolutive (1), impulsive (2) or coloured (3) noise, or a combination of them.

    Attributes
    ----------
    algorithm : int
        The authors' number: 1 to 3 alone; in series 4 (1, 2, 3), 5 (1, 2), 6 (1, 3) or 7 (2, 3); 8 is 1 and 2 in
        parallel. They use 5 for ASVspoof 2021 LA, and 3 for DF.
    """

    name = "rawboost"
    algorithm: int = 5

    def __post_init__(self) -> None:
        self.check_range("algorithm", 1, len(_DISTORTIONS_BY_ALGORITHM))

    @override
    def transform_samples(self, samples: Samples, rate: int, rng: np.random.Generator) -> FloatArray:
        output: FloatArray = samples.astype(np.float64)
        for distortion in _DISTORTIONS_BY_ALGORITHM[self.algorithm] if len(samples) else ():
            output = distortion(output, rate, rng)
        return output
