"""Seeded lists with tied scores, against what the organisers' scorers gave for the same files.

scorer_values.json holds the output of these programs, by the path of each value in the JSON of `eval-metrics`:

    asvspoof2019        `compute_tDCF_legacy` and `compute_eer` of asvspoof-challenge/asvspoof5
    asvspoof2021-*      asvspoof-challenge/2021, eval-package/main.py --recompute-c012
    asvspoof5-*         asvspoof-challenge/asvspoof5, evaluation-package/evaluation{,_full}.py
    voxsrc              a-nagrani/VoxSRC2020, compute_EER.py and compute_min_dcf.py
    partialspoof        nii-yamagishilab/PartialSpoof, metric/SegmentEER.py
"""

import json
import operator
from functools import partial, reduce
from pathlib import Path

import challenge_files as files
import numpy as np
import pytest

from support import evaluate_metrics, run_command, write_lines

EXPECTED = json.loads(Path(__file__).with_name("scorer_values.json").read_text())
PA_FACTORS = ("attacker_room", "attacker_microphone", "talker_distance", "replay_device", "asv_distance")
PA_ENVIRONMENTS = ("asv_room", "asv_microphone", "asv_distance")
BREAKDOWNS_2021 = {
    "LA": ["codec", "attack:codec"],
    "DF": ["vocoder", "compression", "vocoder:compression"],
    "PA": [*PA_ENVIRONMENTS, *PA_FACTORS, *(f"{row}:{column}" for row in PA_ENVIRONMENTS for column in PA_FACTORS)],
}


def evaluate_2019():
    recordings = files.create_recordings(600)
    key_path, asv_path = files.write_2019_pa_lists(Path(), "eval", recordings)
    run_command(
        "write-submission",
        "--format=asvspoof2019",
        "--key",
        key_path,
        files.write_cm_scores("cm", recordings),
        "score.txt",
    )
    return evaluate_metrics("--scorer=asvspoof2019", "--asv-scores", asv_path, "score.txt")


def evaluate_2021(track, *conditions):
    recordings = files.create_recordings(2400)
    directory = files.write_2021_keys(Path(), track, recordings)
    run_command("write-submission", "--format=asvspoof2021", files.write_cm_scores("cm", recordings), "score.txt")
    options = ["--key", directory / "CM/trial_metadata.txt", "--by", ",".join(BREAKDOWNS_2021[track])]
    if track != "DF":
        options += [
            "--asv-key",
            directory / "ASV/trial_metadata.txt",
            "--asv-scores",
            directory / "ASV/ASVTorch_Kaldi/score.txt",
        ]
    return evaluate_metrics("--scorer=asvspoof2021", *options, *(f"--where={item}" for item in conditions), "score.txt")


def evaluate_asvspoof5(track, *options):
    recordings = files.create_recordings(4200)  # Above 6,000 trials, the scorer's search for the t-EER decimates.
    trial_rows = files.write_asvspoof5_protocols(Path(), "eval", recordings)
    key_path = Path("ASVspoof5.eval.track_1.tsv")
    inputs = [files.write_cm_scores("cm", recordings)]
    if track == 2:
        codecs = {cells[1]: cells[3] for cells in map(str.split, key_path.read_text().splitlines())}
        key_path = write_lines(
            "trials", ["enrol test gender attack label codec", *((*row, codecs[row[1]]) for row in trial_rows)]
        )
        for seed, name in enumerate(("asv", "sasv", "reference")):
            files.write_asv_scores(name, trial_rows, seed)
        inputs = ["--cm-scores=cm", "--asv-scores=asv", "sasv"]
    run_command("write-submission", f"--format=asvspoof5-track{track}", "--key", key_path, *inputs, "score.tsv")
    return evaluate_metrics("--scorer=asvspoof5", "--key", key_path, "--by=codec,attack:codec", *options, "score.tsv")


def evaluate_voxsrc():
    rng = np.random.default_rng(0)
    rows = [(index % 2, f"id1000{index % 9}/a/{index}.wav", f"id10001/b/{index}.wav") for index in range(2000)]
    write_lines("trials", rows)
    write_lines("scores", [(enrol, test, round(rng.normal(3 * flag), 1)) for flag, enrol, test in reversed(rows)])
    run_command("write-submission", "--format=voxsrc", "--key=trials", "scores", "score.txt")
    return {
        prior: evaluate_metrics("--scorer=voxsrc", "--key=trials", "--p-target", prior, "score.txt")
        for prior in ("0.01", "0.05")
    }


