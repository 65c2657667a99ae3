"""The Verifier interface: how a kind of model enrols speakers and scores them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import FeatureSpec, get_extractor
from spoofkit.neural.device import DeviceOptions
from spoofkit.registry import Registry

type VerifierSettings = Mapping[str, object]


@dataclass(frozen=True)
class VerifierOptions:
    """The options of `enroll` for a verifier: MAP's `relevance` factor, and the `top_count` of components scored."""

    relevance: float = 16
    top_count: int = 5


class Verifier(ABC):
    """Enrolment and scoring for the model kind `name`. Higher scores mean the same speaker.

    `enroll` copies the arrays of the model into the speakers file, together with `select_settings`, so that this file
    alone is enough for `from_stored`.

    Attributes
    ----------
    name : str
        The kind of model, and the verifier's name in `VERIFIERS`.
    takes_frames : bool
        Whether an utterance is a matrix of frames rather than one vector.
    supports_cohort : bool
        Whether its scores may be normalised against a cohort.
    needs_audio : bool
        Whether it overrides `extract_features`, so that an archive cannot be its input.
    """

    name: ClassVar[str]
    takes_frames: ClassVar[bool] = False
    supports_cohort: ClassVar[bool] = True
    needs_audio: ClassVar[bool] = False

    @classmethod
    def select_settings(cls, description: Mapping[str, object], options: VerifierOptions) -> VerifierSettings:
        """Return the JSON entries that `from_stored` needs, given the model's `description` and the `options`."""
        return {}

    @classmethod
    @abstractmethod
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Verifier:
        """Return the verifier with the `settings` of `select_settings` and the `arrays` of the model."""

    def select_enrolment_spec(self, input_spec: FeatureSpec) -> FeatureSpec:
        """Return the part of the test features `input_spec` that enrolment needs."""
        return input_spec

    def extract_features(
        self, spec: FeatureSpec, read_samples: SampleReader, utterance_id: str, device: DeviceOptions
    ) -> FeatureMatrix:
        """Return the features of a recording, given the model's input `spec` with resolved embedder paths."""
        return get_extractor(spec, device).extract_features(read_samples, utterance_id).data

    @abstractmethod
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        """Return the number of columns that test features must have to be scored against `speaker_models`."""

    @abstractmethod
    def accumulate_statistics(self, features: FeatureMatrix) -> FloatArray:
        """Return the statistics of one enrolment utterance. Those of a speaker's utterances are summed."""

    @abstractmethod
    def estimate_speaker_model(self, statistics: FloatArray) -> FloatArray:
        """Return a speaker model from the summed `statistics`. All speakers' models have the same shape."""

    @abstractmethod
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        """Return the scores of one test utterance against `speaker_models[speaker_indices]`, one per index."""


class MeanVectorVerifier(Verifier):
    """A verifier whose speaker model is the number of enrolment vectors, followed by the mean of their projections."""

    def project_vector(self, vector: FloatArray) -> FloatArray:
        """Return the form in which `vector`, shape (dimension,), is averaged."""
        return vector.astype(np.float64)

    @override
    def accumulate_statistics(self, features: FeatureMatrix) -> FloatArray:
        return np.append(1.0, self.project_vector(features[0]))

    @override
    def estimate_speaker_model(self, statistics: FloatArray) -> FloatArray:
        vector_count = statistics[0]
        return np.append(vector_count, statistics[1:] / vector_count)

    @staticmethod
    def get_mean_vectors(speaker_models: FloatArray, speaker_indices: IndexArray) -> FloatArray:
        """Return the means in `speaker_models[speaker_indices]` in float64, shape (index_count, dimension)."""
        return speaker_models[speaker_indices, 1:].astype(np.float64)


VERIFIERS = Registry[Verifier](
    Verifier,
    "verifier",
    "spoofkit.verification.verifiers",
    "spoofkit.verifiers",
)


def get_verifier_class(model_kind: str, plugin_name: str | None = None) -> type[Verifier]:
    """Return the verifier for `model_kind`, which is the cosine if that is a network.

    Raises
    ------
    DataError
        If there is none. The message names `plugin_name`, the provider that a file records.
    """
    from spoofkit.extraction.embedder import is_network_kind

    uses_cosine = model_kind not in VERIFIERS and is_network_kind(model_kind)
    return VERIFIERS.get_class("nnet" if uses_cosine else model_kind, plugin_name)
