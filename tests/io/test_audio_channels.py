"""Which channels of a recording hold one sound, and which must be selected."""

import numpy as np
import pytest

from spoofkit import DataError, read_audio
from spoofkit.io.audio import AudioOptions, AudioStream, DistinctChannelsError, list_distinct_channels
from spoofkit.io.datadir import Utterance

from audio_files import OTHER_SPEECH, SPEECH, encode_file
from support import run_expecting_error, write_audio

SILENCE = np.zeros_like(SPEECH)
NOISE = np.random.default_rng(0).standard_normal(len(SPEECH)).astype(np.float32)


def write_channels(*channels):
    return write_audio("a.wav", np.column_stack(channels), subtype="FLOAT")


def list_channels(path):
    return list_distinct_channels(Utterance("a", str(path)), AudioOptions())


def simulate_distant_microphone(samples):
    impulse_response = 0.015 * NOISE[:4000] * np.exp(-np.arange(4000) / 700)
    impulse_response[20] = 0.6
    return np.convolve(samples, impulse_response)[: len(samples)]


@pytest.mark.parametrize(
    "channels",
    [
        pytest.param((SPEECH, SPEECH), id="identical"),
        pytest.param((SPEECH, SILENCE), id="silent-right"),
        pytest.param((SILENCE + 0.01, SPEECH), id="dc-left"),
        pytest.param((NOISE * 1e-3, SPEECH), id="noise-floor"),
        pytest.param((SPEECH, -SPEECH), id="inverted"),
        pytest.param((0.8 * np.roll(SPEECH, 12), SPEECH), id="delayed"),
        pytest.param((simulate_distant_microphone(SPEECH), SPEECH), id="reverberant"),
        pytest.param((SILENCE, SILENCE, SPEECH, SILENCE, SILENCE, SILENCE), id="centre-of-5.1"),
    ],
)
def test_one_sound_is_read_at_its_level(channels):
    path = write_channels(*channels)
    assert np.array_equal(read_audio(path), SPEECH)
    assert list_channels(path) == [-1]


def test_correlated_channels_are_averaged():
    np.testing.assert_allclose(read_audio(write_channels(SPEECH, 0.5 * SPEECH)), 0.75 * SPEECH, atol=1e-7)


def test_all_silent_channels_are_one_sound():
    assert np.array_equal(read_audio(write_channels(SILENCE, SILENCE)), SILENCE)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        pytest.param(OTHER_SPEECH, SPEECH, id="overlapping"),
        pytest.param(OTHER_SPEECH[8000:12000], SPEECH[8000:12000], id="short"),
        pytest.param(0.02 * OTHER_SPEECH, SPEECH, id="quiet-talker"),
        pytest.param(np.r_[OTHER_SPEECH, 0.2 * SPEECH], np.r_[0.2 * OTHER_SPEECH, SPEECH], id="turns-with-crosstalk"),
        pytest.param(np.r_[SPEECH, SPEECH, SPEECH, OTHER_SPEECH], np.tile(SPEECH, 4), id="differing-at-the-end"),
    ],
)
def test_different_talkers_require_a_channel(left, right):
    path = write_channels(left, right)
    assert "--channel (0 or 1)" in run_expecting_error("extract-feats", path, "out.h5")
    assert list_channels(path) == [0, 1]
    assert np.array_equal(read_audio(path, channel=1), right)


def test_distinct_channels_omit_silence_and_copies():
    assert list_channels(write_channels(SILENCE, SPEECH, SPEECH, OTHER_SPEECH)) == [1, 3]


def test_channels_are_numbered_through_audio_tracks():
    path = encode_file("a.m4a", "alac", SPEECH, SILENCE, OTHER_SPEECH)
    with pytest.raises(DistinctChannelsError, match="3 audio tracks"):
        list(AudioStream(Utterance("a", str(path)), None, AudioOptions()))
    assert list_channels(path) == [0, 2]
    assert np.array_equal(read_audio(path, channel=2), OTHER_SPEECH)
    with pytest.raises(DataError, match="has 3 channels"):
        read_audio(path, channel=3)


def test_segment_uses_the_channels_of_its_whole_recording():
    left = np.r_[SPEECH, 1e-4 * NOISE]
    right = np.r_[SPEECH, 1e-4 * NOISE[::-1]]
    path = write_channels(left, right)
    segment = AudioStream(Utterance("a", str(path), 2.5, 3.5), None, AudioOptions())
    assert np.array_equal(np.concatenate(list(segment)), read_audio(path)[40000:56000])
