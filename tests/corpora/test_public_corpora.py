"""`prepare-data` on miniatures in the layouts of the downloads. The audio files are empty, as none is opened."""

import shutil
from pathlib import Path

import challenge_files as files
import numpy as np
import pytest

from spoofkit.io.datadir import read_audio_set
from spoofkit.io.trials import read_key

from support import run_command, run_expecting_error, write_lines

RECORDINGS = files.create_recordings(16)


def create_files(*paths):
    for path in paths:
        write_lines(path, [])


def read_rows(directory, *column_names):
    """Return the path, relative to the working directory, and the values of each utterance."""
    data = read_audio_set(directory)
    return {
        item.id: (
            str(Path(item.source).relative_to(Path.cwd())),
            *(data.columns[name].get(item.id) for name in column_names),
        )
        for item in data.utterances
    }


def test_2019_pa_has_a_table_for_each_letter_of_its_ids():
    for part_name in ("train", "dev", "eval"):
        suffix = "trn" if part_name == "train" else "trl"
        rows = ["PA_0001 a abc - bonafide", "PA_0002 b cca BC spoof"]
        write_lines(f"download/PA/ASVspoof2019_PA_cm_protocols/ASVspoof2019.PA.cm.{part_name}.{suffix}.txt", rows)
        create_files(*(f"download/PA/ASVspoof2019_PA_{part_name}/flac/{name}.flac" for name in ("a", "b", "enrolment")))
    assert "no part includes 1 audio file" in run_command("prepare-data", "asvspoof2019_pa", "download", "data").stderr
    rows = read_rows("data/dev", "room_size", "reverberation", "asv_distance", "attacker_distance", "replay_device")
    assert {name: "".join(row[1:]) for name, row in rows.items()} == {"a": "abc--", "b": "ccaBC"}


@pytest.mark.parametrize(
    ("track", "column_name", "column_index"), [("LA", "codec", 2), ("DF", "vocoder", 8), ("PA", "replay_device", 7)]
)
def test_2021_joins_the_parts_of_a_track_to_its_keys(track, column_name, column_index):
    for index in range(2):
        files.link_audio(
            f"src/ASVspoof2021_{track}_eval_part0{index}/ASVspoof2021_{track}_eval/flac", RECORDINGS[index::2]
        )
    for name in ("LA", "DF", "PA"):
        files.write_2021_keys(Path(f"src/{name}-keys-full"), name, RECORDINGS)
    run_command("prepare-data", f"asvspoof2021_{track.lower()}", "src", "data")
    key_rows = map(
        str.split, Path(f"src/{track}-keys-full/keys/{track}/CM/trial_metadata.txt").read_text().splitlines()
    )
    assert read_audio_set("data").columns[column_name] == {row[1]: row[column_index] for row in key_rows}
    assert Path("data/asv_scores").exists() == (track != "DF")

    shutil.rmtree(f"src/ASVspoof2021_{track}_eval_part01")
    message = run_expecting_error("prepare-data", f"asvspoof2021_{track.lower()}", "src", "data")
    assert "the audio of 8 of its 16 utterances is missing" in message


def test_2021_without_keys_has_no_labels_and_a_stage_1_key_has_no_speakers():
    create_files("ASVspoof2021_DF_eval/flac/DF_E_1.flac", "ASVspoof2021_DF_eval/flac/DF_E_2.flac")
    write_lines("ASVspoof2021_DF_eval/ASVspoof2021.DF.cm.eval.trl.txt", ["DF_E_1", "DF_E_2"])
    arguments = ("prepare-data", "asvspoof2021_df", "ASVspoof2021_DF_eval", "data")
    assert "no labels" in run_command(*arguments).stderr
    write_lines("stage-1/keys/CM/trial_metadata.txt", ["- DF_E_1 - - - spoof - eval", "- DF_E_2 - - - bonafide - eval"])
    run_command(*arguments, "--keys=stage-1")
    rows = read_rows("data", "spk", "label", "subset")
    assert [row[1:] for row in rows.values()] == [("DF_E_1", "spoof", "eval"), ("DF_E_2", "bonafide", "eval")]


