"""Enrolling speakers, and the cohort that their scores are normalised against."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.extraction.embedder_paths import list_embedder_paths
from spoofkit.extraction.feature_source import FeatureSource, is_archive, read_archive_spec
from spoofkit.io.atomic import StrPath
from spoofkit.io.datadir import read_audio_set
from spoofkit.io.model_file import MAX_ARRAY_BYTES
from spoofkit.neural.pretrained_weights import resolve_model_path
from spoofkit.numerics.score_normalisation import compute_impostor_moments
from spoofkit.runtime.job import Job, get_source_state
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.verification.enrolled_speakers import EnrolledSpeakers, hash_enrolment
from spoofkit.verification.enrolment_lists import (
    SpeakerUtterances,
    add_copies,
    read_cohort_list,
    read_enrolment_list,
)
from spoofkit.verification.verifier import Verifier, VerifierOptions
from spoofkit.verification.verifier_input import create_template, open_verifier_input
from spoofkit.verification.verifiers.verifier_system import CalibratedVerifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CohortOptions:
    """How scores are normalised against other speakers.

    Attributes
    ----------
    input_path : str
        The cohort's audio or archive.
    spk2utt_path : str, optional
        Its speakers; by default those of its data directory, or else one per utterance.
    top_count : int
        Use only this many of the highest cohort scores; 0 means all.
    method : str
        "z", "t", or "s" for their mean.
    """

    input_path: str
    spk2utt_path: str | None = None
    top_count: int = 0
    method: str = "s"


@dataclass(frozen=True)
class EnrolmentOptions:
    """The options of `enroll`.

    Attributes
    ----------
    verifier : VerifierOptions
        Those of the verifier.
    copies_path : str, optional
        The output of `augment`; each listed utterance then stands for all of its copies.
    cohort : CohortOptions, optional
        Those of score normalisation.
    """

    verifier: VerifierOptions = field(default_factory=VerifierOptions)
    copies_path: str | None = None
    cohort: CohortOptions | None = None


class _SpeakerModels(NamedTuple):
    names: list[str]
    models: FloatArray
    enrolment_fingerprints: list[int]


def enroll_speakers(
    model_name: str,
    spk2utt_path: StrPath,
    input_path: StrPath,
    output_path: StrPath,
    options: EnrolmentOptions,
    job: Job,
) -> EnrolledSpeakers:
    """Enrol the speakers of the job's shard, and write them to `output_path`.

    Parameters
    ----------
    model_name : str
        A model with a verifier, a network's checkpoint, or the name of a published network.
    spk2utt_path : path-like
        Each speaker's utterances, or a data directory.
    input_path : path-like
        Their audio or archive.
    output_path : path-like
        The speakers file.
    options : EnrolmentOptions
        The further settings.
    job : Job
        Where and how the work runs.
    """
    model_path = resolve_model_path(model_name)
    archive_spec = read_archive_spec(input_path) if is_archive(input_path) else None
    template = create_template(model_name, model_path, archive_spec, options.verifier)
    verifier = template.verifier
    cohort = options.cohort
    if cohort and not verifier.supports_cohort:
        raise DataError(f"{model_name}: its scores are log odds, which a cohort does not normalise; drop --cohort")

    spec = template.input_spec
    if archive_spec is None or archive_spec.title != spec.title:
        spec = verifier.select_enrolment_spec(spec)
    unsharded_job = replace(job, shard=None)  # a shard is a set of speakers, with all of their utterances
    source = open_verifier_input(verifier, input_path, spec, model_path, unsharded_job)
    input_paths = [model_path, spk2utt_path, options.copies_path, *source.list_files()]
    input_paths += list_embedder_paths(template.input_spec, model_path)
    cohort_source = None
    if cohort:
        cohort_source = open_verifier_input(verifier, cohort.input_path, spec, model_path, unsharded_job)
        input_paths += [cohort.spk2utt_path, *cohort_source.list_files()]

    with open_output(output_path, create_model_output_type(EnrolledSpeakers.kind), input_paths, job) as output:
        listed_speakers = read_enrolment_list(spk2utt_path, source.list_ids())
        speakers = add_copies(listed_speakers, options.copies_path) if options.copies_path else listed_speakers
        enrolled_models = _estimate_models(verifier, _select_shard(speakers, input_path, job), source, input_path)
        model = replace(
            template,
            names=enrolled_models.names,
            speaker_models=enrolled_models.models,
            enrolment_fingerprints=np.sort(np.array(enrolled_models.enrolment_fingerprints, np.uint64)),
            shard_manifest=job.shard_manifest,
        )
        if cohort and cohort_source:
            model = _add_cohort(model, cohort, cohort_source, listed_speakers)
        model.save(output.path)
    if isinstance(verifier, CalibratedVerifier) and (indices := verifier.find_unusable_models(model.speaker_models)):
        log.warning(
            "%s: has under %g s of clear speech for %s, whose trials will all get a log-likelihood ratio of 0",
            input_path,
            verifier.calibration.min_speech_seconds,
            format_truncated_list([model.names[index] for index in indices]),
        )
    return model


def _select_shard(speakers: SpeakerUtterances, input_path: StrPath, job: Job) -> SpeakerUtterances:
    if not job.shard:
        return speakers
    names = sorted(speakers)
    utterances = [] if is_archive(input_path) else read_audio_set(input_path).utterances
    audio_states = list(map(get_source_state, utterances))
    shard_names = job.select_shard_items(names, [len(speakers[name]) for name in names], audio_states)
    return {name: speakers[name] for name in shard_names}


def _estimate_models(
    verifier: Verifier, speakers: SpeakerUtterances, source: FeatureSource, input_path: StrPath
) -> _SpeakerModels:
    """Each utterance is read once, however many speakers it serves. Statistics are freed as speakers complete."""
    names = sorted(speakers)
    names_by_utterance = defaultdict(list)
    for name in names:
        for utterance_id in set(speakers[name]):
            names_by_utterance[utterance_id].append(name)
    pending_counts = Counter({name: len(set(speakers[name])) for name in names})
    statistics: dict[str, FloatArray] = {}
    models: dict[str, FloatArray] = {}
    fingerprints = []
    for result in source.map_features(verifier.accumulate_statistics, "enrolling", list(names_by_utterance)):
        _check_model_array_size(len(names), result.value.size)
        for name in names_by_utterance[result.id]:
            fingerprints.append(hash_enrolment(name, result.id, result.identity))
            statistics[name] = statistics.get(name, 0.0) + result.value
            pending_counts[name] -= 1
            if not pending_counts[name]:
                models[name] = verifier.estimate_speaker_model(statistics.pop(name))
    for name, partial_statistics in statistics.items():  # --skip-bad left out some of their utterances
        models[name] = verifier.estimate_speaker_model(partial_statistics)

    missing_names = [name for name in names if name not in models]
    if missing_names:
        raise DataError(
            f"{input_path}: has no usable audio for {format_truncated_list(missing_names)}; "
            "repair it, or leave those speakers out"
        )
    stacked_models = np.empty((len(names), *models[names[0]].shape), np.float32)
    for index, name in enumerate(names):
        stacked_models[index] = models.pop(name)
    return _SpeakerModels(names, stacked_models, fingerprints)


def _add_cohort(
    model: EnrolledSpeakers, cohort: CohortOptions, source: FeatureSource, enrolled_speakers: SpeakerUtterances
) -> EnrolledSpeakers:
    cohort_speakers = read_cohort_list(cohort.input_path, cohort.spk2utt_path, source.list_ids(), enrolled_speakers)
    cohort_settings = {"norm": cohort.method, "cohort": len(cohort_speakers), "cohort_top": cohort.top_count}
    model = replace(model, settings={**model.settings, **cohort_settings})
    if cohort.method in ("z", "s"):
        utterance_ids = [utterance_id for ids in cohort_speakers.values() for utterance_id in ids]
        scores = _score_cohort(model, utterance_ids, source)
        model = replace(model, impostor_moments=compute_impostor_moments(scores.T, cohort.top_count))
    if cohort.method in ("t", "s"):
        cohort_models = _estimate_models(model.verifier, cohort_speakers, source, cohort.input_path).models
        _check_model_array_size(len(model.names) + len(cohort_models), cohort_models[0].size)
        model = replace(model, speaker_models=np.concatenate((model.speaker_models, cohort_models)))
    return model


def _score_cohort(model: EnrolledSpeakers, utterance_ids: Sequence[str], source: FeatureSource) -> FloatArray:
    """Return the raw scores, shape (utterance_count, speaker_count)."""
    score_all_speakers = partial(
        model.verifier.score_speakers, speaker_models=model.speaker_models, speaker_indices=np.arange(len(model.names))
    )
    results = source.map_features(score_all_speakers, "cohort", utterance_ids)
    return np.stack([result.value.astype(np.float32) for result in results])


def _check_model_array_size(speaker_count: int, values_per_speaker: int) -> None:
    if speaker_count * values_per_speaker * np.dtype(np.float32).itemsize > MAX_ARRAY_BYTES:
        raise DataError(
            f"{speaker_count:,} speakers of {values_per_speaker:,} values exceed 2 GiB; enrol them in parts"
        )
