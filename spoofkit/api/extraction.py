"""Writing feature archives."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from spoofkit.api.arguments import JobKeywords, check_minimum, open_job
from spoofkit.errors import DataError
from spoofkit.extraction.embedder import describe_embeddings
from spoofkit.extraction.feature_spec import FrontendSpec
from spoofkit.features import create_frontend
from spoofkit.features.base import Frontend
from spoofkit.io.archive import create_archive
from spoofkit.io.atomic import StrPath
from spoofkit.operations import extract_embeddings as embedding_operation
from spoofkit.operations import extract_features as feature_operation
from spoofkit.runtime.outputs import ARCHIVE, open_output


def extract_features(frontend: Frontend | str, audio: StrPath, output: StrPath, **job: Unpack[JobKeywords]) -> None:
    """Write an archive of features, as `extract-feats` does.

    Parameters
    ----------
    frontend : Frontend or str
        What `spoofkit.frontend` returns, or the name of a front-end with its default options.
    audio : path-like
        A data directory, a wav.scp, a directory of audio or one file.
    output : path-like
        The archive.
    **job
        See `JobKeywords`.
    """
    with open_job(job) as opened_job:
        frontend = create_frontend(frontend) if isinstance(frontend, str) else frontend
        feature_operation.extract_features(frontend, audio, output, opened_job)


def extract_embeddings(
    model: StrPath,
    audio: StrPath,
    output: StrPath,
    *,
    signal: str | None = None,
    layers: Sequence[int] = (),
    with_deltas: bool = False,
    first_window: bool = False,
    batch_size: int | None = None,
    precision: str = "auto",
    **job: Unpack[JobKeywords],
) -> None:
    """Write the archive `output` with an embedding per utterance of `audio`, as `extract-embeddings` does.

    `model` is a model file, a checkpoint, a model directory or a published name. The keywords are the command's flags.
    """
    check_minimum(1, batch_size=batch_size)
    with open_job(job) as opened_job:
        spec = describe_embeddings(os.fspath(model), signal, layers, first_window, with_deltas)
        batched_job = opened_job.configure_networks(precision, batch_size)
        embedding_operation.extract_embeddings(spec, audio, output, batched_job)


def write_archive(
    output: StrPath,
    matrices: Mapping[str, ArrayLike] | Iterable[tuple[str, ArrayLike]],
    frontend: Frontend | None = None,
) -> None:
    """Write features that are in memory as an archive, atomically.

    Parameters
    ----------
    output : path-like
        The archive.
    matrices : mapping, or iterable of (str, array-like)
        By utterance id, frames of shape (frame_count, dimension) or one vector of shape (dimension,). An iterable is
        written as it is consumed. Values are stored as float32.
    frontend : Frontend, optional
        The front-end that computed them. With it, a model that is trained on the archive can score audio.
    """
    description = FrontendSpec.from_frontend(frontend).to_dict() if frontend else None
    with open_output(output, ARCHIVE, ()) as opened_output, create_archive(opened_output.path, description) as writer:
        for utterance_id, values in matrices.items() if isinstance(matrices, Mapping) else matrices:
            if not isinstance(utterance_id, str) or not utterance_id or not utterance_id.isprintable():
                raise DataError(f"the id {utterance_id!r} is not a non-empty string of printable characters")
            matrix = np.array(np.asarray(values), np.float32)  # A copy, since the writer buffers it.
            if matrix.ndim not in (1, 2):
                raise DataError(f"{utterance_id}: has shape {matrix.shape}; give (frame_count, dimension) or a vector")
            writer.add_matrix(utterance_id, np.atleast_2d(matrix))
