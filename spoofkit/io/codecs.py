"""Passing a stream of blocks through a real encoder and its decoder, with the codec's delay removed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.framing import Framing
from spoofkit.errors import DataError
from spoofkit.io.audio import convert_rate, convert_to_pcm
from spoofkit.io.temporary_files import create_temporary_file

if TYPE_CHECKING:
    import av

TELEPHONE_RATE = 8000
_BLOCK_SIZE = 1 << 16


@dataclass(frozen=True)
class FfmpegCodec:
    """An encoder and a decoder of the FFmpeg libraries in PyAV.

    Attributes
    ----------
    encoder_name, decoder_name : str
        FFmpeg's names.
    needs_header : bool
        The decoder needs the encoder's global header.
    """

    encoder_name: str
    decoder_name: str
    needs_header: bool = False


OPUS = FfmpegCodec("libopus", "libopus")
AAC = FfmpegCodec("aac", "aac", needs_header=True)
MP3 = FfmpegCodec("libmp3lame", "mp3float")
G711_BY_LAW = {"mu": FfmpegCodec("pcm_mulaw", "pcm_mulaw"), "a": FfmpegCodec("pcm_alaw", "pcm_alaw")}
G722 = FfmpegCodec("g722", "g722")


def transcode_ffmpeg(
    blocks: Iterable[Samples], rate: int, codec: FfmpegCodec, kbps: float | None = None
) -> Iterator[Samples]:
    """Yield `blocks` after encoding and decoding, aligned with them. The codec's padding may follow.

    Parameters
    ----------
    blocks : iterable of ndarray
        Mono audio within full scale.
    rate : int
        Sample rate in Hz of the input, the encoder and the output.
    codec : FfmpegCodec
        The codec.
    kbps : float, optional
        Bit rate in kbit/s, for a codec that has several.

    Raises
    ------
    DataError
        If PyAV was built without the codec.
    """
    import av

    encoder = _create_context(codec.encoder_name, rate, is_encoder=True)
    encoder.format = (encoder.codec.audio_formats or [])[0]
    if kbps is not None:
        encoder.bit_rate = round(1000 * kbps)
    encoder.open()
    decoder = _create_context(codec.decoder_name, rate, is_encoder=False)
    if codec.needs_header:
        decoder.extradata = encoder.extradata
    decoder.open()
    decoded_rate = decoder.sample_rate  # Opus is always decoded at 48 kHz

    def decode_blocks() -> Iterator[Samples]:
        packets = _encode_blocks(blocks, encoder)
        first_packet = next(packets, None)
        if first_packet is None:
            return
        delay = -(first_packet.pts or 0) * decoded_rate // rate
        converter = av.AudioResampler("flt", "mono", decoded_rate, frame_size=_BLOCK_SIZE)
        # A copy has no side data, by which the decoder would remove a part of the delay itself.
        copies = (av.Packet(bytes(packet)) for packet in chain([first_packet], packets))
        frames = chain.from_iterable(map(decoder.decode, chain(copies, [None])))
        for frame in chain.from_iterable(map(converter.resample, chain(frames, [None]))):
            samples = np.asarray(frame.to_ndarray()[0], np.float32)
            yield samples[delay:]
            delay = max(0, delay - len(samples))

    yield from convert_rate(decode_blocks(), decoded_rate, rate, allow_upsample=True)


def _create_context(name: str, rate: int, is_encoder: bool) -> av.AudioCodecContext:
    import av

    try:
        context = av.CodecContext.create(name, "w" if is_encoder else "r")
    except ValueError:
        raise DataError(f"this build of PyAV lacks the codec {name}; install the `av` wheel from PyPI") from None
    assert isinstance(context, av.AudioCodecContext)
    context.sample_rate = rate
    context.layout = "mono"
    return context


def _encode_blocks(blocks: Iterable[Samples], encoder: av.AudioCodecContext) -> Iterator[av.Packet[av.stream.Stream]]:
    import av

    offset = 0
    for block in Framing(1, 1).iterate_spans(blocks, _BLOCK_SIZE):
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[None], np.float32), format="flt", layout="mono")
        frame.sample_rate = encoder.sample_rate
        frame.pts = offset
        offset += len(block)
        yield from encoder.encode(frame)
    yield from encoder.encode(None)


def transcode_gsm(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield `blocks`, at 8 kHz and within full scale, after GSM 06.10 coding. The codec's padding may follow.

    PyAV has no GSM encoder, so libsndfile does the work, in a temporary file.
    """
    import soundfile

    with create_temporary_file() as file:
        with soundfile.SoundFile(
            file.fileno(), "w", TELEPHONE_RATE, 1, "GSM610", format="WAV", closefd=False
        ) as writer:
            for block in blocks:
                writer.write(convert_to_pcm(block))
        file.seek(0)
        with soundfile.SoundFile(file.fileno(), closefd=False) as reader:
            yield from reader.blocks(_BLOCK_SIZE, frames=reader.frames, dtype="float32")
