"""A command replaces its own earlier output, and nothing else."""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure

from spoofkit.errors import DataError
from spoofkit.io.archive import create_archive, open_archive
from spoofkit.io.atomic import create_text_file
from spoofkit.runtime import outputs
from spoofkit.runtime.output_record import combine_records, write_output_record
from spoofkit.runtime.outputs import open_output, read_output_record

from support import read_archive, run_command, run_expecting_error, write_archive, write_lines

FILE_TYPES = {
    name: value
    for name, value in vars(outputs).items()
    if isinstance(value, outputs.OutputType) and not name.endswith("DIRECTORY")
}
ADD_NOISE = ("add-noise", "--nj=1", "--noise=white", "--snr=0", "clips", "noisy")
USER_TEXTS = {
    "key": "a bonafide\nb spoof\n",
    "numeric-key": "a 1\nb 0\n",
    "voxceleb-key": "1 a/1.wav b/2.wav\n",
    "sources": "a /audio/a.wav\n",
    "segment-list": "a recording 0.0 1.5\n",
    "utt2dur": "a 1.5\n",
    "script": "#!/bin/sh\nsleep 0.5\n",
    "notes": "The EER was 1.5\nwhich is low.\n",
    "unterminated": "notes",
    "settings.json": '{"system": "a", "trials": 3}',
    "list.json": '[{"id": 1}]',
    "page.html": "<!DOCTYPE html><nav>notes</nav>",
    "table.tsv": "system\teer\na\t0.5\n",
}


def list_matching_types(path):
    return {name for name, output_type in FILE_TYPES.items() if output_type.matches_file(str(path))}


def write_score_files():
    for index, name in enumerate("abc"):
        write_lines(name, [("x", index + 0.5), ("y", -1.5)])


@pytest.mark.parametrize("name", USER_TEXTS)
def test_user_text_matches_no_output_type(name):
    Path(name).write_text(USER_TEXTS[name])
    assert not list_matching_types(name)


def test_recordings_figures_and_foreign_hdf5_match_no_output_type(clips):
    with h5py.File("foreign.h5", "w") as file:
        file["data"] = [1]
    image_names = ["figure.png", "figure.svg", "figure.pdf"]
    for name in image_names:
        Figure((1, 1)).savefig(name)
    for path in [shutil.copy(clips["a"], "scores.txt"), "foreign.h5", *image_names]:
        assert not list_matching_types(path)


def test_each_output_matches_only_its_own_type(clips):
    write_lines("key", [("x", "bonafide"), ("y", "spoof")])
    write_score_files()
    run_command("eval-metrics", "--key=key", "--save=metrics.json", "a")
    run_command("audit", "--nj=1", "--save=audit.json", "clips")
    run_command(
        "report",
        "--nj=1",
        "--table=results.tsv",
        "--figures=plots",
        "--figure-format=png,svg,pdf",
        "metrics.json",
        "report.html",
    )
    run_command("copy-feats", write_archive("feats.h5", {"x": [[1]]}), "ark,scp:x.ark,x.scp")
    run_command("copy-feats", "feats.h5", "x.npz")
    expected_types = {
        "metrics.json": "EVALUATION_JSON",
        "audit.json": "AUDIT_JSON",
        "results.tsv": "RESULTS_TABLE",
        "report.html": "REPORT_PAGE",
        "feats.h5": "ARCHIVE",
        "x.ark": "KALDI_ARK",
        "x.scp": "KALDI_SCP",
        "x.npz": "NPZ",
    } | dict.fromkeys(Path("plots").glob("[!.]*"), "IMAGE")
    assert {path: list_matching_types(path) for path in expected_types} == {
        path: {type_name} for path, type_name in expected_types.items()
    }


