"""A system's errors on a labelled set, and their confidence intervals."""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.io.trials import Trials, check_two_classes
from spoofkit.labels import POSITIVE

_NORMAL_QUANTILE = 1.96  # for a two-sided 95 % interval


class Proportion(NamedTuple):
    """`error_count` errors among `total_count` recordings, with an `interval` if those are not independent."""

    error_count: int
    total_count: int
    interval: tuple[float, float] | None = None

    @property
    def rate(self) -> float:
        """The errors as a fraction of the total."""
        return self.error_count / self.total_count

    def compute_interval(self) -> tuple[float, float]:
        """Return the 95 % `interval` of `rate`, or else Wilson's: `(p + c/2 ± sqrt(c p (1 - p) + c²/4)) / (1 + c)`.

        Here `p` is the rate and `c = 1.96² / total_count`.
        """
        if self.interval:
            return self.interval
        correction = _NORMAL_QUANTILE**2 / self.total_count
        centre = self.rate + correction / 2
        radius = math.sqrt(correction * self.rate * (1 - self.rate) + correction**2 / 4)
        return max(0.0, (centre - radius) / (1 + correction)), min(1.0, (centre + radius) / (1 + correction))


@dataclass(frozen=True)
class ErrorCounts:
    """`false_alarms` are bona fide recordings that were called spoofed, and `misses` are the reverse."""

    false_alarms: Proportion
    misses: Proportion

    @classmethod
    def from_llrs(cls, llrs: FloatArray, is_bonafide: BoolArray, threshold: float = 0.0) -> Self:
        """Count the errors of `llrs` at `threshold`. Both arrays have shape (recording_count,)."""
        return cls.from_errors((llrs < threshold) == is_bonafide, is_bonafide)

    @classmethod
    def from_errors(cls, is_error: BoolArray, is_bonafide: BoolArray) -> Self:
        """Count `is_error` in each class. Both arrays have shape (recording_count,)."""
        false_alarms = Proportion(int(is_error[is_bonafide].sum()), int(is_bonafide.sum()))
        misses = Proportion(int(is_error[~is_bonafide].sum()), int((~is_bonafide).sum()))
        return cls(false_alarms, misses)

    def to_dict(self) -> dict[str, object]:
        """Return the counts, as a system file stores them."""
        content: dict[str, object] = {
            "real": self.false_alarms.total_count,
            "fake": self.misses.total_count,
            "real_flagged": self.false_alarms.error_count,
            "fake_missed": self.misses.error_count,
        }
        intervals = {"real_flagged_interval": self.false_alarms.interval, "fake_missed_interval": self.misses.interval}
        return content | {key: interval for key, interval in intervals.items() if interval}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""

        def read_proportion(error_key: str, total_key: str) -> Proportion:
            bounds = content.get(f"{error_key}_interval")
            return Proportion(content[error_key], content[total_key], (bounds[0], bounds[1]) if bounds else None)

        return cls(read_proportion("real_flagged", "real"), read_proportion("fake_missed", "fake"))

    def compute_rates(self) -> dict[str, object]:
        """Return the rates and their intervals, which `check --json` prints beside the counts."""
        return {
            "real_flagged_rate": self.false_alarms.rate,
            "real_flagged_interval": self.false_alarms.compute_interval(),
            "fake_missed_rate": self.misses.rate,
            "fake_missed_interval": self.misses.compute_interval(),
        }


class DecidedCounts(NamedTuple):
    """The numbers of `bonafide` and of `spoof` recordings that get a verdict, right or wrong."""

    bonafide: int
    spoof: int


class DataRole(enum.StrEnum):
    """How a labelled set was used."""

    CALIBRATION = "calibration"
    TEST = "test"


