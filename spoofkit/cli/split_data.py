"""The `split-data` command."""

import re
from collections.abc import Sequence

import click

from spoofkit.cli.common import log, pipes_option, seed_option, with_workers
from spoofkit.cli.parameters import OUTPUT_PATH, SHARDED_INPUT_PATH, CommaSeparated
from spoofkit.corpora.split_data import split_data
from spoofkit.errors import format_count
from spoofkit.io.audio import AudioOptions
from spoofkit.runtime.job import Job
from spoofkit.runtime.worker_pool import WorkerPool

_PART_PATTERN = re.compile(r"(?P<name>\w[\w.-]*)=(?P<weight>[0-9]*\.?[0-9]+)")


def _parse_weights(parts: Sequence[str]) -> dict[str, float]:
    matches = filter(None, map(_PART_PATTERN.fullmatch, parts))
    weights = {match["name"]: float(match["weight"]) for match in matches}
    if len(weights) != len(parts) or len(weights) <= 1 or min(weights.values()) == 0:
        raise click.UsageError("--parts takes two or more different names with weights above 0, as in train=80,dev=20.")
    return weights


@click.command()
@click.option(
    "--parts",
    type=CommaSeparated(click.STRING),
    default="train=60,dev=20,test=20",
    metavar="NAME=WEIGHT,...",
    help="The names and relative sizes of the parts. Each class is divided in these proportions.",
)
@click.option(
    "--fewest",
    "min_class_count",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Fail unless every part gets this many utterances of each class.",
)
@seed_option
@with_workers
@pipes_option
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_directory", type=OUTPUT_PATH, metavar="DIR")
def command(
    workers: WorkerPool,
    parts: list[str],
    min_class_count: int,
    seed: int,
    allow_pipes: bool,
    audio_path: str,
    output_directory: str,
) -> None:
    """Writes a data directory DIR/NAME for each part. A speaker, and all exact or derived copies of a recording, stay
    in one part, and each part has every class. The remaining parts of a split that this one replaces are removed.

    \b
    Example:
      spoofkit split-data --parts train=80,dev=20 data/all data
    """
    job = Job(workers, AudioOptions(allow_pipes=allow_pipes))
    for part in split_data(audio_path, _parse_weights(parts), output_directory, min_class_count, seed, job):
        utterance_count = format_count(part.utterance_count, "utterance")
        log.info("%s: %s, %s", part.path, utterance_count, format_count(part.speaker_count, "speaker"))
