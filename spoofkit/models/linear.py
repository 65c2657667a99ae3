"""A linear countermeasure on one vector per utterance: logistic regression, or the output layer of a network."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FeatureMatrix, FloatArray
from spoofkit.errors import DataError
from spoofkit.io.model_file import StoredModel
from spoofkit.models.backend import Backend, BackendOptions
from spoofkit.models.base import ModelMetadata, check_features
from spoofkit.models.training_data import LabelledVectors
from spoofkit.numerics.calibration import compute_soft_minimum
from spoofkit.numerics.standardisation import fit_standardisation

_MIN_UTTERANCES_PER_HEAD = 10
_MAX_HEADS = 200
_NO_ATTACK = "-"


@dataclass(frozen=True, eq=False)
class LinearModel(Backend):
    """One or more linear heads. The score is the soft minimum of their logits, `-log(sum(exp(-logit)))`.

    Attributes
    ----------
    weights : ndarray, shape (head_count, dimension)
        The weights, which apply to the vectors as they are stored.
    offsets : ndarray, shape (head_count,)
        The biases.
    attacks : tuple of str
        The attack of each head; empty for a single head.
    """

    kind = "linear"
    weights: FloatArray
    offsets: FloatArray
    attacks: tuple[str, ...] = ()

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> Self:
        attacks = tuple(stored.description.get("heads", ()))
        return cls(ModelMetadata.from_stored(stored, path), stored.arrays["weights"], stored.arrays["offsets"], attacks)

    @override
    def to_stored(self) -> StoredModel:
        entries = {"heads": list(self.attacks)} if self.attacks else {}
        return self.create_stored({"weights": self.weights, "offsets": self.offsets}, **entries)

    @classmethod
    def fit_vectors(cls, data: LabelledVectors, options: BackendOptions) -> Self:
        """Fit class-balanced, L2-regularised logistic regression on standardised vectors, for each head."""
        from sklearn.linear_model import LogisticRegression

        is_bonafide = data.find_bonafide_rows()
        attacks = _assign_heads(data, is_bonafide, options.per_attack)
        head_attacks = np.unique(attacks[~is_bonafide]).tolist()
        if len(head_attacks) > _MAX_HEADS:
            raise DataError(
                f"{data.labels.path}: has {len(head_attacks):,} attacks, and --per-attack takes at most {_MAX_HEADS}"
            )
        vectors = data.vectors
        centre, scale = fit_standardisation(vectors)
        vectors -= centre.astype(np.float32)
        vectors *= scale.astype(np.float32)
        regressions = []
        for attack in head_attacks:
            rows = is_bonafide | (attacks == attack)
            regression = LogisticRegression(alpha=1 / options.cost, class_weight="balanced", max_iter=1000)
            regressions.append(regression.fit(vectors[rows], is_bonafide[rows]))
        weights = np.array([regression.coef_[0] for regression in regressions]) * scale
        offsets = np.array([regression.intercept_[0] for regression in regressions]) - weights @ centre
        metadata = ModelMetadata(data.spec, {"cost": options.cost, "utterances": len(vectors)}, data.provenance)
        head_names = tuple("others" if attack == _NO_ATTACK else attack for attack in head_attacks)
        return cls(metadata, weights, offsets, head_names if len(head_names) > 1 else ())

    @property
    @override
    def head_names(self) -> list[str]:
        return list(self.attacks) or super().head_names

    @override
    def score_heads(self, features: FeatureMatrix) -> FloatArray:
        vector = check_features(features, self.weights.shape[1])[0]
        return np.asarray(self.weights @ vector.astype(np.float64) + self.offsets)

    @override
    def score(self, features: FeatureMatrix) -> float:
        return float(compute_soft_minimum(self.score_heads(features), 1))


def _assign_heads(data: LabelledVectors, is_bonafide: BoolArray, per_attack: bool) -> NDArray[np.str_]:
    """Return each utterance's attack. Attacks with too few utterances for a head of their own share one."""
    if not per_attack or "attack" not in data.labels.columns:
        return np.full(len(is_bonafide), _NO_ATTACK)
    attacks = np.array(data.labels.columns["attack"].list_texts())
    names, counts = np.unique(attacks[~is_bonafide], return_counts=True)
    return np.where(np.isin(attacks, names[counts < _MIN_UTTERANCES_PER_HEAD]), _NO_ATTACK, attacks)
