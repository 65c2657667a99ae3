"""The `extract-feats` command."""

from dataclasses import replace

import click

from spoofkit.cli.common import log, with_job
from spoofkit.cli.frontend_options import FrontendCommand, frontend_options
from spoofkit.cli.parameters import OUTPUT_PATH, SHARDED_INPUT_PATH
from spoofkit.cli.summaries import format_archive_summary
from spoofkit.extraction.frontend_config import select_frontend
from spoofkit.operations.extract_features import extract_features
from spoofkit.runtime.job import Job


@click.command(cls=FrontendCommand)
@with_job(resamples=True)
@frontend_options
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="FEATS.h5")
def command(
    job: Job,
    frontend_name: str | None,
    config_names: tuple[str, ...],
    audio_path: str,
    output_path: str,
    **flags: str | None,
) -> None:
    """AUDIO is a data directory, a wav.scp, a directory of audio or one file. mfcc and fbank take Kaldi's options and
    defaults, except that --dither is 0.

    \b
    Examples:
      spoofkit extract-feats --type lfcc data/train lfcc.h5
      spoofkit extract-feats --config my-kaldi-mfcc.conf --delta-order 2 --vad --norm-means wav.scp mfcc.h5
    """
    frontend, audio_options = select_frontend(frontend_name, config_names, flags, job.audio_options)
    job = replace(job, audio_options=audio_options)
    log.info(format_archive_summary(extract_features(frontend, audio_path, output_path, job, config_names)))
