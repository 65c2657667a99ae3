"""Leading and trailing silence does not change a score or a verdict."""

import json

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

import spoofkit
from spoofkit.dsp.speech_extent import find_speech_extent, find_unpadded_extent, slice_blocks

from support import ROOT, run_command, synthesise_clip, write_audio

RATE = 16000
CLIP_PATHS = ("audio/test/test-0-real-0.wav", "audio/test/test-1-fake-0.wav")


def create_silence(kind, seconds, seed=0):
    rng = np.random.default_rng(seed)
    count = round(seconds * RATE)
    rumble = scipy.signal.lfilter([1], [1, -0.95], rng.normal(0, 2e-4, count))
    return {"digital": np.zeros(count), "dither": rng.integers(-1, 2, count) / 32768, "room": rumble}[kind]


def create_tone(sample_count):
    return 0.1 * np.cos(2 * np.pi * 500 * np.arange(sample_count) / RATE)


def split_blocks(samples, block_length):
    return [samples[start : start + block_length].astype(np.float32) for start in range(0, len(samples), block_length)]


def check_files(system_path, *paths):
    return json.loads(run_command("check", "--json", "--nj=1", system_path, *paths).stdout)


@given(st.integers(0, 40000), st.integers(0, 40000), st.integers(300, 30000), st.sampled_from(["digital", "dither"]))
def test_speech_extent_is_exact_for_any_padding_and_block_length(leading_count, trailing_count, block_length, kind):
    segments = [
        create_silence(kind, leading_count / RATE),
        create_tone(8001),
        create_silence(kind, trailing_count / RATE),
    ]
    blocks = split_blocks(np.concatenate(segments), block_length)
    extent = find_speech_extent(blocks, RATE)
    assert extent == (leading_count, leading_count + 8001)
    np.testing.assert_allclose(np.concatenate(list(slice_blocks(blocks, *extent))), create_tone(8001), atol=1e-7)


def test_click_and_dc_offset_do_not_count_as_speech():
    samples = np.concatenate((np.zeros(RATE), create_tone(8001), np.zeros(RATE))) + 0.05
    samples[100:110] = 0.99
    assert find_speech_extent(split_blocks(samples, 5000), RATE) == (RATE, RATE + 8001)


@pytest.mark.parametrize("sample_count", [0, 1, 100, 20000])
def test_recording_without_sound_is_kept_whole(sample_count):
    assert find_speech_extent([np.zeros(sample_count, np.float32)], RATE) == (0, sample_count)


@pytest.mark.parametrize("kind", ["digital", "dither", "room"])
def test_unpadded_extent_keeps_natural_silence(kind):
    rng = np.random.default_rng(1)
    recording = np.concatenate((rng.normal(0, 5e-4, 6000), create_tone(8001), rng.normal(0, 5e-4, 3000)))
    assert find_unpadded_extent(split_blocks(recording, 4000), RATE) == (0, len(recording))
    padded = np.concatenate((create_silence(kind, 1), recording, create_silence(kind, 3)))
    extent = find_unpadded_extent(split_blocks(padded, 4000), RATE)
    assert extent == pytest.approx((RATE, RATE + len(recording)), abs=0.002 * RATE)


@pytest.mark.parametrize("kind", ["digital", "dither", "room"])
@pytest.mark.parametrize(("leading_seconds", "trailing_seconds"), [(0, 1), (0.3037, 0), (60, 1)])
def test_padding_changes_neither_score_nor_verdict(experiment, kind, leading_seconds, trailing_seconds):
    model = spoofkit.load_model("system.h5")
    for clip_path in CLIP_PATHS:
        samples = soundfile.read(clip_path)[0]
        padded = np.concatenate(
            (create_silence(kind, leading_seconds), samples, create_silence(kind, trailing_seconds))
        )
        expected, finding = check_files("system.h5", clip_path, write_audio("padded.wav", padded))
        assert finding["verdict"] == expected["verdict"] != "inconclusive"
        assert finding["subsystems"] == expected["subsystems"]
        assert finding["analysed"] == pytest.approx(np.add(expected["analysed"], leading_seconds), abs=1 / RATE)
        command_score = float(run_command("score", "--nj=1", "system.h5", "padded.wav").stdout.split()[1])
        scores = [command_score, model.score_file("padded.wav"), model.score_samples(samples, RATE)]
        assert scores == pytest.approx([expected["log_likelihood_ratio"]] * 3, abs=1e-6)


def test_padding_of_resampled_stereo_file_does_not_change_verdict(experiment):
    samples = soxr.resample(soundfile.read(CLIP_PATHS[1])[0], RATE, 44100)
    for name, signal in (("plain", samples), ("padded", np.pad(samples, 2 * 44100))):
        write_audio(f"{name}.flac", np.column_stack((signal, signal)), 44100)
    expected, finding = check_files("system.h5", "plain.flac", "padded.flac")
    assert finding["verdict"] == expected["verdict"] != "inconclusive"
    assert finding["subsystems"][0]["score"] == pytest.approx(expected["subsystems"][0]["score"], abs=1e-3)


@pytest.mark.parametrize("kind", ["digital", "dither", "room"])
def test_check_removes_padding_for_released_system(kind):
    system_path = ROOT / "tests/released/0.2.1/system.h5"
    samples = synthesise_clip(seconds=2)
    write_audio("plain.wav", samples)
    write_audio("padded.wav", np.concatenate((create_silence(kind, 1), samples, create_silence(kind, 60))))
    expected, finding = check_files(system_path, "plain.wav", "padded.wav")
    assert expected["log_likelihood_ratio"] == pytest.approx(spoofkit.load_model(system_path).score_file("plain.wav"))
    assert finding["verdict"] == expected["verdict"]
    assert finding["log_likelihood_ratio"] == pytest.approx(expected["log_likelihood_ratio"], abs=0.05)


def test_system_that_keeps_silence_gives_same_scores_for_audio_and_archive(experiment):
    outputs = [run_command("score", "--nj=1", "untrimmed.h5", path).stdout for path in ("train", "train.h5")]
    assert outputs[0] == outputs[1]
