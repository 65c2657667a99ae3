"""Scoring a voice that may be pitch-shifted: undo each candidate shift, and keep the highest score."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.extraction.feature_source import adapt_job_to_networks
from spoofkit.extraction.recording_source import RecordingSource, UtteranceResult
from spoofkit.io.audio import Recording
from spoofkit.models.loading import ModelReference
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.transforms.pitch_shift import read_shifts
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers

_STEP_SEMITONES = 0.5


@dataclass(frozen=True)
class ShiftSearchOptions:
    """The candidate shifts of each utterance.

    Attributes
    ----------
    estimates_path : str, optional
        `utt semitones` lines with the centre of each search; without them the centre is 0.
    radius : float
        Semitones to search on each side of the centre, in steps of half a semitone.
    """

    estimates_path: str | None
    radius: float


def search_pitch_shifts(
    reference: ModelReference,
    recordings: RecordingSource,
    speaker_indices: Mapping[str, IndexArray],
    options: ShiftSearchOptions,
    job: Job,
) -> Iterator[UtteranceResult[FloatArray]]:
    """Yield, for each utterance id in `speaker_indices`, the highest score over its candidate shifts per speaker.

    `reference` is the enrolled speakers, and `recordings` holds the test audio.
    """
    job = adapt_job_to_networks(job, [reference.load_model().resolved_spec])
    utterance_ids = list(speaker_indices)
    if options.estimates_path:
        centres = read_shifts(options.estimates_path, utterance_ids)
    else:
        centres = dict.fromkeys(utterance_ids, 0.0)
    step_count = options.radius // _STEP_SEMITONES
    offsets = _STEP_SEMITONES * np.arange(-step_count, step_count + 1)
    arguments = {id_: (speaker_indices[id_], centres[id_] + offsets) for id_ in utterance_ids}
    task = partial(_score_candidates, reference, job.device_options)
    return recordings.map_with_arguments(task, arguments, job, "scoring")


def _score_candidates(
    reference: ModelReference, device: DeviceOptions, recording: Recording, argument: tuple[IndexArray, FloatArray]
) -> FloatArray:
    speakers = reference.load_model_as(EnrolledSpeakers)
    speaker_indices, shifts = argument
    read_samples = recording.open_with_upsampling if speakers.verifier.needs_audio else recording

    @cache
    def count_samples(rate: int) -> int:
        return sum(map(len, read_samples(rate)))

    def read_unshifted_samples(shift: float, rate: int) -> Iterator[Samples]:
        return PitchShifter()(read_samples(rate), count_samples(rate), rate, -shift)

    scores = []
    for shift in shifts.tolist():
        features = speakers.extract_features(partial(read_unshifted_samples, shift), recording.utterance.id, device)
        scores.append(speakers.score_speakers(features, speaker_indices))
    return np.asarray(np.max(scores, axis=0))
