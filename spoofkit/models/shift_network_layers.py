"""A small network that gives a distribution over pitch shifts, from the frames of `shift-frames`.

It has two branches. The splice branch turns the tracks into a few detector signals, and sums the harmonics of their
modulation spectra for each candidate period, because overlap-add shifters splice at a fixed rate. The voice branch
pools frame-level statistics of the spectrum, the harmonic phases and the tracks.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.dsp.chunking import compute_window_starts
from spoofkit.features.shift_frames import SEGMENT_FRAMES, SPECTRUM_BAND_COUNT, STEPS_PER_FRAME, TRACK_COUNT

SHIFTS = np.arange(-12, 13)
"""The shift in semitones of each class."""
UNSHIFTED_CLASS = 12
TRACK_COLUMN_COUNT = STEPS_PER_FRAME * TRACK_COUNT
SPECTRUM_COLUMNS = slice(TRACK_COLUMN_COUNT, TRACK_COLUMN_COUNT + SPECTRUM_BAND_COUNT)
PITCH_STRENGTH_COLUMN = SPECTRUM_COLUMNS.stop + 1
SPLICE_DILATIONS = (1, 2, 1)
VOICE_STRIDES = (2, 1, 1)
MODULATION_FFT_SIZE = 4096
MODULATION_BIN_COUNT = 1800
WHITENING_BIN_COUNT = 100
PERIOD_GROUP_SIZE = 24
PERIODS_MS = np.geomspace(16, 140, 72 * PERIOD_GROUP_SIZE)
HARMONIC_COUNT = 8
STEP_MS = 4
MIN_FRAME_COUNT = 32
VARIANCE_FLOOR = 1e-4
_MIN_VOICED_STRENGTH = 0.4


@cache
def compute_harmonic_bins() -> IndexArray:
    """Return the modulation bin of each harmonic of each of `PERIODS_MS`, shape (HARMONIC_COUNT, period_count).

    A harmonic beyond the last bin gets the index `MODULATION_BIN_COUNT`.
    """
    bins = np.arange(1, HARMONIC_COUNT + 1)[:, None] * MODULATION_FFT_SIZE * STEP_MS / PERIODS_MS
    return np.minimum(np.rint(bins), MODULATION_BIN_COUNT).astype(np.intp)


def normalise_level(frames: FeatureMatrix) -> FeatureMatrix:
    """Return `frames` with their log band energies relative to the mean of the louder half of the frames."""
    levels = frames[:, SPECTRUM_COLUMNS].max(axis=1)
    normalised = frames.copy()
    normalised[:, SPECTRUM_COLUMNS] -= np.sort(levels)[len(levels) // 2 :].mean()
    return normalised


def split_branch_inputs(frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the tracks of `frames` with a row per step, and `frames` with each track averaged over its steps."""
    steps = frames[:, :TRACK_COLUMN_COUNT].reshape(-1, TRACK_COUNT)
    track_means = steps.reshape(len(frames), STEPS_PER_FRAME, TRACK_COUNT).mean(axis=1)
    return steps, np.hstack((track_means, frames[:, TRACK_COLUMN_COUNT:]))


@dataclass(frozen=True, eq=False)
class ShiftNetwork:
    """The network's `weights` by name. Those of a convolution have shape (output_count, input_count, width)."""

    weights: Mapping[str, FloatArray]

    def compute_log_probabilities(self, frames: FeatureMatrix) -> FloatArray:
        """Return the log probability of each of `SHIFTS` for `frames`, shape (frame_count, dimension).

        The logits of windows of `SEGMENT_FRAMES` are averaged, weighted by their number of voiced frames.
        """
        frames = np.pad(frames, ((0, max(0, MIN_FRAME_COUNT - len(frames))), (0, 0)), "symmetric")
        starts = compute_window_starts(len(frames), SEGMENT_FRAMES, SEGMENT_FRAMES)
        windows = [frames[start : start + SEGMENT_FRAMES] for start in starts]
        voiced_counts = [np.sum(window[:, PITCH_STRENGTH_COLUMN] > _MIN_VOICED_STRENGTH) + 1 for window in windows]
        logits = np.average(list(map(self.compute_logits, windows)), axis=0, weights=voiced_counts)
        log_probabilities: FloatArray = logits - np.logaddexp.reduce(logits)
        return log_probabilities

    def compute_logits(self, window: FeatureMatrix) -> FloatArray:
        """Return the logit of each of `SHIFTS` for one `window` of at least `MIN_FRAME_COUNT` frames."""
        steps, hidden = split_branch_inputs((normalise_level(window) - self.weights["centre"]) * self.weights["scale"])
        period_scores = np.arcsinh(self._score_periods(steps).reshape(-1, PERIOD_GROUP_SIZE).max(axis=1))
        for index, stride in enumerate(VOICE_STRIDES):
            hidden = np.maximum(self._apply_convolution(f"voice.{index}", hidden, stride=stride), 0)
        splice_summary = np.append(period_scores, (period_scores.max(), np.log(len(window) / SEGMENT_FRAMES)))
        pooled = np.concatenate((hidden.mean(axis=0), np.sqrt(hidden.var(axis=0) + VARIANCE_FLOOR), splice_summary))
        return self._apply_linear("output", np.maximum(self._apply_linear("hidden", pooled), 0))

    def _score_periods(self, steps: FloatArray) -> FloatArray:
        """Return the evidence for splices at each of `PERIODS_MS` in `steps`, shape (step_count, TRACK_COUNT)."""
        signals = steps
        for index, dilation in enumerate(SPLICE_DILATIONS):
            signals = self._apply_convolution(f"splice.{index}", np.maximum(signals, 0) if index else signals, dilation)
        spectra = np.fft.rfft(signals - signals.mean(axis=0), MODULATION_FFT_SIZE, axis=0)[:MODULATION_BIN_COUNT]
        power = np.abs(spectra.T) ** 2 + VARIANCE_FLOOR
        block_means = power.reshape(len(power), -1, WHITENING_BIN_COUNT).mean(axis=2)
        block_positions = (np.arange(MODULATION_BIN_COUNT) + 0.5) / WHITENING_BIN_COUNT - 0.5
        baselines = [np.interp(block_positions, np.arange(len(means)), means) for means in block_means]
        excess = np.pad(power / baselines - 1, ((0, 0), (0, 1)))
        period_scores: FloatArray = np.einsum("shp,sh->p", excess[:, compute_harmonic_bins()], self.weights["comb"])
        return period_scores

    def _apply_convolution(self, name: str, inputs: FloatArray, dilation: int = 1, stride: int = 1) -> FloatArray:
        """Apply the layer `name` along the rows of `inputs`, shape (row_count, input_count), without padding."""
        weight = self.weights[f"{name}.weight"]
        span = (weight.shape[2] - 1) * dilation + 1
        patches = np.lib.stride_tricks.sliding_window_view(inputs, span, axis=0)[::stride, :, ::dilation]
        return np.tensordot(patches, weight, ((1, 2), (1, 2))) + self.weights[f"{name}.bias"]

    def _apply_linear(self, name: str, inputs: FloatArray) -> FloatArray:
        return self.weights[f"{name}.weight"] @ inputs + self.weights[f"{name}.bias"]
