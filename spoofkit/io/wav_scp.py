"""Reading a wav.scp, and resolving its paths."""

import os
from collections import Counter

from spoofkit.errors import DataError
from spoofkit.io.audio_listing import is_written_by_spoofkit
from spoofkit.io.mappings import read_mapping
from spoofkit.io.pipes import is_command
from spoofkit.io.schemas import WAV_SCP_SCHEMA

_AUDIO_SUBDIRECTORY = "wav"


def read_wav_scp(scp_path: str) -> dict[str, str]:
    """Return the path or command of each recording in the list `scp_path`, by id.

    A relative path starts at the working directory, as in Kaldi, or else at the directory of the list. If a data
    directory was moved or copied with the audio in its `wav` subdirectory, the paths lead to that audio.
    """
    sources = read_mapping(scp_path, columns=WAV_SCP_SCHEMA)
    directory, file_name = os.path.split(scp_path)
    for recording_id, source in sources.items():
        if not source.startswith("/") and not is_command(source) and not os.path.exists(source):
            candidate_path = os.path.join(directory, os.path.expanduser(source))
            if os.path.exists(candidate_path):
                sources[recording_id] = candidate_path
    audio_directory = os.path.abspath(os.path.join(directory, _AUDIO_SUBDIRECTORY))
    if file_name.removesuffix(".gz") == "wav.scp" and os.path.isdir(audio_directory):
        _relocate_sources(sources, audio_directory, scp_path)
    return sources


def _relocate_sources(sources: dict[str, str], audio_directory: str, scp_path: str) -> None:
    """Redirect to `audio_directory` the `sources` that name its previous location."""
    local_names = set(os.listdir(audio_directory))
    match_counts: Counter[str] = Counter()
    for source in sources.values():
        listed_directory, _, file_name = source.rpartition("/")
        if file_name in local_names:
            match_counts[listed_directory] += 1
    listed_directories = [path for path, _ in match_counts.most_common() if path.endswith(f"/{_AUDIO_SUBDIRECTORY}")]
    if os.path.realpath(audio_directory) in map(os.path.realpath, listed_directories):
        return
    candidates = [path for path in listed_directories if _could_be_previous_location(path, audio_directory)]
    if not candidates:
        return
    previous_directory, *other_directories = candidates
    if other_directories and match_counts[other_directories[0]] == match_counts[previous_directory]:
        raise DataError(
            f"{scp_path}: {audio_directory} could be a copy of either {previous_directory} or {other_directories[0]}; "
            "correct the paths in the list"
        )
    for recording_id, source in sources.items():
        listed_directory, _, file_name = source.rpartition("/")
        if listed_directory == previous_directory and not is_command(source):
            sources[recording_id] = f"{audio_directory}/{file_name}"


def _could_be_previous_location(listed_directory: str, audio_directory: str) -> bool:
    """Return False for an existing directory that a user's own list may name on purpose."""
    data_directories = map(os.path.dirname, (listed_directory, audio_directory))
    return not os.path.isdir(listed_directory) or any(map(is_written_by_spoofkit, data_directories))
