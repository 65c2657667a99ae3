"""The stable codes by which programs tell why a recording has a verdict or has none."""

import enum
from typing import NamedTuple


class FindingStatus(enum.StrEnum):
    """The `status` of a finding. A finding with several reasons to be inconclusive has the status of the first."""

    JUDGED = "judged"

    NO_SPEECH = "no-speech"
    TOO_SHORT = "too-short"
    TOO_LONG = "too-long"
    BANDWIDTH_TOO_LOW = "bandwidth-too-low"
    BANDWIDTH_TOO_HIGH = "bandwidth-too-high"
    TOO_NOISY = "too-noisy"
    TOO_MUCH_HISS = "too-much-hiss"
    OUT_OF_DISTRIBUTION = "out-of-distribution"
    UNINFORMATIVE_SYSTEM = "uninformative-system"
    MARKED_STRETCH = "marked-stretch"
    WEAK_EVIDENCE = "weak-evidence"
    CONFLICTING_SHIFT = "conflicting-shift"

    UNREADABLE = "unreadable"
    NOT_AUDIO = "not-audio"


class InconclusiveReason(NamedTuple):
    """A reason for giving no verdict: its `status`, and a `clause` that explains it to a reader."""

    status: FindingStatus
    clause: str
