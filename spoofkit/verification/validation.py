"""The error rates of a calibrated verifier, on speakers that did not calibrate it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any, Self

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.evaluation.likelihood_ratios import compute_cross_entropy, compute_curve
from spoofkit.evaluation.metrics import compute_interpolated_eer, compute_min_cllr
from spoofkit.labels import NONTARGET
from spoofkit.verification.conditions import CHANNELS
from spoofkit.verification.score_calibration import Trials, VerifierCalibration, format_condition

_FOLD_COUNT = 5
_MAX_STORED_LLRS = 2000
_LLR_TOLERANCE = 1e-4  # covers the float32 rounding of stored LLRs at a bound


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """The performance in one condition. Rates are fractions.

    Attributes
    ----------
    channel : str
        An entry of `CHANNELS`. The simulated narrowband channel is GSM.
    seconds : float
        The nominal duration of each side, with pauses.
    is_degraded : bool
        Whether one side or both have simulated noise or a simulated telephone line.
    speaker_count, same_speaker_count, different_speaker_count : int
        The numbers of speakers, and of trials of each class.
    eer, cllr, min_cllr : float
        The equal error rate, and the cost in bits before and after an optimal monotone recalibration.
    false_support_rate, false_rejection_rate : float
        Different-speaker trials with a ratio above 1, and same-speaker trials with a ratio below 1.
    same_speaker_llrs, different_speaker_llrs : ndarray
        Each class's sorted LLRs in nats, or 2,000 evenly spaced order statistics of them.
    """

    channel: str
    seconds: float
    is_degraded: bool
    speaker_count: int
    same_speaker_count: int
    different_speaker_count: int
    eer: float
    cllr: float
    min_cllr: float
    false_support_rate: float
    false_rejection_rate: float
    same_speaker_llrs: FloatArray
    different_speaker_llrs: FloatArray

    @classmethod
    def from_trials(cls, trials: Trials, llrs: FloatArray) -> Self:
        """Measure the `llrs` of `trials`, which all have the same channel and duration."""
        same_llrs = llrs[trials.is_same_speaker]
        different_llrs = llrs[~trials.is_same_speaker]
        curve = compute_curve(same_llrs, different_llrs)
        return cls(
            channel=CHANNELS[trials.channel_indices[0]],
            seconds=float(trials.excerpt_seconds[0]),
            is_degraded=bool(trials.is_simulated[0]),
            speaker_count=len(np.union1d(trials.known_speakers, trials.questioned_speakers)),
            same_speaker_count=len(same_llrs),
            different_speaker_count=len(different_llrs),
            eer=float(compute_interpolated_eer(curve, NONTARGET)[0]),
            cllr=compute_cross_entropy(same_llrs, different_llrs),
            min_cllr=float(compute_min_cllr(curve, NONTARGET)[0]),
            false_support_rate=float(np.mean(different_llrs > 0)),
            false_rejection_rate=float(np.mean(same_llrs < 0)),
            same_speaker_llrs=_select_order_statistics(same_llrs),
            different_speaker_llrs=_select_order_statistics(different_llrs),
        )

    @property
    def title(self) -> str:
        """The condition in words, such as `mixed, 6 s a side`."""
        return f"{format_condition(self.channel, self.is_degraded)}, {self.seconds:g} s a side"

    def compute_misleading_rate(self, llr: float) -> float:
        """Return the fraction of trials whose LLR was at least as strong as `llr` although the opposite was true."""
        if llr >= 0:
            return float(np.mean(self.different_speaker_llrs >= llr - _LLR_TOLERANCE))
        return float(np.mean(self.same_speaker_llrs <= llr + _LLR_TOLERANCE))

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form, without the LLRs."""
        return {
            "channel": self.channel,
            "seconds": self.seconds,
            "degraded": self.is_degraded,
            "speakers": self.speaker_count,
            "same_speaker_trials": self.same_speaker_count,
            "different_speaker_trials": self.different_speaker_count,
            "eer": self.eer,
            "cllr": self.cllr,
            "min_cllr": self.min_cllr,
            "false_support_rate": self.false_support_rate,
            "false_rejection_rate": self.false_rejection_rate,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], same_llrs: FloatArray, different_llrs: FloatArray) -> Self:
        """Invert `to_dict`, given the stored `same_llrs` and `different_llrs`."""
        return cls(
            channel=content["channel"],
            seconds=content["seconds"],
            is_degraded=content["degraded"],
            speaker_count=content["speakers"],
            same_speaker_count=content["same_speaker_trials"],
            different_speaker_count=content["different_speaker_trials"],
            eer=content["eer"],
            cllr=content["cllr"],
            min_cllr=content["min_cllr"],
            false_support_rate=content["false_support_rate"],
            false_rejection_rate=content["false_rejection_rate"],
            same_speaker_llrs=same_llrs,
            different_speaker_llrs=different_llrs,
        )


