"""A small corpus without shortcuts, and a system that was trained and calibrated on it."""

import shutil
from contextlib import chdir

import numpy as np
import pytest

from spoofkit.dsp import synthesis

from support import run_command, write_audio, write_lines

SPEAKERS_PER_PART = 3
CLIPS_PER_CLASS = 4


def write_part(part, seed):
    rng = np.random.default_rng(seed)
    rows = []
    for speaker_index in range(SPEAKERS_PER_PART):
        voice = synthesis.Voice.sample_voice(rng)
        for clip_index in range(CLIPS_PER_CLASS):
            speech = synthesis.synthesise_speech(voice, 1.6, rng)
            for label, samples in (("real", speech.samples), ("fake", synthesis.run_pulse_vocoder(speech, rng))):
                utterance_id = f"{part}-{speaker_index}-{label}-{clip_index}"
                level = rng.uniform(0.03, 0.06)
                path = write_audio(f"audio/{part}/{utterance_id}.wav", level * samples / samples.std())
                rows.append((utterance_id, path.absolute(), f"{part}-speaker{speaker_index}", label))
    for column, name in enumerate(("wav.scp", "utt2spk", "utt2label"), 1):
        write_lines(f"{part}/{name}", [(row[0], row[column]) for row in rows])
    write_lines(f"{part}.key", [(utterance_id, label) for utterance_id, _, _, label in rows])


@pytest.fixture(scope="package")
def experiment_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("verdicts")
    with chdir(directory):
        for seed, part in enumerate(("train", "dev", "test")):
            write_part(part, seed)
        run_command("extract-feats", "--nj=1", "--type=lfcc", "train", "train.h5")
        run_command("train-gmm", "--nj=1", "--components=4", "--iters=3", "--key=train", "train.h5", "gmm.h5")
        run_command("calibrate", "--nj=1", "gmm.h5", "dev", "system.h5")
        run_command("calibrate", "--nj=1", "--keep-silence", "gmm.h5", "dev", "untrimmed.h5")
        shutil.copy("audio/test/test-0-real-0.wav", "clip.wav")
    return directory


@pytest.fixture
def experiment(experiment_directory):
    """Fill the working directory with the parts `train`, `dev` and `test`, their keys, and the models."""
    shutil.copytree(experiment_directory, ".", dirs_exist_ok=True)
