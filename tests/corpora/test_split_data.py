"""`split-data`: no speaker or recording leaks between parts, and no stale part remains."""

import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spoofkit.corpora.split_data import find_connected_groups
from spoofkit.io.datadir import DataDir, read_audio_set, write_data_dir

from support import run_command, run_expecting_error, write_audio, write_lines

PART_NAMES = ("train", "dev", "test")
RECORDING_COUNT = 10


@pytest.fixture
def audio_paths():
    """Distinct recordings u0 to u9 in `audio`. Pairs of them have equal lengths."""
    rng = np.random.default_rng(0)
    return {
        f"u{index}": write_audio(f"audio/u{index}.wav", rng.integers(-3000, 3000, 4000 + index // 2, np.int16))
        for index in range(RECORDING_COUNT)
    }


def run_split(*arguments):
    return run_command("split-data", "--nj=1", *arguments)


def split_by_id(input_path, *options):
    """Return the part of each utterance."""
    run_split(*options, input_path, "parts")
    return {utterance_id: name for name in PART_NAMES for utterance_id in read_audio_set(f"parts/{name}").list_ids()}


def count_separated_copies(input_path, *options):
    """Return how many utterances uN-SUFFIX are in another part than some other copy of uN, over three seeds."""
    separated_count = 0
    for seed in range(3):
        parts = split_by_id(input_path, f"--seed={seed}", *options)
        assert len(parts) == len(read_audio_set(input_path).utterances) > RECORDING_COUNT
        original_parts = {utterance_id[:2]: name for utterance_id, name in parts.items()}
        separated_count += sum(name != original_parts[utterance_id[:2]] for utterance_id, name in parts.items())
    return separated_count


def combine_without_speakers(input_paths, column_names):
    combined = DataDir([], {name: {} for name in column_names})
    for input_path in input_paths:
        data = read_audio_set(input_path)
        combined.utterances += [utterance._replace(id=f"{utterance.id}-{input_path}") for utterance in data.utterances]
        for name in column_names:
            rows = data.columns.get(name, {})
            combined.columns[name] |= {f"{utterance_id}-{input_path}": value for utterance_id, value in rows.items()}
    Path("all").mkdir()
    write_data_dir(Path("all"), combined)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 7))))
def test_groups_match_scipy_connected_components(pairs):
    edges = np.array(pairs, int).reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), (edges[:, 0], 12 + edges[:, 1])), shape=(20, 20))
    _, expected = connected_components(graph, directed=False)
    assert find_connected_groups(12, pairs).tolist() == expected[:12].tolist()


def test_parts_have_requested_proportions(audio_paths):
    assert sorted(split_by_id("audio").values()) == ["dev"] * 2 + ["test"] * 2 + ["train"] * 6


@pytest.mark.parametrize(
    "respell",
    [str.upper, lambda name: unicodedata.normalize("NFD", name), lambda name: f"{name}-speed0.9"],
    ids=["case", "unicode", "speed"],
)
def test_speaker_spellings_stay_in_one_part(audio_paths, respell):
    write_lines("data/wav.scp", audio_paths.items())
    names = [f"José{index}" for index in range(5)]
    write_lines("data/utt2spk", zip(audio_paths, names + list(map(respell, names)), strict=True))
    for seed in range(3):
        parts = list(map(split_by_id("data", f"--seed={seed}").get, audio_paths))
        assert parts[:5] == parts[5:]


@pytest.mark.parametrize(
    ("extension", "subtype", "channel_count"),
    [("wav", "PCM_16", 1), ("flac", "PCM_16", 1), ("aiff", "PCM_24", 1), ("wav", "FLOAT", 1), ("wav", "PCM_16", 2)],
)
def test_lossless_copies_stay_in_one_part(audio_paths, extension, subtype, channel_count):
    for utterance_id, path in audio_paths.items():
        samples = np.tile(soundfile.read(path, always_2d=True)[0], channel_count)
        write_audio(f"audio/{utterance_id}-copy.{extension}", samples, subtype=subtype)
    assert count_separated_copies("audio") == 0


