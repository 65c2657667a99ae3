"""Applying a function to each recording of an audio input, on the workers of a job."""

import os
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import AudioOptions, Recording
from spoofkit.io.datadir import Utterance, read_audio_set
from spoofkit.io.file_types import strip_audio_extension
from spoofkit.io.provenance import UtteranceIdentity, identify_utterance
from spoofkit.runtime.job import Job, ignore_argument


class UtteranceResult[T](NamedTuple):
    """The `value` of a function for the utterance `id`, and the fingerprints of that utterance."""

    id: str
    value: T
    identity: UtteranceIdentity


class RecordingSource:
    """The recordings of an AUDIO argument.

    Parameters
    ----------
    path : path-like
        A data directory, a wav.scp, a directory of audio or one audio file.

    Attributes
    ----------
    data : DataDir
        The utterances and their `utt2*` tables.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = os.fspath(path)
        self.data = read_audio_set(path)

    def list_ids(self) -> list[str]:
        """Return the utterance ids, sorted."""
        return [utterance.id for utterance in self.data.utterances]

    def map_recordings[T](
        self, function: Callable[[Recording], T], job: Job, label: str
    ) -> Iterator[UtteranceResult[T]]:
        """Yield `function(recording)` for each utterance of the job's shard, in order of id.

        `function` must be picklable and free of side effects, because an interrupted run resumes from stored results.
        `label` names the work in the progress bar.
        """
        return self.map_with_arguments(partial(ignore_argument, function), dict.fromkeys(self.list_ids()), job, label)

    def map_with_arguments[A, T](
        self, function: Callable[[Recording, A], T], arguments: Mapping[str, A], job: Job, label: str
    ) -> Iterator[UtteranceResult[T]]:
        """Like `map_recordings`, but yield `function(recording, arguments[id])` for the ids in `arguments` only."""
        check_ids_present(arguments, self.list_ids(), self.path)
        utterances = job.select_shard([utterance for utterance in self.data.utterances if utterance.id in arguments])
        task = partial(_apply_function, function, job.audio_options)
        return self._add_identities(job.map_with_arguments(task, utterances, arguments, label, resumable=True))

    def _add_identities[T](self, results: Iterator[tuple[str, tuple[T, int]]]) -> Iterator[UtteranceResult[T]]:
        for utterance_id, (value, fingerprint) in results:
            yield UtteranceResult(utterance_id, value, identify_utterance(utterance_id, fingerprint, self.data.columns))


def check_ids_present(requested_ids: Collection[str], available_ids: Sequence[str], path: StrPath) -> None:
    """Raise `DataError` if the input `path`, which holds `available_ids`, lacks any of `requested_ids`."""
    missing_ids = sorted(set(requested_ids).difference(available_ids))
    if missing_ids:
        example = f"; its ids look like {available_ids[0]}" if len(missing_ids) == len(requested_ids) else ""
        raise DataError(
            f"{path}: lacks {format_count(len(missing_ids), 'utterance')} of the list: "
            f"{format_truncated_list(missing_ids)}{example}"
        )


def resolve_id(name: str, known_ids: Container[str]) -> str:
    """Return the id that `name` denotes. Lists often give file names, whereas ids have no audio extension."""
    return name if name in known_ids else strip_audio_extension(name)


def _apply_function[A, T](
    function: Callable[[Recording, A], T], options: AudioOptions, utterance: Utterance, argument: A
) -> tuple[T, int]:
    recording = Recording(utterance, options)
    value = function(recording, argument)
    return value, recording.compute_fingerprint()
