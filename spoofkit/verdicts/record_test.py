"""Adding the error rates of a test set to a system, and verifying whether that set is held out."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray
from spoofkit.errors import DataError, format_count
from spoofkit.extraction.feature_source import adapt_job_to_networks
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.io.datadir import is_data_directory
from spoofkit.io.trials import Trials, join_scores, match_rows, read_key, read_scores
from spoofkit.models.loading import ModelReference, load_model
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.runtime.output_record import read_output_record
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.verdicts.abstention import Assessment
from spoofkit.verdicts.calibrate_system import get_display_name
from spoofkit.verdicts.calibrated_system import CalibratedSystem
from spoofkit.verdicts.data_overlap import DataOverlap, format_utterances, identify_key_rows
from spoofkit.verdicts.error_rates import DataRole, ErrorRates
from spoofkit.verdicts.shortcuts import read_audit_shortcuts
from spoofkit.verdicts.system import System

log = logging.getLogger(__name__)

_BOUND_TOLERANCE = 1e-6
_SCORE_TOLERANCE = 1e-3  # nats; scores differ by less between devices
_UNVERIFIED_CAVEAT = (
    "the scores could not be traced to this system and these recordings; "
    "give `score` an output file, or give `record-test` a data directory as the key"
)


@dataclass(frozen=True)
class ScoredTestSet:
    """The inputs of `record_test`.

    Attributes
    ----------
    scores_path : path-like
        The system's scores on the set.
    key_path : path-like
        Its labels, or its data directory.
    data_name : str, optional
        What `check` calls the set; by default the last component of `key_path`.
    audit_path : path-like, optional
        A saved audit of the system's data, whose shortcuts the system will report.
    skipped_ids : collection of str
        The utterances that `--skip-bad` left without a score. They are removed from the key.
    """

    scores_path: StrPath
    key_path: StrPath
    data_name: str | None = None
    audit_path: StrPath | None = None
    skipped_ids: Collection[str] = ()


class _Verification(NamedTuple):
    """What the audio behind the scores shows: its `overlap` with the system's data, and what is out of distribution."""

    overlap: DataOverlap
    outlier_ids: Collection[str]


def record_test(system_path: StrPath, test_set: ScoredTestSet, output_path: StrPath, job: Job) -> System:
    """Write and return a copy of the system in `system_path` that also has its error rates on `test_set`.

    The scores are verified by the record that `score` attached to them or, without one, by scoring the key's audio on
    the workers of `job`. The rates count as held out only if that succeeds, the speakers are known and new, and the
    system has no caveat.

    Raises
    ------
    DataError
        If the scores are not this system's, or the set holds recordings that trained or calibrated it.
    """
    system = load_model(system_path)
    if not isinstance(system, System):
        raise DataError(f"{system_path}: is of kind {system.kind}, where a system file is needed")
    input_paths = [system.path, test_set.scores_path, test_set.key_path, test_set.audit_path]
    with open_output(output_path, create_model_output_type(system.kind), input_paths, job) as output:
        scores = read_scores(test_set.scores_path)
        trials = join_scores(_read_scored_key(test_set), scores, allow_extra_rows=True)
        _check_bounds(system, trials, test_set.scores_path)
        verification = _read_score_record(system, test_set.scores_path, scores, trials)
        verification = verification or _rescore_audio(system, trials, test_set, job)
        caveats = _check_independence(system, trials, verification.overlap if verification else None)
        is_decided = _find_decided_trials(system, trials, verification.outlier_ids if verification else ())
        if test_set.audit_path:
            system = _add_audit(system, test_set.audit_path)

        data_name = test_set.data_name or get_display_name(test_set.key_path)
        rates = ErrorRates.from_llrs(trials.scores["score"], is_decided, trials, data_name, DataRole.TEST)
        rates = replace(rates, is_held_out=not caveats and not system.list_caveats(), caveats=tuple(caveats))
        system = replace(system, error_rates=[rates, *system.error_rates])
        system.save(output.path)
    return system


def _read_scored_key(test_set: ScoredTestSet) -> Trials:
    key = read_key(test_set.key_path)
    is_skipped = key.get_column("utt").match_values(test_set.skipped_ids)
    if not is_skipped.any():
        return key
    log.warning("%s: left out %s that scoring skipped", key.path, format_count(int(is_skipped.sum()), "utterance"))
    return key.select_rows(np.flatnonzero(~is_skipped))


def _check_bounds(system: System, trials: Trials, scores_path: StrPath) -> None:
    llrs = trials.scores["score"]
    min_llr = system.calibration.min_llr
    max_llr = system.calibration.max_llr
    if llrs.min() < min_llr - _BOUND_TOLERANCE or llrs.max() > max_llr + _BOUND_TOLERANCE:
        raise DataError(
            f"{scores_path}: has scores outside {min_llr:.3g} to {max_llr:.3g}, the bounds of {system.path}, so they "
            "are another model's; score the test set with this system"
        )


def _find_decided_trials(system: System, trials: Trials, outlier_ids: Collection[str]) -> BoolArray | None:
    if not system.abstention_rule:
        return None
    is_outlier = trials.get_column("utt").match_values(outlier_ids)
    return ~is_outlier & ~system.abstention_rule.find_neutral_llrs(trials.scores["score"])


