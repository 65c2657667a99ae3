"""The `utt2*` values that a derived utterance takes from its source: lineage, speaker and length."""

from collections.abc import Mapping

from spoofkit.io.datadir import DataDir
from spoofkit.io.provenance import LINEAGE_COLUMN, PSEUDO_SPEAKER_COLUMN, format_lineage
from spoofkit.transforms.stream import NO_VALUE

_KEY_COLUMNS = ("label", "attack", "semitones")
_DURATION_COLUMNS = ("dur", "duration")
_SAMPLE_COUNT_COLUMNS = ("num_samples", "nsamples")
_OTHER_LENGTH_COLUMNS = ("num_frames", "frames", "feat_len", "length", "len", "shape", "vad")

type Row = Mapping[str, str]
"""One utterance's value in each `utt2NAME` table, by NAME."""


def get_row(data: DataDir, utterance_id: str) -> dict[str, str]:
    """Return the row of `utterance_id` in `data`. An utterance without a speaker is its own, as in Kaldi."""
    row = {name: table[utterance_id] for name, table in data.columns.items() if utterance_id in table}
    return {"spk": utterance_id} | row


def add_lineage(row: Row, source_fingerprint: int) -> Row:
    """Return `row` with a lineage: the inherited one if it has one, and otherwise `source_fingerprint`."""
    if row.get(LINEAGE_COLUMN, NO_VALUE) != NO_VALUE:
        return row
    return {**row, LINEAGE_COLUMN: format_lineage(source_fingerprint)}


def mark_pseudo_speaker(row: Row, source_row: Row, source_id: str) -> Row:
    """Return a copy's `row`, with its speaker marked as a pseudo-speaker if that of its source is unknown."""
    is_unknown = source_row["spk"] in (source_id, NO_VALUE, source_row.get(PSEUDO_SPEAKER_COLUMN))
    return {**row, PSEUDO_SPEAKER_COLUMN: row["spk"]} if is_unknown else row


def update_length_columns(row: Row, sample_count: int, rate: int) -> Row:
    """Return `row` for audio of a new length: `sample_count` samples at `rate` Hz.

    Durations and sample counts are recomputed. Values that depend on a front-end's framing are dropped.
    """
    new_values = dict.fromkeys(_DURATION_COLUMNS, repr(round(sample_count / rate, 7)))
    new_values |= dict.fromkeys(_SAMPLE_COUNT_COLUMNS, str(sample_count))
    return {name: new_values.get(name, value) for name, value in row.items() if name not in _OTHER_LENGTH_COLUMNS}


def build_columns(rows: Mapping[str, Row], source: DataDir) -> dict[str, dict[str, str]]:
    """Return `rows`, which are keyed by utterance id, as the tables of a data directory derived from `source`.

    A length column that some rows lost is dropped whole. A column that `source` lacks is filled with `NO_VALUE` for
    the utterances that it does not apply to, except for `_KEY_COLUMNS`, where that value would read as a label.
    """
    columns: dict[str, dict[str, str]] = {}
    for utterance_id, row in rows.items():
        for name, value in row.items():
            columns.setdefault(name, {})[utterance_id] = value
    for name, table in list(columns.items()):
        is_partial = len(table) < len(rows)
        if is_partial and name in _OTHER_LENGTH_COLUMNS:
            del columns[name]
        elif is_partial and name not in source.columns and name not in _KEY_COLUMNS:
            columns[name] = dict.fromkeys(rows, NO_VALUE) | table
    return columns
