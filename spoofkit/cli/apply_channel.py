"""The `apply-channel` command."""

import click

from spoofkit.cli.common import seed_option, with_job
from spoofkit.cli.parameters import OUTPUT_PATH, SHARDED_INPUT_PATH
from spoofkit.cli.transform_options import ChannelList, log_derived_directory
from spoofkit.io.datadir import read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.channel_spec import ChannelSpec
from spoofkit.transforms.derived_directory import apply_channel


@click.command()
@click.option(
    "--through",
    "channels",
    required=True,
    type=ChannelList(allows_several=False),
    help="A transform as NAME or NAME:OPTION=VALUE, or several joined by +. A plug-in can add transforms.",
)
@seed_option
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(job: Job, channels: list[ChannelSpec], seed: int, audio_path: str, output_path: str) -> None:
    """Writes a data directory with new WAV files at the same sample rate, with the same ids and labels.

    \b
    Transforms, with the defaults of their options:
      opus:kbps=16, aac:kbps=32, mp3[:kbps=N]   audio codecs
      gsm, g711:law=mu (or a), g722             telephone codecs
      room:path=FILE|DIR                        an impulse response
      noise:snr=DB[:path=FILE|DIR]              white or recorded noise
      echo:ms=120:gain=0.3                      one reflection
      compress:ratio=4:threshold=-10            dynamic range compression
      clip:db=12                                clipping below the peak
      loudness:lufs=-23                         loudness normalisation
      denoise:db=20                             spectral subtraction
      rawboost:algorithm=5                      random filters and noise, for training
      4khz                                      a low-pass filter
      resampling                                to 44.1 kHz and back
      mono                                      only the selection by --channel

    \b
    Examples:
      spoofkit apply-channel --through mp3 data/test data/test-mp3
      spoofkit apply-channel --through room:path=rirs+opus:kbps=14 data/test data/test-note
    """
    [channel] = channels
    log_derived_directory(output_path, apply_channel(read_audio_set(audio_path), channel, seed, output_path, job))
