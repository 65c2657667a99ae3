"""The work of a worker in training or recalibration: the features of the copies of one recording."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.dsp.speech_extent import slice_blocks
from spoofkit.dsp.speech_windows import RATE
from spoofkit.errors import DataError
from spoofkit.io.audio import Recording
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.transforms.detector_copies import cut_initial_speech
from spoofkit.verdicts.windowed.window_features import ActiveFrames, WindowFeatures

_MAX_READ_SECONDS = 120


class CopyFeatures(NamedTuple):
    """The `quality` of the copy `name` of a recording, and the features of its `windows`."""

    name: str
    quality: SignalQuality
    windows: Sequence[WindowFeatures]


def read_initial_speech(recording: Recording) -> Samples:
    """Return the first 6 s of speech of `recording` at `RATE`, or raise `DataError` if it is silent."""
    blocks = slice_blocks(recording.open_with_upsampling(RATE), 0, _MAX_READ_SECONDS * RATE)
    samples = cut_initial_speech(np.concatenate([np.zeros(0, np.float32), *blocks]))
    if not len(samples):
        raise DataError(f"is silent in its first {_MAX_READ_SECONDS} s")
    return samples


def extract_copy_features(copies: Mapping[str, Samples], encoder: PinnedEncoder) -> list[CopyFeatures]:
    """Return the features of each of `copies`, which are at `RATE`."""
    return [_extract_features(name, samples, encoder) for name, samples in copies.items()]


def _extract_features(name: str, samples: Samples, encoder: PinnedEncoder) -> CopyFeatures:
    frames = ActiveFrames(lambda: [samples])
    windows = [features for _, features in frames.iterate_features(encoder)]
    return CopyFeatures(name, frames.measure_quality(frames.indices), windows)
