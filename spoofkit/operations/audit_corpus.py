"""Finding shortcuts in a corpus, and leaks between its sets."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from typing import Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.corpora.speaker_names import find_shared_speakers, remove_unknown_speakers
from spoofkit.dsp.profile import RecordingProfile, measure_profile
from spoofkit.errors import DataError
from spoofkit.evaluation.audit import Audit, OverlapAudit, SetAudit, find_shortcuts
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance, read_audio_set
from spoofkit.io.provenance import LINEAGE_COLUMN, format_lineage, identify_utterance, normalise_speaker
from spoofkit.io.saved_results import write_json
from spoofkit.io.speaker_lists import group_pairs
from spoofkit.io.trials import read_labels
from spoofkit.labels import POSITIVE
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import AUDIT_JSON, open_output, report_skipped

_MAX_EXAMPLES = 20
_DIGEST_LENGTH = 32
_UNKNOWN_SPEAKER = "-"

type ShardContents = Mapping[str, Sequence[Sequence[Any]]]
"""The JSON of one shard: by set name, `Measurement.to_row` of each utterance."""


@dataclass(frozen=True, slots=True)
class Measurement:
    """What an audit needs to know of one utterance.

    Attributes
    ----------
    utterance_id, speaker_id : str
        The speaker is `-` or the utterance id if it is unknown.
    is_positive : bool, optional
        None if the set has no labels.
    digest : str
        A digest of all decoded samples, so that a copy in another lossless format has the same value.
    profile : RecordingProfile
        The cues.
    original : str, optional
        The fingerprint of the recording that the utterance was derived from, or else its own, in hexadecimal.
    source_id : str, optional
        The id of that recording, for a copy that has utt2source but no utt2lineage.
    """

    utterance_id: str
    speaker_id: str
    is_positive: bool | None
    digest: str
    profile: RecordingProfile
    original: str | None = None
    source_id: str | None = None

    @property
    def has_speaker(self) -> bool:
        """Whether the speaker is known."""
        return self.speaker_id not in (_UNKNOWN_SPEAKER, self.utterance_id)

    def to_row(self) -> list[object]:
        """Return the JSON array that a shard stores."""
        return [
            self.utterance_id,
            self.speaker_id,
            self.is_positive,
            self.digest,
            self.profile,
            self.original,
            self.source_id,
        ]

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        """Invert `to_row`."""
        utterance_id, speaker_id, is_positive, digest, cues, *lineage = row
        return cls(utterance_id, speaker_id, is_positive, digest, RecordingProfile(*cues), *lineage)


class _InputSet(NamedTuple):
    data: DataDir
    speaker_ids: Mapping[str, str]
    is_positive: Mapping[str, bool]


def audit_corpus(
    audio_paths: Sequence[str], key_paths: Sequence[str], job: Job, output_path: str | None = None
) -> Audit | None:
    """Audit the sets of a corpus. For a shard, only save its measurements and return None.

    Parameters
    ----------
    audio_paths : sequence of str
        The sets, in any form that `read_audio_set` accepts.
    key_paths : sequence of str
        A key for each set, one for all, or none to use each set's utt2label.
    job : Job
        Decodes the audio.
    output_path : str, optional
        Where to write the JSON.
    """
    input_sets = _read_sets(audio_paths, key_paths)
    if output_path is None:
        audit = _build_audit({name: _measure_set(name, input_set, job) for name, input_set in input_sets.items()})
        report_skipped(job)
        return audit
    input_paths = chain(key_paths, *(input_set.data.list_files() for input_set in input_sets.values()))
    with open_output(output_path, AUDIT_JSON, input_paths, job):
        sets = {name: _measure_set(name, input_set, job) for name, input_set in input_sets.items()}
        if job.shard:
            write_json(output_path, {name: list(map(Measurement.to_row, rows)) for name, rows in sets.items()})
            return None
        audit = _build_audit(sets)
        write_json(output_path, audit)
        return audit


def combine_measurements(shards: Sequence[ShardContents]) -> Audit:
    """Return the audit of all `shards` together."""
    return _build_audit(
        {name: [Measurement.from_row(row) for shard in shards for row in shard[name]] for name in shards[0]}
    )


def _read_sets(audio_paths: Sequence[str], key_paths: Sequence[str]) -> dict[str, _InputSet]:
    if len(key_paths) not in (0, 1, len(audio_paths)):
        raise DataError(
            f"{len(key_paths)} keys for {len(audio_paths)} sets; give --key once, or once for each set in order"
        )
    names = [os.path.basename(os.path.abspath(path)) for path in audio_paths]
    if len(set(names)) < len(names):
        names = [f"{number}: {path}" for number, path in enumerate(audio_paths, 1)]
    has_shared_key = 0 < len(key_paths) < len(audio_paths)
    return {
        name: _read_set(audio_path, key_paths[index % len(key_paths)] if key_paths else None, has_shared_key)
        for index, (name, audio_path) in enumerate(zip(names, audio_paths, strict=True))
    }


def _read_set(audio_path: str, key_path: str | None, has_shared_key: bool) -> _InputSet:
    data = read_audio_set(audio_path)
    speaker_ids = data.columns.get("spk", {})
    is_positive = {}
    if key_path or "label" in data.columns:
        utterance_ids = data.list_ids()
        labels = read_labels(audio_path, utterance_ids, key_path or audio_path, has_shared_key)
        if "speaker" in labels.columns:
            speaker_ids = dict(zip(utterance_ids, labels.get_column("speaker").list_texts(), strict=True))
        if labels.classes is not None:
            is_positive = dict(zip(utterance_ids, (labels.classes == POSITIVE).tolist(), strict=True))
    return _InputSet(data, remove_unknown_speakers(speaker_ids, data.columns), is_positive)


def _measure_set(name: str, input_set: _InputSet, job: Job) -> list[Measurement]:
    columns = input_set.data.columns
    utterances = job.select_shard(input_set.data.utterances)
    results = job.map_utterances(partial(_measure_audio, job.audio_options), utterances, f"auditing {name}")
    measurements = []
    for utterance_id, (profile, digest, fingerprint) in results:
        has_lineage = utterance_id in columns.get(LINEAGE_COLUMN, {})
        measurement = Measurement(
            utterance_id=utterance_id,
            speaker_id=input_set.speaker_ids.get(utterance_id, _UNKNOWN_SPEAKER),
            is_positive=input_set.is_positive.get(utterance_id),
            digest=digest,
            profile=profile,
            original=format_lineage(identify_utterance(utterance_id, fingerprint, columns).original),
            source_id=None if has_lineage else input_set.data.get_source_id(utterance_id),
        )
        measurements.append(measurement)
    return measurements


def _measure_audio(options: AudioOptions, utterance: Utterance) -> tuple[RecordingProfile, str, int]:
    """Return the profile, the digest and the fingerprint, from one pass over the audio."""
    audio = AudioStream(utterance, None, options)
    digest = hashlib.sha256()

    def hash_blocks() -> Iterator[Samples]:
        for block in audio:
            digest.update(block.data)
            yield block

    profile = measure_profile(hash_blocks(), audio.rate)
    if profile.duration == 0:
        raise DataError("holds no samples")
    return profile, digest.hexdigest()[:_DIGEST_LENGTH], audio.compute_fingerprint()


def _build_audit(sets: Mapping[str, Sequence[Measurement]]) -> Audit:
    return Audit(
        sets={name: _audit_set(measurements) for name, measurements in sets.items()},
        overlaps=[
            _audit_overlap([first, second], sets[first], sets[second]) for first, second in combinations(sets, 2)
        ],
    )


def _list_speakers(measurements: Iterable[Measurement]) -> set[str]:
    return {measurement.speaker_id for measurement in measurements if measurement.has_speaker}


def _audit_set(measurements: Sequence[Measurement]) -> SetAudit:
    ids_by_digest = group_pairs((measurement.digest, measurement.utterance_id) for measurement in measurements)
    repeated_ids = [utterance_ids for utterance_ids in ids_by_digest.values() if len(utterance_ids) > 1]
    set_audit = SetAudit(
        utterances=len(measurements),
        speakers=len(set(map(normalise_speaker, _list_speakers(measurements)))),
        repeated_audio=len(repeated_ids),
        repeated_audio_examples=repeated_ids[:_MAX_EXAMPLES],
    )
    if measurements[0].is_positive is not None:
        profiles = np.array([measurement.profile for measurement in measurements])
        set_audit["cues"] = find_shortcuts(
            profiles, np.array([measurement.is_positive for measurement in measurements])
        )
    return set_audit


def _audit_overlap(set_names: list[str], first: Sequence[Measurement], second: Sequence[Measurement]) -> OverlapAudit:
    shared_speakers = find_shared_speakers(_list_speakers(first), _list_speakers(second))
    second_ids = {measurement.digest: measurement.utterance_id for measurement in reversed(second)}
    identical_pairs: dict[str, list[str]] = {}
    for measurement in first:
        if measurement.digest in second_ids:
            identical_pairs.setdefault(measurement.digest, [measurement.utterance_id, second_ids[measurement.digest]])
    derived_pairs = _find_derived_pairs(first, second)
    return OverlapAudit(
        sets=set_names,
        shared_speakers=len(shared_speakers),
        shared_speakers_examples=shared_speakers[:_MAX_EXAMPLES],
        shared_audio=len(identical_pairs),
        shared_audio_examples=list(identical_pairs.values())[:_MAX_EXAMPLES],
        derived_audio=len(derived_pairs),
        derived_audio_examples=derived_pairs[:_MAX_EXAMPLES],
    )


def _find_derived_pairs(first: Sequence[Measurement], second: Sequence[Measurement]) -> list[list[str]]:
    """Return an id from each set for every original that the sets share in the form of different recordings."""
    by_original: dict[str | None, list[Measurement]] = {}
    by_source: dict[str, list[Measurement]] = {}
    for measurement in second:
        by_original.setdefault(measurement.original, []).append(measurement)
        by_source.setdefault(measurement.source_id or measurement.utterance_id, []).append(measurement)
    by_original.pop(None, None)

    pairs: dict[str | None, list[str]] = {}
    for measurement in first:
        original_key = measurement.source_id or measurement.original
        if original_key in pairs:
            continue
        same_id = by_source.get(measurement.source_id or measurement.utterance_id, [])
        candidates = chain(
            by_original.get(measurement.original, []), filter(partial(_is_related_by_source, measurement), same_id)
        )
        relative = next((candidate for candidate in candidates if candidate.digest != measurement.digest), None)
        if relative:
            pairs[original_key] = [measurement.utterance_id, relative.utterance_id]
    return list(pairs.values())


def _is_related_by_source(first: Measurement, second: Measurement) -> bool:
    """Return whether a match through utt2source is credible, since unrelated sets may use the same ids."""
    if not (first.source_id or second.source_id):
        return False
    has_both_speakers = first.has_speaker and second.has_speaker
    return not has_both_speakers or normalise_speaker(first.speaker_id) == normalise_speaker(second.speaker_id)
