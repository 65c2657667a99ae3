"""Examining questioned recordings with a calibrated system: each as a whole, and window by window."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import numpy as np

from spoofkit.dsp.signal_quality import SAMPLE_RATE, compute_spectrogram
from spoofkit.errors import DataError
from spoofkit.extraction.feature_source import adapt_job_to_networks
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.audio import AudioOptions, AudioStream, DistinctChannelsError, Recording, list_distinct_channels
from spoofkit.io.audio_listing import list_audio_files
from spoofkit.io.datadir import DataDir, Utterance, is_data_directory, read_audio_set
from spoofkit.io.file_types import get_cached_sha256
from spoofkit.io.provenance import LINEAGE_COLUMN, identify_utterance, stack_identities
from spoofkit.models.loading import ModelReference
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.verdicts.calibrated_system import CalibratedSystem
from spoofkit.verdicts.findings import AnyFinding, Finding, RecordingAnalysis, SystemFile, UnreadableFinding
from spoofkit.verdicts.subsystem_scores import score_window
from spoofkit.verdicts.system import System
from spoofkit.verdicts.timeline import WINDOW_SECONDS, ScoredWindow, build_timeline, compute_window_starts

log = logging.getLogger(__name__)

_WINDOWS_PER_BATCH = 24


def read_questioned_recordings(paths: Sequence[str]) -> DataDir:
    """Return the recordings in `paths`, each of which is a file, a directory or a list, in the order given.

    With several paths, an id starts with its path. A missing file is listed, and later fails as unreadable.
    """
    distinct_paths = list(dict.fromkeys(paths))
    utterances = []
    list_paths = []
    lineage = {}
    for path in distinct_paths:
        data = _read_questioned_path(path)
        list_paths += data.lists
        for utterance in data.utterances:
            utterance_id = qualify_utterance_id(utterance, path) if len(distinct_paths) > 1 else utterance.id
            utterances.append(utterance._replace(id=utterance_id))
            lineage[utterance_id] = data.columns.get(LINEAGE_COLUMN, {}).get(utterance.id, "")
    return DataDir(utterances, {LINEAGE_COLUMN: lineage}, list_paths)


def qualify_utterance_id(utterance: Utterance, path: str) -> str:
    """Return an id for `utterance` that starts with `path`, the argument that it came from."""
    return path if utterance.source == path else os.path.join(path, utterance.id)


def _read_questioned_path(path: str) -> DataDir:
    if path != STANDARD_STREAM and not os.path.exists(path):
        return DataDir([Utterance(path, path)])
    try:
        return read_audio_set(path)
    except DataError:
        if not os.path.isdir(path) or is_data_directory(path) or list_audio_files(path).audio_paths:
            raise
    log.warning("%s: holds no audio", path)
    return DataDir([])


def prepare_check(system_name: str, job: Job, with_spectrograms: bool = False) -> tuple[CheckTask, Job]:
    """Return the workers' task for the system file `system_name`, and `job` adapted to its networks.

    Raises
    ------
    DataError
        If `system_name` is not a calibrated system.
    """
    reference = ModelReference.from_name(system_name)
    system = reference.load_model()
    if not isinstance(system, System):
        raise DataError(f"{system_name}: is not calibrated, so it supports no verdict; see `spoofkit calibrate --help`")
    task = CheckTask(
        reference, get_cached_sha256(system.path), job.audio_options, job.device_options, with_spectrograms
    )
    return task, adapt_job_to_networks(job, system.list_input_specs())


def check_recordings(system_name: str, data: DataDir, job: Job, with_spectrograms: bool = False) -> list[AnyFinding]:
    """Return a finding for each recording, or for each of its channels if they hold different sounds.

    Parameters
    ----------
    system_name : str
        The system file.
    data : DataDir
        The recordings. Those that `job` skips come last, as unreadable.
    job : Job
        Where and how the work runs.
    with_spectrograms : bool
        Also compute what the HTML report draws.

    Raises
    ------
    DataError
        If `system_name` is not a calibrated system.
    """
    task, job = prepare_check(system_name, job, with_spectrograms)
    system_file = task.load_system_file()
    utterances = {utterance.id: utterance for utterance in data.utterances}
    results = job.map_utterances(task.analyse_channels, job.select_shard(data.utterances), "checking")
    lineages = data.columns.get(LINEAGE_COLUMN, {})
    findings = [
        _create_finding(utterances[utterance_id], lineages.get(utterance_id, ""), system_file, analysis)
        for utterance_id, analyses in results
        for analysis in analyses
    ]
    unreadable_findings = [
        UnreadableFinding(utterances[utterance_id], system_file, reason)
        for utterance_id, reason in job.state.skipped.items()
    ]
    # The windows are scored in batches, so that one long recording uses every worker.
    score_batches = partial(job.workers.map, task.score_windows, label="timeline")
    return [*_add_timelines(findings, system_file.system, score_batches), *unreadable_findings]


@dataclass(frozen=True)
class _WindowBatch:
    """Consecutive windows of one finding, which are decoded together. `starts` are seconds within `utterance`."""

    finding_index: int
    utterance: Utterance
    channel: int
    starts: Sequence[float]

    def __len__(self) -> int:
        return len(self.starts)


@dataclass(frozen=True)
class CheckTask:
    """The work of a worker: applying the system `reference`, whose file has the digest `system_sha256`."""

    reference: ModelReference
    system_sha256: str
    audio_options: AudioOptions
    device: DeviceOptions
    with_spectrograms: bool

    def load_system_file(self) -> SystemFile:
        """Return the system, which each process reads once."""
        return SystemFile(self.reference.load_model_as(System), self.reference.name, self.system_sha256)

    def check_utterance(self, utterance: Utterance, lineage: str) -> list[Finding]:
        """Return the complete findings of `utterance`, whose value in utt2lineage is `lineage`, using no workers."""
        system_file = self.load_system_file()
        analyses = self.analyse_channels(utterance)
        findings = [_create_finding(utterance, lineage, system_file, analysis) for analysis in analyses]
        return _add_timelines(findings, system_file.system, partial(map, self.score_windows))

    def analyse_channels(self, utterance: Utterance) -> list[RecordingAnalysis]:
        """Return the analysis of `utterance`, or of each of its channels if they hold different sounds."""
        try:
            return [self._analyse_channel(utterance, self.audio_options.channel)]
        except DistinctChannelsError:
            channels = list_distinct_channels(utterance, self.audio_options)
            return [self._analyse_channel(utterance, channel) for channel in channels]

    def score_windows(self, batch: _WindowBatch) -> list[ScoredWindow]:
        """Return the windows of `batch` that have speech."""
        models = self.reference.load_model_as(CalibratedSystem).countermeasures
        utterance = batch.utterance
        segment = utterance._replace(
            start=utterance.start + batch.starts[0], end=utterance.start + batch.starts[-1] + WINDOW_SECONDS
        )
        audio = AudioStream(segment, None, replace(self.audio_options, channel=batch.channel))
        samples = np.concatenate(list(audio))
        windows = []
        for start in batch.starts:
            offset = round((start - batch.starts[0]) * audio.rate)
            window_samples = samples[offset : offset + round(WINDOW_SECONDS * audio.rate)]
            scores = score_window(models, window_samples, audio.rate, utterance.id, self.device)
            if scores is not None:
                windows.append(ScoredWindow(start, scores))
        return windows

    def _analyse_channel(self, utterance: Utterance, channel: int) -> RecordingAnalysis:
        system = self.reference.load_model_as(System)
        recording = Recording(utterance, replace(self.audio_options, channel=channel))
        # A low sample rate is no error here: the validated bandwidth decides whether the recording is scored.
        read_samples = recording.open_with_upsampling
        evidence = system.examine_audio(read_samples, utterance.id, self.device)
        duration = sum(map(len, read_samples(SAMPLE_RATE))) / SAMPLE_RATE
        return RecordingAnalysis(
            **vars(evidence),
            channel=channel,
            sha256=None if utterance.is_pipe else get_cached_sha256(utterance.source),
            fingerprint=recording.compute_fingerprint(),
            native_rate=recording.native_rate,
            duration=duration,
            spectrogram=compute_spectrogram(read_samples(SAMPLE_RATE), duration) if self.with_spectrograms else None,
        )


def _create_finding(
    utterance: Utterance, lineage: str, system_file: SystemFile, analysis: RecordingAnalysis
) -> Finding:
    identity = identify_utterance(utterance.id, analysis.fingerprint, {LINEAGE_COLUMN: {utterance.id: lineage}})
    overlap = system_file.system.metadata.provenance.find_overlap(stack_identities([identity]))
    return Finding(utterance, system_file, analysis, bool(overlap.has_seen_recording[0]))


def _add_timelines(
    findings: Sequence[Finding],
    system: System,
    score_batches: Callable[[Sequence[_WindowBatch]], Iterable[list[ScoredWindow]]],
) -> list[Finding]:
    """Return `findings` with timelines, for a system whose countermeasures score each window separately."""
    updated_findings = list(findings)
    if not isinstance(system, CalibratedSystem) or not system.window_calibration:
        return updated_findings
    batches = []
    for index, finding in enumerate(findings):
        analysis = finding.analysis
        if system.validated_ranges.covers_windows(analysis.quality):
            all_starts = compute_window_starts(analysis.speech_start, analysis.speech_end)
            for starts in batched(all_starts, _WINDOWS_PER_BATCH, strict=False):
                batches.append(_WindowBatch(index, finding.utterance, analysis.channel, starts))

    windows_by_index = defaultdict[int, list[ScoredWindow]](list)
    for batch, windows in zip(batches, score_batches(batches), strict=True):
        if windows:
            windows_by_index[batch.finding_index] += windows
    for index, windows in windows_by_index.items():
        analysis = findings[index].analysis
        timeline = build_timeline(
            windows, analysis.speech_start, analysis.speech_end, system.window_calibration, system.subsystem_names
        )
        updated_findings[index] = replace(findings[index], analysis=replace(analysis, timeline=timeline))
    return updated_findings
