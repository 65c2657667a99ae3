"""The warning of `score` about the utterances on which `check` would give no verdict."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched, chain

import numpy as np

from spoofkit.dsp.signal_quality import SAMPLE_RATE, measure_signal_quality
from spoofkit.errors import format_count, format_truncated_list
from spoofkit.io.audio import AudioOptions, Recording
from spoofkit.io.datadir import Utterance
from spoofkit.models.loading import ModelReference
from spoofkit.runtime.job import Job
from spoofkit.verdicts.abstention import Assessment
from spoofkit.verdicts.calibrated_system import CalibratedSystem
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.system import System

log = logging.getLogger(__name__)

# Measuring a recording's conditions costs about as much as scoring it with a GMM, so a large input is sampled.
_MAX_MEASURED_UTTERANCES = 40
_UTTERANCES_PER_BATCH = 20


def log_refusals(
    reference: ModelReference, assessments: Mapping[str, Assessment], utterances: Sequence[Utterance], job: Job
) -> None:
    """Log one warning with the count, the statuses and the first ids of the refusals, if there are any.

    Parameters
    ----------
    reference : ModelReference
        The calibrated system.
    assessments : mapping of str to Assessment
        The result for each scored utterance.
    utterances : sequence of Utterance
        The audio of the input; empty for an archive. Only regular files are read again to be measured.
    job : Job
        Where and how the work runs.
    """
    system = reference.load_model_as(System)
    statuses = {utterance_id: system.get_status(assessment) for utterance_id, assessment in assessments.items()}
    measured_count = len(statuses)
    if isinstance(system, CalibratedSystem):  # its assessments disregard the validated ranges
        regular_files = [item for item in utterances if item.id in assessments and os.path.isfile(item.source)]
        sample = _sample_evenly(regular_files)
        measured_count = len(sample)
        batches = list(batched(sample, _UTTERANCES_PER_BATCH, strict=False))
        task = partial(_find_range_violations, reference, job.audio_options)
        statuses.update(chain.from_iterable(job.workers.map(task, batches, "measuring")))

    refusals = {utterance_id: status for utterance_id, status in statuses.items() if status != FindingStatus.JUDGED}
    if not refusals:
        return
    status_counts = ", ".join(f"{count:,} {status}" for status, count in Counter(refusals.values()).most_common())
    line = (
        f"`check` would give no verdict on at least {len(refusals):,} of {format_count(len(statuses), 'utterance')} "
        f"({status_counts}): {format_truncated_list(list(refusals))}"
    )
    if measured_count < len(statuses):
        line += f"; duration, bandwidth and noise were measured for {measured_count}"
    log.warning("%s", line)


def _sample_evenly(utterances: Sequence[Utterance]) -> list[Utterance]:
    sample_size = min(len(utterances), _MAX_MEASURED_UTTERANCES)
    return [utterances[index] for index in np.linspace(0, len(utterances) - 1, sample_size).round().astype(int)]


def _find_range_violations(
    reference: ModelReference, options: AudioOptions, utterances: Sequence[Utterance]
) -> list[tuple[str, FindingStatus]]:
    """Return the id and the status of each of `utterances` that is outside the system's validated ranges."""
    system = reference.load_model_as(CalibratedSystem)
    statuses = []
    for utterance in utterances:
        speech = system.select_speech(Recording(utterance, options).open_with_upsampling)
        violations = system.validated_ranges.list_violations(measure_signal_quality(speech(SAMPLE_RATE)))
        if violations:
            statuses.append((utterance.id, violations[0].status))
    return statuses
