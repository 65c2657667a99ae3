"""Validating a data directory: its lists against each other, and every recording by decoding it."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance, read_audio_set
from spoofkit.io.mappings import find_list_file
from spoofkit.io.speaker_lists import read_speaker_utterances
from spoofkit.io.trials import read_key
from spoofkit.runtime.job import Job

_COMPLETE_COLUMNS = ("spk", "label")  # Other tables, such as utt2attack, may omit the utterances without a value.


@dataclass(frozen=True)
class DataSummary:
    """The size of a valid data directory.

    Attributes
    ----------
    utterance_counts : Counter
        The number of utterances at each sample rate in Hz.
    speaker_count : int, optional
        None if there is no utt2spk.
    duration_seconds : float
        The total duration.
    """

    utterance_counts: Counter[int]
    speaker_count: int | None
    duration_seconds: float


def validate_data(audio_path: StrPath, job: Job) -> DataSummary:
    """Check the lists of `audio_path`, and decode its audio with `job`.

    Raises
    ------
    DataError
        With a line for every problem.
    """
    data = read_audio_set(audio_path)
    problems = list(_find_list_problems(audio_path, data))
    utterance_counts: Counter[int] = Counter()
    duration_seconds = 0.0
    measure_audio = partial(_measure_audio, job.audio_options)
    try:
        for _, (rate, sample_count) in job.map_utterances(measure_audio, job.select_shard(data.utterances), "decoding"):
            utterance_counts[rate] += 1
            duration_seconds += sample_count / rate
    except DataError as error:
        problems.append(str(error))
    if problems:
        raise DataError("\n".join(problems))
    speaker_count = len(set(data.list_speakers())) if "spk" in data.columns else None
    return DataSummary(utterance_counts, speaker_count, duration_seconds)


def _find_list_problems(directory: StrPath, data: DataDir) -> Iterator[str]:
    utterance_ids = set(data.list_ids())
    for column_name, column in data.columns.items():
        message = data.describe_missing_rows(directory, column_name) if column_name in _COMPLETE_COLUMNS else None
        if message:
            yield message
        extra_ids = sorted(column.keys() - utterance_ids)
        if extra_ids:
            yield (
                f"{find_list_file(directory, f'utt2{column_name}')}: names {format_count(len(extra_ids), 'utterance')} "
                f"without audio: {format_truncated_list(extra_ids)}; remove those lines"
            )
    spk2utt_path = find_list_file(directory, "spk2utt")
    if "spk" in data.columns and os.path.exists(spk2utt_path):
        listed_pairs = {
            (utterance_id, speaker_id)
            for speaker_id, speaker_utterances in read_speaker_utterances(spk2utt_path, utterance_ids).items()
            for utterance_id in speaker_utterances
        }
        conflicting_ids = sorted({utterance_id for utterance_id, _ in listed_pairs ^ set(data.columns["spk"].items())})
        if conflicting_ids:
            examples = format_truncated_list(conflicting_ids)
            yield f"{spk2utt_path}: disagrees with utt2spk on {examples}; correct it or delete it"
    if "label" in data.columns:
        try:
            read_key(directory)
        except DataError as error:
            yield str(error)


def _measure_audio(options: AudioOptions, utterance: Utterance) -> tuple[int, int]:
    """Return the sample rate in Hz and the sample count."""
    audio = AudioStream(utterance, None, options)
    sample_count = sum(map(len, audio))
    if sample_count == 0:
        raise DataError("holds no samples")
    return audio.rate, sample_count
