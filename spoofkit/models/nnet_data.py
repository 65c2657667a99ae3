"""The training data of a network: labelled recordings, and the features of random crops of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray, Samples
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.feature_spec import FrontendSpec
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import AudioOptions, AudioStream, Recording, convert_rate
from spoofkit.io.datadir import Utterance
from spoofkit.io.provenance import (
    PSEUDO_SPEAKER_COLUMN,
    Fingerprints,
    Provenance,
    fill_unknown_speakers,
    stack_identities,
)
from spoofkit.io.trials import Trials, check_two_classes, read_labels
from spoofkit.labels import POSITIVE
from spoofkit.neural.options import Task
from spoofkit.runtime.job import Job
from spoofkit.transforms.channel import Channel
from spoofkit.transforms.stream import Audio

_MIN_CLASS_COUNT = 2
_MIN_AUGMENTED_PEAK = 1e-3  # A quieter crop is silence, for which a noise level or a loudness is undefined.


class Crop(NamedTuple):
    """The part of `utterance` from `first_sample`, through any channel `channel_index` with the draws of an epoch."""

    utterance: Utterance
    first_sample: int = 0
    channel_index: int | None = None
    epoch_number: int = 0


@dataclass(frozen=True)
class TrainingSet:
    """The utterances that a network is trained on.

    Attributes
    ----------
    utterances : list of Utterance
        The utterances, in order of id.
    sample_counts : ndarray, shape (utterance_count,)
        Their lengths at the network's sample rate.
    class_indices : ndarray, shape (utterance_count,)
        Their speakers or, for a countermeasure, 0 for spoof and 1 for bona fide.
    identities : ndarray, shape (utterance_count, 3)
        The fingerprints of their recordings and speakers.
    """

    utterances: list[Utterance]
    sample_counts: IndexArray
    class_indices: IndexArray
    identities: Fingerprints

    @property
    def provenance(self) -> Provenance:
        """The recordings and speakers, as a model file records them."""
        return Provenance.from_identities(self.identities)

    def list_class_sizes(self) -> list[int]:
        """Return the number of utterances in each class."""
        return list(map(int, np.bincount(self.class_indices)))


def read_training_set(
    source: RecordingSource, key_path: StrPath | None, task: Task, sample_rate: int, job: Job
) -> TrainingSet:
    """Label and decode the recordings of `source`. A speaker network gets only the bona fide ones.

    Parameters
    ----------
    source : RecordingSource
        The audio, and any `utt2spk`.
    key_path : path-like, optional
        The labels, and speakers that take precedence over `utt2spk`.
    task : Task
        Selects the classes.
    sample_rate : int
        The network's sample rate in Hz.
    job : Job
        Decodes the recordings.
    """
    all_ids = source.list_ids()
    labels = read_labels(source.path, all_ids, key_path) if key_path else None
    speakers = source.data.columns.get("spk", {})
    if labels is not None and "speaker" in labels.columns:
        speakers = dict(zip(all_ids, labels.columns["speaker"].list_texts(), strict=True))
    with prefix_errors(source.path):
        _check_labels_present(task, all_ids, labels, speakers)
    classes: Mapping[str, object]
    if labels is not None and task is Task.COUNTERMEASURE:
        classes = dict(zip(all_ids, (check_two_classes(labels) == POSITIVE).tolist(), strict=True))
    else:
        classes = _select_bonafide_speakers(all_ids, labels, speakers)

    results = list(source.map_with_arguments(_count_samples, dict.fromkeys(classes, sample_rate), job, "reading"))
    utterance_ids = [result.id for result in results]
    class_names = np.array([classes[utterance_id] for utterance_id in utterance_ids])
    _, class_indices, class_sizes = np.unique(class_names, return_inverse=True, return_counts=True)
    if len(class_sizes) < _MIN_CLASS_COUNT or class_sizes.max() == 1:
        raise DataError(
            f"{key_path or source.path}: training needs two or more speakers or classes, "
            "at least one with several utterances; add data"
        )
    identities = stack_identities([result.identity for result in results])
    speaker_ids = [speakers.get(utterance_id, utterance_id) for utterance_id in utterance_ids]
    pseudo_speakers = source.data.columns.get(PSEUDO_SPEAKER_COLUMN, {})
    pseudo_speaker_ids = [pseudo_speakers.get(utterance_id, utterance_id) for utterance_id in utterance_ids]
    identities = fill_unknown_speakers(identities, utterance_ids, speaker_ids, pseudo_speaker_ids)
    utterances_by_id = {utterance.id: utterance for utterance in source.data.utterances}
    utterances = [utterances_by_id[utterance_id] for utterance_id in utterance_ids]
    return TrainingSet(utterances, np.array([result.value for result in results]), class_indices, identities)


def _check_labels_present(
    task: Task, utterance_ids: Sequence[str], labels: Trials | None, speakers: Mapping[str, str]
) -> None:
    if task is Task.COUNTERMEASURE and labels is None:
        raise DataError("a countermeasure needs labels; give --key, or a data directory with utt2label")
    if task is Task.SPEAKER_VERIFICATION and not speakers.keys() >= set(utterance_ids):
        raise DataError(
            "a speaker network needs each utterance's speaker; "
            "give a data directory with utt2spk, or a --key with a speaker column"
        )


def _select_bonafide_speakers(
    utterance_ids: Sequence[str], labels: Trials | None, speakers: Mapping[str, str]
) -> dict[str, str]:
    """Return the speaker of each bona fide utterance. A spoof is not an example of its target's voice."""
    if labels is not None and labels.classes is not None:
        utterance_ids = [utterance_ids[index] for index in np.flatnonzero(labels.classes == POSITIVE).tolist()]
    return {utterance_id: speakers[utterance_id] for utterance_id in utterance_ids}


