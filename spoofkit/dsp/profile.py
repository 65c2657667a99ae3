"""Properties of a recording that should be unrelated to its class, and so reveal shortcuts in a corpus."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.bandwidth import measure_bandwidth
from spoofkit.dsp.energy import compute_log_energies, find_active_range

_ENERGY_FRAME_SECONDS = 0.01
_POWER_FLOOR = 1e-20


class RecordingProfile(NamedTuple):
    """The cues of one recording. As an array row, the fields are in this order.

    Attributes
    ----------
    leading_silence, trailing_silence, duration : float
        In seconds.
    level : float
        The mean power in dB relative to full scale.
    bandwidth : float
        In Hz; see `compute_bandwidth`.
    """

    leading_silence: float
    trailing_silence: float
    duration: float
    level: float
    bandwidth: float


class _EnergyMeter:
    """Accumulates the total energy, and the log energy of consecutive frames of `frame_length` samples."""

    def __init__(self, frame_length: int) -> None:
        self.frame_length = frame_length
        self.sample_count = 0
        self.total_energy = 0.0
        self._log_energies: list[FloatArray] = []
        self._remainder: Samples = np.zeros(0, np.float32)

    def observe_blocks(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Yield `blocks` unchanged while measuring them."""
        for block in blocks:
            self.sample_count += len(block)
            self.total_energy += float(block @ block)
            samples = np.concatenate((self._remainder, block)) if len(self._remainder) else block
            framed_length = len(samples) - len(samples) % self.frame_length
            self._log_energies.append(compute_log_energies(samples[:framed_length].reshape(-1, self.frame_length)))
            self._remainder = samples[framed_length:]
            yield block

    def compute_log_energies(self) -> FloatArray:
        """Return the log energies, shape (frame_count,). The last frame is padded with zeros."""
        last_frame = np.zeros((1, self.frame_length), np.float32)
        last_frame[0, : len(self._remainder)] = self._remainder
        return np.concatenate([*self._log_energies, compute_log_energies(last_frame)])


def measure_profile(
    blocks: Iterable[Samples], rate: int, top_db: float = 40.0, with_bandwidth: bool = True
) -> RecordingProfile:
    """Measure a recording in one pass.

    Parameters
    ----------
    blocks : iterable of ndarray
        Consecutive mono samples.
    rate : int
        The sample rate in Hz.
    top_db : float
        A 10 ms frame is silent if its energy is more than this many dB below that of the loudest frame.
    with_bandwidth : bool
        If False, no spectrum is computed and the bandwidth is 0.
    """
    meter = _EnergyMeter(max(1, int(rate * _ENERGY_FRAME_SECONDS)))
    observed_blocks = meter.observe_blocks(blocks)
    bandwidth = measure_bandwidth(observed_blocks, rate) if with_bandwidth else 0.0
    for _ in observed_blocks:  # Without the bandwidth, nothing has consumed the blocks yet.
        pass
    start_frame, stop_frame = find_active_range(meter.compute_log_energies(), top_db)
    mean_power = meter.total_energy / max(meter.sample_count, 1)
    return RecordingProfile(
        leading_silence=start_frame * meter.frame_length / rate,
        trailing_silence=max(0, meter.sample_count - stop_frame * meter.frame_length) / rate,
        duration=meter.sample_count / rate,
        level=float(10 * np.log10(max(mean_power, _POWER_FLOOR))),
        bandwidth=bandwidth,
    )
