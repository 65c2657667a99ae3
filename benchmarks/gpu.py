"""Networks on a GPU, as whole processes on all cores, against plain PyTorch loops."""

import os
from itertools import cycle
from pathlib import Path

from networks import SSL_MODEL

from harness import (
    DATA_DIRECTORY,
    format_comparison,
    get_peer_command,
    measure_command,
    measure_programs,
    scale_count,
    write_wav_list,
)

INFERENCE_CLIP_COUNT = 12_000
TRAINING_CLIP_COUNT = 2_400
ROUND_COUNT = 2


def measure_gpu():
    """Yield the time of AASIST, of wav2vec 2.0 embeddings and of AASIST's training. AASIST_SOURCE adds its peer."""
    import torch

    device = os.environ.get("BENCHMARK_DEVICE", "cuda")
    if device == "cuda" and not torch.cuda.is_available():
        yield "skipped, because there is no GPU", "", "", ""
        return
    clip_count = scale_count(INFERENCE_CLIP_COUNT)
    training_count = max(4, scale_count(TRAINING_CLIP_COUNT))
    write_wav_list("clips", clip_count)
    write_wav_list("train", training_count)
    labels = zip(range(training_count), cycle(("bonafide", "spoof")))  # The time does not depend on the labels.
    Path("key").write_text("".join(f"u{index:07} {label}\n" for index, label in labels))
    measure_command(f"spoofkit info {SSL_MODEL}")  # This downloads the model before the timing.
    weights_path = DATA_DIRECTORY / "aasist/AASIST.pth"
    tasks = {
        f"AASIST, {clip_count:,} clips": (
            f"score --first-window {weights_path} clips.scp",
            f"aasist {weights_path} clips.scp",
        ),
        f"wav2vec 2.0 embeddings, 4 layers, {clip_count:,} clips": (
            f"extract-embeddings --model {SSL_MODEL} --layers 4 clips.scp out.h5",
            f"ssl {SSL_MODEL} clips.scp",
        ),
        f"AASIST training, {training_count:,} clips": (
            f"train-nnet --init {weights_path} --epochs 1 --key key train.scp tuned.h5",
            f"aasist-training {weights_path} train.scp",
        ),
    }
    for task, (arguments, peer_arguments) in tasks.items():
        commands = {"spoofkit": f"spoofkit {arguments} --device {device}"}
        if peer_arguments.startswith("ssl") or "AASIST_SOURCE" in os.environ:
            commands["a plain loop"] = f"HF_HUB_OFFLINE=1 {get_peer_command('gpu_loops.py')} {peer_arguments} {device}"
        usages = measure_programs(commands, ROUND_COUNT, single_core=False)
        yield format_comparison(task, {name: usage.seconds for name, usage in usages.items()})
