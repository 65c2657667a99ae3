"""Scoring recordings, calibrating systems, and giving verdicts."""

import os
import tempfile
from typing import Unpack

from spoofkit.api.arguments import JobKeywords, Key, Paths, check_minimum, list_paths, open_job, open_optional_key
from spoofkit.errors import DataError
from spoofkit.evaluation.results import JsonObject
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import read_scores
from spoofkit.models.base import Classifier
from spoofkit.models.loading import ModelReference
from spoofkit.operations.score_utterances import score_utterances
from spoofkit.resources import DEFAULT_SYSTEM
from spoofkit.runtime.outputs import report_skipped
from spoofkit.verdicts import calibrate_system as calibration
from spoofkit.verdicts import check_recordings as checking
from spoofkit.verdicts.calibrate_system import CalibrationOptions
from spoofkit.verdicts.text_report import format_summary

_MIN_RECORDINGS_PER_CLASS = 5


def score_recordings(
    model: StrPath,
    audio: StrPath,
    output: StrPath | None = None,
    *,
    first_window: bool = False,
    precision: str = "auto",
    **job: Unpack[JobKeywords],
) -> dict[str, float]:
    """Return the score of each utterance by id, as `score` computes it.

    Parameters
    ----------
    model : path-like
        A model that gives one number per utterance: a file, or the name of a built-in or published one.
    audio : path-like
        Audio in any form that `score` takes, or an archive.
    output : path-like, optional
        A file that also receives the scores.
    first_window : bool
        For AASIST: score only the first 4 s.
    precision : str
        "float32", "float16" for mixed precision in networks, or "auto", which selects that on a CUDA GPU.
    **job
        See `JobKeywords`.
    """
    with open_job(job) as opened_job, tempfile.TemporaryDirectory() as directory:
        reference = ModelReference.from_name(model, first_window)
        loaded_model = reference.load_model()
        if isinstance(loaded_model, Classifier) or loaded_model.kind == "speakers":
            raise DataError(f"{model}: gives more than one number per utterance; use load_model and score_file")
        scores_path = output or os.path.join(directory, "scores")
        score_utterances(reference, audio, scores_path, opened_job.configure_networks(precision))
        scores = read_scores(scores_path)
    return dict(zip(scores.get_column("utt").list_texts(), scores.scores["score"].tolist(), strict=True))


def calibrate_system(
    models: Paths,
    audio: StrPath,
    output: StrPath,
    *,
    key: Key | None = None,
    shift: StrPath | None = None,
    about: str | None = None,
    most: int = CalibrationOptions.max_per_class,
    keep_silence: bool = False,
    allow_speaker_overlap: bool = False,
    first_window: bool = False,
    seed: int = 0,
    **job: Unpack[JobKeywords],
) -> None:
    """Calibrate one or several countermeasure `models` on the labelled set `audio`, and write the system file `output`.

    The keywords are the flags of `calibrate`.
    """
    check_minimum(_MIN_RECORDINGS_PER_CLASS, most=most)
    check_minimum(0, seed=seed)
    with open_job(job) as opened_job, open_optional_key(key) as key_path:
        options = CalibrationOptions(
            key_path=key_path,
            shift_model_path=shift,
            data_name=about,
            max_per_class=most,
            first_window=first_window,
            keep_silence=keep_silence,
            allow_speaker_overlap=allow_speaker_overlap,
            seed=seed,
        )
        calibration.calibrate_system(list_paths(models), audio, output, options, opened_job)


def check_recordings(paths: Paths, system: StrPath = DEFAULT_SYSTEM, **job: Unpack[JobKeywords]) -> list[JsonObject]:
    """Return the objects of `check --json`: a finding per recording, or per channel if they hold different sounds.

    Parameters
    ----------
    paths : path-like or sequence of path-like
        Files, directories or lists.
    system : path-like
        A system file, or the name of a built-in system.
    **job
        See `JobKeywords`.
    """
    with open_job(job) as opened_job:
        data = checking.read_questioned_recordings(list_paths(paths))
        findings = checking.check_recordings(os.fspath(system), data, opened_job)
        report_skipped(opened_job)
        return [finding.to_dict() | {"summary": format_summary(finding)} for finding in findings]
