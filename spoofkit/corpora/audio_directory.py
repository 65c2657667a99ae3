"""Any set of recordings, with labels from a key."""

import logging
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import override

import numpy as np

from spoofkit.corpora.base import SINGLE_PART, Corpus, CorpusOption
from spoofkit.corpora.speaker_names import unify_spellings
from spoofkit.errors import format_count, format_truncated_list
from spoofkit.io.columns import Column
from spoofkit.io.datadir import DataDir, read_audio_set
from spoofkit.io.trials import Trials, match_rows, read_key

log = logging.getLogger(__name__)


class AudioDirectory(Corpus):
    """A directory of audio, a wav.scp or a data directory."""

    name = "folder"
    summary = "SRC is a directory of audio, a wav.scp or a data directory. Writes DIR."
    options = (
        CorpusOption(
            "--key",
            "KEY",
            "The labels, and any speakers and attacks. Recordings without a label are counted and omitted.",
            is_input_path=True,
        ),
    )
    reports_unused_audio = True

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        data = read_audio_set(root_path)
        if "--key" in option_values:
            _apply_key(data, root_path, option_values["--key"])
        data.check_speakers(root_path)
        return {SINGLE_PART: data}


def _apply_key(data: DataDir, audio_path: Path, key_path: str) -> None:
    """Add the columns of the key to `data`, and remove the utterances that it does not label."""
    key = read_key(key_path)
    all_ids = data.list_ids()
    utterance_rows = Trials(audio_path, {"utt": Column.from_text(all_ids)}, np.arange(1, len(all_ids) + 1), False)
    key_rows = match_rows(utterance_rows, key, "label", allow_missing=True)
    is_labelled = key_rows >= 0
    unlabelled_ids = list(compress(all_ids, ~is_labelled))
    if unlabelled_ids:
        omitted = f"{format_count(len(unlabelled_ids), 'recording')} of the {len(all_ids):,} in {audio_path}"
        log.warning("%s: has no label for %s; omitted %s", key_path, omitted, format_truncated_list(unlabelled_ids))
    data.utterances = list(compress(data.utterances, is_labelled))
    labelled_ids = data.list_ids()
    for name, column in key.select_rows(key_rows[is_labelled]).columns.items():
        values = dict(zip(labelled_ids, column.list_texts(), strict=True))
        if name == "speaker":
            data.columns["spk"] = unify_spellings(values)
        elif name != "utt":
            data.columns[name] = values
