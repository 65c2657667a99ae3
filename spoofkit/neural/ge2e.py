"""Resemble AI's GE2E speaker encoder (Wan and others, 2018) on ONNX Runtime: three LSTM layers and a linear layer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.caches import cache_per_command
from spoofkit.neural.downloads import PinnedFile
from spoofkit.neural.onnx_session import create_session
from spoofkit.numerics.plda import normalise_length

if TYPE_CHECKING:
    import onnxruntime

WEIGHTS = PinnedFile(
    "https://raw.githubusercontent.com/resemble-ai/Resemblyzer/15d828edebe06bc72b9cabc8ef8ca5ab2cb457ce/resemblyzer",
    "pretrained.pt",
    "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e",
)
MEL_COUNT = 40
HIDDEN_SIZE = 256
WINDOW_FRAMES = 160

# The SHA-256 fixes every byte of the checkpoint, so its tensors are read at their byte offsets, with no unpickling.
_LSTM_OFFSETS = (  # per layer: weight_ih, weight_hh, bias_ih, bias_hh
    (269883, 433723, 5676603, 5680699),
    (1482299, 2530875, 5684795, 5688891),
    (3579451, 4628027, 5692987, 5697083),
)
_LINEAR_WEIGHT_OFFSET = 7731
_LINEAR_BIAS_OFFSET = 6699
_GATE_ORDER = (0, 3, 1, 2)  # torch stores the input, forget, cell and output gates; ONNX has the output gate second.
_INPUT_NAME = "mel_powers"


@dataclass(frozen=True, eq=False)
class Ge2eEncoder:
    """The `session` that runs the network."""

    session: onnxruntime.InferenceSession

    def compute_embeddings(self, windows: FeatureMatrix) -> FeatureMatrix:
        """Return unit-length embeddings, shape (window_count, HIDDEN_SIZE).

        `windows` holds mel powers, shape (window_count, frame_count, MEL_COUNT).
        """
        (embeddings,) = self.session.run(None, {_INPUT_NAME: np.ascontiguousarray(windows.swapaxes(0, 1), np.float32)})
        return normalise_length(embeddings).astype(np.float32)


@cache_per_command(max_size=1)
def load_ge2e_encoder() -> Ge2eEncoder:
    """Return the encoder, after downloading its weights if the cache directory lacks them.

    Raises
    ------
    DataError
        If the weights cannot be obtained. The message gives their URL and the path to save them at.
    """
    from spoofkit.neural.onnx_graph import GraphBuilder

    path = WEIGHTS.fetch_weights()

    def read_matrix(offset: int, row_count: int, column_count: int) -> FeatureMatrix:
        return np.fromfile(path, "<f4", row_count * column_count, offset=offset).reshape(row_count, column_count)

    def read_gates(offset: int, column_count: int) -> FeatureMatrix:
        gates = read_matrix(offset, len(_GATE_ORDER), HIDDEN_SIZE * column_count).take(_GATE_ORDER, axis=0)
        return gates.reshape(1, -1, column_count)

    graph = GraphBuilder()
    frames = _INPUT_NAME
    for index, (input_offset, recurrent_offset, *bias_offsets) in enumerate(_LSTM_OFFSETS):
        input_weights = read_gates(input_offset, HIDDEN_SIZE if index else MEL_COUNT)
        recurrent_weights = read_gates(recurrent_offset, HIDDEN_SIZE)
        biases = np.hstack([read_gates(offset, 1)[..., 0] for offset in bias_offsets])
        outputs = graph.add_node("LSTM", frames, input_weights, recurrent_weights, biases, hidden_size=HIDDEN_SIZE)
        frames = graph.add_node("Squeeze", outputs, [1])
    weights = read_matrix(_LINEAR_WEIGHT_OFFSET, HIDDEN_SIZE, HIDDEN_SIZE)
    bias = read_matrix(_LINEAR_BIAS_OFFSET, 1, HIDDEN_SIZE)
    last_frame = graph.add_node("Gather", frames, -1)
    embeddings = graph.add_node("Relu", graph.add_node("Gemm", last_frame, weights, bias, transB=1))
    return Ge2eEncoder(create_session(graph.serialise_model("ge2e", _INPUT_NAME, {"embeddings": [embeddings]})))
