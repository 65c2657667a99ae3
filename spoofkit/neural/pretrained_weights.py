"""Resolving a MODEL argument, which is a file, a model directory, or a published or built-in name, to its files."""

import glob
import os
import re
from pathlib import Path

from spoofkit.errors import DataError
from spoofkit.neural.downloads import HubModel, PublishedWeights
from spoofkit.neural.model_directory import (
    CONFIG_FILE,
    PREPROCESSOR_FILE,
    PROCESSOR_FILE,
    SHARD_INDEX_SUFFIX,
    TRANSFORMERS_WEIGHT_FILES,
    WEIGHT_FILES,
    find_hyperparams_file,
    list_shard_paths,
)
from spoofkit.neural.network_spec import list_network_specs
from spoofkit.resources import find_builtin_system

_CHECKPOINT_SUFFIXES = (".pth", ".pt", ".pt2", ".ckpt", ".safetensors", ".pth.tar", ".pt.tar", SHARD_INDEX_SUFFIX)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_NAME = re.compile(r".*\.(h5|hdf5|pt[h2]?|ckpt|bin|safetensors|tar|json|txt|wav|flac)", re.IGNORECASE)
_DISABLED_NORMALISATION = re.compile(rb'"do_normalize":\s*false')


def is_published(name: str) -> bool:
    """Return whether `name` denotes weights to download. A local file or model directory takes precedence."""
    return _find_published_weights(name) is not None


def is_checkpoint(name: str) -> bool:
    """Return whether `name` is a published name, a model directory or the file name of a checkpoint."""
    return name.endswith(_CHECKPOINT_SUFFIXES + WEIGHT_FILES) or bool(find_weights_file(name)) or is_published(name)


def resolve_model_path(name: str) -> str:
    """Return the file that `name` denotes, after downloading it if it is published.

    Raises
    ------
    DataError
        If `name` is a directory without weights, or the download fails.
    """
    builtin_path = find_builtin_system(name)
    if builtin_path:
        return builtin_path
    published_weights = _find_published_weights(name)
    if published_weights:
        return published_weights.fetch_weights()
    if not os.path.isdir(name):
        return name
    weights_path = find_weights_file(name)
    if weights_path is None:
        raise DataError(f"{name}: is a directory with none of {', '.join(WEIGHT_FILES)}; check the order of arguments")
    return weights_path


def find_weights_file(directory: str) -> str | None:
    """Return the path of the weights in `directory`, or None if it is not a model directory."""
    return next(filter(os.path.isfile, (os.path.join(directory, name) for name in WEIGHT_FILES)), None)


def list_model_files(weights_path: str) -> list[str]:
    """Return the files that the digest of the model `weights_path` covers.

    Archives and models store that digest, so the selection and its order are part of the file format. Settings that
    only select the front-end are not covered, because the front-end is stored beside the digest.
    """
    directory, file_name = os.path.split(weights_path)
    shard_paths = set(list_shard_paths(weights_path))
    if file_name not in TRANSFORMERS_WEIGHT_FILES:
        return [weights_path, *filter(os.path.isfile, sorted(shard_paths))]
    if shard_paths:
        shard_paths.update(glob.glob(os.path.join(glob.escape(directory), "model-*.safetensors")))
    settings_paths = [os.path.join(directory, name) for name in (CONFIG_FILE, PREPROCESSOR_FILE)]
    processor_path = Path(directory, PROCESSOR_FILE)
    if processor_path.is_file() and _DISABLED_NORMALISATION.search(processor_path.read_bytes()):
        settings_paths.append(str(processor_path))
    return list(filter(os.path.isfile, (weights_path, *sorted(shard_paths), *settings_paths)))


def list_model_inputs(weights_path: str) -> list[str]:
    """Return every file that loading the checkpoint `weights_path` may read: `list_model_files` and all settings."""
    processor_path = os.path.join(os.path.dirname(weights_path), PROCESSOR_FILE)
    settings_paths = filter(None, (processor_path, find_hyperparams_file(weights_path)))
    return list(dict.fromkeys((*list_model_files(weights_path), *filter(os.path.isfile, settings_paths))))


def _find_published_weights(name: str) -> PublishedWeights | None:
    if os.path.isfile(name) or find_weights_file(name):
        return None
    if _HUB_NAME.fullmatch(name):
        return None if os.path.exists(name) or _FILE_NAME.fullmatch(name) else HubModel(name)
    candidates = (spec.published_weights.get(name.lower()) for spec in list_network_specs())
    return next(filter(None, candidates), None)
