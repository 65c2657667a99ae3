"""The settings files of a `transformers` model directory. Importing this module does not import that library."""

import os
from collections.abc import Mapping

from spoofkit.errors import DataError
from spoofkit.neural.model_directory import (
    CONFIG_FILE,
    PREPROCESSOR_FILE,
    PROCESSOR_FILE,
    TRANSFORMERS_WEIGHT_FILES,
    read_json_object,
)

_DEFAULT_SAMPLE_RATE = 16000


def read_model_config(weights_path: str) -> dict[str, object]:
    """Return the content of the `config.json` of the weights `weights_path`; nothing if they have none."""
    directory, file_name = os.path.split(weights_path)
    config = read_json_object(os.path.join(directory, CONFIG_FILE)) if file_name in TRANSFORMERS_WEIGHT_FILES else {}
    return {name: value for name, value in config.items() if not name.startswith("_")}


def read_extractor_settings(directory: str) -> tuple[str, dict[str, object]]:
    """Return a file name and its settings, with the precedence of `FeatureExtractionMixin.from_pretrained`."""
    file_name = PROCESSOR_FILE
    processor = read_json_object(os.path.join(directory, file_name))
    settings = processor.get("feature_extractor", processor.get("audio_processor"))
    if settings is None:
        file_name = PREPROCESSOR_FILE
        settings = read_json_object(os.path.join(directory, file_name))
    if not isinstance(settings, dict):
        raise DataError(f"{file_name}: the feature extractor's settings are not a JSON object; get the model again")
    return file_name, settings


def parse_sample_rate(file_name: str, settings: Mapping[str, object]) -> int:
    """Return the sample rate in Hz of the feature extractor whose `settings` are from `file_name`."""
    sample_rate = settings.get("sampling_rate", _DEFAULT_SAMPLE_RATE)
    if not isinstance(sample_rate, int | float) or sample_rate % 1:
        raise DataError(f"{file_name}: sampling_rate is {sample_rate!r}; set it to an integer in Hz")
    return int(sample_rate)
