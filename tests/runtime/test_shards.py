"""Sharded runs, merged, equal unsharded ones."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.io.model_file import read_model
from spoofkit.runtime.sharding import Shard

from support import (
    are_matrices_equal,
    read_archive,
    run_command,
    run_expecting_error,
    synthesise_clip,
    write_audio,
    write_lines,
)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=60), st.data())
def test_shards_partition_items_in_order_with_balanced_costs(costs, data):
    count = data.draw(st.integers(1, len(costs)))
    parts = [Shard(index, count, "", "").select_items(range(len(costs)), costs) for index in range(1, count + 1)]
    assert [item for part in parts for item in part] == list(range(len(costs)))
    assert all(parts)
    assert max(sum(costs[item] for item in part) for part in parts) <= sum(costs) / count + max(costs)


def run_and_merge_shards(*command, suffix, shard_count=3):
    """Write the unsharded output `unsharded`, the shards and their union `merged`, each with `suffix`."""
    run_command(*command, f"unsharded{suffix}")
    for index in range(1, shard_count + 1):
        run_command(command[0], f"--shard={index}/{shard_count}", f"--nj={index}", *command[1:], f"{index}{suffix}")
    run_command("merge", *(f"{index}{suffix}" for index in range(shard_count, 0, -1)), f"merged{suffix}")


def test_archive_shards_merge_and_invalid_sets_are_refused(corpus):
    write_audio("audio/fast.wav", synthesise_clip(), 22050)
    write_audio("audio/a.wav", synthesise_clip(1), 22050)
    write_audio("audio/z.wav", synthesise_clip(2))
    run_and_merge_shards("extract-feats", "--vad", "audio", suffix=".h5")
    run_command("copy-feats", "2.h5", "3.h5", "1.h5", "copied.h5")
    for name in ("merged.h5", "copied.h5"):
        assert are_matrices_equal(read_archive(name), read_archive("unsharded.h5"))
        assert run_command("info", "--json", name).stdout == run_command("info", "--json", "unsharded.h5").stdout
    assert "shard 2/3 is missing" in run_expecting_error("copy-feats", "1.h5", "3.h5", "out.h5")
    assert "2/3, 3/3 is missing" in run_expecting_error("copy-feats", "1.h5", "out.h5")
    assert "repeats shard 1/3" in run_expecting_error("copy-feats", "1.h5", "2.h5", "3.h5", "1.h5", "out.h5")
    assert "unsharded.h5: is no shard" in run_expecting_error("copy-feats", "1.h5", "2.h5", "unsharded.h5", "out.h5")
    write_audio("audio/a.wav", synthesise_clip(3), 22050)
    for index in (2, 3):
        run_command("extract-feats", "--vad", f"--shard={index}/3", os.path.abspath("audio"), f"{index}.h5")
    assert "1.h5 (shard 1/3): stale" in run_expecting_error("copy-feats", "1.h5", "2.h5", "3.h5", "out.h5")
    assert "exceeds item count 3" in run_expecting_error("extract-feats", "--shard=1/4", "audio", "out.h5")
    assert "from 1 to N" in run_expecting_error("extract-feats", "--shard=0/4", "audio", "out.h5", status=2)


@pytest.mark.parametrize("source", ["lfcc.h5", "data/train"])
def test_score_shards_merge_and_stale_ones_are_refused(corpus, source):
    run_and_merge_shards("score", corpus / "gmm.h5", corpus / source, suffix=".txt")
    unsharded = Path("unsharded.txt").read_text()
    assert Path("merged.txt").read_text() == unsharded == "".join(Path(f"{index}.txt").read_text() for index in "123")
    run_command("train-gmm", "--components=2", "--key", corpus / "data/train", corpus / "lfcc.h5", "other.h5")
    run_command("score", "--shard=2/3", "other.h5", corpus / source, "2.txt")
    assert "2.txt (shard 2/3): stale" in run_expecting_error("merge", "1.txt", "2.txt", "3.txt", "out")
    Path("1.txt").write_text("cut 1\n")
    assert "1.txt: is stale or was edited" in run_expecting_error("merge", "1.txt", "2.txt", "3.txt", "out")


def test_enrolment_and_trial_shards_merge(corpus):
    run_command("train-gmm", "--components=4", corpus / "lfcc.h5", "ubm.h5")
    dev = corpus / "data/dev"
    run_and_merge_shards("enroll", "--cohort", corpus / "data/train", "ubm.h5", dev, dev, suffix=".h5")
    unsharded = read_model("unsharded.h5")
    merged = read_model("merged.h5")
    assert unsharded.description == merged.description
    assert list(unsharded.arrays) == list(merged.arrays)
    np.testing.assert_allclose(unsharded.arrays.pop("impostors"), merged.arrays.pop("impostors"), rtol=1e-5)
    assert are_matrices_equal(unsharded.arrays, merged.arrays)
    trials = [(f"SYN_D00{model}", f"SYN_D00{speaker}_00{clip}") for model, speaker, clip in np.ndindex(5, 5, 3)]
    shuffled = [trials[row] for row in np.random.default_rng(0).permutation(len(trials))]
    run_and_merge_shards("score", "--trials", write_lines("trials", shuffled), "unsharded.h5", dev, suffix=".txt")
    assert Path("merged.txt").read_text() == Path("unsharded.txt").read_text()


@pytest.mark.parametrize("command", [("add-noise", "--noise=white", "--snr=5"), ("trim-silence",)])
def test_data_directory_shards_merge(corpus, command):
    run_and_merge_shards(*command, corpus / "data/dev", suffix=".dir")

    def read_contents(name):
        files = (path for path in Path(name).rglob("*") if path.is_file() and path.name != ".spoofkit")
        return {path.relative_to(name): path.read_bytes().replace(name.encode(), b"") for path in files}

    assert read_contents("merged.dir") == read_contents("unsharded.dir")
    merged_list, unsharded_list = (
        json.loads(Path(name, ".spoofkit").read_text()) for name in ("merged.dir", "unsharded.dir")
    )
    assert merged_list["files"].keys() == unsharded_list["files"].keys()


def test_run_identity_depends_on_input_contents_not_shard_paths(clips):
    for index in (1, 2):
        run_command("extract-feats", "--type=mfcc", f"--shard={index}/2", "clips", f"mfcc/{index}.h5")
        write_audio(f"noise{index}/hum.wav", synthesise_clip(index))
        run_command("add-noise", f"--noise=noise{index}", "--snr=5", f"--shard={index}/2", "clips", f"noisy{index}")
    run_command("merge", "mfcc/1.h5", "mfcc/2.h5", "all.h5")
    assert "stale" in run_expecting_error("merge", "noisy1", "noisy2", "noisy")
    run_command("add-noise", "--noise=noise1", "--snr=5", "--shard=2/2", "clips", "noisy2")
    os.rename("noisy1", "moved")
    run_command("merge", "moved", "noisy2", "noisy")
    for shard in ("moved", "noisy2"):
        shutil.rmtree(shard)
    assert "3 utterances" in run_command("validate-data", "noisy").stdout


def test_audit_finds_leaks_across_shards(corpus):
    sets = corpus / "data/train", corpus / "data/train.bonafide"
    run_and_merge_shards("audit", *sets, "--save", suffix=".json")
    unsharded = json.loads(Path("unsharded.json").read_text())
    assert json.loads(Path("merged.json").read_text()) == unsharded
    assert unsharded["overlaps"][0]["shared_audio"] == 30
    assert "named like a page" in run_expecting_error("merge", *Path().glob("*[0-9].json"), "audit.html")
