"""Synthetic sounds that are not speech: music, sirens and noise. A detector is trained to give them no verdict."""

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.dsp.effects import apply_equaliser

_SCALE_SEMITONES = (0, 2, 4, 5, 7, 9, 11)
_MAX_HARMONICS = 16


def synthesise_noise(sample_count: int, rng: np.random.Generator) -> Samples:
    """Return Gaussian noise with a random spectral slope and ripple, with unit variance."""
    slope_db = rng.uniform(-40, 5) * np.linspace(0, 1, 24) ** rng.uniform(0.2, 1)
    noise = apply_equaliser(rng.standard_normal(sample_count, np.float32), slope_db + rng.normal(0, 3, len(slope_db)))
    return np.asarray(noise / noise.std())


def synthesise_siren(sample_count: int, rate: int, rng: np.random.Generator) -> Samples:
    """Return a harmonic tone whose pitch follows a sine, a square or a sawtooth, and which may be pulsed."""
    times = np.arange(sample_count) / rate
    cycles = times * np.exp(rng.uniform(np.log(0.15), np.log(6))) + rng.random()
    shapes = (np.sin(2 * np.pi * cycles), np.sign(np.sin(2 * np.pi * cycles)), 2 * (cycles % 1) - 1)
    frequencies = np.exp(rng.uniform(np.log(100), np.log(1500))) * (1 + rng.uniform(0, 0.5) * shapes[rng.integers(3)])
    pulsing = 1 - rng.choice([0, rng.random(), 1]) * (1 + np.sin(2 * np.pi * rng.uniform(0.5, 6) * times)) / 2
    return np.asarray(pulsing * _synthesise_tone(frequencies, _sample_timbre(rng), rate), np.float32)


def synthesise_music(sample_count: int, rate: int, rng: np.random.Generator) -> Samples:
    """Return one to four instruments that play random notes of one scale on one beat, and perhaps drums."""
    music = np.zeros(sample_count)
    beat_size = int(rate * rng.uniform(0.12, 0.4))
    root_hertz = rng.uniform(55, 110)
    for _ in range(rng.integers(1, 5)):
        timbre = _sample_timbre(rng)
        note_size = beat_size * int(rng.choice([1, 1, 2, 4, 8]))
        times = np.arange(note_size + beat_size) / rate
        envelope = np.minimum(times / rng.uniform(0.003, 0.15), 1) * np.exp(-times * rng.uniform(0, 9))
        envelope *= rng.uniform(0.3, 1) * np.minimum((times[-1] - times) * rate / beat_size, 1)
        vibrato = 1 + rng.choice([0, 0.004, 0.02]) * np.sin(2 * np.pi * rng.uniform(4, 7) * times)
        octave = rng.integers(4)
        for start in range(0, sample_count, note_size):
            hertz = root_hertz * 2 ** (octave + rng.choice(_SCALE_SEMITONES) / 12)
            note = envelope * _synthesise_tone(hertz * vibrato, timbre, rate)
            music[start : start + len(note)] += note[: sample_count - start]
    if rng.random() < 0.5:
        decay = np.exp(-(np.arange(sample_count) % (2 * beat_size)) / rate * rng.uniform(10, 60))
        music += rng.uniform(0.2, 2) * decay * synthesise_noise(sample_count, rng)
    return music.astype(np.float32)


def _sample_timbre(rng: np.random.Generator) -> FloatArray:
    """Return the amplitude of each harmonic."""
    harmonics = np.arange(1, rng.integers(1, _MAX_HARMONICS) + 1)
    return np.asarray(harmonics ** -rng.uniform(0.3, 2.5) * rng.uniform(0.2, 1, len(harmonics)))


def _synthesise_tone(frequencies: FloatArray, amplitudes: FloatArray, rate: int) -> FloatArray:
    """`frequencies` gives the fundamental in Hz for each sample. Harmonics above Nyquist are omitted."""
    phases = (2 * np.pi * (np.cumsum(frequencies) / rate % 1)).astype(np.float32)
    harmonics = np.arange(1, len(amplitudes) + 1, dtype=np.float32)
    audible_amplitudes = np.where(harmonics * frequencies.max() < rate / 2, amplitudes, 0).astype(np.float32)
    return np.asarray(np.sin(np.outer(phases, harmonics)) @ audible_amplitudes)
