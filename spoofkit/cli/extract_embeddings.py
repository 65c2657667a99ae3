"""The `extract-embeddings` command."""

import click

from spoofkit.cli.common import first_window_option, log, precision_option, signal_option, with_job
from spoofkit.cli.parameters import MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, CommaSeparated
from spoofkit.cli.summaries import format_archive_summary
from spoofkit.extraction.embedder import describe_embeddings
from spoofkit.neural.device import DEFAULT_CPU_BATCH_SIZE, DEFAULT_GPU_BATCH_SIZE
from spoofkit.neural.options import DEFAULT_LAYERS
from spoofkit.operations.extract_embeddings import extract_embeddings
from spoofkit.runtime.job import Job


@click.command()
@click.option(
    "--model",
    "model_name",
    type=MODEL_PATH,
    required=True,
    metavar="MODEL",
    help="The extractor: a model file, a checkpoint, a model directory or a published name.",
)
@signal_option
@first_window_option
@click.option(
    "--layers",
    type=CommaSeparated(click.IntRange(0, 999)),
    help=f"The hidden states of a self-supervised model to pool.  [default: {','.join(map(str, DEFAULT_LAYERS))}]",
)
@click.option(
    "--with-deltas",
    is_flag=True,
    help="For a self-supervised model, append the root mean square of the frame-to-frame differences.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1, 4096),
    metavar="N",
    help=f"Inputs per forward pass.  [default: {DEFAULT_GPU_BATCH_SIZE} on a GPU, {DEFAULT_CPU_BATCH_SIZE} on a CPU]",
)
@precision_option
@with_job(resamples=True, networks=True)
@click.argument("input_path", type=SHARDED_INPUT_PATH, metavar="INPUT")
@click.argument("output_path", type=OUTPUT_PATH, metavar="EMB.h5")
def command(
    job: Job,
    model_name: str,
    signal: str | None,
    first_window: bool,
    layers: list[int] | None,
    with_deltas: bool,
    batch_size: int | None,
    precision: str,
    input_path: str,
    output_path: str,
) -> None:
    """INPUT is audio, or an archive of the model's input features. The output has one row per utterance.

    \b
    MODEL is a file that train-ivector or train-nnet wrote, or one of:
      aasist, aasist-l  or a checkpoint of AASIST; 160 dimensions
      ecapa             speechbrain/spkrec-ecapa-voxceleb, or the directory or hub name of
                        another ECAPA-TDNN of SpeechBrain; 192 dimensions
      ssl               facebook/wav2vec2-base-960h, or the directory or hub name of another wav2vec 2.0,
                        HuBERT or WavLM model; the mean and standard deviation of each layer

    \b
    Examples:
      spoofkit extract-embeddings --model ivector.h5 data/train ivectors.h5
      spoofkit extract-embeddings --model aasist --signal phase data/eval aasist-phase.h5
      spoofkit extract-embeddings --model microsoft/wavlm-base-plus --layers 2,4 data/train wavlm.h5
    """
    job = job.configure_networks(precision, batch_size)
    spec = describe_embeddings(model_name, signal, layers or (), first_window, with_deltas)
    log.info(format_archive_summary(extract_embeddings(spec, input_path, output_path, job)))
