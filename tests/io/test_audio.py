"""Formats, sample rates, sources and invalid values."""

import io
import os
import resource
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from spoofkit import DataError, open_archive, read_audio
from spoofkit.io.audio import AudioOptions, open_recording

from audio_files import SPEECH, compute_peak_correlation, encode_file
from support import read_archive, run_command, run_expecting_error, write_audio, write_lines

SPEECH_PCM = (SPEECH * 32768).astype(np.int16)


def synthesise_tone(hertz, rate):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "FLOAT")),
        *((container, "PCM_16") for container in ("RF64", "W64", "FLAC", "AIFF", "NIST", "CAF", "AU", "IRCAM")),
    ],
)
def test_lossless_formats_are_exact_whatever_the_extension(container, subtype):
    samples = SPEECH if subtype == "FLOAT" else SPEECH_PCM
    assert np.array_equal(read_audio(write_audio("a.WAV", samples, format=container, subtype=subtype)), SPEECH)


@pytest.mark.parametrize(("container", "subtype"), [("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_lossy_formats_match_libsndfile_and_print_nothing(container, subtype, capfd):
    path = write_audio("a.ogg", SPEECH, format=container, subtype=subtype)
    actual = read_audio(path)
    assert capfd.readouterr().err == ""
    assert compute_peak_correlation(actual) > 0.95
    np.testing.assert_allclose(actual, soundfile.read(path)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus"), ("a.wav", "mp3"), ("a.aac", "aac"), ("a.mp2", "mp2")]
)
def test_ffmpeg_formats_are_read_without_an_extension(name, codec, capfd):
    path = encode_file(name, codec, SPEECH).rename("recording")
    assert compute_peak_correlation(read_audio(path)) > 0.9
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("name", "codec"), [("a.mov", "alac"), ("a.mkv", "flac"), ("a.avi", "pcm_s16le")])
def test_audio_track_of_a_video_is_exact(name, codec):
    assert np.array_equal(read_audio(encode_file(name, codec, SPEECH, video_codec="mpeg4")), SPEECH)


def test_playlist_cannot_open_another_file():
    write_audio("a.wav", SPEECH)
    write_lines("playlist.mp3", ["ffconcat version 1.0", "file a.wav"])
    with pytest.raises(DataError, match="cannot be decoded"):
        read_audio("playlist.mp3")


def test_shorten_mu_law_sphere_names_sph2pipe():
    header = "NIST_1A\n   1024\nsample_rate -i 8000\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    Path("a.sph").write_bytes(header.encode().ljust(1024) + b"ajkg\2" + bytes(500))
    with pytest.raises(DataError, match=r"ulaw,embedded-shorten.*sph2pipe"):
        read_audio("a.sph")


@pytest.mark.parametrize("rate", [44100, 48000])
def test_higher_rate_is_resampled_without_aliasing_and_noted(rate):
    samples = 0.9 * (synthesise_tone(1000, rate) + synthesise_tone(8400, rate))
    actual = read_audio(write_audio("a.wav", samples, rate, subtype="FLOAT"))
    assert np.abs(actual - 0.9 * synthesise_tone(1000, 16000))[500:-500].max() < 1e-3
    run_command("extract-feats", "a.wav", "out.h5")
    assert f"resampled from {rate}" in open_archive("out.h5").description["notes"][0]


def test_lower_rate_requires_allow_upsample():
    write_audio("a.wav", synthesise_tone(440, 8000), 8000)
    assert "--allow-upsample" in run_expecting_error("extract-feats", "a.wav", "out.h5")
    run_command("extract-feats", "--allow-upsample", "a.wav", "out.h5")
    assert len(read_archive("out.h5")["a"]) == 98


def test_every_bad_file_is_listed_and_can_be_skipped(clips):
    clips["a"].write_bytes(b"")
    clips["b"].unlink()
    write_lines("wav.scp", clips.items())
    message = run_expecting_error("extract-feats", "wav.scp", "out.h5")
    assert all(part in message for part in ("a.wav: the file is empty", "b.wav", "--skip-bad"))
    run_command("extract-feats", "--skip-bad", "wav.scp", "out.h5")
    assert list(read_archive("out.h5")) == ["c"]
    assert [line[0] for line in Path("out.h5.skipped").read_text().splitlines()] == ["a", "b"]
    run_command("extract-feats", clips["c"], "out.h5")
    assert not Path("out.h5.skipped").exists()


def test_pipes_require_allow_pipes(clips):
    write_lines("wav.scp", [f"a touch ran; cat {shlex.quote(str(clips['a']))} |"])
    assert "--allow-pipes" in run_expecting_error("extract-feats", "--skip-bad", "wav.scp", "out.h5")
    run_command("extract-feats", "wav.scp", "out.h5", env={"SPOOFKIT_ALLOW_PIPES": "1"})
    run_command("extract-feats", clips["a"], "expected.h5")
    assert np.array_equal(read_archive("out.h5")["a"], read_archive("expected.h5")["a"])


def test_failing_command_reports_its_standard_error():
    write_lines("wav.scp", ["a echo no such tape >&2; false | cat |"])
    message = run_expecting_error("extract-feats", "--allow-pipes", "wav.scp", "out.h5")
    assert "failed with status 1: no such tape" in message


def test_pipeline_may_stop_reading_early(clips):
    write_lines("wav.scp", [f"a (cat {clips['a']}; yes) | head -c {clips['a'].stat().st_size} |"])
    run_command("extract-feats", "--allow-pipes", "wav.scp", "out.h5")
    assert len(read_archive("out.h5")["a"]) == 98


def test_unsupported_kaldi_entries_name_a_remedy():
    write_lines("data/wav.scp", ["r wavs.ark:2"])
    assert "wav-copy" in run_expecting_error("validate-data", "data")
    write_lines("data/segments", ["s r 0.1 0.5 1"])
    assert "--channel" in run_expecting_error("validate-data", "data")


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_file_objects_equal_paths_and_stay_open(name):
    path = write_audio(name, SPEECH)
    buffer = io.BytesIO(path.read_bytes())
    assert np.array_equal(read_audio(buffer), read_audio(path))
    assert not buffer.closed
    with path.open("rb") as file:
        recording = open_recording(file, AudioOptions())
        assert [sum(map(len, recording(rate))) for rate in (16000, 8000)] == [32000, 16000]
        assert recording.compute_fingerprint() == open_recording(path, AudioOptions()).compute_fingerprint()


def test_path_of_a_pipe_is_read():
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "wb") as pipe:
        pipe.write(write_audio("a.wav", SPEECH_PCM[:2000]).read_bytes())
    with open(read_descriptor, "rb"):
        assert np.array_equal(read_audio(f"/dev/fd/{read_descriptor}"), SPEECH[:2000])


@pytest.mark.parametrize("sample_count", [0, 1, 399])
def test_audio_shorter_than_a_frame_is_refused(sample_count):
    write_audio("a.wav", SPEECH[:sample_count])
    message = run_expecting_error("extract-feats", "a.wav", "out.h5")
    assert f"{sample_count} sample" in message
    assert "400" in message


def test_nan_samples_are_refused():
    write_audio("a.wav", np.r_[SPEECH, np.nan], subtype="FLOAT")
    assert "NaN" in run_expecting_error("extract-feats", "a.wav", "out.h5")


def test_floats_on_an_integer_scale_are_refused():
    write_audio("a.wav", SPEECH * 32768, subtype="DOUBLE")
    encode_file("a.mka", "pcm_f32le", SPEECH * 32768)
    for name in ("a.wav", "a.mka"):
        with pytest.raises(DataError, match="divide them by 32768"):
            read_audio(name)


def test_floats_with_headroom_are_exact():
    samples = SPEECH * (4 / SPEECH.max())
    assert np.array_equal(read_audio(write_audio("a.wav", samples, subtype="FLOAT")), samples)


def test_header_that_declares_a_thousand_hours_is_refused():
    content = bytearray(write_audio("a.flac", SPEECH).read_bytes())
    other_fields = int.from_bytes(content[18:26]) >> 36 << 36  # The sample count is the last 36 bits.
    content[18:26] = struct.pack(">Q", other_fields | 1000 * 3600 * 16000)
    Path("a.flac").write_bytes(content)
    assert "limit of 24" in run_expecting_error("extract-feats", "a.flac", "out.h5")


def test_long_recording_read_in_blocks_equals_one_read():
    path = write_audio("a.flac", np.tile(SPEECH, 110))
    expected = soundfile.read(path, dtype="float32")[0]
    stream = open_recording(path, AudioOptions())(16000)
    for _ in range(2):
        assert np.array_equal(np.concatenate(list(stream)), expected)


@pytest.mark.parametrize("source", ["a.mp3", "cat long.wav |"])
def test_full_temporary_directory_is_not_skipped_as_bad_audio(source):
    write_audio("a.mp3", np.tile(SPEECH, 2))
    write_audio("long.wav", np.tile(SPEECH, 4))
    write_lines("wav.scp", [("a", source), ("b", write_audio("b.wav", SPEECH))])

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = ["extract-feats", "--nj=1", "--skip-bad", "--allow-pipes", "wav.scp", "out.h5"]
    process = subprocess.run(
        [sys.executable, "-m", "spoofkit", *arguments], capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert process.returncode == 1
    assert "cannot write a temporary file" in process.stderr
    assert "TMPDIR" in process.stderr
    assert not Path("out.h5").exists()
