"""The forms that version 0.2.1 wrote are still understood."""

import os
from collections import Counter
from pathlib import Path

import pytest

from spoofkit.errors import DataError
from spoofkit.io.archive_notes import ArchiveNotes
from spoofkit.io.atomic import create_directory
from spoofkit.runtime.outputs import FINDINGS_PAGE, REPORT_PAGE

from support import write_lines

PAGE_HEAD = (
    '<!DOCTYPE html><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def write_directory_with_legacy_contents_list(modification_time):
    write_lines("data/utt2spk", ["a alice"])
    Path("data/.spoofkit").write_text("utt2spk")
    os.utime("data/.spoofkit", (100, 100))
    os.utime("data/utt2spk", (modification_time, modification_time))


def replace_directory(line):
    with create_directory("data") as directory:
        write_lines(directory / "utt2spk", [line])


def test_note_sentences_give_counts():
    sentences = ["1,200 utterances resampled from 44100 to 16000 Hz", "no endpoints in 3 utterances, kept whole"]
    assert ArchiveNotes.from_dict({"notes": sentences}) == ArchiveNotes(Counter({(44100, 16000): 1200}), 3)


def test_unedited_directory_with_legacy_contents_list_is_replaced():
    write_directory_with_legacy_contents_list(modification_time=99)
    replace_directory("a bob")
    assert Path("data/utt2spk").read_text() == "a bob\n"


def test_list_newer_than_legacy_contents_list_is_replaced_only_by_equal_bytes():
    write_directory_with_legacy_contents_list(modification_time=101)
    with pytest.raises(DataError, match=r"edited.*utt2spk"):
        replace_directory("a bob")
    assert Path("data/utt2spk").read_text() == "a alice\n"
    replace_directory("a alice")
    assert "sha256" in Path("data/.spoofkit").read_text()


@pytest.mark.parametrize(("body", "is_report"), [("<h1>title</h1><nav>", True), ("<h1>title</h1><p>", False)])
def test_page_without_generator_is_attributed_to_its_command(body, is_report):
    write_lines("page.html", [PAGE_HEAD, body])
    assert REPORT_PAGE.matches_file("page.html") == is_report
    assert FINDINGS_PAGE.matches_file("page.html") != is_report
