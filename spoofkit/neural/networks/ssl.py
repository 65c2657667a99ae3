"""Self-supervised speech models in the format of `transformers`: wav2vec 2.0, HuBERT and WavLM."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, override

from spoofkit.arrays import FeatureMatrix
from spoofkit.errors import DataError
from spoofkit.neural import model_directory
from spoofkit.neural.downloads import HubModel, PublishedWeights
from spoofkit.neural.model_directory import CONFIG_FILE
from spoofkit.neural.network_spec import NetworkSpec, Weights
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings, Task
from spoofkit.neural.transformers_settings import parse_sample_rate, read_extractor_settings, read_model_config

if TYPE_CHECKING:
    from spoofkit.neural.modules.ssl import SelfSupervisedModel

_MODEL_TYPES = ("wav2vec2", "hubert", "wavlm")
_DEFAULT_BLOCK_COUNT = 12
_REQUIRED_EXTRACTOR_SETTINGS = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "feature_size": 1}


class SelfSupervisedSpec(NetworkSpec["SelfSupervisedModel"]):
    """The embedding holds the mean and standard deviation over time of the selected hidden states."""

    name = "ssl"
    task = Task.REPRESENTATION
    min_row_count = 720  # These samples give two frames, the minimum for a difference.
    option_names = ("layers", "with_deltas")
    supports_float16 = True
    published_weights: ClassVar[Mapping[str, PublishedWeights]] = {
        "ssl": HubModel("facebook/wav2vec2-base-960h", has_default_settings=True)
    }

    @override
    def list_architectures(self) -> Sequence[str]:
        return []

    @override
    def create_module(self, architecture: str) -> SelfSupervisedModel:
        raise DataError("a self-supervised model cannot be trained from random weights; give a pretrained one")

    @override
    def list_signature_names(self) -> Sequence[str]:
        return ["feature_projection.projection.weight"]

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        directory, file_name = os.path.split(weights_path)
        if file_name not in model_directory.TRANSFORMERS_WEIGHT_FILES:
            raise DataError(
                f"holds the weights of a self-supervised model, which also needs its {CONFIG_FILE}; "
                "write the model with save_pretrained, and give that directory"
            )
        model_config = _read_truncated_config(weights_path, max(options.layers))
        sample_rate, normalises_input = _read_waveform_settings(directory)
        config = {"model": model_config, "normalises": normalises_input}
        return PretrainedSettings({"sample_frequency": sample_rate}, config)

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> SelfSupervisedModel:
        from spoofkit.neural.modules.ssl import SelfSupervisedModel
        from spoofkit.neural.state_dicts import assign_weights

        module = SelfSupervisedModel(config)
        assign_weights(module, module.select_weights(weights), self.name)
        return module

    @override
    def prepare_inference(self, module: SelfSupervisedModel) -> None:
        module.eval().freeze_layers()

    @override
    def compute_embeddings(
        self,
        module: SelfSupervisedModel,
        utterances: Sequence[FeatureMatrix],
        batch_size: int,
        options: EmbeddingOptions,
    ) -> FeatureMatrix:
        return module.compute_embeddings(utterances, batch_size, options.layers, options.with_deltas)


def count_encoder_blocks(weights_path: str) -> int | None:
    """Return the number of transformer blocks of the model `weights_path`; None unless it is a self-supervised one."""
    config = read_model_config(weights_path)
    block_count = config.get("num_hidden_layers", _DEFAULT_BLOCK_COUNT)
    return block_count if config.get("model_type") in _MODEL_TYPES and isinstance(block_count, int) else None


def _read_truncated_config(weights_path: str, last_layer: int) -> dict[str, object]:
    """Return the configuration of the model without the transformer blocks after `last_layer`."""
    config = read_model_config(weights_path)
    block_count = count_encoder_blocks(weights_path)
    if block_count is None:
        content = f"a {config['model_type']} model" if "model_type" in config else f"no {CONFIG_FILE} with a model_type"
        raise DataError(f"has {content}; give the directory of a wav2vec 2.0, HuBERT or WavLM model")
    if last_layer > block_count:
        raise DataError(f"has layers 0 to {block_count}, and no layer {last_layer}; lower --layers")
    return config | {"num_hidden_layers": max(1, last_layer)}


def _read_waveform_settings(directory: str) -> tuple[int, bool]:
    """Return the feature extractor's `sampling_rate` and `do_normalize`."""
    file_name, settings = read_extractor_settings(directory)
    for name, supported_value in _REQUIRED_EXTRACTOR_SETTINGS.items():
        if settings.get(name, supported_value) != supported_value:
            raise DataError(
                f"{file_name}: {name} is {settings[name]!r}, and only {supported_value!r} is supported; "
                "give a model that takes the waveform"
            )
    return parse_sample_rate(file_name, settings), bool(settings.get("do_normalize", True))
