"""A countermeasure that is an audio-classification model of `transformers`."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, override

from spoofkit.errors import DataError
from spoofkit.neural.class_labels import parse_class_labels
from spoofkit.neural.classifier_spec import ClassifierSpec
from spoofkit.neural.model_directory import CONFIG_FILE, PREPROCESSOR_FILE
from spoofkit.neural.network_spec import Weights
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings
from spoofkit.neural.transformers_settings import parse_sample_rate, read_extractor_settings, read_model_config

if TYPE_CHECKING:
    from spoofkit.neural.modules.audio_classifier import AudioClassifier

_ARCHITECTURE_SUFFIXES = ("ForSequenceClassification", "ForAudioClassification")


def is_audio_classifier(weights_path: str) -> bool:
    """Return whether the `config.json` beside `weights_path` describes a classifier."""
    architectures = read_model_config(weights_path).get("architectures")
    return isinstance(architectures, list) and any(str(name).endswith(_ARCHITECTURE_SUFFIXES) for name in architectures)


class AudioClassifierSpec(ClassifierSpec["AudioClassifier"]):
    """The model and its feature extractor are those of `transformers`. `id2label` gives the order of the logits."""

    name = "audio-classifier"
    min_row_count = 720
    is_trainable = False

    @override
    def list_architectures(self) -> Sequence[str]:
        return []

    @override
    def create_module(self, architecture: str) -> AudioClassifier:
        raise DataError("an audio-classification model cannot be trained from random weights; give a pretrained one")

    @override
    def list_signature_names(self) -> Sequence[str]:
        return []  # `is_audio_classifier` identifies it.

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        model_config = read_model_config(weights_path)
        file_name, extractor_settings = read_extractor_settings(os.path.dirname(weights_path))
        if "auto_map" in model_config or "auto_map" in extractor_settings:
            raise DataError("needs its own code (auto_map), which is never run; give the module as a plug-in")
        if "feature_extractor_type" not in extractor_settings:
            raise DataError(
                f"has no {PREPROCESSOR_FILE} with a feature_extractor_type, so its preprocessing is unknown; "
                "write the feature extractor to this directory with save_pretrained"
            )
        config = {"model": model_config, "extractor": extractor_settings, "labels": _read_labels(model_config)}
        return PretrainedSettings({"sample_frequency": parse_sample_rate(file_name, extractor_settings)}, config)

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> AudioClassifier:
        from spoofkit.neural.modules.audio_classifier import AudioClassifier

        return AudioClassifier(weights, config)

    @override
    def list_bonafide_flags(self, module: AudioClassifier) -> Sequence[bool]:
        return module.bonafide_flags

    @override
    def get_max_segment_length(self, module: AudioClassifier) -> int | None:
        return module.max_sample_count


def _read_labels(model_config: Mapping[str, object]) -> list[object]:
    """Return the label of each logit, or raise `DataError` if the configuration leaves their meaning in doubt."""
    id2label = model_config.get("id2label")
    labels = [id2label.get(str(index)) for index in range(len(id2label))] if isinstance(id2label, dict) else []
    parse_class_labels(labels, f"{CONFIG_FILE}: id2label")
    label2id = model_config.get("label2id")
    if isinstance(label2id, dict) and any(
        str(index) != str(label2id.get(label, index)) for index, label in enumerate(labels) if labels.count(label) == 1
    ):
        raise DataError(f"{CONFIG_FILE}: id2label is {id2label}, but label2id is {label2id}; correct the wrong one")
    return labels
