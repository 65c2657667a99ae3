"""Names of the array types that interfaces exchange."""

import numpy as np
from numpy.typing import NDArray

MAX_FLOAT_PEAK = 32.0
"""The maximum magnitude of a float sample: 30 dB above full scale, which exceeds the headroom of a float recorder."""

type Samples = NDArray[np.float32]
"""Mono audio with full scale at 1, shape (sample_count,)."""

type FeatureMatrix = NDArray[np.float32]
"""Features of one utterance, shape (row_count, dimension). A row is a frame, or the utterance's one vector."""

type FloatArray = NDArray[np.floating]
type IndexArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool_]