def test_asvspoof5_trials_have_the_codecs_of_track_1():
    enrolment = files.create_recordings(7, "A")
    enrolment = [item._replace(speaker=item.speaker.replace("A", "E")) for item in enrolment]
    trial_rows = files.write_asvspoof5_protocols(Path("src/protocols"), "eval", RECORDINGS, enrolment)
    files.link_audio("src/ASVspoof5_eval/flac_E_eval", RECORDINGS + enrolment)
    assert "train is omitted" in run_command("prepare-data", "asvspoof5", "src", "data").stderr
    codecs = read_audio_set("data/eval").columns["codec"]
    assert set(codecs.values()) == {"-", "C01"}
    trials = read_key("data/eval/trials")
    columns = [trials.columns[name].list_texts() for name in ("speaker", "utt", "gender", "attack", "label", "codec")]
    assert list(zip(*columns, strict=True)) == [(*row, codecs[row[1]]) for row in trial_rows]
    assert read_audio_set("data/eval.enrol").columns["spk"] == {item.id: item.speaker for item in enrolment}


def test_in_the_wild_keeps_names_with_spaces():
    create_files("release_in_the_wild/0.wav", "release_in_the_wild/1.wav")
    rows = ["file,speaker,label", "0.wav,Example Speaker,spoof", '1.wav,"Other, Jr.",bona-fide']
    write_lines("release_in_the_wild/meta.csv", rows)
    run_command("prepare-data", "in_the_wild", ".", "data")
    assert read_rows("data", "spk", "label") == {
        "0": ("release_in_the_wild/0.wav", "Example Speaker", "spoof"),
        "1": ("release_in_the_wild/1.wav", "Other, Jr.", "bonafide"),
    }
    assert read_key("data").columns["speaker"].list_texts() == ["Example Speaker", "Other, Jr."]


def test_voxceleb1_test_set_has_the_speakers_of_the_original_list():
    names = [f"id1000{speaker}/video/0000{index}.wav" for speaker in range(3) for index in range(2)]
    create_files(*(f"src/wav/{name}" for name in (*names, "id00001/voxceleb2/00001.wav")))
    write_lines("src/veri_test2.txt", [(1, names[0], names[1]), (0, names[0], names[2])])
    write_lines("src/list_test_hard.txt", [(1, names[4], names[5]), (0, names[1], names[4])])
    run_command("prepare-data", "voxceleb1", "src", "data")
    assert [read_audio_set(f"data/{name}").list_ids() for name in ("test", "dev", "all")] == [
        names[:4],
        names[4:],
        names,
    ]
    assert Path("data/all/enrol.H").read_text().split() == [names[1], names[1], names[4], names[4]]
    assert Path("data/test/trials.O-cleaned").read_text() == Path("src/veri_test2.txt").read_text()


def test_mlaad_takes_the_originals_that_its_metadata_names():
    original = "en_US/by_book/female/reader/book/wavs/a"
    create_files(
        "MLAAD/fake/de/tts one/a.wav", "MLAAD/fake/de/tts one/b.wav", f"real/{original}.wav", f"real/{original}2.wav"
    )
    rows = [
        "path|original_file|language|transcript",
        f'./fake/de/tts one/a.wav|{original}.wav|de|"An open quote',
        "and a second|line",
        "./fake/de/tts one/b.wav|de_DE/by_book/mix/book/wavs/b.wav|de|text",
    ]
    write_lines("MLAAD/fake/de/tts one/meta.csv", rows)
    assert "no bona fide class" in run_command("prepare-data", "mlaad", "MLAAD", "data").stderr
    assert "lacks 1 original" in run_command("prepare-data", "--real=real", "mlaad", "MLAAD", "data").stderr
    rows = read_rows("data", "label", "attack", "language", "spk")
    assert len(rows) == 3
    assert rows["fake/de/tts one/b"][:4] == ("MLAAD/fake/de/tts one/b.wav", "spoof", "tts one", "de")
    assert rows[f"real/{original}"] == (f"real/{original}.wav", "bonafide", "-", "en", "reader")


