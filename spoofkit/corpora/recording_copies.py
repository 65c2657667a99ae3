"""Finding the utterances of a data directory that are copies of one another."""

import logging
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import soundfile

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.io.provenance import LINEAGE_COLUMN, UNKNOWN, identify_utterance
from spoofkit.runtime.job import Job

log = logging.getLogger(__name__)

_FORMATS_WITH_EXACT_LENGTH = ("WAV", "WAVEX", "FLAC", "AIFF", "NIST", "RF64", "W64", "CAF", "AU")
_MAX_DECLARED_SAMPLES = 1 << 36  # A streamed FLAC file has no length, which libsndfile reports as the largest integer.


def list_copy_keys(data: DataDir, job: Job) -> Iterator[tuple[int, Hashable]]:
    """Yield pairs of an index into `data.utterances` and a key. Utterances that share a key are copies.

    Copies are equal ranges of one file, a whole file and its segments, files with the same samples, and utterances
    with a common original in utt2lineage or utt2source.
    """
    unsegmented_sources = {utterance.source for utterance in data.utterances if not utterance.is_segment}
    duplicate_fingerprints = _find_duplicate_files(data.utterances, job)
    for index, utterance in enumerate(data.utterances):
        if utterance.source in duplicate_fingerprints:
            yield index, duplicate_fingerprints[utterance.source]
        elif utterance.source in unsegmented_sources:
            yield index, utterance.source
        else:
            yield index, (utterance.source, utterance.start, utterance.end)
    if "source" in data.columns:
        yield from _list_source_keys(data)
    if LINEAGE_COLUMN in data.columns:
        yield from _list_lineage_keys(data, job)


def _list_source_keys(data: DataDir) -> Iterator[tuple[int, Hashable]]:
    utterance_ids = data.list_ids()
    known_ids = set(utterance_ids)
    for index, utterance_id in enumerate(utterance_ids):
        yield index, ("id", utterance_id)
        listed_id = data.columns["source"].get(utterance_id)
        source_id = listed_id if listed_id in known_ids else data.get_source_id(utterance_id)
        if source_id:
            yield index, ("id", source_id)


def _list_lineage_keys(data: DataDir, job: Job) -> Iterator[tuple[int, Hashable]]:
    """Yield the fingerprint of each utterance's original. Any utterance without a lineage may be such an original."""
    originals = [utterance for utterance in data.utterances if utterance.id not in data.columns[LINEAGE_COLUMN]]
    fingerprints = _compute_fingerprints(originals, job)
    for index, utterance in enumerate(data.utterances):
        identity = identify_utterance(utterance.id, fingerprints.get(utterance.id, UNKNOWN), data.columns)
        if identity.original != UNKNOWN:
            yield index, identity.original


def _find_duplicate_files(utterances: Sequence[Utterance], job: Job) -> dict[str, int]:
    """Return the fingerprint of each source whose samples equal another's. Only sources of equal length are decoded."""
    recordings = [Utterance(source, source) for source in dict.fromkeys(utterance.source for utterance in utterances)]
    sample_counts = dict(
        job.map_utterances(partial(_count_samples, job.audio_options), _select_readable(recordings, job), "measuring")
    )
    unreadable_sources = [recording.source for recording in recordings if not sample_counts.get(recording.id)]
    if unreadable_sources:
        log.warning(
            "cannot read %s, so exact copies of them may be in different parts: %s; "
            "run `spoofkit validate-data`, or pass --allow-pipes for commands",
            format_count(len(unreadable_sources), "recording"),
            format_truncated_list(unreadable_sources),
        )
    length_counts = Counter(filter(None, sample_counts.values()))
    candidates = [recording for recording in recordings if length_counts[sample_counts.get(recording.id, 0)] > 1]
    fingerprints = _compute_fingerprints(candidates, job)
    fingerprint_counts = Counter(value for value in fingerprints.values() if value != UNKNOWN)
    return {source: fingerprint for source, fingerprint in fingerprints.items() if fingerprint_counts[fingerprint] > 1}


def _select_readable(utterances: Sequence[Utterance], job: Job) -> list[Utterance]:
    return [utterance for utterance in utterances if job.audio_options.allow_pipes or not utterance.is_pipe]


def _compute_fingerprints(utterances: Sequence[Utterance], job: Job) -> dict[str, int]:
    compute_fingerprint = partial(_compute_fingerprint, job.audio_options)
    return dict(job.map_utterances(compute_fingerprint, _select_readable(utterances, job), "comparing"))


def _compute_fingerprint(options: AudioOptions, utterance: Utterance) -> int:
    """Return the fingerprint of the mix, or of channel 0 if the channels differ, or `UNKNOWN` for unreadable audio."""
    for channel_options in (options, replace(options, channel=0)):
        with suppress(DataError):
            return AudioStream(utterance, None, channel_options).compute_fingerprint()
    return UNKNOWN


def _count_samples(options: AudioOptions, recording: Utterance) -> int:
    """Return the samples per channel, from the header if it is reliable, or 0 for unreadable audio."""
    if os.path.isfile(recording.source):
        with suppress(soundfile.SoundFileError), soundfile.SoundFile(os.fsencode(recording.source)) as file:
            if file.format in _FORMATS_WITH_EXACT_LENGTH and 0 < file.frames < _MAX_DECLARED_SAMPLES:
                return int(file.frames)
    with suppress(DataError):
        return sum(map(len, AudioStream(recording, None, replace(options, channel=0))))
    return 0
