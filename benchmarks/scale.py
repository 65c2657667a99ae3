"""Time and peak memory of whole experiments, with all cores."""

import gzip
import os
import shutil
from itertools import cycle, islice
from pathlib import Path
from random import Random

from harness import (
    DATA_DIRECTORY,
    MALLOC_ENVIRONMENT,
    Heading,
    compare_with_baseline,
    get_clip_label,
    get_clip_path,
    get_peer_command,
    measure_command,
    measure_programs,
    read_manifest,
    scale_count,
)

EQUIVALENT_STEPS = """set -e
spoofkit prepare-data asvspoof2019_la {} data
spoofkit extract-feats --type lfcc data/train feats.h5
spoofkit train-gmm --key data/train feats.h5 gmm.h5
for part in dev eval; do
  spoofkit score gmm.h5 data/$part $part.txt
  spoofkit eval-metrics --key data/$part $part.txt
done
"""


RECIPE = "spoofkit run asvspoof2019_la --corpus {} --work exp --systems lfcc-gmm"


def link_proxy_corpus():
    """Create LA/ in the layout of ASVspoof 2019, with four links to each clip of the proxy corpus at --size 1."""
    Path("LA/ASVspoof2019_LA_cm_protocols").mkdir(parents=True)
    for part, suffix in (("train", "trn"), ("dev", "trl"), ("eval", "trl")):
        directory = Path(f"LA/ASVspoof2019_LA_{part}/flac")
        directory.mkdir(parents=True)
        clips = [row for row in read_manifest() if row["part"] == part]
        Random(0).shuffle(clips)  # The subset for a small --size then mixes the classes and speakers.
        rows = islice(cycle(clips), scale_count(4 * len(clips)))
        with open(f"LA/ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.{part}.{suffix}.txt", "w") as protocol:
            for index, row in enumerate(rows):
                os.symlink(get_clip_path(row), directory / f"{part}{index}.flac")
                print(row["speaker"], f"{part}{index}", "-", row["attack"], get_clip_label(row), file=protocol)


def compare_versions():
    """Yield the tasks of `measure_experiment` against the baseline."""
    link_proxy_corpus()
    yield compare_with_baseline("the recipe", f"{RECIPE.format('../LA')} && rm -r exp", single_core=False)
    yield compare_with_baseline("the script's steps alone", EQUIVALENT_STEPS.format("../LA"), single_core=False)


def measure_experiment():
    """Yield the cost of the lfcc-gmm experiment with the recipe, with its essential steps, and with the peer script."""
    link_proxy_corpus()
    costs = measure_programs(
        {
            "the recipe": f"{RECIPE.format('LA')} && rm -r exp",
            "the script's steps alone": EQUIVALENT_STEPS.format("LA"),
            "the script": f"{MALLOC_ENVIRONMENT} {get_peer_command('experiment.py')} LA",
        },
        round_count=2,
        single_core=False,
    )
    yield Heading(("Run", "Cost", "Speed-up"))
    for name, cost in costs.items():
        yield name, str(cost), f"{costs['the script'].seconds / cost.seconds:.1f}x"


def measure_official_size():
    """Yield the cost of each stage on the 121,461 official ids, each linked to a proxy clip of its class."""
    clips = {
        label: cycle([get_clip_path(row) for row in read_manifest() if get_clip_label(row) == label])
        for label in ("bonafide", "spoof")
    }
    shutil.copytree(DATA_DIRECTORY / "asvspoof2019/protocols", "LA/ASVspoof2019_LA_cm_protocols")
    Path("LA/ASVspoof2019_LA_asv_scores").mkdir()
    for protocol in Path("LA").glob("*/*.cm.*"):
        part = protocol.name.split(".")[3]
        directory = Path(f"LA/ASVspoof2019_LA_{part}/flac")
        directory.mkdir(parents=True)
        for _, utterance_id, _, _, label in map(
            str.split, gzip.decompress(protocol.read_bytes()).decode().splitlines()
        ):
            os.symlink(next(clips[label]), directory / f"{utterance_id}.flac")
        if part != "train":
            score_path = f"LA/ASVspoof2019_LA_asv_scores/ASVspoof2019.LA.asv.{part}.gi.trl.scores.txt.gz"
            shutil.copyfile(DATA_DIRECTORY / f"asvspoof2019/scores/asv_{part}.txt.gz", score_path)
    recipe = RECIPE.format("LA")
    yield Heading(("Stage", "Time and peak memory"))
    for stage, name in (
        (0, "prepare and audit"),
        (2, "features, training and calibration"),
        (3, "scoring"),
        (4, "metrics and report"),
    ):
        yield name, str(measure_command(f"{recipe} --stage {stage} --stop-stage {stage}", single_core=False))
    yield "a rerun with nothing to do", str(measure_command(recipe, single_core=False))
