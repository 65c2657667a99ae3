"""Building a calibrated system from countermeasures and labelled recordings that did not train them."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import BoolArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.feature_source import adapt_job_to_networks
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.provenance import Provenance, UtteranceIdentity
from spoofkit.io.table import parse_number
from spoofkit.io.trials import Trials, check_two_classes, read_labels
from spoofkit.labels import POSITIVE, normalise_label
from spoofkit.models.base import Countermeasure, Model, ModelMetadata, Regressor
from spoofkit.models.loading import ModelReference
from spoofkit.numerics.calibration import fit_calibration
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.verdicts.abstention import fit_abstention_rule
from spoofkit.verdicts.calibrated_system import CalibratedSystem
from spoofkit.verdicts.calibration_data import CalibrationMeasurement, CalibrationTask, sample_utterances
from spoofkit.verdicts.data_overlap import DataOverlap, combine_with_key, format_utterances
from spoofkit.verdicts.error_rates import DataRole, ErrorRates
from spoofkit.verdicts.shift_estimate import fit_error_factor
from spoofkit.verdicts.shortcuts import detect_shortcuts
from spoofkit.verdicts.system import System
from spoofkit.verdicts.system_parts import collect_training_provenance
from spoofkit.verdicts.timeline import WindowCalibration
from spoofkit.verdicts.validated_ranges import ValidatedRanges

log = logging.getLogger(__name__)

_MIN_RECORDINGS_PER_CLASS = 2
_MAX_NONSPEECH_FRACTION = 0.1


@dataclass(frozen=True)
class CalibrationOptions:
    """The settings of `calibrate_system`.

    Attributes
    ----------
    key_path : path-like, optional
        The labels; by default those of the data directory.
    shift_model_path : path-like, optional
        A model that estimates pitch shifts, for a disguise system.
    data_name : str, optional
        What `check` calls the recordings; by default the last component of their path.
    max_per_class : int
        The number of recordings to draw from each class.
    first_window : bool
        The option of `load_model`.
    keep_silence : bool
        Calibrate and score with the leading and trailing silence of the recordings.
    allow_speaker_overlap : bool
        Accept speaker ids that also occur in the training data. No test of the system then counts as held out.
    seed : int
        The seed for drawing recordings and windows.
    """

    key_path: StrPath | None = None
    shift_model_path: StrPath | None = None
    data_name: str | None = None
    max_per_class: int = 2000
    first_window: bool = False
    keep_silence: bool = False
    allow_speaker_overlap: bool = False
    seed: int = 0


@dataclass(frozen=True)
class _Models:
    references: list[ModelReference]
    countermeasures: list[Countermeasure]
    shift_model: Regressor | None = None
    shift_reference: ModelReference | None = None

    def list_all(self) -> list[Model]:
        return [*self.countermeasures, self.shift_model] if self.shift_model else [*self.countermeasures]


@dataclass(frozen=True)
class _CalibrationSet:
    """The measured recordings. `key`, `is_bonafide`, `measurements` and `identities` are in the same order."""

    path: StrPath
    key: Trials
    is_bonafide: BoolArray
    measurements: list[CalibrationMeasurement]
    identities: Mapping[str, UtteranceIdentity]


def calibrate_system(
    model_names: Sequence[str], audio_path: StrPath, output_path: StrPath, options: CalibrationOptions, job: Job
) -> System:
    """Calibrate one or more countermeasures, write the system file, and return the system.

    Parameters
    ----------
    model_names : sequence of str
        The countermeasures, as `load_model` takes them; or one windowed system, such as `general`, to recalibrate.
    audio_path : path-like
        The calibration recordings.
    output_path : path-like
        The system file.
    options : CalibrationOptions
        The settings.
    job : Job
        Where and how the work runs.

    Raises
    ------
    DataError
        If a recording, a copy of one or a speaker trained any of the models, or a class has too few recordings.
    """
    reference = ModelReference.from_name(model_names[0], options.first_window)
    if len(model_names) == 1 and reference.load_model().kind == "windowed-system":
        from spoofkit.verdicts.windowed.recalibration import recalibrate_system

        data_name = options.data_name or get_display_name(audio_path)
        return recalibrate_system(reference, audio_path, output_path, options, data_name, job)
    models = _load_models(model_names, options)
    recordings = RecordingSource(audio_path)
    input_paths = [options.key_path, *recordings.data.list_files()]
    for model in models.list_all():
        input_paths += [model.path, *list_embedder_paths(model.input_spec, model.path)]

    with open_output(output_path, create_model_output_type(CalibratedSystem.kind), input_paths, job) as output:
        training_provenance = Provenance.combine(map(collect_training_provenance, models.list_all()))
        data = _measure_calibration_set(models, recordings, options, job)
        has_speaker_overlap = _check_independence(training_provenance, data, options)
        system = _fit_system(models, data, training_provenance, has_speaker_overlap, options)
        system.save(output.path)
    _log_warnings(system, data)
    return system


def get_display_name(path: StrPath) -> str:
    """Return the last component of `path`, without the extension of a model file."""
    return re.sub(r"\.(h5|pth)$", "", os.path.basename(os.path.abspath(path)))


def _load_models(model_names: Sequence[str], options: CalibrationOptions) -> _Models:
    references = [ModelReference.from_name(name, options.first_window) for name in model_names]
    countermeasures = []
    for reference in references:
        model = reference.load_model()
        if not isinstance(model, Countermeasure):
            raise DataError(
                f"{reference.name}: is of kind {model.kind}, which cannot be a subsystem; "
                "give a countermeasure that scores real against fake and is not yet calibrated"
            )
        countermeasures.append(model)
    if not options.shift_model_path:
        return _Models(references, countermeasures)
    shift_reference = ModelReference.from_name(options.shift_model_path)
    shift_model = shift_reference.load_model()
    if not isinstance(shift_model, Regressor):
        raise DataError(
            f"{options.shift_model_path}: estimates no shift; give --shift a model of `train-svm --estimate`"
        )
    return _Models(references, countermeasures, shift_model, shift_reference)


def _measure_calibration_set(
    models: _Models, recordings: RecordingSource, options: CalibrationOptions, job: Job
) -> _CalibrationSet:
    utterance_ids = recordings.list_ids()
    key = read_labels(recordings.path, utterance_ids, options.key_path or recordings.path)
    is_bonafide = check_two_classes(key) == POSITIVE
    window_positions = sample_utterances(utterance_ids, is_bonafide, options.max_per_class, options.seed)
    job = adapt_job_to_networks(job, [model.input_spec for model in models.countermeasures])
    task = CalibrationTask(models.references, not options.keep_silence, job.device_options, models.shift_reference)
    results = list(recordings.map_with_arguments(task.measure_recording, window_positions, job, "calibrating"))

    identities = {result.id: result.identity for result in results}
    rows = np.flatnonzero([utterance_id in identities for utterance_id in utterance_ids])
    is_bonafide = is_bonafide[rows]
    if not _has_both_classes(is_bonafide):
        raise DataError(
            f"{recordings.path}: calibration needs at least {_MIN_RECORDINGS_PER_CLASS} recordings of each class, and "
            f"hundreds are better; there are {is_bonafide.sum()} real and {(~is_bonafide).sum()} others"
        )
    measurements = [result.value for result in results]
    return _CalibrationSet(recordings.path, key.select_rows(rows), is_bonafide, measurements, identities)


def _has_both_classes(is_bonafide: BoolArray) -> bool:
    return bool(min(is_bonafide.sum(), (~is_bonafide).sum()) >= _MIN_RECORDINGS_PER_CLASS)


def _check_independence(training_provenance: Provenance, data: _CalibrationSet, options: CalibrationOptions) -> bool:
    """Refuse training data, and return whether there is an overlap of speaker ids that `options` allow."""
    overlap = DataOverlap.from_identities(training_provenance, data.identities).add_key(training_provenance, data.key)
    if overlap.seen_recordings:
        raise DataError(
            f"{data.path}: holds training recordings of the models, or copies of them, which would bias the "
            f"calibration: {format_utterances(overlap.seen_recordings)}; calibrate on other speakers' recordings, "
            "such as the dev part that `spoofkit split-data` writes"
        )
    if overlap.seen_speakers and not options.allow_speaker_overlap:
        raise DataError(
            f"{data.path}: holds speakers who trained the models{_format_speakers(overlap.seen_speakers, data.key)}, "
            f"in {format_utterances(overlap.seen_speakers)}; calibrate on other speakers, or pass "
            "--allow-speaker-overlap if different people merely have the same id"
        )
    return bool(overlap.seen_speakers)


def _format_speakers(utterance_ids: Sequence[str], key: Trials) -> str:
    if "speaker" not in key.columns:
        return ""
    is_selected = key.columns["utt"].match_values(set(utterance_ids))
    speaker_ids = key.columns["speaker"].select_rows(np.flatnonzero(is_selected)).list_distinct()
    return f" ({format_truncated_list(sorted(speaker_ids))})" if speaker_ids else ""


def _fit_system(
    models: _Models,
    data: _CalibrationSet,
    training_provenance: Provenance,
    has_speaker_overlap: bool,
    options: CalibrationOptions,
) -> CalibratedSystem:
    head_counts = [len(model.head_names) for model in models.countermeasures]
    scores = np.array([measurement.scores for measurement in data.measurements])
    calibration = fit_calibration(scores, data.is_bonafide, head_counts)
    data_name = options.data_name or get_display_name(data.path)
    identities = combine_with_key(data.identities, data.key)
    summaries = list(map(np.stack, zip(*(measurement.summaries for measurement in data.measurements), strict=True)))
    _, _, speaker_ids = identities.T
    abstention_rule, is_decided = fit_abstention_rule(calibration, scores, summaries, data.is_bonafide, speaker_ids)
    calibration_provenance = Provenance.from_identities(identities)
    provenance = Provenance.combine([training_provenance, calibration_provenance])
    is_disguise = "disguised" in map(normalise_label, data.key.columns["label"].list_distinct())
    profiles = [measurement.profile for measurement in data.measurements]
    return CalibratedSystem(
        ModelMetadata(models.countermeasures[0].input_spec, provenance=provenance),
        countermeasures=models.countermeasures,
        subsystem_names=_list_subsystem_names(models),
        shift_model=models.shift_model,
        shift_error_factor=_fit_shift_error_factor(data) if models.shift_model else None,
        negative_label="disguised" if is_disguise else "fake",
        trims_silence=not options.keep_silence,
        calibration=calibration,
        window_calibration=_fit_window_calibration(data, head_counts),
        validated_ranges=ValidatedRanges.from_measurements([measurement.quality for measurement in data.measurements]),
        abstention_rule=abstention_rule,
        error_rates=[
            ErrorRates.from_llrs(
                calibration.compute_llrs(scores), is_decided, data.key, data_name, DataRole.CALIBRATION
            )
        ],
        shortcuts=detect_shortcuts(profiles, data.is_bonafide, data_name),
        has_speaker_overlap=has_speaker_overlap,
    )


def _fit_shift_error_factor(data: _CalibrationSet) -> float | None:
    """Fit on the bona fide recordings, whose shift is 0, and on those for which the key gives another shift."""
    listed_semitones = np.full(len(data.key), np.nan)
    if "semitones" in data.key.columns:
        listed_semitones[:] = [parse_number(text) or np.nan for text in data.key.columns["semitones"].list_texts()]
    estimates = np.array([measurement.shift for measurement in data.measurements])
    return fit_error_factor(estimates, np.where(data.is_bonafide, 0, listed_semitones))


def _list_subsystem_names(models: _Models) -> list[str]:
    return [
        get_display_name(reference.name) + (f" against {attack}" if attack else "")
        for reference, model in zip(models.references, models.countermeasures, strict=True)
        for attack in model.head_names
    ]


def _fit_window_calibration(data: _CalibrationSet, head_counts: Sequence[int]) -> WindowCalibration | None:
    rows = [row for row, measurement in enumerate(data.measurements) if measurement.window_scores is not None]
    if not _has_both_classes(data.is_bonafide[rows]):
        return None
    scores = np.array([data.measurements[row].window_scores for row in rows])
    return WindowCalibration.fit_scores(scores, data.is_bonafide[rows], head_counts)


def _log_warnings(system: CalibratedSystem, data: _CalibrationSet) -> None:
    if system.calibration.max_llr == 0:
        log.warning("%s: the system is no better than chance on this data, so every ratio will be 1", data.path)
    nonspeech_count = sum(not measurement.quality.has_speech for measurement in data.measurements)
    if nonspeech_count > _MAX_NONSPEECH_FRACTION * len(data.measurements):
        count_text = format_count(nonspeech_count, "recording")
        log.warning(
            "%s: no speech is detected in %s; `check` calls such recordings inconclusive", data.path, count_text
        )
