"""reading.py WAV.SCP: only reads the audio, with soundfile. No command can be much faster."""

import sys
from pathlib import Path

import soundfile

for line in Path(sys.argv[1]).read_text().splitlines():
    with soundfile.SoundFile(line.split()[1]) as file:
        while len(file.read(1 << 20, dtype="float32")) == 1 << 20:
            pass
