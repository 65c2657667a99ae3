"""The TIMIT recipe and its data preparation, on synthetic speakers."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import read_pairs, read_results, run_command, run_expecting_error, run_recipe

SYSTEMS = ["mfcc-ubm", "acoustic", "nonlinear", "chaotic", "chaotic-pooled", "ivector", "ivector-cosine", "robust"]


def test_recipe_evaluates_every_system_and_prints_tables(voices):
    conditions = ["clean", "white-0", "white-20"]
    options = ("--components", 8, "--iters", 2, "--rank", 5, "--bootstrap", 20, "--conditions", ",".join(conditions))
    process = run_recipe("timit", "--corpus", voices, "--work", "my work", "--nj=1", *options)
    assert "not held out" not in process.stderr
    sections = process.stdout.split("\n\n")
    eers = {
        (system, condition): float(values[0])
        for (system, _, condition, _, metric), values in read_results("my work").items()
        if metric == "eer"
    }
    assert set(eers) == {(system, condition) for system in SYSTEMS for condition in conditions}
    assert eers["robust", "clean"] < 0.25
    title, header, *rows = (line.split() for line in sections[1].splitlines())
    assert (title[-1], header[2:], [row[0] for row in rows]) == ("white", SYSTEMS, ["20", "0", "mean"])
    mean = 50 * (eers["chaotic", "white-0"] + eers["chaotic", "white-20"])
    assert float(rows[2][4]) == pytest.approx(mean, abs=0.006)
    assert "against ivector" in sections[2]
    assert Path("my work/figures/snr_test_white.pdf").exists()


def test_each_sentence_is_one_held_out_target_trial(voices):
    run_command("prepare-data", "timit", voices, "data")
    speakers = read_pairs("data/test/utt2spk")
    enrolled = {
        name: utterance_ids for name, *utterance_ids in map(str.split, Path("data/test/enrol").read_text().splitlines())
    }
    trials = [line.split() for line in Path("data/test/trials").read_text().splitlines()]
    assert Counter(utterance_id for _, utterance_id, label in trials if label == "target") == Counter(list(speakers))
    assert len(trials) == len(speakers) * len(set(speakers.values()))
    for model, utterance_id, label in trials:
        assert utterance_id not in enrolled[model]
        assert len(enrolled[model]) == 3
        assert (label == "target") == (
            {speakers[enrolled_id] for enrolled_id in enrolled[model]} == {speakers[utterance_id]}
        )


@pytest.mark.parametrize("layout", ["lower", "twins", "converted", "nested"])
def test_layouts_give_the_same_lists(voices, layout):
    for path in voices.rglob("*.WAV"):
        name = str(path.relative_to(voices))
        names = {
            "lower": [name.lower()],
            "twins": [name, f"{name}.wav", name.replace(".WAV", ".PHN")],
            "converted": [f"{name}.wav"],
            "nested": [f"timit/data/lisa/TIMIT/{name}", f"__MACOSX/{name}"],
        }[layout]
        for target in (Path("copy", copy_name) for copy_name in names):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
    run_command("prepare-data", "timit", voices, "one")
    run_command("prepare-data", "timit", "copy", "other")
    for name in ("train/utt2spk", "test/spk2utt", "test/enrol", "test/trials"):
        assert Path("one", name).read_text() == Path("other", name).read_text()


def test_invalid_corpus_directory_is_reported(voices):
    assert "no TRAIN and TEST" in run_expecting_error("prepare-data", "timit", voices / "TRAIN", "data")
