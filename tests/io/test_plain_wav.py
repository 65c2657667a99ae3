"""The direct reader of canonical 16-bit WAV files, against libsndfile."""

import os

import numpy as np
import pytest
import soundfile

from spoofkit.errors import DataError
from spoofkit.io.byte_range import ByteRange, FileDescriptor
from spoofkit.io.plain_wav import open_plain_wav


def open_track(path):
    return open_plain_wav(ByteRange.from_descriptor(FileDescriptor(os.open(path, os.O_RDONLY))))


@pytest.mark.parametrize("channel_count", [1, 2])
def test_samples_equal_libsndfile(tmp_path, channel_count):
    rng = np.random.default_rng(0)
    path = tmp_path / "clip.wav"
    soundfile.write(path, rng.integers(-32768, 32768, (1000, channel_count), np.int16), 22050)
    expected, rate = soundfile.read(path, dtype="float32", always_2d=True)
    track = open_track(path)
    assert (track.rate, track.sample_count) == (rate, len(expected))
    np.testing.assert_array_equal(track.read_block(7, 1000), expected[7:])


@pytest.mark.parametrize("size_change", [-2, 2])
def test_size_mismatch_is_left_to_general_reader(tmp_path, size_change):
    path = tmp_path / "clip.wav"
    soundfile.write(path, np.ones(1000, np.int16), 16000)
    os.truncate(path, path.stat().st_size + size_change)
    assert open_track(path) is None


def test_truncation_after_opening_raises(tmp_path):
    path = tmp_path / "clip.wav"
    soundfile.write(path, np.ones(1000, np.int16), 16000)
    track = open_track(path)
    os.truncate(path, 501)
    with pytest.raises(DataError, match="cut or damaged"):
        track.read_block(0, 1000)
