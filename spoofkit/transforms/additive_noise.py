"""Adding noise at an exact signal-to-noise ratio (SNR), measured in the band that the features cover."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Self, override

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.noise import BandEnergyMeter, compute_white_noise_energy
from spoofkit.errors import DataError
from spoofkit.runtime.job import Job
from spoofkit.threads import map_in_threads
from spoofkit.transforms.base import ChannelOptions, Options, Transform
from spoofkit.transforms.noise_sources import (
    WHITE,
    NoiseSignal,
    NoiseSource,
    format_recording_rows,
    open_noise_source,
    parse_recording_rows,
)
from spoofkit.transforms.stream import Audio, AudioSink

DEFAULT_SAMPLE_FREQUENCY = 16000
SAMPLE_FREQUENCY_RANGE = (1000, 384000)
SNR_RANGE = (-60, 100)
_SNR_TOLERANCE_DB = 0.05
# White noise with this many samples in the band has its expected energy to 0.003 dB, so it is generated only once.
_MIN_CONVERGED_SAMPLES = 1 << 22
# Quantisation error averages out poorly over fewer samples than this, so shorter audio needs a wider margin.
_MIN_AVERAGED_SAMPLES = 1000
_MIN_IN_BAND_FRACTION = 1e-5


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise(Transform):
    """The mix y = x + a n, with a = sqrt(E(x) / E(n) * 10^(-snr / 10)).

    E is the energy of the whole utterance after it is downsampled to `sample_frequency`, as a front-end does. Audio
    at that rate or below is measured as it is.

    Attributes
    ----------
    snr : float
        Signal-to-noise ratio in dB.
    source : NoiseSource
        The noise n.
    sample_frequency : int
        Sample rate in Hz of the features that will be computed from the mix.
    """

    name = "noise"
    draw_column = "noise"

    snr: float
    source: NoiseSource = field(default_factory=NoiseSource)
    sample_frequency: int = DEFAULT_SAMPLE_FREQUENCY

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        speech_meter = BandEnergyMeter(audio.rate, self.sample_frequency)
        block_sizes = []
        for block in audio.blocks:
            speech_meter.add_block(block)
            block_sizes.append(len(block))
        speech_energy = speech_meter.compute_total()
        if speech_energy == 0:
            raise DataError("is empty or digital silence, so no noise level gives an SNR")

        sample_count = sum(block_sizes)
        in_band_count = sample_count * min(1, self.sample_frequency / audio.rate)
        noise = self.source.draw_signal(self.seed, utterance_id, audio.rate, sample_count)
        if self.source.kind == WHITE and in_band_count > _MIN_CONVERGED_SAMPLES:
            unscaled_energy = compute_white_noise_energy(sample_count, audio.rate, self.sample_frequency)
        else:
            unscaled_energy = self._measure_noise(noise, block_sizes, audio.rate)
        noise_energy = speech_energy * 10 ** (-self.snr / 10)
        component_power = min(noise_energy, speech_energy) / max(in_band_count, _MIN_AVERAGED_SAMPLES)
        return _NoisyAudio(
            _Mix(audio.blocks, noise, np.float32(math.sqrt(noise_energy / unscaled_energy))),
            audio.rate,
            {**audio.columns, "noise": noise.name, "snr": _format_snr(self.snr)},
            min(audio.min_component_power, component_power),
            transform=self,
            speech_energy=speech_energy,
        )

    def _measure_noise(self, noise: NoiseSignal, block_sizes: Sequence[int], rate: int) -> float:
        meter = BandEnergyMeter(rate, self.sample_frequency)
        full_band_energy = 0.0
        offset = 0
        for block_size in filter(None, block_sizes):
            block = noise.read_samples(offset, block_size)
            meter.add_block(block)
            full_band_energy += float(block @ block)
            offset += block_size
        energy = meter.compute_total()
        if energy <= _MIN_IN_BAND_FRACTION * full_band_energy:
            raise DataError(
                f"the noise {noise.name} is silent below {self.sample_frequency / 2:g} Hz, where the SNR is measured; "
                "choose another recording, or raise --sample-frequency"
            )
        return energy

    @classmethod
    @override
    def get_channel_option_types(cls) -> dict[str, type]:
        return {"path": Path} | super().get_channel_option_types()

    @classmethod
    @override
    def open_channel(cls, options: ChannelOptions, seed: int, job: Job) -> tuple[Self, list[str]]:
        other_options = dict(options)
        path = other_options.pop("path", None)
        transform, _ = super().open_channel(other_options, seed, job)
        transform.check_range("snr", *SNR_RANGE)
        transform.check_range("sample_frequency", *SAMPLE_FREQUENCY_RANGE)
        # An absolute path cannot be mistaken for the name of a generated noise.
        source, input_paths = open_noise_source(WHITE if path is None else os.path.abspath(str(path)), None, seed, job)
        return replace(transform, source=source), input_paths

    @override
    def get_options(self) -> Options:
        return {
            "seed": self.seed,
            "snr": self.snr,
            "sample_frequency": self.sample_frequency,
            "kind": self.source.kind,
            "recordings": format_recording_rows(self.source.recordings),
        }

    @classmethod
    @override
    def from_options(cls, options: Options) -> Self:
        """Invert `get_options`. Stored options never allow pipes: only the command line does."""
        other_options = dict(options)
        kind = str(other_options.pop("kind", WHITE))
        source = NoiseSource(kind, parse_recording_rows(other_options.pop("recordings", ())))
        return replace(super().from_options(other_options), source=source)


@dataclass(frozen=True)
class _Mix:
    """The reiterable blocks of `speech_blocks + scale * noise`."""

    speech_blocks: Iterable[Samples]
    noise: NoiseSignal
    scale: np.float32

    def __iter__(self) -> Iterator[Samples]:
        return (mixed_block for _, mixed_block in self.iterate_pairs())

    def iterate_pairs(self) -> Iterator[tuple[Samples, Samples]]:
        """Yield each block of speech with the same block of the mix."""
        return map_in_threads(self._mix_block, self._locate_speech_blocks())

    def _locate_speech_blocks(self) -> Iterator[tuple[int, Samples]]:
        offset = 0
        for speech_block in filter(len, self.speech_blocks):
            yield offset, speech_block
            offset += len(speech_block)

    def _mix_block(self, item: tuple[int, Samples]) -> tuple[Samples, Samples]:
        offset, speech_block = item
        mixed_block = self.scale * self.noise.read_samples(offset, len(speech_block))
        mixed_block += speech_block
        return speech_block, mixed_block


@dataclass(frozen=True)
class _NoisyAudio(Audio):
    """A mix that measures its SNR on the quantised samples as they are written."""

    blocks: _Mix
    _: KW_ONLY
    transform: AdditiveNoise
    speech_energy: float

    @override
    def write_blocks(self, blocks: Iterable[Samples], sink: AudioSink) -> Mapping[str, str]:
        meter = BandEnergyMeter(self.rate, self.transform.sample_frequency)
        is_complete = True
        pairs = self.blocks.iterate_pairs()
        if blocks is not self.blocks:  # They are replayed from a spool, so the speech is read on its own.
            pairs = zip(filter(len, self.blocks.speech_blocks), blocks, strict=True)
        for speech_block, mixed_block in pairs:
            pcm_block = sink.write_block(mixed_block)
            if pcm_block is None:
                is_complete = False
                continue
            written_noise = sink.decode_block(pcm_block)
            written_noise -= speech_block
            meter.add_block(written_noise)
        if not is_complete:
            return {}
        noise_energy = meter.compute_total()
        achieved_snr = 10 * math.log10(self.speech_energy / noise_energy) if noise_energy else math.inf
        if abs(achieved_snr - self.transform.snr) > _SNR_TOLERANCE_DB:
            raise DataError(f"is too quiet to hold noise {self.transform.snr:g} dB below it; lower the SNR")
        return {"snr": _format_snr(achieved_snr)}


def _format_snr(snr: float) -> str:
    return f"{snr:z.3f}"