def _read_score_record(system: System, scores_path: StrPath, scores: Trials, trials: Trials) -> _Verification | None:
    """Return what `score` recorded about `trials`, or None if the file has no valid record."""
    record = read_output_record(scores_path)
    if not record or "system" not in record:
        return None
    if record["system"] != system.compute_digest():
        raise DataError(f"{scores_path}: holds another model's scores; score the test set with {system.path}")
    if record["utterance_count"] != len(scores):  # a merge of shards, one of which had no valid record
        return None
    overlap = DataOverlap.from_dict(record)
    # The key may select a subset of the scores, and may spell the ids differently.
    tested_rows = match_rows(trials, scores, allow_extra_rows=True)
    scored_ids = scores.get_column("utt").select_rows(tested_rows)
    tested_ids = set(scored_ids.list_distinct())
    outlier_rows = np.flatnonzero(scored_ids.match_values(set(record.get("out_of_distribution", ()))))
    overlap = replace(
        overlap,
        seen_recordings=sorted(tested_ids.intersection(overlap.seen_recordings)),
        seen_speakers=sorted(tested_ids.intersection(overlap.seen_speakers)),
    )
    return _Verification(overlap, set(trials.get_column("utt").select_rows(outlier_rows).list_texts()))


def _rescore_audio(system: System, trials: Trials, test_set: ScoredTestSet, job: Job) -> _Verification | None:
    """Check the scores against the audio of the key's data directory. Return None if there is no audio."""
    key_path = os.fspath(test_set.key_path)
    directory = (os.path.dirname(key_path) or ".") if os.path.basename(key_path) == "utt2label" else key_path
    if not is_data_directory(directory):
        return None
    expected_llrs = dict(zip(trials.get_column("utt").list_texts(), trials.scores["score"].tolist(), strict=True))
    job = adapt_job_to_networks(replace(job, skip_bad=False), system.list_input_specs())
    task = partial(_reproduce_score, ModelReference.from_name(system.path), job.device_options)
    try:
        results = list(RecordingSource(directory).map_with_arguments(task, expected_llrs, job, "verifying"))
    except DataError as error:
        log.warning("the scores cannot be verified from the audio: %s", str(error).partition("\n")[0])
        return None
    mismatched_ids = [result.id for result in results if result.value is None]
    if mismatched_ids:
        raise DataError(
            f"{test_set.scores_path}: differs from what {system.path} gives for {format_utterances(mismatched_ids)} "
            f"of {directory}, so the scores are edited, another model's or of other audio; score the test set again"
        )
    identities = {result.id: result.identity for result in results}
    assessments = {result.id: result.value for result in results if result.value}
    overlap = DataOverlap.from_identities(system.metadata.provenance, identities)
    return _Verification(overlap, set(system.list_refused_ids(assessments)))


def _reproduce_score(
    reference: ModelReference, device: DeviceOptions, recording: Recording, expected_llr: float
) -> Assessment | None:
    """Return the assessment of the audio, or of an archive of its features, that has `expected_llr`; else None."""
    system = reference.load_model_as(System)
    methods = [system.assess_audio]
    if isinstance(system, CalibratedSystem):
        methods.append(system.assess_untrimmed_audio)
    for assess_audio in methods:
        assessment = assess_audio(recording, recording.utterance.id, device)
        if abs(assessment.llr - expected_llr) <= _SCORE_TOLERANCE:
            return assessment
    return None


def _check_independence(system: System, trials: Trials, scored_overlap: DataOverlap | None) -> list[str]:
    """Refuse recordings that the system has seen, and return the other reasons why `trials` may not be held out."""
    provenance = system.metadata.provenance
    if scored_overlap:
        overlap = scored_overlap.add_key(provenance, trials)
    else:
        overlap = DataOverlap.from_identities(provenance, identify_key_rows(trials))
    if overlap.seen_recordings:
        raise DataError(
            f"{trials.path}: lists recordings that trained or calibrated {system.path}, or copies of them: "
            f"{format_utterances(overlap.seen_recordings)}; test on other recordings, or train the system again"
        )
    caveats = []
    if not scored_overlap:
        caveats.append(_UNVERIFIED_CAVEAT)
    elif overlap.unknown_recordings:
        caveats.append("the scored archive does not identify its recordings; score the audio, or extract it again")
    if overlap.seen_speakers:
        caveats.append(
            f"speakers who trained or calibrated the system are in {format_utterances(overlap.seen_speakers)}"
        )
    if overlap.unknown_speakers:
        caveats.append("some of the test recordings have unknown speakers, who may have trained the system")
    return caveats


def _add_audit(system: System, audit_path: StrPath) -> System:
    """Return `system` with the shortcuts of a saved audit. Any shortcut also withdraws the claims of earlier tests."""
    shortcuts = read_audit_shortcuts(audit_path)
    if not shortcuts:
        return system
    return replace(
        system,
        shortcuts=list(dict.fromkeys([*system.shortcuts, *shortcuts])),
        error_rates=[replace(rates, is_held_out=False) for rates in system.error_rates],
    )
