"""Cheap tests of a file's type and identity, for commands that accept more than one kind of input."""

import atexit
import codecs
import os
import re
import stat
import sys
from functools import cache
from typing import IO, Literal

from spoofkit.caches import cache_per_command
from spoofkit.io.temporary_files import copy_to_temporary_file, report_storage_errors

type FileType = Literal["hdf5", "json", "text", "binary", "other"]

_HEADER_BYTES = 1024
_AUDIO_EXTENSIONS = (
    "3ga|aac|ac3|adts|aif[cf]?|amr|ape|au|awb|bwf|caf|dts|eac3|flac|gsm|m4[abr]|mka|mp[23]|mpc|mpga|nist|og[ag]|opus|"
    "rf64|shn|snd|sph|spx|tta|voc|w64|wave?|weba|wma|wv[12]?"
)
_VIDEO_EXTENSIONS = "3g2|3gpp?|asf|avi|flv|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts|vob|webm|wmv"
_AUDIO_NAME = re.compile(rf".*\.({_AUDIO_EXTENSIONS}|{_VIDEO_EXTENSIONS})", re.IGNORECASE | re.DOTALL)
_AUDIO_SIGNATURES = (
    rb"(RIFF|RIFX|RF64|BW64)....(WAVE|AVI )",
    rb"riff\x2e\x91\xcf\x11",  # Wave64
    rb"FORM....AIF[FC]",
    rb"fLaC|OggS\0|NIST_1A|caff\0|\.snd\0|#!AMR|wvpk|MAC [^\0]\x0f|TTA1|ajkg|FLV\x01",
    rb"ID3[\x02-\x04]",
    rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xef]",  # MPEG audio layers II and III
    rb"\xff[\xf0\xf1\xf8\xf9]",  # AAC in ADTS
    rb"....(ftyp(?!hei|hev|mif1|msf1|avi[fs]|crx )|moov)",  # MP4 and QuickTime, except the image formats
    rb"\x1a\x45\xdf\xa3",  # Matroska and WebM
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # ASF
    rb"\0\0\x01\xba|(\x47.{187}){2}\x47\x40|(\x47[\0-\x01\x40\x41\x50].{186}){4}",  # MPEG program and transport streams
)


def has_audio_extension(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` ends in the extension of an audio or video format, in any letter case."""
    return bool(_AUDIO_NAME.fullmatch(os.fspath(path)))


def strip_audio_extension(name: str) -> str:
    """Return `name` without its audio or video extension. Any other extension stays."""
    return name.rpartition(".")[0] if has_audio_extension(name) else name


def is_audio_file(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a readable regular file that starts with the signature of an audio or video format."""
    if not os.path.isfile(path):
        return False
    try:
        header = _read_header(path)
    except OSError:
        return False
    return bool(re.match(b"|".join(_AUDIO_SIGNATURES), header, re.DOTALL))


def detect_file_type(path: str | os.PathLike[str]) -> FileType:
    """Return the type of the file at `path`, from its first bytes.

    The type is `other` for a directory, and for a pipe or `-`, whose contents a read would consume.
    """
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return "other"
    header = _read_header(path)
    if header.startswith(b"\x89HDF"):
        return "hdf5"
    is_utf16 = header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = header.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if "\0" in text or text.startswith(("NIST_1A", "#!AMR")):
        return "binary"
    return "json" if re.match(r'[\s\[]*\{\s*"', text) else "text"


def _read_header(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        return file.read(_HEADER_BYTES)


def spool_standard_input() -> str:
    """Copy standard input to a temporary file named `stdin`, and return its path.

    Workers on this machine can read the file, and it is removed when this process exits. Further calls return the
    same path.
    """
    return _spool_to_named_file(sys.stdin.buffer)


@cache
def _spool_to_named_file(stream: IO[bytes]) -> str:
    import shutil
    import tempfile

    with report_storage_errors():
        directory = tempfile.mkdtemp(prefix="spoofkit-")
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
        spool_path = os.path.join(directory, "stdin")
        descriptor = os.open(spool_path, os.O_WRONLY | os.O_CREAT)
    try:
        copy_to_temporary_file(stream, descriptor)
    finally:
        os.close(descriptor)
    return spool_path


def get_file_identity(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """Return the size in bytes and the modification time in nanoseconds, or () if `path` is not a regular file."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return ()
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else ()


def get_cached_sha256(path: str | os.PathLike[str]) -> str:
    """Return `compute_sha256(path)`, which a command computes once unless the file's identity changes."""
    return _hash_file(os.path.realpath(path), get_file_identity(path))


@cache_per_command(max_size=16)
def _hash_file(path: str, _file_identity: tuple[int, ...]) -> str:
    return compute_sha256(path)


def compute_sha256(path: str | os.PathLike[str]) -> str:
    """Return the SHA-256 digest of the file at `path`, in hexadecimal."""
    import hashlib

    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
