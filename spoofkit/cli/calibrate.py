"""The `calibrate` command."""

import click
from click.core import ParameterSource

from spoofkit.cli.common import create_key_option, first_window_option, log, seed_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH
from spoofkit.errors import format_count
from spoofkit.runtime.job import Job
from spoofkit.verdicts.calibrate_system import CalibrationOptions, calibrate_system
from spoofkit.verdicts.ratio_text import format_ratio
from spoofkit.verification.calibrate_verifier import VerifierCalibrationOptions, calibrate_verifier, selects_verifier
from spoofkit.verification.verifier_system import VerifierSystem


@click.command()
@create_key_option("The labels of the recordings.  [default: those of the data directory]")
@click.option(
    "--shift",
    "shift_model_path",
    type=MODEL_PATH,
    metavar="MODEL.h5",
    help="For a disguise system: a model that estimates the pitch shift in semitones.",
)
@click.option(
    "--about",
    "data_name",
    metavar="TEXT",
    help="What `check` and `compare` call the recordings.  [default: the name of their directory]",
)
@click.option(
    "--most",
    "max_per_class",
    type=click.IntRange(5),
    default=CalibrationOptions.max_per_class,
    metavar="N",
    help="The maximum number of recordings to draw from each class. For a verifier it applies to each data directory, "
    f"and is {VerifierCalibrationOptions.max_recording_count} unless given.",
)
@click.option(
    "--keep-silence",
    is_flag=True,
    help="Calibrate and score with leading and trailing silence, as challenge protocols and feature archives do.",
)
@click.option(
    "--allow-speaker-overlap",
    is_flag=True,
    help="Accept speaker ids that also occur in the training data. No test of the system then counts as held out.",
)
@click.option(
    "--population",
    "population_path",
    type=INPUT_PATH,
    metavar="DIR",
    help="For a verifier: a reference population of other speakers, to normalise scores against.",
)
@click.option(
    "--validation",
    "validation_path",
    type=INPUT_PATH,
    metavar="DIR",
    help="For a verifier: other speakers to measure error rates on.  [default: cross-validation by speaker]",
)
@click.option(
    "--report",
    "report_path",
    type=OUTPUT_PATH,
    metavar="FILE.html",
    help="For a verifier: the validation report.  [default: SYSTEM-validation.html]",
)
@first_window_option
@seed_option
@with_job(resamples=True, networks=True, shards=False)
@click.argument("model_names", type=MODEL_PATH, nargs=-1, required=True, metavar="MODEL...")
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="SYSTEM.h5")
def command(
    job: Job,
    key_path: str | None,
    shift_model_path: str | None,
    data_name: str | None,
    max_per_class: int,
    keep_silence: bool,
    allow_speaker_overlap: bool,
    population_path: str | None,
    validation_path: str | None,
    report_path: str | None,
    first_window: bool,
    seed: int,
    model_names: tuple[str, ...],
    audio_path: str,
    output_path: str,
) -> None:
    """AUDIO is a labelled set of other speakers than those who trained the models; training data is refused. Several
    models are fused by a soft minimum, so that one confident detection is enough. The output is self-contained, even
    with networks, and its scores are log-likelihood ratios.

    MODEL may instead be one verifier: any model that `enroll` takes, or `voice`. AUDIO is then a data directory with
    utt2spk, and preferably utt2session and spk2gender. The output serves `compare --model` and `enroll`.

    \b
    Examples:
      spoofkit calibrate lfcc-gmm.h5 data/dev lfcc-system.h5
      spoofkit calibrate rp-gmm.h5 phase-gmm.h5 phase-one-class.h5 data/dev ensemble.h5
      spoofkit calibrate general data/our-calls our-general.h5
      spoofkit calibrate --population data/population voice data/calibration my-voice.h5
    """
    has_countermeasure_options = bool(key_path or shift_model_path or keep_silence or first_window)
    has_verifier_options = bool(population_path or validation_path or report_path)
    if len(model_names) == 1 and selects_verifier(model_names[0], audio_path, key_path, has_verifier_options):
        if has_countermeasure_options:
            raise click.UsageError("--key, --shift, --keep-silence and --first-window are not for a verifier.")
        is_default = click.get_current_context().get_parameter_source("max_per_class") == ParameterSource.DEFAULT
        verifier_options = VerifierCalibrationOptions(
            population_path=population_path,
            validation_path=validation_path,
            report_path=report_path,
            data_name=data_name,
            max_recording_count=VerifierCalibrationOptions.max_recording_count if is_default else max_per_class,
            allow_speaker_overlap=allow_speaker_overlap,
            seed=seed,
        )
        verifier_system = calibrate_verifier(model_names[0], audio_path, output_path, verifier_options, job)
        _log_validation(verifier_system, output_path, verifier_options.get_report_path(output_path))
        return
    if has_verifier_options:
        raise click.UsageError("--population, --validation and --report are for a single verifier.")
    options = CalibrationOptions(
        key_path=key_path,
        shift_model_path=shift_model_path,
        data_name=data_name,
        max_per_class=max_per_class,
        first_window=first_window,
        keep_silence=keep_silence,
        allow_speaker_overlap=allow_speaker_overlap,
        seed=seed,
    )
    system = calibrate_system(model_names, audio_path, output_path, options, job)
    log.info(
        "%s: %s, calibrated on %s; ratios lie between %s and %s",
        output_path,
        format_count(len(system.subsystem_names), "subsystem"),
        format_count(system.error_rates[0].recording_count, "recording") if system.error_rates else audio_path,
        format_ratio(system.calibration.min_llr),
        format_ratio(system.calibration.max_llr),
    )
    for caveat in system.list_caveats():
        log.info("%s: `check` will report that %s", output_path, caveat)


def _log_validation(system: VerifierSystem, output_path: str, report_path: str) -> None:
    speakers = format_count(system.calibration_set.speaker_count, "speaker")
    log.info("%s: calibrated on %s; the validation report is %s", output_path, speakers, report_path)
    for result in system.validation.results:
        log.info("%s: %s: EER %.1f %%, Cllr %.3f", output_path, result.title, 100 * result.eer, result.cllr)
    for caveat in system.list_caveats():
        log.info("%s: `compare` will report that %s", output_path, caveat)
