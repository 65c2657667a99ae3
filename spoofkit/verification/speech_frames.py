"""The power spectra of the speech in a recording, without its pauses, in segments of bounded size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FeatureMatrix, IndexArray, Samples
from spoofkit.dsp.chunking import split_into_segments
from spoofkit.dsp.framing import CentredFraming, create_window
from spoofkit.extraction.feature_extractor import SampleReader

SAMPLE_RATE = 16000
FRAMING = CentredFraming(400, 160)
FRAME_SECONDS = FRAMING.shift / SAMPLE_RATE
BIN_FREQUENCIES = np.fft.rfftfreq(FRAMING.length, 1 / SAMPLE_RATE)

_FRAMES_PER_SPAN = 512
_MAX_SEGMENT_FRAMES = 2000
_DETECTION_BINS = (BIN_FREQUENCIES >= 120) & (BIN_FREQUENCIES <= 3400)
_POWER_FLOOR = 1e-12
_PEAK_PERCENTILE = 98
_NOISE_PERCENTILE = 5
_SPEECH_RANGE_DB = (15, 32)  # the least and the greatest distance of the detection threshold below the peak level
_NOISE_MARGIN_DB = 8
_SMOOTHING_FRAMES = 5
_HANGOVER_FRAMES = 6


class SpeechSegment(NamedTuple):
    """Consecutive speech frames: their `frame_indices` in the recording, and `spectra`, shape (frame_count, 201)."""

    frame_indices: IndexArray
    spectra: FeatureMatrix


def iterate_spectra(blocks: Iterable[Samples]) -> Iterator[FeatureMatrix]:
    """Yield the power spectra of `blocks` at `SAMPLE_RATE`, as `librosa.stft` frames them; shape (frame_count, 201)."""
    periodic_window = create_window("hanning", FRAMING.length + 1)[:-1].astype(np.float32)
    for span in FRAMING.iterate_spans(blocks, _FRAMES_PER_SPAN):
        yield np.square(np.abs(np.fft.rfft(FRAMING.split_frames(span) * periodic_window)))


def detect_speech_frames(blocks: Iterable[Samples]) -> BoolArray:
    """Return which frames of `iterate_spectra(blocks)` are speech, by their level in the telephone band.

    The threshold follows the recording's peak and noise levels, so the result does not depend on its gain.
    """
    powers = np.concatenate([[], *(spectra[:, _DETECTION_BINS].sum(axis=1) for spectra in iterate_spectra(blocks))])
    is_nonzero = powers > _POWER_FLOOR
    if is_nonzero.sum() <= 2 * _HANGOVER_FRAMES:
        return np.zeros(len(powers), bool)
    levels = 10 * np.log10(powers + _POWER_FLOOR)
    noise_level, peak_level = np.percentile(levels[is_nonzero], (_NOISE_PERCENTILE, _PEAK_PERCENTILE))
    threshold = peak_level - np.clip(peak_level - noise_level - _NOISE_MARGIN_DB, *_SPEECH_RANGE_DB)
    is_active = np.convolve(levels > threshold, np.ones(_SMOOTHING_FRAMES), "same") > _SMOOTHING_FRAMES / 2
    return (np.convolve(is_active, np.ones(2 * _HANGOVER_FRAMES + 1), "same") > 0) & is_nonzero


def iterate_speech_segments(read_samples: SampleReader) -> Iterator[SpeechSegment]:
    """Yield a recording's speech frames in nearly equal segments of at most 20 s. The audio is read twice."""
    is_speech = detect_speech_frames(read_samples(SAMPLE_RATE))
    if not is_speech.any():
        return
    speech_indices = np.flatnonzero(is_speech)
    all_spectra = iterate_spectra(read_samples(SAMPLE_RATE))
    pending_spectra = np.empty((0, len(BIN_FREQUENCIES)), np.float32)
    next_frame = 0
    for frame_indices in split_into_segments(speech_indices, _MAX_SEGMENT_FRAMES):
        while len(pending_spectra) < len(frame_indices):
            spectra = next(all_spectra)
            speech_spectra = spectra[is_speech[next_frame : next_frame + len(spectra)]]
            pending_spectra = np.concatenate((pending_spectra, speech_spectra))
            next_frame += len(spectra)
        yield SpeechSegment(frame_indices, pending_spectra[: len(frame_indices)])
        pending_spectra = pending_spectra[len(frame_indices) :]
