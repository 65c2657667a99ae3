"""The `enroll` command."""

import click

from spoofkit.cli.common import log, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, Number
from spoofkit.errors import format_count
from spoofkit.numerics.score_normalisation import METHODS
from spoofkit.runtime.job import Job
from spoofkit.verification.enroll_speakers import CohortOptions, EnrolmentOptions, enroll_speakers
from spoofkit.verification.verifier import VerifierOptions

_MIN_COHORT_TOP = 3


@click.command()
@click.option(
    "--relevance",
    type=Number(1e-3, 1e6),
    default=VerifierOptions.relevance,
    help="For a UBM: the relevance factor of MAP adaptation.",
)
@click.option(
    "--top",
    "top_count",
    type=click.IntRange(1),
    default=VerifierOptions.top_count,
    help="For a UBM: the number of components scored per frame.",
)
@click.option(
    "--copies",
    "copies_path",
    type=INPUT_PATH,
    metavar="DIR",
    help="The output of `augment`: each listed utterance is replaced by all of its copies there.",
)
@click.option(
    "--cohort",
    "cohort_path",
    type=INPUT_PATH,
    metavar="INPUT",
    help="Audio or an archive of other speakers, to normalise scores against.",
)
@click.option(
    "--cohort-speakers",
    "cohort_spk2utt_path",
    type=INPUT_PATH,
    metavar="SPK2UTT",
    help="The cohort's speakers.  [default: its utt2spk, or one speaker per utterance]",
)
@click.option(
    "--cohort-top",
    "cohort_top_count",
    type=click.IntRange(0),
    default=0,
    help="Normalise with only this many of the highest cohort scores; 0 means all.",
)
@click.option(
    "--norm",
    "norm_method",
    type=click.Choice(METHODS),
    help="Cohort normalisation: z for Z-norm, t for T-norm, s for their mean.  [default: s]",
)
@with_job(resamples=True, networks=True)
@click.argument("model_name", type=MODEL_PATH, metavar="MODEL.h5")
@click.argument("spk2utt_path", type=INPUT_PATH, metavar="SPK2UTT")
@click.argument("input_path", type=SHARDED_INPUT_PATH, metavar="INPUT")
@click.argument("output_path", type=OUTPUT_PATH, metavar="SPEAKERS.h5")
def command(
    job: Job,
    relevance: float,
    top_count: int,
    copies_path: str | None,
    cohort_path: str | None,
    cohort_spk2utt_path: str | None,
    cohort_top_count: int,
    norm_method: str | None,
    model_name: str,
    spk2utt_path: str,
    input_path: str,
    output_path: str,
) -> None:
    """SPK2UTT has `speaker utt utt ...` lines, or is a data directory. INPUT is an archive or audio.

    \b
    MODEL.h5 is the built-in `voice`, or the output of one of these commands:
      calibrate                  scores are log-likelihood ratios, as with `voice`; INPUT must be audio
      train-gmm, without a key   the UBM's means are adapted by MAP
      train-ivector              i-vectors are compared by their cosine
      train-plda                 embeddings are compared by that back-end
      train-nnet                 embeddings are compared by their cosine; also `ecapa`, or its directory
      train-backend              its MLP scores the speaker and spoofing together

    \b
    Examples:
      spoofkit enroll voice data/enrol/spk2utt data/enrol speakers.h5
      spoofkit enroll ubm.h5 data/enrol/spk2utt data/enrol speakers.h5
      spoofkit enroll --cohort train-ivectors.h5 plda.h5 enrol.txt ivectors.h5 speakers.h5
    """
    if not cohort_path and (norm_method or cohort_spk2utt_path or cohort_top_count):
        raise click.UsageError("--norm, --cohort-speakers and --cohort-top need --cohort.")
    if 0 < cohort_top_count < _MIN_COHORT_TOP:
        raise click.UsageError(f"--cohort-top needs at least {_MIN_COHORT_TOP} scores for a standard deviation.")
    cohort = None
    if cohort_path:
        cohort = CohortOptions(cohort_path, cohort_spk2utt_path, cohort_top_count, norm_method or CohortOptions.method)
    options = EnrolmentOptions(VerifierOptions(relevance, top_count), copies_path, cohort)
    speakers = enroll_speakers(model_name, spk2utt_path, input_path, output_path, options, job)
    log.info("%s: %s", output_path, format_count(len(speakers.names), "speaker"))