def test_wavefake_omits_the_nested_copies():
    prompts = "common_voices_prompts_from_conformer_fastspeech2_pwg_ljspeech"
    fakes = (f"{prompts}/gen_0", f"{prompts}/generated/gen_0", "jsut_parallel_wavegan/BASIC5000_0001_gen")
    create_files(*(f"src/generated_audio/{name}.wav" for name in fakes), "src/LJSpeech-1.1/wavs/LJ001-0001.wav")
    assert "jsut: has fakes but no bona fide" in run_command("prepare-data", "wavefake", "src", "data").stderr
    create_files(
        "src/jsut_ver1.1/basic5000/wav/BASIC5000_0001.wav", "src/jsut_ver1.1/travel1000/wav/TRAVEL1000_0001.wav"
    )
    run_command("prepare-data", "wavefake", "src", "data")
    assert {name: row[1:] for name, row in read_rows("data", "spk", "attack").items()} == {
        fakes[0]: ("ljspeech", prompts),
        fakes[2]: ("jsut", "jsut_parallel_wavegan"),
        "jsut/BASIC5000_0001": ("jsut", "-"),
        "ljspeech/LJ001-0001": ("ljspeech", "-"),
    }


def test_fake_or_real_needs_one_version():
    for version in ("for-original", "for-2sec/for-2seconds"):
        create_files(*(f"src/{version}/testing/{name}" for name in ("real/file1.wav", "fake/file1.mp3")))
    assert "several versions" in run_expecting_error("prepare-data", "fake_or_real", "src", "data")
    run_command("prepare-data", "fake_or_real", "src/for-2sec", "data")
    assert read_audio_set("data/eval").columns["label"] == {
        "testing/fake/file1": "spoof",
        "testing/real/file1": "bonafide",
    }


def test_partialspoof_converts_frame_labels_to_ranges():
    create_files("database/dev/con_wav/CON_D_1.wav", "database/dev/con_wav/LA_D_2.wav")
    rows = ["LA_0001 CON_D_1 - CON spoof", "LA_0001 LA_D_2 - - bonafide"]
    write_lines("database/protocols/PartialSpoof_LA_cm_protocols/PartialSpoof.LA.cm.dev.trl.txt", rows)
    Path("database/segment_labels").mkdir()
    np.save(
        "database/segment_labels/dev_seglab_0.01.npy",
        {"CON_D_1": np.array(list("1110001")), "LA_D_2": np.array(list("11"))},
    )
    run_command("prepare-data", "partialspoof", ".", "data")
    assert Path("data/dev/segment_labels").read_text().splitlines() == [
        "CON_D_1 0.0 0.03 bonafide",
        "CON_D_1 0.03 0.06 spoof",
        "CON_D_1 0.06 0.07 bonafide",
        "LA_D_2 0.0 0.02 bonafide",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "asvspoof2019_pa",
        "asvspoof2021_la",
        "asvspoof5",
        "in_the_wild",
        "voxceleb1",
        "mlaad",
        "wavefake",
        "fake_or_real",
        "partialspoof",
    ],
)
def test_directory_of_another_corpus_is_an_error(name):
    create_files("src/a.wav")
    assert "src: holds no " in run_expecting_error("prepare-data", name, "src", "data")


@pytest.mark.parametrize(
    ("lines", "expected_values"),
    [
        (["a x", "b y"], ["x", "y"]),
        (["b y", "a x"], ["x", "y"]),
        (["a x z", "b y"], ["x z", "y"]),
        (["utt,codec", "a,x", "b,y"], ["x", "y"]),
        (["b y"], ["-", "y"]),
        ([], ["-", "-"]),
    ],
)
def test_key_directory_joins_its_tables_by_id(lines, expected_values):
    write_lines("data/utt2label", ["a bonafide", "b spoof"])
    write_lines("data/utt2codec", lines)
    assert read_key("data").columns["codec"].list_texts() == expected_values
