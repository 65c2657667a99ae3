"""Running ONNX graphs on one thread of the CPU."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnxruntime


def create_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """Return a session on one thread of the CPU for the ONNX `model`, with ONNX Runtime's telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds otherwise send usage events over the network
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
