"""The audio that transforms exchange: blocks of samples that can be iterated several times in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import FloatArray, Samples

NO_VALUE = "-"
"""The entry of a column that does not apply to an utterance."""
_MAX_CACHED_SAMPLES = 1 << 22

type PcmBlock = NDArray[np.signedinteger]


class ReiterableBlocks:
    """Blocks that can be iterated repeatedly. Short audio is cached, and long audio is computed again.

    Parameters
    ----------
    compute_blocks : callable
        Returns the same blocks on each call.
    """

    def __init__(self, compute_blocks: Callable[[], Iterable[Samples]]) -> None:
        self._compute_blocks = compute_blocks
        self._cached_blocks: list[Samples] | None = None

    def __iter__(self) -> Iterator[Samples]:
        if self._cached_blocks is not None:
            yield from self._cached_blocks
            return
        blocks = []
        sample_count = 0
        for block in self._compute_blocks():
            sample_count += len(block)
            if sample_count <= _MAX_CACHED_SAMPLES:
                blocks.append(block)
            yield block
        if sample_count <= _MAX_CACHED_SAMPLES:
            self._cached_blocks = blocks


class AudioSink(Protocol):
    """The file that receives transformed audio. It owns the gain and the bit depth."""

    def write_block(self, block: Samples) -> PcmBlock | None:
        """Write `block`, and return it as quantised. Return None if the file must be rewritten with a lower gain."""

    def decode_block(self, pcm_block: PcmBlock) -> FloatArray:
        """Return the samples that `pcm_block` represents, with the gain undone."""


@dataclass(frozen=True)
class Audio:
    """One utterance on its way through transforms.

    Attributes
    ----------
    blocks : iterable of ndarray
        Mono float32 blocks, shape (sample_count,), with full scale at 1. They can be iterated several times, may be
        empty or exceed full scale, and must not be modified in place.
    rate : int
        Sample rate in Hz.
    columns : mapping of str to str
        The utterance's value in each `utt2NAME` table, by NAME.
    min_component_power : float
        Mean power of the weakest component, such as added noise, that quantisation must not disturb.
    """

    blocks: Iterable[Samples]
    rate: int
    columns: Mapping[str, str] = field(default_factory=dict)
    min_component_power: float = math.inf

    def replace_blocks(self, compute_blocks: Callable[[], Iterable[Samples]]) -> Audio:
        """Return audio with the same rate and columns, whose samples `compute_blocks()` yields on demand."""
        return Audio(ReiterableBlocks(compute_blocks), self.rate, self.columns, self.min_component_power)

    def cache_blocks(self) -> Audio:
        """Return the same audio for a transform that takes several passes, so that short audio is decoded once."""
        return self.replace_blocks(lambda: self.blocks)

    def extend_column_value(self, name: str, entry: str) -> str:
        """Return the value of the column `name` with `entry` appended after a `+`, or `entry` if it has no value."""
        value = self.columns.get(name, NO_VALUE)
        return entry if value == NO_VALUE else f"{value}+{entry}"

    def add_columns(self, **columns: str) -> Self:
        """Return the same audio with `columns` added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def count_samples(self) -> int:
        """Return the length in samples, which takes one pass over the blocks."""
        return sum(map(len, self.blocks))

    def write_blocks(self, blocks: Iterable[Samples], sink: AudioSink) -> Mapping[str, str]:
        """Send `blocks`, which equal this audio's, to `sink`. Return the columns measured on the quantised samples."""
        for block in blocks:
            sink.write_block(block)
        return {}
