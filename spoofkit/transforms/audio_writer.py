"""Writing transformed audio as a WAV file. This module alone chooses the clipping gain and the bit depth."""

import math
import tempfile
import wave
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.errors import DataError
from spoofkit.io.audio import convert_to_pcm
from spoofkit.transforms.stream import Audio, PcmBlock

_TARGET_PEAK = 32766 / 32768
_DEFAULT_BIT_DEPTH = 16
_HIGH_BIT_DEPTH = 32
_MAX_MEMORY_SPOOL_BYTES = 1 << 24
_QUANTISATION_POWER = 2.0**-30 / 12  # step^2 / 12 for 16-bit samples
_MIN_COMPONENT_POWER = 1000 * _QUANTISATION_POWER  # quantisation then adds at most 0.004 dB to a component


class WrittenAudio(NamedTuple):
    """What `write_audio` wrote.

    Attributes
    ----------
    sample_count : int
        Length of the file.
    columns : mapping of str to str
        The audio's columns, with `gain` and the values that were measured on the quantised samples.
    """

    sample_count: int
    columns: Mapping[str, str]


def write_audio(path: Path, audio: Audio) -> WrittenAudio:
    """Write `audio` to `path` as mono PCM: 16-bit, or 32-bit if quantisation would disturb its weakest component.

    Audio that exceeds full scale is scaled down as a whole. The blocks from the first such sample on are spooled
    beside `path`, so only those before it are computed a second time.

    Raises
    ------
    DataError
        If the audio is empty, or has a sample that is not finite.
    """
    gain = 1.0
    with tempfile.SpooledTemporaryFile(_MAX_MEMORY_SPOOL_BYTES, dir=str(path.parent)) as spool_file:
        spool = _BlockSpool(spool_file)
        sink, measured_columns = _write_with_gain(path, audio, audio.blocks, gain, spool)
        if sink.is_clipped:
            gain = _TARGET_PEAK / sink.peak
            blocks = chain(islice(audio.blocks, sink.written_block_count), spool.read_blocks())
            sink, measured_columns = _write_with_gain(path, audio, blocks, gain, None)
    if sink.is_clipped:
        raise DataError("a transform gave different samples on a second pass; seed it with create_utterance_rng")
    if sink.sample_count == 0:
        raise DataError("holds no samples")
    return WrittenAudio(sink.sample_count, {**audio.columns, **measured_columns, "gain": repr(gain)})


def _write_with_gain(
    path: Path, audio: Audio, blocks: Iterable[Samples], gain: float, spool: _BlockSpool | None
) -> tuple[_WavSink, Mapping[str, str]]:
    is_default_enough = gain**2 * audio.min_component_power > _MIN_COMPONENT_POWER
    bit_depth = _DEFAULT_BIT_DEPTH if is_default_enough else _HIGH_BIT_DEPTH
    # The standard library's writer reports a full disk, which libsndfile does not.
    with open(path, "wb") as file, wave.open(file, "wb") as writer:
        writer.setparams((1, bit_depth // 8, audio.rate, 0, "NONE", ""))
        sink = _WavSink(writer, gain, bit_depth, spool)
        return sink, audio.write_blocks(blocks, sink)


class _BlockSpool:
    """Blocks of samples in the binary `file`, which are all appended before they are read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._byte_counts: list[int] = []

    def append_block(self, block: Samples) -> None:
        self._byte_counts.append(self._file.write(np.ascontiguousarray(block, np.float32).data))

    def read_blocks(self) -> Iterator[Samples]:
        self._file.seek(0)
        for byte_count in self._byte_counts:
            yield np.frombuffer(self._file.read(byte_count), np.float32)


class _WavSink:
    """An `AudioSink` that tracks the peak, and sends the blocks from the first clipped one on to any `spool`."""

    def __init__(self, writer: wave.Wave_write, gain: float, bit_depth: int, spool: _BlockSpool | None) -> None:
        self._writer = writer
        self._gain = gain
        self._bit_depth = bit_depth
        self._spool = spool
        self.peak = 0.0
        self.written_block_count = 0
        self.sample_count = 0

    @property
    def is_clipped(self) -> bool:
        return self.peak * self._gain > 1

    def write_block(self, block: Samples) -> PcmBlock | None:
        block_peak = float(np.maximum(block.max(initial=0), -block.min(initial=0)))
        if not math.isfinite(block_peak):
            raise DataError("a transform returned NaN or infinite samples; correct the transform")
        self.peak = max(self.peak, block_peak)
        if self.is_clipped:
            if self._spool:
                self._spool.append_block(block)
            return None
        pcm_block = convert_to_pcm(block if self._gain == 1 else block * self._gain, self._bit_depth)
        self._writer.writeframesraw(pcm_block.view(np.uint8).data)
        self.written_block_count += 1
        self.sample_count += len(block)
        return pcm_block

    def decode_block(self, pcm_block: PcmBlock) -> FloatArray:
        dtype = np.float32 if self._bit_depth == _DEFAULT_BIT_DEPTH else np.float64
        samples: FloatArray = np.multiply(pcm_block, 2.0 ** (1 - self._bit_depth) / self._gain, dtype=dtype)
        return samples
