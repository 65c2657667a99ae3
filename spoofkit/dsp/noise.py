"""Array routines for additive noise: energy in a band, excerpts of a recording, and babble."""

from collections.abc import Iterable

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.resampling import StreamResampler

_MIN_EXCERPT_POWER_RATIO = 0.1  # an excerpt below this fraction of its recording's mean power counts as silent
_MAX_OFFSET_DRAWS = 32
_ENERGY_CHUNK_SAMPLES = 1 << 15  # their float64 copy stays in the CPU cache


def compute_energy(samples: FloatArray) -> float:
    """Return the sum of the squares of `samples`, shape (sample_count,), in double precision."""
    energy = 0.0
    for start in range(0, len(samples), _ENERGY_CHUNK_SAMPLES):
        chunk = samples[start : start + _ENERGY_CHUNK_SAMPLES].astype(np.float64, copy=False)
        energy += float(chunk @ chunk)
    return energy


class BandEnergyMeter:
    """Measures the energy of a stream after downsampling, with the resampler that front-ends use.

    Parameters
    ----------
    rate : int
        Sample rate of the stream in Hz.
    max_rate : int
        A stream with a higher rate is downsampled to this one. Any other is measured as it is.
    """

    def __init__(self, rate: int, max_rate: int) -> None:
        self._resampler = StreamResampler(rate, max_rate) if rate > max_rate else None
        self._energy = 0.0

    def add_block(self, block: FloatArray) -> None:
        """Add the next samples, shape (sample_count,)."""
        if self._resampler is None:
            self._energy += compute_energy(block)
        else:
            self._energy += sum(map(compute_energy, self._resampler.resample_block(np.asarray(block, np.float32))))

    def compute_total(self) -> float:
        """End the stream, and return its energy."""
        if self._resampler is None:
            return self._energy
        return self._energy + compute_energy(self._resampler.flush_output())


def compute_white_noise_energy(sample_count: int, rate: int, max_rate: int) -> float:
    """Return the expected reading of `BandEnergyMeter(rate, max_rate)` for white noise of unit variance.

    The samples are independent, so it is `sample_count` times the energy of the resampler's impulse response.
    """
    impulse = np.zeros(rate, np.float32)
    impulse[rate // 2] = 1
    meter = BandEnergyMeter(rate, max_rate)
    meter.add_block(impulse)
    return sample_count * meter.compute_total()


def read_looped_samples(recording: Samples, start: int, count: int) -> Samples:
    """Return `count` samples from the offset `start` of `recording`, which repeats endlessly. It may be a view."""
    start %= len(recording)
    head = recording[start : start + count]
    return head if len(head) == count else np.concatenate((head, np.resize(recording, count - len(head))))


def sample_nonsilent_offset(recording: Samples, mean_power: float, count: int, rng: np.random.Generator) -> int:
    """Draw the offset of an excerpt that is not silent, by rejection sampling.

    Parameters
    ----------
    recording : ndarray, shape (sample_count,)
        The noise, which is looped.
    mean_power : float
        Its mean square.
    count : int
        Length of the excerpt in samples.
    rng : Generator
        The random stream.

    Returns
    -------
    int
        An offset for `read_looped_samples`. If every draw is silent, the excerpt contains the recording's peak.
    """
    count = min(count, len(recording))
    can_avoid_wrapping = 2 * count <= len(recording)
    max_offset = len(recording) - count if can_avoid_wrapping else len(recording) - 1
    min_energy = _MIN_EXCERPT_POWER_RATIO * mean_power * count
    for offset in map(int, rng.integers(max_offset + 1, size=_MAX_OFFSET_DRAWS)):
        if compute_energy(read_looped_samples(recording, offset, count)) >= min_energy:
            return offset
    return int(np.abs(recording).argmax()) - int(rng.integers(count))


def mix_babble(utterances: Iterable[Samples], talker_count: int, max_length: int, rng: np.random.Generator) -> Samples:
    """Return babble: `utterances` at unit power, concatenated, cut into `talker_count` tracks, and summed.

    Parameters
    ----------
    utterances : iterable of ndarray
        Speech, of which only as much is consumed as the tracks need. Silent utterances are skipped.
    talker_count : int
        Number of simultaneous tracks.
    max_length : int
        Length of the result in samples. It is shorter if there is less speech than that in all.
    rng : Generator
        With too little speech for distinct tracks, each track loops all of it from an offset drawn from this.
    """
    normalised_utterances = []
    total_length = 0
    required_length = talker_count * max_length
    for utterance in utterances:
        excerpt = utterance[:max_length]
        energy = compute_energy(excerpt)
        if energy > 0:
            normalised_utterances.append(excerpt * np.float32(np.sqrt(len(excerpt) / energy)))
            total_length += len(excerpt)
        if total_length >= required_length:
            break
    if not normalised_utterances:
        return np.zeros(0, np.float32)
    speech = np.concatenate(normalised_utterances)
    if total_length >= required_length:
        tracks = speech[:required_length].reshape(talker_count, max_length)
    else:
        offsets = ((np.arange(talker_count) + rng.random(talker_count) / 2) * total_length / talker_count).astype(int)
        tracks = np.array([read_looped_samples(speech, offset, min(max_length, total_length)) for offset in offsets])
    babble: Samples = tracks.sum(axis=0)
    return babble
