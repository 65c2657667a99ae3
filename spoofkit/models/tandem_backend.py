"""Baseline 2 of SASV 2022: an MLP over the enrolment, test and countermeasure embeddings."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from spoofkit.errors import DataError, format_truncated_list, prefix_errors
from spoofkit.extraction.embedder import is_countermeasure_kind
from spoofkit.extraction.feature_spec import EmbeddingSpec, FeatureSpec, FusionSpec
from spoofkit.io.atomic import StrPath
from spoofkit.io.model_file import StoredModel
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import Model, ModelMetadata
from spoofkit.models.training_data import read_labelled_vectors
from spoofkit.numerics.mlp import Mlp, TandemExamples, fit_mlp
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.seeding import create_rng


@dataclass(frozen=True, eq=False)
class TandemBackendModel(Model):
    """The `mlp`, whose input rows hold a speaker embedding of `speaker_dimension` and then a countermeasure's.

    It scores through `spoofkit enroll`; see `MlpVerifier`.
    """

    kind = "tandem-backend"
    mlp: Mlp
    speaker_dimension: int

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        metadata = ModelMetadata.from_stored(stored, path)
        return cls(metadata, Mlp.from_arrays(stored.arrays), stored.description["speaker_width"])

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.mlp.to_arrays(), speaker_width=self.speaker_dimension)


def train_tandem_backend(
    asv_path: StrPath, cm_path: StrPath, key_path: StrPath, output_path: StrPath, trial_count: int, seed: int
) -> list[float]:
    """Train the MLP and write it to `output_path`.

    Parameters
    ----------
    asv_path, cm_path : path-like
        Archives of the speaker embeddings and the countermeasure embeddings of the same utterances.
    key_path : path-like
        Their labels and speakers.
    output_path : path-like
        The model file.
    trial_count : int
        Number of training trials to sample.
    seed : int
        Seed of the sampling and of the initial weights.

    Returns
    -------
    list of float
        The mean loss over each tenth of the trials.
    """
    asv = read_labelled_vectors(asv_path, key_path)
    cm = read_labelled_vectors(cm_path, key_path)
    unmatched_ids = sorted(set(asv.utterance_ids).symmetric_difference(cm.utterance_ids))
    if unmatched_ids:
        raise DataError(
            f"{asv_path}, {cm_path}: only one has {format_truncated_list(unmatched_ids)}; "
            "extract both from the same list"
        )
    if _is_countermeasure_embedding(asv.spec) and not _is_countermeasure_embedding(cm.spec):
        raise DataError(f"{asv_path}: holds a countermeasure's embeddings; give the speaker embeddings first")
    speaker_dimension = asv.vectors.shape[1]
    is_bonafide = asv.find_bonafide_rows()
    speakers = asv.labels.get_column("speaker").codes
    examples = TandemExamples(np.hstack((asv.vectors, cm.vectors)), speaker_dimension, speakers, is_bonafide)

    output_type = create_model_output_type(TandemBackendModel.kind)
    with open_output(output_path, output_type, [*asv.file_paths, *cm.file_paths]) as output:
        with prefix_errors(key_path):
            mlp, losses = fit_mlp(examples, trial_count, create_rng(seed, "tandem-backend"))
        metadata = ModelMetadata(
            FusionSpec("concat", (asv.spec, cm.spec)),
            {"trials": trial_count, "seed": seed, "utterances": len(asv.utterance_ids), "losses": losses},
            Provenance.combine([asv.provenance, cm.provenance]),
        )
        TandemBackendModel(metadata, mlp, speaker_dimension).save(output.path)
    return losses


def _is_countermeasure_embedding(spec: FeatureSpec) -> bool:
    return isinstance(spec, EmbeddingSpec) and is_countermeasure_kind(spec.kind)
