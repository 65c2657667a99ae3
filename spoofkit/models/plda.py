"""The LDA and PLDA back-end as a model kind, and its training on an archive of embeddings."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.io.archive import Archive
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel
from spoofkit.io.provenance import Provenance, fill_unknown_speakers
from spoofkit.io.speaker_lists import read_pseudo_speakers, read_speakers
from spoofkit.models.base import Model, ModelMetadata
from spoofkit.models.training_data import check_holds_vectors, list_training_files
from spoofkit.numerics.plda import Plda, Projection, Scatter, ScatterAccumulator, fit_lda, fit_plda, normalise_length
from spoofkit.runtime.outputs import create_model_output_type, open_output

_VECTORS_PER_READ = 4096
_MAX_INPUT_DIMENSION = 8192
_DEFAULT_LDA_DIMENSION = 200


@dataclass(frozen=True, eq=False)
class PldaModel(Model):
    """An `lda` projection and, unless it was trained for cosine scoring, the `plda` that follows it.

    It scores through `spoofkit enroll`; see `PldaVerifier`.
    """

    kind = "plda"
    lda: Projection
    plda: Plda | None

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        lda = Projection.from_arrays(stored.arrays, "lda")
        return cls(ModelMetadata.from_stored(stored, path), lda, Plda.find_in_arrays(stored.arrays))

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored({**self.lda.to_arrays("lda"), **(self.plda.to_arrays() if self.plda else {})})


@dataclass(frozen=True)
class PldaSummary:
    """The `lda_dimension` of a trained back-end, and its training `speaker_count`."""

    lda_dimension: int
    speaker_count: int


def train_plda(
    utt2spk_path: StrPath, archive_path: StrPath, output_path: StrPath, lda_dimension: int | None, scoring: str
) -> PldaSummary:
    """Train the back-end and write it to `output_path`.

    Parameters
    ----------
    utt2spk_path : path-like
        A speaker list, or a data directory.
    archive_path : path-like
        One vector per utterance.
    output_path : path-like
        The model file.
    lda_dimension : int, optional
        Dimensions that LDA keeps; by default all that the data supports, up to 200.
    scoring : str
        "plda", or "cosine" for LDA alone.
    """
    speaker_by_utterance = read_speakers(utt2spk_path)
    output_type = create_model_output_type(PldaModel.kind)
    with (
        Archive(archive_path) as archive,
        open_output(output_path, output_type, [utt2spk_path, *list_training_files(archive)]) as output,
    ):
        check_holds_vectors(archive)
        if archive.width > _MAX_INPUT_DIMENSION:
            raise DataError(
                f"{archive_path}: the dimension {archive.width:,} exceeds the limit of {_MAX_INPUT_DIMENSION:,}"
            )
        speaker_indices = _index_speakers(archive, speaker_by_utterance, utt2spk_path)
        speaker_count = max(speaker_indices.values()) + 1
        max_dimension = min(archive.width, speaker_count - 1)
        lda_dimension = lda_dimension or min(max_dimension, _DEFAULT_LDA_DIMENSION)
        if lda_dimension > max_dimension:
            raise DataError(
                f"--lda-dim: {speaker_count} speakers and {archive.width} dimensions give at most {max_dimension}; "
                "lower it"
            )
        lda = fit_lda(_compute_scatter(archive, speaker_indices, np.asarray), lda_dimension)
        plda = None
        if scoring == "plda":
            plda = fit_plda(_compute_scatter(archive, speaker_indices, lambda vectors: normalise_length(lda(vectors))))

        utterance_ids = list(speaker_indices)
        speaker_ids = [speaker_by_utterance[utterance_id] for utterance_id in utterance_ids]
        pseudo_speakers = read_pseudo_speakers(utt2spk_path)
        pseudo_speaker_ids = [pseudo_speakers.get(utterance_id, utterance_id) for utterance_id in utterance_ids]
        identities = archive.read_identities(utterance_ids)
        identities = fill_unknown_speakers(identities, utterance_ids, speaker_ids, pseudo_speaker_ids)
        training = {"lda_dim": lda_dimension, "scoring": scoring, "speakers": speaker_count, "utterances": len(archive)}
        metadata = ModelMetadata(parse_archive_spec(archive), training, Provenance.from_identities(identities))
        PldaModel(metadata, lda, plda).save(output.path)
    return PldaSummary(lda_dimension, speaker_count)


def _index_speakers(archive: Archive, speaker_by_utterance: Mapping[str, str], utt2spk_path: StrPath) -> dict[str, int]:
    """Return the speaker index of each utterance in `archive`, in order of id."""
    missing_ids = sorted(set(archive).difference(speaker_by_utterance))
    if missing_ids:
        raise DataError(
            f"{utt2spk_path}: has no speaker for {format_count(len(missing_ids), 'utterance')}: "
            f"{format_truncated_list(missing_ids)}; give `utt speaker` lines"
        )
    speaker_ids = sorted({speaker_by_utterance[utterance_id] for utterance_id in archive})
    if not 2 <= len(speaker_ids) < len(archive):
        raise DataError(
            f"{utt2spk_path}: gives {format_count(len(speaker_ids), 'speaker')} for "
            f"{format_count(len(archive), 'utterance')}; two or more are needed, and some with several utterances"
        )
    index_by_speaker = {speaker_id: index for index, speaker_id in enumerate(speaker_ids)}
    return {utterance_id: index_by_speaker[speaker_by_utterance[utterance_id]] for utterance_id in sorted(archive)}


def _compute_scatter(
    archive: Archive, speaker_indices: Mapping[str, int], project_vectors: Callable[[FloatArray], FloatArray]
) -> Scatter:
    accumulator = ScatterAccumulator(max(speaker_indices.values()) + 1)
    for utterance_ids in itertools.batched(speaker_indices, _VECTORS_PER_READ, strict=False):
        vectors = archive.read_rows([archive.spans[utterance_id] for utterance_id in utterance_ids])
        indices = np.array([speaker_indices[utterance_id] for utterance_id in utterance_ids])
        accumulator.add_vectors(project_vectors(vectors), indices)
    return accumulator.compute_scatter()