def _count_samples(recording: Recording, sample_rate: int) -> int:
    sample_count = sum(map(len, recording(sample_rate)))
    if not sample_count:
        raise DataError("holds no samples")
    return sample_count


@dataclass(frozen=True)
class CropReader:
    """Computes the features `input_spec` of crops of `crop_length` samples, after any of `channels`."""

    input_spec: FrontendSpec
    audio_options: AudioOptions
    crop_length: int
    channels: tuple[Channel, ...] = ()

    def __call__(self, crops: Sequence[Crop]) -> FloatArray:
        """Return shape (crop_count, row_count, dimension). Short crops are repeated, as are rows that a VAD leaves."""
        examples = list(map(self._extract_features, crops))
        shape = max(example.shape for example in examples)
        return np.stack([np.resize(example, shape) for example in examples])

    def _extract_features(self, crop: Crop) -> FeatureMatrix:
        utterance = crop.utterance
        frontend = self.input_spec.frontend
        sample_rate = frontend.sample_frequency
        if crop.first_sample:
            start_seconds = utterance.start + crop.first_sample / sample_rate
            utterance = utterance._replace(start=start_seconds, end=start_seconds + self.crop_length / sample_rate)
        with prefix_errors(f"{utterance.id}: {utterance.source}"):
            samples = np.concatenate(list(AudioStream(utterance, sample_rate, self.audio_options)))
            samples = np.resize(samples, self.crop_length)
            if crop.channel_index is not None and np.abs(samples).max() >= _MIN_AUGMENTED_PEAK:
                channel = self.channels[crop.channel_index]
                augmented = _apply_channel(channel, samples, sample_rate, f"{utterance.id}-epoch{crop.epoch_number}")
                samples = np.resize(augmented, self.crop_length)
            return frontend.extract_features([samples], utterance.id).data


def _apply_channel(channel: Channel, samples: Samples, sample_rate: int, seed_id: str) -> Samples:
    """Return `samples` after `channel`, at the same rate and within full scale. `seed_id` selects the draws."""
    audio = channel(Audio([samples], sample_rate), seed_id)
    output = np.concatenate(list(convert_rate(audio.blocks, audio.rate, sample_rate, allow_upsample=True)))
    return np.asarray(output / max(1, np.abs(output).max()), np.float32)
