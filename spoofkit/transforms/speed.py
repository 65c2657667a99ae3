"""Speed perturbation."""

from dataclasses import dataclass
from typing import override

from spoofkit.dsp.resampling import resample_blocks
from spoofkit.transforms.base import Transform
from spoofkit.transforms.stream import Audio


@dataclass(frozen=True, kw_only=True)
class SpeedPerturbation(Transform):
    """Resampling that keeps the nominal sample rate: y(t) = x(factor * t).

    Attributes
    ----------
    factor : float
        Multiplies the pitch and the formants, and divides the duration.
    """

    name = "speed"
    is_channel = False

    factor: float

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        if self.factor == 1:
            return audio
        return audio.replace_blocks(lambda: resample_blocks(audio.blocks, audio.rate * self.factor, audio.rate))
