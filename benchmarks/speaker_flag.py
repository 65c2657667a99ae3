"""Measures how often `compare` flags a recording as holding several speakers; docs/compare.md has the results.

Usage: python benchmarks/speaker_flag.py LIBRISPEECH/dev-clean

The threshold was chosen on every other speaker of each sex. This script uses the remaining twenty.
"""

import functools
import itertools
import sys
from pathlib import Path

import numpy as np
import soxr

from spoofkit.io.audio import create_resampling_cache, read_audio
from spoofkit.io.codecs import TELEPHONE_RATE, transcode_gsm
from spoofkit.verdicts.comparison.speaker_clusters import cluster_speakers
from spoofkit.verdicts.comparison.time_ranges import TimeRange
from spoofkit.verification.speaker_windows import embed_windows

RATE = 16000
FEMALE_SPEAKERS = ["1673", "1988", "2035", "2412", "3536", "3853", "5895", "6319", "7850", "8842"]
MALE_SPEAKERS = ["174", "2086", "251", "2902", "3170", "422", "5694", "6295", "777", "8297"]
SPEAKERS = FEMALE_SPEAKERS + MALE_SPEAKERS


def list_chapters(speaker):
    """Return the chapter directories of `speaker`."""
    return sorted(Path(sys.argv[1], speaker).iterdir())


@functools.lru_cache(maxsize=len(SPEAKERS))
def read_chapter(directory, max_seconds=60):
    """Return up to `max_seconds` of the chapter's utterances in order, at a fixed level."""
    samples = np.zeros(0, np.float32)
    for path in sorted(directory.glob("*.flac")):
        if len(samples) < max_seconds * RATE:
            samples = np.concatenate((samples, read_audio(path)))
    return 0.04 * samples[: max_seconds * RATE] / samples.std()


def read_speech(speaker, start_seconds, seconds):
    """Return `seconds` of the chapter of `speaker` that has the most utterances."""
    longest_chapter = max(list_chapters(speaker), key=lambda directory: len(list(directory.iterdir())))
    return read_chapter(longest_chapter)[start_seconds * RATE : (start_seconds + seconds) * RATE]


def create_dialogue(speakers, turn_seconds):
    """Return alternating turns of the two `speakers`, whose lengths are `turn_seconds`."""
    starts = itertools.accumulate(turn_seconds, initial=0)
    return np.concatenate(list(map(read_speech, itertools.cycle(speakers), starts, turn_seconds)))


def apply_gsm(samples):
    """Return `samples` after GSM 06.10 coding, at `RATE`."""
    decoded = np.concatenate(list(transcode_gsm([soxr.resample(samples, RATE, TELEPHONE_RATE)])))
    return soxr.resample(decoded, TELEPHONE_RATE, RATE)


def list_conditions():
    """Return an iterator of recordings for each condition's name."""
    same_sex_pairs = [
        (group[index], group[index - offset])
        for offset in (1, 2)
        for group in (FEMALE_SPEAKERS, MALE_SPEAKERS)
        for index in range(len(group))
    ]
    mixed_pairs = zip(FEMALE_SPEAKERS, MALE_SPEAKERS, strict=True)
    chapter_pairs = [chapters[:2] for chapters in map(list_chapters, SPEAKERS) if len(chapters) > 1]
    extents = ((0, 8), (8, 15), (23, 30))
    return {
        "one speaker, 8 to 30 s": (read_speech(speaker, *extent) for speaker in SPEAKERS for extent in extents),
        "one speaker, 20 s, GSM": (apply_gsm(read_speech(speaker, 0, 20)) for speaker in SPEAKERS),
        "one speaker, 3 min": (read_chapter(list_chapters(speaker)[0], 180) for speaker in SPEAKERS[::4]),
        "one speaker, two chapters joined": (
            np.concatenate([read_chapter(chapter, 10) for chapter in chapters]) for chapters in chapter_pairs
        ),
        "same sex, 4 turns of 4 s": (create_dialogue(pair, [4] * 4) for pair in same_sex_pairs),
        "same sex, 4 turns of 4 s, GSM": (apply_gsm(create_dialogue(pair, [4] * 4)) for pair in same_sex_pairs),
        "same sex, 4 s of 24 s": (create_dialogue(pair, [10, 4, 10]) for pair in same_sex_pairs[:20]),
        "same sex, 8 turns of 2 s": (create_dialogue(pair, [2] * 8) for pair in same_sex_pairs[:20]),
        "different sex, 4 turns of 4 s": (create_dialogue(pair, [4] * 4) for pair in mixed_pairs),
    }


def is_flagged(samples):
    """Return whether `samples` seem to hold several speakers."""
    windows = embed_windows(create_resampling_cache(samples, RATE))
    return cluster_speakers(windows, [TimeRange(0, len(samples) / RATE)]).has_several_speakers


if __name__ == "__main__":
    for name, recordings in list_conditions().items():
        flags = list(map(is_flagged, recordings))
        print(f"{name}: {sum(flags)} of {len(flags)} flagged", flush=True)
