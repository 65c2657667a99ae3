"""An ONNX graph of the first layers of Whisper's encoder (Radford and others, 2023), pooled over time."""

from collections.abc import Mapping

import numpy as np

from spoofkit.arrays import FloatArray
from spoofkit.neural.onnx_graph import RUNTIME_DOMAIN, GraphBuilder

_END_INDEX = np.iinfo(np.int64).max
_HEAD_DIMENSION = 64
_MAX_FRAMES = 256
# Without VNNI, x86 kernels add two products in 16 bits, which saturates for larger weights.
_MAX_QUANTISED_WEIGHT = 64


def build_encoder_graph(weights: Mapping[str, FloatArray], layer_count: int, is_quantised: bool = True) -> bytes:
    """Return an ONNX file that maps `log_mels`, shape (1, frame_count, mel_count), to two outputs.

    `layers`, shape (layer_count + 1, frame_count / 2, dimension), holds the outputs of the convolutional stem and of
    each layer. `hidden`, shape (layer_count, hidden_size), is the mean over time of each feed-forward activation.

    Parameters
    ----------
    weights : mapping of str to ndarray
        The encoder's published weights, named without `model.encoder.`.
    layer_count : int
        The number of transformer layers to run.
    is_quantised : bool
        Round the weights of linear layers to 8 bits for each output channel, and their inputs for each call.
    """
    graph = _WhisperBuilder(weights, is_quantised)
    frames = graph.apply_convolution("conv2", graph.apply_convolution("conv1", "log_mels", stride=1), stride=2)
    frame_count = graph.add_node("Shape", frames, start=1, end=2)
    positions = graph.add_node("Slice", weights["embed_positions.weight"][:_MAX_FRAMES], [0], frame_count)
    layers = [graph.add_node("Add", frames, positions)]
    hidden_means = []
    for index in range(layer_count):
        prefix = f"layers.{index}."
        frames = graph.add_node("Add", layers[-1], graph.apply_attention(f"{prefix}self_attn", layers[-1]))
        normalised = graph.normalise_frames(f"{prefix}final_layer_norm", frames)
        hidden = graph.add_node("Gelu", graph.apply_linear(f"{prefix}fc1", normalised))
        hidden_means.append(graph.add_node("ReduceMean", hidden, [1], keepdims=0))
        layers.append(graph.add_node("Add", frames, graph.apply_linear(f"{prefix}fc2", hidden)))
    return graph.serialise_model("whisper", "log_mels", {"layers": layers, "hidden": hidden_means})


class _WhisperBuilder(GraphBuilder):
    """Adds the layers that have the published `weights`."""

    def __init__(self, weights: Mapping[str, FloatArray], is_quantised: bool) -> None:
        super().__init__()
        self._weights = weights
        self._is_quantised = is_quantised

    def apply_linear(self, name: str, frames: str) -> str:
        """Return `frames` after the layer `name`. A convolution kernel applies to frames with its taps side by side."""
        kernel = self._weights[f"{name}.weight"]
        matrix = kernel.T.reshape(-1, len(kernel))
        bias = self._weights.get(f"{name}.bias", np.zeros(len(kernel), np.float32))
        if not self._is_quantised:
            return self.add_node("Add", self.add_node("MatMul", frames, matrix), bias)
        scales = np.abs(matrix).max(axis=0) / _MAX_QUANTISED_WEIGHT + np.finfo(np.float32).tiny
        levels = np.rint(matrix / scales).astype(np.int8)
        return self.add_node("DynamicQuantizeMatMul", frames, levels, scales, "", bias, domain=RUNTIME_DOMAIN)

    def apply_convolution(self, name: str, frames: str, stride: int) -> str:
        """Return the GELU of the convolution `name`, which has three taps."""
        padded = self.add_node("Pad", frames, [0, 1, 0, 0, 1, 0])
        bounds = ((0, -2), (1, -1), (2, _END_INDEX))
        taps = [self.add_node("Slice", padded, [start], [stop], [1], [stride]) for start, stop in bounds]
        return self.add_node("Gelu", self.apply_linear(name, self.add_node("Concat", *taps, axis=-1)))

    def normalise_frames(self, name: str, frames: str) -> str:
        """Return `frames` after the layer normalisation `name`."""
        return self.add_node(
            "LayerNormalization", frames, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        )

    def apply_attention(self, name: str, frames: str) -> str:
        """Return the output of the pre-norm self-attention block `name`."""
        normalised = self.normalise_frames(f"{name}_layer_norm", frames)
        projections = [self.apply_linear(f"{name}.{role}_proj", normalised) for role in "qkv"]
        head_count = len(self._weights[f"{name}.q_proj.weight"]) // _HEAD_DIMENSION
        attended = self.add_node("Attention", *projections, q_num_heads=head_count, kv_num_heads=head_count)
        return self.apply_linear(f"{name}.out_proj", attended)
