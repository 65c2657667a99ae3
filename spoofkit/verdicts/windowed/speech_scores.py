"""Scoring the speech of a recording window by window."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched, compress

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.dsp.speech_windows import MIN_WINDOW_FRAMES
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.verdicts.timeline import WINDOW_SECONDS, ScoredWindow, compute_window_starts
from spoofkit.verdicts.windowed.band_classifiers import BandClassifiers, BandOutput
from spoofkit.verdicts.windowed.window_features import FRAME_SECONDS, ActiveFrames

MIN_SPEECH_SECONDS = MIN_WINDOW_FRAMES * FRAME_SECONDS

_WINDOWS_PER_BATCH = 32
_MIN_TIMELINE_FRAMES = 40  # of the 75 that a timeline window spans


@dataclass(frozen=True)
class SpeechScores:
    """The classifier's output on the frames of a recording that hold speech.

    Attributes
    ----------
    times : ndarray, shape (frame_count,)
        The start of each frame in seconds, in ascending order.
    frame_scores : ndarray, shape (frame_count,)
        The score of the window that each frame is in. Higher means bona fide.
    summary : ndarray
        The mean of the windows' summaries, for the outlier detector; empty without frames.
    quality : SignalQuality
        The conditions of those frames alone.
    """

    times: FloatArray
    frame_scores: FloatArray
    summary: FloatArray
    quality: SignalQuality

    @property
    def score(self) -> float:
        """The mean score, whose expected value does not depend on the length. There must be frames."""
        return float(self.frame_scores.mean(dtype=np.float64))

    @property
    def time_range(self) -> tuple[float, float]:
        """The start and the end of the speech in seconds."""
        return (float(self.times[0]), float(self.times[-1]) + FRAME_SECONDS) if len(self.times) else (0.0, 0.0)

    def list_timeline_windows(self) -> list[ScoredWindow]:
        """Return the mean score of each timeline window that is more than half speech."""
        starts = np.array(compute_window_starts(*self.time_range))
        centres = self.times + FRAME_SECONDS / 2
        sums = np.cumulative_sum(self.frame_scores, dtype=np.float64, include_initial=True)
        bounds = zip(np.searchsorted(centres, starts), np.searchsorted(centres, starts + WINDOW_SECONDS), strict=True)
        return [
            ScoredWindow(float(start), np.array([(sums[stop] - sums[first]) / (stop - first)]))
            for start, (first, stop) in zip(starts, bounds, strict=True)
            if stop - first >= _MIN_TIMELINE_FRAMES
        ]


def score_speech(
    read_blocks: Callable[[], Iterable[Samples]], encoder: PinnedEncoder, classifier: BandClassifiers
) -> SpeechScores:
    """Score the recording that each call of `read_blocks` gives at 16 kHz, keeping only a few numbers per frame.

    Windows that `classifier` does not take for speech, such as music, are left out.
    """
    frames = ActiveFrames(read_blocks)
    index_parts: list[IndexArray] = []
    outputs = []
    for batch in batched(frames.iterate_features(encoder), _WINDOWS_PER_BATCH, strict=False):
        window_indices, window_features = zip(*batch, strict=True)
        output = classifier.classify_windows(window_features)
        index_parts += compress(window_indices, output.is_speech)
        outputs.append(output.select_windows(output.is_speech))
    if not index_parts:
        quality = frames.measure_quality(frames.indices)
        is_too_short = len(frames.indices) < MIN_WINDOW_FRAMES
        empty = np.zeros(0)
        return SpeechScores(empty, empty, empty, quality._replace(has_speech=quality.has_speech and is_too_short))
    output = BandOutput(*map(np.concatenate, zip(*outputs, strict=True)))
    indices = np.concatenate(index_parts)
    quality = frames.measure_quality(indices)
    return SpeechScores(
        times=frames.convert_to_seconds(indices),
        frame_scores=np.repeat(output.get_scores(quality), list(map(len, index_parts))),
        summary=output.summaries.mean(axis=0, dtype=np.float64),
        quality=quality,
    )
