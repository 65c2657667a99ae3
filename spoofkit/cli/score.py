"""The `score` command."""

import click

from spoofkit.cli.common import first_window_option, precision_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, Number
from spoofkit.models.loading import ModelReference
from spoofkit.operations.score_utterances import score_utterances
from spoofkit.runtime.job import Job


@click.command()
@click.option(
    "--trials",
    "trials_path",
    type=INPUT_PATH,
    metavar="FILE",
    help="For enrolled speakers: a list of `enrol test` lines.  [default: all pairs]",
)
@click.option(
    "--undo",
    "shifts_path",
    type=INPUT_PATH,
    metavar="SHIFTS",
    help="For enrolled speakers and audio: first undo the pitch shifts in this list of `utt semitones` lines.",
)
@click.option(
    "--search",
    "search_radius",
    type=Number(0, 11),
    default=0,
    help="For enrolled speakers and audio: keep the highest score over shifts within this many semitones.",
)
@first_window_option
@precision_option
@with_job(resamples=True, networks=True)
@click.argument("model_name", type=MODEL_PATH, metavar="MODEL")
@click.argument("input_path", type=SHARDED_INPUT_PATH, metavar="INPUT")
@click.argument("output_path", type=OUTPUT_PATH, metavar="[SCORES]", default="-")
def command(
    job: Job,
    trials_path: str | None,
    shifts_path: str | None,
    search_radius: float,
    first_window: bool,
    precision: str,
    model_name: str,
    input_path: str,
    output_path: str,
) -> None:
    """INPUT is an archive, a data directory, a wav.scp, a directory of audio or one file. Audio goes through the
    model's own front-end and fusion. The output has `utt score` lines, or `enrol test score` lines for the output of
    `enroll`, and goes to standard output by default. Higher means bona fide, or the same speaker. MODEL may also be the
    built-in `general` or `pitch-shift`, a network's checkpoint, a torch.export file, a Hugging Face
    audio-classification model by name or directory, or `aasist` or `aasist-l`, which are downloaded once. With a
    calibrated system, a warning counts the utterances on which `check` would give no verdict. With a calibrated
    verifier, it counts the trials that get a log-likelihood ratio of 0 because `compare` would give none.

    \b
    Examples:
      spoofkit score lfcc-gmm.h5 data/eval eval.txt
      spoofkit score lfcc-gmm.h5 clip.wav
      spoofkit score aasist clip.wav
      spoofkit score --trials trials speakers.h5 data/test scores.txt
    """
    job = job.configure_networks(precision)
    reference = ModelReference.from_name(model_name, first_window)
    searches_shifts = bool(shifts_path or search_radius)
    if trials_path or searches_shifts or reference.load_model().kind == "speakers":
        from spoofkit.verification.pitch_shift_search import ShiftSearchOptions
        from spoofkit.verification.score_trials import score_trials

        shift_search = ShiftSearchOptions(shifts_path, search_radius) if searches_shifts else None
        score_trials(reference, trials_path, input_path, output_path, job, shift_search)
    else:
        score_utterances(reference, input_path, output_path, job)
