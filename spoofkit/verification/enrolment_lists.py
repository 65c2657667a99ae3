"""Which utterances enrol each speaker and each cohort speaker."""

import logging
import os
from collections.abc import Mapping, Sequence

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.extraction.recording_source import resolve_id
from spoofkit.io.atomic import StrPath
from spoofkit.io.mappings import read_mapping, resolve_list_path
from spoofkit.io.speaker_lists import group_pairs, read_speaker_utterances

log = logging.getLogger(__name__)

type SpeakerUtterances = Mapping[str, Sequence[str]]

_MIN_COHORT_SPEAKERS = 3


def read_enrolment_list(spk2utt_path: StrPath, available_ids: Sequence[str]) -> SpeakerUtterances:
    """Return each speaker's utterance ids from `spk2utt_path`, resolved against the input's `available_ids`."""
    known_ids = set(available_ids)
    speakers = read_speaker_utterances(spk2utt_path, known_ids)
    if not speakers:
        raise DataError(f"{spk2utt_path}: names no speaker; give `speaker utt utt ...` lines")
    has_swapped_columns = known_ids.issuperset(speakers) and known_ids.isdisjoint(_collect_ids(speakers))
    if has_swapped_columns:
        raise DataError(f"{spk2utt_path}: has `utt speaker` lines; give spk2utt, with `speaker utt utt ...` lines")
    return {speaker: [resolve_id(name, known_ids) for name in names] for speaker, names in speakers.items()}


def add_copies(speakers: SpeakerUtterances, copies_path: StrPath) -> SpeakerUtterances:
    """Return `speakers` with each utterance replaced by its copies in `copies_path`, a utt2source or its directory."""
    source_by_copy = read_mapping(resolve_list_path(copies_path, "utt2source"))
    copies_by_source = group_pairs((source_id, copy_id) for copy_id, source_id in source_by_copy.items())
    if _collect_ids(speakers).isdisjoint(copies_by_source):
        raise DataError(f"{copies_path}: holds no copy of any listed utterance; augment the enrolment data")
    return {
        speaker: [copy_id for source_id in source_ids for copy_id in copies_by_source.get(source_id, [source_id])]
        for speaker, source_ids in speakers.items()
    }


def read_cohort_list(
    input_path: StrPath, spk2utt_path: StrPath | None, available_ids: Sequence[str], enrolled: SpeakerUtterances
) -> SpeakerUtterances:
    """Return each cohort speaker's utterance ids, with a warning if the cohort overlaps the `enrolled` speakers.

    Without `spk2utt_path`, the speakers are those of the data directory `input_path`, or else each of the input's
    `available_ids` is a speaker.
    """
    has_utt2spk = os.path.isdir(input_path) and os.path.exists(resolve_list_path(input_path, "utt2spk"))
    if spk2utt_path or has_utt2spk:
        cohort = read_enrolment_list(spk2utt_path or input_path, available_ids)
    else:
        cohort = {utterance_id: [utterance_id] for utterance_id in available_ids}
    if len(cohort) < _MIN_COHORT_SPEAKERS:
        raise DataError(f"{input_path}: a cohort of {format_count(len(cohort), 'speaker')} is too small; give dozens")
    shared_ids = (enrolled.keys() & cohort.keys()) | (_collect_ids(enrolled) & _collect_ids(cohort))
    if shared_ids:
        log.warning(
            "%s: the cohort should be other people, but shares %s with the enrolled",
            input_path,
            format_truncated_list(sorted(shared_ids)),
        )
    return cohort


def _collect_ids(speakers: SpeakerUtterances) -> set[str]:
    return {utterance_id for utterance_ids in speakers.values() for utterance_id in utterance_ids}
