"""A corpus that a small network learns in a few steps."""

import numpy as np

from support import write_audio, write_lines


def write_tone_corpus(directory, second_label, first_seed=0, utterance_count=12):
    """Write gated tones of 300 Hz (speaker s0, bona fide) and 3,000 Hz (speaker s1), and return their key."""
    times = np.arange(4000) / 16000
    rows = ["utt speaker label"]
    for seed in range(first_seed, first_seed + utterance_count):
        class_index = seed % 2
        tone = 0.1 * np.sin(2 * np.pi * (300, 3000)[class_index] * times)
        noise = np.random.default_rng(seed).normal(0, 0.01, len(times))
        write_audio(f"{directory}/{seed}.wav", np.where(np.sin(60 * times + seed) > 0, tone, 0) + noise)
        rows.append(f"{seed} s{class_index} {('real', second_label)[class_index]}")
    return write_lines(f"{directory}/key", rows)
