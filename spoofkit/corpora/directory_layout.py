"""Deciding which level of a directory tree names the speakers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.provenance import normalise_speaker

SPEAKER = "speaker"
KIND = "kind"
_ROLES = (SPEAKER, KIND, "other")
_MIN_INFERRED_SPEAKERS = 6  # Fewer directories are more likely recording conditions, and are too few for three parts.

type DirectoryNames = Mapping[str, Sequence[str]]
"""The directories above each file, outermost first, by utterance id."""


def select_level(directory_names: DirectoryNames, layout: str, role: str) -> dict[str, str]:
    """Return the directory name that has `role` in `layout`, such as "kind/speaker", for each file with one."""
    roles = layout.lower().strip("/").split("/")
    if not set(roles) <= set(_ROLES) or roles.count(SPEAKER) > 1 or roles.count(KIND) > 1:
        raise DataError(
            f"the layout {layout!r} is invalid; join the words {', '.join(_ROLES)} with slashes, as in kind/speaker"
        )
    return _select_depth(directory_names, roles.index(role)) if role in roles else {}


def infer_real_speakers(real_names: DirectoryNames, fake_names: DirectoryNames) -> dict[str, str]:
    """Return the speaker of each real recording whose path gives one.

    The speakers are the first or else the second level of `real_names`, if it has enough names. The second level is
    also chosen if `fake_names` repeats its names and none of the first level's.
    """
    levels = [_select_depth(real_names, depth) for depth in (0, 1)]
    candidates = [level for level in levels if _has_enough_speakers(level)]
    fake_directories = _normalise_names(name for names in fake_names.values() for name in names)
    confirmed = [level for level in candidates if _normalise_names(level.values()) & fake_directories]
    return next(iter(confirmed + candidates), {})


def infer_fake_speakers(fake_names: DirectoryNames, real_speakers: Iterable[str]) -> dict[str, str]:
    """Return the speaker of each fake whose path gives one.

    A directory with the name of one of `real_speakers` is that speaker's. Other directories at the same depth are
    speakers too, unless they outnumber the matching ones. Otherwise the layout is taken to be KIND or KIND/SPEAKER.

    Raises
    ------
    DataError
        If the first level has so many unmatched names that they could be either speakers or kinds of fake.
    """
    real_names = _normalise_names(real_speakers)
    speaker_ids = {}
    depth_counts: Counter[int] = Counter()
    for utterance_id, names in fake_names.items():
        matching_depths = [depth for depth, name in enumerate(names) if normalise_speaker(name) in real_names]
        if matching_depths:
            speaker_ids[utterance_id] = names[matching_depths[0]]
            depth_counts[matching_depths[0]] += 1
    unmatched_names = {
        utterance_id: names for utterance_id, names in fake_names.items() if utterance_id not in speaker_ids
    }
    if depth_counts:
        [(speaker_depth, _)] = depth_counts.most_common(1)
        siblings = _select_depth(unmatched_names, speaker_depth)
        is_minority = len(_normalise_names(siblings.values())) <= len(_normalise_names(speaker_ids.values()))
        if is_minority or speaker_depth > 0:
            return speaker_ids | siblings

    first_level = _select_depth(unmatched_names, 0)
    second_level = _select_depth(unmatched_names, 1)
    if _has_enough_speakers(first_level):
        kind_layout = "kind/speaker" if second_level else "kind"
        raise DataError(
            f"the subdirectories {format_truncated_list(sorted(set(first_level.values())))} match no real speaker, so "
            f"they could be speakers or kinds of fake; give --fake-layout speaker or --fake-layout {kind_layout}, "
            "or list each file's speaker with --speakers"
        )
    return speaker_ids | second_level if _has_enough_speakers(second_level) else speaker_ids


def _select_depth(directory_names: DirectoryNames, depth: int) -> dict[str, str]:
    return {utterance_id: names[depth] for utterance_id, names in directory_names.items() if len(names) > depth}


def _normalise_names(names: Iterable[str]) -> set[str]:
    return set(map(normalise_speaker, set(names)))


def _has_enough_speakers(level: Mapping[str, str]) -> bool:
    return len(_normalise_names(level.values())) >= _MIN_INFERRED_SPEAKERS
