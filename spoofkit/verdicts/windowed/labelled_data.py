"""The labels, sources and folds of the recordings on which a windowed system is trained or recalibrated."""

import os
from collections.abc import Sequence

import numpy as np

from spoofkit.errors import DataError
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import read_labels
from spoofkit.labels import POSITIVE
from spoofkit.numerics.source_folds import assign_folds
from spoofkit.transforms.stream import NO_VALUE
from spoofkit.verdicts.windowed.calibration import MIN_COPIES_PER_CLASS, LabelledRecording

TRAINING_ONLY_FOLD = -1
"""The fold of the recordings whose utt2use is `train`. They are neither calibrated nor validated on."""

_SOURCE_COLUMNS = ("repository", "origin", "spk")


def label_recordings(
    sources: Sequence[RecordingSource], fold_count: int, key_path: StrPath | None = None
) -> list[dict[str, LabelledRecording]]:
    """Return, for each of `sources`, its recordings by id, as yet without copies.

    A recording's source is its entry in the first of utt2repository, utt2origin and utt2spk that its directory has.
    The labels are those of `key_path`, or else of each data directory.

    Raises
    ------
    DataError
        If a label is missing, or a class has too few recordings or sources for `fold_count` folds.
    """
    rows = []
    for set_index, source in enumerate(sources):
        utterance_ids = source.list_ids()
        key = read_labels(source.path, utterance_ids, key_path or source.path)
        if key.classes is None:
            raise DataError(key.label_error or f"{source.path}: carries no labels; add utt2label")
        columns = source.data.columns
        source_names = next((columns[name] for name in _SOURCE_COLUMNS if name in columns), {})
        for utterance_id, class_index in zip(utterance_ids, key.classes, strict=True):
            source_name = source_names.get(utterance_id, NO_VALUE)
            rows.append(
                (
                    set_index,
                    utterance_id,
                    class_index == POSITIVE,
                    utterance_id if source_name == NO_VALUE else source_name,
                )
            )
    set_indices, all_ids, labels, all_source_names = zip(*rows, strict=True)
    is_bonafide = np.array(labels)
    uses = [
        sources[index].data.columns.get("use", {}).get(id_) for index, id_ in zip(set_indices, all_ids, strict=True)
    ]
    is_validated = np.array([use != "train" for use in uses])
    source_indices = np.unique_inverse(all_source_names).inverse_indices
    paths = ", ".join(os.fspath(source.path) for source in sources)
    mixed_rows = np.flatnonzero(is_validated & np.isin(source_indices, source_indices[~is_validated]))
    if len(mixed_rows):
        raise DataError(
            f"{paths}: the source {all_source_names[mixed_rows[0]]} has the use `train` for only some recordings, so "
            "it could not be left out; give all of its recordings that use, or none"
        )
    if not is_validated.any():
        raise DataError(f"{paths}: every recording has the use `train`, so none is left for calibration")
    folds = np.full(len(rows), TRAINING_ONLY_FOLD)
    folds[is_validated] = assign_folds(source_indices[is_validated], is_bonafide[is_validated], fold_count)
    for is_member, class_name in ((is_bonafide & is_validated, "real"), (~is_bonafide & is_validated, "fake")):
        remaining_count = is_member.sum() - np.bincount(folds[is_member], minlength=1).max()
        if is_member.sum() < 2 * MIN_COPIES_PER_CLASS or remaining_count < MIN_COPIES_PER_CLASS:
            raise DataError(
                f"{paths}: has {is_member.sum():,} {class_name} recordings, and {remaining_count:,} without the "
                f"largest group of sources or speakers; cross-validation needs {2 * MIN_COPIES_PER_CLASS} and "
                f"{MIN_COPIES_PER_CLASS}, and hundreds from dozens of sources are better"
            )

    recordings: list[dict[str, LabelledRecording]] = [{} for _ in sources]
    for row, (set_index, utterance_id) in enumerate(zip(set_indices, all_ids, strict=True)):
        columns = sources[set_index].data.columns
        kind = columns.get("kind", columns.get("attack", {})).get(utterance_id, NO_VALUE)
        recordings[set_index][utterance_id] = LabelledRecording(
            utterance_id=utterance_id,
            is_bonafide=bool(is_bonafide[row]),
            source_index=int(source_indices[row]),
            fold=int(folds[row]),
            kind="" if is_bonafide[row] or kind == NO_VALUE else kind,
            is_fittable=uses[row] != "measure",
            copies=(),
        )
    return recordings
