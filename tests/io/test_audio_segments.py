"""Segments equal the same span of a whole decode, in any order and from any thread."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from spoofkit import DataError, read_audio
from spoofkit.caches import clear_command_caches
from spoofkit.io import audio_source
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import Utterance

from audio_files import OTHER_SPEECH, SPEECH, encode_file, join_files
from support import write_audio

RATE = 16000


def read_segment(source, start, end):
    utterance = Utterance("segment", str(source), start, end)
    return np.concatenate(list(AudioStream(utterance, None, AudioOptions(allow_pipes=True))))


@pytest.mark.parametrize(
    "write_recording",
    [
        pytest.param(lambda: write_audio("a.flac", SPEECH), id="flac"),
        pytest.param(lambda: write_audio("a.mp3", SPEECH), id="mp3"),
        pytest.param(lambda: write_audio("a.ogg", SPEECH), id="vorbis"),
        pytest.param(lambda: write_audio("a.ogg", SPEECH, subtype="OPUS"), id="opus"),
        pytest.param(lambda: write_audio("a.wav", SPEECH, subtype="G721_32"), id="g721"),
        pytest.param(lambda: write_audio("a.wav", SPEECH, subtype="GSM610"), id="gsm"),
        pytest.param(lambda: write_audio("a.wav", SPEECH, subtype="NMS_ADPCM_32"), id="nms-adpcm"),
        pytest.param(lambda: encode_file("a.m4a", "aac", SPEECH), id="aac"),
        pytest.param(lambda: join_files([write_audio("a.wav", SPEECH[:RATE])] * 2), id="joined"),
    ],
)
def test_random_segments_from_several_threads_equal_the_whole_decode(write_recording):
    path = write_recording()
    expected = read_audio(path)
    spans = np.sort(np.random.default_rng(0).integers(0, len(expected), (40, 2)))
    with ThreadPoolExecutor(4) as executor:
        segments = executor.map(lambda span: read_segment(path, *span / RATE), spans)
        for segment, (start, stop) in zip(segments, spans, strict=True):
            assert np.array_equal(segment, expected[start:stop])


def test_whole_files_from_several_threads_equal_serial_reads():
    paths = [write_audio("a.mp3", SPEECH), write_audio("b.mp3", OTHER_SPEECH), write_audio("c.flac", SPEECH)] * 5
    with ThreadPoolExecutor(4) as executor:
        for actual, path in zip(list(executor.map(read_audio, paths)), paths, strict=True):
            assert np.array_equal(actual, read_audio(path))


def test_interleaved_segments_decode_each_recording_once():
    write_audio("a.mp3", SPEECH)
    for start in (0.0, 0.5, 1.0):
        for index in range(10):
            read_segment(f"echo {index} >>runs; cat a.mp3 |", start, start + 0.5)
    assert Path("runs").read_text().split() == list(map(str, range(10)))


def test_cache_evicts_sources_and_closes_their_files(monkeypatch):
    monkeypatch.setattr(audio_source, "_MAX_CACHE_BYTES", 2 * SPEECH.nbytes)
    clear_command_caches()
    paths = [write_audio(f"{index}.ogg", SPEECH) for index in range(6)]
    descriptor_count = len(os.listdir("/dev/fd"))
    for path in paths:
        read_segment(path, 0.5, 1.0)
    assert len(os.listdir("/dev/fd")) <= descriptor_count + 2
    clear_command_caches()
    assert len(os.listdir("/dev/fd")) <= descriptor_count


def test_changed_recording_is_decoded_again():
    read_segment(write_audio("a.flac", SPEECH), 0.5, 1.0)
    assert np.array_equal(read_segment(write_audio("a.flac", OTHER_SPEECH), 0.5, 1.0), OTHER_SPEECH[8000:RATE])


@pytest.mark.parametrize("name", ["a.mka", "a.nut"])
def test_timestamp_gap_is_filled_with_silence(name, caplog):
    path = encode_file(name, "pcm_s16le", SPEECH, gap_samples=2 * RATE)
    assert np.array_equal(read_audio(path), np.r_[SPEECH[:RATE], np.zeros(2 * RATE), SPEECH[RATE:]])
    assert "2.00 s" in caplog.text
    assert np.array_equal(read_segment(path, 3.25, 3.75), SPEECH[20000:28000])


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libopus"), ("a.m4a", "aac")])
def test_timestamp_gap_in_a_lossy_file_keeps_the_duration(name, codec):
    samples = read_audio(encode_file(name, codec, SPEECH, gap_samples=2 * RATE))
    assert len(samples) == pytest.approx(4 * RATE, abs=1100)
    assert not samples[20000:44000].any()


def test_segment_may_overshoot_by_half_a_second():
    path = write_audio("a.wav", SPEECH)
    assert np.array_equal(read_segment(path, 1.0, 2.4), SPEECH[RATE:])
    with pytest.raises(DataError, match="runs past the recording's 2 s"):
        read_segment(path, 1.0, 2.6)
