"""Linear channels for `--through`: the identity, a band limit and a resampler. All keep the sample rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

from spoofkit.arrays import Samples
from spoofkit.dsp.filter_presets import TELEPHONE_LOW_PASS, apply_frequency_response
from spoofkit.dsp.resampling import resample_blocks
from spoofkit.transforms.base import Transform
from spoofkit.transforms.stream import Audio

_INTERMEDIATE_RATE = 44100


@dataclass(frozen=True, kw_only=True)
class Mono(Transform):
    """The identity. It writes the channel or the downmix that the audio reader selected."""

    name = "mono"

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        return audio


@dataclass(frozen=True, kw_only=True)
class TelephoneBandLimit(Transform):
    """A zero-phase low-pass filter with its transition band from 3,750 to 3,900 Hz."""

    name = "4khz"

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        return audio.replace_blocks(lambda: apply_frequency_response(audio.blocks, audio.rate, TELEPHONE_LOW_PASS))


@dataclass(frozen=True, kw_only=True)
class ResamplingRoundTrip(Transform):
    """Resampling to 44.1 kHz and back, which leaves the anti-aliasing roll-off that any downsampled recording has."""

    name = "resampling"

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        def compute_blocks() -> Iterator[Samples]:
            intermediate_blocks = resample_blocks(audio.blocks, audio.rate, _INTERMEDIATE_RATE)
            return resample_blocks(intermediate_blocks, _INTERMEDIATE_RATE, audio.rate)

        return audio.replace_blocks(compute_blocks)
