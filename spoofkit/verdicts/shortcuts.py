"""Shortcuts: plain properties of the audio, such as level or silence, that separate the classes of a system's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spoofkit.arrays import BoolArray
from spoofkit.dsp.profile import RecordingProfile
from spoofkit.errors import DataError
from spoofkit.evaluation.audit import find_shortcuts
from spoofkit.io.atomic import StrPath
from spoofkit.io.saved_results import read_saved_results


@dataclass(frozen=True)
class Shortcut:
    """The audit's `cue` alone separates the classes of the set `data_name`, with the equal error rate `eer`."""

    cue: str
    data_name: str
    eer: float

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a system file and `check --json` hold."""
        return {"cue": self.cue, "data": self.data_name, "eer": self.eer}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(content["cue"], content["data"], content["eer"])


def detect_shortcuts(profiles: Sequence[RecordingProfile], is_bonafide: BoolArray, data_name: str) -> list[Shortcut]:
    """Return the shortcuts of the set `data_name`, whose recordings have `profiles` and the labels `is_bonafide`."""
    return _select_shortcuts(find_shortcuts(np.array(profiles), is_bonafide), data_name)


def read_audit_shortcuts(path: StrPath) -> list[Shortcut]:
    """Return the shortcuts of every set in the file `path`, which `audit --save` wrote."""
    kind, audit = read_saved_results(path)
    if kind != "audit":
        raise DataError(f"{path}: is not an audit; give --audit the file that `spoofkit audit --save` wrote")
    return [
        shortcut
        for set_name, summary in audit["sets"].items()
        for shortcut in _select_shortcuts(summary.get("cues", {}), set_name)
    ]


def describe_shortcuts(shortcuts: Sequence[Shortcut]) -> list[str]:
    """Return one clause for each cue among `shortcuts`, which quotes the set with the lowest EER."""
    clauses = []
    for cue in dict.fromkeys(shortcut.cue for shortcut in shortcuts):
        strongest = min((shortcut for shortcut in shortcuts if shortcut.cue == cue), key=lambda shortcut: shortcut.eer)
        clauses.append(
            f"{cue.replace('_', ' ')} is a shortcut in its data: alone, it separates the classes of "
            f"{strongest.data_name} with an EER of {100 * strongest.eer:.1f} %"
        )
    return clauses


def _select_shortcuts(cues: Mapping[str, Mapping[str, Any]], data_name: str) -> list[Shortcut]:
    return [Shortcut(cue, data_name, result["eer"]) for cue, result in cues.items() if result["is_shortcut"]]
