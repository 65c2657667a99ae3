"""eval-metrics as a whole process. The optional variable ASVSPOOF5_SCORER names the challenge's evaluation.py."""

import gzip
import os
from pathlib import Path

import numpy as np

from harness import (
    DATA_DIRECTORY,
    ComparisonRow,
    compare_with_baseline,
    format_comparison,
    get_peer_command,
    measure_programs,
    measure_seconds,
)

ASVSPOOF_DIRECTORY = DATA_DIRECTORY / "asvspoof2019"
BLOCK_LINES = 100_000
TARGET_PERIOD = 97
TARGET_MEAN_SCORE = 3.0


def read_rows(name):
    """Return the fields of each line of the gzipped list `name`."""
    with gzip.open(ASVSPOOF_DIRECTORY / name, "rt") as file:
        return [line.split() for line in file]


def write_sasv_lists():
    """Write the 102,579 evaluation trials in the layouts of ASVspoof 5 and of SASV 2022."""
    trials = read_rows("protocols/ASVspoof2019.LA.asv.eval.gi.trl.txt.gz")
    asv_scores = {(speaker, name): score for speaker, name, score in read_rows("scores/ecapa_eval.txt.gz")}
    cm_scores = dict(read_rows("scores/aasist_eval.txt.gz"))
    key = ["spk\tfilename\tcm-label\tasv-label"]
    scores = ["spk\tfilename\tcm-score\tasv-score\tsasv-score"]
    submission = []
    for speaker, name, source, label in trials:
        sasv_score = float(asv_scores[speaker, name]) + float(cm_scores[name])
        key.append(f"{speaker}\t{name}\t{'spoof' if label == 'spoof' else 'bonafide'}\t{label}")
        scores.append(f"{speaker}\t{name}\t{cm_scores[name]}\t{asv_scores[speaker, name]}\t{sasv_score}")
        submission.append(f"{speaker} {name} {source} {label} {sasv_score}")
    for path, lines in (("key.tsv", key), ("scores.tsv", scores), ("sasv.txt", submission)):
        Path(path).write_text("\n".join(lines) + "\n")


def write_trials(count):
    """Write `count` Kaldi trials, and their scores in another order."""
    rng = np.random.default_rng(0)
    with open("trials", "w") as key, open("scores", "w") as scores:
        for start in range(0, count, BLOCK_LINES):
            for file, indices in (
                (key, np.arange(BLOCK_LINES) + start),
                (scores, count - 1 - start - rng.permutation(BLOCK_LINES)),
            ):
                is_target = indices % TARGET_PERIOD == 0
                labels = np.where(is_target, "target", "nontarget")
                last_column = labels if file is key else rng.normal(np.where(is_target, TARGET_MEAN_SCORE, 0))
                lines = (
                    f"spk{index % 1000:05} utt{index // 1000:08} {value}\n"
                    for index, value in zip(indices.tolist(), last_column.tolist(), strict=True)
                )
                file.writelines(lines)


def measure_evaluation():
    """Yield the time of the metrics on the SASV trials and on large synthetic lists."""
    write_sasv_lists()
    command = "spoofkit eval-metrics --key key.tsv scores.tsv"
    commands = {"spoofkit": command}
    scorer = os.environ.get("ASVSPOOF5_SCORER")
    if scorer:
        commands["ASVspoof 5 scorer"] = f"python {scorer} --m t2_tandem --sasv scores.tsv --sasv_keys key.tsv"
    other_commands = {
        "numpy": "python -c 'import numpy'",
        "draws": f"{command} --bootstrap 1000",
        "attacks": "spoofkit eval-metrics sasv.txt",
    }
    seconds = measure_seconds(commands | other_commands, 7)
    yield format_comparison(
        "all metrics, 102,579 SASV trials", {name: seconds[name] for name in commands}, "{:.3f} s".format
    )
    yield ComparisonRow(
        "the same trials, with each of 13 attacks",
        f"{seconds['attacks']:.3f} s",
        f"`import numpy` {seconds['numpy']:.3f} s",
    )
    yield ComparisonRow(
        "1,000 bootstrap draws", f"{seconds['draws']:.2f} s, or {seconds['draws'] / seconds['spoofkit']:.1f} plain runs"
    )
    for count, single_core in ((1_000_000, True), (10_000_000, True), (10_000_000, False)):
        write_trials(count)
        commands = {
            "spoofkit": "spoofkit eval-metrics --key trials scores",
            "peer": f"{get_peer_command('metrics.py')} trials scores",
        }
        spoofkit_result, peer_result = measure_programs(commands, 2, single_core).values()
        cells = [f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB" for cost in (spoofkit_result, peer_result)]
        yield ComparisonRow(
            f"{count:,} trials" + ("" if single_core else ", all cores"),
            cells[0],
            f"pandas and scikit-learn {cells[1]}",
            f"{peer_result.seconds / spoofkit_result.seconds:.1f}x",
        )


def measure_start_up():
    """Yield the time of `spoofkit --help`, beside that of importing click."""
    seconds = measure_seconds({"help": "spoofkit --help", "click": "python -c 'import click'"}, 15)
    yield ComparisonRow(
        "`spoofkit --help`", f"{1000 * seconds['help']:.0f} ms", f"`import click` {1000 * seconds['click']:.0f} ms"
    )


def compare_versions():
    """Yield the start-up time against the baseline."""
    yield compare_with_baseline("`spoofkit --help`", "spoofkit --help", round_factor=10)
