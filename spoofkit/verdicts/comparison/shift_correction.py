"""Comparing a voice whose pitch shift is known only approximately."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spoofkit.dsp.shifting import MAX_SEMITONES, PitchShifter
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.transforms.stream import ReiterableBlocks
from spoofkit.verdicts.shift_estimate import ShiftEstimate
from spoofkit.verification.comparison import Comparison

_OFFSETS_IN_SEMITONES = np.array([0, -1, 1, -2, 2, -3, 3])
_STANDARD_DEVIATIONS_PER_RADIUS = 1.96
_DEFAULT_RADIUS_SEMITONES = 2.0


class ShiftCandidate(NamedTuple):
    """A possible shift in `semitones`, and its `probability`."""

    semitones: float
    probability: float


def list_shift_candidates(estimate: ShiftEstimate) -> list[ShiftCandidate]:
    """Return `estimate`, and then its neighbours, with the probabilities of a normal error that fits its interval."""
    deviation = (estimate.radius or _DEFAULT_RADIUS_SEMITONES) / _STANDARD_DEVIATIONS_PER_RADIUS
    densities = np.exp(-0.5 * (_OFFSETS_IN_SEMITONES / deviation) ** 2)
    shifts = np.clip(estimate.semitones + _OFFSETS_IN_SEMITONES, -MAX_SEMITONES, MAX_SEMITONES)
    return list(map(ShiftCandidate, shifts.tolist(), (densities / densities.sum()).tolist(), strict=True))


def undo_shift(read_samples: SampleReader, semitones: float, rate: int) -> ReiterableBlocks:
    """Return the blocks of `read_samples(rate)`, shifted by `-semitones`."""
    sample_count = sum(map(len, read_samples(rate)))
    return ReiterableBlocks(lambda: PitchShifter()(read_samples(rate), sample_count, rate, -semitones))


def average_comparisons(comparisons: Sequence[Comparison], candidates: Sequence[ShiftCandidate]) -> Comparison:
    """Return the first of `comparisons`, with the mean of all likelihood ratios weighted by their `candidates`.

    For a different speaker each ratio has an expectation of at most 1, and so has their mean; their maximum would
    favour the same speaker. A comparison without a ratio counts as a ratio of 1.
    """
    first = comparisons[0]
    if first.llr is None:
        return first
    ratios = np.exp([comparison.llr or 0.0 for comparison in comparisons])
    mean_ratio = np.dot(ratios, [candidate.probability for candidate in candidates])
    return replace(first, llr=float(np.clip(np.log(mean_ratio), first.min_llr, first.max_llr)))