@pytest.mark.parametrize("name", ["scores.txt", "scores.txt.gz"])
def test_rerun_replaces_truncated_scores(corpus, name):
    arguments = ("score", "--nj=1", corpus / "gmm.h5", corpus / "lfcc.h5", name)
    run_command(*arguments)
    byte_count = os.path.getsize(name)
    os.truncate(name, byte_count // 2)
    run_command(*arguments)
    assert os.path.getsize(name) == byte_count


@pytest.mark.parametrize("utterance_id", ["#1", "# 1 take", "audio", "utt", 'a "b", c', '"a', "é/1"])
def test_rerun_replaces_scores_of_unusual_ids(corpus, utterance_id):
    with open_archive(corpus / "lfcc.h5") as archive, create_archive("feats.h5", archive.input) as writer:
        writer.add_matrix(utterance_id, next(iter(archive.values())))
    run_command("score", "--nj=1", corpus / "gmm.h5", "feats.h5", "scores")
    assert outputs.SCORES.matches_file("scores")


def test_merge_combines_the_records_of_score_shards(corpus):
    for index in (1, 2):
        run_command("score", "--nj=1", f"--shard={index}/2", corpus / "gmm.h5", corpus / "lfcc.h5", f"{index}.txt")
        write_output_record(f"{index}.txt", {"system": "abc", "ids": [index]})
    run_command("merge", "2.txt", "1.txt", "all.txt")
    assert read_output_record("all.txt") == {"system": "abc", "ids": [1, 2]}
    write_output_record("2.txt", {})
    run_command("merge", "2.txt", "1.txt", "all.txt")
    assert read_output_record("all.txt") is None


def test_rerun_replaces_truncated_archive(clips):
    os.truncate(write_archive("out.h5", {"x": [[1]]}), 1000)
    run_command("extract-feats", "--nj=1", "clips", "out.h5")
    assert list(read_archive("out.h5")) == ["a", "b", "c"]


def test_fuse_without_output_keeps_the_last_score_file():
    write_score_files()
    assert "c: exists and is not a score file that `fuse` wrote" in run_expecting_error("fuse", "--method=sum", *"abc")
    for second_name in "bc":
        run_command("fuse", "--method=sum", "a", second_name, "fused")
    assert Path("fused").read_text() == "x 3.0\ny -3.0\n"


def test_fuse_accepts_an_unmarked_file_that_equals_its_result():
    write_score_files()
    Path("fused").write_text("x 2.0\ny -3.0\n")
    run_command("fuse", "--method=sum", "a", "b", "fused")
    assert read_output_record("fused")["command"] == "fuse"


def test_fuse_without_output_keeps_the_last_archive():
    paths = [write_archive(f"{name}.h5", {"x": [[1, 2]]}) for name in "abc"]
    assert "not an archive that `fuse` wrote" in run_expecting_error("fuse", "--method=concat", *paths)


@pytest.mark.parametrize("suffix", [".h5", ".npz", ".ark", ".scp"])
def test_copy_feats_without_output_keeps_the_last_input(suffix):
    for name in "abc":
        write_archive(f"{name}.h5", {name: [[1]]})
        if suffix != ".h5":
            run_command("copy-feats", f"{name}.h5", name + suffix)
    names = [name + suffix for name in "abc"]
    assert f"c{suffix}: exists and" in run_expecting_error("copy-feats", *names)
    for input_count in (2, 3):
        assert f"{input_count} utterances" in run_command("copy-feats", *names[:input_count], f"all{suffix}").stderr


def test_copy_feats_keeps_a_wav_scp():
    write_lines("wav.scp", [("a", "a.wav")])
    assert "not a Kaldi scp file" in run_expecting_error("copy-feats", write_archive("a.h5", {"a": [[1]]}), "wav.scp")


def test_outputs_of_one_command_must_be_distinct():
    message = run_expecting_error("copy-feats", write_archive("a.h5", {"a": np.ones((1, 1))}), "ark,scp:x,./x")
    assert "two outputs have the same name" in message


@pytest.mark.parametrize(
    ("apply_change", "expected_message"),
    [
        (lambda: write_lines("noisy/notes.txt", ["mine"]), "did not write (notes.txt)"),
        (lambda: os.symlink(os.path.abspath("clips"), "noisy/link"), "did not write (link)"),
        (lambda: os.symlink("missing", "noisy/wav/link"), "did not write (wav/link)"),
        (lambda: write_lines("noisy/utt2spk", ["a x", "b x", "c x"]), "edited after spoofkit wrote them (utt2spk)"),
    ],
)
def test_user_changes_in_an_output_directory_are_kept(clips, apply_change, expected_message):
    for _ in range(2):
        run_command(*ADD_NOISE)
    apply_change()
    assert expected_message in run_expecting_error(*ADD_NOISE)


def test_copied_output_directory_is_replaced_through_a_link(clips):
    run_command(*ADD_NOISE)
    shutil.copytree("noisy", "copy", copy_function=shutil.copyfile)
    shutil.rmtree("noisy")
    os.symlink("copy", "noisy")
    os.remove("copy/utt2spk")
    run_command(*ADD_NOISE)
    assert os.path.islink("noisy")
    assert os.path.exists("copy/utt2spk")


@pytest.mark.parametrize("uses_link", [False, True])
def test_descriptor_output_appends_and_has_no_side_files(uses_link):
    with open(write_lines("log", ["previous"]), "a") as log_file:
        path = f"/dev/fd/{log_file.fileno()}"
        if uses_link:
            os.symlink(path, "link")
            path = "link"
        with open_output(path, outputs.FUSED_SCORES, []) as output, create_text_file(output.path) as stream:
            stream.write("x 0.5\n")
    assert Path("log").read_text() == "previous\nx 0.5\n"
    assert set(os.listdir()) <= {"log", "link"}


def test_closed_descriptor_is_an_error():
    with pytest.raises(DataError, match="descriptor 987 is not open"), create_text_file("/dev/fd/987"):
        pass


def test_record_is_valid_until_the_output_changes():
    with open_output("scores", outputs.SCORES, []) as output:
        write_lines(output.path, [("x", 0.5)])
        output.record["system"] = "abc"
    assert read_output_record("scores") == {"system": "abc"}
    write_lines("scores", [("x", 0.6)])
    assert read_output_record("scores") is None
    with open_output("scores", outputs.SCORES, []) as output:
        write_lines(output.path, [("x", 0.5)])
    assert os.listdir() == ["scores"]


def test_shard_records_combine_by_type():
    first = {"system": "abc", "count": 1, "ids": ["a"], "is_leaky": False, "device": "cpu"}
    second = {"system": "abc", "count": 1, "ids": ["b"], "is_leaky": True, "device": "cuda"}
    assert combine_records([first, second]) == {"system": "abc", "count": 2, "ids": ["a", "b"], "is_leaky": True}


def test_info_counts_the_provenance_of_a_model(corpus):
    provenance = json.loads(run_command("info", "--json", corpus / "gmm.h5").stdout)["provenance"]
    assert provenance["recordings"] == len(read_archive(corpus / "lfcc.h5"))
    assert provenance["speakers"] == len((corpus / "data/train/spk2utt").read_text().splitlines())


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_info_names_a_missing_plugin(options):
    with h5py.File(write_archive("a.h5", {"a": [[1]]}), "r+") as file:
        file.attrs["description"] = json.dumps({"input": {"type": "mine", "options": {}, "plugin": "mine.py"}})
    assert "a.h5: needs the feature type 'mine' from the plug-in mine.py" in run_expecting_error(
        "info", *options, "a.h5"
    )
