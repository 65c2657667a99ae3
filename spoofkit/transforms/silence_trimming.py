"""Trimming leading and trailing silence, by writing `segments` and no audio."""

from functools import partial
from statistics import fmean
from typing import NamedTuple

from spoofkit.dsp.profile import measure_profile
from spoofkit.io.atomic import StrPath, create_directory
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance, write_data_dir
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import TRANSFORMED_DIRECTORY, open_output
from spoofkit.runtime.shard_manifest import format_manifest_files
from spoofkit.transforms.derived_columns import Row, add_lineage, build_columns, get_row, update_length_columns

_MIN_SECONDS = 0.2  # kept around an isolated click, so that front-ends still get frames
_TIME_DECIMALS = 7


class TrimmingSummary(NamedTuple):
    """How many utterances `trim_silence` wrote, and how many seconds it removed from each on average."""

    utterance_count: int
    mean_removed_seconds: float


class _TrimmedUtterance(NamedTuple):
    segment: Utterance
    row: Row
    removed_seconds: float


def trim_silence(data: DataDir, top_db: float, output_path: StrPath, job: Job) -> TrimmingSummary:
    """Write a data directory whose segments omit the leading and trailing silence of each utterance.

    Parameters
    ----------
    data : DataDir
        The utterances. The segments point into their recordings.
    top_db : float
        A 10 ms frame is silent if its energy is this many dB below that of the loudest frame.
    output_path : path-like
        The new directory.
    job : Job
        Where and how the work runs.
    """
    with (
        open_output(output_path, TRANSFORMED_DIRECTORY, data.list_files(), job),
        create_directory(output_path) as staging_path,
    ):
        sources = job.select_shard(data.utterances)
        source_rows = {source.id: get_row(data, source.id) for source in sources}
        trim_utterance = partial(_trim_utterance, top_db, job.audio_options)
        results = dict(job.map_with_arguments(trim_utterance, sources, source_rows, "trimming"))
        segments = [result.segment for result in results.values()]
        columns = build_columns({utterance_id: result.row for utterance_id, result in results.items()}, data)
        write_data_dir(staging_path, DataDir(segments, columns, texts=format_manifest_files(job.shard_manifest)))
    return TrimmingSummary(len(results), fmean(result.removed_seconds for result in results.values()))


def _trim_utterance(top_db: float, audio_options: AudioOptions, source: Utterance, row: Row) -> _TrimmedUtterance:
    stream = AudioStream(source, None, audio_options)
    profile = measure_profile(stream, stream.rate, top_db, with_bandwidth=False)
    start = profile.leading_silence
    end = profile.duration - profile.trailing_silence
    if end - start < _MIN_SECONDS:
        centred_start = (start + end - _MIN_SECONDS) / 2
        start = max(0.0, min(centred_start, profile.duration - _MIN_SECONDS))
        end = min(profile.duration, start + _MIN_SECONDS)
    segment = source._replace(
        start=round(source.start + start, _TIME_DECIMALS), end=round(source.start + end, _TIME_DECIMALS)
    )
    row = update_length_columns(row, round((end - start) * stream.rate), stream.rate)
    return _TrimmedUtterance(segment, add_lineage(row, stream.compute_fingerprint()), profile.duration - (end - start))
