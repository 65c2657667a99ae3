"""Feature extraction from WAV files, as a whole process on one core."""

import shutil
from functools import partial

from harness import (
    SECONDS_PER_HOUR,
    ComparisonRow,
    compare_with_baseline,
    format_comparison,
    format_real_time_factor,
    get_peer_command,
    measure_seconds,
    scale_count,
    write_wav_list,
)

PEERS = {
    "mfcc": ("Kaldi", "librosa", "spafe"),
    "fbank": ("Kaldi", "librosa"),
    "lfcc": ("librosa", "spafe"),
    "gfcc": ("spafe",),
    "cqcc": ("spafe",),
    "envelope": (),
    "formants": (),
}


def create_commands(frontend, list_path):
    """Return the command of spoofkit and of each installed peer that extracts `frontend` from `list_path`."""
    commands = {"spoofkit": f"spoofkit extract-feats --type {frontend} {list_path} feats.h5"}
    for name in PEERS[frontend]:
        if name != "Kaldi":
            commands[name] = f"{get_peer_command('features.py')} {name} {frontend} {list_path} feats.npy"
        elif shutil.which(f"compute-{frontend}-feats"):
            commands[name] = f"compute-{frontend}-feats --dither=0 scp:{list_path} ark:feats.ark"
    return commands


def write_frontend_input(frontend):
    """Write many.scp with the clips on which `frontend` is timed, and return their seconds."""
    return write_wav_list("many", scale_count(1000 if frontend == "cqcc" else 6000))


def measure_features():
    """Yield the throughput of each front-end, and the time for one clip."""
    for frontend in PEERS:
        audio_seconds = write_frontend_input(frontend)
        seconds = measure_seconds(create_commands(frontend, "many.scp"), 1 if frontend in ("cqcc", "gfcc") else 2)
        task = f"{frontend}, {audio_seconds / SECONDS_PER_HOUR:.1f} hours"
        yield format_comparison(task, seconds, partial(format_real_time_factor, audio_seconds))
    write_wav_list("one", 1)
    yield format_comparison("lfcc, one clip", measure_seconds(create_commands("lfcc", "one.scp"), 5))
    yield format_comparison("mfcc, one clip", measure_seconds(create_commands("mfcc", "one.scp"), 5))


def measure_source_features():
    """Yield the time of the front-ends that no peer computes, relative to that of MFCC."""
    write_wav_list("many", 3000)
    frontends = ("mfcc", "rpcc", "hecc", "excitation", "phase", "joins")
    seconds = measure_seconds(
        {frontend: f"spoofkit extract-feats --type {frontend} many.scp feats.h5" for frontend in frontends}, 2
    )
    for frontend in frontends[1:]:
        yield ComparisonRow(
            f"{frontend}, 3,000 clips",
            f"{seconds[frontend]:.1f} s",
            f"{seconds[frontend] / seconds['mfcc']:.1f} times the time of mfcc",
        )


def compare_versions():
    """Yield the tasks of `measure_features` against the baseline."""
    for frontend in PEERS:
        task = f"{frontend}, {write_frontend_input(frontend) / SECONDS_PER_HOUR:.1f} hours"
        yield compare_with_baseline(task, f"spoofkit extract-feats --type {frontend} ../many.scp feats.h5")
    write_wav_list("one", 1)
    for frontend in ("lfcc", "mfcc"):
        command = f"spoofkit extract-feats --type {frontend} ../one.scp feats.h5"
        yield compare_with_baseline(f"{frontend}, one clip", command, round_factor=3)
