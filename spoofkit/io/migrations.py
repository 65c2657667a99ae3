"""Readers for the forms that spoofkit 0.2.1 and earlier wrote."""

import re
from collections.abc import Iterable
from typing import Any


def parse_legacy_contents_list(text: str) -> dict[str, str | None]:
    """Parse an output directory's contents list that has one relative path per line and no file states."""
    return dict.fromkeys(text.split("\n"))


def parse_note_sentences(sentences: Iterable[str]) -> dict[str, Any]:
    """Return the `note_counts` entry of an archive whose description has only the `notes` sentences."""
    resampled = []
    no_endpoints_count = 0
    for sentence in sentences:
        utterance_count, *sample_rates = map(int, re.findall(r"[0-9]+", sentence.replace(",", "")))
        if sample_rates:
            resampled.append([*sample_rates, utterance_count])
        else:
            no_endpoints_count = utterance_count
    return {"resampled": resampled, "no_endpoints": no_endpoints_count}


def is_unmarked_archive(head: bytes) -> bool:
    """Return whether `head` starts an archive that has no kind marker, judged by the names in its root group."""
    return all(name in head for name in (b"\0data\0", b"\0offsets\0", b"\0keys\0"))


def is_unmarked_page(head: bytes, command_name: str) -> bool:
    """Return whether `head` starts a page of `report` or `check`, as `command_name` says, that names no generator."""
    has_security_policy = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"" in head
    return has_security_policy and command_name == ("report" if b"<nav>" in head else "check")
