"""The own-data recipe, and `check` with the ensemble that it trains."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soxr

import spoofkit
from spoofkit.dsp import synthesis
from spoofkit.io.speaker_lists import read_speakers

from support import read_results, run_command, run_expecting_error, run_recipe, write_audio, write_lines

RATE = 16000
SEEDS_PER_SPEAKER = 100
REAL_CLIPS_PER_SPEAKER = 6
FAKE_CLIPS_PER_SPEAKER = 3
QUICK_OPTIONS = ("--components=8", "--iters=3", "--bootstrap=20", "--nj=1")


def synthesise_utterance(seed, is_fake=False, seconds=2.5):
    rng = np.random.default_rng(seed)
    voice = synthesis.Voice.sample_voice(np.random.default_rng(seed // SEEDS_PER_SPEAKER))
    speech = synthesis.synthesise_speech(voice, seconds, rng)
    samples = synthesis.run_pulse_vocoder(speech, rng) if is_fake else speech.samples
    nyquist_tone = 0.01 * (-1) ** np.arange(len(samples))  # equalises the classes' bandwidth, which would be a shortcut
    return 0.03 * (samples / samples.std() + nyquist_tone)


def synthesise_melody():
    times = np.arange(40000) / RATE
    frequencies = 220 * 2 ** (np.floor(times * 4) % 5 / 6)
    notes = sum(np.sin(2 * np.pi * frequencies * harmonic * times) / harmonic for harmonic in range(1, 30))
    return 0.05 * notes * np.exp(-9 * (times % 0.25))


def run_check(*arguments):
    return json.loads(run_command("check", "--json", "--nj=1", *arguments).stdout)


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    for speaker in range(20):
        for index in range(REAL_CLIPS_PER_SPEAKER + FAKE_CLIPS_PER_SPEAKER):
            seed = SEEDS_PER_SPEAKER * speaker + index
            is_fake = index >= REAL_CLIPS_PER_SPEAKER
            class_directory = root / "my data" / ("Fake/tool" if is_fake else "real")
            write_audio(class_directory / f"voice {speaker}/{seed}.flac", synthesise_utterance(seed, is_fake))
    run_recipe("own", "--corpus", root / "my data", "--work", root / "exp", *QUICK_OPTIONS)
    return root / "exp"


@pytest.fixture
def system_path(work_directory):
    """A copy of the system file, in a directory without the recipe's other files."""
    return shutil.copy(work_directory / "models/ensemble.h5", "system.h5")


def test_split_is_speaker_disjoint_and_system_is_self_contained(work_directory, system_path):
    speakers = [set(read_speakers(work_directory / f"data/{part}").values()) for part in ("train", "dev", "test")]
    assert list(map(len, speakers)) == [12, 4, 4]
    assert len(set.union(*speakers)) == 20
    assert float(read_results(work_directory)["ensemble", "test", "clean", "tool", "eer"][0]) < 0.1
    run_command("score", system_path, work_directory / "data/test", "scores")
    assert Path("scores").read_text() == (work_directory / "scores/clean/test/ensemble.txt").read_text()
    assert "subsystem7" in run_command("info", system_path).stdout


def test_finding_has_verdict_hash_and_error_rates(work_directory, system_path):
    write_audio("real.wav", synthesise_utterance(9900))
    write_audio("fake.wav", synthesise_utterance(9901, is_fake=True))
    real, fake = run_check(system_path, "real.wav", "fake.wav")
    assert (real["verdict"], fake["verdict"]) == ("real", "fake")
    assert real["sha256"] == hashlib.sha256(Path("real.wav").read_bytes()).hexdigest()
    assert real["log_likelihood_ratio"] == pytest.approx(spoofkit.load_model(system_path).score_file("real.wav"))
    assert 1 / 25 <= fake["likelihood_ratio"] < 1 < real["likelihood_ratio"] <= 13  # calibrated on 24 real and 12 fake
    assert sum(subsystem["share"] for subsystem in fake["subsystems"]) == pytest.approx(1)

    rows = [line.split("\t") for line in (work_directory / "scores/clean/test/ensemble.txt").read_text().splitlines()]
    flagged_ids = [utterance_id for utterance_id, score in rows if utterance_id.startswith("real") and float(score) < 0]
    test_rates = real["error_rates"][0]
    assert (test_rates["held_out"], test_rates["real"], test_rates["real_flagged"]) == (True, 24, len(flagged_ids))
    text = " ".join(run_command("check", system_path, "fake.wav").stdout.split())
    for expected in ("support for fake speech", fake["sha256"], fake["subsystems"][0]["name"], "my data, test part"):
        assert expected in text


@pytest.mark.parametrize(
    ("reason", "create_samples", "rate"),
    [
        ("no speech", lambda: np.zeros(40000), RATE),
        ("no speech", synthesise_melody, RATE),
        ("no speech", lambda: synthesise_utterance(9900)[:100], RATE),
        ("as through a phone", lambda: soxr.resample(synthesise_utterance(9900), RATE, 8000), 8000),
        ("hiss", lambda: np.random.default_rng(0).normal(synthesise_utterance(9900), 0.003), RATE),
        ("it lasts", lambda: synthesise_utterance(9900, seconds=12), RATE),
    ],
    ids=["silence", "music", "shorter-than-frame", "telephone", "hiss", "long"],
)
def test_recording_outside_validated_ranges_is_inconclusive(system_path, reason, create_samples, rate):
    (finding,) = run_check(system_path, write_audio("clip.wav", create_samples(), rate))
    assert (finding["verdict"], finding["likelihood_ratio"]) == ("inconclusive", None)
    assert reason in finding["summary"]
    assert bool(finding["timeline"]) == (reason == "it lasts")
    if reason == "it lasts":
        start, end = finding["analysed"]
        assert f"it lasts {end - start:.1f} s" in finding["summary"]
        assert finding["duration"] == 12
        assert end - start == pytest.approx(12, abs=0.6)


