"""Pooled hidden states of wav2vec 2.0, HuBERT or WavLM, whose layers are those of `transformers`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched, count
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from spoofkit.allocator import release_freed_memory
from spoofkit.arrays import FeatureMatrix
from spoofkit.dsp.chunking import split_into_segments
from spoofkit.neural.fairseq_weights import rename_weight_norm
from spoofkit.neural.inference import copy_to_device
from spoofkit.neural.model_directory import CONFIG_FILE
from spoofkit.neural.modules.onednn_ops import create_convolution_forward, create_linear_forward
from spoofkit.neural.modules.ssl_encoder import count_frames, create_length_mask, encode_waveforms
from spoofkit.neural.modules.ssl_transformer import compute_hidden_states
from spoofkit.neural.modules.transformers_config import create_config, report_invalid_settings
from spoofkit.neural.network_spec import Weights

if TYPE_CHECKING:
    from transformers import Wav2Vec2Model

_MAX_SEGMENT_SAMPLES = 15 * 16000  # The cost of attention is quadratic in the length.
_PADDING_MULTIPLE = 3200  # cuDNN selects kernels for each new shape, so batches take few distinct lengths.
_VARIANCE_EPSILON = 1e-7  # This is the value in `Wav2Vec2FeatureExtractor`.
_PASSES_PER_RELEASE = 4  # Tensors of varying sizes fragment the heap, but released pages must be faulted in again.
_pass_counter = count()

_MASK_EMBEDDING = "model.masked_spec_embed"  # Only pre-training uses it, so checkpoints may omit it.

type StateSelector = Callable[[Sequence[Tensor]], Tensor]
"""Maps the hidden states of all layers to the values to pool, shape (batch_size, frame_count, dimension)."""


def _create_meta_model(model_config: Mapping[str, Any]) -> Wav2Vec2Model:
    """Return the model of `model_config` without memory for its weights. HuBERT and WavLM have the same attributes."""
    with report_invalid_settings(CONFIG_FILE):
        config = create_config(model_config)
        from transformers import AutoModel

        with torch.device("meta"):
            model = AutoModel.from_config(config, dtype=torch.float32)
            return cast("Wav2Vec2Model", model)


class SelfSupervisedModel(nn.Module):
    """A model whose layer 0 is the input of the transformer, and whose layer `n` is the output of its `n`th block.

    The convolutional encoder is never trained, as is usual in fine-tuning.

    Parameters
    ----------
    config : mapping
        "model" is the content of `config.json`, "normalises" the feature extractor's `do_normalize`, and any "epsilon"
        is added to the variance of that normalisation. The weights are on the meta device until they are assigned.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = _create_meta_model(config["model"])
        self.model.feature_extractor.requires_grad_(False)
        self.normalises_input = bool(config["normalises"])
        self.variance_epsilon = float(config.get("epsilon", _VARIANCE_EPSILON))

    def select_weights(self, weights: Weights) -> Weights:
        """Return the `weights` that this module has, under its names. Task heads and later blocks are dropped."""
        expected_weights = self.state_dict()
        selected_weights = {}
        for name, tensor in weights.items():
            qualified_name = f"model.{rename_weight_norm(name).removeprefix('model.')}"
            if qualified_name in expected_weights:
                selected_weights[qualified_name] = tensor
        if _MASK_EMBEDDING in expected_weights:
            selected_weights[_MASK_EMBEDDING] = torch.zeros(expected_weights[_MASK_EMBEDDING].shape)
        return selected_weights

    def freeze_layers(self) -> None:
        """Compute the normalised weights once, and run linear layers and convolutions through oneDNN."""
        for layer in self.model.modules():
            if parametrize.is_parametrized(layer, "weight"):
                parametrize.remove_parametrizations(layer, "weight")
            if isinstance(layer, nn.Linear):
                layer.forward = create_linear_forward(layer)  # type: ignore[method-assign,assignment]
            elif isinstance(layer, nn.Conv1d):
                layer.forward = create_convolution_forward(layer)  # type: ignore[method-assign,assignment]

    def compute_output(self, waveforms: Tensor) -> Tensor:
        """Return the output for `waveforms` without padding, shape (batch_size, frame_count, hidden_size)."""
        return self.select_output(self._compute_hidden_states(waveforms, None))

    def select_output(self, hidden_states: Sequence[Tensor]) -> Tensor:
        """Return the last of `hidden_states`, after the final layer norm of a pre-norm model."""
        is_pre_norm = self.model.config.do_stable_layer_norm
        output: Tensor = self.model.encoder.layer_norm(hidden_states[-1]) if is_pre_norm else hidden_states[-1]
        return output

    def compute_embeddings(
        self, utterances: Sequence[FeatureMatrix], batch_size: int, layers: Sequence[int], with_deltas: bool
    ) -> FeatureMatrix:
        """Return statistics over time of the concatenated hidden states: all means, then all standard deviations.

        Parameters
        ----------
        utterances, batch_size
            See `compute_moments`.
        layers : sequence of int
            The indices of the hidden states.
        with_deltas : bool
            Append the root mean square of each dimension's frame-to-frame difference.
        """

        def select_layers(hidden_states: Sequence[Tensor]) -> Tensor:
            return torch.cat([hidden_states[layer] for layer in layers], dim=2)

        means, mean_squares, mean_square_deltas = self.compute_moments(
            utterances, batch_size, select_layers, _MAX_SEGMENT_SAMPLES
        )
        statistics = [means, (mean_squares - means**2).clamp(min=0).sqrt()]
        if with_deltas:
            statistics.append(mean_square_deltas.sqrt())
        return torch.hstack(statistics).float().numpy()

    def compute_moments(
        self, utterances: Sequence[FeatureMatrix], batch_size: int, select_states: StateSelector, max_length: int
    ) -> Tensor:
        """Return the means over time of states, of their squares, and of their squared frame-to-frame differences.

        The result is on the CPU, in float64, with shape (3, utterance_count, dimension).

        Parameters
        ----------
        utterances : sequence of ndarray, shape (sample_count, 1)
            The waveforms.
        batch_size : int
            Segments per forward pass. They are sorted by length, and the padding changes only the rounding.
        select_states : callable
            Gives the states.
        max_length : int
            An utterance of more samples is run in equal segments, and pooled over all of them.
        """
        segments = [
            (index, segment[:, 0])
            for index, samples in enumerate(utterances)
            for segment in split_into_segments(samples, max_length)
        ]
        segments.sort(key=lambda item: len(item[1]))
        if getattr(self.model.config, "conv_pos_batch_norm", False):
            batch_size = 1  # That normalisation makes the padding non-zero, which would change the last frames.
        batch_sums = [
            self._sum_states([segment for _, segment in batch], select_states)
            for batch in batched(segments, batch_size, strict=False)
        ]
        segment_sums = torch.cat(batch_sums, dim=1).cpu()
        sums = segment_sums.new_zeros(len(segment_sums), len(utterances), segment_sums.shape[2])
        sums.index_add_(1, torch.tensor([index for index, _ in segments]), segment_sums)
        return sums[..., 1:] / sums[..., :1]

    def _sum_states(self, segments: Sequence[FeatureMatrix], select_states: StateSelector) -> Tensor:
        """Return shape (3, segment_count, 1 + dimension): for each moment, the number of terms and their sums."""
        if next(_pass_counter) % _PASSES_PER_RELEASE == 0 and next(self.parameters()).is_cpu:
            release_freed_memory()
        lengths = np.array(list(map(len, segments)))
        padded_length = lengths[0] if len(segments) == 1 else lengths.max() + -lengths.max() % _PADDING_MULTIPLE
        padded_segments = np.zeros((len(segments), padded_length), np.float32)
        for row, segment in zip(padded_segments, segments, strict=True):
            row[: len(segment)] = segment
        sample_counts = copy_to_device(lengths, self)
        has_padding = lengths.min() < padded_length
        waveforms = copy_to_device(padded_segments, self)
        states = select_states(self._compute_hidden_states(waveforms, sample_counts if has_padding else None)).double()
        frame_counts = count_frames(self.model.feature_extractor, sample_counts)
        mask = create_length_mask(frame_counts, states.shape[1])[..., None]
        moments = ((states, mask), (states.square(), mask), (states.diff(dim=1).square(), mask[:, 1:]))
        return torch.stack(
            [torch.hstack((is_valid.sum(dim=1), terms.where(is_valid, 0).sum(dim=1))) for terms, is_valid in moments]
        )

    def _compute_hidden_states(self, waveforms: Tensor, sample_counts: Tensor | None) -> list[Tensor]:
        """`waveforms` has shape (batch_size, sample_count), and is padded with zeros after any `sample_counts`."""
        if self.normalises_input:
            waveforms = _normalise_waveforms(waveforms, sample_counts, self.variance_epsilon)
        output = self.model.feature_projection(encode_waveforms(self.model.feature_extractor, waveforms, sample_counts))
        frames = output[0] if isinstance(output, tuple) else output  # HuBERT does not return a tuple.
        if sample_counts is None:
            return compute_hidden_states(self.model.encoder, frames, None)
        mask = create_length_mask(count_frames(self.model.feature_extractor, sample_counts), frames.shape[1])
        return compute_hidden_states(self.model.encoder, frames.where(mask[..., None], 0), mask)


def _normalise_waveforms(waveforms: Tensor, sample_counts: Tensor | None, epsilon: float) -> Tensor:
    """Return `waveforms` with zero mean and unit variance over their first `sample_counts` samples."""
    counts = waveforms.shape[1] if sample_counts is None else sample_counts[:, None]
    centred = waveforms - waveforms.sum(dim=1, keepdim=True) / counts
    if sample_counts is not None:
        centred *= create_length_mask(sample_counts, waveforms.shape[1])
    return centred / (centred.square().sum(dim=1, keepdim=True) / counts + epsilon).sqrt()
