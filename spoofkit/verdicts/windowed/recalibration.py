"""Recalibrating a windowed system on a laboratory's own recordings, without changing its classifier."""

import logging
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from spoofkit.errors import DataError
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.io.provenance import Provenance, stack_identities
from spoofkit.models.loading import ModelReference
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.seeding import create_rng
from spoofkit.transforms.detector_copies import UNALTERED_COPIES, crop_randomly
from spoofkit.verdicts.calibration_data import sample_utterances
from spoofkit.verdicts.data_overlap import DataOverlap, format_utterances
from spoofkit.verdicts.error_rates import DataRole
from spoofkit.verdicts.windowed.calibration import ScoredCopy
from spoofkit.verdicts.windowed.copy_features import extract_copy_features, read_initial_speech
from spoofkit.verdicts.windowed.fitting import fit_windowed_system
from spoofkit.verdicts.windowed.labelled_data import label_recordings
from spoofkit.verdicts.windowed.system import WindowedSystem
from spoofkit.verdicts.windowed.validation import format_validation

if TYPE_CHECKING:
    from spoofkit.verdicts.calibrate_system import CalibrationOptions

log = logging.getLogger(__name__)

_FOLD_COUNT = 5


def recalibrate_system(
    reference: ModelReference,
    audio_path: StrPath,
    output_path: StrPath,
    options: CalibrationOptions,
    data_name: str,
    job: Job,
) -> WindowedSystem:
    """Write and return the system `reference` with the calibration and the error rates of the set `audio_path`.

    The result covers only the bandwidths of that set, which `check` calls `data_name`.

    Raises
    ------
    DataError
        If the set holds recordings that trained the system, or has too few of a class.
    """
    if options.shift_model_path or options.keep_silence:
        raise DataError(f"{reference.name}: takes neither --shift nor --keep-silence")
    system = reference.load_model_as(WindowedSystem)
    source = RecordingSource(audio_path)
    (labelled,) = label_recordings([source], _FOLD_COUNT, options.key_path)
    is_bonafide = np.array([recording.is_bonafide for recording in labelled.values()])
    selected_ids = sample_utterances(list(labelled), is_bonafide, options.max_per_class, options.seed)
    input_paths = [system.path, options.key_path, *source.data.list_files()]
    with open_output(output_path, create_model_output_type(system.kind), input_paths, job) as output:
        seeds = dict.fromkeys(selected_ids, options.seed)
        results = list(source.map_with_arguments(partial(_score_copies, reference), seeds, job, "calibrating"))
        identities = {result.id: result.identity for result in results}
        seen_ids = DataOverlap.from_identities(system.metadata.provenance, identities).seen_recordings
        if seen_ids:
            raise DataError(
                f"{audio_path}: holds recordings that {reference.name} was fitted on, or copies of them, which would "
                f"bias the calibration: {format_utterances(seen_ids)}; calibrate on other recordings"
            )
        new_provenance = Provenance.from_identities(stack_identities(list(identities.values())))
        metadata = replace(system.metadata, provenance=Provenance.combine([system.metadata.provenance, new_provenance]))
        recordings = [labelled[result.id]._replace(is_fittable=True, copies=result.value) for result in results]
        recalibrated, _ = fit_windowed_system(
            metadata, system.encoder, system.classifier, recordings, data_name, DataRole.CALIBRATION
        )
        log.info("%s", format_validation(recalibrated.validation))
        recalibrated.save(output.path)
    return recalibrated


def _score_copies(reference: ModelReference, recording: Recording, seed: int) -> list[ScoredCopy]:
    system = reference.load_model_as(WindowedSystem)
    samples = read_initial_speech(recording)
    crop = crop_randomly(samples, create_rng(seed, "crop", recording.utterance.id))
    copies = []
    for copy in extract_copy_features(dict(zip(UNALTERED_COPIES, (samples, crop), strict=True)), system.encoder):
        copies.append(ScoredCopy.from_output(copy.name, copy.quality, system.classifier.classify_windows(copy.windows)))
    return copies