def evaluate_partialspoof():
    labels, scores = files.create_partial_spoofs(30)
    labels = {name: frames[: 2 * len(scores[name])] for name, frames in labels.items()}
    np.save("dev_seglab_0.01.npy", labels)
    files.write_score_tables("dev_score_ali_2.pkl", labels, scores)
    options = ("--key=dev_seglab_0.01.npy", "--frame-shift=0.02", "--resolution=0.01,0.02,0.04,0.08,0.16,0.32,0.64")
    output = run_command("eval-segments", "--json", "--scorer=partialspoof", *options, "dev_score_ali_2.pkl").stdout
    return {str(result["resolution"]): result for result in json.loads(output)}


EVALUATIONS = {
    "asvspoof2019": evaluate_2019,
    "asvspoof2021-LA": partial(evaluate_2021, "LA"),
    "asvspoof2021-DF-progress": partial(evaluate_2021, "DF", "subset=progress"),
    "asvspoof2021-PA-hidden2": partial(evaluate_2021, "PA", "subset=hidden", "trim=trim"),
    "asvspoof5-track1": partial(evaluate_asvspoof5, 1),
    "asvspoof5-track2": partial(evaluate_asvspoof5, 2),
    "asvspoof5-track2-reference": partial(evaluate_asvspoof5, 2, "--asv-scores=reference"),
    "voxsrc": evaluate_voxsrc,
    "partialspoof": evaluate_partialspoof,
}


@pytest.mark.parametrize("name", EVALUATIONS)
def test_metrics_equal_those_of_the_organisers_scorer(name):
    result = EVALUATIONS[name]()
    actual = {path: reduce(operator.getitem, path.split("/"), result) for path in EXPECTED[name]}
    assert actual == pytest.approx(EXPECTED[name], abs=1e-9)


def test_scorer_option_ranks_tied_bonafide_trials_below_spoofs():
    write_lines("scores", ["a bonafide 3", "b spoof 3", "c bonafide 3", "d spoof 3"])
    assert evaluate_metrics("scores")["eer"] == 0.5
    result = evaluate_metrics("--scorer=asvspoof2021", "scores")
    assert (result["eer"], result["scorer"]) == (1, "asvspoof2021")


def test_cross_tabulation_equals_a_breakdown_of_each_selection():
    recordings = files.create_recordings(400)
    key_path = files.write_2021_keys(Path(), "LA", recordings) / "CM/trial_metadata.txt"
    options = ("--key", key_path, files.write_cm_scores("cm", recordings))
    cells = evaluate_metrics("--by=attack:transmission", *options)["by_attack:transmission"]
    assert cells == {
        f"{attack}:{transmission}": metrics
        for transmission in ("ita_tx", "sin_tx")
        for attack, metrics in evaluate_metrics(f"--where=transmission={transmission}", *options)["by_attack"].items()
    }


def test_asv_key_without_speakers_is_paired_with_its_scores_by_row():
    recordings = files.create_recordings(200)
    directory = files.write_2021_keys(Path(), "LA", recordings)
    asv_paths = [directory / "ASV/trial_metadata.txt", directory / "ASV/ASVTorch_Kaldi/score.txt"]
    arguments = ("--key", directory / "CM/trial_metadata.txt", "--asv-key", asv_paths[0], "--asv-scores", asv_paths[1])
    arguments += (files.write_cm_scores("cm", recordings),)
    expected = evaluate_metrics(*arguments)
    for path in asv_paths:
        write_lines(path, [("-", *line.split()[1:]) for line in path.read_text().splitlines()])
    assert evaluate_metrics(*arguments) == expected
    write_lines(asv_paths[1], asv_paths[1].read_text().splitlines()[::-1])
    assert "repeats" in run_command("eval-metrics", *arguments, status=1).stderr


def test_submission_has_the_rows_of_the_key_and_replaces_no_other_file():
    write_lines("trials", ["s2 b target", "s1 a spoof"])
    write_lines("scores", ["s1 a -0.1", "s2 b 1e-20"])
    arguments = ("write-submission", "--format=asvspoof5-track2", "--key=trials", "scores")
    for _ in range(2):
        run_command(*arguments, "out.tsv")
    expected_lines = ["spk\tfilename\tcm-score\tasv-score\tsasv-score", "s2\tb\t-\t-\t1e-20", "s1\ta\t-\t-\t-0.1"]
    assert Path("out.tsv").read_text().splitlines() == expected_lines
    run_command(*arguments, write_lines("other", ["a 1.5"]), status=1)
    assert Path("other").read_text() == "a 1.5\n"
    write_lines("scores", ["s1 a -0.1"])
    assert "has no score for 1 of the 2" in run_command(*arguments, "out.tsv", status=1).stderr
