"""The recipes of ASVspoof 2019 PA, 2021 and 5 and of VoxCeleb, on synthetic speech in each corpus's layout."""

from pathlib import Path

import challenge_files as files
import pytest

from support import evaluate_metrics, read_results, run_recipe, write_lines

ROOT = Path("my corpus")
QUICK_OPTIONS = ("--corpus", ROOT, "--work", "my work", "--nj=1", "--components=2", "--iters=1", "--bootstrap=0")


@pytest.fixture(scope="module")
def recordings(corpus):
    parts = {
        name: files.read_recordings(corpus / "data" / name)
        for name in ("train", "dev", "eval", "dev.enrol", "eval.enrol")
    }
    return {name: part if name.endswith("enrol") else part[::3] for name, part in parts.items()}


def get_values(system_name, set_name, subset_name="all", condition_name="clean"):
    prefix = (system_name, set_name, condition_name, subset_name)
    return {key[-1]: float(row[0]) for key, row in read_results("my work").items() if key[:-1] == prefix}


def assert_values_match(values, metrics, *names):
    assert {name: values[name] for name in names} == {name: metrics[name] for name in names}


def test_2019_pa_reports_the_metrics_of_its_submission(recordings):
    for part_name in ("train", "dev", "eval"):
        files.link_audio(ROOT / f"PA/ASVspoof2019_PA_{part_name}/flac", recordings[part_name])
        _, asv_path = files.write_2019_pa_lists(ROOT / "PA", part_name, recordings[part_name])
    run_recipe("asvspoof2019_pa", *QUICK_OPTIONS, "--systems=lfcc-gmm")
    metrics = evaluate_metrics(
        "--scorer=asvspoof2019", "--asv-scores", asv_path, "my work/submissions/lfcc-gmm/eval.txt"
    )
    assert_values_match(get_values("lfcc-gmm", "eval"), metrics, "eer", "min_tdcf_2019")
    assert_values_match(get_values("lfcc-gmm", "eval", "replay_device=C"), metrics["by_attack"]["BC"], "eer", "cllr")
    assert Path("my work/models/lfcc-gmm.h5").is_file()


def test_2021_reports_each_subset_of_a_track(corpus, recordings):
    files.link_audio(ROOT / "ASVspoof2021_PA_eval/flac", recordings["eval"])
    directory = files.write_2021_keys(ROOT, "PA", recordings["eval"])
    run_recipe("asvspoof2021", *QUICK_OPTIONS, "--track=PA", "--systems=custom", "--model", corpus / "gmm.h5")
    assert {key[1] for key in read_results("my work")} == {"eval", "progress", "hidden1", "hidden2"}
    metrics = evaluate_metrics(
        *(
            "--scorer=asvspoof2021",
            "--key",
            directory / "CM/trial_metadata.txt",
            "--where=subset=hidden",
            "--where=trim=trim",
        ),
        *(
            "--asv-key",
            directory / "ASV/trial_metadata.txt",
            "--asv-scores",
            directory / "ASV/ASVTorch_Kaldi/score.txt",
        ),
        "my work/submissions/custom/PA/score.txt",
    )
    assert_values_match(get_values("custom", "hidden2"), metrics, "eer", "min_tdcf")
    assert any(key[3].startswith("asv_room:attacker_room=") for key in read_results("my work"))


def test_asvspoof5_reports_both_tracks_with_the_organisers_tdcf(corpus, recordings):
    for set_name, directory_name in (("train", "flac_T"), ("dev", "flac_D"), ("eval", "flac_E_eval")):
        enrolment = recordings.get(f"{set_name}.enrol", [])
        files.link_audio(ROOT / directory_name, recordings[set_name] + enrolment)
        trial_rows = files.write_asvspoof5_protocols(ROOT, set_name, recordings[set_name], enrolment)
    files.write_asv_scores("reference", trial_rows, 0)
    run_recipe(
        "asvspoof5",
        *QUICK_OPTIONS,
        "--systems=custom",
        "--model",
        corpus / "gmm.h5",
        "--rank=4",
        "--asv-scores=reference",
    )
    options = ("--scorer=asvspoof5", "--key", ROOT / "ASVspoof5.eval.track_1.tsv", "--by=attack:codec")
    metrics = evaluate_metrics(*options, "my work/submissions/custom/eval.track1/score.tsv")
    cell_name, cell_metrics = metrics["by_attack:codec"].popitem()
    assert get_values("custom", "eval.track1", f"attack:codec={cell_name}") == cell_metrics
    options = ("--scorer=asvspoof5", "--key", ROOT / "ASVspoof5.eval.track_2.trial.tsv", "--asv-scores=reference")
    metrics = evaluate_metrics(*options, "my work/submissions/custom/eval.track2/score.tsv")
    assert_values_match(get_values("custom", "eval.track2"), metrics, "min_adcf", "min_tdcf", "teer")


def test_voxceleb_scores_only_lists_that_training_holds_out(recordings):
    names = {}
    for part_name, speaker_prefix in (("train", "id100"), ("eval", "id102")):
        names[part_name] = []
        for recording in recordings[part_name]:
            speaker_id = speaker_prefix + recording.speaker[-2:]
            files.link_audio(ROOT / f"{part_name}/wav/{speaker_id}/video", [recording], "wav")
            names[part_name].append(f"{speaker_id}/video/{recording.id}.wav")
    for file_name, ids in (("veri_test2.txt", names["eval"]), ("list_test_all2.txt", names["train"])):
        write_lines(
            ROOT / file_name,
            [(int(enrol[:7] == test[:7]), enrol, test) for enrol in ids[::4] for test in ids if enrol != test],
        )
    run_recipe("voxceleb", *QUICK_OPTIONS, "--rank=4")
    assert {key[1] for key in read_results("my work")} == {"O-cleaned"}
    metrics = evaluate_metrics(
        "--key", ROOT / "veri_test2.txt", "--p-target=0.05", "my work/submissions/ivector/O-cleaned.txt"
    )
    assert_values_match(get_values("ivector", "O-cleaned", condition_name="prior-0.05"), metrics, "eer", "min_dcf")
    assert "dev speakers" in run_recipe("voxceleb", *QUICK_OPTIONS, "--lists=E-cleaned", status=2).stderr
