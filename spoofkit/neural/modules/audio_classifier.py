"""An audio-classification model of `transformers` with its feature extractor, from waveforms to logits."""

from collections.abc import Mapping
from typing import Any, cast, override

import torch
from torch import Tensor, nn

from spoofkit.errors import DataError
from spoofkit.neural.class_labels import parse_class_labels
from spoofkit.neural.classifier_spec import MAX_SEGMENT_SECONDS
from spoofkit.neural.model_directory import CONFIG_FILE, PREPROCESSOR_FILE
from spoofkit.neural.modules.transformers_config import create_config, report_invalid_settings
from spoofkit.neural.network_spec import Weights
from spoofkit.neural.state_dicts import check_no_mismatches

_MODEL_PREFIX = "classifier_model."
_MASK_EMBEDDING = "masked_spec_embed"  # Only training uses it.
_AST_FRAME_SHIFT = 160


class AudioClassifier(nn.Module):
    """Maps waveforms, shape (batch_size, sample_count), to logits, shape (batch_size, label_count).

    Parameters
    ----------
    weights : mapping of str to Tensor
        The state dict of the `transformers` model, or of this module.
    config : mapping
        "model" and "extractor" are the contents of the settings files, and "labels" names each logit.

    Attributes
    ----------
    max_sample_count : int
        The longest input of one pass. The feature extractors of AST and Whisper would truncate a longer one.
    """

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.bonafide_flags = parse_class_labels(config["labels"], "id2label")
        with report_invalid_settings(CONFIG_FILE):
            self.classifier_model = _load_model(config["model"], weights)
        with report_invalid_settings(PREPROCESSOR_FILE):
            self.extractor = _create_extractor(config["extractor"])
        self.max_sample_count: int = getattr(
            self.extractor, "n_samples", MAX_SEGMENT_SECONDS * self.extractor.sampling_rate
        )
        if self.classifier_model.config.model_type == "audio-spectrogram-transformer":
            self.max_sample_count = self.extractor.max_length * _AST_FRAME_SHIFT

    @override
    def forward(self, waveforms: Tensor) -> Tensor:
        samples = list(waveforms.numpy(force=True))
        inputs = self.extractor(samples, sampling_rate=self.extractor.sampling_rate, return_tensors="pt")
        logits: Tensor = self.classifier_model(**inputs.to(waveforms.device), return_dict=True).logits
        return logits


def _load_model(model_config: Mapping[str, Any], weights: Weights) -> Any:
    config = create_config(model_config)
    from transformers import MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING

    if type(config) not in MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING:
        raise DataError(f"has a {config.model_type} model, which does not classify audio; check the name")
    # `from_pretrained` also converts the weight names of earlier releases.
    model, report = MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING[type(config)].from_pretrained(
        None,
        config=config,
        state_dict={name.removeprefix(_MODEL_PREFIX): tensor for name, tensor in weights.items()},
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    mismatches = [f"{name} is missing" for name in report["missing_keys"]]
    mismatches += [f"{name} is extra" for name in report["unexpected_keys"]]
    mismatches += [f"{name} has shape {tuple(shape)}" for name, shape, _ in report["mismatched_keys"]]
    mismatches += [f"{name} holds NaN or infinity" for name, tensor in weights.items() if not tensor.isfinite().all()]
    check_no_mismatches(sorted(phrase for phrase in mismatches if _MASK_EMBEDDING not in phrase), type(model).__name__)
    return model


def _create_extractor(settings: Mapping[str, Any]) -> Any:
    from transformers import SequenceFeatureExtractor
    from transformers.models.auto.feature_extraction_auto import feature_extractor_class_from_name

    class_name = settings["feature_extractor_type"]
    extractor_class = feature_extractor_class_from_name(class_name)
    if not (isinstance(extractor_class, type) and issubclass(extractor_class, SequenceFeatureExtractor)):
        raise ValueError(f"{class_name} is not an audio feature extractor")
    return cast(Any, extractor_class).from_dict(dict(settings))
