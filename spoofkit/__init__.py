"""Tell real speech from spoofed speech. The names here are the Python API; docs/python.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from spoofkit.allocator import enlarge_allocator_thresholds

__version__ = "0.5.0"

# Imported on first use, so that `spoofkit --help` does not pay for NumPy.
_IMPORT_PATHS = {
    "DataError": "spoofkit.errors:DataError",
    "compute_metrics": "spoofkit.evaluation.summary:compute_metrics",
    "evaluate": "spoofkit.api.metrics:evaluate",
    "frontend": "spoofkit.features:create_frontend",
    "load_model": "spoofkit.models.loading:load_model",
    "open_archive": "spoofkit.io.archive:open_archive",
    "read_audio": "spoofkit.io.audio:read_audio",
    # What the commands do.
    "add_plugin": "spoofkit.api.plugins:add_plugin",
    "calibrate_system": "spoofkit.api.verdicts:calibrate_system",
    "calibrate_verifier": "spoofkit.api.speakers:calibrate_verifier",
    "check_recordings": "spoofkit.api.verdicts:check_recordings",
    "compare_recordings": "spoofkit.api.speakers:compare_recordings",
    "compute_paired_test": "spoofkit.api.metrics:compute_paired_test",
    "extract_embeddings": "spoofkit.api.extraction:extract_embeddings",
    "extract_features": "spoofkit.api.extraction:extract_features",
    "score_recordings": "spoofkit.api.verdicts:score_recordings",
    "train_backend": "spoofkit.api.training:train_backend",
    "train_gmm": "spoofkit.api.training:train_gmm",
    "train_nnet": "spoofkit.api.training:train_nnet",
    "train_svm": "spoofkit.api.training:train_svm",
    "write_archive": "spoofkit.api.extraction:write_archive",
    # What plug-ins need; see docs/plugins.md.
    "ArrayTransform": "spoofkit.transforms:ArrayTransform",
    "Backend": "spoofkit.models.backend:Backend",
    "ClassifierSpec": "spoofkit.neural.classifier_spec:ClassifierSpec",
    "Corpus": "spoofkit.corpora.base:Corpus",
    "DataDir": "spoofkit.io.datadir:DataDir",
    "Frontend": "spoofkit.features.base:Frontend",
    "MeanVectorVerifier": "spoofkit.verification.verifier:MeanVectorVerifier",
    "Model": "spoofkit.models.base:Model",
    "ModelMetadata": "spoofkit.models.base:ModelMetadata",
    "NetworkSpec": "spoofkit.neural.network_spec:NetworkSpec",
    "Transform": "spoofkit.transforms:Transform",
    "Utterance": "spoofkit.io.datadir:Utterance",
    "Verifier": "spoofkit.verification.verifier:Verifier",
    "option": "spoofkit.features.options:option",
}
__all__ = list(_IMPORT_PATHS)

if TYPE_CHECKING:  # The same names, for type checkers and editors.
    from spoofkit.api.extraction import extract_embeddings as extract_embeddings
    from spoofkit.api.extraction import extract_features as extract_features
    from spoofkit.api.extraction import write_archive as write_archive
    from spoofkit.api.metrics import compute_paired_test as compute_paired_test
    from spoofkit.api.metrics import evaluate as evaluate
    from spoofkit.api.plugins import add_plugin as add_plugin
    from spoofkit.api.speakers import calibrate_verifier as calibrate_verifier
    from spoofkit.api.speakers import compare_recordings as compare_recordings
    from spoofkit.api.training import train_backend as train_backend
    from spoofkit.api.training import train_gmm as train_gmm
    from spoofkit.api.training import train_nnet as train_nnet
    from spoofkit.api.training import train_svm as train_svm
    from spoofkit.api.verdicts import calibrate_system as calibrate_system
    from spoofkit.api.verdicts import check_recordings as check_recordings
    from spoofkit.api.verdicts import score_recordings as score_recordings
    from spoofkit.corpora.base import Corpus as Corpus
    from spoofkit.errors import DataError as DataError
    from spoofkit.evaluation.summary import compute_metrics as compute_metrics
    from spoofkit.features import create_frontend
    from spoofkit.features.base import Frontend as Frontend
    from spoofkit.features.options import option as option
    from spoofkit.io.archive import open_archive as open_archive
    from spoofkit.io.audio import read_audio as read_audio
    from spoofkit.io.datadir import DataDir as DataDir
    from spoofkit.io.datadir import Utterance as Utterance
    from spoofkit.models.backend import Backend as Backend
    from spoofkit.models.base import Model as Model
    from spoofkit.models.base import ModelMetadata as ModelMetadata
    from spoofkit.models.loading import load_model as load_model
    from spoofkit.neural.classifier_spec import ClassifierSpec as ClassifierSpec
    from spoofkit.neural.network_spec import NetworkSpec as NetworkSpec
    from spoofkit.transforms import ArrayTransform as ArrayTransform
    from spoofkit.transforms import Transform as Transform
    from spoofkit.verification.verifier import MeanVectorVerifier as MeanVectorVerifier
    from spoofkit.verification.verifier import Verifier as Verifier

    frontend = create_frontend
else:

    def __getattr__(name: str) -> object:
        if name not in _IMPORT_PATHS:
            raise AttributeError(f"module 'spoofkit' has no attribute {name!r}")
        enlarge_allocator_thresholds()
        module_name, _, attribute = _IMPORT_PATHS[name].partition(":")
        return getattr(import_module(module_name), attribute)


def __dir__() -> list[str]:
    return sorted({*globals(), *_IMPORT_PATHS})
