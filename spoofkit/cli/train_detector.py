"""The `train-detector` command."""

from dataclasses import replace
from typing import Any

import click

from spoofkit.cli.common import seed_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.runtime.job import Job
from spoofkit.verdicts.windowed.training import DetectorOptions, train_detector
from spoofkit.verdicts.windowed.validation import format_validation


@click.command()
@click.option(
    "--acoustics",
    "acoustics_path",
    type=INPUT_PATH,
    metavar="DIR",
    help="Impulse responses in DIR/rooms, DIR/loudspeakers and DIR/microphones, and recordings in DIR/noise.",
)
@click.option(
    "--folds",
    "fold_count",
    type=click.IntRange(2, 50),
    default=DetectorOptions.fold_count,
    help="The number of groups of sources, each of which is left out once.",
)
@click.option(
    "--scores", "scores_path", type=OUTPUT_PATH, metavar="FILE", help="Also write each recording's held-out score."
)
@click.option(
    "--about",
    "data_name",
    default=DetectorOptions.data_name,
    metavar="TEXT",
    help="What `check` calls these recordings when it quotes error rates.",
)
@seed_option
@with_job(shards=False)
@click.argument("audio_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="DATA...")
@click.argument("output_path", type=OUTPUT_PATH, metavar="SYSTEM.h5")
def command(job: Job, audio_paths: tuple[str, ...], output_path: str, **options: Any) -> None:
    """Each DATA is a data directory with utt2label. Whole sources are left out in turn; utt2repository, utt2origin or
    else utt2spk names them. Those held-out scores calibrate the system and give the table that is printed. A recording
    whose utt2use is `measure` is only scored, and one with `train` only trained on. Of several channels the first is
    taken.

    \b
    Example:
      spoofkit train-detector --acoustics acoustics field/data data/our-calls general.h5
    """
    job = replace(job, audio_options=replace(job.audio_options, channel=max(0, job.audio_options.channel)))
    system = train_detector(audio_paths, output_path, DetectorOptions(**options), job)
    click.echo(format_validation(system.validation))
