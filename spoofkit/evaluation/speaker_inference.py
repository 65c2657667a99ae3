"""Finding the speaker within ids that are paths, such as `/corpus/wav/id10270/video/00001.wav`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, IndexArray

MIN_SPEAKER_COUNT = 5
"""A bootstrap over fewer speakers than this has too few distinct draws."""

_PATH_SEPARATOR = r"[/\\]"
_FLAT_ID_SEPARATORS = (r"[/\\-]", r"[/\\_-]")  # Kaldi and SpeechBrain flatten paths with these characters.
_MIN_LABEL_AGREEMENT = 0.95


class IdComponent(NamedTuple):
    """The component at `position`, from the end if negative, of an id that is split at the pattern `separator`."""

    separator: str
    position: int

    def extract_values(self, ids: Sequence[str]) -> list[str]:
        """Return this component of each id, or the complete id if it has too few components."""
        pattern = re.compile(self.separator)
        values = []
        for identifier in ids:
            components = pattern.split(identifier)
            has_component = -len(components) <= self.position < len(components)
            values.append(components[self.position] if has_component else identifier)
        return values


def has_directory(identifier: str) -> bool:
    """Return whether `identifier` contains a path separator."""
    return re.search(_PATH_SEPARATOR, identifier) is not None


def find_trial_speaker_component(
    enrolment_ids: Sequence[str], test_ids: Sequence[str], is_target: BoolArray
) -> IdComponent | None:
    """Return the component that is equal on both sides of target trials and differs in nontarget trials, if any.

    The three arguments have one entry per bona fide trial.
    """
    if is_target.all() or not is_target.any():
        return None
    for separator in (_PATH_SEPARATOR, *_FLAT_ID_SEPARATORS):
        for component in _list_components(enrolment_ids, separator):
            is_equal = np.equal(component.extract_values(enrolment_ids), component.extract_values(test_ids))
            if min(is_equal[is_target].mean(), (~is_equal[~is_target]).mean()) >= _MIN_LABEL_AGREEMENT:
                return component
    return None


def find_first_varying_directory(paths: Sequence[str]) -> IdComponent | None:
    """Return the outermost directory that is not common to all `paths`, if there is one."""
    for component in _list_components(paths, _PATH_SEPARATOR):
        if component.position >= 0 and len(set(component.extract_values(paths))) > 1:
            return component
    return None


def find_speaker_directory(paths: Sequence[str], is_positive: BoolArray) -> IdComponent | None:
    """Return the directory level that names the speakers of bona fide and spoofed utterances, if there is one.

    A level qualifies if it has at least `MIN_SPEAKER_COUNT` directories and most utterances are in directories that
    hold both classes, which rules out levels that name a label or an attack. The coarsest such level is returned.
    """
    directory_counts = {}
    for component in _list_components(paths, _PATH_SEPARATOR):
        names, codes = np.unique(component.extract_values(paths), return_inverse=True)
        has_both_classes = _mark_codes(codes[is_positive], len(names)) & _mark_codes(codes[~is_positive], len(names))
        if has_both_classes.sum() >= MIN_SPEAKER_COUNT and has_both_classes[codes].mean() > 0.5:
            directory_counts[component] = len(names)
    return min(directory_counts, key=directory_counts.__getitem__, default=None)


def _mark_codes(codes: IndexArray, code_count: int) -> BoolArray:
    return np.bincount(codes, minlength=code_count) > 0


def _list_components(ids: Sequence[str], separator: str) -> Iterator[IdComponent]:
    """Yield every component but the last, counted from the start and then from the end, outermost first."""
    max_depth = max(len(re.findall(separator, identifier)) for identifier in ids)
    for index in (*range(max_depth), *range(-max_depth - 1, -1)):
        yield IdComponent(separator, index)
