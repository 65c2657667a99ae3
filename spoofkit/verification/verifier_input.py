"""Opening the model of a verifier, and the audio or archive that it takes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import override

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.embedder import NETWORK, describe_embeddings
from spoofkit.extraction.embedder_paths import resolve_embedder_paths
from spoofkit.extraction.feature_source import AudioSource, FeatureSource, is_archive, open_feature_source
from spoofkit.extraction.feature_spec import IVECTOR, EmbeddingSpec, FeatureSpec
from spoofkit.extraction.recording_source import UtteranceResult
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.model_file import read_model, read_model_header
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import ModelMetadata
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers
from spoofkit.verification.verifier import VERIFIERS, Verifier, VerifierOptions, get_verifier_class


def create_template(
    model_name: str, model_path: str, archive_spec: FeatureSpec | None, options: VerifierOptions
) -> EnrolledSpeakers:
    """Return a speakers model with the verifier of `model_name`, and no speakers yet.

    `model_path` is the file of `model_name`, and `archive_spec` describes the input if that is an archive.
    """
    is_spoofkit_file = detect_file_type(model_path) == "hdf5"
    if is_spoofkit_file and read_model_header(model_path)[0] not in (IVECTOR, NETWORK):
        stored_model = read_model(model_path)
        kind, description, arrays, provenance = stored_model
        if kind not in VERIFIERS and "plugin" not in description:
            raise DataError(
                f"{model_name}: is of kind {kind}, and enrolment needs one of {', '.join(VERIFIERS.list_names())}; "
                "check the order of arguments"
            )
        plugin_name = VERIFIERS.get_plugin_name(kind) or description.get("plugin")
        spec = ModelMetadata.from_stored(stored_model, model_path).input_spec
        with suppress(DataError):  # with an archive of embeddings, the embedder may be absent
            spec = resolve_embedder_paths(spec, model_path)
    else:
        spec = describe_embeddings(model_name)
        if isinstance(archive_spec, EmbeddingSpec) and archive_spec.sha256 == spec.sha256:
            # The archive says how the network was run.
            spec = replace(spec, input_spec=archive_spec.input_spec, settings=archive_spec.settings)
        kind = spec.kind
        plugin_name = spec.plugin_name
        description = {}
        arrays = {}
        provenance = read_model(model_path).provenance if is_spoofkit_file else Provenance()

    with prefix_errors(model_name):
        verifier_class = get_verifier_class(kind, plugin_name)
    settings = {"model": kind, **verifier_class.select_settings(description, options)}
    if plugin_name:
        settings["plugin"] = plugin_name
    verifier = verifier_class.from_stored(settings, arrays)
    return EnrolledSpeakers(ModelMetadata(spec, provenance=provenance), verifier, settings, arrays, [], np.empty(0))


def open_verifier_input(
    verifier: Verifier, input_path: StrPath, spec: FeatureSpec, model_path: str, job: Job
) -> FeatureSource:
    """Return the features that `verifier`, whose input `spec` is stored in `model_path`, takes from `input_path`."""
    if verifier.needs_audio and is_archive(input_path):
        raise DataError(f"{input_path}: is a feature archive, but {model_path} measures the audio itself; give audio")
    source = open_feature_source(input_path, spec, model_path, job)
    if verifier.needs_audio and isinstance(source, AudioSource):
        return _VerifierAudioSource(source.recordings, source.spec, source.job, verifier)
    return source


@dataclass(frozen=True)
class _VerifierAudioSource(AudioSource):
    """Features from `verifier.extract_features`. Such a verifier measures the bandwidth, so it accepts any rate."""

    verifier: Verifier

    @override
    def map_with_arguments[A, T](
        self, function: Callable[[FeatureMatrix, A], T], arguments: Mapping[str, A], label: str
    ) -> Iterator[UtteranceResult[T]]:
        task = partial(_apply_to_recording, function, self.verifier, self.spec, self.job.device_options)
        return self.recordings.map_with_arguments(task, arguments, self.job, label)


def _apply_to_recording[A, T](
    function: Callable[[FeatureMatrix, A], T],
    verifier: Verifier,
    spec: FeatureSpec,
    device: DeviceOptions,
    recording: Recording,
    argument: A,
) -> T:
    features = verifier.extract_features(spec, recording.open_with_upsampling, recording.utterance.id, device)
    return function(features, argument)
