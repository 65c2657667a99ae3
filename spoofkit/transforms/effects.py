"""What lines and audio editors do to speech: echo, compression, clipping, loudness normalisation and denoising."""

import math
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from spoofkit.dsp.effects import add_echo, compress_dynamics, measure_level, scale_blocks
from spoofkit.dsp.loudness import ABSOLUTE_GATE_LUFS, measure_loudness
from spoofkit.dsp.spectral_subtraction import estimate_noise_spectrum, subtract_spectrum
from spoofkit.errors import DataError
from spoofkit.transforms.base import Transform
from spoofkit.transforms.stream import Audio

_ENVELOPE_SECONDS = 0.02


def scale_audio(audio: Audio, gain: float) -> Audio:
    """Return `audio` multiplied by `gain`."""
    result = audio.replace_blocks(lambda: scale_blocks(audio.blocks, gain))
    return replace(result, min_component_power=gain**2 * audio.min_component_power)


def match_energy(audio: Audio, target_energy: float) -> Audio:
    """Return `audio` scaled so that its sum of squares is `target_energy`. Digital silence is not scaled."""
    energy = measure_level(audio.blocks).energy
    return scale_audio(audio, math.sqrt(target_energy / energy)) if energy and target_energy else audio


@dataclass(frozen=True, kw_only=True)
class Echo(Transform):
    """One reflection, `ms` milliseconds late, whose amplitude is `gain` times that of the audio."""

    name = "echo"

    ms: float = 120
    gain: float = 0.3

    def __post_init__(self) -> None:
        self.check_range("ms", 1, 5000)
        self.check_range("gain", -1, 1)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        delay = max(1, round(self.ms * audio.rate / 1000))
        return audio.replace_blocks(lambda: add_echo(audio.blocks, delay, self.gain))


@dataclass(frozen=True, kw_only=True)
class Compressor(Transform):
    """Dynamic range compression of a 20 ms envelope, with the make-up gain that restores the mean power.

    Attributes
    ----------
    ratio : float
        Above the threshold, the dB of input that raise the output by 1 dB.
    threshold : float
        In dB relative to the utterance's mean power, so that the effect does not depend on the recording level.
    """

    name = "compress"

    ratio: float = 4
    threshold: float = -10

    def __post_init__(self) -> None:
        self.check_range("ratio", 1, 100)
        self.check_range("threshold", -60, 20)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        audio = audio.cache_blocks()
        level = measure_level(audio.blocks)
        if level.energy == 0:
            return audio
        threshold_power = level.energy / level.sample_count * 10 ** (self.threshold / 10)
        half_window = math.ceil(_ENVELOPE_SECONDS * audio.rate / 2)
        result = audio.replace_blocks(lambda: compress_dynamics(audio.blocks, half_window, threshold_power, self.ratio))
        return match_energy(result, level.energy)


@dataclass(frozen=True, kw_only=True)
class Clipper(Transform):
    """Hard clipping at `db` decibels below the utterance's peak."""

    name = "clip"

    db: float = 12

    def __post_init__(self) -> None:
        self.check_range("db", 0, 60)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        audio = audio.cache_blocks()
        limit = measure_level(audio.blocks).peak * 10 ** (-self.db / 20)
        return audio.replace_blocks(lambda: (np.clip(block, -limit, limit) for block in audio.blocks))


@dataclass(frozen=True, kw_only=True)
class LoudnessNormaliser(Transform):
    """One gain, which brings the integrated loudness of ITU-R BS.1770 to `lufs`."""

    name = "loudness"

    lufs: float = -23

    def __post_init__(self) -> None:
        self.check_range("lufs", -60, 0)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        audio = audio.cache_blocks()
        loudness = measure_loudness(audio.blocks, audio.rate)
        if loudness == -math.inf:
            raise DataError(f"is below {ABSOLUTE_GATE_LUFS} LUFS throughout, so it has no loudness to normalise")
        return scale_audio(audio, 10 ** ((self.lufs - loudness) / 20))


@dataclass(frozen=True, kw_only=True)
class SpectralDenoiser(Transform):
    """Spectral subtraction of the utterance's stationary noise, which attenuates a bin by at most `db` decibels."""

    name = "denoise"

    db: float = 20

    def __post_init__(self) -> None:
        self.check_range("db", 0, 100)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        audio = audio.cache_blocks()
        noise_spectrum = estimate_noise_spectrum(audio.blocks, audio.rate)
        return audio.replace_blocks(lambda: subtract_spectrum(audio.blocks, audio.rate, noise_spectrum, self.db))
