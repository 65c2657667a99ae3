"""prepare-data and eval-metrics at the size of ASVspoof 5, on seeded lists and empty audio files.

The optional variable ASVSPOOF5_SCORER names the challenge's evaluation.py, which needs pandas.
"""

import os
from pathlib import Path

import numpy as np

from harness import ComparisonRow, measure_command, measure_programs, scale_count

UTTERANCE_COUNTS = {"train": 182_357, "dev": 140_950, "eval": 680_774}
TRIAL_COUNTS = {"dev": 282_456, "eval": 834_536}
AUDIO_DIRECTORIES = {"train": "flac_T", "dev": "flac_D", "eval": "flac_E_eval"}
ATTACKS = [f"A{number}" for number in range(17, 33)]
CODECS = ["-", *(f"C{number:02}" for number in range(1, 12))]
SPEAKER_COUNT = 367
BONAFIDE_FRACTION = 0.2
MEAN_SCORES = {"bonafide": 1.0, "spoof": -1.0, "target": 2.0, "nontarget": -2.0}
LINKS_PER_FILE = 50_000  # A hard link is cheaper than a file, and ext4 allows 65,000 of them.


def write_rows(path, rows, separator=" "):
    """Write a line for each of `rows`."""
    with open(path, "w") as file:
        file.writelines(separator.join(map(str, row)) + "\n" for row in rows)


def write_set(set_name, rng):
    """Write the protocols of a set. Return its track 1 rows, its track 2 rows, and the ids of its audio files."""
    prefix = set_name[0].upper()
    count = scale_count(UTTERANCE_COUNTS[set_name])
    speakers = [f"{prefix}_{index:04}" for index in range(SPEAKER_COUNT)]
    attacks = np.where(rng.random(count) < BONAFIDE_FRACTION, "bonafide", rng.choice(ATTACKS, count)).tolist()
    codecs = rng.choice(CODECS if set_name == "eval" else CODECS[:1], count).tolist()
    rows = []
    for index, attack, codec in zip(rng.permutation(count).tolist(), attacks, codecs, strict=True):
        name = f"{prefix}_{index:010}"
        coding = (codec, "-", "-") if codec == "-" else (codec, 1 + index % 5, name)
        labels = ("-", attack, attack) if attack == "bonafide" else (f"AC{1 + index % 3}", attack, "spoof")
        rows.append((speakers[index % SPEAKER_COUNT], name, "FM"[index % 2], *coding, *labels, "-"))
    names = [row[1] for row in rows]
    if set_name == "train":
        write_rows("corpus/ASVspoof5.train.tsv", rows)
        return rows, [], names
    trials = [(*row[:3], row[7], "spoof" if row[8] == "spoof" else "target") for row in rows]
    bonafide_trials = [trial for trial in trials if trial[-1] == "target"]
    for index in range(scale_count(TRIAL_COUNTS[set_name]) - count):
        repeat_index, trial_index = divmod(index, len(bonafide_trials))
        speaker, *cells, _ = bonafide_trials[trial_index]
        trials.append((speakers[int(speaker[2:]) - 1 - repeat_index], *cells, "nontarget"))
    write_rows(f"corpus/ASVspoof5.{set_name}.track_1.tsv", rows)
    write_rows(f"corpus/ASVspoof5.{set_name}.track_2.trial.tsv", trials)
    write_rows(f"corpus/ASVspoof5.{set_name}.track_2.enroll.tsv", [(name, f"{name}_A") for name in speakers])
    return rows, trials, names + [f"{name}_A" for name in speakers]


def create_empty_audio(directory, names):
    """Create an empty FLAC file in `directory` for each of `names`."""
    os.mkdir(directory)
    for start in range(0, len(names), LINKS_PER_FILE):
        first_path, *other_paths = (f"{directory}/{name}.flac" for name in names[start : start + LINKS_PER_FILE])
        Path(first_path).touch()
        for path in other_paths:
            os.link(first_path, path)


