"""The `train-nnet` command."""

import logging
from typing import Any

import click

from spoofkit.cli.common import create_key_option, log, seed_option, signal_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, Number, RegisteredName
from spoofkit.cli.transform_options import ChannelList
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.models.nnet_training import NetworkTrainingOptions, train_network
from spoofkit.neural.distributed import ProcessGroup
from spoofkit.neural.network_spec import list_architectures
from spoofkit.runtime.job import Job
from spoofkit.transforms.channel_spec import ChannelSpec


@click.command()
@click.option(
    "--architecture",
    type=RegisteredName(lambda name: name in list_architectures(), list_architectures),
    help="The network to train from random weights: aasist, aasist-l, ecapa, ecapa-narrow, or that of a plug-in.",
)
@click.option(
    "--init",
    "init_name",
    type=MODEL_PATH,
    metavar="MODEL",
    help="The network to fine-tune: a published name, a checkpoint, a model directory or a model file. A "
    "self-supervised model, such as ssl, gets a pooling head and becomes a countermeasure.",
)
@click.option(
    "--layers",
    "layer_count",
    type=click.IntRange(1),
    metavar="N",
    help="Keep only the first N transformer blocks of a self-supervised model.  [default: all]",
)
@create_key_option("A list of labels and, optionally, speakers.  [default: the tables of the data directory]")
@signal_option
@click.option(
    "--epochs",
    "epoch_count",
    type=click.IntRange(1, 100_000),
    default=NetworkTrainingOptions.epoch_count,
    help="The number of epochs. Each takes one random crop of every utterance.",
)
@click.option(
    "--seconds",
    "crop_seconds",
    type=Number(0.25, 30),
    help="The duration of a crop.  [default: 4.04 for AASIST, 2 for ECAPA-TDNN, 4 for ssl]",
)
@click.option(
    "--batch-size",
    type=click.IntRange(2, 4096),
    help="Crops per optimiser step, in all processes together.  "
    "[default: 24 for AASIST, 32 for ECAPA-TDNN, 16 for ssl]",
)
@click.option(
    "--learning-rate",
    type=Number(1e-9, 1),
    help="The peak learning rate.  [default: 1e-4 for AASIST and 2e-3 for ECAPA-TDNN; with --init, 2e-5 and 1e-4, "
    "and 1e-5 for ssl]",
)
@click.option(
    "--through",
    "channels",
    type=ChannelList(allows_several=True),
    default="",
    help="Channels that augment the crops anew in each epoch, as in rawboost,room:path=rirs+opus:kbps=14. `spoofkit "
    "apply-channel --help` lists the transforms and their options.",
)
@click.option(
    "--through-probability",
    "channel_probability",
    type=Number(0, 1),
    default=NetworkTrainingOptions.channel_probability,
    help="The probability that a crop passes through a channel, which is drawn from those given.",
)
@click.option(
    "--dev",
    "dev_path",
    type=INPUT_PATH,
    metavar="AUDIO",
    help="Measure the EER on this audio after each epoch, and keep the epoch with the lowest.",
)
@click.option(
    "--dev-key",
    "dev_key_path",
    type=INPUT_PATH,
    metavar="KEY",
    help="The labels of --dev.  [default: the tables of its data directory]",
)
@click.option(
    "--early-stopping",
    "early_stopping_epochs",
    type=click.IntRange(1),
    metavar="N",
    help="Stop after N epochs without a lower EER on --dev.",
)
@click.option(
    "--precision",
    type=click.Choice(["float32", "bfloat16"]),
    help="bfloat16 is mixed precision.  [default: bfloat16 for AASIST and self-supervised encoders on a recent GPU]",
)
@seed_option
@with_job(resamples=True, networks=True, shards=False)
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(job: Job, audio_path: str, output_path: str, channels: list[ChannelSpec], **option_values: Any) -> None:
    """A countermeasure such as AASIST is trained on the labels, and a speaker network such as ECAPA-TDNN on the
    speakers of the bona fide utterances. After an interruption, the same command resumes from the last finished epoch.
    On a CPU, --nj is also the number of threads. torchrun divides each batch among several GPUs.

    \b
    Examples:
      spoofkit train-nnet --architecture ecapa-narrow --epochs 20 data/train ecapa.h5
      spoofkit train-nnet --init aasist --signal phase --epochs 5 data/train aasist-phase.h5
      spoofkit train-nnet --init ssl --through rawboost --dev data/dev --early-stopping 3 data/train ssl.h5
      torchrun --nproc-per-node 4 -m spoofkit train-nnet --init ssl data/train ssl.h5
    """
    options = NetworkTrainingOptions(channels=tuple(channels), **option_values)
    if bool(options.architecture) == bool(options.init_name):
        raise click.UsageError("Give exactly one of --architecture and --init.")
    group = ProcessGroup.from_environment()
    if click.get_current_context().params["nj"] is None:  # The processes on one machine share its cores.
        job.workers.worker_count = max(1, job.workers.worker_count // group.local_size)
    if group.rank:
        log.setLevel(logging.ERROR)
    model = train_network(RecordingSource(audio_path), output_path, options, job)
    log.info(
        "%s: %s, from %s utterances", output_path, model.network_name, f"{model.metadata.training['utterances']:,}"
    )
