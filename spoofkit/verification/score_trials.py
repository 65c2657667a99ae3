"""Scoring trials of enrolled speakers against test utterances."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.recording_source import RecordingSource, resolve_id
from spoofkit.io.atomic import StrPath
from spoofkit.io.columns import Column
from spoofkit.io.provenance import UtteranceIdentity, stack_identities
from spoofkit.io.trials import read_trial_list, write_scores
from spoofkit.models.loading import ModelReference
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import SCORES, open_output
from spoofkit.runtime.shard_manifest import pack_row_indices
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers
from spoofkit.verification.pitch_shift_search import ShiftSearchOptions, search_pitch_shifts
from spoofkit.verification.verifier_input import open_verifier_input
from spoofkit.verification.verifiers.verifier_system import CalibratedVerifier

log = logging.getLogger(__name__)


def score_trials(
    reference: ModelReference,
    trials_path: StrPath | None,
    input_path: StrPath,
    output_path: StrPath,
    job: Job,
    shift_search: ShiftSearchOptions | None = None,
) -> None:
    """Write an `enrol test score` line for each trial, in the order of the list.

    A warning names the test utterances that enrolled their trial's speaker, or whose recording or speaker trained the
    model, because their scores are optimistically biased.

    Parameters
    ----------
    reference : ModelReference
        The enrolled speakers.
    trials_path : path-like, optional
        The trial list. Without one, every utterance is scored against every speaker.
    input_path : path-like
        The test audio or archive.
    output_path : path-like
        The score file.
    job : Job
        Where and how the work runs.
    shift_search : ShiftSearchOptions, optional
        Pitch shifts to undo before scoring.
    """
    speakers = reference.load_model()
    if not isinstance(speakers, EnrolledSpeakers):
        raise DataError(
            f"{reference.name}: is of kind {speakers.kind}, and knows no speakers; trials need `spoofkit enroll`"
        )
    if shift_search and shift_search.radius and isinstance(speakers.verifier, CalibratedVerifier):
        raise DataError(
            f"{reference.name}: gives likelihood ratios, and the highest over several shifts would overstate the "
            "evidence; drop --search, and give the estimated shifts with --undo"
        )
    input_paths = [speakers.path, trials_path, *list_embedder_paths(speakers.input_spec, speakers.path)]
    if shift_search:
        recordings = RecordingSource(input_path)
        available_ids = recordings.list_ids()
        input_paths += [shift_search.estimates_path, *recordings.data.list_files()]
        map_trials = partial(search_pitch_shifts, reference, recordings, options=shift_search, job=job)
    else:
        source = open_verifier_input(speakers.verifier, input_path, speakers.input_spec, speakers.path, job)
        available_ids = source.list_ids()
        input_paths += source.list_files()
        map_trials = partial(source.map_with_arguments, partial(_score_speakers, reference), label="scoring")

    with open_output(output_path, SCORES, input_paths, job) as output:
        speaker_column, test_column = _list_trials(trials_path, speakers.names, available_ids)
        speaker_indices = speakers.find_speaker_indices(speaker_column.list_distinct())[speaker_column.codes]
        rows_by_utterance = _group_rows(test_column, available_ids)
        scores = np.full(len(speaker_indices), np.nan)
        enrolled_ids = []
        identities = {}
        for result in map_trials({id_: speaker_indices[rows] for id_, rows in rows_by_utterance.items()}):
            rows = rows_by_utterance[result.id]
            scores[rows] = result.value
            identities[result.id] = result.identity
            if speakers.find_enrolled_trials(result.id, result.identity, speaker_indices[rows]).any():
                enrolled_ids.append(result.id)
        scored_rows = np.flatnonzero(~np.isnan(scores))  # all, unless --skip-bad or --shard left some out
        id_columns = [speaker_column.select_rows(scored_rows), test_column.select_rows(scored_rows)]
        write_scores(output.path, id_columns, scores[scored_rows])
        if job.shard:
            output.shard_details["rows"] = pack_row_indices(scored_rows, len(scores))
    _warn_of_overlap(input_path, speakers, enrolled_ids, identities)
    if isinstance(speakers.verifier, CalibratedVerifier) and (neutral_count := np.count_nonzero(scores == 0)):
        log.warning(
            "%s: %s got a log-likelihood ratio of 0, because the speech is too short, too noisy or of an uncalibrated "
            "channel; `spoofkit compare` gives the reason for a pair of recordings",
            input_path,
            format_count(int(neutral_count), "trial"),
        )


def _list_trials(
    trials_path: StrPath | None, speaker_names: Sequence[str], utterance_ids: Sequence[str]
) -> tuple[Column, Column]:
    """Return the speaker and the test utterance of each trial."""
    if trials_path:
        trials = read_trial_list(trials_path)
        return trials.columns["speaker"], trials.columns["utt"]
    speaker_rows = np.tile(np.arange(len(speaker_names)), len(utterance_ids))
    utterance_rows = np.repeat(np.arange(len(utterance_ids)), len(speaker_names))
    speaker_column = Column.from_text(speaker_names).select_rows(speaker_rows)
    return speaker_column, Column.from_text(utterance_ids).select_rows(utterance_rows)


def _group_rows(test_column: Column, available_ids: Sequence[str]) -> dict[str, IndexArray]:
    """Return the trial rows of each test utterance id."""
    known_ids = set(available_ids)
    id_column = test_column.rename_values([resolve_id(name, known_ids) for name in test_column.list_distinct()])
    sorted_rows = np.argsort(id_column.codes, kind="stable")
    group_ends = np.cumsum(np.bincount(id_column.codes))
    return dict(zip(id_column.list_distinct(), np.split(sorted_rows, group_ends[:-1]), strict=True))


def _warn_of_overlap(
    input_path: StrPath, speakers: EnrolledSpeakers, enrolled_ids: list[str], identities: dict[str, UtteranceIdentity]
) -> None:
    overlap = speakers.metadata.provenance.find_overlap(stack_identities(list(identities.values())))
    utterance_ids = np.array(list(identities), object)
    has_only_seen_speaker = overlap.has_seen_speaker & ~overlap.has_seen_recording
    for cause, affected_ids in (
        ("enrolled the speaker of a trial", enrolled_ids),
        ("trained the model", utterance_ids[overlap.has_seen_recording].tolist()),
        ("come from speakers who trained the model", utterance_ids[has_only_seen_speaker].tolist()),
    ):
        if affected_ids:
            log.warning(
                "%s: %s also %s, so error rates on these scores are not held out: %s",
                input_path,
                format_count(len(affected_ids), "test utterance"),
                cause,
                format_truncated_list(affected_ids),
            )


def _score_speakers(reference: ModelReference, features: FeatureMatrix, speaker_indices: IndexArray) -> FloatArray:
    return reference.load_model_as(EnrolledSpeakers).score_speakers(features, speaker_indices)
