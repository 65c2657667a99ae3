"""nonlinear.py WAV: nolds' three measures of each 320-sample frame. Prints the seconds per frame, without start-up."""

import sys
import time
import warnings

import nolds
import numpy as np
import soundfile

warnings.simplefilter("ignore")
frames = np.lib.stride_tricks.sliding_window_view(soundfile.read(sys.argv[1])[0], 320)[::160]
start = time.perf_counter()
for frame in frames:
    nolds.corr_dim(frame, 4, fit="poly")
    nolds.lyap_r(frame, emb_dim=4, lag=4, min_tsep=20, fit="poly")
    nolds.hurst_rs(frame, fit="poly")
print((time.perf_counter() - start) / len(frames))
