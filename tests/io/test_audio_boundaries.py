"""Concatenated, truncated, damaged and streamed files are read whole or refused."""

import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit import DataError, read_audio

from audio_files import OTHER_SPEECH, SPEECH, encode_file, encode_headerless_mp3, join_files, truncate_file
from support import run_expecting_error, write_audio

ID3V1_TAG = b"TAG" + bytes(125)
ID3V2_TAG = b"ID3\3\0\0\0\0\0\x20" + bytes(32)


def create_ape_tag():
    items = np.random.default_rng(0).bytes(20000)
    footer = b"APETAGEX" + struct.pack("<III12x", 2000, len(items) + 32, 1)
    return footer + items + footer


def write_wav_with_data_size(path, data_size):
    content = bytearray(write_audio(path, SPEECH).read_bytes())
    content[4:8] = struct.pack("<I", data_size)
    content[40:44] = struct.pack("<I", data_size)
    Path(path).write_bytes(content)
    return Path(path)


def assert_joined_equals_parts(paths, separator=b""):
    assert np.array_equal(read_audio(join_files(paths, separator)), np.concatenate(list(map(read_audio, paths))))


@pytest.mark.parametrize("separator", [b"", ID3V1_TAG, ID3V2_TAG], ids=["none", "id3v1", "id3v2"])
@pytest.mark.parametrize("extension", ["mp3", "flac", "wav", "ogg"])
def test_joined_files_equal_their_parts(extension, separator):
    paths = [write_audio(f"a.{extension}", SPEECH), write_audio(f"b.{extension}", OTHER_SPEECH)]
    assert_joined_equals_parts([*paths, paths[0]], separator)


@pytest.mark.parametrize(("extension", "codec"), [("opus", "libopus"), ("m4a", "aac"), ("mka", "flac"), ("tta", "tta")])
def test_joined_containers_equal_their_parts(extension, codec):
    paths = [encode_file(f"a.{extension}", codec, SPEECH), encode_file(f"b.{extension}", codec, OTHER_SPEECH)]
    assert_joined_equals_parts([*paths, paths[0]])


@pytest.mark.parametrize("separator", [ID3V1_TAG, ID3V2_TAG], ids=["id3v1", "id3v2"])
def test_joined_mp3_files_without_xing_headers_equal_their_parts(separator):
    headerless_path = encode_headerless_mp3("a.mp3", SPEECH)
    assert_joined_equals_parts([headerless_path, headerless_path, write_audio("b.mp3", OTHER_SPEECH)], separator)


@pytest.mark.parametrize("second_name", ["b.mp3", "b.wav", "b.ogg"])
@pytest.mark.parametrize(("first_name", "codec"), [("a.m4a", "alac"), ("a.mka", "flac"), ("a.flac", "flac")])
def test_joined_files_of_two_formats_equal_their_parts(first_name, codec, second_name):
    assert_joined_equals_parts([encode_file(first_name, codec, SPEECH), write_audio(second_name, OTHER_SPEECH)])


def test_headerless_mp3_after_a_declared_length_is_read():
    assert_joined_equals_parts([write_audio("a.mp3", SPEECH), encode_headerless_mp3("b.mp3", OTHER_SPEECH)])


@given(
    st.lists(
        st.tuples(st.sampled_from(["WAV", "FLAC", "AIFF", "W64", "AU", "NIST"]), st.integers(500, 9000)),
        min_size=1,
        max_size=4,
    )
)
def test_any_concatenation_of_lossless_formats_is_exact(parts):
    paths = [
        write_audio(f"part{index}", SPEECH[:sample_count], format=container)
        for index, (container, sample_count) in enumerate(parts)
    ]
    assert np.array_equal(read_audio(join_files(paths)), np.concatenate([SPEECH[:count] for _, count in parts]))


@pytest.mark.parametrize("extension", ["mp3", "flac", "wav", "ogg"])
def test_joined_files_of_two_rates_are_refused(extension):
    path = join_files([write_audio(f"{rate}.{extension}", SPEECH, rate) for rate in (16000, 32000)])
    assert "differ in rate" in run_expecting_error("validate-data", path.rename(f"joined.{extension}"))


def test_rate_change_without_a_header_is_refused():
    path = join_files([encode_headerless_mp3(f"{rate}.mp3", SPEECH, rate) for rate in (44100, 48000)])
    with pytest.raises(DataError, match=r"differ in rate(?=.*44100 Hz)(?=.*48000 Hz)"):
        read_audio(path)


