"""The `add-noise` command."""

import click

from spoofkit.cli.common import seed_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH
from spoofkit.cli.transform_options import (
    NOISE_METAVAR,
    SNR,
    babble_option,
    check_babble_options,
    log_derived_directory,
    sample_frequency_option,
)
from spoofkit.io.datadir import read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.additive_noise import AdditiveNoise
from spoofkit.transforms.derived_directory import apply_transform
from spoofkit.transforms.noise_sources import open_noise_source


@click.command()
@click.option(
    "--noise",
    type=INPUT_PATH,
    required=True,
    metavar=NOISE_METAVAR,
    help="Generated noise, or noise recordings, of which one is drawn per utterance.",
)
@click.option(
    "--snr", required=True, type=SNR, metavar="DB", help="The signal-to-noise ratio, by the whole utterance's power."
)
@sample_frequency_option
@babble_option
@seed_option
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(
    job: Job,
    noise: str,
    snr: float,
    sample_frequency: int,
    babble_path: str | None,
    seed: int,
    audio_path: str,
    output_path: str,
) -> None:
    """Writes a data directory with new WAV files, the same ids and labels, and utt2snr, utt2gain and utt2noise.
    A mix that would clip is scaled down.

    \b
    Examples:
      spoofkit add-noise --noise white --snr 10 data/eval data/eval-white-10
      spoofkit add-noise --noise babble --babble-from data/train --snr 0 data/eval data/eval-babble-0
    """
    check_babble_options([noise], babble_path)
    data = read_audio_set(audio_path)
    source, noise_paths = open_noise_source(noise, babble_path, seed, job)
    transform = AdditiveNoise(snr=snr, source=source, sample_frequency=sample_frequency, seed=seed)
    log_derived_directory(output_path, apply_transform(data, transform, output_path, job, noise_paths))
