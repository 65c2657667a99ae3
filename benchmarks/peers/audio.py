"""audio.py TASK WAV.SCP: an audio transform written with soundfile and SciPy, soxr or librosa."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import soundfile

task, list_path = sys.argv[1:]
rng = np.random.default_rng(0)


def add_noise(samples):
    """Return `samples` with white noise at an SNR of 10 dB, scaled to avoid clipping."""
    noise = rng.standard_normal(len(samples), np.float32)
    noise *= np.sqrt(samples @ samples / (noise @ noise) / 10)
    noise += samples
    return noise / max(1, np.abs(noise).max())


if task == "apply-channel":
    signal = import_module("scipy.signal")
    taps = signal.firwin(257, 3900, fs=16000).astype(np.float32)
transform = {
    "add-noise": add_noise,
    "apply-channel": lambda samples: signal.oaconvolve(samples, taps, "same"),
    "augment": lambda samples: import_module("soxr").resample(samples, 17600, 16000),
    "disguise": lambda samples: import_module("librosa").effects.pitch_shift(samples, sr=16000, n_steps=4),
    "trim-silence": lambda samples: import_module("librosa").effects.trim(samples, top_db=40)[0],
}[task]
Path("out").mkdir(exist_ok=True)
for utterance_id, path in map(str.split, Path(list_path).read_text().splitlines()):
    soundfile.write(f"out/{utterance_id}.wav", transform(soundfile.read(path, dtype="float32")[0]), 16000)
