import hashlib
import io
import sys
from pathlib import Path

import pytest

from spoofkit.io.file_types import (
    detect_file_type,
    get_cached_sha256,
    has_audio_extension,
    is_audio_file,
    spool_standard_input,
)

from audio_files import SPEECH, encode_file, encode_headerless_mp3
from support import write_audio


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("text", "expected"), [("é bonafide\n", "text"), ('[{"eer": 1}]', "json")])
def test_text_is_detected_in_any_encoding(text, expected, encoding):
    Path("a").write_text(text, encoding=encoding)
    assert detect_file_type("a") == expected
    assert not is_audio_file("a")


def test_audio_is_detected_by_content():
    paths = [write_audio(name, SPEECH, format=name) for name in ("WAV", "FLAC", "NIST", "OGG", "AIFF", "MP3", "CAF")]
    paths += [encode_headerless_mp3("a.mp3", SPEECH), encode_file("a.m4a", "aac", SPEECH)]
    for path in paths:
        assert is_audio_file(path)
        assert detect_file_type(path) == "binary"
    assert not is_audio_file(".")
    assert not is_audio_file("missing")


def test_extensions_cover_audio_and_video():
    assert all(has_audio_extension(f"a.{name}") for name in ("WAV", "mov", "mkv", "avi", "3gp", "m4b", "wv", "gsm"))
    assert not any(map(has_audio_extension, ("a.txt", "a.wav.h5", "wav")))


def test_standard_input_is_spooled_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"RIFF\0")))
    assert spool_standard_input() == spool_standard_input()
    assert Path(spool_standard_input()).read_bytes() == b"RIFF\0"


def test_cached_sha256_follows_links_and_changes():
    Path("real/sub").mkdir(parents=True)
    Path("link").symlink_to("real/sub")
    Path("file").write_bytes(b"other")
    for content in (b"first", b"second"):
        Path("real/file").write_bytes(content)
        assert get_cached_sha256("link/../file") == hashlib.sha256(content).hexdigest()
