"""Shortcut detection, and the structure of an audit. The typed dictionaries are the JSON of `audit --json`."""

import math
from typing import NotRequired, TypedDict

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.evaluation.curves import Ranking
from spoofkit.evaluation.metrics import compute_interpolated_eer
from spoofkit.labels import POSITIVE, SPOOF

CUE_NAMES = ("leading_silence", "trailing_silence", "duration", "level", "bandwidth")
"""The JSON key of each column of a `RecordingProfile`."""

MAX_SHORTCUT_EER = 0.4
_CHANCE_EER = 0.5
_MIN_Z_SCORE = 3


class CueResult(TypedDict):
    """How well one cue separates the classes. `higher_in` is "bonafide", "spoof" or "neither"."""

    eer: float
    higher_in: str
    median_bonafide: float
    median_spoof: float
    is_shortcut: bool


class SetAudit(TypedDict):
    """The counts of one set, groups of ids with identical samples, and the cues if the set has labels."""

    utterances: int
    speakers: int
    repeated_audio: int
    repeated_audio_examples: list[list[str]]
    cues: NotRequired[dict[str, CueResult]]


class OverlapAudit(TypedDict):
    """What two sets share. An audio example is an id from each set. A saved audit may lack `derived_audio`."""

    sets: list[str]
    shared_speakers: int
    shared_speakers_examples: list[str]
    shared_audio: int
    shared_audio_examples: list[list[str]]
    derived_audio: NotRequired[int]
    derived_audio_examples: NotRequired[list[list[str]]]


class Audit(TypedDict):
    """The results for each set by name, and for each pair of sets."""

    sets: dict[str, SetAudit]
    overlaps: list[OverlapAudit]


def find_shortcuts(profiles: FloatArray, is_positive: BoolArray) -> dict[str, CueResult]:
    """Return the result of using each cue as a score, by name; empty if there is only one class.

    The EER is that of the better polarity. A cue is a shortcut if its EER is below 0.4, and more than three standard
    deviations below 0.5. For class counts m and n, an uninformative cue has a standard deviation of
    sqrt(1/m + 1/n) / 4.

    Parameters
    ----------
    profiles : ndarray of shape (utterance_count, 5)
        A `RecordingProfile` in each row.
    is_positive : ndarray of shape (utterance_count,)
        True for bona fide utterances.
    """
    positive_count = np.count_nonzero(is_positive)
    negative_count = len(is_positive) - positive_count
    if positive_count == 0 or negative_count == 0:
        return {}
    classes = np.where(is_positive, POSITIVE, SPOOF)
    standard_deviation = math.sqrt(1 / positive_count + 1 / negative_count) / 4
    eer_threshold = min(MAX_SHORTCUT_EER, _CHANCE_EER - _MIN_Z_SCORE * standard_deviation)
    results = {}
    for name, values in zip(CUE_NAMES, profiles.T, strict=True):
        eer = float(compute_interpolated_eer(Ranking(values, classes).curve, SPOOF)[0])
        best_eer = min(eer, 1 - eer)
        results[name] = CueResult(
            eer=best_eer,
            higher_in=_name_higher_class(eer),
            median_bonafide=float(np.median(values[is_positive])),
            median_spoof=float(np.median(values[~is_positive])),
            is_shortcut=best_eer < eer_threshold,
        )
    return results


def _name_higher_class(eer: float) -> str:
    if eer == _CHANCE_EER:
        return "neither"
    return "bonafide" if eer < _CHANCE_EER else "spoof"
