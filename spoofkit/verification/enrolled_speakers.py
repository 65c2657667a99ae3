"""The speakers file that `enroll` writes, which holds everything needed to score against its speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, override

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError, format_count, format_truncated_list, prefix_errors
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.recording_source import resolve_id
from spoofkit.io.model_file import StoredModel
from spoofkit.io.provenance import UNKNOWN, Fingerprints, UtteranceIdentity, hash_bytes
from spoofkit.models.base import ModelMetadata, ScoringModel, check_features, check_finite
from spoofkit.neural.device import DeviceOptions
from spoofkit.numerics.score_normalisation import compute_impostor_moments, normalise_scores
from spoofkit.verification.verifier import Verifier, get_verifier_class

_ENROLMENT_ARRAYS = ("names", "speakers", "impostors", "enrolment_fingerprints")


@dataclass(frozen=True, eq=False)
class EnrolledSpeakers(ScoringModel[dict[str, float]]):
    """Speaker models and their verifier. Higher scores mean the same speaker.

    Attributes
    ----------
    verifier : Verifier
        Scores the speaker models.
    settings : mapping
        The JSON entries of the enrolment: the `model` kind, the verifier's settings and those of the cohort.
    verifier_arrays : mapping of str to ndarray
        The arrays of the model that the speakers were enrolled with.
    names : list of str
        The speaker ids, sorted.
    speaker_models : ndarray, shape (speaker_count + cohort_count, ...)
        A model per name, followed by those of the T-norm cohort.
    impostor_moments : ndarray, shape (speaker_count, 2), optional
        Each speaker's mean and standard deviation of cohort scores, for Z-norm.
    enrolment_fingerprints : ndarray of uint64
        The sorted values of `hash_enrolment` for each speaker and each of its enrolment utterances.
    shard_manifest : mapping, optional
        Which shard of a run this is.
    """

    kind = "speakers"
    verifier: Verifier
    settings: Mapping[str, object]
    verifier_arrays: Mapping[str, NDArray[np.generic]]
    names: list[str]
    speaker_models: FloatArray
    impostor_moments: FloatArray | None = None
    enrolment_fingerprints: Fingerprints = field(default_factory=lambda: np.zeros(0, np.uint64))
    shard_manifest: Mapping[str, object] | None = None

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        settings = stored.description["enrolment"]
        with prefix_errors(path):
            verifier_class = get_verifier_class(settings["model"], settings.get("plugin"))
        return cls(
            metadata=ModelMetadata.from_stored(stored, path),
            verifier=verifier_class.from_stored(settings, stored.arrays),
            settings=settings,
            verifier_arrays={name: array for name, array in stored.arrays.items() if name not in _ENROLMENT_ARRAYS},
            names=[name.decode() for name in stored.arrays["names"]],
            speaker_models=stored.arrays["speakers"],
            impostor_moments=stored.arrays.get("impostors"),
            enrolment_fingerprints=stored.arrays.get("enrolment_fingerprints", np.zeros(0, np.uint64)),
            shard_manifest=stored.description.get("shard"),
        )

    @override
    def to_stored(self) -> StoredModel:
        arrays = {
            **self.verifier_arrays,
            "names": np.array([name.encode() for name in self.names]),
            "speakers": self.speaker_models,
            "enrolment_fingerprints": self.enrolment_fingerprints,
        }
        if self.impostor_moments is not None:
            arrays["impostors"] = self.impostor_moments
        shard_entries = {"shard": self.shard_manifest} if self.shard_manifest else {}
        return self.create_stored(arrays, enrolment=dict(self.settings), **shard_entries)

    @classmethod
    def merge_shards(cls, shards: Sequence[Self]) -> Self:
        """Return what one unsharded run writes, given all `shards` in order. Each ends with the same cohort."""
        first = shards[0]
        named_models = [shard.speaker_models[: len(shard.names)] for shard in shards]
        moments = [shard.impostor_moments for shard in shards if shard.impostor_moments is not None]
        return replace(
            first,
            names=[name for shard in shards for name in shard.names],
            speaker_models=np.concatenate([*named_models, first.speaker_models[len(first.names) :]]),
            impostor_moments=np.concatenate(moments) if moments else None,
            enrolment_fingerprints=np.sort(np.concatenate([shard.enrolment_fingerprints for shard in shards])),
            shard_manifest=None,
        )

    @property
    @override
    def accepts_features(self) -> bool:
        return not self.verifier.needs_audio

    @override
    def extract_features(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> FeatureMatrix:
        if self.verifier.needs_audio:
            return self.verifier.extract_features(self.resolved_spec, read_samples, utterance_id, device)
        return super().extract_features(read_samples, utterance_id, device)

    def score(self, features: FeatureMatrix) -> dict[str, float]:
        """Return the score of one utterance's frames or embedding against each speaker."""
        if self.accepts_features:
            dimension = self.verifier.get_input_dimension(self.speaker_models)
            features = check_features(features, dimension, self.verifier.takes_frames)
        scores = self.score_speakers(features, np.arange(len(self.names)))
        return dict(zip(self.names, scores.tolist(), strict=True))

    def score_speakers(self, features: FeatureMatrix, speaker_indices: IndexArray) -> FloatArray:
        """Return the cohort-normalised score of one utterance against each of `speaker_indices`."""
        cohort_indices = np.arange(len(self.names), len(self.speaker_models))
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.verifier.score_speakers(
                features, self.speaker_models, np.append(speaker_indices, cohort_indices)
            )
        check_finite(scores)
        trial_scores = scores[: len(speaker_indices)]
        moments = []
        if self.impostor_moments is not None:
            moments.append(self.impostor_moments[speaker_indices])
        if len(cohort_indices):
            top_count = self.settings["cohort_top"]
            assert isinstance(top_count, int)
            moments.append(compute_impostor_moments(scores[len(speaker_indices) :], top_count))
        return normalise_scores(trial_scores, moments)

    def find_speaker_indices(self, names: Sequence[str]) -> IndexArray:
        """Return the index of each of `names`, or raise `DataError` if some were not enrolled."""
        speaker_ids = [resolve_id(name, self._index_by_name) for name in names]
        missing_ids = [speaker_id for speaker_id in speaker_ids if speaker_id not in self._index_by_name]
        if missing_ids:
            raise DataError(
                f"{self.path}: lacks {format_count(len(missing_ids), 'speaker')} of the trials: "
                f"{format_truncated_list(missing_ids)}; it has {format_truncated_list(self.names, None, 3)}"
            )
        return np.array([self._index_by_name[speaker_id] for speaker_id in speaker_ids])

    def find_enrolled_trials(self, utterance_id: str, identity: UtteranceIdentity, indices: IndexArray) -> BoolArray:
        """Return, for each of the speaker `indices`, whether it was enrolled on this utterance or on a copy of it."""
        queries = self._name_fingerprints[indices] ^ np.uint64(_identify_original(utterance_id, identity))
        known = self.enrolment_fingerprints
        return np.asarray(np.searchsorted(known, queries, "right") > np.searchsorted(known, queries))

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _name_fingerprints(self) -> Fingerprints:
        return np.array([hash_bytes(name.encode()) for name in self.names], np.uint64)


def hash_enrolment(speaker_name: str, utterance_id: str, identity: UtteranceIdentity) -> int:
    """Return the fingerprint of the fact that `speaker_name` is enrolled on an utterance, or on any copy of it."""
    return hash_bytes(speaker_name.encode()) ^ _identify_original(utterance_id, identity)


def _identify_original(utterance_id: str, identity: UtteranceIdentity) -> int:
    """Imported features have no fingerprint, so their id stands for the recording."""
    return hash_bytes(b"utterance " + utterance_id.encode()) if identity.original == UNKNOWN else identity.original
