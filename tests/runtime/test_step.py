"""`step` reruns a command after a change to anything that it reads, and a recipe locks its work directory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spoofkit.features import create_frontend
from spoofkit.io.archive import create_archive
from spoofkit.runtime.step_stamp import get_stamp_path

from support import ROOT, run_command, synthesise_clip, write_archive, write_audio, write_lines

EXTRACT = ("extract-feats", "--nj=1")
TRIALS = [("a", "bonafide", 2.0), ("b", "spoof", 1.0), ("c", "spoof", 3.0)]


def is_step_skipped(*arguments, **options):
    return "up to date" in run_command("step", "stamps", *arguments, **options).stderr


def assert_change_reruns(arguments, apply_change):
    assert [is_step_skipped(*arguments) for _ in range(2)] == [False, True]
    apply_change()
    assert [is_step_skipped(*arguments) for _ in range(2)] == [False, True]


def replace_recording():
    """Change the samples of clips/a.wav, but neither its size nor its modification time."""
    status = os.stat("clips/a.wav")
    os.replace(write_audio("other.wav", synthesise_clip(99)), "clips/a.wav")
    os.utime("clips/a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("source", ["clips/a.wav", "cat clips/a.wav |", "dd if='clips/a.wav' |", "cat clips/a.* |"])
@pytest.mark.parametrize("input_path", ["data", "data/wav.scp"])
def test_changed_recording_in_a_list_reruns(source, input_path):
    write_audio("clips/a.wav", synthesise_clip())
    write_lines("data/wav.scp", [("a", source)])
    assert_change_reruns((*EXTRACT, "--allow-pipes", input_path, "out.h5"), replace_recording)


def test_changed_noise_in_a_list_reruns(clips):
    write_lines("noises.txt", [("hum", "clips/a.wav")])
    assert_change_reruns(("add-noise", "--noise=noises.txt", "--snr=5", clips["b"], "noisy"), replace_recording)


@pytest.mark.parametrize("name", ["ark:x.ark", "scp:x.scp", "x.scp", "ark:cat x.ark |"])
def test_changed_ark_reruns(name):
    def write_table(value):
        run_command("copy-feats", write_archive("in.h5", {"a": [[value]]}), "ark,scp:x.ark,x.scp")

    write_table(1)
    assert_change_reruns(("copy-feats", "--allow-pipes", name, "out.h5"), lambda: write_table(2))


def test_deleted_output_reruns():
    arguments = ("copy-feats", write_archive("in.h5", {"a": [[1]]}), "ark,scp:x.ark,x.scp")
    assert_change_reruns(arguments, Path("x.ark").unlink)


def test_changed_shipped_conf_reruns(clips, monkeypatch):
    monkeypatch.setattr("spoofkit.extraction.frontend_config.get_resource_directory", lambda name: Path("shipped"))
    write_lines("shipped/mine.conf", ["--type=lfcc"])
    arguments = (*EXTRACT, "--config=mine", "clips", "out.h5")
    assert_change_reruns(arguments, lambda: write_lines("shipped/mine.conf", ["--type=mfcc"]))


def test_changed_plugin_file_reruns(clips):
    arguments = (*EXTRACT, "--plugin", write_lines("plugin.py", ["GAIN = 1"]), "clips", "out.h5")
    assert_change_reruns(arguments, lambda: write_lines("plugin.py", ["GAIN = 20"]))


def test_changed_module_of_an_installed_plugin_reruns(clips, monkeypatch):
    write_lines("site/detectors/__init__.py", [""])
    write_lines("site/detectors/gain.py", ["GAIN = 1"])
    write_lines("site/detectors-1.0.dist-info/METADATA", ["Metadata-Version: 2.1", "Name: detectors", "Version: 1.0"])
    write_lines("site/detectors-1.0.dist-info/entry_points.txt", ["[spoofkit.networks]", "mine = detectors:Mine"])
    monkeypatch.syspath_prepend(Path("site").absolute())
    assert_change_reruns((*EXTRACT, "clips", "out.h5"), lambda: write_lines("site/detectors/gain.py", ["GAIN = 20"]))


@pytest.mark.parametrize(("path", "line"), [("data/utt2attack", "b A01"), ("scores.txt.skipped", "d\tis empty")])
def test_changed_side_file_of_an_evaluation_reruns(path, line):
    write_lines("data/utt2label", [(utterance_id, label) for utterance_id, label, _ in TRIALS])
    write_lines("scores.txt", [(utterance_id, score) for utterance_id, _, score in TRIALS])
    arguments = ("eval-metrics", "--key=data/utt2label", "--save=metrics.json", "scores.txt")
    lines = [line, "a -", "c A02"] if path.startswith("data") else [line]
    assert_change_reruns(arguments, lambda: write_lines(path, lines))


def test_removed_embedder_reruns():
    frontend = create_frontend("mfcc").to_dict()
    with create_archive(
        "ivectors.h5", {"embedding": "ivector", "path": "extractor.h5", "sha256": "0", "inputs": [frontend]}
    ) as writer:
        writer.add_matrix("a", np.ones((1, 2)))
    Path("extractor.h5").touch()
    assert_change_reruns(("copy-feats", "ivectors.h5", "copy.h5"), Path("extractor.h5").unlink)


def test_job_count_and_rewritten_lists_do_not_rerun(clips):
    write_lines("data/wav.scp", clips.items())
    assert not is_step_skipped(*EXTRACT, "data", "data/feats.h5")
    write_lines("data/wav.scp", clips.items())
    assert is_step_skipped("extract-feats", "--nj", 2, "data", "data/feats.h5")


def test_unknowable_inputs_and_stream_outputs_always_run(clips):
    write_lines("wav.scp", [("a", "cat $(echo clips/a.wav) |")])
    write_archive("in.h5", {"a": np.ones((1, 1))})
    for arguments in [(*EXTRACT, "--allow-pipes", "wav.scp", "out.h5"), ("copy-feats", "in.h5", "ark,t:-")] * 2:
        assert not is_step_skipped(*arguments)


def test_work_directory_is_locked_until_the_recipe_dies():
    lines = [f"source '{ROOT}/recipes/common.sh'", "systems=a conditions=a", 'parse_options "$@"']
    write_lines("inner.sh", lines)
    write_lines("outer.sh", [*lines, "bash inner.sh --work ./exp/", "echo started", "read -r"])
    bash = shutil.which("bash")
    environment = os.environ | {"SPOOFKIT_PYTHON": sys.executable}

    def run_inner_recipe():
        return subprocess.run([bash, "inner.sh", "--work=exp"], env=environment, capture_output=True, text=True)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([bash, "outer.sh", "--work=exp"], env=environment, **pipes) as outer_recipe:
        assert outer_recipe.stdout.readline() == b"started\n"
        refused = run_inner_recipe()
        outer_recipe.kill()
    assert refused.returncode == 1
    assert "exp: is in use by another recipe run" in refused.stderr
    assert run_inner_recipe().returncode == 0


def test_added_list_reruns(clips):
    write_lines("data/wav.scp", clips.items())
    assert_change_reruns((*EXTRACT, "data", "out.h5"), lambda: write_lines("data/segments", ["u a 0 0.5"]))


def test_up_to_date_step_does_not_import_numpy(clips):
    write_lines("data/wav.scp", clips.items())
    assert not is_step_skipped(*EXTRACT, "data", "out.h5")
    command = [sys.executable, "-X", "importtime", "-m", "spoofkit", "step", "stamps", *EXTRACT, "data", "out.h5"]
    messages = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "out.h5: up to date" in messages
    assert "numpy" not in messages


def test_fused_scores_with_a_legacy_stamp_are_replaced():
    for index, name in enumerate(["a", "b", "fused"]):
        write_lines(name, [("x", index + 0.5)])
    write_lines(get_stamp_path(Path("stamps"), "fused"), ["0" * 64])
    assert not is_step_skipped("fuse", "--method=sum", "a", "b", "fused")
    assert Path("fused").read_text() == "x 2.0\n"


def test_pipe_that_names_only_a_script_always_runs(clips):
    write_lines("read.sh", ["cat clips/$1.wav"])
    write_lines("wav.scp", ["a sh read.sh a |"])
    assert [is_step_skipped(*EXTRACT, "--allow-pipes", "wav.scp", "out.h5") for _ in range(2)] == [False, False]


def test_changed_recording_of_a_segment_reruns(clips):
    run_command("trim-silence", "--nj=1", "clips", "trimmed")
    assert_change_reruns((*EXTRACT, "trimmed", "out.h5"), replace_recording)
