"""features.py LIBRARY TYPE WAV.SCP OUTPUT: feature extraction with librosa or spafe."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import soundfile

library, kind, list_path, output_path = sys.argv[1:]
if library == "librosa":
    from librosa_features import create_extractor

    extract_features = create_extractor(kind)
else:
    function = getattr(import_module(f"spafe.features.{kind}"), kind)
    options = {"mfcc": {"nfilts": 23}, "lfcc": {"nfilts": 20, "num_ceps": 20}, "gfcc": {"nfilts": 40}}.get(kind, {})

    def extract_features(samples):
        """Return spafe's features of the 16 kHz `samples`."""
        return function(samples, fs=16000, **options)


with open(output_path, "wb") as file:
    for line in Path(list_path).read_text().splitlines():
        np.save(file, extract_features(soundfile.read(line.split()[1], dtype="float32")[0]).astype(np.float32))