def write_scorer_inputs(rows, trials, rng):
    """Write a submission for each track, and the keys in the layouts of the organisers' two programs."""
    cm_scores = dict(
        zip((row[1] for row in rows), rng.normal([MEAN_SCORES[row[8]] for row in rows]).tolist(), strict=True)
    )
    write_rows("track1.tsv", [("filename", "cm-score"), *cm_scores.items()], "\t")
    write_rows("key1.tsv", [("filename", "cm-label"), *((row[1], row[8]) for row in rows)], "\t")
    write_rows(
        "full1.txt", [("trial_anon codec attack_anon cm-label",), *((row[1], row[3], *row[7:9]) for row in rows)]
    )
    asv_scores = rng.normal([MEAN_SCORES[trial[-1]] for trial in trials]).tolist()
    score_rows = (
        (speaker, name, cm_scores[name], score, cm_scores[name] + score)
        for (speaker, name, *_), score in zip(trials, asv_scores, strict=True)
    )
    write_rows("track2.tsv", [("spk", "filename", "cm-score", "asv-score", "sasv-score"), *score_rows], "\t")
    metadata = {row[1]: (row[3], row[8]) for row in rows}
    header = ("tar_spk_anon trial_anon attack_anon asv-label codec cm-label track_2_tag",)
    write_rows("full2.txt", [header, *((*trial[:2], *trial[3:], *metadata[trial[1]], "eval") for trial in trials)])


def write_corpus():
    """Write `corpus`, and scores for its evaluation set."""
    rng = np.random.default_rng(0)
    os.mkdir("corpus")
    for set_name, directory_name in AUDIO_DIRECTORIES.items():
        rows, trials, names = write_set(set_name, rng)
        create_empty_audio(f"corpus/{directory_name}", names)
    write_scorer_inputs(rows, trials, rng)


def format_usage(usage):
    """Return the CPU time and peak memory of a `ResourceUsage`."""
    return f"{usage.cpu_seconds:.2f} s of CPU, {usage.megabytes:,.0f} MB"


def measure_asvspoof5():
    """Yield the cost of preparing all three sets, and of evaluating each track beside the organisers' scorer."""
    write_corpus()
    yield ComparisonRow(
        "prepare-data, all sets", format_usage(measure_command("spoofkit prepare-data asvspoof5 corpus data"))
    )
    scorer = os.environ.get("ASVSPOOF5_SCORER")
    full_scorer = scorer and Path(scorer).with_name("evaluation_full.py")
    command = "spoofkit eval-metrics --scorer asvspoof5"
    breakdowns = "--by codec,attack:codec"
    track1_scorer = f"{full_scorer} --m t1 --cm track1.tsv --cm_keys full1.txt"
    for task, options, peer_arguments in (
        ("track 1, pooled", "--key key1.tsv track1.tsv", f"{scorer} --m t1 --cm track1.tsv --cm_keys key1.tsv"),
        (
            "track 1, by attack and codec",
            f"{breakdowns} --key corpus/ASVspoof5.eval.track_1.tsv track1.tsv",
            track1_scorer,
        ),
        ("the same, with the data directory as the key", f"{breakdowns} --key data/eval track1.tsv", None),
        (
            "track 2, by attack and codec",
            f"{breakdowns} --key data/eval/trials --asv-scores track2.tsv track2.tsv",
            f"{full_scorer} --m t2_tandem --sasv track2.tsv --sasv_keys full2.txt --asv_org track2.tsv",
        ),
    ):
        usage = measure_programs({"spoofkit": f"{command} {options}"}, 2)["spoofkit"]
        if scorer and peer_arguments:
            peer_usage = measure_command(f"python {peer_arguments}")
            speed_up = f"{peer_usage.cpu_seconds / usage.cpu_seconds:.1f}x"
            yield ComparisonRow(task, format_usage(usage), f"ASVspoof 5 scorer {format_usage(peer_usage)}", speed_up)
        else:
            yield ComparisonRow(task, format_usage(usage))
