"""Training a windowed system, and calibrating it on the scores of sources that were left out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray, Samples
from spoofkit.caches import cache_per_command
from spoofkit.dsp.signal_quality import SignalQuality
from spoofkit.dsp.speech_windows import RATE
from spoofkit.errors import DataError, prefix_errors
from spoofkit.extraction.feature_spec import FrontendSpec
from spoofkit.extraction.recording_source import RecordingSource, UtteranceResult
from spoofkit.features.waveform import Waveform
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.audio import Recording
from spoofkit.io.datadir import Utterance, read_audio_set
from spoofkit.io.provenance import Provenance, UtteranceIdentity, stack_identities
from spoofkit.io.temporary_files import create_temporary_file, report_storage_errors
from spoofkit.models.base import ModelMetadata
from spoofkit.neural.detector.encoder import PinnedEncoder
from spoofkit.numerics.source_folds import compute_source_weights
from spoofkit.numerics.window_classifier_training import WindowLabels
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import SCORES, create_model_output_type, open_output
from spoofkit.seeding import create_rng
from spoofkit.transforms.detector_copies import (
    CODED_COPIES,
    DEGRADED_COPIES,
    NONSPEECH,
    TREATMENTS,
    VOCODED,
    create_coded_copies,
    create_copies,
)
from spoofkit.transforms.noise_sources import read_first_channel
from spoofkit.transforms.random_degradation import Acoustics
from spoofkit.verdicts.error_rates import DataRole
from spoofkit.verdicts.windowed.band_classifiers import fit_band_classifiers
from spoofkit.verdicts.windowed.calibration import LabelledRecording, ScoredCopy
from spoofkit.verdicts.windowed.conditions import Condition
from spoofkit.verdicts.windowed.copy_features import CopyFeatures, extract_copy_features, read_initial_speech
from spoofkit.verdicts.windowed.fitting import fit_windowed_system
from spoofkit.verdicts.windowed.labelled_data import TRAINING_ONLY_FOLD, label_recordings
from spoofkit.verdicts.windowed.system import WindowedSystem
from spoofkit.verdicts.windowed.validation import CrossValidation

log = logging.getLogger(__name__)

_ACOUSTICS_DIRECTORIES = (("rooms",), ("loudspeakers", "microphones"), ("noise",))
_MAX_ACOUSTICS_SECONDS = 60
_VOCODED_WEIGHT = 2  # few recordings get such a copy

type _AcousticsFiles = tuple[tuple[Utterance, ...], ...]
type ExtractedRecording = tuple[LabelledRecording, UtteranceResult[list[CopyFeatures]]]


@dataclass(frozen=True)
class DetectorOptions:
    """The settings of `train_detector`.

    Attributes
    ----------
    acoustics_path : path-like, optional
        A directory with any of the subdirectories rooms, loudspeakers, microphones and noise.
    scores_path : path-like, optional
        Receives the cross-validated LLR of each recording.
    data_name : str
        What `check` calls the recordings.
    fold_count : int
        The number of groups of sources, each of which is left out once.
    seed : int
        The seed of the copies and of the classifier.
    """

    acoustics_path: StrPath | None = None
    scores_path: StrPath | None = None
    data_name: str = "the training sources"
    fold_count: int = 10
    seed: int = 0


class _StoredCopy(NamedTuple):
    """The copy `name` of the recording at `recording_index`, whose windows are the `rows` of the feature file."""

    recording_index: int
    name: str
    quality: SignalQuality
    rows: slice


def train_detector(
    audio_paths: Sequence[StrPath], output_path: StrPath, options: DetectorOptions, job: Job
) -> WindowedSystem:
    """Train on the labelled data directories `audio_paths`, and write and return the system.

    The features are kept for a rerun after an interruption. They take about 800 kB of disk for each recording.
    """
    sources = list(map(RecordingSource, audio_paths))
    labelled_sets = label_recordings(sources, options.fold_count)
    acoustics_files = _list_acoustics(options.acoustics_path)
    _load_acoustics(acoustics_files)
    encoder = PinnedEncoder()
    encoder.compile_graph()
    input_paths = [path for source in sources for path in source.data.list_files()]
    task = partial(_extract_copies, encoder, acoustics_files, options.seed)

    def extract_recordings() -> Iterator[ExtractedRecording]:
        for source, labelled in zip(sources, labelled_sets, strict=True):
            labels = {utterance_id: recording.is_bonafide for utterance_id, recording in labelled.items()}
            for result in source.map_with_arguments(task, labels, job, "extracting"):
                yield labelled[result.id], result

    with ExitStack() as outputs:
        output_type = create_model_output_type(WindowedSystem.kind)
        output = outputs.enter_context(open_output(output_path, output_type, input_paths, job))
        if options.scores_path:
            outputs.enter_context(open_output(options.scores_path, SCORES, input_paths))
        system, validation = fit_detector(extract_recordings(), encoder, options)
        if options.scores_path:
            with create_text_file(options.scores_path) as stream:
                stream.writelines(validation.format_scores())
        system.save(output.path)
    return system


def fit_detector(
    extracted: Iterable[ExtractedRecording], encoder: PinnedEncoder, options: DetectorOptions
) -> tuple[WindowedSystem, CrossValidation]:
    """Return the system for the features that `encoder` gave, and its cross-validation. The features go to disk."""
    with create_temporary_file() as file:
        recordings, identities, copies, group_sizes = _store_features(extracted, file)
        features = np.memmap(file, np.float16, "r").reshape(-1, sum(group_sizes))
        log.info("fitting the classifier on %s windows", f"{len(features):,}")
        rng = create_rng(options.seed, "window-classifier")
        window_counts = np.array([copy.rows.stop - copy.rows.start for copy in copies])
        is_degraded = np.repeat([copy.name in (*DEGRADED_COPIES, *CODED_COPIES) for copy in copies], window_counts)
        is_narrowband = np.repeat(
            [Condition.from_quality(copy.quality).is_narrowband for copy in copies], window_counts
        )
        labels = _label_windows(recordings, copies, window_counts)
        classifier, held_out = fit_band_classifiers(features, group_sizes, labels, is_degraded, is_narrowband, rng)

    scored_copies: list[list[ScoredCopy]] = [[] for _ in recordings]
    for copy in copies:
        if copy.name != VOCODED:
            output = held_out.select_windows(copy.rows)
            scored_copies[copy.recording_index].append(ScoredCopy.from_output(copy.name, copy.quality, output))
    nonspeech = [copy for copy in chain.from_iterable(scored_copies) if copy.name == NONSPEECH]
    training = {
        "recordings": sum(recording.is_fittable for recording in recordings),
        "folds": options.fold_count,
        "seed": options.seed,
        "nonspeech_sounds": len(nonspeech),
        "nonspeech_taken_for_speech": sum(copy.quality.has_speech for copy in nonspeech),
    }
    provenance = Provenance.from_identities(stack_identities(identities))
    metadata = ModelMetadata(FrontendSpec.from_frontend(Waveform()), training, provenance)
    recordings = [
        recording._replace(copies=[copy for copy in recording_copies if copy.name != NONSPEECH])
        for recording, recording_copies in zip(recordings, scored_copies, strict=True)
        if recording.fold != TRAINING_ONLY_FOLD
    ]
    has_sources = len({recording.source_index for recording in recordings}) < len(recordings)
    role = DataRole.TEST if has_sources else DataRole.CALIBRATION
    return fit_windowed_system(metadata, encoder, classifier, recordings, options.data_name, role)


def _store_features(
    extracted: Iterable[ExtractedRecording], file: IO[bytes]
) -> tuple[list[LabelledRecording], list[UtteranceIdentity], list[_StoredCopy], list[int]]:
    """Write the windows' features to `file`. Return the recordings, the fitted ones' identities, the copies, and the
    size of each feature group.
    """
    recordings: list[LabelledRecording] = []
    identities = []
    copies = []
    group_sizes: list[int] = []
    row_count = 0
    for recording, result in extracted:
        for copy in result.value:
            rows = slice(row_count, row_count + len(copy.windows))
            copies.append(_StoredCopy(len(recordings), copy.name, copy.quality, rows))
            row_count = rows.stop
            for window in copy.windows:
                group_sizes = list(map(len, window))
                with report_storage_errors():
                    np.concatenate(window).tofile(file)
        recordings.append(recording)
        if recording.is_fittable:
            identities.append(result.identity)
    if not identities or not row_count:
        raise DataError("no recording that may be fitted on has 0.4 s of sound")
    return recordings, identities, copies, group_sizes


def _label_windows(
    recordings: Sequence[LabelledRecording], copies: Sequence[_StoredCopy], window_counts: IndexArray
) -> WindowLabels:
    """A window is weighted by its source, and by `1 / sqrt(n)` for the `n` correlated windows of its copy."""
    is_bonafide = np.array([recording.is_bonafide for recording in recordings])
    source_weights = compute_source_weights(np.array([item.source_index for item in recordings]), is_bonafide)
    rows = np.repeat([copy.recording_index for copy in copies], window_counts)
    names = np.repeat([copy.name for copy in copies], window_counts)
    is_fitted = np.array([recording.is_fittable for recording in recordings])[rows] & ~np.isin(names, list(TREATMENTS))
    weights: FloatArray = is_fitted * source_weights[rows] / np.sqrt(np.repeat(window_counts, window_counts))
    weights[names == VOCODED] *= _VOCODED_WEIGHT
    return WindowLabels(
        is_bonafide=is_bonafide[rows] & (names != VOCODED),
        is_speech=names != NONSPEECH,
        weights=weights,
        folds=np.array([recording.fold for recording in recordings])[rows],
    )


def _list_acoustics(path: StrPath | None) -> _AcousticsFiles:
    if path is None:
        return ((),) * len(_ACOUSTICS_DIRECTORIES)
    groups = []
    for names in _ACOUSTICS_DIRECTORIES:
        directories = filter(os.path.isdir, (Path(path, name) for name in names))
        groups.append(tuple(chain.from_iterable(read_audio_set(directory).utterances for directory in directories)))
    if not any(groups):
        raise DataError(f"{path}: has none of the directories {', '.join(chain(*_ACOUSTICS_DIRECTORIES))}")
    return tuple(groups)


@cache_per_command(max_size=1)
def _load_acoustics(files: _AcousticsFiles) -> Acoustics:
    def read_recording(utterance: Utterance) -> Samples:
        with prefix_errors(utterance.source):
            return read_first_channel(utterance, RATE, False, _MAX_ACOUSTICS_SECONDS)

    return Acoustics(*(list(map(read_recording, group)) for group in files))


def _extract_copies(
    encoder: PinnedEncoder, acoustics_files: _AcousticsFiles, seed: int, recording: Recording, is_bonafide: bool
) -> list[CopyFeatures]:
    rng = create_rng(seed, "copies", recording.utterance.id)
    samples = read_initial_speech(recording)
    copies = create_copies(samples, is_bonafide, _load_acoustics(acoustics_files), rng)
    copies |= create_coded_copies(samples, create_rng(seed, "coded-copies", recording.utterance.id))
    return extract_copy_features(copies, encoder)
