"""The transformer of wav2vec 2.0, HuBERT and WavLM, run block by block. It is stateless, so threads can share it."""

import warnings
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor


def compute_hidden_states(encoder: Any, frames: Tensor, mask: Tensor | None) -> list[Tensor]:
    """Return the input of the first block of `encoder`, followed by the output of each block.

    `frames` has shape (batch_size, frame_count, hidden_size) and is zero-padded. `mask` has shape (batch_size,
    frame_count) and is false at the padding, or is None if there is no padding.
    """
    config = encoder.config
    hidden_state = frames + encoder.pos_conv_embed(frames)
    if not config.do_stable_layer_norm:  # Pre-norm models apply this norm after the last block.
        hidden_state = encoder.layer_norm(hidden_state)
    hidden_states = [hidden_state]
    if config.model_type == "wavlm":
        position_bias = None  # The first block computes it, and the others reuse it.
        # WavLM passes torch a boolean padding mask and a float bias, which is correct but gives a deprecation warning.
        with nullcontext() if mask is None else warnings.catch_warnings(action="ignore", category=UserWarning):
            for block in encoder.layers:
                hidden_state, position_bias = block(hidden_state, attention_mask=mask, position_bias=position_bias)
                hidden_states.append(hidden_state)
    else:
        # `create_bidirectional_mask` of transformers would read the mask, and so wait for the GPU.
        attention_mask = None if mask is None else torch.where(mask, 0, -torch.inf)[:, None, None]
        for block in encoder.layers:
            hidden_states.append(block(hidden_states[-1], attention_mask=attention_mask))
    return hidden_states
