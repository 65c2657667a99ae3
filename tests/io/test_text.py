"""Text is decoded as spreadsheets and PowerShell save it."""

import codecs
import gzip
import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spoofkit.errors import DataError
from spoofkit.io import text
from spoofkit.io.mappings import read_mapping
from spoofkit.io.speaker_lists import read_speakers
from spoofkit.io.trials import read_key


def read_text(content):
    Path("list").write_bytes(content)
    with text.open_text("list") as stream:
        return stream.read()


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("byte_order_mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
def test_encodings(byte_order_mark, encoding, compress):
    Path("list").write_bytes(compress(byte_order_mark + "José real\r\nb fake\r\n".encode(encoding)))
    assert read_mapping("list") == {"José": "real", "b": "fake"}
    assert read_key("list").columns["utt"].list_texts() == ["José", "b"]


@settings(derandomize=True, deadline=None)
@given(content=st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff\x1f\x03")))
def test_valid_utf8_is_never_misread(content):
    assert read_text(content.encode()) == content


def test_every_windows_1252_character_in_a_short_list():
    for character in bytes(range(0x80, 0x100)).decode("cp1252", "ignore"):
        for content in (f"{character} real\n", f"a M{character}ller\n"):
            assert read_text(content.encode("cp1252")) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("prefix_length", range(8))
def test_the_encoding_sample_never_ends_inside_a_character(monkeypatch, encoding, prefix_length):
    monkeypatch.setattr(text, "_ENCODING_SAMPLE_BYTES", 8)
    content = "a" * prefix_length + "é\N{MICROPHONE}日 real\n"
    assert read_text(content.encode(encoding)) == content


def test_a_pipe_is_read_once_with_its_header():
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, "speaker,utt\nZoë,a\n".encode("utf-16"))
    os.close(write_descriptor)
    assert read_speakers(f"/dev/fd/{read_descriptor}") == {"a": "Zoë"}
    os.close(read_descriptor)


def test_a_workbook_must_be_saved_as_csv():
    with zipfile.ZipFile("key.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    Path("key.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    for path in ("key.xlsx", "key.xls"):
        with pytest.raises(DataError, match="save the sheet as CSV"):
            read_key(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a real\n".encode("utf-16-le"), "save the list as UTF-8"),
        (b"a real\n\0\0\0\0", "binary data"),
        (gzip.compress(b"a real\nb fake\n", mtime=0)[:-6], "truncated"),
    ],
)
def test_undecodable_content_is_an_error(content, message):
    Path("key").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_key("key")
