"""Calibrating a verifier to likelihood ratios, and validating them."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.extraction.embedder import NETWORK, describe_embeddings, is_network_kind
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.feature_source import adapt_job_to_networks, is_archive
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.file_types import detect_file_type
from spoofkit.io.model_file import read_model_header
from spoofkit.io.provenance import Provenance
from spoofkit.models.ubm import UbmModel
from spoofkit.neural.network_spec import get_network_spec
from spoofkit.neural.options import Task
from spoofkit.neural.pretrained_weights import resolve_model_path
from spoofkit.runtime.job import Job
from spoofkit.runtime.output_formats import is_html_page
from spoofkit.runtime.outputs import OutputType, create_model_output_type, open_output
from spoofkit.verification.calibration_trials import ExcerptSet, read_excerpts
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers
from spoofkit.verification.score_calibration import Trials, VerifierCalibration
from spoofkit.verification.speaker_data import GENDER_LIST, SpeakerLabels, is_spoofed, read_speaker_labels
from spoofkit.verification.validation import Validation, cross_validate_llrs, measure_results
from spoofkit.verification.validation_report import PAGE_GENERATOR, write_validation_report
from spoofkit.verification.verifier import VERIFIERS, VerifierOptions
from spoofkit.verification.verifier_input import create_template
from spoofkit.verification.verifier_system import (
    CalibrationSet,
    VerifierSystem,
    is_verifier_system,
    load_verifier_system,
)
from spoofkit.verification.verifiers.verifier_system import POPULATION_ARRAY, RawScorer

_VALIDATION_PAGE = OutputType("a page that `calibrate` wrote", partial(is_html_page, PAGE_GENERATOR))
_MIN_SPEAKERS = 10
_DURATION_PERCENTILE = 5
_DURATION_TOLERANCE = 0.75  # Speech of this fraction of the shortest calibrated durations still gets a ratio.


@dataclass(frozen=True)
class VerifierCalibrationOptions:
    """The settings of `calibrate_verifier`.

    Attributes
    ----------
    population_path : path-like, optional
        A data directory of other speakers: the reference population that scores are normalised against (T-norm).
    validation_path : path-like, optional
        A data directory of other speakers to measure error rates on. The default is cross-validation by speaker.
    report_path : path-like, optional
        The validation report. The default is the output's path, ending in `-validation.html` for its extension.
    data_name : str, optional
        What reports call the calibration set; by default the last component of its path.
    max_recording_count : int
        The number of recordings to draw from each data directory.
    allow_speaker_overlap : bool
        Accept speaker ids that occur in two of the sets, or in the training data, as those of different people.
    seed : int
        The seed for drawing recordings and trials.
    """

    population_path: StrPath | None = None
    validation_path: StrPath | None = None
    report_path: StrPath | None = None
    data_name: str | None = None
    max_recording_count: int = 400
    allow_speaker_overlap: bool = False
    seed: int = 0

    def get_report_path(self, output_path: StrPath) -> str:
        """Return the path of the validation report for the system file `output_path`."""
        return os.fspath(self.report_path or f"{os.path.splitext(output_path)[0]}-validation.html")


def selects_verifier(model_name: str, audio_path: StrPath, key_path: StrPath | None, is_preferred: bool) -> bool:
    """Return whether `calibrate` takes `model_name` as a verifier, and not as a countermeasure.

    A UBM can be either. It is a countermeasure if there is a `key_path` or `audio_path` has spoofed utterances, unless
    a verifier `is_preferred`.
    """
    path = resolve_model_path(model_name)
    file_type = detect_file_type(path)
    if file_type != "hdf5":
        return file_type == "binary" and _is_speaker_network(describe_embeddings(model_name, needs_scores=True).kind)
    kind, description = read_model_header(path)
    if kind == UbmModel.kind and not is_preferred:
        if key_path or is_archive(audio_path):
            return False
        data = RecordingSource(audio_path).data
        return "spk" in data.columns and not any(is_spoofed(id_, data) for id_ in data.list_ids())
    return _is_speaker_network(description["architecture"]) if kind == NETWORK else kind in VERIFIERS


def calibrate_verifier(
    model_name: str, audio_path: StrPath, output_path: StrPath, options: VerifierCalibrationOptions, job: Job
) -> VerifierSystem:
    """Calibrate a verifier, and write the system file and its validation report.

    Parameters
    ----------
    model_name : str
        Any model that `enroll` takes. Of a calibrated one, the calibration and the reference population are replaced.
    audio_path : path-like
        A data directory with `utt2spk`, and preferably `utt2session` and `spk2gender`.
    output_path : path-like
        The system file.
    options : VerifierCalibrationOptions
        The further settings.
    job : Job
        Where and how the work runs.

    Raises
    ------
    DataError
        If a set has too few speakers or trials, or overlaps another set or the training data.
    """
    model_path = resolve_model_path(model_name)
    template = _open_verifier(model_name, model_path)
    set_paths = {
        "population": options.population_path,
        "calibration": audio_path,
        "validation": options.validation_path,
    }
    sources = {role: _open_speaker_set(path) for role, path in set_paths.items() if path}
    input_paths = [model_path, *list_embedder_paths(template.input_spec, model_path)]
    for recordings, _ in sources.values():
        input_paths += [*recordings.data.list_files(), os.path.join(recordings.path, GENDER_LIST)]
    with (
        open_output(output_path, create_model_output_type(VerifierSystem.kind), input_paths, job) as output,
        open_output(options.get_report_path(output_path), _VALIDATION_PAGE, input_paths) as report_output,
    ):
        scorer = RawScorer(template.verifier)
        spec = template.resolved_spec
        provenances = {f"the training data of {model_name}": template.metadata.provenance}
        sets = {}
        for role, (recordings, labels) in sources.items():
            utterance_ids = labels.sample_utterances(options.max_recording_count, options.seed)
            sets[role] = read_excerpts(
                recordings, labels, utterance_ids, scorer, spec, adapt_job_to_networks(job, [spec])
            )
            if role != "population":  # The population may be the speakers who trained the verifier.
                _check_disjoint(sets[role], provenances, options.allow_speaker_overlap)
            if role != "validation":
                provenances[f"the {role} set"] = Provenance.from_identities(sets[role].identities)
        system = _fit_system(template, sets, Provenance.combine(provenances.values()), options)
        system.save(output.path)
        write_validation_report(report_output.path, system, os.path.basename(output_path))
    return system


def _is_speaker_network(kind: str) -> bool:
    return is_network_kind(kind) and get_network_spec(kind).task is Task.SPEAKER_VERIFICATION


def _open_verifier(model_name: str, model_path: str) -> EnrolledSpeakers:
    """Return the uncalibrated verifier of `model_name`, as a speakers model without speakers."""
    if not is_verifier_system(model_path):
        template = create_template(model_name, model_path, None, VerifierOptions())
        return replace(template, metadata=replace(template.metadata, path=model_path))
    system = load_verifier_system(model_path)
    metadata = replace(system.metadata, provenance=system.training_provenance)
    arrays = {name: array for name, array in system.verifier_arrays.items() if name != POPULATION_ARRAY}
    return EnrolledSpeakers(
        metadata, system.verifier.scorer.verifier, system.settings["verifier"], arrays, [], np.empty(0)
    )


def _open_speaker_set(path: StrPath) -> tuple[RecordingSource, SpeakerLabels]:
    if is_archive(path):
        raise DataError(f"{path}: is a feature archive, but calibration measures the audio; give its data directory")
    recordings = RecordingSource(path)
    labels = read_speaker_labels(recordings)
    speaker_count = len(set(labels.speaker_indices.values()))
    if speaker_count < _MIN_SPEAKERS:
        raise DataError(
            f"{path}: has {format_count(speaker_count, 'speaker')}; give dozens, and at least {_MIN_SPEAKERS}"
        )
    return recordings, labels


def _check_disjoint(data: ExcerptSet, provenances: dict[str, Provenance], allow_speaker_overlap: bool) -> None:
    for name, provenance in provenances.items():
        overlap = provenance.find_overlap(data.identities)
        for is_shared, noun, remedy in (
            (overlap.has_seen_recording, "recordings", ""),
            (
                overlap.has_seen_speaker & (not allow_speaker_overlap),
                "speakers",
                ", or pass --allow-speaker-overlap if the same ids denote different people",
            ),
        ):
            if is_shared.any():
                shared_ids = format_truncated_list(np.unique(np.array(data.utterance_ids)[is_shared]).tolist())
                raise DataError(f"{data.path}: shares {noun} with {name}: {shared_ids}; give other speakers{remedy}")


def _fit_system(
    template: EnrolledSpeakers, sets: dict[str, ExcerptSet], provenance: Provenance, options: VerifierCalibrationOptions
) -> VerifierSystem:
    scorer = RawScorer(template.verifier)
    arrays = dict(template.verifier_arrays)
    if "population" in sets:
        population = sets["population"].enrol_speakers(scorer)
        arrays[POPULATION_ARRAY] = population
        scorer = RawScorer(template.verifier, population)
    data = sets["calibration"]
    data_name = options.data_name or Path(data.path).resolve().name
    trials = data.score_trials(scorer, options.seed)
    shortest_seconds = np.percentile([item.conditions.speech_seconds for item in data.excerpts], _DURATION_PERCENTILE)
    calibration = VerifierCalibration.fit_trials(trials, round(_DURATION_TOLERANCE * float(shortest_seconds), 1))
    _check_enough_trials(bool(calibration.channels), data, trials)

    validation_data = sets.get("validation", data)
    if validation_data is data:
        validation = Validation(data_name, True, measure_results(trials, cross_validate_llrs(trials)))
    else:
        trials = validation_data.score_trials(scorer, options.seed)
        results = measure_results(trials, calibration.compute_llrs(trials))
        validation = Validation(Path(validation_data.path).resolve().name, False, results)
    _check_enough_trials(bool(validation.results), validation_data, trials)

    features = data.excerpts[0].features
    shapes = {
        "feature_dimension": features.shape[1],
        "statistics": list(template.verifier.accumulate_statistics(features).shape),
        "model": list(scorer.enrol_speaker([features]).shape),
    }
    calibration_set = CalibrationSet(
        data_name,
        speaker_count=len(np.unique(data.speaker_indices)),
        recording_count=len(set(data.utterance_ids)),
        has_sessions=data.labels.has_sessions and validation_data.labels.has_sessions,
        has_genders=data.labels.has_genders and validation_data.labels.has_genders,
    )
    return VerifierSystem(
        metadata=replace(template.metadata, provenance=provenance),
        settings={"verifier": dict(template.settings), "calibration": calibration.to_dict(), "shapes": shapes},
        verifier_arrays=arrays,
        calibration_set=calibration_set,
        validation=validation,
        training_provenance=template.metadata.provenance,
    )


def _check_enough_trials(is_enough: bool, data: ExcerptSet, trials: Trials) -> None:
    if not is_enough:
        same_count = int(trials.is_same_speaker.sum())
        raise DataError(
            f"{data.path}: gives too few trials ({same_count:,} of one speaker, {len(trials.scores) - same_count:,} of "
            "two, over all channels and durations); give more speakers, each with recordings from several sessions"
        )
