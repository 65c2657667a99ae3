"""Networks, and the verdict on one clip, as whole processes on one core."""

import os

from harness import (
    DATA_DIRECTORY,
    format_comparison,
    get_peer_command,
    measure_command,
    measure_seconds,
    write_wav_list,
)

SSL_MODEL = "facebook/wav2vec2-base-960h"


def measure_networks():
    """Yield the time of AASIST and of wav2vec 2.0, against the authors' code and transformers."""
    write_wav_list("some", 100)
    weights_path = DATA_DIRECTORY / "aasist/AASIST.pth"
    commands = {"spoofkit": f"spoofkit score --first-window {weights_path} some.scp"}
    if "AASIST_SOURCE" in os.environ:
        commands["the authors' code"] = f"{get_peer_command('networks.py')} aasist {weights_path} some.scp"
    yield format_comparison("AASIST, 100 clips", measure_seconds(commands, 1))
    measure_command(f"spoofkit info {SSL_MODEL}")  # This downloads the model before the timing.
    commands = {
        "spoofkit": f"spoofkit extract-embeddings --model {SSL_MODEL} some.scp out.h5",
        "transformers": f"HF_HUB_OFFLINE=1 {get_peer_command('networks.py')} ssl {SSL_MODEL} some.scp",
    }
    yield format_comparison("wav2vec 2.0 layer 3, 100 clips", measure_seconds(commands, 1))


def measure_check():
    """Yield the time of `check` on one clip, beside that of importing the numerical libraries."""
    write_wav_list("one", 1)
    measure_command(
        "spoofkit run demo --work demo --systems lfcc-gmm,ensemble --conditions clean --stop-stage 3", single_core=False
    )
    clip_path = "demo/corpus/ASVspoof2019_LA_eval/flac/SYN_E000_000.wav"
    commands = {name: f"spoofkit check demo/models/{name}.h5 {clip_path}" for name in ("lfcc-gmm", "ensemble")}
    seconds = measure_seconds(commands | {"imports": "python -c 'import numpy, scipy.fft, h5py, soundfile'"}, 7)
    for name in commands:
        times = {"spoofkit": seconds[name], "importing numpy, scipy.fft, h5py and soundfile": seconds["imports"]}
        yield format_comparison(f"`check` on one clip, {name}", times)