@dataclass(frozen=True)
class ErrorRates:
    """A system's wrong verdicts on one set. An inconclusive recording counts in the totals, and is no error.

    Attributes
    ----------
    data_name : str
        What `check` calls the set.
    role : DataRole
        How the set was used.
    counts : ErrorCounts
        The errors.
    speaker_count : int, optional
        The number of speakers, if they are known.
    misses_by_attack : mapping of str to Proportion
        The misses of each attack, if the key names attacks.
    is_held_out : bool
        True only for a test set that is independent of the system's training and calibration data.
    caveats : tuple of str
        A clause for each property of this set that prevents that claim.
    decided_counts : DecidedCounts, optional
        The recordings on which the abstention rule allows a verdict; None if the system has no such rule.
    """

    data_name: str
    role: DataRole
    counts: ErrorCounts
    speaker_count: int | None = None
    misses_by_attack: Mapping[str, Proportion] = field(default_factory=dict)
    is_held_out: bool = False
    caveats: tuple[str, ...] = ()
    decided_counts: DecidedCounts | None = None

    @property
    def recording_count(self) -> int:
        """The size of the set."""
        return self.counts.false_alarms.total_count + self.counts.misses.total_count

    @classmethod
    def from_llrs(
        cls, llrs: FloatArray, is_decided: BoolArray | None, key: Trials, data_name: str, role: DataRole
    ) -> Self:
        """Count the errors of `llrs` where `is_decided`, or everywhere if that is None. Both follow `key`."""
        is_bonafide = check_two_classes(key) == POSITIVE
        is_error = (llrs < 0) == is_bonafide
        decided_counts = None
        if is_decided is not None:
            is_error &= is_decided
            decided_counts = DecidedCounts(int(is_decided[is_bonafide].sum()), int(is_decided[~is_bonafide].sum()))
        return cls(
            data_name=data_name,
            role=role,
            counts=ErrorCounts.from_errors(is_error, is_bonafide),
            speaker_count=_count_speakers(key),
            misses_by_attack=_count_misses_by_attack(is_error, key, is_bonafide),
            decided_counts=decided_counts,
        )

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        content = {"data": self.data_name, "role": self.role.value, **self.counts.to_dict()}
        if self.decided_counts:
            content["real_decided"] = self.decided_counts.bonafide
            content["fake_decided"] = self.decided_counts.spoof
        if self.speaker_count:
            content["speakers"] = self.speaker_count
        if self.misses_by_attack:
            content["by_attack"] = {
                attack: {"fake": misses.total_count, "fake_missed": misses.error_count}
                for attack, misses in self.misses_by_attack.items()
            }
        return content | {"held_out": self.is_held_out, "caveats": list(self.caveats)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. In files up to version 0.2.1, `held_out` gives the role."""
        implied_role = DataRole.TEST if content["held_out"] else DataRole.CALIBRATION
        misses_by_attack = {
            attack: Proportion(counts["fake_missed"], counts["fake"])
            for attack, counts in content.get("by_attack", {}).items()
        }
        decided_counts = None
        if "real_decided" in content:
            decided_counts = DecidedCounts(content["real_decided"], content["fake_decided"])
        return cls(
            data_name=content["data"],
            role=DataRole(content.get("role", implied_role)),
            counts=ErrorCounts.from_dict(content),
            speaker_count=content.get("speakers"),
            misses_by_attack=misses_by_attack,
            is_held_out=content["held_out"],
            caveats=tuple(content.get("caveats", ())),
            decided_counts=decided_counts,
        )


def _count_speakers(key: Trials) -> int | None:
    if "speaker" not in key.columns:
        return None
    speaker_ids = set(key.columns["speaker"].list_distinct()) - {"-"}
    has_speaker_per_utterance = len(speaker_ids) == len(key)  # Kaldi's convention for unknown speakers
    return None if has_speaker_per_utterance else len(speaker_ids)


def _count_misses_by_attack(is_error: BoolArray, key: Trials, is_bonafide: BoolArray) -> dict[str, Proportion]:
    if "attack" not in key.columns:
        return {}
    attacks = key.columns["attack"].select_rows(np.flatnonzero(~is_bonafide))
    total_counts = np.bincount(attacks.codes)
    miss_counts = np.bincount(attacks.codes[is_error[~is_bonafide]], minlength=len(total_counts))
    proportions = map(Proportion, miss_counts.tolist(), total_counts.tolist(), strict=True)
    return dict(zip(attacks.list_distinct(), proportions, strict=True))