@pytest.mark.parametrize("padding_seconds", [0, 20])
def test_timeline_locates_spliced_fake_in_file_time(system_path, padding_seconds):
    segments = [
        np.zeros(padding_seconds * RATE),
        synthesise_utterance(9900, seconds=3),
        synthesise_utterance(9901, is_fake=True, seconds=2),
        synthesise_utterance(9902, seconds=3),
    ]
    (finding,) = run_check("--html=page.html", system_path, write_audio("<b>.wav", np.concatenate(segments)))
    (stretch,) = finding["stretches"]
    assert 1.5 <= stretch["start"] - padding_seconds <= 3.5
    assert 4.5 <= stretch["end"] - padding_seconds <= 6.5
    page = Path("page.html").read_text()
    assert "&lt;b&gt;.wav" in page
    assert "<b>" not in page


def test_short_splice_is_not_real_and_unreadable_file_is_listed(system_path):
    samples = np.concatenate((synthesise_utterance(9900, seconds=1.1), synthesise_utterance(9901, True, seconds=1.5)))
    write_audio("a.wav", np.column_stack([samples, samples]))
    spliced, missing = run_check("--channel=1", "--skip-bad", "--html=page.html", system_path, "a.wav", "b.wav")
    assert spliced["verdict"] != "real"
    assert spliced["status"] != "too-long"
    assert spliced["channel"] == 1
    assert missing["verdict"] == "unreadable"
    page = Path("page.html").read_text()
    assert "a.wav, channel 1" in page
    assert "b.wav: unreadable" in page


def test_each_channel_of_call_gets_verdict(system_path):
    channels = [synthesise_utterance(9900), synthesise_utterance(9801, is_fake=True)]
    findings = run_check(system_path, write_audio("call.wav", np.column_stack(channels)))
    assert [(finding["channel"], finding["verdict"]) for finding in findings] == [(0, "real"), (1, "fake")]
    for finding, samples in zip(findings, channels, strict=True):
        (expected,) = run_check(system_path, write_audio("mono.wav", samples))
        assert (finding["subsystems"], finding["timeline"]) == (expected["subsystems"], expected["timeline"])


def test_later_stage_refuses_new_split_of_training_data(work_directory):
    arguments = (
        "own",
        "--corpus",
        work_directory.parent / "my data",
        "--work=exp",
        "--systems=lfcc-gmm",
        *QUICK_OPTIONS,
    )
    run_recipe(*arguments, "--stop-stage=1")
    run_recipe(*arguments, "--seed=1", "--stop-stage=0")
    assert "trained or calibrated" in run_recipe(*arguments, "--seed=1", "--stage=2", status=1).stderr
    assert not Path("exp/models/lfcc-gmm.h5").exists()
    assert not Path("exp/scores/clean/test/lfcc-gmm.txt").exists()


def test_uncalibrated_model_supports_no_verdict(work_directory, clips):
    assert "is not calibrated" in run_expecting_error("check", work_directory / "parts/clean/spectrum.h5", "clips")


def test_system_cannot_be_calibrated_again(work_directory, system_path):
    assert "not yet calibrated" in run_expecting_error("calibrate", system_path, work_directory / "data/dev", "out.h5")


def test_ensemble_refuses_archive_input(work_directory, system_path):
    archive_path = work_directory / "feats/rp.clean.varied.h5"
    assert "where audio is needed" in run_expecting_error("score", system_path, archive_path)


def test_record_test_refuses_scores_of_subsystem(work_directory, system_path):
    test_directory = work_directory / "data/test"
    run_command("score", work_directory / "parts/clean/spectrum.h5", test_directory, "raw")
    assert "another model's" in run_expecting_error(
        "record-test", "--key", test_directory, system_path, "raw", "out.h5"
    )


@pytest.mark.parametrize(
    ("options", "message"), [((), "needs one directory `real`"), (("--fake=clips",), "one holds the other")]
)
def test_prepare_data_refuses_invalid_class_directories(clips, options, message):
    assert message in run_expecting_error("prepare-data", *options, "own", ".", "data")


def test_ids_with_spaces_keep_their_speakers():
    for name in ("real/x/a 1", "real/x/a 2", "fake/x/b 1"):
        write_audio(f"in/{name}.wav", synthesise_utterance(0, seconds=1))
    write_lines("speakers", ["a 1\tx", "a 2\tx", "b 1\tx"])
    run_command("prepare-data", "--speakers=speakers", "own", "in", "data")
    assert "1 speaker" in run_command("validate-data", "data").stdout


def test_speakers_come_from_list_or_are_unknown(clips):
    shutil.copytree("clips", "fakes")
    assert "no known speaker" in run_command("prepare-data", "--fake=fakes", "own", "clips", "data").stderr
    write_lines("speakers.csv", ["file,speaker", "a.wav,x", "b.wav,x", "c.wav,y"])
    run_command("prepare-data", "--fake=fakes", "--speakers=speakers.csv", "own", "clips", "data")
    assert Path("data/spk2utt").read_text() == "x fake/a fake/b real/a real/b\ny fake/c real/c\n"
    assert "too few speakers" in run_expecting_error("split-data", "data", "parts")
