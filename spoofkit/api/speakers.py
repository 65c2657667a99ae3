"""Comparing speakers, and calibrating a verifier for that."""

import os
from collections.abc import Sequence
from typing import Unpack

from spoofkit.api.arguments import JobKeywords, Paths, check_minimum, list_paths, open_job
from spoofkit.evaluation.results import JsonObject
from spoofkit.io.atomic import StrPath
from spoofkit.runtime.outputs import report_skipped
from spoofkit.verdicts.check_recordings import read_questioned_recordings
from spoofkit.verdicts.comparison import compare_recordings as comparison
from spoofkit.verdicts.comparison.examination import ModelNames
from spoofkit.verdicts.comparison.selection import Selection
from spoofkit.verdicts.comparison.time_ranges import parse_time_ranges
from spoofkit.verdicts.comparison.wording import format_summary
from spoofkit.verification import calibrate_verifier as calibration
from spoofkit.verification.calibrate_verifier import VerifierCalibrationOptions


def compare_recordings(
    known: Paths,
    questioned: Paths,
    *,
    known_channel: int | None = None,
    known_time: str | None = None,
    known_labels: Paths = (),
    known_speaker: str | Sequence[str] = (),
    questioned_channel: int | None = None,
    questioned_time: str | None = None,
    questioned_labels: Paths = (),
    questioned_speaker: str | Sequence[str] = (),
    one_speaker: bool = False,
    model: StrPath = ModelNames.verifier,
    synthesis_model: StrPath = ModelNames.synthesis,
    pitch_shift_model: StrPath = ModelNames.pitch_shift,
    **job: Unpack[JobKeywords],
) -> list[JsonObject]:
    """Return the objects of `compare --json`: a finding per `questioned` recording, against the `known` speaker.

    Each side is one or several files, directories or lists. The keywords are the flags of `compare`, so a time is
    text such as "0:12-0:48,1:05-1:20".
    """
    check_minimum(0, known_channel=known_channel, questioned_channel=questioned_channel)
    options = comparison.ComparisonOptions(
        models=ModelNames(os.fspath(model), os.fspath(synthesis_model), os.fspath(pitch_shift_model)),
        known_selection=_create_selection(known_channel, known_time, known_labels, known_speaker),
        questioned_selection=_create_selection(
            questioned_channel, questioned_time, questioned_labels, questioned_speaker
        ),
        assumes_one_speaker=one_speaker,
    )
    with open_job(job) as opened_job:
        known_data = comparison.read_known_recordings(list_paths(known))
        questioned_data = read_questioned_recordings(list_paths(questioned))
        case = comparison.compare_recordings(known_data, questioned_data, options, opened_job)
        report_skipped(opened_job)
        return [
            finding.to_dict() | {"summary": format_summary(finding), "model": case.describe_verifier()}
            for finding in case.findings
        ]


def calibrate_verifier(
    model: StrPath,
    audio: StrPath,
    output: StrPath,
    *,
    population: StrPath | None = None,
    validation: StrPath | None = None,
    report: StrPath | None = None,
    about: str | None = None,
    most: int = VerifierCalibrationOptions.max_recording_count,
    allow_speaker_overlap: bool = False,
    seed: int = 0,
    **job: Unpack[JobKeywords],
) -> None:
    """Calibrate the speaker verifier `model` on the data directory `audio`; write `output` and a validation report.

    The keywords are the flags of `calibrate`.
    """
    check_minimum(1, most=most)
    check_minimum(0, seed=seed)
    options = VerifierCalibrationOptions(
        population_path=population,
        validation_path=validation,
        report_path=report,
        data_name=about,
        max_recording_count=most,
        allow_speaker_overlap=allow_speaker_overlap,
        seed=seed,
    )
    with open_job(job) as opened_job:
        calibration.calibrate_verifier(os.fspath(model), audio, output, options, opened_job)


def _create_selection(channel: int | None, time: str | None, labels: Paths, speaker: str | Sequence[str]) -> Selection:
    time_ranges = [] if time is None else parse_time_ranges(time)
    return Selection(channel, time_ranges, list_paths(labels), [speaker] if isinstance(speaker, str) else speaker)
