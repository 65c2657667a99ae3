"""gpu_loops.py aasist|aasist-training|ssl MODEL WAV.SCP DEVICE: a DataLoader with fixed-length batches, in float32."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch.utils.data import DataLoader

kind, model_name, list_path, device = sys.argv[1:]
sample_count = 48000 if kind == "ssl" else 64600
is_training = kind == "aasist-training"


def read_batch(paths):
    """Return the waveforms of `paths`, each repeated or cut to `sample_count` samples."""
    return torch.tensor(np.stack([np.resize(soundfile.read(path, dtype="float32")[0], sample_count) for path in paths]))


if kind == "ssl":
    from transformers import AutoModel

    model = AutoModel.from_pretrained(model_name, num_hidden_layers=4)
else:
    source_directory = os.environ["AASIST_SOURCE"]
    sys.path.insert(0, source_directory)
    from models.AASIST import Model

    model = Model(json.loads(Path(source_directory, "config/AASIST.conf").read_text())["model_config"])
    model.load_state_dict(torch.load(model_name, map_location="cpu"))
model.to(device).train(is_training)
torch.set_grad_enabled(is_training)
optimiser = torch.optim.AdamW(model.parameters(), 2e-5) if is_training else None
loader = DataLoader(
    [line.split()[1] for line in Path(list_path).read_text().splitlines()],
    batch_size=24 if is_training else 16,
    num_workers=min(8, os.process_cpu_count()),
    collate_fn=read_batch,
    multiprocessing_context="fork",
)
outputs = []
for batch in loader:
    waveforms = batch.to(device)
    if kind == "ssl":
        frames = model(torch.nn.functional.layer_norm(waveforms, [sample_count])).last_hidden_state
        outputs.append(torch.cat((frames.mean(1), frames.std(1)), dim=1).cpu())
    elif is_training:
        optimiser.zero_grad()
        labels = torch.arange(len(batch), device=device) % 2
        torch.nn.functional.cross_entropy(model(waveforms)[1], labels).backward()
        optimiser.step()
    else:
        outputs.append(model(waveforms)[1][:, 1].cpu())
torch.save(model.state_dict() if is_training else torch.cat(outputs), "peer_output.pt")
