"""The files of a model directory, as SpeechBrain and `transformers` write them."""

import json
import os

from spoofkit.errors import DataError

SPEECHBRAIN_WEIGHTS_FILE = "embedding_model.ckpt"
SPEECHBRAIN_SETTINGS_FILE = "hyperparams.yaml"

SHARD_INDEX_SUFFIX = ".index.json"
TRANSFORMERS_WEIGHT_FILES = (
    "model.safetensors",
    "pytorch_model.bin",
    f"model.safetensors{SHARD_INDEX_SUFFIX}",
    f"pytorch_model.bin{SHARD_INDEX_SUFFIX}",
)
CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
PROCESSOR_FILE = "processor_config.json"

WEIGHT_FILES = (SPEECHBRAIN_WEIGHTS_FILE, *TRANSFORMERS_WEIGHT_FILES)
"""The names of a directory's weights file, in order of precedence."""

PREPROCESSING_FILES = (PREPROCESSOR_FILE, PROCESSOR_FILE, SPEECHBRAIN_SETTINGS_FILE)

_SPEECHBRAIN_CHECKPOINT_PREFIX = "CKPT+"


def read_json_object(path: str) -> dict[str, object]:
    """Return the JSON object in the file `path`, or an empty one if there is no such file."""
    if not os.path.exists(path):
        return {}
    with open(path, "rb") as file:
        try:
            return dict(json.load(file))
        except TypeError, ValueError:
            raise DataError(f"{path}: is truncated or is not a JSON object; get the model again") from None


def list_shard_paths(weights_path: str) -> list[str]:
    """Return the sorted paths of the files that `weights_path` lists; none unless it is a sharded model's index."""
    if not weights_path.endswith(SHARD_INDEX_SUFFIX):
        return []
    weight_map = read_json_object(weights_path).get("weight_map")
    if not isinstance(weight_map, dict):
        raise DataError(f"{weights_path}: has no weight_map, so it is not an index of shards; get the model again")
    file_names = {os.path.basename(str(file_name)) for file_name in weight_map.values()}
    return [os.path.join(os.path.dirname(weights_path), file_name) for file_name in sorted(file_names)]


def find_hyperparams_file(weights_path: str) -> str | None:
    """Return the `hyperparams.yaml` beside `weights_path` or, for `save/CKPT+*/`, in the training run's directory."""
    directories = [os.path.dirname(os.path.abspath(weights_path))]
    if os.path.basename(directories[0]).startswith(_SPEECHBRAIN_CHECKPOINT_PREFIX):
        directories.append(os.path.dirname(os.path.dirname(directories[0])))
    paths = (os.path.join(directory, SPEECHBRAIN_SETTINGS_FILE) for directory in directories)
    return next(filter(os.path.isfile, paths), None)
