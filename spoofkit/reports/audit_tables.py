"""An audit as a table of cues and a list of sentences."""

from collections.abc import Iterator, Sequence

from spoofkit.errors import format_count, format_truncated_list
from spoofkit.evaluation.audit import MAX_SHORTCUT_EER, Audit, CueResult, OverlapAudit, SetAudit

_MEDIAN_FORMATS = {
    "leading_silence": "{:.2f} s",
    "trailing_silence": "{:.2f} s",
    "duration": "{:.2f} s",
    "level": "{:.2f} dB",
    "bandwidth": "{:.0f} Hz",
}
_MAX_GROUPS = 3
_MAX_IDS_PER_GROUP = 4


def build_cue_table(audit: Audit) -> list[list[str]]:
    """Return a header row, and a row for each cue of each labelled set in `audit`."""
    rows = [["set", "cue", "EER %", "median bona fide", "median spoof", "shortcut"]]
    for set_name, set_audit in audit["sets"].items():
        for cue_name, cue in set_audit.get("cues", {}).items():
            medians = map(_MEDIAN_FORMATS[cue_name].format, (cue["median_bonafide"], cue["median_spoof"]))
            rows.append([set_name, _format_cue_name(cue_name), f"{100 * cue['eer']:.1f}", *medians, _classify_cue(cue)])
    return rows


def format_findings(audit: Audit) -> Iterator[str]:
    """Yield a sentence for each shortcut, repetition and overlap in `audit`."""
    for set_name, set_audit in audit["sets"].items():
        yield from (f"{set_name}: {finding}." for finding in _format_set_findings(set_audit))
    for overlap in audit["overlaps"]:
        set_names = " and ".join(overlap["sets"])
        shared_items = list(_format_shared_items(overlap))
        if shared_items:
            yield from (f"{set_names} share {item}." for item in shared_items)
        elif all(audit["sets"][name]["speakers"] > 0 for name in overlap["sets"]):
            yield f"{set_names} share no recording and no speaker."
        else:
            yield f"{set_names} share no recording; their speakers are not known."


def _classify_cue(cue: CueResult) -> str:
    """Return "unsure" for a cue that separates the classes in too few recordings to exclude chance."""
    if cue["is_shortcut"]:
        return "yes"
    return "unsure" if cue["eer"] < MAX_SHORTCUT_EER else "no"


def _format_cue_name(cue_name: str) -> str:
    return cue_name.replace("_", " ")


def _format_set_findings(set_audit: SetAudit) -> Iterator[str]:
    cues = set_audit.get("cues", {})
    if not cues:
        yield "has no labels of both classes, so shortcuts were not measured"
    shortcuts = [_format_cue_name(name) for name, cue in cues.items() if _classify_cue(cue) == "yes"]
    if shortcuts:
        yield f"a detector could use {' and '.join(shortcuts)} as a shortcut"
    possible_shortcuts = [_format_cue_name(name) for name, cue in cues.items() if _classify_cue(cue) == "unsure"]
    if possible_shortcuts:
        yield f"has too few recordings to rule out {' and '.join(possible_shortcuts)} as a shortcut"
    repeated_count = set_audit["repeated_audio"]
    if repeated_count:
        examples = _format_id_groups(set_audit["repeated_audio_examples"], repeated_count)
        yield f"{format_count(repeated_count, 'recording')} under more than one id: {examples}"


def _format_shared_items(overlap: OverlapAudit) -> Iterator[str]:
    speaker_count = overlap["shared_speakers"]
    if speaker_count:
        examples = format_truncated_list(overlap["shared_speakers_examples"], speaker_count)
        yield f"{format_count(speaker_count, 'speaker')}: {examples}"
    identical_count = overlap["shared_audio"]
    if identical_count:
        examples = _format_id_groups(overlap["shared_audio_examples"], identical_count)
        yield f"{format_count(identical_count, 'identical recording')}: {examples}"
    derived_count = overlap.get("derived_audio", 0)
    if derived_count:
        examples = _format_id_groups(overlap["derived_audio_examples"], derived_count, " ~ ")
        yield f"{format_count(derived_count, 'recording')} through derived copies: {examples}"


def _format_id_groups(id_groups: Sequence[Sequence[str]], total_count: int, separator: str = " = ") -> str:
    groups = [separator.join(ids[:_MAX_IDS_PER_GROUP]) for ids in id_groups[:_MAX_GROUPS]]
    return format_truncated_list(groups, total_count)
