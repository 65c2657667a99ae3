"""Support vector machines on one vector per utterance. `svm_training` trains them."""

from dataclasses import dataclass
from typing import override

from spoofkit.arrays import FeatureMatrix
from spoofkit.io.model_file import StoredModel
from spoofkit.models.base import Classifier, Countermeasure, Model, ModelMetadata, Regressor, check_features
from spoofkit.numerics.svm import Svm


@dataclass(frozen=True, eq=False)
class SvmModel(Model):
    """A trained `svm`. The description decides which of the three subclasses a file holds."""

    kind = "svm"
    svm: Svm

    @classmethod
    @override
    def from_stored(cls, stored: StoredModel, path: str) -> SvmModel:
        metadata = ModelMetadata.from_stored(stored, path)
        svm = Svm.from_arrays(stored.arrays)
        if "classes" in stored.description:
            return SvmClassifier(metadata, svm, tuple(stored.description["classes"]))
        if "estimates" in stored.description:
            return SvmRegressor(metadata, svm, stored.description["estimates"])
        return SvmCountermeasure(metadata, svm)

    def compute_outputs(self, features: FeatureMatrix) -> list[float]:
        """Return the decision values for `features`, shape (1, dimension)."""
        outputs: list[float] = self.svm(check_features(features, len(self.svm.centre)))[0].tolist()
        return outputs


class SvmCountermeasure(SvmModel, Countermeasure):
    """The score is the margin, which is above 0 for bona fide or original speech."""

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.svm.to_arrays())

    @override
    def score(self, features: FeatureMatrix) -> float:
        return self.compute_outputs(features)[0]


@dataclass(frozen=True, eq=False)
class SvmRegressor(SvmModel, Regressor):
    """Estimates the numbers in the key column `target_column`."""

    target_column: str

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.svm.to_arrays(), estimates=self.target_column)

    @override
    def score(self, features: FeatureMatrix) -> float:
        return self.compute_outputs(features)[0]


@dataclass(frozen=True, eq=False)
class SvmClassifier(SvmModel, Classifier):
    """Chooses among `class_names` by the largest one-against-the-rest margin."""

    class_names: tuple[str, ...]

    @override
    def to_stored(self) -> StoredModel:
        return self.create_stored(self.svm.to_arrays(), classes=list(self.class_names))

    @override
    def score(self, features: FeatureMatrix) -> tuple[str, float]:
        margins = self.compute_outputs(features)
        if len(margins) == 1:  # two classes share one machine
            margins = [-margins[0], margins[0]]
        margin, class_name = max(zip(margins, self.class_names, strict=True))
        return class_name, margin
