"""The map from a verifier's scores to bounded log-likelihood ratios (LLRs), by channel, duration and noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.evaluation.likelihood_ratios import compute_empirical_bounds
from spoofkit.numerics.score_fusion import fit_logistic_regression
from spoofkit.verification.conditions import CHANNELS, MIN_SNR_DB, SpeechConditions, get_channel

MIN_BANDWIDTH_HZ = 2500

_MIN_TRIALS_PER_CLASS = 20
_EXTRAPOLATION_FRACTION = 0.5  # of the calibrated range of the inverse duration, towards longer speech
_RANKING_WEIGHT = 1e-9


class Trials(NamedTuple):
    """Scored pairs of a known and a questioned excerpt. Every other array than `covariates` has shape (trial_count,).

    Attributes
    ----------
    scores : ndarray
        The verifier's raw scores.
    covariates : ndarray, shape (trial_count, 5)
        See `compute_covariates`.
    channel_indices : ndarray
        Indices into `CHANNELS`.
    excerpt_seconds : ndarray
        The nominal duration of both excerpts, or 0 if theirs differ.
    is_degraded, is_simulated : ndarray
        Whether a side is measured as degraded, and whether one is a copy with a simulated degradation.
    known_speakers, questioned_speakers : ndarray
        The index of each side's speaker.
    """

    scores: FloatArray
    covariates: FloatArray
    channel_indices: IndexArray
    excerpt_seconds: FloatArray
    is_degraded: BoolArray
    is_simulated: BoolArray
    known_speakers: IndexArray
    questioned_speakers: IndexArray

    @property
    def is_same_speaker(self) -> BoolArray:
        """The label of each trial."""
        return np.asarray(self.known_speakers == self.questioned_speakers)

    @property
    def has_both_classes(self) -> bool:
        """Whether each class has enough trials for a calibration or an error rate."""
        return bool(np.bincount(self.is_same_speaker, minlength=2).min() >= _MIN_TRIALS_PER_CLASS)

    def select_rows(self, mask: BoolArray) -> Trials:
        """Return the trials where `mask` is true."""
        return Trials._make(column[mask] for column in self)


def format_condition(channel: str, is_degraded: bool) -> str:
    """Return the name of a separately calibrated condition, such as `mixed` or `mixed, degraded`."""
    return f"{channel}, degraded" if is_degraded else channel


def get_condition(known: SpeechConditions, questioned: SpeechConditions) -> str:
    """Return `format_condition` for a trial of `known` against `questioned`."""
    return format_condition(get_channel(known, questioned), known.is_degraded or questioned.is_degraded)


def compute_quality(conditions: SpeechConditions) -> FloatArray:
    """Return one side's inverse seconds of speech, to which a score's variance is proportional, and degradations."""
    return np.array((1 / conditions.speech_seconds, *conditions.degradations))


def compute_covariates(known_qualities: FloatArray, questioned_qualities: FloatArray) -> FloatArray:
    """Return the covariates of trials, shape (..., 5), from each side's `compute_quality`, shape (..., 3).

    They are the sum of the inverse durations, and each degradation's minimum and absolute difference. A degradation
    that both sides share raises the scores of different speakers, and one of a single side lowers all scores.
    """
    inverse_durations = (known_qualities + questioned_qualities)[..., :1]
    minima = np.minimum(known_qualities, questioned_qualities)[..., 1:]
    differences = np.abs(known_qualities - questioned_qualities)[..., 1:]
    return np.concatenate((inverse_durations, minima, differences), axis=-1)


@dataclass(frozen=True)
class ChannelCalibration:
    """The map `llr = clip((w0 + w1 . q) score + w2 . q + offset, min_llr, max_llr)`, for the covariates `q`.

    Attributes
    ----------
    weights : sequence of float
        `w0`, `w1` and `w2`, concatenated.
    offset : float
        The constant term.
    covariate_range : sequence of sequence of float
        The minima and the maxima that `q` is clipped to.
    min_llr, max_llr : float
        The bounds, in nats.
    """

    weights: Sequence[float]
    offset: float
    covariate_range: Sequence[Sequence[float]]
    min_llr: float = -np.inf
    max_llr: float = np.inf

    @classmethod
    def fit_trials(cls, trials: Trials) -> Self:
        """Fit class-balanced logistic regression, and the empirical bounds (ELUB).

        The trials of one pair of speakers are correlated, so neither bound exceeds the number of such pairs plus one.
        """
        scores = trials.scores
        is_same = trials.is_same_speaker
        lowest, highest = np.percentile(trials.covariates, (1, 99), axis=0)
        lowest[0] = max(0.0, lowest[0] - _EXTRAPOLATION_FRACTION * (highest[0] - lowest[0]))
        features = _expand_features(scores, np.clip(trials.covariates, lowest, highest))
        weights, offset = fit_logistic_regression(features, is_same)
        calibration = cls(weights.tolist(), float(offset), [lowest.tolist(), highest.tolist()])
        llrs = calibration.compute_llrs(scores, trials.covariates)
        min_llr, max_llr = compute_empirical_bounds(llrs[is_same], llrs[~is_same])
        pair_codes = trials.known_speakers * (trials.questioned_speakers.max() + 1) + trials.questioned_speakers
        limit = float(np.log1p(len(np.unique(pair_codes[~is_same]))))
        if scores[is_same].mean() <= scores[~is_same].mean():  # The regression would invert the scores.
            limit = 0.0
        return replace(calibration, min_llr=max(min_llr, -limit), max_llr=min(max_llr, limit))

    def compute_llrs(self, scores: FloatArray, covariates: FloatArray) -> FloatArray:
        """Return the bounded LLRs of trials, given `scores`, shape (...), and `covariates`, shape (..., 5)."""
        return np.asarray(np.clip(self._compute_logits(scores, covariates), self.min_llr, self.max_llr))

    def compute_ranked_llrs(self, scores: FloatArray, covariates: FloatArray) -> FloatArray:
        """Return `compute_llrs` plus 1e-9 times the unbounded LLRs, so that trials at a bound keep their order."""
        logits = self._compute_logits(scores, covariates)
        return self.compute_llrs(scores, covariates) + _RANKING_WEIGHT * logits

    def _compute_logits(self, scores: FloatArray, covariates: FloatArray) -> FloatArray:
        lowest, highest = self.covariate_range
        features = _expand_features(scores, np.clip(covariates, lowest, highest))
        return np.asarray(features @ np.array(self.weights) + self.offset)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        return {
            "weights": list(self.weights),
            "offset": self.offset,
            "covariate_range": list(self.covariate_range),
            "min_llr": self.min_llr,
            "max_llr": self.max_llr,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        bounds = (content["min_llr"], content["max_llr"])
        return cls(content["weights"], content["offset"], content["covariate_range"], *bounds)


@dataclass(frozen=True)
class VerifierCalibration:
    """The `channels` that had enough trials, by `format_condition`, valid from `min_speech_seconds` a side."""

    channels: Mapping[str, ChannelCalibration]
    min_speech_seconds: float

    @classmethod
    def fit_trials(cls, trials: Trials, min_speech_seconds: float) -> Self:
        """Calibrate each channel of `trials` for degraded speech and, by duration alone, for clean speech."""
        channels = {}
        for name, rows in _group_by_condition(trials).items():
            subset = trials.select_rows(rows)
            if name in CHANNELS:
                subset = subset.select_rows(~subset.is_simulated)
                subset.covariates[:, 1:] = 0
            if subset.has_both_classes:
                channels[name] = ChannelCalibration.fit_trials(subset)
        return cls(channels, min_speech_seconds)

    def compute_llrs(self, trials: Trials) -> FloatArray:
        """Return the ranked LLR of each of `trials`, which is NaN in an uncalibrated condition."""
        llrs = np.full(len(trials.scores), np.nan)
        for name, rows in _group_by_condition(trials).items():
            if name in self.channels:
                llrs[rows] = self.channels[name].compute_ranked_llrs(trials.scores[rows], trials.covariates[rows])
        return llrs

    def find_refusal_reason(self, known: SpeechConditions, questioned: SpeechConditions) -> str | None:
        """Return why a trial of `known` against `questioned` gets no LLR, or None if it gets one."""
        for side, conditions in (("questioned recording", questioned), ("known speaker's audio", known)):
            defect = describe_defect(conditions, self.min_speech_seconds)
            if defect:
                return f"the {side} {defect}"
        condition = get_condition(known, questioned)
        if condition not in self.channels:
            return f"the calibration set had too few trials of the condition '{condition}'"
        return None

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        channels = {name: calibration.to_dict() for name, calibration in self.channels.items()}
        return {"channels": channels, "min_speech_seconds": self.min_speech_seconds}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        channels = {name: ChannelCalibration.from_dict(entry) for name, entry in content["channels"].items()}
        return cls(channels, content["min_speech_seconds"])


def describe_defect(conditions: SpeechConditions, min_speech_seconds: float = 0.0) -> str | None:
    """Return a predicate such as `has no detectable speech` if `conditions` rule out a comparison, or else None."""
    if not conditions.has_speech or not conditions.speech_seconds:
        return "has no detectable speech"
    if conditions.speech_seconds < min_speech_seconds:
        return f"has {conditions.speech_seconds:.2f} s of speech, and the system needs {min_speech_seconds:.2f} s"
    if conditions.bandwidth < MIN_BANDWIDTH_HZ:
        return f"has a bandwidth of {int(conditions.bandwidth):,} Hz, and the system needs {MIN_BANDWIDTH_HZ:,} Hz"
    if conditions.snr < MIN_SNR_DB:
        return f"has speech only {int(conditions.snr)} dB above the noise, and the system needs {MIN_SNR_DB} dB"
    return None


def _expand_features(scores: FloatArray, covariates: FloatArray) -> FloatArray:
    column = np.asarray(scores)[..., None]
    return np.concatenate((column, column * covariates, covariates), axis=-1)


def _group_by_condition(trials: Trials) -> dict[str, BoolArray]:
    return {
        format_condition(channel, is_degraded): (trials.channel_indices == index) & (trials.is_degraded == is_degraded)
        for is_degraded in (False, True)
        for index, channel in enumerate(CHANNELS)
    }