def test_copies_of_two_talker_stereo_stay_in_one_part():
    rng = np.random.default_rng(0)
    for index in range(RECORDING_COUNT):
        samples = rng.integers(-3000, 3000, (4000, 2), np.int16)
        write_audio(f"calls/u{index}.wav", samples)
        write_audio(f"calls/u{index}-copy.flac", samples)
    assert count_separated_copies("calls") == 0


def test_pipe_output_is_compared_with_files(audio_paths):
    pipes = [(f"{utterance_id}-pipe", f"cat {path} |") for utterance_id, path in audio_paths.items()]
    write_lines("wav.scp", [*audio_paths.items(), *pipes])
    assert "cannot read 10 recordings" in run_split("wav.scp", "parts").stderr
    assert count_separated_copies("wav.scp", "--allow-pipes") == 0


def test_segment_stays_with_whole_recording(audio_paths):
    write_lines("data/wav.scp", audio_paths.items())
    segments = [(f"{name}{suffix}", name, 0, end) for name in audio_paths for suffix, end in (("", -1), ("-cut", 0.1))]
    write_lines("data/segments", segments)
    assert count_separated_copies("data") == 0


@pytest.mark.parametrize("input_paths", [("audio", "noisy"), ("noisy", "narrow"), ("audio", "chained")])
def test_lineage_keeps_derived_copies_in_one_part(audio_paths, input_paths):
    run_command("add-noise", "--nj=1", "--noise=white", "--snr=10", "audio", "noisy")
    run_command("apply-channel", "--nj=1", "--through=4khz", "audio", "narrow")
    run_command("augment", "--nj=1", "--speeds=0.9", "noisy", "chained")
    combine_without_speakers(input_paths, ["lineage"])
    assert count_separated_copies("all") == 0


def test_utt2source_keeps_derived_copies_in_one_part(audio_paths):
    run_command("augment", "--nj=1", "--speeds=0.9,1.1", "audio", "data")
    for name in ("utt2lineage", "utt2spk", "spk2utt"):
        Path("data", name).unlink()
    assert count_separated_copies("data") == 0


def test_utt2source_with_corpus_names_is_ignored(audio_paths):
    write_lines("data/wav.scp", audio_paths.items())
    write_lines("data/utt2source", [(utterance_id, "podcasts") for utterance_id in audio_paths])
    assert split_by_id("data") == split_by_id("audio")


def test_error_names_copies_that_join_all_speakers(audio_paths):
    write_lines("wav.scp", [(utterance_id, audio_paths["u0"]) for utterance_id in audio_paths])
    assert "join its 10 speakers into 1 group" in run_expecting_error("split-data", "wav.scp", "parts")


def list_directories(path):
    return sorted(entry.name for entry in Path(path).iterdir() if entry.is_dir())


def test_second_split_removes_stale_part_only(audio_paths):
    run_command("prepare-data", "folder", "audio", "data/all")
    run_split("data/all", "data")
    shutil.copytree("data/test", "data/backup")
    Path("data/link").symlink_to("all")
    Path("data/notes.txt").write_text("notes")
    assert "data/test: removed" in run_split("--parts=train=80,dev=20", "data/all", "data").stderr
    assert list_directories("data") == ["all", "backup", "dev", "link", "train"]
    assert Path("data/notes.txt").read_text() == "notes"


@pytest.mark.parametrize("file_name", ["utt2spk", "notes.txt"])
def test_edited_stale_part_is_error(audio_paths, file_name):
    run_split("audio", "data")
    write_lines(f"data/test/{file_name}", ["u0 alice"])
    assert file_name in run_expecting_error("split-data", "--parts=train=80,dev=20", "audio", "data")


def test_splitting_one_part_keeps_its_siblings(audio_paths):
    run_split("audio", "data")
    assert "Warning" not in run_split("--parts=fit=1,dev=1", "data/train", "data").stderr
    assert list_directories("data") == ["dev", "fit", "test", "train"]


def test_other_split_of_same_source_is_named(audio_paths):
    run_split("--parts=a=1,b=1", "audio", "data")
    assert "also holds a, b from an earlier run" in run_split("--parts=c=1,d=1", "audio", "data").stderr


def test_stale_part_without_record_is_named(audio_paths):
    run_split("audio", "data")
    for name in PART_NAMES:
        Path("data", name, ".parts").unlink()
    assert "also holds test" in run_split("--parts=train=80,dev=20", "audio", "data").stderr
