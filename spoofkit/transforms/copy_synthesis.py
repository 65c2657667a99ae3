"""Copy synthesis as a transform: a spoofed copy of bona fide speech."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.copy_synthesis import VOCODER_RATE, resynthesise_speech
from spoofkit.errors import DataError
from spoofkit.io.audio import convert_rate
from spoofkit.transforms.base import Transform
from spoofkit.transforms.stream import Audio, ReiterableBlocks

_MIN_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class CopySynthesis(Transform):
    """Analysis and resynthesis by a vocoder, at the same length and level. The result is labelled as a spoof.

    Attributes
    ----------
    vocoders : tuple of str
        Names from `dsp.copy_synthesis.VOCODERS`. One is drawn for each utterance.
    """

    name = "copy-synthesis"
    is_channel = False

    vocoders: tuple[str, ...]

    def draw_vocoder(self, utterance_id: str) -> tuple[str, np.random.Generator]:
        """Return the vocoder of `utterance_id`, and the random stream with which it runs."""
        rng = self.create_utterance_rng(utterance_id)
        return self.vocoders[int(rng.integers(len(self.vocoders)))], rng

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        speech = ReiterableBlocks(lambda: convert_rate(audio.blocks, audio.rate, VOCODER_RATE, allow_upsample=True))
        sample_count = sum(map(len, speech))
        if sample_count < _MIN_SECONDS * VOCODER_RATE:
            raise DataError(f"is shorter than {_MIN_SECONDS} s, too short for a vocoder")

        def compute_blocks() -> Iterable[Samples]:
            vocoder, rng = self.draw_vocoder(utterance_id)
            blocks = resynthesise_speech(speech, sample_count, vocoder, rng)
            return convert_rate(blocks, VOCODER_RATE, audio.rate, allow_upsample=True)

        return audio.replace_blocks(compute_blocks).add_columns(label="spoof", attack=self.name)