def test_uncounted_mp3_frame_is_not_a_second_stream():
    content = write_audio("a.mp3", SPEECH, bitrate_mode="CONSTANT", compression_level=0).read_bytes()
    assert content[-720:-718] == content[:2]  # A frame of 160 kbit/s at 16 kHz has 720 bytes.
    Path("b.mp3").write_bytes(content + content[-720:])
    assert np.array_equal(read_audio("b.mp3"), read_audio("a.mp3"))


@pytest.mark.parametrize(
    "trailer", [create_ape_tag() + ID3V1_TAG, bytes(20000), b"\n"], ids=["ape", "zeros", "newline"]
)
@pytest.mark.parametrize("extension", ["mp3", "flac", "wav", "ogg"])
def test_trailing_tags_and_padding_are_ignored(extension, trailer):
    path = write_audio(f"a.{extension}", SPEECH)
    assert np.array_equal(read_audio(join_files([path], trailer)), read_audio(path))


@pytest.mark.parametrize("container", ["WAV", "FLAC", "AIFF", "NIST", "RF64", "W64", "CAF", "AU", "OGG"])
def test_truncated_file_is_refused(container):
    with pytest.raises(DataError, match="cut"):
        read_audio(truncate_file(write_audio("a.wav", SPEECH, format=container)))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp3", "mp3", {}),
        ("a.mp3", "mp3", {"rate": 48000}),
        ("a.opus", "libopus", {"rate": 48000}),
        ("a.webm", "libopus", {"rate": 48000}),
        ("a.m4a", "aac", {"options": {"movflags": "faststart"}}),
        ("a.wma", "wmav2", {}),
        ("a.wv", "wavpack", {}),
        ("a.mkv", "flac", {"video_codec": "mpeg4"}),
        ("a.avi", "pcm_s16le", {"video_codec": "mpeg4"}),
    ],
)
def test_truncated_compressed_file_is_refused(name, codec, options):
    path = encode_file(name, codec, np.tile(SPEECH, 2 * options.get("rate", 16000) // 16000), **options)
    assert len(read_audio(path)) == pytest.approx(64000, abs=2000)
    with pytest.raises(DataError, match="cut"):
        read_audio(truncate_file(path))


@pytest.mark.parametrize("extension", ["mp3", "flac", "wav", "ogg"])
def test_truncated_first_part_is_refused(extension):
    paths = [truncate_file(write_audio(f"a.{extension}", SPEECH)), write_audio(f"b.{extension}", OTHER_SPEECH)]
    with pytest.raises(DataError, match=r"cut|damaged"):
        read_audio(join_files(paths))


@pytest.mark.parametrize("extension", ["mp3", "flac", "ogg"])
def test_damaged_file_is_refused(extension):
    path = write_audio(f"a.{extension}", np.tile(SPEECH, 2))
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 1000] = b"\x55" * 1000
    path.write_bytes(content)
    with pytest.raises(DataError, match="damaged"):
        read_audio(path)


@pytest.mark.parametrize("data_size", [0, 2_000_000_000, 0x7FFF0000, 0x7FFFF000, 0xFFFFFFFF])
def test_streamed_wav_is_read_to_its_end(data_size):
    path = write_wav_with_data_size("a.wav", data_size)
    assert np.array_equal(read_audio(path), SPEECH)
    assert np.array_equal(read_audio(join_files([path, path])), np.tile(SPEECH, 2))


def test_samples_after_the_declared_data_are_read():
    assert np.array_equal(read_audio(write_wav_with_data_size("a.wav", 8000)), SPEECH)


@pytest.mark.parametrize("trailer", [np.random.default_rng(0).bytes(9000), b"some text " * 900], ids=["binary", "text"])
def test_unidentified_data_after_a_wav_file_is_refused(trailer):
    with pytest.raises(DataError, match="follow the declared end"):
        read_audio(join_files([write_audio("a.wav", SPEECH)], trailer))


@pytest.mark.parametrize("declared_size", [8000, 128000])
def test_sizes_appended_to_a_wav_file_override_its_header(declared_size):
    path = write_wav_with_data_size("a.wav", declared_size)
    assert np.array_equal(read_audio(join_files([path], struct.pack("<II", 64036, 64000))), SPEECH)


def test_wav_file_truncated_to_exactly_half_is_refused():
    with pytest.raises(DataError, match="cut"):
        read_audio(write_wav_with_data_size("a.wav", 128000))


def test_large_chunk_after_wav_data_is_ignored():
    chunk = b"id3 " + struct.pack("<I", 20000) + np.random.default_rng(0).bytes(20000)
    assert np.array_equal(read_audio(join_files([write_audio("a.wav", SPEECH)], chunk)), SPEECH)
