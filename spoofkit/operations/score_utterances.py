"""Scoring each utterance of an input with a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.feature_source import (
    AudioSource,
    BatchedNetworkSource,
    FeatureSource,
    adapt_job_to_networks,
    is_archive,
    open_feature_source,
)
from spoofkit.extraction.recording_source import RecordingSource, UtteranceResult
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.io.columns import Column
from spoofkit.io.datadir import Utterance
from spoofkit.io.trials import write_scores
from spoofkit.models.base import Classifier, Model
from spoofkit.models.loading import ModelReference
from spoofkit.neural.device import DeviceOptions
from spoofkit.operations.trial_selection import read_skip_reasons
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import SCORES, open_output
from spoofkit.verdicts.data_overlap import DataOverlap

if TYPE_CHECKING:
    from spoofkit.verdicts.abstention import Assessment
    from spoofkit.verdicts.system import System


class _ScoringPlan(NamedTuple):
    """The files and any audio that scoring reads, and a function that scores them, given the progress bar's label."""

    input_paths: list[str]
    utterances: Sequence[Utterance]
    compute_scores: Callable[[str], Iterator[UtteranceResult[object]]]


def score_utterances(reference: ModelReference, input_path: StrPath, output_path: StrPath, job: Job) -> None:
    """Write an `utt score` line, or `utt class margin` for a classifier, for each utterance of an input.

    The scores of a calibrated system carry the record by which `record-test` verifies them, and a warning
    lists the utterances on which `check` would give no verdict.

    Parameters
    ----------
    reference : ModelReference
        The model.
    input_path : path-like
        Audio, or an archive.
    output_path : path-like
        The score file; `-` is standard output.
    job : Job
        Where and how the work runs.
    """
    model = reference.load_model()
    system = _load_system(reference)
    if model.accepts_low_rates:
        job = replace(job, audio_options=replace(job.audio_options, allow_upsample=True))
    needs_audio = system is not None and not system.scores_whole_input and not is_archive(input_path)
    if model.accepts_features and not needs_audio:
        plan = _plan_from_features(reference, input_path, job)
    else:
        plan = _plan_from_recordings(reference, input_path, job)
    input_paths = [model.path, *list_embedder_paths(model.input_spec, model.path), *plan.input_paths]

    with open_output(output_path, SCORES, input_paths, job) as output:
        if is_archive(input_path):  # evaluation must learn of the utterances that extraction skipped
            job.state.skipped.update(read_skip_reasons(input_path))
        results = list(plan.compute_scores("scoring"))
        id_columns = [Column.from_text(result.id for result in results)]
        scores = [result.value for result in results]
        if system:
            from spoofkit.verdicts.refusal_report import log_refusals

            assessments = {result.id: cast("Assessment", result.value) for result in results}
            scores = [assessment.llr for assessment in assessments.values()]
            identities = {result.id: result.identity for result in results}
            output.record.update(system.create_score_record(identities, assessments))
            log_refusals(reference, assessments, plan.utterances, job)
        elif isinstance(model, Classifier):
            class_names, margins = zip(*scores, strict=True)
            id_columns.append(Column.from_text(class_names))
            scores = list(margins)
        if not system:
            output.record.update(_describe_training_overlap(model, results))
        write_scores(output.path, id_columns, np.array(scores))


def _describe_training_overlap(model: Model, results: Sequence[UtteranceResult[object]]) -> dict[str, list[str]]:
    """Return the record of the utterances whose recording or speaker trained `model`; empty if there are none."""
    provenance = model.metadata.provenance
    if model.input_spec.list_embeddings():  # Other models do not pay for the import of the embedders.
        from spoofkit.verdicts.system_parts import collect_training_provenance

        provenance = collect_training_provenance(model)
    overlap = DataOverlap.from_identities(provenance, {result.id: result.identity for result in results})
    return overlap.to_dict() if overlap.seen_recordings or overlap.seen_speakers else {}


def _load_system(reference: ModelReference) -> System | None:
    """Return the model if it is a system. Other models do not pay for the import of `verdicts`."""
    model = reference.load_model()
    return cast("System", model) if model.gives_verdicts else None


def _plan_from_features(reference: ModelReference, input_path: StrPath, job: Job) -> _ScoringPlan:
    model = reference.load_model()
    source = open_feature_source(input_path, model.input_spec, model.path, job)
    return _ScoringPlan(
        list(source.list_files()),
        _list_utterances(source),
        partial(source.map_features, partial(_score_features, reference)),
    )


def _list_utterances(source: FeatureSource) -> Sequence[Utterance]:
    if isinstance(source, BatchedNetworkSource):
        return _list_utterances(source.input_source)
    return source.recordings.data.utterances if isinstance(source, AudioSource) else []


def _plan_from_recordings(reference: ModelReference, input_path: StrPath, job: Job) -> _ScoringPlan:
    job = adapt_job_to_networks(job, reference.load_model().list_input_specs())
    source = RecordingSource(input_path)
    task = partial(_score_recording, reference, job.device_options)
    return _ScoringPlan(
        list(source.data.list_files()), source.data.utterances, partial(source.map_recordings, task, job)
    )


def _score_features(reference: ModelReference, features: FeatureMatrix) -> object:
    system = _load_system(reference)
    return system.assess_features(features) if system else reference.load_model().score(features)


def _score_recording(reference: ModelReference, device: DeviceOptions, recording: Recording) -> object:
    system = _load_system(reference)
    score_audio = system.assess_audio if system else reference.load_model().score_audio
    return score_audio(recording, recording.utterance.id, device)
