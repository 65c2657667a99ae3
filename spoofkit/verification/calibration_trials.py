"""Scored trials between excerpts of a data directory, at several durations and through simulated channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FeatureMatrix, FloatArray, IndexArray, Samples
from spoofkit.errors import DataError, format_count
from spoofkit.extraction.feature_spec import FeatureSpec
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.audio import Recording, create_resampling_cache
from spoofkit.io.provenance import Fingerprints, stack_identities
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng
from spoofkit.verification.conditions import SpeechConditions
from spoofkit.verification.score_calibration import Trials, compute_covariates, compute_quality
from spoofkit.verification.speaker_data import SpeakerLabels, read_first_samples, simulate_degradation, simulate_gsm
from spoofkit.verification.verifiers.verifier_system import RawScorer

EXCERPT_SECONDS = (3, 6, 12, 30)

_MIN_SPEECH_SECONDS = 1.0
_MAX_SAME_SPEAKER_TRIALS = 300  # per questioned excerpt
_MAX_DIFFERENT_SPEAKER_TRIALS = 600


class Excerpt(NamedTuple):
    """The first `seconds` of a recording, or a shorter recording as a whole, with its `conditions` and `features`.

    It `is_simulated` if it is a copy by `simulate_degradation`.
    """

    seconds: float
    conditions: SpeechConditions
    features: FeatureMatrix
    is_simulated: bool


@dataclass(frozen=True, eq=False)
class ExcerptSet:
    """The usable `excerpts` of the data directory `path`.

    Attributes
    ----------
    path : str
        The data directory.
    labels : SpeakerLabels
        Its labels.
    excerpts : sequence of Excerpt
        The excerpts.
    utterance_ids : sequence of str
        The utterance of each excerpt.
    identities : ndarray, shape (excerpt_count, 3)
        The fingerprints of that utterance.
    """

    path: str
    labels: SpeakerLabels
    excerpts: Sequence[Excerpt]
    utterance_ids: Sequence[str]
    identities: Fingerprints

    @property
    def speaker_indices(self) -> IndexArray:
        """The speaker of each excerpt, shape (excerpt_count,)."""
        return np.array([self.labels.speaker_indices[utterance_id] for utterance_id in self.utterance_ids])

    def enrol_speakers(self, scorer: RawScorer) -> FloatArray:
        """Return a model per speaker, from the longest uncoded excerpt of each of its recordings."""
        longest_excerpts: dict[str, Excerpt] = {}
        for utterance_id, excerpt in zip(self.utterance_ids, self.excerpts, strict=True):
            if excerpt.seconds > longest_excerpts.setdefault(utterance_id, excerpt).seconds:
                longest_excerpts[utterance_id] = excerpt
        features_by_speaker: dict[int, list[FeatureMatrix]] = {}
        for utterance_id, excerpt in longest_excerpts.items():
            features_by_speaker.setdefault(self.labels.speaker_indices[utterance_id], []).append(excerpt.features)
        return np.stack([scorer.enrol_speaker(recordings) for recordings in features_by_speaker.values()])

    def score_trials(self, scorer: RawScorer, seed: int) -> Trials:
        """Score each excerpt against a sample, drawn by `seed`, of the excerpts of other sessions and the same sex."""
        speakers = self.speaker_indices
        sessions = np.array([self.labels.sessions[utterance_id] for utterance_id in self.utterance_ids])
        genders = np.array([self.labels.genders[utterance_id] for utterance_id in self.utterance_ids])
        originals = self.identities[:, 1]
        models = np.stack([scorer.enrol_speaker([excerpt.features]) for excerpt in self.excerpts])
        rng = create_rng(seed, "verifier trials")
        known_rows = []
        scores = []
        for row, excerpt in enumerate(self.excerpts):
            is_other_recording = originals != originals[row]
            is_same = (speakers == speakers[row]) & (sessions != sessions[row]) & is_other_recording
            is_different = (speakers != speakers[row]) & (genders == genders[row]) & is_other_recording
            same_rows = _sample_rows(is_same, _MAX_SAME_SPEAKER_TRIALS, rng)
            known_rows.append(np.append(same_rows, _sample_rows(is_different, _MAX_DIFFERENT_SPEAKER_TRIALS, rng)))
            scores.append(scorer.score_speakers(excerpt.features, models, known_rows[-1]))

        known = np.concatenate(known_rows)
        questioned = np.repeat(np.arange(len(known_rows)), list(map(len, known_rows)))
        seconds = np.array([excerpt.seconds for excerpt in self.excerpts], float)
        qualities = np.array([compute_quality(excerpt.conditions) for excerpt in self.excerpts])
        is_degraded = np.array([excerpt.conditions.is_degraded for excerpt in self.excerpts])
        is_simulated = np.array([excerpt.is_simulated for excerpt in self.excerpts])
        is_narrowband = np.array([excerpt.conditions.is_narrowband for excerpt in self.excerpts], int)
        return Trials(
            scores=np.concatenate(scores, dtype=np.float64),
            covariates=compute_covariates(qualities[known], qualities[questioned]),
            channel_indices=is_narrowband[known] + is_narrowband[questioned],
            excerpt_seconds=np.where(seconds[known] == seconds[questioned], seconds[known], 0),
            is_degraded=is_degraded[known] | is_degraded[questioned],
            is_simulated=is_simulated[known] | is_simulated[questioned],
            known_speakers=speakers[known],
            questioned_speakers=speakers[questioned],
        )


def read_excerpts(
    recordings: RecordingSource,
    labels: SpeakerLabels,
    utterance_ids: Sequence[str],
    scorer: RawScorer,
    spec: FeatureSpec,
    job: Job,
) -> ExcerptSet:
    """Analyse the excerpts of the `utterance_ids` of `recordings` for `scorer`, whose resolved input is `spec`."""
    task = partial(_analyse_excerpts, scorer, spec, job.device_options)
    results = recordings.map_with_arguments(task, dict.fromkeys(utterance_ids), job, "analysing")
    rows = [(excerpt, result.id, result.identity) for result in results for excerpt in result.value]
    if not rows:
        raise DataError(
            f"{recordings.path}: has no usable speech in {format_count(len(utterance_ids), 'recording')}; each needs "
            f"{_MIN_SPEECH_SECONDS:g} s of it, clearly above the noise, in its first {EXCERPT_SECONDS[-1]} s"
        )
    excerpts, excerpt_ids, identities = zip(*rows, strict=True)
    return ExcerptSet(recordings.path, labels, excerpts, excerpt_ids, stack_identities(identities))


def _analyse_excerpts(
    scorer: RawScorer, spec: FeatureSpec, device: DeviceOptions, recording: Recording, _: None
) -> list[Excerpt]:
    """Return the usable excerpts by ascending duration, each followed by a GSM copy if wideband, and a degraded one."""
    samples = read_first_samples(recording, EXCERPT_SECONDS[-1])
    rate = recording.native_rate
    utterance_id = recording.utterance.id

    def analyse_samples(excerpt_samples: Samples, seconds: float, is_simulated: bool = False) -> list[Excerpt]:
        read_samples = create_resampling_cache(excerpt_samples, rate)
        conditions, features = scorer.analyse_recording(spec, read_samples, utterance_id, device)
        if features is None or conditions.speech_seconds < _MIN_SPEECH_SECONDS:
            return []
        return [Excerpt(seconds, conditions, features, is_simulated)]

    excerpts = []
    for seconds in EXCERPT_SECONDS:
        if seconds > max(len(samples) / rate, EXCERPT_SECONDS[0]):
            break
        original_samples = samples[: seconds * rate]
        for original in analyse_samples(original_samples, seconds):
            excerpts.append(original)
            is_narrowband = original.conditions.is_narrowband
            if not is_narrowband:
                excerpts += analyse_samples(simulate_gsm(original_samples, rate), seconds)
            rng = create_rng(0, "verifier degradation", utterance_id, str(seconds))
            excerpts += analyse_samples(simulate_degradation(original_samples, rate, is_narrowband, rng), seconds, True)
    return excerpts


def _sample_rows(is_candidate: BoolArray, max_count: int, rng: np.random.Generator) -> IndexArray:
    return np.sort(rng.permutation(np.flatnonzero(is_candidate))[:max_count])
