"""The `augment` command."""

from typing import Any

import click

from spoofkit.cli.common import seed_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, CommaSeparated, Number
from spoofkit.cli.transform_options import (
    NOISE_METAVAR,
    SNR,
    ChannelList,
    babble_option,
    check_babble_options,
    log_derived_directory,
    sample_frequency_option,
)
from spoofkit.dsp.copy_synthesis import VOCODERS
from spoofkit.io.datadir import read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.augmentation import AugmentationOptions, augment_corpus


@click.command()
@click.option(
    "--speeds",
    type=CommaSeparated(Number(0.5, 2)),
    default="1",
    help="Speed factors from 0.5 to 2. Each factor other than 1 makes new speakers.",
)
@click.option(
    "--through",
    "channels",
    type=ChannelList(allows_several=True),
    default="",
    help="Channels, each of which makes one copy, as in 4khz,room:path=rirs+opus:kbps=14. `spoofkit apply-channel "
    "--help` lists the transforms and their options.",
)
@click.option(
    "--noise",
    "noises",
    type=INPUT_PATH,
    multiple=True,
    metavar=NOISE_METAVAR,
    help="Generated noise, or noise recordings. The option may be repeated.",
)
@click.option(
    "--snrs", type=CommaSeparated(SNR), default="0,10,20", help="The signal-to-noise ratios in dB for each noise."
)
@sample_frequency_option
@babble_option
@click.option(
    "--copy-synthesis",
    "vocoders",
    type=CommaSeparated(click.Choice(list(VOCODERS))),
    default="",
    help=f"Add a spoofed copy of each bona fide utterance, by a vocoder drawn from those given: {', '.join(VOCODERS)}.",
)
@click.option(
    "--draws",
    "draw_count",
    type=click.IntRange(1),
    metavar="N",
    help="Write only N of each utterance's copies, drawn at random.",
)
@seed_option
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(job: Job, audio_path: str, output_path: str, **flags: Any) -> None:
    """Writes a data directory with, for each speed, a clean copy of each utterance and one per channel, noise and SNR.
    utt2source names each copy's original. Generated noise differs from that of add-noise, even with the same seed.

    \b
    Example:
      spoofkit augment --speeds 0.9,1,1.1 --noise white --noise babble --babble-from data/train data/train data/more
    """
    options = AugmentationOptions(**flags)
    check_babble_options(options.noises, options.babble_path)
    changes_speed = any(speed != 1 for speed in options.speeds)
    changes_audio = changes_speed or options.noises or options.channels or options.vocoders
    lacks_snrs = options.noises and not options.snrs
    if not options.speeds or not changes_audio or lacks_snrs:
        raise click.UsageError(
            "There is nothing to make; give --speeds, --through, --copy-synthesis, or --noise and --snrs."
        )
    log_derived_directory(output_path, augment_corpus(read_audio_set(audio_path), options, output_path, job))
