"""Grouping the channels of a recording by the sound that they hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.io.audio_tracks import BLOCK_VALUES, Track

_MIN_COHERENCE = 0.6
_MIN_WINDOW_COHERENCE = 0.35
_MAX_INCOHERENT_ENERGY_FRACTION = 0.1
_COHERENCE_WINDOW_SECONDS = 2
_MIN_DOWNMIX_CORRELATION = 0.95  # Averaging less correlated channels would act as a comb filter.
_COHERENCE_FRAME_SECONDS = 0.128  # Long against the delay between two microphones.
_MIN_COHERENCE_FRAMES = 16  # The coherence of unrelated signals tends to 1 as the frame count falls.
_MIN_COHERENCE_FRAME_LENGTH = 16
_MIN_COHERENCE_HERTZ = 100  # Mains hum and rumble are common to channels with different talkers.
_POWER_FRAME_SECONDS = 0.05
_SILENCE_POWER = (1 / 32768) ** 2  # One step of 16-bit audio.
_SILENCE_POWER_RATIO = 1e-5  # -50 dB against the loudest channel.
_NOISE_FLOOR_POWER_RATIO = 1e-2  # -20 dB against the loudest channel.
_MAX_STATIONARY_PEAK_TO_MEAN = 3.0


class Sound(NamedTuple):
    """One distinct sound of a recording.

    Attributes
    ----------
    track_index : int
        The track that holds it.
    channel_indices : tuple of int
        The channels of that track whose mean is the sound.
    """

    track_index: int
    channel_indices: tuple[int, ...]


class _ChannelStatistics(NamedTuple):
    covariance: FloatArray  # Shape (channel_count, channel_count).
    peak_powers: FloatArray  # The variance of each channel's loudest frame, shape (channel_count,).


def list_sounds(tracks: Sequence[Track]) -> list[Sound]:
    """Return the distinct sounds of `tracks`, leaving out silent channels. If all is silent, that is one sound."""
    if len(tracks) == 1 and tracks[0].channel_count == 1:
        return [Sound(0, (0,))]
    sounds = [
        Sound(track_index, channel_indices)
        for track_index, track in enumerate(tracks)
        for channel_indices in _group_channels(track)
    ]
    return sounds or [Sound(0, tuple(range(tracks[0].channel_count)))]


def _group_channels(track: Track) -> list[tuple[int, ...]]:
    """Return, for each sound of `track`, the channels to average: its loudest channel and the near copies of that."""
    if not track.sample_count:
        return []
    statistics = _compute_statistics(track)
    powers = statistics.covariance.diagonal()
    active_channels = np.flatnonzero(~_detect_silent_channels(statistics))
    standard_deviations = np.sqrt(np.maximum(powers, 0))
    is_copy = statistics.covariance >= _MIN_DOWNMIX_CORRELATION * np.outer(standard_deviations, standard_deviations)
    is_same_sound = is_copy
    if not is_copy[np.ix_(active_channels, active_channels)].all():
        is_same_sound = is_copy | _detect_coherent_pairs(track)

    groups: list[tuple[int, ...]] = []
    remaining_channels = active_channels
    while len(remaining_channels):
        loudest_channel = remaining_channels[powers[remaining_channels].argmax()]
        groups.append(tuple(remaining_channels[is_copy[loudest_channel, remaining_channels]].tolist()))
        remaining_channels = remaining_channels[~is_same_sound[loudest_channel, remaining_channels]]
    return sorted(groups)


def _compute_statistics(track: Track) -> _ChannelStatistics:
    products = np.zeros((track.channel_count, track.channel_count))
    sums = np.zeros(track.channel_count)
    peak_powers = np.zeros(track.channel_count)
    frame_length = max(round(_POWER_FRAME_SECONDS * track.rate), 2)
    for block in track.read_blocks():
        channels = np.ascontiguousarray(block.T, np.float64)
        products += channels @ channels.T
        sums += channels.sum(axis=1)
        frame_starts = np.arange(0, max(len(block) - frame_length, 0) + 1, frame_length)
        frame_lengths = np.diff(frame_starts, append=len(block))
        frame_means = np.add.reduceat(channels, frame_starts, axis=1) / frame_lengths
        frame_powers = np.add.reduceat(np.square(channels, out=channels), frame_starts, axis=1) / frame_lengths
        peak_powers = np.maximum(peak_powers, (frame_powers - frame_means**2).max(axis=1))
    means = sums / track.sample_count
    return _ChannelStatistics(products / track.sample_count - np.outer(means, means), peak_powers)


def _detect_silent_channels(statistics: _ChannelStatistics) -> BoolArray:
    """A channel is silent if it is negligible, or if it is a stationary noise floor well below the loudest channel."""
    peak_powers = statistics.peak_powers
    max_power = float(peak_powers.max())
    is_negligible = peak_powers < max(_SILENCE_POWER, _SILENCE_POWER_RATIO * max_power)
    is_stationary = peak_powers < _MAX_STATIONARY_PEAK_TO_MEAN * statistics.covariance.diagonal()
    is_low_level = peak_powers < _NOISE_FLOOR_POWER_RATIO * max_power
    is_silent: BoolArray = is_negligible | (is_stationary & is_low_level)
    return is_silent


def _detect_coherent_pairs(track: Track) -> BoolArray:
    """Return which pairs of channels record the same sound, shape (channel_count, channel_count).

    A pair must be coherent over the whole track, which talkers who take turns are not, even with crosstalk. It must
    also be coherent in the windows that hold most of its energy, so that a talker in one part is not overlooked.
    """
    window_length = min(_COHERENCE_WINDOW_SECONDS * track.rate, BLOCK_VALUES // track.channel_count)
    frame_length = min(round(_COHERENCE_FRAME_SECONDS * track.rate), track.sample_count // _MIN_COHERENCE_FRAMES)
    frame_length = max(min(frame_length, window_length), _MIN_COHERENCE_FRAME_LENGTH)
    is_in_band = np.fft.rfftfreq(frame_length, 1 / track.rate) >= _MIN_COHERENCE_HERTZ
    taper = np.hanning(frame_length).astype(np.float32)
    total_cross_spectra = np.zeros((is_in_band.sum(), track.channel_count, track.channel_count), np.complex128)
    total_energies = np.zeros(track.channel_count)
    incoherent_energies = np.zeros((track.channel_count, track.channel_count))
    for start in range(0, track.sample_count - frame_length + 1, window_length):
        window = track.read_block(start, min(start + max(window_length, frame_length), track.sample_count))
        frames = np.lib.stride_tricks.sliding_window_view(window, frame_length, axis=0)[:: frame_length // 2]
        spectra = np.fft.rfft(frames * taper)[..., is_in_band].T  # Shape (bin_count, channel_count, frame_count).
        cross_spectra = spectra @ spectra.conj().mT
        energies = cross_spectra.sum(axis=0).diagonal().real
        total_cross_spectra += cross_spectra
        total_energies += energies
        incoherent_energies += np.where(_compute_coherence(cross_spectra) < _MIN_WINDOW_COHERENCE, energies, 0)
    is_mostly_coherent = incoherent_energies <= _MAX_INCOHERENT_ENERGY_FRACTION * total_energies
    return (_compute_coherence(total_cross_spectra) >= _MIN_COHERENCE) & is_mostly_coherent & is_mostly_coherent.T


def _compute_coherence(cross_spectra: NDArray[np.complexfloating]) -> FloatArray:
    """Return sum_f |S_ij(f)| / sqrt(sum_f S_ii(f) * sum_f S_jj(f)) for `cross_spectra` S with axes (f, i, j).

    That is the correlation after the phase of each frequency is aligned, so delay and polarity do not reduce it.
    """
    magnitudes = np.abs(cross_spectra).sum(axis=0, dtype=np.float64)
    norms = np.sqrt(np.outer(magnitudes.diagonal(), magnitudes.diagonal()))
    coherence: FloatArray = np.divide(magnitudes, norms, out=np.zeros_like(norms), where=norms > 0)
    return coherence
