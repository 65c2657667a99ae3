"""networks.py aasist|ssl MODEL WAV.SCP: the authors' AASIST class, or a plain loop over a transformers model."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch

kind, model_name, list_path = sys.argv[1:]
torch.set_grad_enabled(False)
if kind == "aasist":
    source_directory = os.environ["AASIST_SOURCE"]
    sys.path.insert(0, source_directory)
    from models.AASIST import Model

    model = Model(json.loads(Path(source_directory, "config/AASIST.conf").read_text())["model_config"]).eval()
    model.load_state_dict(torch.load(model_name, map_location="cpu"))
else:
    from transformers import AutoFeatureExtractor, AutoModel

    model = AutoModel.from_pretrained(model_name).eval()
    feature_extractor = AutoFeatureExtractor.from_pretrained(model_name)

for line in Path(list_path).read_text().splitlines():
    samples = soundfile.read(line.split()[1], dtype="float32")[0]
    if kind == "aasist":
        print(model(torch.tensor(np.resize(samples, 64600))[None])[1][0, 1].item())
    else:
        input_values = feature_extractor(samples, sampling_rate=16000, return_tensors="pt").input_values
        frames = model(input_values, output_hidden_states=True).hidden_states[3][0]
        print(*torch.cat((frames.mean(0), frames.std(0))).tolist())
