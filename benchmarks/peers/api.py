"""api.py WAV.SCP MODEL.h5: spoofkit's Python API, from files to scores."""

import sys
from pathlib import Path

import spoofkit

model = spoofkit.load_model(sys.argv[2])
for line in Path(sys.argv[1]).read_text().splitlines():
    model.score_file(line.split()[1])
