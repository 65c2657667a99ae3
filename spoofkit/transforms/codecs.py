"""Real speech and audio codecs as channels. The output has the rate and length of the input, and is aligned with it."""

import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import override

import numpy as np
import soundfile

from spoofkit.arrays import Samples
from spoofkit.dsp.effects import fit_length, measure_level, scale_blocks
from spoofkit.errors import DataError
from spoofkit.io import codecs
from spoofkit.io.audio import convert_rate
from spoofkit.transforms.base import Transform
from spoofkit.transforms.stream import Audio

_FLUSH_SECONDS = 0.01  # trailing zeros, which push the last samples through a codec's filters
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_G722_RATE = 16000
_MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MIN_AAC_BITS_PER_SAMPLE = 1 / 3
_MAX_AAC_BITS_PER_SAMPLE = 6
# The constant bit rates that LAME offers for MPEG-2.5, MPEG-2 and MPEG-1, by the sample rates of that version.
_MP3_KBPS_BY_RATES = {
    (8000, 11025, 12000): (8, 16, 24, 32, 40, 48, 56, 64),
    (16000, 22050, 24000): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (32000, 44100, 48000): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
_MP3_COMPRESSION_LEVEL = 0.86  # on libsndfile's scale from 0 to 1; about 32 kbit/s at 16 kHz
_MP3_BLOCK_SIZE = 1 << 20


def _select_rate(supported_rates: Sequence[int], rate: int) -> int:
    """Return the lowest of `supported_rates` that is at least `rate`, or else the highest."""
    return min((candidate for candidate in supported_rates if candidate >= rate), default=max(supported_rates))


@dataclass(frozen=True, kw_only=True)
class CodecTransform(Transform):
    """Encoding and decoding at the supported sample rate that loses the least bandwidth.

    Audio above full scale is attenuated for the codec and amplified after it, so that it is not clipped.
    """

    @abstractmethod
    def list_rates(self) -> Sequence[int]:
        """Return the sample rates in Hz at which the codec works with these options."""

    @abstractmethod
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        """Return `blocks` after coding at `rate` Hz, without delay. Padding may follow them."""

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        audio = audio.cache_blocks()
        level = measure_level(audio.blocks)
        attenuation = max(1, level.peak)
        codec_rate = _select_rate(self.list_rates(), audio.rate)

        def compute_blocks() -> Iterable[Samples]:
            blocks = scale_blocks(audio.blocks, 1 / attenuation)
            blocks = convert_rate(blocks, audio.rate, codec_rate, allow_upsample=True)
            padding = np.zeros(round(_FLUSH_SECONDS * codec_rate), np.float32)
            blocks = self.transcode_blocks(chain(blocks, [padding]), codec_rate)
            blocks = convert_rate(blocks, codec_rate, audio.rate, allow_upsample=True)
            return scale_blocks(fit_length(blocks, level.sample_count), attenuation)

        return audio.replace_blocks(compute_blocks)


@dataclass(frozen=True, kw_only=True)
class OpusCodec(CodecTransform):
    """Opus by libopus, at a variable bit rate with the target `kbps` in kbit/s."""

    name = "opus"

    kbps: float = 16

    def __post_init__(self) -> None:
        self.check_range("kbps", 6, 256)

    @override
    def list_rates(self) -> Sequence[int]:
        return _OPUS_RATES

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_ffmpeg(blocks, rate, codecs.OPUS, self.kbps)


@dataclass(frozen=True, kw_only=True)
class AacCodec(CodecTransform):
    """AAC-LC by FFmpeg's encoder, with the target bit rate `kbps` in kbit/s."""

    name = "aac"

    kbps: float = 32

    def __post_init__(self) -> None:
        self.check_range("kbps", 8, 256)

    @override
    def list_rates(self) -> Sequence[int]:
        return [
            rate
            for rate in _MPEG_RATES
            if _MIN_AAC_BITS_PER_SAMPLE <= 1000 * self.kbps / rate <= _MAX_AAC_BITS_PER_SAMPLE
        ]

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_ffmpeg(blocks, rate, codecs.AAC, self.kbps)


@dataclass(frozen=True, kw_only=True)
class Mp3Codec(CodecTransform):
    """MP3 by LAME, at the constant bit rate `kbps` in kbit/s.

    Without `kbps`, the average bit rate follows the sample rate, and is about 32 kbit/s at 16 kHz.
    """

    name = "mp3"

    kbps: int | None = None

    def __post_init__(self) -> None:
        if not self.list_rates():
            choices = ", ".join(map(str, sorted(set(chain(*_MP3_KBPS_BY_RATES.values())))))
            raise DataError(f"the option kbps of mp3 is {self.kbps}, but must be one of {choices}")

    @override
    def list_rates(self) -> Sequence[int]:
        return [
            rate for rates, choices in _MP3_KBPS_BY_RATES.items() if self.kbps in (None, *choices) for rate in rates
        ]

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_ffmpeg(blocks, rate, codecs.MP3, self.kbps)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        if self.kbps is None:
            return audio.replace_blocks(lambda: _transcode_average_rate_mp3(audio))
        return super().transform_audio(audio, utterance_id)


def _transcode_average_rate_mp3(audio: Audio) -> Iterator[Samples]:
    codec_rate = _select_rate(_MPEG_RATES, audio.rate)
    with tempfile.NamedTemporaryFile(suffix=".mp3") as file:
        with soundfile.SoundFile(
            file.name, "w", codec_rate, channels=1, compression_level=_MP3_COMPRESSION_LEVEL, bitrate_mode="AVERAGE"
        ) as writer:
            for block in convert_rate(audio.blocks, audio.rate, codec_rate, allow_upsample=True):
                writer.write(block)
        with soundfile.SoundFile(file.name) as reader:
            decoded_blocks = reader.blocks(_MP3_BLOCK_SIZE, dtype="float32")
            yield from convert_rate(decoded_blocks, codec_rate, audio.rate, allow_upsample=True)


@dataclass(frozen=True, kw_only=True)
class GsmCodec(CodecTransform):
    """GSM 06.10 full rate: 13 kbit/s at 8 kHz."""

    name = "gsm"

    @override
    def list_rates(self) -> Sequence[int]:
        return [codecs.TELEPHONE_RATE]

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_gsm(blocks)


@dataclass(frozen=True, kw_only=True)
class G711Codec(CodecTransform):
    """G.711 companding: 64 kbit/s at 8 kHz. `law` is "mu" or "a"."""

    name = "g711"

    law: str = "mu"

    def __post_init__(self) -> None:
        if self.law not in codecs.G711_BY_LAW:
            raise DataError(f"the option law of g711 is {self.law!r}, but must be {' or '.join(codecs.G711_BY_LAW)}")

    @override
    def list_rates(self) -> Sequence[int]:
        return [codecs.TELEPHONE_RATE]

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_ffmpeg(blocks, rate, codecs.G711_BY_LAW[self.law])


@dataclass(frozen=True, kw_only=True)
class G722Codec(CodecTransform):
    """G.722 sub-band ADPCM: 64 kbit/s at 16 kHz."""

    name = "g722"

    @override
    def list_rates(self) -> Sequence[int]:
        return [_G722_RATE]

    @override
    def transcode_blocks(self, blocks: Iterable[Samples], rate: int) -> Iterable[Samples]:
        return codecs.transcode_ffmpeg(blocks, rate, codecs.G722)
