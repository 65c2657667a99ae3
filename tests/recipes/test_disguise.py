"""The disguise recipe and its data preparation."""

import shutil
from pathlib import Path

import pytest

from spoofkit import read_audio
from spoofkit.io.datadir import read_audio_set

from support import read_results, run_command, run_expecting_error, run_recipe, write_audio


@pytest.fixture
def disguise_corpus(voices):
    """Write `voices`: five speakers per part, a physical disguise in both parts, and two shifts in test."""
    for part, source_part in (("train", "TRAIN"), ("test", "TEST")):
        options_by_condition = {"Covered mouth": "--simulate=covered-mouth"}
        if part == "test":
            options_by_condition |= {f"tool{semitones}": f"--semitones={semitones}" for semitones in ("+6", "-7")}
        for source_directory in sorted((voices / source_part / "DR1").iterdir())[:5]:
            speaker_directory = Path("voices", part, source_directory.name)
            for path in sorted(source_directory.iterdir())[:2]:
                write_audio(speaker_directory / "original" / f"{path.stem}.wav", read_audio(path))
            for condition, option in options_by_condition.items():
                run_command("disguise", option, speaker_directory / "original", "disguised")
                shutil.copytree("disguised/wav", speaker_directory / condition)


def test_recipe_detects_measures_and_undoes_shifts(disguise_corpus):
    options = ("--conditions", "clean,4khz", "--components", 8, "--bootstrap", 20, "--nj=1")
    run_recipe("disguise", "--corpus", "voices", "--work", "my work", *options)
    results = {row_key: float(values[0]) for row_key, values in read_results("my work").items()}
    test_conditions = {condition for _, set_name, condition, _, _ in results if set_name == "test"}
    assert test_conditions == {"tool", "tool+4khz", "covered-mouth", "covered-mouth+4khz"}
    for metric in ("eer", "detection_rate", "false_alarm_rate", "shift_error"):
        assert ("mfcc-svm", "test", "tool", "+6", metric) in results
    assert results["mfcc-svm", "test", "tool", "all", "eer"] < 0.2
    assert results["robust", "test", "tool", "all", "shift_error"] < 4  # a constant estimate of 0 gives 6.5
    undone_eer = results["ubm-undone", "verification", "tool", "all", "eer"]
    assert undone_eer < results["ubm", "verification", "tool", "all", "eer"]
    assert "Detection rate by pitch shift" in Path("my work/report.html").read_text()

    training = read_audio_set("my work/data/train.mfcc-svm").columns
    training_speakers = set(training["spk"].values())
    calibration_speakers = set(read_audio_set("my work/data/calibration").columns["spk"].values())
    assert len(training_speakers) + len(calibration_speakers) == len(training_speakers | calibration_speakers) == 5
    original_count = 2 * len(training_speakers)
    attacks = list(training["attack"].values())
    assert len(attacks) == original_count * 24  # the original, 22 shifts and the physical disguise
    assert attacks.count("covered-mouth") == original_count


def test_enrolment_excludes_tested_utterance(disguise_corpus):
    run_command("prepare-data", "disguise", "voices", "data")
    enrolment_rows = map(str.split, Path("data/test/enrol").read_text().splitlines())
    enrolment = {model_id: utterance_ids for model_id, *utterance_ids in enrolment_rows}
    trials = [line.split("\t") for line in Path("data/test/trials.tool").read_text().splitlines()]
    targets = [(model_id, utterance_id.split("/")) for model_id, utterance_id, label in trials if label == "target"]
    assert len(targets) == 20
    assert all(f"{speaker}/original/{name}" not in enrolment[model_id] for model_id, (speaker, _, name) in targets)


def test_speaker_in_both_parts_is_rejected(disguise_corpus):
    shutil.copytree("voices/train/MAB0", "voices/test/MAB0")
    assert "share the speakers mab0" in run_expecting_error("prepare-data", "disguise", "voices", "data")
