"""Converting fairseq's wav2vec 2.0 and HuBERT weights to the names and configuration of `transformers`."""

import re

from spoofkit.neural.network_spec import Weights

_PROJECTION = "post_extract_proj.weight"
_FEED_FORWARD = "encoder.layers.0.fc1.weight"
_POSITION_FILTERS = "encoder.pos_conv.0.weight_v"
_BLOCK_NAME = re.compile(r"encoder\.layers\.\d+\.fc1\.weight")
_PRETRAINING_PREFIXES = ("mask_emb", "quantizer.", "project_q.", "final_proj.", "label_embs_concat")
_REPLACEMENTS = {
    r"(conv_layers\.\d+)\.0\.": r"\1.conv.",
    r"(conv_layers\.\d+)\.2(\.1)?\.": r"\1.layer_norm.",
    r"^layer_norm\.": "feature_projection.layer_norm.",
    r"^post_extract_proj\.": "feature_projection.projection.",
    r"pos_conv\.0\.": "pos_conv_embed.conv.",
    r"\.self_attn\.": ".attention.",
    r"\.self_attn_layer_norm\.": ".layer_norm.",
    r"\.fc1\.": ".feed_forward.intermediate_dense.",
    r"\.fc2\.": ".feed_forward.output_dense.",
}
# `torch.nn.utils.weight_norm`, which fairseq and torch before 2.1 use, has other names than its successor.
_WEIGHT_NORM_NAME = re.compile(r"\bweight_[gv]$")
_PARAMETRISATION_NAMES = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}
_CONVOLUTION_COUNT = 7
_BASE_HIDDEN_SIZE = 768
_BASE_HEAD_COUNT = 12
_LARGE_HEAD_COUNT = 16


def rename_weight_norm(name: str) -> str:
    """Return the current form of the weight name `name`, which may end in `weight_g` or `weight_v`."""
    return _WEIGHT_NORM_NAME.sub(lambda match: _PARAMETRISATION_NAMES[match[0]], name)


def list_encoder_signature(prefix: str) -> list[str]:
    """Return the names that identify an encoder under `prefix`, which are those that `infer_encoder_config` needs."""
    return [prefix + name for name in (_PROJECTION, _FEED_FORWARD, _POSITION_FILTERS)]


def infer_encoder_config(weights: Weights, prefix: str) -> dict[str, object]:
    """Return the content of a `config.json` for the encoder under `prefix` in `weights`.

    The shapes do not give the number of heads or the order of the layer norms. These follow Meta's published models:
    Base has 12 heads and the others 16, and a model is pre-norm if its convolutions have layer norms.
    """
    encoder_weights = {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}
    hidden_size, channel_count = encoder_weights[_PROJECTION].shape
    _, group_size, position_kernel_size = encoder_weights[_POSITION_FILTERS].shape
    is_pre_norm = "feature_extractor.conv_layers.0.2.1.weight" in encoder_weights
    return {
        "model_type": "wav2vec2",  # Without its pre-training head, HuBERT has the same layers.
        "hidden_size": hidden_size,
        "intermediate_size": len(encoder_weights[_FEED_FORWARD]),
        "num_hidden_layers": len(list(filter(_BLOCK_NAME.fullmatch, encoder_weights))),
        "num_attention_heads": _BASE_HEAD_COUNT if hidden_size == _BASE_HIDDEN_SIZE else _LARGE_HEAD_COUNT,
        "conv_dim": [channel_count] * _CONVOLUTION_COUNT,
        "conv_bias": "feature_extractor.conv_layers.0.0.bias" in encoder_weights,
        "num_conv_pos_embeddings": position_kernel_size,
        "num_conv_pos_embedding_groups": hidden_size // group_size,
        "feat_extract_norm": "layer" if is_pre_norm else "group",
        "do_stable_layer_norm": is_pre_norm,
        "mask_time_prob": 0.0,
    }


def convert_encoder_weights(weights: Weights, prefix: str, new_prefix: str) -> Weights:
    """Return `weights` with the encoder under `prefix` renamed and moved to `new_prefix`, less its pre-training heads.

    Names that are already converted do not change.
    """
    converted_weights = {}
    for name, tensor in weights.items():
        encoder_name = name.removeprefix(prefix)
        if not name.startswith(prefix):
            converted_weights[name] = tensor
        elif not encoder_name.startswith(_PRETRAINING_PREFIXES):
            for pattern, replacement in _REPLACEMENTS.items():
                encoder_name = re.sub(pattern, replacement, encoder_name)
            converted_weights[new_prefix + rename_weight_norm(encoder_name)] = tensor
    return converted_weights
