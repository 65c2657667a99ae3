"""Running a module on arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spoofkit.arrays import FeatureMatrix, FloatArray
from spoofkit.dsp.chunking import compute_window_starts, split_into_segments
from spoofkit.errors import DataError
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.network_spec import NetworkSpec
from spoofkit.neural.options import EmbeddingOptions


def copy_to_device(array: NDArray[np.generic], module: nn.Module) -> Tensor:
    """Return a copy of `array` on the device of `module`. The copy to a GPU does not wait for queued kernels."""
    device = _get_device(module)
    if device.type != "cuda":
        return torch.tensor(array, device=device)
    return torch.from_numpy(np.require(array, requirements=("C", "W"))).pin_memory().to(device, non_blocking=True)


def _get_device(module: nn.Module) -> torch.device:
    devices = (tensor.device for tensor in chain(module.parameters(), module.buffers()))
    return next(devices, torch.device("cpu"))


@contextmanager
def report_out_of_memory(remedy: str) -> Iterator[None]:
    """Convert torch's out-of-memory error into a `DataError` that ends with `remedy`."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise DataError(f"the device is out of memory; {remedy}") from None


def run_network(
    spec: NetworkSpec,
    module: nn.Module,
    device_options: DeviceOptions,
    options: EmbeddingOptions,
    utterances: Sequence[FeatureMatrix],
) -> FeatureMatrix:
    """Return `spec.compute_embeddings` of `utterances` without gradients, for the resolved `device_options`.

    float16 overflows above 65,504, so non-finite embeddings are computed again in float32.
    """
    batch_size = device_options.batch_size or 1
    with torch.no_grad(), report_out_of_memory("lower --batch-size"):  # `inference_mode` disables autocast's cache.
        if device_options.precision == "float16" and spec.supports_float16:
            with torch.autocast(_get_device(module).type, torch.float16):
                embeddings = spec.compute_embeddings(module, utterances, batch_size, options)
            if np.isfinite(embeddings).all():
                return embeddings
        return spec.compute_embeddings(module, utterances, batch_size, options)


def embed_batch[ModuleT: nn.Module](spec: NetworkSpec[ModuleT], module: ModuleT, features: FloatArray) -> FeatureMatrix:
    """Return the embeddings of `features`, shape (batch_size, row_count, dimension), from one forward pass."""
    return _run_batch(spec, module, features).cpu().numpy()


def _run_batch[ModuleT: nn.Module](spec: NetworkSpec[ModuleT], module: ModuleT, features: FloatArray) -> Tensor:
    """Like `embed_batch`, but leave the result on the device, so that the caller can prepare the next batch meanwhile.

    Raises
    ------
    DataError
        If the module fails, or does not return one vector per input.
    """
    try:
        output = spec.run_module(module, copy_to_device(features, module))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise DataError(f"{type(module).__name__} fails on an input of shape {features.shape}: {error}") from None
    if not isinstance(output, Tensor) or output.shape[:-1] != (len(features),):
        raise DataError(f"{type(module).__name__}.forward must return shape (batch_size, embedding_dimension)")
    return output.float()


def embed_segments[ModuleT: nn.Module](
    spec: NetworkSpec[ModuleT], module: ModuleT, utterances: Sequence[FeatureMatrix], max_length: int | None
) -> FeatureMatrix:
    """Return the mean embedding of each utterance's equal segments of at most `max_length` rows, each run alone."""
    embeddings = []
    for features in utterances:
        segments = split_into_segments(features, max_length or len(features))
        embeddings.append(np.mean([embed_batch(spec, module, segment[None])[0] for segment in segments], axis=0))
    return np.stack(embeddings)


def embed_windows[ModuleT: nn.Module](
    spec: NetworkSpec[ModuleT],
    module: ModuleT,
    utterances: Sequence[FeatureMatrix],
    window_length: int,
    batch_size: int,
    first_window: bool,
) -> FeatureMatrix:
    """Return the embedding of the window of each utterance to which the countermeasure gives the lowest score.

    Parameters
    ----------
    spec, module
        The countermeasure.
    utterances : sequence of ndarray, shape (row_count, dimension)
        The inputs. One that is shorter than a window is repeated to fill it.
    window_length : int
        Rows per window.
    batch_size : int
        Windows per forward pass.
    first_window : bool
        Take only the first window. Otherwise windows cover the utterance and overlap by at least half.
    """
    utterance_indices = []
    outputs = []
    for batch in batched(_iterate_windows(utterances, window_length, first_window), batch_size, strict=False):
        utterance_indices += [index for index, _ in batch]
        outputs.append(_run_batch(spec, module, np.stack([window for _, window in batch])))
    embeddings = torch.cat(outputs).cpu().numpy()
    (score_weights,), _ = spec.read_score_head(module)
    scores = embeddings @ score_weights
    scores[~np.isfinite(scores)] = -np.inf  # The caller reports a non-finite embedding.
    first_rows = np.searchsorted(utterance_indices, np.arange(len(utterances)))
    return embeddings[np.lexsort((scores, utterance_indices))[first_rows]]


def _iterate_windows(
    utterances: Sequence[FeatureMatrix], window_length: int, first_window: bool
) -> Iterator[tuple[int, FeatureMatrix]]:
    """Yield the utterance index and the rows, shape (window_length, dimension), of each window."""
    for index, rows in enumerate(utterances):
        starts = [0] if first_window else compute_window_starts(len(rows), window_length, max(1, window_length // 2))
        for start in starts:
            yield index, np.resize(rows[start : start + window_length], (window_length, rows.shape[1]))
