"""Finding the embedder files that a FeatureSpec refers to, after they or the referring file have moved."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from spoofkit.errors import DataError
from spoofkit.extraction.feature_spec import EmbeddingSpec, FeatureSpec
from spoofkit.io.atomic import StrPath
from spoofkit.io.file_types import get_cached_sha256
from spoofkit.neural.pretrained_weights import list_model_files, resolve_model_path


def resolve_embedder_paths(spec: FeatureSpec, referrer_path: StrPath) -> FeatureSpec:
    """Return `spec` with each embedder's current path.

    The search covers the file `referrer_path` that stores `spec`, its directory, the embedder's recorded path,
    and its published name. Only a file with the recorded SHA-256 is accepted.

    Raises
    ------
    DataError
        If an embedder is not found.
    """
    return spec.replace_embeddings(partial(_resolve_path, referrer_path))


def list_embedder_paths(spec: FeatureSpec, referrer_path: StrPath) -> list[str]:
    """Return the local paths at which the embedders of `spec`, stored in `referrer_path`, may be.

    They are inputs of a command that reads `referrer_path`, although its command line does not name them.
    """
    embeddings = [embedding for embedding in spec.list_embeddings() if not embedding.part]
    return [path for embedding in embeddings for path in _list_local_paths(embedding, referrer_path)]


def compute_model_digest(path: StrPath) -> str:
    """Return the SHA-256 of the model file `path`; for a model of several files, the SHA-256 of their digests."""
    digests = list(map(get_cached_sha256, list_model_files(os.path.abspath(path))))
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _resolve_path(referrer_path: StrPath, spec: EmbeddingSpec) -> EmbeddingSpec:
    if spec.part:
        return replace(spec, path=os.path.abspath(referrer_path))
    for path in _iterate_candidate_paths(spec, referrer_path):
        if os.path.isfile(path) and compute_model_digest(path) == spec.sha256:
            return replace(spec, path=os.path.abspath(path))
    raise DataError(
        f"needs the extractor {spec.path}, which is missing or has changed; put it beside this file, or give embeddings"
    )


def _iterate_candidate_paths(spec: EmbeddingSpec, referrer_path: StrPath) -> Iterator[str]:
    yield from _list_local_paths(spec, referrer_path)
    if spec.published_name:  # last, because it may download
        yield resolve_model_path(spec.published_name)


def _list_local_paths(spec: EmbeddingSpec, referrer_path: StrPath) -> list[str]:
    return [os.path.join(os.path.dirname(referrer_path), os.path.basename(spec.path)), spec.path]
