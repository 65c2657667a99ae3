"""The file that `calibrate` writes for a verifier, such as the built-in `voice`, and comparisons with it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, override

import numpy as np
from numpy.typing import NDArray

from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.io.atomic import StrPath
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.model_file import StoredModel, read_model_header
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import Model, ModelMetadata
from spoofkit.models.loading import load_model_of_class
from spoofkit.neural import ge2e
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.pretrained_weights import is_published, resolve_model_path
from spoofkit.verification.comparison import Comparison
from spoofkit.verification.conditions import get_channel, pool_conditions
from spoofkit.verification.score_calibration import compute_covariates, compute_quality, get_condition
from spoofkit.verification.validation import Validation
from spoofkit.verification.verifiers.ge2e import Ge2eVerifier
from spoofkit.verification.verifiers.verifier_system import POPULATION_ARRAY, AnalysedRecording, CalibratedVerifier

_TRAINING_PREFIX = "training_provenance/"
_MIN_SPEAKERS_WITHOUT_CAVEAT = 50
_DEFAULT_DEVICE = DeviceOptions()
_SCORING_METHODS = {
    Ge2eVerifier.name: "Pauses are removed, and a neural network (the GE2E speaker encoder of Resemble AI) summarises "
    "the voice in each recording as a list of numbers. The similarity of these lists is the score. If either side has "
    "the bandwidth of a telephone, both are compared in that band only.",
    "ubm": "A statistical model of many voices (a GMM-UBM) is adapted to the known speaker. The score says how much "
    "better the adapted model fits the questioned recording than the original one does.",
}
_EMBEDDING_METHOD = (
    "A trained model summarises the voice in each recording as a list of numbers. The similarity of these lists is "
    "the score."
)


@dataclass(frozen=True)
class CalibrationSet:
    """What is known of the calibration data.

    Attributes
    ----------
    name : str
        What reports call it.
    speaker_count, recording_count : int
        Its size.
    has_sessions : bool
        Whether same-speaker trials were across sessions, in the validation set too.
    has_genders : bool
        Whether different-speaker trials were within one sex, in the validation set too.
    """

    name: str
    speaker_count: int
    recording_count: int
    has_sessions: bool
    has_genders: bool

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file stores."""
        return {
            "name": self.name,
            "speakers": self.speaker_count,
            "recordings": self.recording_count,
            "across_sessions": self.has_sessions,
            "same_sex": self.has_genders,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        counts = content["speakers"], content["recordings"]
        return cls(content["name"], *counts, content["across_sessions"], content["same_sex"])


@dataclass(frozen=True, eq=False)
class VerifierSystem(Model):
    """A calibrated and validated verifier. The provenance in `metadata` covers training and calibration.

    Attributes
    ----------
    settings : mapping
        The JSON entries of `CalibratedVerifier.from_stored`.
    verifier_arrays : mapping of str to ndarray
        The arrays of the wrapped verifier, and those of any reference population.
    calibration_set : CalibrationSet
        The calibration data.
    validation : Validation
        The measured error rates.
    training_provenance : Provenance
        The data that trained the wrapped verifier, which a new calibration must avoid.
    """

    kind = CalibratedVerifier.name
    settings: Mapping[str, Any]
    verifier_arrays: Mapping[str, NDArray[Any]]
    calibration_set: CalibrationSet
    validation: Validation
    training_provenance: Provenance

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        _, description, arrays, _ = stored
        provenance_arrays = {name: arrays[_TRAINING_PREFIX + name] for name in Provenance().to_arrays()}
        excluded_prefixes = (_TRAINING_PREFIX, "validation/")
        return cls(
            metadata=ModelMetadata.from_stored(stored, path),
            settings={key: description[key] for key in ("verifier", "calibration", "shapes")},
            verifier_arrays={name: array for name, array in arrays.items() if not name.startswith(excluded_prefixes)},
            calibration_set=CalibrationSet.from_dict(description["calibration_set"]),
            validation=Validation.from_stored(description["validation"], arrays),
            training_provenance=Provenance.from_arrays(provenance_arrays),
        )

    @override
    def to_stored(self) -> StoredModel:
        provenance_arrays = {_TRAINING_PREFIX + key: item for key, item in self.training_provenance.to_arrays().items()}
        return self.create_stored(
            {**self.verifier_arrays, **self.validation.to_arrays(), **provenance_arrays},
            **self.settings,
            calibration_set=self.calibration_set.to_dict(),
            validation=self.validation.to_dict(),
        )

    @cached_property
    def verifier(self) -> CalibratedVerifier:
        """The scorer and its calibration."""
        with prefix_errors(self.path):
            return CalibratedVerifier.from_stored(self.settings, self.verifier_arrays)

    @property
    def calibration_data_name(self) -> str:
        """What reports call the calibration set."""
        return self.calibration_set.name

    @property
    def method(self) -> str:
        """The method in plain words, as one paragraph."""
        sentences = [_SCORING_METHODS.get(self.settings["verifier"]["model"], _EMBEDDING_METHOD)]
        if POPULATION_ARRAY in self.verifier_arrays:
            count = len(self.verifier_arrays[POPULATION_ARRAY])
            sentences.append(f"The score is set against the scores of a reference population of {count} speakers.")
        sentences.append(
            "It is converted to a likelihood ratio by how often such scores occurred between recordings of one "
            f"speaker and of two speakers, among {self.calibration_set.speaker_count} speakers "
            f"({self.calibration_set.name}), allowing for the duration, the channel and noise. The ratio is limited "
            "to the range that those data can support."
        )
        return " ".join(sentences)

    def list_weight_files(self) -> list[tuple[str, str]]:
        """Return the name and SHA-256 of each further file of weights that the system uses."""
        if self.settings["verifier"]["model"] == Ge2eVerifier.name:
            return [(f"GE2E encoder ({ge2e.WEIGHTS.file_name})", ge2e.WEIGHTS.sha256)]
        return [(os.path.basename(spec.path), spec.sha256) for spec in self.input_spec.list_embeddings()]

    def list_caveats(self) -> list[str]:
        """Return the limits of the calibration, as clauses in lower case."""
        data = self.calibration_set
        caveats = [f"the ratios hold for speakers, speaking styles and recordings like those of {data.name}"]
        if data.speaker_count < _MIN_SPEAKERS_WITHOUT_CAVEAT:
            caveats.append(f"only {data.speaker_count} speakers calibrated the system, so its ratios are approximate")
        if not data.has_sessions:
            caveats.append("recording sessions were not labelled (utt2session), so the error rates may be too low")
        if not data.has_genders:
            caveats.append("sexes were not labelled (spk2gender), so the error rates may be too low within one sex")
        return caveats

    def analyse_recording(
        self, read_samples: SampleReader, utterance_id: str = "", device: DeviceOptions = _DEFAULT_DEVICE
    ) -> AnalysedRecording:
        """Measure a recording and extract its features. `read_samples` must allow upsampling to 16 kHz."""
        return self.verifier.scorer.analyse_recording(self.resolved_spec, read_samples, utterance_id, device)

    def compare_recordings(self, known: Sequence[AnalysedRecording], questioned: AnalysedRecording) -> Comparison:
        """Return the evidence that `questioned` has the speaker of the one or more `known` recordings."""
        unused_indices = [index for index, recording in enumerate(known) if recording.features is None]
        usable = [recording for recording in known if recording.features is not None]
        known_conditions = pool_conditions([recording.conditions for recording in usable or known[:1]])
        conditions = (known_conditions, questioned.conditions)
        reason = self.verifier.calibration.find_refusal_reason(*conditions)
        if reason or questioned.features is None:
            return Comparison(*conditions, unused_indices, reason)

        scorer = self.verifier.scorer
        model = scorer.enrol_speaker([features for _, features in known if features is not None])
        scores = scorer.score_speakers(questioned.features, model[None], np.arange(1))
        channel = get_channel(*conditions)
        calibration = self.verifier.calibration.channels[get_condition(*conditions)]
        covariates = compute_covariates(compute_quality(known_conditions), compute_quality(questioned.conditions))
        llr = float(calibration.compute_llrs(scores[0], covariates))
        harmonic_mean_seconds = 2 / (1 / known_conditions.seconds + 1 / questioned.conditions.seconds)
        is_degraded = known_conditions.is_degraded or questioned.conditions.is_degraded
        validation = self.validation.find_nearest_result(channel, harmonic_mean_seconds, is_degraded)
        return Comparison(*conditions, unused_indices, None, llr, calibration.min_llr, calibration.max_llr, validation)


def is_verifier_system(path: StrPath) -> bool:
    """Return whether the file `path` holds a `VerifierSystem`."""
    return detect_file_type(path) == "hdf5" and read_model_header(path)[0] == VerifierSystem.kind


def load_verifier_system(name: StrPath = "voice") -> VerifierSystem:
    """Return the calibrated verifier with the built-in `name`, or in the file `name`.

    Raises
    ------
    DataError
        If it is not calibrated, because a raw score is not a likelihood ratio, or if its weights cannot be obtained.
    """
    name = os.fspath(name)
    if is_published(name) or not is_verifier_system(path := resolve_model_path(name)):
        raise DataError(
            f"{name}: is not a calibrated verifier, so it gives no likelihood ratio; if it is a speaker model, run "
            f"`spoofkit calibrate {name} DATA SYSTEM.h5` on a data directory with utt2spk, and give SYSTEM.h5"
        )
    system = load_model_of_class(path, VerifierSystem)
    _ = system.verifier  # Missing weights are reported now, and not as an error of each recording.
    return system