@dataclass(frozen=True, eq=False)
class Validation:
    """The `results` on the data set `data_name`. If `is_cross_validated`, that is the calibration set."""

    data_name: str
    is_cross_validated: bool
    results: Sequence[ValidationResult]

    def find_nearest_result(self, channel: str, seconds: float, is_degraded: bool = False) -> ValidationResult | None:
        """Return the result for `channel` and `is_degraded` whose duration is nearest to `seconds`, by ratio."""
        results = [result for result in self.results if (result.channel, result.is_degraded) == (channel, is_degraded)]
        return min(results, key=lambda result: abs(np.log(result.seconds / seconds)), default=None)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form, without the LLRs."""
        results = [result.to_dict() for result in self.results]
        return {"data": self.data_name, "cross_validated": self.is_cross_validated, "results": results}

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the LLRs, as a system file stores them."""
        arrays = {}
        for index, result in enumerate(self.results):
            arrays[f"validation/same{index}"] = result.same_speaker_llrs
            arrays[f"validation/different{index}"] = result.different_speaker_llrs
        return arrays

    @classmethod
    def from_stored(cls, content: Mapping[str, Any], arrays: Mapping[str, FloatArray]) -> Self:
        """Invert `to_dict` and `to_arrays`."""
        results = [
            ValidationResult.from_dict(entry, arrays[f"validation/same{index}"], arrays[f"validation/different{index}"])
            for index, entry in enumerate(content["results"])
        ]
        return cls(content["data"], content["cross_validated"], results)


def measure_results(trials: Trials, llrs: FloatArray) -> list[ValidationResult]:
    """Return a result for each channel and duration that has enough of `trials`. NaN among `llrs` is left out."""
    results = []
    for is_degraded, channel_index in product((False, True), range(len(CHANNELS))):
        for seconds in np.unique(trials.excerpt_seconds[trials.excerpt_seconds > 0]):
            rows = (trials.channel_indices == channel_index) & (trials.excerpt_seconds == seconds) & ~np.isnan(llrs)
            rows &= trials.is_simulated == is_degraded
            subset = trials.select_rows(rows)
            if subset.has_both_classes:
                results.append(ValidationResult.from_trials(subset, llrs[rows]))
    return results


def cross_validate_llrs(trials: Trials) -> FloatArray:
    """Return each trial's LLR from a calibration on other speakers than its two, or NaN if they are too few."""
    speaker_count = max(trials.known_speakers.max(), trials.questioned_speakers.max()) + 1
    same_counts = np.bincount(trials.known_speakers[trials.is_same_speaker], minlength=speaker_count)
    folds = np.argsort(np.argsort(same_counts, kind="stable")) % _FOLD_COUNT  # balances the same-speaker trials
    trial_folds = np.sort(np.column_stack((folds[trials.known_speakers], folds[trials.questioned_speakers])))
    llrs = np.full(len(trials.scores), np.nan)
    for fold_pair in combinations_with_replacement(range(_FOLD_COUNT), 2):
        is_training = ~np.isin(trial_folds, fold_pair).any(axis=1)
        is_test = (trial_folds == fold_pair).all(axis=1)
        calibration = VerifierCalibration.fit_trials(trials.select_rows(is_training), min_speech_seconds=0)
        llrs[is_test] = calibration.compute_llrs(trials.select_rows(is_test))
    return llrs


def _select_order_statistics(llrs: FloatArray) -> FloatArray:
    indices = np.linspace(0, len(llrs) - 1, min(len(llrs), _MAX_STORED_LLRS)).round().astype(int)
    return np.asarray(np.sort(llrs)[indices], np.float32)
