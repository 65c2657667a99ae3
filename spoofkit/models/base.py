"""The Model interface, its roles, and the registry of model kinds."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.embedder_paths import resolve_embedder_paths
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import FeatureSpec, get_extractor, parse_feature_spec
from spoofkit.features.base import convert_samples
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import AudioInput, AudioOptions, create_resampling_cache, open_recording
from spoofkit.io.model_file import StoredModel, write_model
from spoofkit.io.provenance import Provenance
from spoofkit.neural.device import DeviceOptions
from spoofkit.registry import Registry


@dataclass(frozen=True, eq=False)
class ModelMetadata:
    """What a model of any kind stores beside its parameters.

    Attributes
    ----------
    input_spec : FeatureSpec
        The features that the model takes.
    training : mapping
        The training settings and statistics, as JSON values, for `spoofkit info`.
    provenance : Provenance
        The recordings and speakers that it was fitted on.
    path : str
        The file that it was read from; empty for a model that has just been trained.
    """

    input_spec: FeatureSpec
    training: Mapping[str, object] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    path: str = ""

    @classmethod
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        """Read the metadata of `stored`, which came from the file `path`."""
        with prefix_errors(path):
            input_spec = parse_feature_spec(stored.description["input"])
        return cls(input_spec, stored.description.get("training", {}), stored.provenance, path)


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A trained model. A subclass sets `kind`, and converts itself to and from plain arrays.

    Attributes
    ----------
    kind : str
        The `kind` attribute of its files, and its name in `MODELS`.
    metadata : ModelMetadata
        Its input, training settings and provenance.
    """

    kind: ClassVar[str]
    metadata: ModelMetadata

    @classmethod
    @abstractmethod
    def from_stored(cls, stored: StoredModel, path: str) -> Model:
        """Return the model that `stored`, read from the file `path`, holds."""

    @abstractmethod
    def to_stored(self) -> StoredModel:
        """Invert `from_stored`, usually by a call of `create_stored`."""

    def create_stored(self, arrays: Mapping[str, NDArray[np.generic]], **entries: object) -> StoredModel:
        """Return the stored form of this model's metadata, its `arrays`, and further JSON `entries`."""
        description: dict[str, object] = {"input": self.input_spec.to_dict(), **entries}
        if self.metadata.training:
            description["training"] = dict(self.metadata.training)
        plugin_name = MODELS.get_plugin_name(self.kind)
        if plugin_name:
            description["plugin"] = plugin_name
        return StoredModel(self.kind, description, dict(arrays), self.metadata.provenance)

    def save(self, path: StrPath) -> None:
        """Write the model to the file `path`, atomically."""
        write_model(path, self.to_stored())

    @property
    def input_spec(self) -> FeatureSpec:
        """The features that the model takes."""
        return self.metadata.input_spec

    @property
    def path(self) -> str:
        """The file that the model was read from."""
        return self.metadata.path

    @property
    def description(self) -> Mapping[str, object]:
        """The JSON description that its file stores."""
        return self.to_stored().description

    @cached_property
    def resolved_spec(self) -> FeatureSpec:
        """`input_spec` with the current path of each embedder."""
        with prefix_errors(self.path):
            return resolve_embedder_paths(self.input_spec, self.path)

    def extract_features(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> FeatureMatrix:
        """Return the model's input for the recording that `read_samples` gives. `utterance_id` seeds any dither."""
        spec = self.resolved_spec
        with prefix_errors(self.path):
            extractor = get_extractor(spec, device)
        return extractor.extract_features(read_samples, utterance_id).data


class ScoringModel[ScoreT](Model):
    """A model that gives each utterance a result of type `ScoreT`, from its features or from its audio.

    Attributes
    ----------
    gives_verdicts : bool
        True for a `verdicts.system.System`.
    """

    gives_verdicts: ClassVar[bool] = False

    @abstractmethod
    def score(self, features: FeatureMatrix) -> ScoreT:
        """Return the result for one utterance's `features`, shape (row_count, dimension)."""

    @property
    def accepts_features(self) -> bool:
        """False if the model takes several kinds of features, and so can only start from audio."""
        return True

    @property
    def accepts_low_rates(self) -> bool:
        """True if the model was validated on telephone speech, so that upsampling needs no permission."""
        return False

    def list_input_specs(self) -> list[FeatureSpec]:
        """Return every kind of features that scoring audio computes."""
        return [self.input_spec]

    def score_audio(self, read_samples: SampleReader, utterance_id: str, device: DeviceOptions) -> ScoreT:
        """Return the result for the recording that `read_samples` gives. `utterance_id` seeds any dither."""
        return self.score(self.extract_features(read_samples, utterance_id, device))

    def score_samples(self, samples: NDArray[np.number], rate: int, *, allow_upsample: bool = False) -> ScoreT:
        """Return the result for audio in memory.

        Parameters
        ----------
        samples : ndarray, shape (sample_count,)
            Floats with full scale at 1, or int16.
        rate : int
            Their sample rate in Hz.
        allow_upsample : bool
            Accept a rate below that of the features.
        """
        read_samples = create_resampling_cache(convert_samples(samples), rate, allow_upsample or self.accepts_low_rates)
        return self.score_audio(read_samples, "", DeviceOptions())

    def score_file(self, path: AudioInput, *, channel: int = -1, allow_upsample: bool = False) -> ScoreT:
        """Return the result for an audio file.

        Parameters
        ----------
        path : path-like or binary file object
            The file.
        channel : int
            The channel to take, counted from 0; -1 mixes channels that hold the same sound.
        allow_upsample : bool
            Accept a sample rate below that of the features.
        """
        recording = open_recording(path, AudioOptions(channel, allow_upsample or self.accepts_low_rates))
        with prefix_errors(recording.utterance.source):
            return self.score_audio(recording, "", DeviceOptions())


class Countermeasure(ScoringModel[float]):
    """A detector whose higher scores mean bona fide. `spoofkit calibrate` takes any of them as a subsystem."""

    @property
    def head_names(self) -> list[str]:
        """The attack that each of `score_heads` is against; one empty name if the model has a single score."""
        return [""]

    def score_heads(self, features: FeatureMatrix) -> FloatArray:
        """Return the scores that a calibrated system fuses, shape (head_count,)."""
        return np.array([self.score(features)])


class Classifier(ScoringModel[tuple[str, float]]):
    """A model that gives the name of a class, and the margin of that class."""


class Regressor(ScoringModel[float]):
    """A model that estimates a quantity, such as a pitch shift in semitones."""

    def estimate_with_scale(self, features: FeatureMatrix) -> tuple[float, float]:
        """Return `score`, and a scale to which its expected error is proportional; 1 if the model predicts none."""
        return self.score(features), 1.0


MODELS = Registry[Model](
    Model,
    "model kind",
    "spoofkit.models",
    "spoofkit.models",
    name_attribute="kind",
    import_paths={
        "speakers": "spoofkit.verification.enrolled_speakers:EnrolledSpeakers",
        "verifier-system": "spoofkit.verification.verifier_system:VerifierSystem",
        "system": "spoofkit.verdicts.calibrated_system:CalibratedSystem",
        "windowed-system": "spoofkit.verdicts.windowed.system:WindowedSystem",
    },
)


def restore_model(stored: StoredModel, path: StrPath) -> Model:
    """Return the model that `stored`, read from the file `path`, holds.

    Raises
    ------
    DataError
        If its kind is unknown, or belongs to a plug-in that is not loaded.
    """
    with prefix_errors(path):
        model_class = MODELS.get_class(stored.kind, stored.description.get("plugin"))
    return model_class.from_stored(stored, os.fspath(path))


def check_features(features: ArrayLike, dimension: int, takes_frames: bool = False) -> FeatureMatrix:
    """Return `features` as a float32 matrix.

    Raises
    ------
    DataError
        Unless it has `dimension` columns and one finite row or, if `takes_frames`, one or more rows.
    """
    matrix = np.atleast_2d(np.asarray(features, np.float32))
    has_valid_row_count = len(matrix) >= 1 if takes_frames else len(matrix) == 1
    if matrix.shape[1:] != (dimension,) or not has_valid_row_count:
        rows = "one or more rows" if takes_frames else "one row"
        raise DataError(f"the model needs {rows} of {dimension} values, not shape {matrix.shape}")
    if not takes_frames:  # checking all frames would cost a pass over them, so frame models check their score
        check_finite(matrix)
    return matrix


def check_finite(values: ArrayLike) -> None:
    """Raise `DataError` if `values`, which are features or their scores, hold NaN or infinity."""
    if not np.isfinite(values).all():
        raise DataError("the features hold NaN, infinity or values too large to score")
